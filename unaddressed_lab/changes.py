# SPDX-License-Identifier: Apache-2.0
"""Puts the user's checkouts (--source) and patches (--patch) into the lab.

The lab's state gets its own copy of /opt/openstack, which inside/enter.sh mounts over the stock
one. Each changed project is put together in changes/trees/, from its checkout or from its stock
files, and patched there. Then its code is copied into place. The cache and the checkout are only
read.
"""

import dataclasses
import filecmp
import json
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from unaddressed_lab import host, projects, rootfs, sandbox
from unaddressed_lab.host import LabError
from unaddressed_lab.projects import Patch, Project
from unaddressed_lab.shape import Shape


@dataclass
class Change:
    """What is done to one project."""

    name: str
    layout: str
    checkout: str | None = None
    patches: list[Patch] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # the code that we put into site-packages

    def __str__(self) -> str:
        words = [f"from {self.checkout}"] if self.checkout else []
        if self.patches:
            words.append("patched by " + " and ".join(Path(p.file).name for p in self.patches))
        return f"{self.name} {', '.join(words)}"


def check_arguments(shape: Shape) -> None:
    """Refuse what is wrong on any release, before minutes go into a build."""
    for folder in shape.sources:
        projects.require_checkout(Path(folder))
    for file in shape.patches:
        host.require_programs({"git": "git"})
        Patch.read(file).paths()


class Changes:
    def __init__(self, state: Path) -> None:
        self.state = state
        self.venv = state / "openstack"
        self.folder = state / "changes"
        self.trees = self.folder / "trees"
        self.record = self.folder / "changes.json"

    def make(self, root: Path, shape: Shape) -> bool:
        """Make the changed copy of root's OpenStack. Returns whether its migrations differ."""
        host.require_space(self.state, 1500)
        self.trees.mkdir(parents=True)
        stock_venv, log = root / "opt/openstack", self.state / "logs/changes.log"
        stock = projects.installed(stock_venv)
        changes = self._gather(shape, stock, projects.site_packages(stock_venv))
        host.run(["cp", "-a", "--reflink=auto", stock_venv, self.venv], log)
        if shape.sources:
            self._install(root, shape, [stock[c.name] for c in changes if c.checkout], log)

        now = projects.installed(self.venv)
        for change in changes:
            # What only a build makes, such as a compiled module, is not ours to remove.
            change.files = [] if change.checkout else sorted(stock[change.name].files)
            self._put(change, now[change.name])
        added = [each for name, each in now.items() if _version(stock, name) != each.version]
        said = [*map(str, changes), *(f"{each.name} {each.version}, as needed" for each in added)]
        self._save(changes, said)
        return _migrations(stock_venv, changes, stock) != _migrations(self.venv, changes, now)

    def refresh(self) -> list[str]:
        """Take up the edits in the checkouts. Returns the files that changed."""
        changes = self._load()
        edited = [change for change in changes if change.checkout]
        known = projects.installed(self.venv) if edited else {}
        with tempfile.TemporaryDirectory(dir=self.state) as folder:
            for change in edited:
                project, tree = known[change.name], Path(folder, change.name)
                projects.copy_checkout(Path(str(change.checkout)), tree, self.state.parent)
                for patch in change.patches:
                    patch.apply(tree, str(change.checkout), _visible_paths(patch))
                _require_only_code(project, self.trees / change.name, tree)
            for change in edited:
                host.remove(self.trees / change.name)
                Path(folder, change.name).rename(self.trees / change.name)
        changed = [file for change in edited for file in self._put(change, known[change.name])]
        if edited:
            self._save(changes, self.described())
        return changed

    def described(self) -> list[str]:
        """A few words on each project that is not stock."""
        return json.loads(self.record.read_text())["said"] if self.record.exists() else []

    def patches(self) -> list[Patch]:
        """As they were when the lab started."""
        return [patch for change in self._load() for patch in change.patches]

    def _gather(self, shape: Shape, stock: dict[str, Project], site: Path) -> list[Change]:
        """Make each changed project's tree."""
        changes: dict[str, Change] = {}
        for folder in shape.sources:
            tree = self.folder / "checkout"
            projects.copy_checkout(Path(folder), tree, self.state.parent)
            project, layout = _owner(f"--source {folder}", projects.files_in(tree), stock)
            if project.name in changes:
                other = changes[project.name].checkout
                raise LabError(f"--source {other} and {folder} are both {project.name}: give one")
            changes[project.name] = Change(project.name, layout, folder)
            tree.rename(self.trees / project.name)

        for patch in map(Patch.read, shape.patches):
            paths = patch.paths()
            project, layout = _owner(f"--patch {patch.file}", paths, stock)
            _require_one_project(patch, project, stock)
            tree = self.trees / project.name
            if project.name not in changes:
                changes[project.name] = Change(project.name, layout)
                for file in project.files:
                    _copy(site / file, tree / layout / file)
            change = changes[project.name]
            if change.checkout:
                paths = _visible_paths(patch)
            else:
                paths = _installed_paths(patch, project, layout)
            patch.apply(tree, change.checkout or f"{project.name} {project.version}", paths)
            change.patches.append(patch)
        return list(changes.values())

    def _install(self, root: Path, shape: Shape, wanted: list[Project], log: Path) -> None:
        """Install the checkouts, for their commands, entry points and dependencies."""
        rootfs.add_installer(self.folder, shape.release)
        script = sandbox.INSIDE / "install-sources.sh"
        names = [f"{each.name}=={each.version}" for each in wanted]
        try:
            host.run(["sh", script, root, self.state, *names], log)
        except LabError as error:
            raise LabError(f"cannot install {' and '.join(shape.sources)}: {error}") from None

    def _put(self, change: Change, project: Project) -> list[str]:
        """Make site-packages have the code of the project's tree. Returns what differed."""
        tree, site = self.trees / change.name, projects.site_packages(self.venv)
        files = project.code(projects.files_in(tree), change.layout)
        changed = _differing(tree / change.layout, site, files | set(change.files))
        for file in changed:
            target = site / file
            # Python would trust its bytecode after an edit of the same size, in the same second.
            for stale in target, *target.parent.glob(f"__pycache__/{target.stem}.*.pyc"):
                stale.unlink(missing_ok=True)
            if file in files:
                _copy(tree / change.layout / file, target)
        change.files = sorted(files)
        return changed

    def _save(self, changes: list[Change], said: list[str]) -> None:
        record = {"changes": [dataclasses.asdict(change) for change in changes], "said": said}
        self.record.write_text(json.dumps(record))

    def _load(self) -> list[Change]:
        saved = json.loads(self.record.read_text())["changes"] if self.record.exists() else []
        return [
            Change(**{**each, "patches": [Patch(**patch) for patch in each["patches"]]})
            for each in saved
        ]


