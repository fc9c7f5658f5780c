# SPDX-License-Identifier: Apache-2.0
"""The steps that scenarios share."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tempest import config

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.forwarding import Forwarding
from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest import ssh
from unaddressed_tempest_plugin.guest.nic import Nic, Port, give_addresses
from unaddressed_tempest_plugin.guest.shell import GuestError
from unaddressed_tempest_plugin.guest.vm import Guest
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.traffic_base import TrafficTest
from unaddressed_tempest_plugin.tests.scenario.trio import Trio
from unaddressed_tempest_plugin.traffic import frames, protocols
from unaddressed_tempest_plugin.traffic.checker import (
    CONTROL,
    IP_PROBES,
    MTU,
    PING,
    QUICK_PROBES,
    TrafficError,
)
from unaddressed_tempest_plugin.traffic.flow import Flow, Line
from unaddressed_tempest_plugin.traffic.ping import Ping
from unaddressed_tempest_plugin.traffic.probe import Probe
from unaddressed_tempest_plugin.traffic.stream import PingStream, Stalled, streaming

CONF = config.CONF
READ_CONFIG_DRIVE = """
folder=$(mktemp -d)
mount -r -t iso9660,vfat $(blkid | grep -i 'label="config-2"' | cut -d: -f1) $folder
cat $folder/openstack/latest/{file}
umount $folder
"""


class ScenarioTest(TrafficTest):
    """A test that logs in to its guests, and checks their traffic with `self.traffic`."""

    @contextlib.contextmanager
    def port_down(self, port: Port) -> Iterator[None]:
        """The port is administratively down for the block."""
        self.neutron.update("port", port.id, admin_state_up=False)
        try:
            yield
        finally:
            self.neutron.update("port", port.id, admin_state_up=True)

    @contextlib.contextmanager
    def secured(self, nics: Sequence[Nic], group: str) -> Iterator[contextlib.ExitStack]:
        """The ports of these nics have port security on for the block, with this group.

        The `close` of what it gives turns it off sooner.
        """

        def turn_off() -> None:
            off: dict[str, list[str]] = {"security_groups": []}
            if needs.met(needs.extension("allowed-address-pairs")):
                off["allowed_address_pairs"] = []
            for nic in nics:
                self.neutron.update("port", nic.port.id, port_security_enabled=False, **off)

        with contextlib.ExitStack() as security:
            security.callback(turn_off)
            for nic in nics:
                self.neutron.update(
                    "port", nic.port.id, port_security_enabled=True, security_groups=[group]
                )
            yield security

    @contextlib.contextmanager
    def secured_unless_known(
        self, defect: str, nics: Sequence[Nic], group: str, flows: Sequence[Flow]
    ) -> Iterator[Callable[[], None]]:
        """Port security is off for the defect's control, and still on when the hosts are asked.

        It gives that control.
        """

        def control() -> None:
            security.close()
            self.assertSound(*flows)

        known = self.unless_known(defect, nics[-1].port, control)
        with self.secured(nics, group) as security, known if defect else contextlib.nullcontext():
            yield control

    def add_pair(self, nic: Nic, **pair: str) -> None:
        """Give the nic's port one address pair: an ip_address, and perhaps a mac_address."""
        self.neutron.update("port", nic.port.id, allowed_address_pairs=[pair])

    @contextlib.contextmanager
    def under_a_stream(
        self,
        title: str,
        flow: Flow,
        after: Sequence[Flow],
        limit: str | None = None,
        full_size: bool = False,
    ) -> Iterator[PingStream]:
        """Pings run along the flow through the block, and must then go on with no help.

        title: under which their longest gap is recorded.
        after: the flows to probe if they do not go on, to say where they are lost.
        limit: the option in [unaddressed] that bounds the gap.
        full_size: whether they are as large as the MTU.
        """
        try:
            with streaming(flow, full_size) as stream:
                stream.await_replies(self.settings.traffic_timeout)
                yield stream
                stream.await_replies(self.settings.traffic_timeout)
                gap = stream.longest_gap()
        except Stalled as error:
            probe = MTU if full_size else PING
            self.traffic.delivered(f"after: {title}", after, [probe], idle=0)
            raise TrafficError(f"The stream did not go on by itself ({title}): {error}") from None
        self.record.figures[f"longest gap, {title}"] = f"{gap:.2f} s"
        if own := stream.own_pause:
            self.record.figures[f"the test's own commands, {title}"] = f"{own:.2f} s"
        allowed = getattr(CONF.unaddressed, limit) if limit else None
        if allowed is not None and gap - own > allowed:
            beyond = " longer than the test's own commands took" if own else ""
            raise TrafficError(
                f"The stream stopped for {gap - own:.2f} s{beyond} ({title}), "
                f"and [unaddressed] {limit} is {allowed:g}"
            )

    def read_config_drive(self, guest: Guest, file: str) -> dict[str, Any]:
        """A JSON file of the guest's config drive, such as meta_data.json."""
        try:
            return dict(json.loads(guest.run(READ_CONFIG_DRIVE.format(file=file))))
        except GuestError as error:
            if why := ssh.why_no_config_drive(lambda: guest.run("dmesg")):
                raise GuestError(guest.name, f"it cannot read its config drive.{why}") from error
            raise

    def assertCarries(
        self, title: str, appliance: Forwarding | Bridge, probes: Sequence[Probe] = IP_PROBES
    ) -> None:
        """The probes pass the appliance, which keeps having no address. title: the check's."""
        line = appliance.line
        self.assertNoAddress(line.left, line.right)
        self.traffic.delivered(title, appliance.flows, probes)
        self.assertNoAddress(line.left, line.right)

    def assertExchange(
        self, title: str, ends: dict[Server, Port], probes: Sequence[Probe] = IP_PROBES
    ) -> list[Flow]:
        """The probes pass between two ports, with addresses that Neutron never hears of.

        title: the check's.
        ends: each of the two servers, with its port.
        """
        one, other = (Nic(server.guest, port) for server, port in ends.items())
        self.assertNoAddress(one, other)
        give_addresses(one, other, self.settings.ranges["net1"])
        flows = Flow.between(one, other)
        self.traffic.delivered(title, flows, probes)
        self.assertUnaddressed(*ends.values())
        for flow in flows:  # or an ARP entry that expires would pass for a later block
            flow.sender.pin(flow.to, flow.receiver.mac)
        return flows

    def assertOnlyPath(self, appliance: Forwarding | Bridge, probe: Probe = CONTROL) -> None:
        """The control: while the appliance is off, the probe reaches it and goes no further."""
        title, off = "with the middle VM off", stopped(appliance.stop, appliance.start)
        self.traffic.blocked(title, appliance.flows, off, probe, reaches=1, eventually=False)

    def assertDownStops(self, flow: Flow, probe: Probe = CONTROL) -> None:
        """The control with no middle VM: the probe stops while the flow's sender is set down."""
        if reason := needs.port_admin_state():
            self.leave_out(f"the control with a port that is down, since {reason}")
            return
        down = self.port_down(flow.sender.port)
        self.traffic.blocked("from a port that is down", [flow], down, probe)

    def leave_out(self, what: str) -> None:
        """Say beside each of the test's claims what it did not try."""
        for claim in self.record.claims:
            self.record.left_out.setdefault(claim, []).append(what)

    def assertNats(self, nat: Nat) -> None:
        """Traffic passes this running nat, and only that way, and nothing leaks."""
        with self.traffic.listening_for_leaks(nat.line):
            self.assertCarries("NAT", nat)
        self.assertOnlyPath(nat)

    def start_bridge(self, line: Line) -> Bridge:
        """Make the line's middle VM a bridge between two endpoints that have addresses."""
        self.traffic.isolated(line)  # first: a bridge over networks that leak is a loop
        bridge = Bridge(line)
        for flow in bridge.flows:
            flow.sender.route(flow.to)
        bridge.start()
        return bridge

    def assertBridges(self, line: Line) -> None:
        """IP traffic passes the line's middle VM as a bridge, and only that way."""
        bridge = self.start_bridge(line)
        self.assertCarries("bridge", bridge)  # each ping must arrive with its TTL unchanged
        for flow in bridge.flows:
            self.assertEqual(flow.receiver.mac, flow.sender.neighbour(flow.to), "learnt by ARP")
        self.assertOnlyPath(bridge)

    def assertBridgesFrames(self, line: Line) -> None:
        """As `assertBridges`, with frames that are not IP, on a line with no address."""
        self.traffic.isolated(line)
        bridge = Bridge(line)
        bridge.start()
        self.assertNoAddress(*line)
        self.traffic.delivered(
            "non-IP frames", bridge.flows, [*frames.EVERY_KIND, protocols.CARRIER]
        )
        self.assertNoAddress(*line)
        self.assertOnlyPath(bridge, frames.TO_ALL)

    def assertStillForwards(
        self, trio: Trio, nat: Nat, probes: Sequence[Probe] = QUICK_PROBES
    ) -> None:
        """After something was done to the trio's middle VM, the probes pass its nat."""
        macs = {id: each["mac_addr"] for id, each in trio.middle.ports().items()}
        for port in trio.ports[1:3]:
            self.assertEqual(port.mac, macs.get(port.id), f"the MAC of port {port.id}")
        self.assertCarries("afterwards", nat, probes)
        self.assertOnlyPath(nat)

    def assertForwardsAfterBoot(self, trio: Trio) -> None:
        """The trio's middle VM really booted again, and NATs once it is set up again."""
        guest = trio.middle.guest
        before = guest.boot_id
        guest.reconnect()
        if before == guest.boot_id:
            raise causes.Stopped(f"the guest {guest.name} did not boot again", causes.BUILD)
        moved, trio.middle.hosts_seen = len(trio.middle.hosts_seen) > 1, {trio.middle.host}
        nat = trio.nat()

        def broadcast() -> None:
            for flow in nat.line.ways_out:
                frames.inject(flow.sender, frames.TO_ALL.frames(flow, frames.Stamps()))
            self.assertRecovered(nat)

        with contextlib.ExitStack() as stack:
            if moved:
                control = functools.partial(self.assertStillForwards, trio, nat, IP_PROBES)
                defect = "moved-port-must-send-first"
                stack.enter_context(self.unless_known(defect, trio.ports[1], control, broadcast))
            self.assertStillForwards(trio, nat)

    def assertRecovered(self, moved: Forwarding | Bridge) -> None:
        """Traffic passes at once, now that the moved appliance has sent something."""
        probe = Ping("after it has sent", PING.packets)
        self.traffic.delivered("once the moved VM has sent", moved.flows, [probe], idle=0)


@contextlib.contextmanager
def stopped(stop: Callable[[], object], start: Callable[[], object]) -> Iterator[None]:
    """An obstacle for `Checker.blocked`: call stop, and afterwards start, unless it failed."""
    stop()
    yield
    start()
