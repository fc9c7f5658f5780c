# SPDX-License-Identifier: Apache-2.0
# Runs inside the new root file system, while it still has the host's network.
set -eu
cd /tmp
export SSL_CERT_FILE=/tmp/ca.pem UV_CACHE_DIR=/tmp/uv-cache
unset SSL_CERT_DIR
./uv venv --system-site-packages --python /usr/bin/python3 /opt/openstack
./uv pip install --python /opt/openstack --no-deps --compile-bytecode -r pins.txt

# Only noVNC's pages are needed; its package depends on a second copy of half of OpenStack.
apt-get download novnc
dpkg --extract novnc_*.deb novnc
mv novnc/usr/share/novnc /usr/share/

# Debian 12's libvirtd will not start without this user, though qemu.conf names root.
getent passwd libvirt-qemu || useradd --system --user-group libvirt-qemu

# The kernel may have no NFS. Cinder's share is a folder, and mounting it is a bind mount.
printf '%s\n' '#!/bin/sh' '[ $# = 0 ] || exec mount --bind "${1#*:}" "$2"' >/usr/sbin/mount.nfs
chmod 755 /usr/sbin/mount.nfs

mkdir /lab
rm -rf /tmp/*
