# SPDX-License-Identifier: Apache-2.0
"""The steps of `cleanup`: find, leave out what is in use, list, ask, delete."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oslo_config import cfg
from tempest import config

from unaddressed_tempest_plugin.cloud import deletion, marks
from unaddressed_tools import credentials, words
from unaddressed_tools.cleanup import locks
from unaddressed_tools.cleanup.find import KINDS, Resource, Search
from unaddressed_tools.cleanup.remove import Removal
from unaddressed_tools.cleanup.uses import Uses

CONF = config.CONF
_DONE, _SOME_REMAIN = 0, 1
_DAY = 24 * 3600
_STAYS = "More is left, or may be: see above."


def run(connections: Sequence[Any], yes: bool, only_run: str | None) -> int:
    """connections: from `credentials`. If that loaded a tempest.conf, it counts here too."""
    has_conf = "config_file" in cfg.CONF
    # Given an admin's clouds.yaml, `run` also lets Tempest make projects.
    dynamic = (
        CONF.auth.use_dynamic_credentials if has_conf else credentials.admin_role(connections[0])
    )
    search = Search(connections, bool(dynamic))
    for note in search.notes:
        print(note)
    runs: dict[str, list[Resource]] = {only_run: []} if only_run else {}
    for mark, each in search.leftovers():
        if only_run in (None, mark.run):
            runs.setdefault(mark.run, []).append(each)

    ended = {name: resources for name, resources in runs.items() if _has_ended(name, resources)}
    left = {each.id: each for resources in ended.values() for each in resources}
    needed = Uses(search).needed(left)
    for name, resources in ended.items():
        _list(name, resources, needed)
    for project in search.unmarked.keys() & {each.project for each in left.values()}:
        print(words.printable(f"Project {search.unmarked[project]} has no mark, so it stays."))
    unused = [each for each in left.values() if each.id not in needed]
    outcome = _SOME_REMAIN if needed or len(ended) < len(runs) or search.cut_short else _DONE

    finished = [run for run in ended if not any(each.id in needed for each in ended[run])]
    keys = [folder for name in sorted(finished) if (folder := marks.key_folder(name)).is_dir()]
    for folder in keys:
        print(f"SSH keys: {folder}")
    lock_path = CONF.oslo_concurrency.lock_path if has_conf and not dynamic else None
    lock_folder = Path(lock_path) if lock_path and not only_run else None
    stale = locks.stale(lock_folder) if lock_folder else []
    for lock in stale:
        print(f"Stale account lock: {lock}")

    total = len(unused) + len(keys) + len(stale)
    if not total:
        print("Nothing to delete." if outcome == _DONE else f"Nothing was deleted. {_STAYS}")
        return outcome
    if not (yes or _agreed(total)):
        print("Nothing was deleted. To delete these, add --yes.")
        return outcome

    removal = Removal(lambda: Search(connections, bool(dynamic)))
    removal.delete(unused)
    failed = bool(removal.left)
    try:
        for folder in keys:  # a server that is left still needs its key
            if not any(each.kind == "server" for each in removal.left & {*runs[folder.name]}):
                shutil.rmtree(folder)
        if lock_folder and stale:
            locks.remove(lock_folder, stale)
    except OSError as error:
        print(words.printable(f"cannot delete {error.filename}: {error.strerror}"), file=sys.stderr)
        failed = True
    if failed:
        print("Some remain. Mend the cause, and run this again.")
        return _SOME_REMAIN
    print("All deleted." if outcome == _DONE else f"Deleted {words.count(total, 'item')}. {_STAYS}")
    return outcome


def _has_ended(run: str, resources: Sequence[Resource]) -> bool:
    if reason := _why_in_use(run, resources):
        print(f"Run {run} {reason}. Left alone: {words.count(len(resources), 'resource')}.")
    return not reason


def _list(run: str, resources: Sequence[Resource], needed: dict[str, str]) -> None:
    if resources:
        print(f"Run {run} has ended, and left:")
    for each in resources:
        note = f"  stays: in use by {needed[each.id]}" if each.id in needed else ""
        name = "" if each.kind == "keypair" else each.body.get("name") or ""
        print(words.printable(f"  {KINDS[each.kind].title:<14}  {name}  {each.id}{note}"))
        for volume in deletion.own_volumes(each.body):
            print(words.printable(f"  {'volume':<14}  of {name}  {volume}{note}"))


def _why_in_use(run: str, resources: Sequence[Resource]) -> str | None:
    seen = [each.mark for each in resources if each.mark] or [marks.Mark(run, 0)]
    if marks.is_local(run):
        return "is still going on this machine" if marks.is_going(seen) else None
    quiet = marks.now() - max(mark.time for mark in seen)
    if marks.is_going(seen):
        minutes = int(marks.SILENCE - quiet) // 60 + 1
        return (
            f"may still be going on another machine: try again in {words.count(minutes, 'minute')}"
        )
    # A key pair is its user's, so it also shows from projects where the run's fresh marks do not.
    if quiet < _DAY and all(each.kind == "keypair" for each in resources):
        return "may still be going in another project: clean up there, or try again in a day"
    return None


def _agreed(total: int) -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    try:
        return input(f"Delete {words.count(total, 'item')}? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
