"""Shares the test classes evenly among workers. Without an earlier run, stestr deals at random."""

import json
from collections import Counter
from collections.abc import Collection
from pathlib import Path

# Roughly what each long class takes on the lab, in seconds. Only the proportions matter.
_ON_ONE_HOST = {
    "ApplianceTest": 500,
    "LifecycleTest": 340,
    "FramesTest": 160,
    "ForwardingTest": 140,
    "WireTest": 125,
    "ServicesTest": 90,
    "BootTest": 70,
    "ConfigDriveTest": 40,
}
_ON_TWO_HOSTS = {
    "CrossHostTest": 180,
    "MigrationTest": 200,
    "EveryHostTest": 160,
    "BridgeMigrationTest": 120,
    "TrunkMigrationTest": 120,
}
_CORE = {"NatTest": 75}
_LONG = _ON_ONE_HOST | _ON_TWO_HOSTS | _CORE
_ALL_THE_OTHERS = 190
_ANY_OTHER_TEST = 3


def seconds(tests: Collection[str]) -> dict[str, float]:
    """What each of these tests takes on the lab: its share of its class."""
    classes = {name: name.rpartition(".")[0].rpartition(".")[2] for name in tests}
    sizes = Counter(classes.values())
    return {n: _LONG[c] / sizes[c] if c in _LONG else _ANY_OTHER_TEST for n, c in classes.items()}


def worker_file(folder: Path, workers: int) -> list[str]:
    """Write the plan into the folder. Returns Tempest's flags for it."""
    path = folder / "workers.json"
    path.write_text(plan(workers))
    return ["--worker-file", str(path)]


def plan(workers: int) -> str:
    """Tempest's worker file for a run of all tests."""
    listed = "|".join(_LONG)
    patterns: list[list[str]] = [[] for _ in range(workers)]
    loads = [0] * workers

    def give_to_the_idlest(pattern: str, seconds: int) -> None:
        idlest = loads.index(min(loads))
        patterns[idlest].append(pattern)
        loads[idlest] += seconds

    give_to_the_idlest(rf"^(?!.*\.({listed})\.)", _ALL_THE_OTHERS)
    # In this order the shares stay even where the classes for two hosts skip, and after `run`
    # has done the core tests by themselves.
    for classes in _ON_ONE_HOST, _ON_TWO_HOSTS, _CORE:
        for name in sorted(classes, key=classes.__getitem__, reverse=True):
            give_to_the_idlest(rf"\.{name}\.", classes[name])

    return json.dumps([{"worker": each} for each in patterns if each])
