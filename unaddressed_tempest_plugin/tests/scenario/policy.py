# SPDX-License-Identifier: Apache-2.0
"""What is sent for each item of the user's policy, and from which address."""

import contextlib
import dataclasses
import itertools
from collections.abc import Mapping, Sequence

import netaddr

from unaddressed_tempest_plugin.record import ItemResult
from unaddressed_tempest_plugin.settings.appliance import Appliance
from unaddressed_tempest_plugin.settings.policy import Service
from unaddressed_tempest_plugin.traffic import stream
from unaddressed_tempest_plugin.traffic.checker import LOSS, PING, Checker, TrafficError
from unaddressed_tempest_plugin.traffic.flow import Flow, Line
from unaddressed_tempest_plugin.traffic.ping import Ping
from unaddressed_tempest_plugin.traffic.probe import Probe
from unaddressed_tempest_plugin.traffic.sweep import SOURCE_PORTS, Sweep
from unaddressed_tempest_plugin.traffic.transfer import Burst, Transfer

_SIZES = {"tcp": 2**16, "udp": 1000}
# Each of VRRP's for IPv4, one each of VRRP's for IPv6, HSRP's and GLBP's, and a made-up one.
VIRTUAL_MACS = {f"00:00:5e:00:01:{router:02x}" for router in range(1, 256)} | {
    *("00:00:5e:00:02:01", "00:00:0c:07:ac:01", "00:00:0c:9f:f0:01", "00:07:b4:00:01:01"),
    "02:00:5e:10:00:01",
}


class Policy:
    """The probes for each item.

    ranges: net1 and net2. A router has the first address of each, and a pair's nodes have more of
        the lower half. The endpoint has the last address, and we use the rest of the upper half.
    """

    def __init__(self, wanted: Appliance, ranges: Mapping[str, netaddr.IPNetwork]) -> None:
        self.wanted, self.ranges = wanted, (ranges["net1"], ranges["net2"])
        self.gateways = [str(cidr[1]) for cidr in self.ranges]
        self.endpoints = [str(cidr[-2]) for cidr in self.ranges]
        self.dropped_by_the_cloud: set[Service] = set()  # blocks, in whole or in part
        self._unused = [
            itertools.cycle([str(cidr[-n]) for n in range(3, min(cidr.size // 2, 256) + 1)])
            for cidr in self.ranges
        ]

    def results(self, node: str) -> dict[Service, ItemResult]:
        """With nothing tested yet."""
        return {
            each: ItemResult(str(each).removeprefix("in:"), ("out", "in")[each.inbound], want, node)
            for want, services in (("pass", self.wanted.passes), ("block", self.wanted.blocks))
            for each in services
        }

    def not_listed(self) -> list[str]:
        """What a reader of the report might take to have been tested."""
        wanted, found = self.wanted, []
        for inbound, way in enumerate(("from net1 to net2", "from net2, the outside, to net1")):
            if not any(each.inbound == inbound for each in wanted.passes + wanted.blocks):
                found.append(f"anything {way}")
            elif not any(each.inbound == inbound for each in wanted.blocks):
                found.append(f"whether anything is blocked {way}")
        found += ["ports and protocols that are not listed", "IPv6"]
        found += [] if wanted.peer_user_data else ["a failover, as there is one node"]
        others = dict.fromkeys(nic for nic in wanted.nics if nic not in ("net1", "net2"))
        return found + [f"traffic on the {nic} NIC" for nic in others]

    def streaming(self, flow: Flow) -> contextlib.AbstractContextManager[stream.PingStream]:
        """Of something that must pass: pings if they do, since they show the shortest gaps."""
        answered = (each for each in self.wanted.passes if each.is_answered)
        service = min(answered, key=lambda each: (each.protocol != "icmp", each.port == 22))
        flow = flow.and_back()[service.inbound]
        return stream.connecting(flow, service.port) if service.port else stream.streaming(flow)

    def sweep(self, service: Service) -> Sweep:
        n = service.inbound
        next_hop = self.gateways[n] if self.wanted.mode == "router" else self.endpoints[not n]
        return Sweep(str(service), service.protocol, service.ports, next_hop)

    def sample(self, service: Service) -> Probe:
        """One conversation. For a range, on its first port."""
        probe: Probe = self.sweep(service)
        if service.protocol == "icmp":
            probe = Ping("icmp", 1)  # a firewall may limit their rate
        elif service.port:
            probe = Transfer(service.protocol, _SIZES[service.protocol], service.port)
        probe.name = str(dataclasses.replace(service, last=None))
        return probe

    def denial(self, service: Service) -> Sweep:
        """Also from an address of its own, which no earlier item can have got banned."""
        other = next(self._unused[service.inbound])
        own = other if self._looks_like_a_reply(service) else self.endpoints[service.inbound]
        sample = self.sample(service)
        by_socket = None if service.last or isinstance(sample, Sweep) else sample
        return dataclasses.replace(self.sweep(service), sources=[own, other], by_socket=by_socket)

    def _looks_like_a_reply(self, block: Service) -> bool:
        """To a firewall that keeps state, if it came from the address to which a pass has gone."""
        back = dataclasses.replace(block, inbound=not block.inbound)
        if block.protocol == "udp":
            back = dataclasses.replace(back, port=SOURCE_PORTS[0], last=SOURCE_PORTS[-1])
        return not block.is_answered and any(map(back.shares, self.wanted.passes))

    def try_without_appliance(self, traffic: Checker, line: Line, block: Service) -> set[int]:
        """The ports that one of the networks does not carry. line: with no appliance in it."""
        nics = line[::-1] if block.inbound else line[:]
        flows = [Flow(hop, nics[-1].ip) for hop in (nics[:2], nics[2:])]
        source = str(self.ranges[block.inbound][-3])
        sweep = dataclasses.replace(self.sweep(block), next_hop="", sources=[source])
        starts = [len(traffic.captured(flow.receiver)) for flow in flows]
        with traffic.locating(), contextlib.suppress(TrafficError):
            traffic.delivered(f"{block}, with no appliance", flows, [sweep], idle=0)
            return set()
        self.dropped_by_the_cloud.add(block)
        heard = (traffic.captured(f.receiver)[n:] for f, n in zip(flows, starts, strict=True))
        carried = set.intersection(*(sweep.ports_in(each, flows[0]) for each in heard))
        return set(block.ports) - carried or set(block.ports)

    def steady(
        self,
        traffic: Checker,
        title: str,
        flow: Flow,
        passes: Sequence[Service],
        boot_timeout: float = 0,
    ) -> None:
        """Its rows are in the order of `passes`, if the inbound ones come last."""
        out, back = ([self.sample(s) for s in passes if s.inbound == n] for n in (False, True))
        traffic.steady(title, flow, out, self.wanted.settle_time, boot_timeout, back)

    def assert_carried(self, traffic: Checker, title: str, flows: Sequence[Flow]) -> None:
        """All that must pass does, and with no loss, through a forwarder of our own."""
        for inbound in sorted({each.inbound for each in self.wanted.passes}):
            many = [
                self.sweep(each) if each.last else Burst(each.protocol, each.port)
                for each in self.wanted.passes
                if each.port and each.inbound == inbound
            ]
            traffic.delivered(title, [flows[inbound]], [PING, *many, LOSS])
        self.steady(traffic, title, flows[0], self.wanted.passes)
