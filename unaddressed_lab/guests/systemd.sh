#!/bin/sh
# SPDX-License-Identifier: Apache-2.0
# Runs inside the root file system of a guest with systemd, once its packages are installed.
set -eu
# cloud-init writes its network settings for the daemon that it finds.
if [ ! -e /usr/sbin/NetworkManager ]; then
    systemctl enable systemd-networkd.service
fi

# Nothing of the build host, and no identity that the servers would share.
rm -f /etc/ssh/ssh_host_* /etc/resolv.conf /var/lib/dbus/machine-id
: > /etc/machine-id
echo debian > /etc/hostname

# Under emulation the rest of this file saves much of the boot. A test server needs none of it.
mask() {
    folder=$1
    shift
    mkdir -p "/etc/$folder"
    cd "/usr/lib/$folder"
    for pattern; do
        for name in $pattern; do
            [ ! -e "$name" ] || ln -sf /dev/null "/etc/$folder/$name"
        done
    done
}
mask systemd/system 'apt-daily*' 'dpkg-db-backup.*' 'fstrim.*' '*getty*' 'dev-*.mount' \
    'sys-*.mount' '*binfmt*' modprobe@.service kmod-static-nodes.service ldconfig.service \
    'systemd-journal-*' systemd-hwdb-update.service systemd-machine-id-commit.service \
    systemd-modules-load.service systemd-network-generator.service 'systemd-networkd-wait-*' \
    systemd-networkd-persistent-storage.service systemd-pstore.service systemd-random-seed.service \
    systemd-remount-fs.service systemd-sysusers.service 'systemd-tmpfiles-setup-dev*' \
    systemd-udev-load-credentials.service systemd-update-done.service sshd-keygen.service
mask systemd/system 'e2scrub*' 'user@.service' 'NetworkManager-wait-*' \
    cloud-config.service cloud-final.service
mask udev/rules.d '6*' '7[018]-*' '9[0-8]-*'
cd /etc/udev/rules.d
rm 60-persistent-storage.rules 60-input-id.rules 70-power-switch.rules  # these three stay on
mask systemd/system-generators '*'
rm -f /etc/systemd/system-generators/netplan  # it writes the network's settings at each boot
systemctl add-wants multi-user.target cloud-init.target  # a generator did this
rm -f /etc/update-motd.d/*
