# SPDX-License-Identifier: Apache-2.0
"""The user's own image in the middle. If it fails, our forwarder shows whose fault that is."""

import contextlib
import itertools
import tempfile
import unittest
from collections.abc import Iterator
from typing import NamedTuple, cast

from tempest.lib import decorators, exceptions

from unaddressed_tempest_plugin import causes, defects
from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.forwarding import Forwarding
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud import marks
from unaddressed_tempest_plugin.cloud.cloud import Image, Vm
from unaddressed_tempest_plugin.cloud.errors import ServerError, cause_of
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest.nic import Nic, Port
from unaddressed_tempest_plugin.guest.vm import Guest
from unaddressed_tempest_plugin.record import Row
from unaddressed_tempest_plugin.settings import appliance, tested_cloud
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.traffic import packets, protocols
from unaddressed_tempest_plugin.traffic.checker import LOSS, PING, TrafficError
from unaddressed_tempest_plugin.traffic.flow import Flow, Line
from unaddressed_tempest_plugin.traffic.ping import Ping
from unaddressed_tempest_plugin.traffic.probe import Probe
from unaddressed_tempest_plugin.traffic.transfer import Burst, Transfer

_NO_ROOM = exceptions.Forbidden, exceptions.OverLimit, ServerError
_SIZES = {"tcp": 2**16, "udp": 1000}
# Each of VRRP's for IPv4, one each of VRRP's for IPv6, HSRP's and GLBP's, and a made-up one.
VIRTUAL_MACS = {f"00:00:5e:00:01:{router:02x}" for router in range(1, 256)} | {
    *("00:00:5e:00:02:01", "00:00:0c:07:ac:01", "00:00:0c:9f:f0:01", "00:07:b4:00:01:01"),
    "02:00:5e:10:00:01",
}


class Findings(NamedTuple):
    """macs: if the appliance lost traffic, those that it used or may have used on each network."""

    problems: list[str]
    macs: list[set[str]] | None = None


def _probe(service: appliance.Service, source: str = "") -> Probe:
    if service.protocol == "icmp":
        return Ping("icmp", 1)  # a firewall may limit their rate
    return Transfer(service.protocol, _SIZES[service.protocol], service.port, source)


