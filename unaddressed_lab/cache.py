# SPDX-License-Identifier: Apache-2.0
"""The one folder that holds all of the lab's state."""

import contextlib
import fcntl
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from unaddressed_lab import host

TAG = "Signature: 8a477f597d28d172789f06886806bc55\n# The cache of unaddressed-lab.\n"


class Cache:
    def __init__(self) -> None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
        folder = os.environ.get("UNADDRESSED_LAB_CACHE") or home / "unaddressed-lab"
        self.root = Path(folder).expanduser().resolve()
        self.state = self.root / "state"  # the running cloud, made anew by each `up`
        self.logs = self.state / "logs"
        self.workspace = self.state / "tempest"
        self.results = self.workspace / "results.subunit"  # of the last run

    def claim(self) -> None:
        """Make the folder ours. We delete things in it, so it must hold nothing of the user's."""
        tag = self.root / "CACHEDIR.TAG"
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(entry.name != "lost+found" for entry in self.root.iterdir()):
            host.require_space(self.root, 1)
            tag.write_text(TAG)
        elif not tag.exists() or tag.read_text() != TAG:
            raise host.LabError(
                f"{self.root} holds files that are not the lab's: "
                "set UNADDRESSED_LAB_CACHE to a new or empty folder"
            )

    @contextlib.contextmanager
    def exclusively(self) -> Iterator[None]:
        """Be the only command that builds or starts anything here."""
        self.claim()
        with (self.root / "build.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise host.LabError(
                    f"another unaddressed-lab is building or starting in {self.root}: "
                    "wait for it, or interrupt it"
                ) from None
            yield

    def built(
        self, name: str, sources: Iterable[Path | str], make: Callable[[Path, Path], None]
    ) -> Path:
        """The folder that make(folder, log) fills. It is made again when a source changes.

        A source is a file, a folder of files, or a text.
        """
        key = _key(sources)
        folder = self.root / name
        stamp, log = self.root / f"{name}.stamp", self.root / f"{name}.log"
        if not (folder.exists() and stamp.exists() and stamp.read_text() == key):
            stamp.unlink(missing_ok=True)
            log.unlink(missing_ok=True)
            host.remove(folder)
            folder.mkdir()
            make(folder, log)
            stamp.write_text(key)
        return folder


def _key(sources: Iterable[Path | str]) -> str:
    """It does not depend on where the sources lie, so several checkouts can share a cache."""
    digest = hashlib.sha256()
    for source in sources:
        if isinstance(source, str):
            digest.update(repr(source).encode())
            continue
        for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
            if path.is_file() and "__pycache__" not in path.parts:
                name = str(path.relative_to(source.parent))
                digest.update(repr((name, os.access(path, os.X_OK), path.read_bytes())).encode())
    return digest.hexdigest()
