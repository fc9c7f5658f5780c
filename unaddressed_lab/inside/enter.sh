# SPDX-License-Identifier: Apache-2.0
# The sandbox's first process: enter.sh ROOTFS STATE PATH COMMAND...
# It runs in new namespaces, so no mount or link made here shows on the host.
set -eu
root=$1 state=$2 path=$3
shift 3

# Where Linux shares the CPU out by session, each guest would get as much as all services together.
{ echo -10 >/proc/self/autogroup; } 2>/dev/null || :

mount --bind "$root" "$root"
cd "$root"
mount --bind "$state" lab
mount --bind "$state/hosts/host1/etc" etc
mount --bind "$state/hosts/host1/var" var
[ ! -d "$state/openstack" ] || mount --bind "$state/openstack" opt/openstack # see changes.py
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
for folder in dev run tmp root; do mount -t tmpfs -o mode=755 tmpfs $folder; done
chmod 1777 tmp

mkdir dev/net dev/pts dev/shm run/lock
for device in null zero random urandom tty net/tun; do
    touch dev/$device
    mount --bind /dev/$device dev/$device
done
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx /proc/self/fd dev/
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

pivot_root . mnt
export PATH="$path"
hash -r
cd /
umount --lazy /mnt
mount -o remount,bind,ro /
hostname host1
ip link set lo up
exec env -i PATH="$PATH" HOME=/root LANG=C.UTF-8 "$@"
