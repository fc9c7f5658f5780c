# SPDX-License-Identifier: Apache-2.0
"""The user's own image in the middle. If it fails, our forwarder shows whose fault that is."""

import contextlib
import functools
import time
import unittest
from collections.abc import Callable
from typing import cast

from tempest.lib import decorators, exceptions

from unaddressed_tempest_plugin import causes, phases
from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.forwarding import Forwarding
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud import lookup
from unaddressed_tempest_plugin.cloud.cloud import Vm
from unaddressed_tempest_plugin.cloud.errors import cause_of
from unaddressed_tempest_plugin.guest.nic import Nic, Port
from unaddressed_tempest_plugin.guest.vm import Guest
from unaddressed_tempest_plugin.record import Failover
from unaddressed_tempest_plugin.settings import appliance, appliance_files, tested_cloud
from unaddressed_tempest_plugin.settings.policy import listed
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.tests.scenario.nodes import Node, Nodes, keep_console
from unaddressed_tempest_plugin.tests.scenario.policy import VIRTUAL_MACS, Policy
from unaddressed_tempest_plugin.tests.scenario.policy_check import Findings, PolicyCheck
from unaddressed_tempest_plugin.traffic import protocols, stream
from unaddressed_tempest_plugin.traffic.checker import TrafficError
from unaddressed_tempest_plugin.traffic.flow import Flow, Line

BOTH = "pair"  # in the place of a node's name, while both run


