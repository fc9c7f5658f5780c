#!/bin/sh
# SPDX-License-Identifier: Apache-2.0
# Usage: build.sh GUEST USER. Runs inside the tree of tools.txt, and writes /disk.raw.
# shellcheck disable=SC2086  # Lists of modules are split into words.
set -eu
guest=$1 user=$2
/usr/bin/busybox --install -s /usr/bin
mkdir -p /proc
mount -t proc proc /proc  # syslinux needs it. The mount ends with our mount namespace.
kernel=$(ls /usr/lib/modules)
depmod "$kernel"

# add_files ROOT FILE...: copy files to the same place under ROOT, with the libraries they need.
add_files() {
    root=$1
    shift
    for file; do
        test -f "$file"
        echo "$file"
        /lib64/ld-linux-x86-64.so.2 --list "$file" | awk '$2 == "=>" {print $3} /^.\// {print $1}'
    done > /tmp/files
    sort -u /tmp/files | xargs cp -fLp --parents -t "$root"
}

# add_modules ROOT MODULE...: copy modules and those they need. Unpacking them, and checking their
# signatures and type information, is slow under emulation, so they come without all that.
add_modules() {
    root=$1
    shift
    modprobe --set-version "$kernel" --show-depends --all "$@" > /tmp/modules
    awk '$1 == "insmod" {print $2}' /tmp/modules | sort -u | while read -r module; do
        mkdir -p "$root${module%/*}"
        xzcat "$module" > "$root${module%.xz}"
        objcopy --remove-section=.BTF "$root${module%.xz}"
    done
    cp "/lib/modules/$kernel"/modules.order "/lib/modules/$kernel"/modules.builtin* \
        "$root/lib/modules/$kernel"
    depmod --basedir "$root" "$kernel"
}

# add_overlay ROOT FOLDER: copy a folder of ours. A wheel keeps no modes, so set them here.
add_overlay() {
    find "$2" -type d -exec chmod 755 {} + -o -exec chmod 644 {} +
    grep -rl '^#!/' "$2" | xargs -r chmod 755
    cp -r "$2/." "$1"
}

# new_root ROOT: BusyBox, and one folder for all programs, so that any PATH finds them.
new_root() {
    (mkdir -p "$1" && cd "$1" && mkdir -p dev proc sys root usr/bin usr/lib usr/lib64)
    ln -s usr/bin usr/lib usr/lib64 "$1"
    ln -s usr/bin "$1/sbin"
    ln -s bin "$1/usr/sbin"
    add_files "$1" /usr/bin/busybox
    chroot "$1" /usr/bin/busybox --install -s /usr/bin
}

# add_programs NAME...: put real programs in the guest, in place of BusyBox's.
add_programs() {
    for name; do
        rm -f "/target/usr/bin/$name"
        add_files /target "$(which "$name")"
    done
}

disk_modules="virtio_blk virtio_scsi ata_piix ahci sd_mod"
common_modules="$disk_modules sr_mod isofs vfat nls_cp437 nls_ascii nls_utf8
    virtio_net virtio_rng button evdev 8021q"

small_root() {
    new_root /target
    add_overlay /target /src/small
    add_overlay /target "/src/$guest"
    add_programs dropbear dropbearkey ping sudo tcpdump
    add_files /target /usr/libexec/sudo/sudoers.so /usr/lib/*/security/pam_permit.so
    cp /etc/protocols /etc/services /etc/ethertypes /target/etc
    (
        cd /target
        ln -sf ping usr/bin/ping6
        sed -i "s/@USER@/$user/g" etc/passwd etc/group
        chmod 440 etc/sudoers
        mkdir -p etc/dropbear mnt run tmp var/lib "home/$user/.ssh"
        ln -s ../run var/run
        chmod 1777 tmp
        chown -R 1000:1000 "home/$user"
    )
    modules=$common_modules
    if [ "$guest" = tiny ]; then
        add_programs ip bridge ss socat xtables-legacy-multi
        for name in iptables ip6tables; do
            for suffix in "" -save -restore; do
                ln -s xtables-legacy-multi "/target/usr/bin/$name$suffix"
            done
        done
        add_files /target /usr/lib/*/xtables/lib[xi]*.so
        modules="$modules bridge veth iptable_filter iptable_nat iptable_mangle iptable_raw
            ip6table_filter ip6table_nat ip6table_mangle ip6table_raw ipt_REJECT ip6t_REJECT
            xt_nat xt_MASQUERADE xt_conntrack xt_state xt_tcpudp xt_comment xt_length xt_mac
            xt_mark xt_multiport xt_statistic"
    else
        add_programs dhcpcd
        mkdir -p /target/usr/lib/dhcpcd /target/var/lib/dhcpcd
        (cd /target/usr/bin && rm timeout brctl udhcpc udhcpc6)
    fi
    add_modules /target $modules
}

systemd_root() {
    add_overlay /target /src/systemd
    [ ! -d "/src/$guest" ] || add_overlay /target "/src/$guest"
    cp -a /usr/lib/modules /target/usr/lib
    add_modules /target $common_modules nft_chain_nat nft_nat nft_ct nft_compat xt_nat bridge \
        macvlan
    find /target/usr/lib/modules -name "*.ko" | sed "s/$/.xz/" | xargs rm  # the slow twins
    depmod --basedir /target "$kernel"
    chroot /target sh -e < /src/systemd.sh
}

boot_partition() {
    new_root /initrd
    install /src/boot/init /initrd/init
    rm /initrd/sbin  # or the kernel runs /sbin/modprobe for modules that are not here
    add_modules /initrd $disk_modules
    (cd /initrd && find . | cpio -o -H newc) > /initrd.img
    truncate -s 31M /boot.raw
    mformat -i /boot.raw -T $((31 * 2048)) -h 64 -s 32 -H 2048 -c 64 ::
    mcopy -i /boot.raw "/boot/vmlinuz-$kernel" ::vmlinuz
    mcopy -i /boot.raw /initrd.img /src/boot/syslinux.cfg ::
    syslinux --install /boot.raw
}

# disk MEGABYTES: the boot partition from 1 MiB on, and the root file system from 32 MiB on.
disk() {
    truncate -s "$1M" /disk.raw
    printf '%s\n' '1MiB,31MiB,e,*' '32MiB,,L' | sfdisk --quiet --no-tell-kernel /disk.raw
    dd if=/usr/lib/SYSLINUX/mbr.bin of=/disk.raw conv=notrunc status=none
    dd if=/boot.raw of=/disk.raw bs=1M seek=1 conv=notrunc status=none
    mke2fs -q -t ext4 -b 4096 -L guest-root -d /target -E offset=$((32 << 20)) \
        /disk.raw "$(($1 - 32))M"
}

boot_partition
if [ -d /target ]; then  # the host has installed the packages of systemd.txt there
    systemd_root
    disk 1024
else
    small_root
    disk 160
fi
