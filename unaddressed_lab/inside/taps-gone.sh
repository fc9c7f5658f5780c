# SPDX-License-Identifier: Apache-2.0
# A soft reboot or a resume makes a server's taps anew, under their old names. The userspace data
# path of Open vSwitch goes on reading the old ones. This takes each tap that has gone out of
# the data path, as the kernel's would, and has the switch look at its ports again.
ip -oneline monitor link | while read -r event index name details; do
    case $event$name$details in
    *new-ifindex*) ;; # It has only moved to another namespace, as a DHCP agent's tap does.
    Deletedtap*)
        ovs-appctl dpctl/del-if netdev@ovs-netdev "${name%:}"
        ovs-vsctl set open . "external_ids:last-tap-gone=${index%:}"
        ;;
    esac
done
