# SPDX-License-Identifier: Apache-2.0
"""How a resource is marked as ours, by which run, and whether that run is still going.

A run here is one process: a Tempest worker, or `unaddressed-tempest run`. A mark is one word,
`unaddressed-run-MACHINE-PID-START-TIME`. It ends the description of a Neutron resource and the name
of a key pair or server group. A server or volume has it in its metadata, an image as a tag, and a
project or user as its description. TIME is by the cloud's clock, so no machine's own matters.
"""

import contextlib
import email.utils
import functools
import hashlib
import logging
import os
import re
import secrets
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

LOG = logging.getLogger(__name__)

KEY = "unaddressed-run"  # starts a mark, and is its key in a server's metadata
HEARTBEAT = 120  # seconds between the fresh marks of a run that is going
SILENCE = 15 * 60  # seconds with no fresh mark, after which a run on another machine has ended
RUN = r"[0-9a-f]{12}-[1-9][0-9]{0,6}-[0-9]{1,20}"

_clock = time.time() - time.monotonic()  # this machine's, until the cloud has answered


@dataclass(frozen=True)
class Mark:
    run: str  # MACHINE-PID-START
    time: int  # when it was written, in seconds since 1970


def set_clock(date: str | None) -> None:
    """date: the Date header of an answer that the cloud has just given."""
    global _clock
    with contextlib.suppress(ValueError):
        _clock = email.utils.parsedate_to_datetime(date or "").timestamp() - time.monotonic()


def now() -> float:
    """The cloud's time, in seconds since 1970."""
    return _clock + time.monotonic()


def new() -> str:
    """A mark of this process, as of now."""
    return f"{KEY}-{this_run()}-{int(now())}"


def read(text: str | None) -> Mark | None:
    """The mark that ends this text, if one does."""
    found = re.search(rf"(?:^|-){KEY}-({RUN})-([0-9]{{10}})\Z", text or "")
    return Mark(found[1], int(found[2])) if found else None


def shared_with(project: str) -> str:
    """What a network's description says of an RBAC policy that the run gave it."""
    return f"shared-with-{project}-"


def this_run() -> str:
    return f"{_machine()}-{os.getpid()}-{_start_time(os.getpid()) or 0}"


def state_folder() -> Path:
    """For private files. Not among the artifacts, which a CI job may publish."""
    state = os.getenv("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "unaddressed-tempest").absolute()


def key_folder(run: str) -> Path:
    """Where the SSH keys of a run's kept VMs are."""
    return state_folder() / run


def is_local(run: str) -> bool:
    """Whether the run's process, if it is still there, can be seen from this one."""
    return run.startswith(_machine())


def is_going(marks: Collection[Mark]) -> bool:
    """Whether the run that wrote these marks may still need its resources."""
    newest = max(marks, key=lambda mark: mark.time)
    if not is_local(newest.run):
        return now() - newest.time < SILENCE
    _, pid, started = newest.run.split("-")
    try:
        os.kill(int(pid), 0)  # sends nothing
    except ProcessLookupError:
        return False
    except PermissionError:  # another user's, which /proc may hide
        return _start_time(int(pid)) in (started, None)
    return _start_time(int(pid)) == started


def start_heartbeat(write: Callable[[str], object]) -> Callable[[], None]:
    """Calls `write` now and then with a fresh mark, for other machines. Returns how to stop."""
    stopped = threading.Event()

    def beat() -> None:
        while not stopped.wait(HEARTBEAT):
            try:
                write(new())
            except Exception as error:  # the next beat may get through
                LOG.warning("Could not mark this run as still going: %s", error)

    threading.Thread(target=beat, daemon=True).start()
    return stopped.set


@functools.cache
def _machine() -> str:
    """The same for all processes that share process ids: one boot, and one container."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return hashlib.sha256(f"{boot}{os.readlink('/proc/self/ns/pid')}".encode()).hexdigest()[:12]
    except OSError:  # with no /proc, every other run counts as another machine's
        return secrets.token_hex(6)


def _start_time(pid: int) -> str | None:
    """It tells a process from a later one with the same id. None if the process has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return None
    state, started = fields[0], fields[19]
    return None if state == "Z" else started
