"""Shares the test classes evenly among workers. Without an earlier run, stestr deals at random."""

import json
from collections import Counter
from collections.abc import Collection
from pathlib import Path

# Roughly what each long class takes on the lab, in seconds. Only the proportions matter.
_ON_ONE_HOST = {
    "LifecycleTest": 450,
    "ApplianceTest": 420,
    "WireTest": 180,
    "ForwardingTest": 170,
    "FramesTest": 130,
    "ServicesTest": 100,
    "BootTest": 80,
    "NatTest": 90,
    "ConfigDriveTest": 35,
}
_ON_TWO_HOSTS = {
    "CrossHostTest": 180,
    "MigrationTest": 200,
    "EveryHostTest": 160,
    "BridgeMigrationTest": 120,
    "TrunkMigrationTest": 120,
}
_ALL_THE_OTHERS = 110
_ANY_OTHER_TEST = 3


def seconds(tests: Collection[str]) -> dict[str, float]:
    """What each of these tests takes on the lab: its share of its class."""
    classes = {name: name.rpartition(".")[0].rpartition(".")[2] for name in tests}
    sizes, known = Counter(classes.values()), _ON_ONE_HOST | _ON_TWO_HOSTS
    return {n: known[c] / sizes[c] if c in known else _ANY_OTHER_TEST for n, c in classes.items()}


def worker_file(folder: Path, workers: int) -> list[str]:
    """Write the plan into the folder. Returns Tempest's flags for it."""
    path = folder / "workers.json"
    path.write_text(plan(workers))
    return ["--worker-file", str(path)]


def plan(workers: int) -> str:
    """Tempest's worker file for a run of all tests."""
    listed = "|".join([*_ON_ONE_HOST, *_ON_TWO_HOSTS])
    patterns: list[list[str]] = [[] for _ in range(workers)]
    loads = [0] * workers

    def give_to_the_idlest(pattern: str, seconds: int) -> None:
        idlest = loads.index(min(loads))
        patterns[idlest].append(pattern)
        loads[idlest] += seconds

    give_to_the_idlest(rf"^(?!.*\.({listed})\.)", _ALL_THE_OTHERS)
    # The classes for two hosts come last, so that the shares are even where they skip too.
    for classes in _ON_ONE_HOST, _ON_TWO_HOSTS:
        for name in sorted(classes, key=classes.__getitem__, reverse=True):
            give_to_the_idlest(rf"\.{name}\.", classes[name])

    return json.dumps([{"worker": each} for each in patterns if each])
