#!/bin/sh
# SPDX-License-Identifier: Apache-2.0
# Usage: firewall.sh HOST, where HOST ends this node's own addresses. It runs at each boot.
set -eu
host=$1

# The NICs by their PCI addresses, which is the order of --appliance-nics: management, net1, net2.
# shellcheck disable=SC2046
set -- $(readlink -f /sys/class/net/* | grep -v /virtual/ | sort | sed 's,.*/,,')

# With a /31, only the active node has routes. So the standby forwards no frame that is flooded.
bring_up() {
    ip link set "$1" down
    ip link set "$1" name "$2"
    ip address add "$3.$host/31" dev "$2"
    ip link set "$2" up
}
bring_up "$2" net1 192.0.2
bring_up "$3" net2 198.51.100

nft -f /etc/nftables.conf
echo 1 >/proc/sys/net/ipv4/ip_forward
systemctl --no-block start keepalived  # it starts after cloud-init, which waits for this script
