# SPDX-License-Identifier: Apache-2.0
"""What the tests cost, as ratios of medians on one lab. The argument is the number of rounds."""

import collections
import contextlib
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from measure import harness
from unaddressed_lab import host
from unaddressed_lab.lab import Lab
from unaddressed_lab.shape import Shape
from unaddressed_tools.report import stream
from unaddressed_tools.require import SMOKE_TESTS

BASIC = r"TestNetworkBasicOps\.test_network_basic_ops\["
NETWORK_GONE = r"204 DELETE \S+/networks/"
TARGETS = (
    ("core: seconds", "basic ops: seconds", 1.2),
    ("NAT: seconds", "floor: seconds", 1.15),
    ("all: seconds", "basic ops: seconds", 16),
    ("10000 pairs: seconds", "1000 pairs: seconds", 10),
)
LIMITS = {
    "core: servers booted": 3,
    "all: servers booted": 37,
    "all: API calls": 1550,
    "all: MB a worker": 150,
}
Figures = dict[str, float]


def peak_memory(process: subprocess.Popen[bytes]) -> float:
    """The most that any of Tempest's workers held, in MB, by the kernel's high-water mark."""
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error, OSError, IndexError):
            for child in psutil.Process(process.pid).children(recursive=True):
                if "--load-list" in child.cmdline():
                    status = Path(f"/proc/{child.pid}/status").read_text()
                    peak = max(peak, int(status.split("VmHWM:")[1].split()[0]))
        time.sleep(1)
    if not peak:
        sys.exit("found no worker of Tempest's: see `unaddressed-lab logs measure`")
    return peak / 1024


def duration(lab: Lab, log: harness.Log, regex: str, code: int) -> float:
    """The time ends with the last network, since a class deletes what its tests have shared.

    A run that fails has no time.
    """
    run = stream.read(lab.cache.results)
    if code or not run.started or "success" not in (t.status for t in run.tests):
        sys.exit(f"{regex} did not pass: see {lab.cache.results}")
    return log.times(NETWORK_GONE)[-1] - run.started.timestamp()


def basic_ops(lab: Lab) -> Figures:
    """By plain Tempest, since our command starts only our tests."""
    log, conf = harness.Log(lab), lab.cache.workspace / "etc/tempest.conf"
    command = [*harness.COMMAND, "exec", "--", *harness.plain_tempest(lab), "run", "--serial"]
    command += ["--config-file", str(conf), "--subunit", "--regex", BASIC]
    with lab.cache.results.open("wb") as results:
        code = subprocess.call(command, stdout=results)
    return {"seconds": duration(lab, log, BASIC, code)}


def tempest(lab: Lab, regex: str, *words: str) -> Figures:
    log = harness.Log(lab)
    with harness.running(lab, regex, *words) as process:
        memory = peak_memory(process)
    return {
        "seconds": duration(lab, log, regex, process.returncode),
        "API calls": len(log.times(r"Request \(")),
        "servers booted": len(log.times(harness.BOOT)),
        "MB a worker": memory,
    }


def nat(lab: Lab) -> Figures:
    log = harness.Log(lab)
    figures = tempest(lab, harness.NAT)
    marks = {
        "networks": log.times(harness.BOOT)[0],
        "boot, to SSH": log.times(harness.LOGGED_IN)[-1],
        "set-up and traffic": log.times(r"DELETE \S+/servers/")[0],
        "deleting": log.times(NETWORK_GONE)[-1],
    }
    last = marks["deleting"] - figures["seconds"]
    for phase, end in marks.items():
        figures[f"seconds of {phase}"], last = end - last, end
    return figures


def floor(lab: Lab) -> Figures:
    harness.members(lab, 1)
    command = [*harness.COMMAND, "exec", "--", sys.executable, "-m", "measure.floor"]
    return {"seconds": float(subprocess.check_output(command).split()[-1])}


def pairs(lab: Lab, count: int) -> Figures:
    tempest(lab, "test_router_for_a", *harness.variant(lab, unaddressed={"router_pairs": count}))
    (result,) = harness.last_report(lab).results
    return {"seconds": float(result.record.figures["time for the pairs"].split()[0])}


SUBJECTS = {
    "floor": floor,
    "NAT": nat,
    "basic ops": basic_ops,
    "1000 pairs": lambda lab: pairs(lab, 1000),
    "10000 pairs": lambda lab: pairs(lab, 10000),
    "core": lambda lab: tempest(lab, SMOKE_TESTS, "--concurrency=2"),
    "all": lambda lab: tempest(lab, harness.ALL, "--concurrency=2"),
}


def main(rounds: int = 3) -> int:
    try:
        host.require_programs({"ping": "iputils-ping"})  # for basic ops
    except host.LabError as error:
        sys.exit(str(error))
    samples = collections.defaultdict(list)
    with harness.lab_of(Shape()) as lab:
        for n in range(1, rounds + 1):
            for subject, measure in SUBJECTS.items():
                figures = measure(lab)
                for name, value in figures.items():
                    samples[f"{subject}: {name}"].append(value)
                told = ", ".join(f"{value:.0f} {name}" for name, value in figures.items())
                print(f"round {n}, {subject}: {told}", flush=True)

    medians = {name: statistics.median(values) for name, values in samples.items()}
    for name, values in samples.items():
        print(f"{name:40}{medians[name]:8.1f}   ({min(values):.1f} to {max(values):.1f})")
    checks = [(f"{a} / {b}", medians[a] / medians[b], limit) for a, b, limit in TARGETS]
    checks += [(name, max(samples[name]), limit) for name, limit in LIMITS.items()]
    for name, value, limit in checks:
        print(f"{name:48}{value:7.2f}, at most {limit}: {'met' if value <= limit else 'MISSED'}")
    return any(value > limit for _, value, limit in checks)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
