# SPDX-License-Identifier: Apache-2.0
"""A root shell on one of the cloud's hosts, through [unaddressed] host_shell."""

import contextlib
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from unaddressed_tempest_plugin.guest.shell import GuestError, Shell

COMMAND_TIMEOUT = 8  # seconds, also to log in
TOOL_TIMEOUT = 6
# Whatever ends the shell, its captures end and its folder goes.
_PREAMBLE = """
PATH=$PATH:/usr/sbin:/sbin:/usr/local/bin LC_ALL=C; export PATH LC_ALL
folder=$(mktemp -d) || exit
trap 'kill $(cat "$folder/pids"); rm -rf "$folder"' EXIT; trap exit HUP PIPE TERM
"""


@dataclass(frozen=True)
class HostShell:
    """command: its words, with {host}. It may hold a password, and so is never shown.

    ovs_prefix, ovn_prefix: what comes before each ovs- and ovn- tool, as for a container.
    """

    command: Sequence[str] = field(repr=False)
    ovs_prefix: Sequence[str] = ()
    ovn_prefix: Sequence[str] = ()


class Host:
    """No method raises. Once the host has failed, each answer is empty, and `problem` says why.

    deadline: the time.monotonic() after which it is asked no more.
    """

    def __init__(self, shell: HostShell, name: str, deadline: float) -> None:
        self.name, self._deadline = name, deadline
        self._prefixes = {"ovs-": shell.ovs_prefix, "ovn-": shell.ovn_prefix}
        self.transcript: list[str] = []
        self.failure = ""
        self._troubles: dict[str, str] = {}  # by program
        self._process: subprocess.Popen[bytes] | None = None
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        ours, theirs = socket.socketpair()
        self._shell = Shell(name, ours)
        with theirs:
            if not re.fullmatch(r"\w[\w.-]*", name):  # the command may give it to a shell
                self.failure = "that is not a host's name"
                return
            try:
                self._process = subprocess.Popen(
                    [word.replace("{host}", name) for word in shell.command],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=self._errors,
                    start_new_session=True,  # with no terminal, it cannot wait for a password
                )
                ours.sendall(_PREAMBLE.encode())
            except OSError as error:
                self.failure = str(error.strerror)

    @property
    def problem(self) -> str:
        """One line, if it could not be asked everything."""
        if self.failure:
            return f"{self.name} could not be asked, by [unaddressed] host_shell: {self.failure}"
        return f"{self.name} {', '.join(self._troubles.values())}" if self._troubles else ""

    def log_in(self) -> None:
        user = self.run("id -u").split()[-1:]
        if user != [b"0"] and not self.failure:
            self.failure = "its shell is not root's"

    def tool(self, name: str) -> str:
        """The command that runs this program. If that hangs, it must not stay on the host."""
        limit, prefix = ["timeout", str(TOOL_TIMEOUT)], self._prefixes.get(name[:4])
        # The end of `docker exec` does not end what it has started in the container.
        return shlex.join([*limit, *prefix, *limit, name] if prefix else [*limit, name])

    def ask(self, *words: str, show: bool = True, needed: bool = True) -> str:
        """A program's output, or "" if it fails.

        show: put it in the transcript. Leave out what is about others' ports too.
        needed: whether to say so if the host lacks the program, or it fails.
        """
        command = f"{self.tool(words[0])} {shlex.join(words[1:])}"
        said = self.run(f'{command} && echo " 0" || echo " $?"').decode(errors="replace")
        output, _, code = said.rpartition(" ")
        if needed and code.strip() not in ("", "0"):
            trouble = "lacks" if code.strip() in ("126", "127") else "got no answer from"
            self._troubles[words[0]] = f"{trouble} {words[0]}"
        if said and (show or (needed and code.strip() != "0")):
            self.transcript.append(f"# {shlex.join(words)}\n{output}")
        return output if code.strip() == "0" else ""

    def ask_json(self, *words: str, show: bool = False) -> Any:
        """As `ask`, for a program that prints JSON. If it does not, an empty list."""
        try:
            return json.loads(self.ask(*words, show=show))
        except ValueError:
            return []

    def run(self, script: str) -> bytes:
        """It has $folder for its files, and lists in $folder/pids what it leaves running."""
        if self.failure:
            return b""
        timeout = min(COMMAND_TIMEOUT, self._deadline - time.monotonic())
        try:
            return self._shell.run(f"set +e\n{script}\n:", timeout)
        except GuestError:
            self._errors.seek(0)
            said = self._errors.read()[-1000:].decode(errors="replace").strip().splitlines()
            self.failure = said[-1][:200] if said else "it gave no answer"
            if timeout <= 0:
                self.failure = "the search had used up its time"
            return b""

    def close(self) -> None:
        self._shell.close()
        if self._process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(0.5)
            for how in signal.SIGTERM, signal.SIGKILL:
                with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                    os.killpg(self._process.pid, how)
                    self._process.wait(0.2)
        self._errors.close()
