# SPDX-License-Identifier: Apache-2.0
"""A guest: its commands, its tools and its background jobs."""

import itertools
import shlex
import unittest
from collections.abc import Callable
from dataclasses import dataclass

from unaddressed_tempest_plugin.guest.nic_setup import Setup
from unaddressed_tempest_plugin.guest.shell import GuestError, Shell

TOOLS = "arp arping dhcpcd ip6tables iptables nc nft python3 socat tcpdump udevadm"
SURVEY = f"""
for tool in {TOOLS}; do if command -v $tool >/dev/null; then echo $tool; fi; done
if ip -V 2>&1 | grep -q iproute2; then echo iproute2; fi
if ping -V 2>&1 | grep -q iputils; then echo iputils-ping; fi
if traceroute 2>&1 | grep -q BusyBox; then echo busybox-traceroute; fi
if busybox sh -c '[ "$(echo -ne "\\x61")" = a ]' 2>/dev/null; then echo busybox-echo; fi
"""
STATE = """
set +e
for command in 'ip address' 'ip route' 'ip -6 route' 'ip neigh' 'cat /proc/net/dev' \
    'iptables -t nat -nvL' 'iptables -nvL FORWARD' 'nft list ruleset'; do
    echo "# $command"; $command
done
echo '# forwarding'; cat /proc/sys/net/ipv4/ip_forward
echo '# dmesg'; dmesg | tail -n 20
"""
# The shell waits with its own commands, since starting `sleep` would take longer than the wait.
SPAWN = """
(set +e; {command} & echo $! >{file}.pid; wait $!; echo $? >{file}.code) >{file} 2>&1 &
IFS=. read -r began _ </proc/uptime
until [ -s {file}.pid ]; do
    IFS=. read -r now _ </proc/uptime
    [ $((now - began)) -lt {seconds} ] || {{ echo "it did not start: is the disk full?"; exit 1; }}
done
"""
SPAWN_TIMEOUT = 20
GET_AN_IMAGE = (
    "use Debian 12's or 13's cloud image, or ours, which `unaddressed-lab image -o FILE` builds "
    "and whose user is tiny. Name it with --forwarder-image and --forwarder-ssh-user, or in "
    "[unaddressed] forwarder_image_ref and forwarder_ssh_user"
)
CHANGE_THE_DEFAULT = "name one there that has, such as what `unaddressed-lab image -o FILE` builds"


class MissingTool(GuestError):
    """The image lacks a program. Another boot would not help."""


class Guest:
    """A VM that can run commands as root.

    name: what messages call it.
    connect: opens a shell in it. It is called now, and by each `reconnect`.
    missing_tool_fails: the user chose its image for these tests, so a missing tool is an error.
        Otherwise it is the cloud's default image, and a missing tool skips the test.
    fix: what the user should do about a missing tool.
    """

    def __init__(
        self,
        name: str,
        connect: Callable[[], Shell],
        missing_tool_fails: bool = True,
        fix: str = GET_AN_IMAGE,
    ) -> None:
        self.name, self._connect = name, connect
        self.missing_tool_fails, self.fix = missing_tool_fails, fix
        self.host = ""  # Nova's hostId
        self.boot_id = ""
        self.tools: set[str] = set()
        self._numbers = itertools.count()
        self._open()

    def run(self, script: str, timeout: float = 60) -> str:
        """The output of a script. A command that fails in it raises GuestError.

        script: for `sh`, as root. It is logged.
        timeout: in seconds.
        """
        return self.shell.run(script, timeout).decode(errors="replace")

    def tool(self, *choices: str) -> str | None:
        """The first of these tools that the guest has, or None.

        choices: names of programs, from TOOLS.
        """
        return next((tool for tool in choices if tool in self.tools), None)

    def require(self, *choices: str) -> str:
        """The first of these tools that the guest has. The test cannot go on without one.

        choices: names of programs, from `guest.vm.TOOLS`.
        """
        if tool := self.tool(*choices):
            return tool
        raise self.lacks(" or ".join(choices))

    def lacks(self, what: str) -> Exception:
        """The error or skip to raise for a tool that the image does not have.

        what: the tool's name.
        """
        problem = f"has no {what}: {self.fix}"
        if self.missing_tool_fails:
            return MissingTool(self.name, f"its image {problem}")
        return unittest.SkipTest(f"the image in [compute] image_ref {problem}")

    def path(self, name: str) -> str:
        """The path of a scratch file.

        name: its name in the scratch folder.
        """
        return f"{self._folder}/{name}"

    def file(self, content: bytes | None = None) -> str:
        """The path of a new scratch file.

        content: what to write to it, if anything. It is not logged.
        """
        path = self.path(str(next(self._numbers)))
        if content is not None:
            self.shell.run(f"cat >{path}", stdin=content)
        return path

    def spawn(self, command: str) -> "Job":
        """Start a job in the background.

        command: one simple command, with no pipe or list.
        """
        job = Job(self, command, self.file())
        self.run(SPAWN.format(command=command, file=job.file, seconds=SPAWN_TIMEOUT))
        return job

    def change(self, script: str, undo: str) -> None:
        """Run a script that reset() will undo.

        script: what to run now.
        undo: what reset() runs, also if the script fails.
        """
        self._undo.append(undo)
        self.run(script)

    def reset(self) -> None:
        """Undo every change, so that the next test finds the guest as it booted."""
        for setup in self.nics.values():
            setup.active = False
        while self._undo:
            self.run(self._undo.pop())

    def reconnect(self) -> None:
        """Open a new shell. If the guest has booted again, forget what was set up in it."""
        self.shell.close()
        self._open()

    def state(self) -> str:
        """Its network settings and last kernel messages, as evidence for a failure."""
        return self.run(STATE, timeout=20)

    def _open(self) -> None:
        self.shell = self._connect()
        try:
            self.shell.builtins("export LC_ALL=C")  # this also discards what the login prints
            (boot_id,) = self.shell.peek("/proc/sys/kernel/random/boot_id")
            if boot_id != self.boot_id:
                self.boot_id = boot_id
                self._undo: list[str] = []
                self._folder = shlex.quote(self.run("exec mktemp -d").strip())
                self.scripts: dict[str, str] = {}  # files put in the guest since it booted
                self.nics: dict[str, Setup] = {}  # by MAC: the NICs set up since it booted
            self.tools = self.tools or set(self.run(SURVEY).split())
        except BaseException:
            self.shell.close()
            raise


@dataclass
class Job:
    """A command in the background, which the end of a `with` stops. `file` holds its output."""

    guest: Guest
    command: str
    file: str
    _code: int | None = None

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def ended(self) -> str:
        """A test for the guest's shell, true once the command has ended."""
        return f"[ -s {self.file}.code ]"

    def code(self) -> int | None:
        """Its exit code, or None while it runs."""
        if self._code is None:
            (said,) = self.guest.shell.peek(f"{self.file}.code")
            self._code = int(said) if said else None
        return self._code

    def output(self) -> str:
        return self.guest.run(f"exec cat {self.file}")

    def broken(self, what: str) -> GuestError:
        """The error to raise. `what` says what the command did, such as "died"."""
        return GuestError(self.guest.name, f"`{self.command}` {what}: {self.output().strip()}")

    def stop(self) -> None:
        if self.guest.shell.open and self._code is None:
            self.guest.shell.builtins(f"read pid <{self.file}.pid && ! {self.ended} && kill $pid")
