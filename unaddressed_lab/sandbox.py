# SPDX-License-Identifier: Apache-2.0
"""The namespaces that seal the lab. Ending their first process ends everything in them.

The sandbox holds a lock on a file for as long as it lives, and the file has its process id. So
whether it runs is never a guess, and an id that was used again is never signalled.
"""

import contextlib
import fcntl
import subprocess
import time
from pathlib import Path

import psutil

from unaddressed_lab import host

INSIDE = Path(__file__).parent / "inside"
PATH = "/opt/openstack/bin:/usr/sbin:/usr/bin"
UNSHARE = ["unshare", "--net", "--pid", "--mount", "--uts", "--ipc", "--kill-child"]


def command(rootfs: Path, state: Path, *inside: str) -> list[str | Path]:
    return [*UNSHARE, "sh", INSIDE / "enter.sh", rootfs, state, PATH, *inside]


class Sandbox:
    def __init__(self, folder: Path) -> None:
        self.lock = folder / "sandbox.lock"

    def start(self, command: list[str | Path], log: Path) -> None:
        with self.lock.open("w") as lock, log.open("ab") as output:
            fcntl.flock(lock, fcntl.LOCK_EX)
            subprocess.Popen(
                ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self.lock, *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd="/",
                pass_fds=[lock.fileno()],
                start_new_session=True,
                umask=0o022,
            )
        while self.running() and not self._first_process():  # it either starts or ends, at once
            time.sleep(0.01)

    def running(self) -> bool:
        try:
            with self.lock.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except (FileNotFoundError, NotADirectoryError):
            pass
        return False

    def stop(self) -> None:
        deadline = time.monotonic() + 60
        while self.running():
            if time.monotonic() > deadline:
                raise host.LabError(f"the kernel has not ended the process named in {self.lock}")
            if first := self._first_process():
                with contextlib.suppress(psutil.NoSuchProcess):
                    first.kill()
            time.sleep(0.1)

    def enter(self, *namespaces: str) -> list[str]:
        """The prefix that runs a command in these namespaces of the lab."""
        first = self._first_process() if self.running() else None
        if not first:
            raise host.LabError("the lab is not running: start it with `unaddressed-lab up`")
        return ["nsenter", f"--target={first.pid}", *(f"--{name}" for name in namespaces), "--"]

    def _first_process(self) -> psutil.Process | None:
        with contextlib.suppress(ValueError, IndexError, psutil.NoSuchProcess):
            return psutil.Process(int(self.lock.read_text())).children()[0]
        return None
