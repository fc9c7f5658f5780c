# SPDX-License-Identifier: Apache-2.0
"""Each thing that a probe asks of a guest, as a command for each tool that can do it."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from unaddressed_tempest_plugin.guest.vm import Guest, Job

# Of TCP, only the SYN is captured: it shows the source, and the hash covers the rest. Hand-built
# segments are captured too: they have the sequence number 1.
NOT_TCP_BULK = (
    "not (ip and tcp and tcp[13] & 2 = 0 and tcp[4:4] != 1) and "
    "not (ip6 and tcp and ip6[53] & 2 = 0 and ip6[44:4] != 1)"
)
TCPDUMP = "tcpdump -Z root -n -U --immediate-mode -i {nic} -w {file}"

COMMANDS = {
    "ping": {
        "iputils-ping": "ping -n -q -t {ttl} -i {interval} -l {window} "
        "-c {count} -s {size} -p {nonce} {address}",
    },
    "ping-everyone": {
        "iputils-ping": "ping -n -q -b -c 1 -W 1 -I {nic} -p {nonce} {address}",
    },
    "capture": {
        # Each packet takes a whole snapshot length of the buffer, so keep that near the MTU.
        "tcpdump": TCPDUMP + " -s {frame} -B {kilobytes} '" + NOT_TCP_BULK + "'",
        "python3": "{agent} capture {nic} some >{file}",
    },
    "capture-all": {
        "tcpdump": TCPDUMP + " -s 66000 -B 16384",
        "python3": "{agent} capture {nic} all >{file}",
    },
    "tcp-listen": {
        "socat": "socat -u -b 65536 TCP{version}-LISTEN:{port},reuseaddr STDOUT >{file}",
        "python3": "{agent} listen tcp {version} {port} >{file}",
        "nc": "nc -l -p {port} -e sh -c 'cat >{file}' >{file}",  # empty until it accepts
    },
    "tcp-send": {
        "socat": "socat -u -b 65536 STDIN TCP{version}:{host}:{port} <{file}",
        "python3": "{agent} send tcp {version} {port} {address} <{file}",
        "nc": "nc {address} {port} -e cat {file}",
    },
    "tcp-connect": {  # again and again, whether or not anything listens
        "socat": "socat -U TCP{version}:{host}:{port},fork,forever,interval=0.25,"
        "connect-timeout=0.25 /dev/null",
        "python3": "{agent} connect {version} {port} {address}",
    },
    "udp-listen": {
        "socat": "socat -u -b 65536 UDP{version}-RECVFROM:{port} STDOUT >{file}",
        "python3": "{agent} listen udp {version} {port} >{file}",
    },
    "udp-send": {
        "socat": "socat -u -b 65536 STDIN UDP{version}-SENDTO:{host}:{port} <{file}",
        "python3": "{agent} send udp {version} {port} {address} <{file}",
    },
    "udp-flood": {
        "socat": "socat -u -b 18 STDIN UDP{version}-SENDTO:{host}:{port} </dev/zero",
        "python3": "{agent} flood {version} {port} {address}",
    },
    "inject": {
        "socat": "socat -u -b {size} {source} INTERFACE:{nic} <{file}",
        "python3": "{agent} inject {nic} {runs} <{file}",
    },
    "arping": {
        # Both ask each second, until an answer. Python is first, as two programs are named arping.
        "python3": "{agent} arping {nic} {address} 4",
        "arping": "arping -D -w 4 -I {nic} {address}",
    },
}
# Unless BusyBox's echo feeds it, socat needs a process for each size. Python needs one in all.
COMMANDS["inject-sizes"] = dict(reversed(COMMANDS["inject"].items()))
# CirrOS can send UDP only as a traceroute's one probe. BusyBox adds 1 to the port.
COMMANDS["udp-any"] = COMMANDS["udp-send"] | {
    "busybox-traceroute": "traceroute -n -f 64 -m 64 -q 1 -p {before} {address} {whole}"
}


def can(guest: Guest, action: str) -> bool:
    return guest.tool(*COMMANDS[action]) is not None


def chosen(guest: Guest, action: str) -> str:
    return guest.require(*COMMANDS[action])


def start(guest: Guest, action: str, /, **values: object) -> Job:
    return guest.spawn(command(guest, action, **values))


def inject(guest: Guest, nic: str, frames: Sequence[bytes]) -> None:
    sizes = [len(frame) for frame in frames]
    runs = [(size, len(list(same))) for size, same in itertools.groupby(sizes)]
    file, source, data = guest.path("frames"), "STDIN", b"".join(frames)
    script = f"cat >{file}"
    action = "inject-sizes" if len(runs) > 1 and not guest.tool("busybox-echo") else "inject"
    if len(runs) > 1 and guest.tool(*COMMANDS[action]) == "socat":
        # socat sends a frame for each read, and a SOCK_SEQPACKET (5) keeps writes apart.
        if guest.tool("busybox-echo"):  # it writes once, and costs an emulated guest no process
            escaped = ("\\x" + frame.hex(":").replace(":", "\\x") for frame in frames)
            data = "".join(f"echo -ne '{each}'\n" for each in escaped).encode()
            source = f"EXEC:'busybox sh -e '{file},socktype=5"
        else:
            cuts = "; ".join(f"dd bs={size} count={count}" for size, count in runs)
            script += f"; echo 'exec 2>/dev/null; {cuts}' >{file}.sh"
            source = f"EXEC:'sh -e '{file}.sh,socktype=5"
    listed = " ".join(f"{size}x{count}" for size, count in runs)
    send = command(guest, action, nic=nic, file=file, size=max(sizes), source=source, runs=listed)
    guest.shell.run(f"{script}; exec {send}", 30 + len(frames) / 5, stdin=data)


def command(guest: Guest, action: str, /, **values: object) -> str:
    tool = chosen(guest, action)
    if tool == "python3":
        if "agent" not in guest.scripts:
            guest.scripts["agent"] = guest.file(Path(__file__).with_name("agent.py").read_bytes())
        values["agent"] = f"python3 -I -S {guest.scripts['agent']}"
    return COMMANDS[action][tool].format(**values)