def _owner(flag: str, paths: list[str], stock: dict[str, Project]) -> tuple[Project, str]:
    if found := projects.owner(paths, stock.values()):
        return found
    raise LabError(
        f"{flag} has no code of Nova, Neutron or another Python project that the lab installs"
    )


def _require_one_project(patch: Patch, project: Project, stock: dict[str, Project]) -> None:
    """The part for a second project would be left out, and nobody would notice."""
    foreign = set(patch.paths()) - project.files
    if others := [each.name for each in stock.values() if each.files & foreign]:
        raise LabError(
            f"--patch {patch.file} changes {' and '.join(sorted([project.name, *others]))}: "
            "give one --patch file for each project"
        )


def _visible_paths(patch: Patch) -> list[str]:
    """The part of a patch that bears on our copy of a checkout, which has no hidden files."""
    return [path for path in patch.paths() if "/." not in f"/{path}"]


def _installed_paths(patch: Patch, project: Project, layout: str) -> list[str]:
    """The part of a patch that bears on an installed project: not its tests or documents."""
    paths = patch.paths()
    if packaging := project.packaging(paths):
        raise LabError(
            f"--patch {patch.file} changes {', '.join(packaging)}, so {project.name} must be "
            "installed anew: apply the patch to a checkout, and give that with --source"
        )
    code = [layout + file for file in project.code(paths, layout) if not projects.is_test(file)]
    if not code:
        raise LabError(f"--patch {patch.file} changes no code that the lab runs, only tests")
    return code


def _require_only_code(project: Project, old: Path, new: Path) -> None:
    """Refuse the edits that a restart cannot take up."""
    files = {*projects.files_in(old), *projects.files_in(new)}
    special = {*project.packaging(files), *filter(projects.is_migration, files)}
    if edited := _differing(old, new, special):
        raise LabError(
            f"{project.name}'s {', '.join(edited)} changed, and a restart cannot install a project "
            "or migrate a database: use `unaddressed-lab down`, then `up` with the same flags"
        )


def _differing(one: Path, other: Path, files: set[str]) -> list[str]:
    """The files whose contents differ, or that one side lacks."""
    filecmp.clear_cache()
    _, unlike, lacking = filecmp.cmpfiles(one, other, files, shallow=False)
    return sorted(unlike + lacking)


def _migrations(venv: Path, changes: list[Change], known: dict[str, Project]) -> dict[str, bytes]:
    site = projects.site_packages(venv)
    return {
        str(path.relative_to(site)): path.read_bytes()
        for change in changes
        for package in known[change.name].packages
        for path in (site / package).rglob("*.py")
        if projects.is_migration(str(path.relative_to(site)))
    }


def _version(known: dict[str, Project], name: str) -> str | None:
    return known[name].version if name in known else None


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
