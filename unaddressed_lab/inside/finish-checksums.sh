# SPDX-License-Identifier: Apache-2.0
# The userspace data path of Open vSwitch 3.5.0 spoils an unfinished checksum of UDP over IPv6. The
# fix is its commit 5603b869a. This has the kernel finish each one on its way from a port's bridge.
ip -oneline monitor link | while read -r _ name flags _; do
    case $name$flags in
    qvb*,UP*) ethtool --offload "${name%%[@:]*}" tx off >/dev/null ;;
    esac
done
