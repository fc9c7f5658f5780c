"""The user's own image in the middle. If it fails, our forwarder shows whose fault that is."""

import contextlib
import tempfile
import unittest

from tempest.lib import decorators, exceptions

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.appliances.bridge import Bridge
from unaddressed_tempest_plugin.appliances.forwarding import Forwarding
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud import marks
from unaddressed_tempest_plugin.cloud.cloud import Image, Vm
from unaddressed_tempest_plugin.cloud.errors import ServerError, cause_of
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.settings import appliance, tested_cloud
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.traffic import frames
from unaddressed_tempest_plugin.traffic.checker import CONTROL, PING, TrafficError
from unaddressed_tempest_plugin.traffic.flow import Flow, Line
from unaddressed_tempest_plugin.traffic.probe import Probe
from unaddressed_tempest_plugin.traffic.transfer import Transfer

_NO_ROOM = exceptions.Forbidden, exceptions.OverLimit, ServerError
_SIZES = {"tcp": 2**16, "udp": 1000}


def _probe(service: appliance.Service) -> Probe:
    if service.protocol == "icmp":
        return CONTROL
    return Transfer(service.protocol, _SIZES[service.protocol], service.port)


@needs.needs(needs.appliance, needs.own_networks)
@needs.Size(forwarders=2, appliances=1, networks=2, subnets=2, ports=4)
class OwnApplianceTest(ScenarioTest):
    @checks("U1", touches=["N3", "P3"])
    @decorators.idempotent_id("ca06b14d-479b-4e23-8e39-fed1561e808e")
    def test_passes_and_blocks_what_is_listed(self) -> None:
        """first --net1-- (no IP) appliance (no IP) --net2-- third"""
        wanted = appliance.configured()
        assert wanted
        self.wanted, self.nets = wanted, [self.cloud.own_network(n) for n in ("net1", "net2")]
        self.ends = [net.port() for net in self.nets]
        self.legs = [net.unaddressed_port() for net in self.nets]
        away = None if tested_cloud.has_one_host() else "first"  # so that one hop changes host
        self.cloud.boot(
            Vm("first", self.ends[:1], capable=True), Vm("third", self.ends[1:], True, away)
        )
        first, third = self.endpoints()
        flow = Flow.through(first, "appliance", third)
        # Over networks that leak, traffic would prove nothing, and a bridge would be a loop.
        self.traffic.silent("with no appliance", flow.and_back(), frames.TO_ALL, unbuilt=True)

        self.group = None
        with contextlib.suppress(*_NO_ROOM):
            self.group = self.cloud.nova.new_group("affinity")
        image = Image(wanted.image, wanted.flavor)
        (server,) = self.cloud.boot(
            Vm("appliance", self.legs, image=image, user_data=wanted.user_data, group=self.group)
        )
        self.assertUnaddressed(*self.legs)

        if problems := self.problems(flow):
            self.blame(server, problems)

    def endpoints(self) -> list[Nic]:
        """Freshly brought up, each with its route to the other."""
        nics = list(map(Nic, self.cloud.guests[:2], self.ends))
        for nic, other, net in zip(nics, nics[::-1], self.nets, strict=True):
            assert net.cidr
            nic.route(other.ip, via=str(net.cidr[1]) if self.wanted.mode == "router" else None)
        return nics

    def problems(self, flow: Flow) -> list[str]:
        passes, found = self.wanted.passes, []
        is_up = self.traffic.comes_up(flow, list(map(_probe, passes)), self.settings.ssh_timeout)
        for service in passes:
            try:
                self.traffic.delivered(
                    str(service), [flow], [_probe(service)], None if is_up else 0
                )
            except TrafficError:
                found.append(f"{service} does not pass it")
        for service in self.wanted.blocks if len(found) < len(passes) else ():
            try:
                self.traffic.silent(f"as {service}", [flow], _probe(service), eventually=True)
            except TrafficError:
                found.append(f"{service} is not blocked")
        return found

    def blame(self, theirs: Server, problems: list[str]) -> None:
        seen, console = ", and ".join(problems), _keep_console(theirs)
        try:
            ours = self.replace(theirs)
            self.assertForwards(ours)
        except TrafficError as error:
            said = (
                f"The fault is the cloud's: {seen}, and our own forwarder fails on those ports too."
            )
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
        raise causes.Disproved(
            f"The fault is the appliance's: {works} and host.{console}",
            unaffected_claims=("N3", "P3"),
        )

    def replace(self, theirs: Server) -> Server:
        """A placeholder keeps the appliance's group on its host meanwhile."""
        if self.group:
            with contextlib.suppress(*_NO_ROOM):
                self.cloud.server("placeholder", scheduler_hints={"group": self.group}).wait(
                    "ACTIVE"
                )
        self.cloud.delete(theirs)
        for port in self.legs:
            self.awaitPort(port, device_id="")
        return self.cloud.boot(Vm("middle", self.legs, capable=True, group=self.group))[0]

    def assertForwards(self, ours: Server) -> None:
        self.traffic.close()
        first, third = self.endpoints()
        line = Line(first, Nic(ours.guest, self.legs[0]), Nic(ours.guest, self.legs[1]), third)
        self.traffic.isolated(line)
        forwarder: Bridge | Forwarding
        if self.wanted.mode == "bridge":
            forwarder = Bridge(line)
        else:
            for nic, net in zip(line[1:3], self.nets, strict=True):
                assert net.cidr
                nic.add_address(f"{net.cidr[1]}/32")
            forwarder = Forwarding(line)
            forwarder.flows = Flow.between(*line, routers=1)
        forwarder.start()
        probes = [PING, *(_probe(each) for each in self.wanted.passes if each.port)]
        self.traffic.delivered(f"our own {self.wanted.mode}", forwarder.flows[:1], probes)
        self.assertOnlyPath(forwarder)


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
