# SPDX-License-Identifier: Apache-2.0
"""The Python projects in the lab, and the checkouts and patch files that stand for them."""

import importlib.metadata
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from unaddressed_lab.host import LabError

LAYOUTS = ("", "src/", "lib/")  # where a repository may keep its packages
PACKAGING = ("pyproject.toml", "requirements.txt", "setup.cfg", "setup.py")
NOT_PACKAGES = ("..", "__pycache__", "doc", "docs", "examples", "test", "tests")


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    files: frozenset[str]  # its code, relative to site-packages
    data: frozenset[str]  # the names of what it installs in etc/

    @property
    def packages(self) -> set[str]:
        return {file.split("/")[0] for file in self.files}

    def code(self, paths: Iterable[str], layout: str) -> set[str]:
        """Those of a repository's paths that are in its packages, relative to site-packages."""
        starts = tuple(f"{layout}{package}/" for package in self.packages)
        return {path.removeprefix(layout) for path in paths if f"{path}/".startswith(starts)}

    def packaging(self, paths: Iterable[str]) -> list[str]:
        """Those of a repository's paths that take effect only when the project is installed."""
        return sorted(
            path
            for path in paths
            if path in PACKAGING or (path.startswith("etc/") and Path(path).name in self.data)
        )


def site_packages(venv: Path) -> Path:
    return next(venv.glob("lib/python3*/site-packages"))


def installed(venv: Path) -> dict[str, Project]:
    found = {}
    for each in importlib.metadata.distributions(path=[str(site_packages(venv))]):
        name = re.sub(r"[-_.]+", "-", each.name).lower()
        # Not each.files, which looks at every file.
        paths = [line.rsplit(",", 2)[0] for line in (each.read_text("RECORD") or "").splitlines()]
        code = (
            path
            for path in paths
            if path.split("/")[0] not in NOT_PACKAGES
            and ".dist-info/" not in path
            and not path.endswith(".pyc")
        )
        data = (Path(path).name for path in paths if path.startswith("../../../etc/"))
        found[name] = Project(name, each.version, frozenset(code), frozenset(data))
    return found


def owner(paths: Collection[str], known: Collection[Project]) -> tuple[Project, str] | None:
    """The project whose repository has these paths, and that repository's layout."""
    matches = []
    for layout in LAYOUTS:
        inside = {path.removeprefix(layout) for path in paths if path.startswith(layout)}
        tops = {path.split("/")[0] for path in inside}
        matches += [
            (len(each.files & inside), each, layout) for each in known if each.packages & tops
        ]
    return max(matches, key=lambda match: match[0])[1:] if matches else None


def files_in(tree: Path) -> list[str]:
    return [str(path.relative_to(tree)) for path in tree.rglob("*") if path.is_file()]


def require_checkout(folder: Path) -> None:
    if not any((folder / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise LabError(
            f"--source {folder}: there is no pyproject.toml or setup.py: name the top of a checkout"
        )


def copy_checkout(folder: Path, target: Path, cache: Path) -> None:
    """All but hidden files, broken links, virtual environments, build output and our cache."""

    def unwanted(path: Path) -> bool:
        return (
            path.name.startswith(".")
            or path.name == "__pycache__"
            or path.suffix == ".egg-info"
            or path in (folder / "build", cache)
            or not (path.is_file() or path.is_dir())
            or (path / "pyvenv.cfg").exists()
        )

    require_checkout(folder)
    shutil.copytree(
        folder, target, ignore=lambda at, names: [n for n in names if unwanted(Path(at, n))]
    )


@dataclass(frozen=True)
class Patch:
    file: str
    text: str

    @classmethod
    def read(cls, file: str) -> "Patch":
        try:
            text = Path(file).read_text("utf-8-sig", "surrogateescape")
        except OSError as error:
            raise LabError(f"--patch {file}: {error.strerror}") from None
        return cls(file, text if text.endswith("\n") else text + "\n")

    def paths(self) -> list[str]:
        """What it changes, relative to the top of the repository."""
        fix = "is not what `git diff` or `git format-patch` writes"
        listing = self._git(Path("/"), fix, "--numstat", "-z")
        return [line.split("\t", 2)[2] for line in listing.split("\0") if line]

    def apply(self, tree: Path, to: str, only: Collection[str]) -> None:
        """Change these of its paths in the tree, or else none. `to` names the tree for the user."""
        skipped = [re.sub(r"([*?[\\])", r"\\\1", path) for path in self.paths() if path not in only]
        self._git(tree, f"does not apply to {to}", *(f"--exclude={path}" for path in skipped))

    def _git(self, folder: Path, problem: str, *options: str) -> str:
        # `git diff --no-prefix` writes no a/ and b/ before the names.
        bare = re.search(r"(?m)^diff --git (\S+) \1$", self.text)
        # Below a repository, such as a home folder, git would silently skip every file.
        git = ["git", "--git-dir=/dev/null", "apply", "--whitespace=nowarn"]
        done = subprocess.run(
            [*git, "-p0" if bare else "-p1", *options],
            input=self.text,
            cwd=folder,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        )
        if done.returncode:
            raise LabError(f"--patch {self.file} {problem}:\n{done.stderr.strip()}")
        return done.stdout


def is_test(path: str) -> bool:
    return "/tests/" in path


def is_migration(path: str) -> bool:
    return bool(re.search(r"(migration|alembic).*/versions/.*\.py$", path))