@needs.needs(needs.appliance, needs.own_networks)
@needs.Size(forwarders=2, appliances=1, networks=2, subnets=2, ports=6)
class OwnApplianceTest(ScenarioTest):
    @checks("U1", touches=["N3", "P3"])
    @decorators.idempotent_id("ca06b14d-479b-4e23-8e39-fed1561e808e")
    def test_passes_and_blocks_what_is_listed(self) -> None:
        """first --net1-- (no IP) appliance (no IP) --net2-- third"""
        wanted = cast(appliance.Appliance, appliance.configured())
        self.wanted, self.nets = wanted, [self.cloud.own_network(n) for n in ("net1", "net2")]
        # first also sends from other addresses than its own.
        self.ends = [self.nets[0].plain_port(port_security_enabled=False), self.nets[1].port()]
        self.cloud.admit(self.settings.ranges["net1"])
        self.legs = [net.unaddressed_port() for net in self.nets]
        stand_ins = [net.unaddressed_port() for net in self.nets]  # for the legs
        away = None if tested_cloud.has_one_host() else "first"  # so that one hop changes host
        self.cloud.boot(
            Vm("first", [self.ends[0], stand_ins[1]], capable=True),
            Vm("third", [self.ends[1], stand_ins[0]], capable=True, apart_from=away),
        )
        self.check_networks(stand_ins)

        self.group = None
        with contextlib.suppress(*_NO_ROOM):
            self.group = self.cloud.nova.new_group("affinity")
        image = Image(wanted.image, wanted.flavor)
        (server,) = self.cloud.boot(
            Vm("appliance", self.legs, image=image, user_data=wanted.user_data, group=self.group)
        )
        self.assertUnaddressed(*self.legs)

        if (findings := self.check_policy()).problems:
            self.blame(server, findings)

    def endpoints(self) -> list[Nic]:
        """Freshly brought up, each with its route to the other."""
        self.traffic.close()
        for guest in self.cloud.guests[:2]:
            guest.reset()
        nics = list(map(Nic, self.cloud.guests[:2], self.ends))
        for nic, other, gateway in zip(nics, nics[::-1], self.gateways(), strict=True):
            nic.route(other.ip, via=gateway if self.wanted.mode == "router" else None)
        return nics

    def gateways(self) -> list[str]:
        return [str(self.settings.ranges[net.name][1]) for net in self.nets]

    def check_networks(self, stand_ins: list[Port]) -> None:
        """A leak would make a bridge a loop. A drop would pass for the appliance's own."""
        first, third = self.endpoints()
        left, right = Nic(third.guest, stand_ins[0]), Nic(first.guest, stand_ins[1])
        self.traffic.isolated(Line(first, left, right, third))
        for service in self.wanted.blocks:
            packet = protocols.first_packet(service.protocol, service.port, first.ip, third.ip)
            flows = Flow((first, left)), Flow((right, third))
            try:
                self.traffic.delivered(f"{service}, with no appliance", flows, [packet])
            except TrafficError:
                self.leave_out(f"whether the appliance blocks {service}, which the cloud drops")
                self.record.proves = []

    def check_policy(self) -> Findings:
        """Nothing that must be blocked is tried until the appliance has settled."""
        first, third = self.endpoints()
        flow, problems = Flow.through(first, "appliance", third), []
        try:
            self.assertSteady("what must pass", flow, self.settings.ssh_timeout)
        except TrafficError:
            lost = _what_is_lost([row for row in self.record.checks[-1].rows if not row.ok])
            return Findings(list(lost), list(map(self.macs_at, flow.nics)))
        pool = self.settings.ranges["net1"]
        unused = (str(pool[-n]) for n in itertools.cycle(range(2, min(pool.size - 4, 256))))
        for service in self.wanted.blocks:
            source = next(address for address in unused if address != first.ip)
            try:
                self.traffic.silent(f"as {service}", [flow], _probe(service, source))
            except TrafficError:
                if self.traffic.rows[-1][1] != defects.HEARD:
                    problems.append(f"the path died when {service} was tried")
                    return Findings(problems, list(map(self.macs_at, flow.nics)))
                problems.append(f"{service} is not blocked")
        return Findings(problems)

    def macs_at(self, nic: Nic) -> set[str]:
        """Those that the appliance used with this endpoint. With no ARP answer, it may use any."""
        heard, macs = self.traffic.captured(nic), set()
        if self.wanted.mode == "router" and packets.unanswered(heard, nic.mac):
            return VIRTUAL_MACS
        for packet in heard:
            ends = {packet.source_mac, packet.destination_mac}
            macs |= ends if nic.mac in ends and not packet.frame[0] & 1 else set()
        return macs - {port.mac for port in (*self.ends, *self.legs)}

    def assertSteady(self, title: str, flow: Flow, boot_timeout: float) -> None:
        probes = list(map(_probe, self.wanted.passes))
        self.traffic.steady(title, flow, probes, self.wanted.settle_time, boot_timeout)

    def blame(self, theirs: Server, findings: Findings) -> None:
        seen, console = ", and ".join(findings.problems), _keep_console(theirs)
        self.record.fault = "unknown"
        try:
            ours = self.replace(theirs)
            self.assertForwards(ours.guest, findings)
        except TrafficError as error:
            self.record.fault = "cloud"
            said = f"The fault is the cloud's: {seen}, and those ports fail with our own VM too."
            raise TrafficError(f"{said}\n{error}", error.lost_between_hosts) from None
        except (causes.Stopped, exceptions.RestClientException, unittest.SkipTest) as error:
            said = f"The fault is not known: {seen}, and our forwarder could not be tried."
            cause = causes.GUEST if isinstance(error, unittest.SkipTest) else cause_of(error)
            raise causes.Stopped(f"{said}{console}\n{error}", cause) from error
        works = f"{seen}. Our own {self.wanted.mode} works on the same ports"
        if ours.host != theirs.host:
            raise causes.Stopped(
                f"The fault is the appliance's or its host's: {works}, but on another host. For "
                f"the same host, allow a fourth server and a second server group.{console}",
                causes.OTHER_HOST,
            )
        self.record.fault = "appliance"
        raise causes.Disproved(
            f"The fault is the appliance's: {works} and host.{console}",
            unaffected_claims=("N3", "P3"),
        )

    def replace(self, theirs: Server) -> Server:
        """A placeholder keeps the appliance's group on its host meanwhile."""
        if self.group:
            with contextlib.suppress(*_NO_ROOM):
                hints = {"group": self.group}
                self.cloud.server("placeholder", scheduler_hints=hints).wait("ACTIVE")
        self.cloud.delete(theirs)
        for port in self.legs:
            self.awaitPort(port, device_id="")
        return self.cloud.boot(Vm("middle", self.legs, capable=True, group=self.group))[0]

    def assertForwards(self, ours: Guest, findings: Findings) -> None:
        """The control: our own VM does, on the same ports, what the appliance was asked to do."""
        first, third = self.endpoints()
        line = Line(first, Nic(ours, self.legs[0]), Nic(ours, self.legs[1]), third)
        self.traffic.isolated(line)
        for n, macs in enumerate(findings.macs or ()):
            if macs:
                flow, unused = line.ways_out[n], self.nets[n].spare_address()
                sent, received = protocols.with_macs(sorted(macs), unused, flow.receiver.ip)
                which = "MACs that the appliance " + ("may use" if macs is VIRTUAL_MACS else "used")
                self.traffic.delivered(f"from {which}", [flow], [sent])
                self.traffic.delivered(f"to {which}", flow.and_back()[1:], [received])
        forwarder: Bridge | Forwarding
        if self.wanted.mode == "bridge":
            forwarder = Bridge(line)
        else:
            for nic, gateway in zip(line[1:3], self.gateways(), strict=True):
                nic.add_address(f"{gateway}/32")
            forwarder = Forwarding(line)
            forwarder.flows = Flow.between(*line, routers=1)
        forwarder.start()
        title, flow = f"our own {self.wanted.mode}", forwarder.flows[0]
        if findings.macs:
            bursts = [Burst(each.protocol, each.port) for each in self.wanted.passes if each.port]
            self.traffic.delivered(title, [flow], [PING, *bursts, LOSS])
            self.assertSteady(title, flow, 0)
        self.assertOnlyPath(forwarder)


def _what_is_lost(rows: list[Row]) -> Iterator[str]:
    stopped = [row.probe for row in rows if any(each.ok for each in row.attempts)]
    if never := [row.probe for row in rows if row.probe not in stopped]:
        yield f"{', '.join(never)} did not pass"
    if stopped:
        yield f"{', '.join(stopped)} passed at first, and then did not"


def _keep_console(server: Server) -> str:
    """In a private file, since it may show secrets. Returns a line that says where."""
    try:
        text, folder = server.console(), marks.state_folder()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(
            suffix=".log", prefix="console-", dir=folder, delete=False
        ) as file:
            file.write(text.encode())
    except Exception as error:  # it must not hide the failure
        return f"\nIts console log could not be kept: {error}"
    return f"\nIts console log is in {file.name}"
