# SPDX-License-Identifier: Apache-2.0
"""What a guest does at boot, before anybody can log in."""

from unaddressed_tempest_plugin.guest.shell import Shell

# With *, as an SSH server may refuse even a key for an account that is locked with !.
LOCK_PASSWORDS = r"""
if grep -qsv '^[^:]*:[*!]' /etc/shadow; then
    sed -i 's/^\([^:]*\):[^:]*:/\1:*:/' /etc/shadow
    sync
fi
"""
# A data subnet with a gateway gives its NIC a default route, which takes SSH away. Two routes for
# half of all addresses each beat it, whatever its metric and whenever it comes.
# It closes its output with exec: for a function, dash would keep a copy open, and cloud-init waits.
KEEP_ROUTE = r"""
(
    exec </dev/null >/dev/null 2>&1
    for _ in $(seq 300); do
        for file in $(grep -lix @MAC@ /sys/class/net/*/address); do
            nic=${file%/address}; nic=${nic##*/}
            via=$(ip route show dev $nic | sed -n 's/^default \(via [^ ]*\).*/\1/p' | head -n 1)
            [ -n "$via" ] || continue
            ip route add 0.0.0.0/1 $via dev $nic
            ip route add 128.0.0.0/1 $via dev $nic
            exit
        done
        sleep 1
    done
) &
"""
_CIRROS_FILE = "/etc/rc3.d/S49-unaddressed"  # before its SSH server starts


def for_image(is_cirros: bool, management_mac: str) -> str:
    """User data that locks every password, and keeps the way out on the management NIC."""
    script = f"#!/bin/sh{LOCK_PASSWORDS}{KEEP_ROUTE.replace('@MAC@', management_mac)}"
    if not is_cirros:
        return f"#cloud-boothook\n{script}"  # cloud-init runs it at each boot, and needs no module
    # CirrOS runs only a plain script, and only at the first boot.
    install = f"cat >{_CIRROS_FILE} <<'END'\n{script}END\nchmod +x {_CIRROS_FILE}"
    return f"#!/bin/sh\n{install}\nexec {_CIRROS_FILE}\n"


def lock_passwords(shell: Shell) -> Shell:
    """For each login, since an image may run no user data. Gives the shell back."""
    try:
        shell.run(LOCK_PASSWORDS)
    except BaseException:
        shell.close()
        raise
    return shell
