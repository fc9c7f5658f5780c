# SPDX-License-Identifier: Apache-2.0
"""Taking a NIC from the guest's firewall and network daemons. They keep the management NIC.

Netplan and ifupdown are no daemons: they hand a NIC to one of those here.
Nothing is written to the guest's disk, so its next boot is as the image intends.
"""

import re

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.guest.vm import Guest

TIMEOUT = 60
# Prints the id and name of each daemon. Those in containers and other namespaces are left out.
FIND = """
for file in $(grep -lxE 'systemd-network|NetworkManager|dhcpcd|dhclient|udhcpc6?' /proc/[0-9]*/comm)
do
    process=${file%/comm}
    [ $process/ns/net -ef /proc/self/ns/net ] && read -r name <$file && echo ${process#/proc/} $name
done
"""
# networkd uses the first file that matches a NIC. Those of netplan and cloud-init start with 10-.
NETWORKD_FILE = r"""
read -r mac </sys/class/net/{name}/address
read -r index </sys/class/net/{name}/ifindex
file=/run/systemd/network/00-unaddressed-$index.network
if [ ! -e $file ]; then
    umask 022
    [ -d /run/systemd/network ] || mkdir /run/systemd/network
    printf '[Match]\nMACAddress=%s\n[Link]\nUnmanaged=yes\n' $mac >$file
    networkctl reload
fi
"""
NETWORKD_STATE = """
read -r index </sys/class/net/{name}/ifindex
while IFS== read -r key value; do
    [ "$key" != ADMIN_STATE ] || echo $value
done </run/systemd/netif/links/$index
"""
NETWORK_MANAGER_STATE = "nmcli -g GENERAL.STATE device show {name} 2>&1"
# It fails if the NIC is not dhcpcd's. One that serves a single IP version needs that flag.
# It also fails if one dhcpcd 9 manages all NICs, and that obeys only the first command that it is
# sent in another way. So that one is paused, and its leases get addresses that never expire.
RELEASE_DHCPCD = """
dhcpcd -k {name} || dhcpcd -4 -k {name} || dhcpcd -6 -k {name} || for pid in {pids}; do
    grep -qE '.(manager|master). ' /proc/$pid/cmdline && kill -STOP $pid || continue
    ip -o -4 address | grep ' dynamic ' | while read -r _ nic _ address _; do
        ip address change $address dev $nic
    done
done
"""
DHCP_CLIENTS = "dhclient", "udhcpc", "udhcpc6"
# Policies open before rules go, or SSH would be cut. Legacy tables that are not loaded stay so.
CLEAR_FIREWALL = """
[ ! -d /run/firewalld ] || systemctl stop firewalld
nft flush ruleset && nft_tables= || nft_tables="raw mangle nat filter"
for tool in iptables ip6tables iptables-legacy ip6tables-legacy; do
    command -v $tool || continue
    case $($tool -V) in
        *nf_tables*) tables=$nft_tables ;;
        *) tables=$(cat /proc/net/${tool%tables*}_tables_names) ;;
    esac
    for table in $tables; do
        $tool -t $table -S | while read -r _ chain policy; do
            [ "$policy" != DROP ] || $tool -t $table -P $chain ACCEPT || exit
        done && $tool -t $table -F
    done
done
"""


def release(guest: Guest, name: str) -> None:
    """Make each daemon let go of the NIC with this name, and wait until it has."""
    # Once in each boot, before any rule of ours.
    if not any(setup.index for setup in guest.nics.values()):
        guest.shell.builtins(CLEAR_FIREWALL.strip())
    running = _running(guest)
    if "systemd-network" in running.values():
        guest.run(NETWORKD_FILE.format(name=name))
        _await_unmanaged(guest, "systemd-networkd", name, NETWORKD_STATE.format(name=name))
    if "NetworkManager" in running.values():
        # Asked again each time, since it may not know a new NIC yet.
        ask = "nmcli device set {name} managed no 2>&1 && " + NETWORK_MANAGER_STATE
        _await_unmanaged(guest, "NetworkManager", name, ask.format(name=name))
    if pids := " ".join(pid for pid, program in running.items() if program == "dhcpcd"):
        guest.shell.builtins(RELEASE_DHCPCD.format(name=name, pids=pids).strip())
    for pid in _dhcp_clients(guest, name, running):
        guest.shell.builtins(f"kill -KILL {pid}")  # on SIGTERM it may still change the NIC


def managing(guest: Guest, name: str) -> list[str]:
    """The daemons that have the NIC now. dhcpcd cannot be asked."""
    running, found = _running(guest), []
    if "systemd-network" in running.values():
        state = guest.shell.builtins(NETWORKD_STATE.format(name=name).strip()).strip()
        if state in ("configuring", "configured", "failed"):
            found.append("systemd-networkd")
    if "NetworkManager" in running.values():
        state = guest.shell.builtins(NETWORK_MANAGER_STATE.format(name=name))
        if re.match(r"\d+ \(", state) and "unmanaged" not in state:
            found.append("NetworkManager")
    return found + [running[pid] for pid in _dhcp_clients(guest, name, running)]


def _running(guest: Guest) -> dict[str, str]:
    """The daemons' names, by process id."""
    return dict(re.findall(r"^(\d+) (\S+)$", guest.shell.builtins(FIND.strip()), re.M))


def _await_unmanaged(guest: Guest, daemon: str, name: str, ask: str) -> None:
    try:
        waiting.until(
            f"{daemon} to let go of {name}",
            lambda: guest.shell.builtins(ask.strip()).strip(),
            TIMEOUT,
            lambda state: "unmanaged" in state,
            interval=0.2,
        )
    except waiting.Timeout as error:
        raise GuestError(guest.name, str(error)) from None


def _dhcp_clients(guest: Guest, name: str, running: dict[str, str]) -> list[str]:
    """The ids of those that serve only this NIC. One with more NICs may hold the management NIC."""
    clients = {pid: program for pid, program in running.items() if program in DHCP_CLIENTS}
    if not clients:
        return []
    nics = set(guest.run("cd /sys/class/net; echo *").split())
    found = []
    for pid, program in clients.items():
        words = guest.shell.builtins(f"cat /proc/{pid}/cmdline").split("\0")
        served = nics & {re.sub(r"^(-[a-zA-Z]*?i|--interface=)", "", word) for word in words}
        if program != "dhclient" and not served and any(words):
            served = {"eth0"}  # udhcpc's default
        if served == {name}:
            found.append(pid)
    return found
