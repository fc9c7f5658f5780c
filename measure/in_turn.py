# SPDX-License-Identifier: Apache-2.0
"""Tries faults of the data path in turn, on VMs that are booted once. Arguments name the faults.

Run it with `unaddressed-lab exec`. Each scene makes the assertions of the test that it stands for.
It must fail as wanted with each fault. After the last, the first scene must pass on those VMs.
"""

import itertools
import sys
import time
import unittest
from collections.abc import Callable

from tempest.lib import exceptions

from measure.catches import CATCHES, FRAMES, STOCK_NIC, drop_is_not_wrong
from measure.harness import NAT
from unaddressed_lab import faults
from unaddressed_lab.lab import Lab
from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario import test_appliance, test_wire
from unaddressed_tempest_plugin.tests.scenario.quartet import Quartet
from unaddressed_tempest_plugin.tests.scenario.trio import Trio

PATH_TIMEOUT = 5  # under a fault: the path was up just before


def addressed(cloud: Cloud) -> Trio:
    return Trio.addressed(cloud, apart=needs.met(needs.two_hosts))


BUILDS: dict[str, Callable[[Cloud], object]] = {
    NAT: addressed,
    STOCK_NIC: addressed,
    FRAMES: Trio.subnetless,
}
BUILDS |= dict.fromkeys(vars(test_wire.WireTest), test_wire.two_vms)


class InTurn(test_appliance.ApplianceTest, test_wire.WireTest):
    names: list[str]  # faults whose scenes have the same VMs
    wrong: list[str]  # those of them that were not caught as wanted

    def runTest(self) -> None:
        self.locate = self.traffic.locate  # which a test uses only once
        self.shared(BUILDS.get(CATCHES[self.names[0]].test, Quartet))
        self.wrong = [name for name in self.names if not self.catches(name)]
        self.play(CATCHES[self.names[0]].test)
        self.clouds.shared_is_sound = False  # so that they make room for the next VMs

    def play(self, scene: str) -> None:
        """Any other scene is a test of ApplianceTest's or WireTest's, as it is."""
        self.traffic.close()
        self.record.checks.clear()
        for guest in self.clouds.shared.guests:
            guest.reset()
        if scene == NAT:
            self.assertNats(self.shared(addressed).nat())
        elif scene == FRAMES:
            self.assertBridgesFrames(self.shared(Trio.subnetless).line())
        elif scene == STOCK_NIC:
            self.bring_up_as_a_stock_image_does(self.shared(addressed))
        else:
            getattr(self, scene)()

    def bring_up_as_a_stock_image_does(self, trio: Trio) -> None:
        nic = trio.line().left
        nic.guest.run(
            f"cd /proc/sys/net/ipv6/conf/{nic.name}; echo 0 >disable_ipv6; echo 1 >accept_ra"
        )
        for _ in waiting.ticks(PATH_TIMEOUT, 0.2):
            if nic.addresses():
                break
        trio.line()

    def catches(self, name: str) -> bool:
        lab, began, messages = Lab(), time.monotonic(), []
        faults.inject(lab, name)
        self.traffic.timeout, self.traffic.locate = PATH_TIMEOUT, self.locate
        try:
            self.play(CATCHES[name].test)
        except (AssertionError, exceptions.BadRequest, unittest.SkipTest) as error:
            messages.append(str(error))
        finally:
            self.traffic.timeout = self.settings.traffic_timeout
            faults.clear(lab)
        hops = {hop for check in self.record.checks for hop in check.blamed}
        good = drop_is_not_wrong(name, self.record.checks) and CATCHES[name].fits(messages, hops)
        outcome = "caught" if good else "NOT AS WANTED"
        print(f"{name:24}{outcome:15}{time.monotonic() - began:4.0f} s", *sorted(hops), flush=True)
        if not good:
            print(f"wanted {CATCHES[name].message}", *messages, sep="\n", flush=True)
        return good


def main(names: list[str]) -> int:
    tests = []
    for _, group in itertools.groupby(names, lambda name: BUILDS.get(CATCHES[name].test)):
        tests.append(InTurn("runTest"))
        tests[-1].names, tests[-1].wrong = list(group), []
    result = unittest.TestSuite(tests).run(unittest.TestResult())
    for _, traceback in result.errors + result.failures + result.skipped:
        print(f"NOT AS WANTED, with no fault: {traceback[traceback.rfind('Traceback') :]}")
    return bool(result.skipped or any(test.wrong for test in tests) or not result.wasSuccessful())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
