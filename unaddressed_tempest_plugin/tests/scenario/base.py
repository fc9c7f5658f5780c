"""Tests that log in to their guests and send traffic."""

from collections.abc import Sequence

from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.forwarding import Forwarding
from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.tests import base, configured, evidence, needs
from unaddressed_tempest_plugin.tests.scenario.trio import Trio
from unaddressed_tempest_plugin.traffic import frames
from unaddressed_tempest_plugin.traffic.checker import CONTROL, IP_PROBES, NO_LEAK, Checker
from unaddressed_tempest_plugin.traffic.flow import Line
from unaddressed_tempest_plugin.traffic.probe import Probe


@needs.needs(needs.l2, needs.ssh)
class ScenarioTest(base.ServerTest):
    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        configured.require_reachable(cls.settings)

    def setUp(self) -> None:
        super().setUp()
        self.traffic = Checker(self.record, evidence.describe, self.settings.traffic_timeout)
        self.addCleanup(self.traffic.close)

    def assertNoAddress(self, *nics: Nic) -> None:
        """Of any family, in Neutron and in the guest."""
        for nic in nics:
            self.assertUnaddressed(nic.port)
            where = f"addresses of {nic.name} ({nic.port.network}) in {nic.guest.name}"
            self.assertEqual([], nic.addresses(), where)
        self.record.drivers = self.record.drivers or evidence.drivers(nics[0].port)

    def assertCarries(
        self, title: str, appliance: Forwarding | Bridge, probes: Sequence[Probe] = IP_PROBES
    ) -> None:
        """Traffic passes through the middle VM, which has no address before or after."""
        line = appliance.line
        self.assertNoAddress(line.left, line.right)
        self.traffic.delivered(title, appliance.flows, probes)
        self.assertNoAddress(line.left, line.right)

    def assertOnlyPath(self, appliance: Forwarding | Bridge, probe: Probe = CONTROL) -> None:
        """The control: with the appliance off, traffic reaches it and goes no further."""
        appliance.stop()
        self.traffic.silent("with the middle VM off", appliance.flows, probe, reaches=1)

    def assertNats(self, nat: Nat) -> None:
        with self.traffic.listening_for_leaks(nat.line):
            self.assertCarries("NAT", nat)
        self.assertOnlyPath(nat)

    def assertBridges(self, line: Line) -> None:
        self.traffic.isolated(line)  # first: a bridge over networks that leak is a loop
        bridge = Bridge(line)
        for flow in bridge.flows:
            flow.sender.route(flow.to)
        bridge.start()
        self.assertCarries("bridge", bridge)  # each ping must arrive with its TTL unchanged
        for flow in bridge.flows:
            self.assertEqual(flow.receiver.mac, flow.sender.neighbour(flow.to), "learnt by ARP")
        self.assertOnlyPath(bridge)

    def assertBridgesFrames(self, line: Line) -> None:
        for nic in line:
            nic.take_all_frames()
        bridge = Bridge(line)
        self.traffic.silent(NO_LEAK, bridge.flows, frames.TO_ALL, reaches=1)
        bridge.start()
        self.assertNoAddress(line.first, line.third)
        self.assertCarries("non-IP frames", bridge, frames.EVERY_KIND)
        self.assertNoAddress(line.first, line.third)
        self.assertOnlyPath(bridge, frames.TO_ALL)

    def assertStillForwards(self, trio: Trio, nat: Nat) -> None:
        """After something was done to the forwarder."""
        macs = {id: each["mac_addr"] for id, each in trio.middle.ports().items()}
        for port in trio.ports[1:3]:
            self.assertEqual(port.mac, macs.get(port.id), f"the MAC of port {port.id}")
        self.assertCarries("afterwards", nat)
        self.assertOnlyPath(nat)

    def assertForwardsAfterBoot(self, trio: Trio) -> None:
        """The forwarder really booted again, and so must be set up again."""
        guest = trio.middle.guest
        before = guest.boot_id
        guest.reconnect()
        self.assertNotEqual(before, guest.boot_id, "the guest must have booted again")
        self.assertStillForwards(trio, trio.nat())
