# SPDX-License-Identifier: Apache-2.0
# libvirt sets a new tap up while the userspace switch makes it promiscuous. Each reads the flags
# and writes them back, so now and then the switch undoes libvirt's change. This redoes it.
ip -oneline monitor link | while read -r _ name flags _; do
    case $name$flags in
    tap*,UP*) ;;
    tap*PROMISC*) ip link set "${name%:}" up ;;
    esac
done
