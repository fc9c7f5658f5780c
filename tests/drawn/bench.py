# SPDX-License-Identifier: Apache-2.0
"""Runs a real Tempest test's method on guests in namespaces, and says how it ended."""

import contextlib
import itertools
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import netaddr

from tests.datapath import netns
from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.record import Record
from unaddressed_tempest_plugin.tests.known_defects import KnownDefects
from unaddressed_tempest_plugin.tests.scenario.trio import Trio
from unaddressed_tempest_plugin.traffic import attempt, silence
from unaddressed_tempest_plugin.traffic.checker import Checker

PASSED, FAILED, EXCUSED, STOPPED = "passed", "failed", "excused", "stopped"
RANGES = {"net1": netaddr.IPNetwork("192.0.2.0/24"), "net2": netaddr.IPNetwork("198.51.100.0/24")}
RANGES6 = {
    "net1": netaddr.IPNetwork("2001:db8:1::/64"),
    "net2": netaddr.IPNetwork("2001:db8:2::/64"),
}


class Guests(NamedTuple):
    ends: str = "tiny"  # a key of netns.TOOLSETS
    middle: str = "tiny"
    mtus: tuple = (1400, 1400)
    noisy: str = ""  # the network on which a neighbour broadcasts


PLAIN = Guests()
NOISY = "203.0.113.9"


@dataclass
class End:
    how: str
    blamed: set
    said: str
    record: Record


class Stub(SimpleNamespace):
    __hash__ = object.__hash__


class Bench:
    """The test gets the namespaces' guests and ports in place of those that a cloud would boot."""

    def __init__(self, world, test_class, method, backend):
        self.world, self.test = world, test_class(method)
        self.method, self.before_check, self.before_defect = method, {}, []
        self.extensions = []  # Neutron's
        test, count = self.test, itertools.count()
        proves = list(getattr(test, method).proves)
        claims = dict.fromkeys(getattr(test, method).claims, "")
        test.record = Record(facts={"network type": "veth"}, claims=claims, proves=proves)
        test.traffic = Checker(test.record, lambda port: port.id, timeout=1, patience=2)
        test.defects = KnownDefects(test.record, lambda: self.extensions)
        test.settings = Stub(ranges=RANGES, traffic_timeout=5, ssh_timeout=4)
        test.assertUnaddressed = lambda *ports: None
        test.backends = lambda port: {backend}
        check, unless_known = test.traffic._check, test.unless_known

        def counted_check(*args):
            for change in self.before_check.pop(next(count), ()):
                change()
            return check(*args)

        def look_for_defect(*args, **kwargs):
            while self.before_defect:
                self.before_defect.pop()()
            return unless_known(*args, **kwargs)

        test.traffic._check, test.unless_known = counted_check, look_for_defect

    def at_check(self, number, change):
        self.before_check.setdefault(number, []).append(change)

    def add(self, fault):
        self.at_check(fault.from_check, lambda: fault.apply(self.world))

    def share(self, vms):
        self.test.shared = lambda build: vms

    def server(self, name, ports=()):
        listed = {port.id: {"mac_addr": port.mac} for port in ports}
        return Stub(name=name, guest=self.world.guests[name], ports=lambda: listed, host=name)

    def network(self, name, ranges=RANGES):
        cidr = ranges[name]
        return Stub(name=name, cidr=cidr, spare_address=lambda n=0: str(cidr[-2 - n]))

    def trio(self, addresses=netns.V4):
        trio, ports = Trio.__new__(Trio), self.world.ports(addresses)
        ranges = RANGES6 if addresses is netns.V6 else RANGES
        trio.net1, trio.net2 = (self.network(name, ranges) for name in ranges)
        trio.ports, trio.tag, trio.cloud = ports, None, Stub(guests=[])
        trio.first, trio.third = self.server("first"), self.server("third")
        trio.middle = self.server("middle", ports[1:3])
        trio.cloud.guests = [each.guest for each in (trio.first, trio.middle, trio.third)]
        return trio

    def run(self, steps=None):
        how, said = PASSED, ""
        try:
            (steps or getattr(self.test, self.method))()
            self.test.traffic.finish()
            if self.before_check:
                raise ValueError("a fault was drawn for a moment after the test's end")
        except unittest.SkipTest as skip:
            assert self.test.record.defect, f"it skipped for no known defect: {skip}"
            how, said = EXCUSED, str(skip)
        except causes.Stopped as error:
            how, said = STOPPED, str(error)
        except AssertionError as error:
            how, said = FAILED, str(error)
        wrong = [check for check in self.test.record.checks if not check.ok]
        blamed = {place for check in wrong for place in check.blamed} if how != EXCUSED else set()
        return End(how, blamed, said, self.test.record)


@contextlib.contextmanager
def bench(test_class, method, guests, backend="ovn"):
    with (
        tempfile.TemporaryDirectory() as folder,
        netns.World(Path(folder), guests.ends, guests.middle) as world,
        mock.patch.object(attempt, "STARTUP", 4),
        mock.patch.object(attempt, "SLOWEST", 8),
        mock.patch.object(silence, "LONG_HOLD", 2),
    ):
        world.mtus = dict(zip(("net1", "net2"), guests.mtus, strict=True))
        if guests.noisy:
            neighbour = world.nic("neighbour", guests.noisy)
            neighbour.add_address(f"{NOISY}/24")
            neighbour.guest.spawn("ping -q -b -i 0.005 203.0.113.255")
        yield Bench(world, test_class, method, backend)
