#!/bin/sh
# Runs inside the debian guest's root file system, once its packages are installed.
set -eu
systemctl enable systemd-networkd.service

# Nothing of the build host, and no identity that the servers would share.
rm -f /etc/ssh/ssh_host_* /etc/resolv.conf /var/lib/dbus/machine-id
: > /etc/machine-id
echo debian > /etc/hostname

# Under emulation these cost seconds, and a server that lives for one test needs none of them.
systemctl mask systemd-networkd-wait-online.service getty-static.service getty@tty1.service \
    serial-getty@ttyS0.service apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer \
    fstrim.timer ldconfig.service
/usr/lib/systemd/systemd-update-done
