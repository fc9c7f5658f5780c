"""Tries faults of the data path in turn, on VMs that are booted once. Arguments name the faults.

Run it with `unaddressed-lab exec`. Each scene makes the assertions of the test that it stands for.
It must pass before the first fault and after the last, and fail as wanted with each.
"""

import itertools
import sys
import time
import unittest
from collections.abc import Callable

from measure.catches import CATCHES, FRAMES
from measure.harness import NAT
from unaddressed_lab import faults
from unaddressed_lab.lab import Lab
from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.tests.scenario.trio import Trio

PATH_TIMEOUT = 3  # under a fault: the path was up just before


class InTurn(ScenarioTest):
    names: list[str]  # faults that one scene must catch

    def nat(self) -> Callable[[], None]:
        trio = Trio.addressed(self.cloud)

        def scene() -> None:
            # As a stock image does at boot, so that the cloud can give the NIC an address.
            nic = trio.line().left
            nic.guest.run(
                f"cd /proc/sys/net/ipv6/conf/{nic.name}; echo 0 >disable_ipv6; echo 1 >accept_ra"
            )
            if faults.current(Lab()) == "lease":
                waiting.until("the advertised address", nic.addresses, 10)
            self.assertNats(trio.nat())

        return scene

    def frames(self) -> Callable[[], None]:
        trio = Trio.subnetless(self.cloud)
        return lambda: self.assertBridgesFrames(trio.line())

    def runTest(self) -> None:
        scene = {NAT: self.nat, FRAMES: self.frames}[CATCHES[self.names[0]].test]()
        self.play(scene)
        missed = [name for name in self.names if not self.catches(name, scene)]
        self.play(scene)
        self.assertEqual([], missed)

    def play(self, scene: Callable[[], None]) -> None:
        self.traffic.close()
        self.record.checks.clear()
        for guest in self.cloud.guests:
            guest.reset()
        scene()

    def catches(self, name: str, scene: Callable[[], None]) -> bool:
        lab, began, messages = Lab(), time.monotonic(), []
        faults.inject(lab, name)
        self.traffic.timeout = PATH_TIMEOUT
        try:
            self.play(scene)
        except AssertionError as error:
            messages.append(str(error))
        finally:
            self.traffic.timeout = self.settings.traffic_timeout
            faults.clear(lab)
        hops = {hop for check in self.record.checks for hop in check.blamed}
        good = CATCHES[name].fits(messages, hops)
        outcome = "caught" if good else "NOT AS WANTED"
        print(f"{name:24}{outcome:15}{time.monotonic() - began:4.0f} s", *sorted(hops), flush=True)
        if not good:
            print(f"wanted {CATCHES[name]}", *messages, sep="\n", flush=True)
        return good


def main(names: list[str]) -> int:
    suite = unittest.TestSuite()
    for _, group in itertools.groupby(names, lambda name: CATCHES[name].test):
        suite.addTest(test := InTurn("runTest"))
        test.names = list(group)
    return not unittest.TextTestRunner(sys.stdout, verbosity=0).run(suite).wasSuccessful()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
