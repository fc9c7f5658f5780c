"""Injects each fault, or those named, and sees whether tests turn red for the right reason."""

import itertools
import re
import sys
from dataclasses import dataclass

from measure import harness
from measure.harness import NAT
from unaddressed_lab import faults
from unaddressed_lab.lab import Lab
from unaddressed_lab.shape import Shape

FRAMES = r"FramesTest\."


@dataclass(frozen=True)
class Catch:
    test: str  # a pattern; each test that it finds must fail
    message: str  # a pattern
    hops: str = ""  # what the report's picture must mark, and nothing else
    hosts: int = 1


def wrong(probe: str) -> str:
    return rf" {probe} +want .*<-- WRONG"


CATCHES = {
    "port-gets-address": Catch("test_no_fixed_ip_on_a_network_with_a", "number of fixed IPs"),
    "omit-connectivity": Catch("test_connectivity", "None not in"),
    "omit-bound-drivers": Catch("test_bound_drivers", "no bound_drivers"),
    "down-stays-up": Catch("test_a_port_that_is_down", "from a port that is down"),
    "nova-refuses-port": Catch("test_only_an_unaddressed_port", "requires a FixedIP"),
    "detach-leaves-nic": Catch("test_attach_detach", "the NIC with MAC .* to leave"),
    "cloud-router": Catch(NAT, "not through middle on net1", "net1 net2"),
    "reply-shortcut": Catch(NAT, "not through middle on net2", "net1 net2"),
    "impostor": Catch(NAT, wrong("icmp"), "net1"),
    "leak": Catch(NAT, "Leak: .* is on net1, yet hears net2", "net1"),
    "swap": Catch(NAT, "Swapped", "net1 net2"),
    "drop-tcp": Catch(NAT, wrong("tcp"), "net2"),
    "drop-udp": Catch(NAT, wrong("udp"), "net1"),
    "drop-large": Catch(NAT, wrong("mtu"), "net2"),
    "corrupt": Catch(NAT, "Altered on net1", "net1"),
    "drop-broadcast": Catch(FRAMES, wrong("broadcast"), "net2"),
    "drop-non-ip": Catch(FRAMES, "Lost on net2", "net2"),
    "loss": Catch(NAT, "Lost on net2, between middle's .* and third's", "net2"),
    "duplicate": Catch(NAT, "Duplicated on net1", "net1"),
    "drop-into-left": Catch(NAT, "Lost on net1", "net1"),
    "drop-from-left": Catch(NAT, "Lost on net1", "net1"),
    "drop-into-right": Catch(NAT, "Lost on net2", "net2"),
    "drop-from-right": Catch(NAT, "Lost on net2", "net2"),
    "admin-down": Catch(NAT, r"Lost on net1, .*\(unaddressed, host host1, ovn\)", "net1 net2"),
    "drop-tunnelled": Catch(r"CrossHostTest\.", "Lost on net1", "net1 net2", hosts=2),
    "drop-after-move": Catch(r"MigrationTest\.", "Lost on net2", "net2", hosts=2),
}


def caught(lab: Lab, name: str) -> bool:
    catch, before = CATCHES[name], harness.holdings(lab)
    faults.inject(lab, name)
    try:
        report = harness.run(lab, f"{harness.ALL}.*{catch.test}")
    finally:
        faults.clear(lab)

    failed = report.having("failed")
    hops = sorted({hop for r in failed if r.main_check for hop in r.main_check.blamed})
    left = harness.holdings(lab) - before
    good = bool(failed) and len(failed) == len(report.results)
    good = good and all(re.search(catch.message, result.reason) for result in failed)
    good = good and hops == catch.hops.split() and not left
    outcome = "caught" if good else "NOT AS WANTED"
    print(f"{name:20}{outcome:15}{harness.outcome(report, left)}", *hops, flush=True)
    if not good:
        print(f"wanted {catch}\n{harness.why(report)}", flush=True)
    return good


def clean(lab: Lab, names: list[str]) -> bool:
    """The control: the same tests on the same lab, once the faults are gone."""
    tests = {CATCHES[name].test for name in names}
    report = harness.run(lab, f"{harness.ALL}.*({'|'.join(tests)})")
    print(f"{'no fault':20}{report.tally}\n{harness.why(report)}", flush=True)
    return len(report.having("passed")) == len(report.results) >= len(tests)


def main(names: list[str]) -> int:
    chosen = harness.chosen(names, CATCHES)
    harness.require_room(*(Shape(hosts=CATCHES[name].hosts) for name in chosen))
    results = []
    for hosts, group in itertools.groupby(chosen, lambda name: CATCHES[name].hosts):
        names = list(group)
        with harness.lab_of(Shape(hosts=hosts)) as lab:
            results += [*(caught(lab, name) for name in names), clean(lab, names)]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
