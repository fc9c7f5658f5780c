# SPDX-License-Identifier: Apache-2.0
# Holds a further host's namespaces: second-host.sh NAME ADDRESS CONTROLLER-ADDRESS.
# Three cables lead to the first host: "control" for the services, "tunnel" for the guests' traffic,
# and "provider" for VLAN networks.
set -eu
name=$1 address=$2 controller=$3

echo $$ >"/run/$name.pid"
ip link add control type veth peer name control netns 1
ip link add tunnel type veth peer name tunnel netns 1
ip link add provider type veth peer name provider netns 1
ip link set lo up
ip link set control up
ip address add "$address" peer "$controller" dev control
nsenter --net --target 1 sh -c "ip link set control up && ip route add $address dev control"

hostname "$name"
mount --bind "/lab/hosts/$name/etc" /etc
mount --bind "/lab/hosts/$name/var" /var
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/lock
touch "/lab/hosts/$name/made"
exec sleep infinity
