# SPDX-License-Identifier: Apache-2.0
"""What the data path's tests start from."""

import netaddr
import netns
import pytest

from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.traffic.checker import TrafficError

ALIASES = A1, A2 = "192.0.2.254", "198.51.100.254"
IP1, IP3 = "192.0.2.2", "198.51.100.2"
RANGES = netaddr.IPNetwork("198.19.0.0/18"), netaddr.IPNetwork("198.19.64.0/18")


def running_nat(world, addresses=netns.V4, aliases=ALIASES):
    nat = Nat(world.line(addresses), *aliases)
    nat.pin_aliases()
    nat.start()
    return nat


def failure(traffic, check, *args, **kwargs):
    with pytest.raises(TrafficError, match="<-- WRONG"):
        check(*args, **kwargs)
    return traffic.record.checks[-1]
