# SPDX-License-Identifier: Apache-2.0
"""The files by which Tempest marks a pre-provisioned account as taken. A killed run leaves them."""

import contextlib
import fcntl
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import catalog

# Each test class of any Tempest holds a shared lock on this for as long as it has accounts.
_CLASS_LOCK = "tempest-serial-rw-lock"


def stale(folder: Path) -> list[Path]:
    """The locks that our test classes took. None is stale while any test uses this folder."""
    classes = {entry.cls.__name__.encode() for entry in catalog.entries()}
    try:
        if not (files := [f for f in folder.glob("*") if re.fullmatch("[0-9a-f]{32}", f.name)]):
            return []
        with _no_test_running(folder) as idle:
            if not idle:
                print(f"A Tempest run is using {folder}. Its account locks are left alone.")
                return []
            return sorted(file for file in files if file.is_file() and file.read_bytes() in classes)
    except OSError as error:
        raise BadInput(
            f"[oslo_concurrency] lock_path: {error.filename}: {error.strerror}. "
            "Run this as the user who ran Tempest"
        ) from None


def remove(folder: Path, locks: Sequence[Path]) -> None:
    with _no_test_running(folder) as idle:
        if not idle:
            raise BlockingIOError(0, "a Tempest run has started since they were listed", folder)
        for lock in locks:
            lock.unlink(missing_ok=True)


@contextlib.contextmanager
def _no_test_running(folder: Path) -> Iterator[bool]:
    """If it gives True, no test class can start inside the block."""
    with (folder / _CLASS_LOCK).open("a") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            idle = True
        except (BlockingIOError, PermissionError):
            idle = False
        yield idle
