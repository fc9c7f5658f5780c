# SPDX-License-Identifier: Apache-2.0
"""The NAT test, with its traffic checked again once a guest's daemons have had time to act.

Run it with `unaddressed-lab exec`, on a lab with a stock guest.
"""

import unittest
from collections.abc import Sequence

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.forwarding import Forwarding
from unaddressed_tempest_plugin.tests.scenario import test_nat
from unaddressed_tempest_plugin.traffic.checker import IP_PROBES, PING
from unaddressed_tempest_plugin.traffic.probe import Probe

SECONDS = 120  # NetworkManager gives up on DHCP after 45 s, and then takes the NIC down


class Late(test_nat.NatTest):
    def assertCarries(
        self, title: str, appliance: Forwarding | Bridge, probes: Sequence[Probe] = IP_PROBES
    ) -> None:
        super().assertCarries(title, appliance, probes)
        for _ in waiting.ticks(SECONDS, 10):
            self.traffic.delivered("meanwhile", appliance.flows, [PING], idle=0)
        super().assertCarries(f"{title}, {SECONDS} s later", appliance, probes)


if __name__ == "__main__":
    unittest.main()
