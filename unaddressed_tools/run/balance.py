# SPDX-License-Identifier: Apache-2.0
"""Shares the test classes evenly among workers. Without an earlier run, stestr deals at random."""

import json
from pathlib import Path

from unaddressed_tempest_plugin.tests import needs
from unaddressed_tools import catalog


def worker_file(folder: Path, workers: int) -> list[str]:
    """Write the plan into the folder. Returns Tempest's flags for it."""
    path = folder / "workers.json"
    path.write_text(plan(workers))
    return ["--worker-file", str(path)]


def plan(workers: int) -> str:
    """Tempest's worker file for a run of all tests, by the seconds that each class declares."""
    entries = catalog.entries()
    core = {entry.cls for entry in entries if entry.is_smoke}
    seconds = {entry.cls: needs.size_of(entry.cls).seconds for entry in entries}
    long = [cls for cls in seconds if seconds[cls] > needs.Size().seconds]
    # In this order the shares stay even where the classes for two hosts skip, and after `run`
    # has done the core tests by themselves.
    long.sort(key=lambda c: (c in core, needs.two_hosts in getattr(c, "needs", ()), -seconds[c]))
    others = rf"^(?!.*\.({'|'.join(cls.__name__ for cls in long)})\.)"  # other packages' too
    patterns: list[list[str]] = [[others], *([] for _ in range(1, workers))]
    loads = [sum(seconds[cls] for cls in seconds if cls not in long), *[0] * (workers - 1)]
    for cls in long:
        idlest = loads.index(min(loads))
        patterns[idlest].append(rf"\.{cls.__name__}\.")
        loads[idlest] += seconds[cls]
    return json.dumps([{"worker": each} for each in patterns if each])