@needs.needs(needs.appliance, needs.own_networks)
@needs.Size(forwarders=2, appliances=1, networks=2, subnets=2, ports=6)
class OwnApplianceTest(ScenarioTest):
    @checks("U1", touches=["N3", "P3"])
    @decorators.idempotent_id("ca06b14d-479b-4e23-8e39-fed1561e808e")
    def test_passes_and_blocks_what_is_listed(self) -> None:
        """first --net1-- (no IP) appliance (no IP) --net2-- third"""
        wanted = cast(appliance.Appliance, appliance.configured())
        if wanted.files:
            limits = self.os_primary.limits_client.show_limits()["limits"]["absolute"]
            quotas = limits["maxPersonality"], limits["maxPersonalitySize"]
            appliance_files.require_quota(wanted.files, *quotas)
        self.begin(wanted, lookup.image(self.os_primary, wanted.image))
        self.nets = [self.cloud.own_network(name) for name in ("net1", "net2")]
        self.ends = [  # each also sends from other addresses than its own
            net.plain_port(port_security_enabled=False, fixed_ips=[{"ip_address": address}])
            for net, address in zip(self.nets, self.policy.endpoints, strict=True)
        ]
        stand_ins = [net.unaddressed_port() for net in self.nets]  # for the legs
        away = None if tested_cloud.has_one_host() else "first"  # so that one hop changes host
        self.cloud.boot(
            Vm("first", [self.ends[0], stand_ins[1]], capable=True),
            Vm("third", [self.ends[1], stand_ins[0]], capable=True, apart_from=away),
        )
        self.check_networks(stand_ins)

        self.nodes = Nodes(self.cloud, wanted, self.nets)
        self.assertUnaddressed(*(leg for node in self.nodes.all for leg in node.legs))
        self.check_appliance()

    def begin(self, wanted: appliance.Appliance, image: dict[str, str]) -> None:
        """Record what is asked, so that a run that stops early still says so."""
        self.wanted, self.policy = wanted, Policy(wanted, self.settings.ranges)
        self.findings = Findings()
        self.results = {name: self.policy.results(name) for name in wanted.nodes}
        self.report = report = self.record.appliance
        report.mode, report.nics, report.image_id = wanted.mode, list(wanted.nics), wanted.image
        report.image_name = image.get(appliance.FILE_PROPERTY) or image.get("name") or ""
        if digest := image.get("os_hash_value"):
            report.image_checksum = f"{image.get('os_hash_algo')}:{digest}"
        elif digest := image.get("checksum"):
            report.image_checksum = f"md5:{digest}"
        report.items = [each for node in self.results.values() for each in node.values()]
        report.max_failover_gap = wanted.max_failover_gap if wanted.peer_user_data else 0
        report.not_tested = self.policy.not_listed()

    def endpoints(self) -> list[Nic]:
        """Freshly brought up, each with its route to the other's network."""
        self.traffic.close()
        for guest in self.cloud.guests:
            guest.reset()
        nics, policy = list(map(Nic, self.cloud.guests[:2], self.ends)), self.policy
        for nic, other, gateway in zip(nics, policy.ranges[::-1], policy.gateways, strict=True):
            nic.route(str(other), via=gateway if self.wanted.mode == "router" else None)
        return nics

    def check_networks(self, stand_ins: list[Port]) -> None:
        """A leak would make a bridge a loop. A drop would pass for the appliance's own."""
        first, third = self.endpoints()
        line = Line(first, Nic(third.guest, stand_ins[0]), Nic(first.guest, stand_ins[1]), third)
        self.traffic.isolated(line)
        for block in self.wanted.blocks:
            if ports := self.policy.try_without_appliance(self.traffic, line, block):
                dropped = listed(block.only(ports))
                what = f"whether the appliance blocks {dropped}, which the cloud drops"
                self.leave_out(what)
                self.report.not_tested.append(what)
                self.record.proves = []

    def check_appliance(self) -> None:
        first, third = self.endpoints()
        self.flow, nodes = Flow.through(first, "appliance", third), self.nodes.all
        self.report.hosts = {node.name: node.server.host for node in nodes}
        if len(nodes) == 1:
            self.check_policy(nodes, self.settings.ssh_timeout)
        else:
            self.check_pair(*nodes)
        if self.findings.problems:
            self.blame()

    def check_policy(self, running: list[Node], boot_timeout: float) -> None:
        """With both of a pair, we cannot tell which answers. That counts only if it fails."""
        name = BOTH if running[1:] else running[0].name
        results = self.results.get(name) or self.policy.results(name)
        check = PolicyCheck(self.traffic, self.policy, self.flow, results)
        with contextlib.closing(check):
            if not check.settle(boot_timeout) or name != BOTH:
                self.report.items += results.values() if name == BOTH else ()
                check.try_blocks()
                check.confirm_passes()
            self.findings.add(check, running, f"on the {name}, " if self.nodes.all[1:] else "")

    def check_pair(self, one: Node, other: Node) -> None:
        """Nothing shows which node is active, so each is stopped in turn."""
        if one.server.host == other.server.host:
            self.report.not_tested.append("a failover between two hosts")
        self.check_policy([one, other], self.settings.ssh_timeout)
        # Nothing shows that a standby is ready either. It gets as long as the first boot took.
        boot_time = time.monotonic() - cast(float, one.started)
        for node, survivor in (one, other), (other, one):
            if self.findings.lost or not self.fails_over(node, "stopped", boot_time):
                return
            self.check_policy([survivor], self.settings.traffic_timeout)
            if self.findings.lost or (self.findings.problems and node is other):
                return
            self.fails_over(node, "started", boot_time)
        if not self.findings.lost:
            self.check_policy([one, other], self.settings.traffic_timeout)

    def fails_over(self, node: Node, change: str, boot_time: float) -> bool:
        """Stop or start the node under a stream, with time for each to boot. Whether it went on."""
        event, timeout = f"{node.name} {change}", self.settings.traffic_timeout
        act: Callable[[Node], None] = self.nodes.stop if change == "stopped" else self.nodes.start
        try:
            with self.policy.streaming(self.flow) as running:
                running.await_replies(timeout)
                self.await_boots(running, boot_time)
                act(node)
                self.await_boots(running, boot_time)
                running.await_replies(timeout)
                result = Failover(event, round(running.longest_gap(), 2))
        except stream.Stalled:
            result = Failover(event, timeout, recovered=False)
        result.ok = result.recovered and result.gap <= self.wanted.max_failover_gap
        self.report.failovers.append(result)
        if not result.ok:
            self.findings.add_failover(result, self.nodes.all, self.wanted.max_failover_gap)
        return result.recovered

    def await_boots(self, running: stream.PingStream, boot_time: float) -> None:
        latest = max(node.started for node in self.nodes.all if node.started)
        phases.enter("probing")
        running.go_on_for(latest + boot_time - time.monotonic())

    def blame(self) -> None:
        seen, suspects = ", and ".join(self.findings.problems), self.findings.suspects
        consoles, elsewhere = "".join(map(keep_console, suspects)), False
        self.record.fault = "unknown"
        try:
            for node in suspects:
                ours = self.nodes.replace(node, functools.partial(self.awaitPort, device_id=""))
                self.assertForwards(ours.guest, node.legs)
                elsewhere |= ours.host != node.server.host
        except TrafficError as error:
            self.record.fault = "cloud"
            said = f"The fault is the cloud's: {seen}, and those ports fail with our own VM too."
            raise TrafficError(f"{said}\n{error}", error.lost_between_hosts) from None
        except (causes.Stopped, exceptions.RestClientException, unittest.SkipTest) as error:
            said = f"The fault is not known: {seen}, and our forwarder could not be tried."
            cause = causes.GUEST if isinstance(error, unittest.SkipTest) else cause_of(error)
            raise causes.Stopped(f"{said}{consoles}\n{error}", cause) from error
        works = f"{seen}. Our own {self.wanted.mode} works on the same ports"
        if elsewhere:
            fix = "allow a fourth server and a second server group"
            fix = "test that node alone" if self.nodes.all[1:] else fix
            raise causes.Stopped(
                f"The fault is the appliance's or its host's: {works}, but on another host. For "
                f"the same host, {fix}.{consoles}",
                causes.OTHER_HOST,
            )
        self.record.fault = "appliance"
        raise causes.Disproved(
            f"The fault is the appliance's: {works} and host.{consoles}",
            unaffected_claims=("N3", "P3"),
        )

    def assertForwards(self, ours: Guest, legs: list[Port]) -> None:
        """The control: our own VM does, on the same ports, what the appliance was asked to do."""
        first, third = self.endpoints()
        line = Line(first, Nic(ours, legs[0]), Nic(ours, legs[1]), third)
        self.traffic.isolated(line)
        if troubled := self.findings.lost or self.findings.too_slow_by:
            self.assertTakesItsMacs(line)
        forwarder: Bridge | Forwarding
        if self.wanted.mode == "bridge":
            forwarder = Bridge(line)
        else:
            for nic, gateway in zip(line[1:3], self.policy.gateways, strict=True):
                nic.add_address(f"{gateway}/32")
            forwarder = Forwarding(line)
            forwarder.flows = Flow.between(*line, routers=1)
        forwarder.start()
        if troubled:
            self.policy.assert_carried(self.traffic, f"our own {self.wanted.mode}", forwarder.flows)
        self.assertOnlyPath(forwarder)

    def assertTakesItsMacs(self, line: Line) -> None:
        """With a pair, that moves them from the other node's ports, as a failover does."""
        known = {leg.mac for node in self.nodes.all for leg in node.legs}
        for flow, net, macs in zip(line.ways_out, self.nets, self.findings.macs, strict=True):
            if not (others := sorted(macs - known - {port.mac for port in self.ends})):
                continue
            sent, received = protocols.with_macs(others, net.spare_address(1), flow.receiver.ip)
            which = "MACs that the appliance " + ("may use" if macs >= VIRTUAL_MACS else "used")
            self.traffic.delivered(f"from {which}", [flow], [sent])
            self.traffic.delivered(f"to {which}", flow.and_back()[1:], [received])
            tries = (each for check in self.record.checks[-2:] for each in check.rows[0].attempts)
            waited = sum(each.seconds for each in tries if each.outcome == "silent")
            if 0 < self.findings.too_slow_by <= waited:
                raise TrafficError(f"On {net.name}, the {which} took {waited:.0f} s to move to it.")
