# SPDX-License-Identifier: Apache-2.0
"""What only an operator can give an unaddressed port: a QoS policy, and a provider network."""

from tempest import config
from tempest.lib import decorators

from unaddressed_tempest_plugin import causes, waiting
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud.cloud import Cloud, Vm
from unaddressed_tempest_plugin.cloud.network import ExistingNetwork
from unaddressed_tempest_plugin.guest.nic import Nic
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.traffic import datagrams, frames, packets, speed, tools
from unaddressed_tempest_plugin.traffic.capture import capturing
from unaddressed_tempest_plugin.traffic.checker import PING, TrafficError
from unaddressed_tempest_plugin.traffic.flow import Flow

CONF = config.CONF
DSCP = 26
LIMIT = 2  # Mbit/s. A rate of twice that counts as unlimited, which leaves room for the burst


class TwoVms:
    """Each has an unaddressed port on a wire, and one on the provider network if there is one."""

    def __init__(self, cloud: Cloud) -> None:
        nets = [cloud.wire("wire")]
        if reference := CONF.unaddressed.provider_network:
            fields = cloud.settings.port_fields
            nets.append(ExistingNetwork(cloud.neutron, "provider", cloud.admit, fields, reference))
        ports = {name: [net.unaddressed_port() for net in nets] for name in ("first", "second")}
        # On one host, since a physical switch would keep the flood from a bystander on another.
        group = cloud.nova.new_group("affinity") if reference else None
        servers = cloud.boot(*(Vm(n, ports[n], capable=True, group=group) for n in ports))
        self.ports = {server: ports[server.name] for server in servers}
        self.last_network = nets[-1]


@needs.needs(needs.admin)
@needs.Size(seconds=90, forwarders=2, networks=1, ports=4, groups=1)
class OperatorTest(ScenarioTest):
    credentials = ("primary", "admin")

    @classmethod
    def setup_clients(cls) -> None:
        super().setup_clients()
        cls.os_primary = cls.os_admin  # so that all is the admin's

    def assertPolicyActs(self, title: str, out: Flow, back: Flow) -> None:
        """What the sender of `out` sends is marked, and what it receives is limited."""
        with capturing([out.receiver]) as captures:

            def marks() -> set[int]:
                stamps = frames.Stamps()
                frames.inject(out.sender, datagrams.UDP.frames(out, stamps))
                for _ in waiting.ticks(2, 0.1):
                    if heard := list(filter(stamps.identify, captures[out.receiver].read())):
                        break
                return {packet.dscp for packet in heard}

            what, timeout = f"DSCP {DSCP} on what first sends, {title}", self.traffic.timeout
            waiting.until(what, marks, timeout, lambda seen: seen == {DSCP})
            self.traffic.close()  # a capture would take the guests' time
            for _ in waiting.ticks(timeout, 0):  # an agent may set the limit after the mark
                if (rate := speed.throughput(back)).value <= 2 * LIMIT:
                    break
            self.record.figures[f"TCP, {title}"] = str(rate)
            if rate.value > 2 * LIMIT:
                raise TrafficError(f"Not limited, {title}: {rate}, with a limit of {LIMIT} Mbit/s")
            waiting.until(f"{what}, still", marks, 0, lambda seen: seen == {DSCP})

    @checks(touches=["A5"])
    @needs.needs(needs.extension("qos"), needs.extension("qos-bw-limit-direction"))
    @decorators.idempotent_id("e5b81f26-7a40-4c9d-a3f7-6d2c09b4e158")
    def test_a_qos_policy_marks_and_limits(self) -> None:
        ends = {server: ports[0] for server, ports in self.shared(TwoVms).ports.items()}
        out, back = self.assertExchange("with no policy", ends, [PING])
        self.traffic.close()
        if (free := speed.throughput(back)).value < 3 * LIMIT:
            self.skipTest(f"with no policy the guests reach {free}, too little to show a limit")
        policy, port = self.neutron.create("policy")["id"], out.sender.port
        limit = {"direction": "ingress", "max_kbps": 1000 * LIMIT, "max_burst_kbps": 800 * LIMIT}
        for kind, rule in ("dscp_marking", {"dscp_mark": DSCP}), ("bandwidth_limit", limit):
            uri = f"/qos/policies/{policy}/{kind}_rules"
            self.neutron.client.create_resource(uri, {f"{kind}_rule": rule})
        self.neutron.deletions.add(
            "interface", lambda: self.neutron.update("port", port.id, qos_policy_id=None)
        )
        self.neutron.update("port", port.id, qos_policy_id=policy)
        self.assertPolicyActs("with the policy", out, back)

        secured = self.secured([out.sender], self.cloud.closed_group())
        self.traffic.blocked("with port security on", [back], secured)
        self.assertPolicyActs("after port security was on and off", out, back)

    @checks(touches=["A4"])
    @needs.needs(needs.enabled("unaddressed", "provider_network", "not set"))
    @decorators.idempotent_id("72f0c9d4-15be-4a83-8e6b-b3a4d7c05f29")
    def test_a_bystander_hears_no_unicast_for_a_mac_outside_the_cloud(self) -> None:
        vms = self.shared(TwoVms)
        sender, bystander = (Nic(server.guest, ports[1]) for server, ports in vms.ports.items())
        flow = Flow((sender, bystander))
        self.assertNoAddress(sender, bystander)
        self.traffic.delivered("to the bystander", [flow], [frames.TO_ALL, frames.UNICAST])
        subnets = self.neutron.find("subnet", network_id=vms.last_network.id, ip_version=4)
        if not (gateway := next(filter(None, (each["gateway_ip"] for each in subnets)), "")):
            self.skipTest("[unaddressed] provider_network has no gateway, whose MAC this needs")

        def ask_gateway() -> set[str]:
            """Each MAC that answers for it. The answer shows the switch where that is."""
            with capturing([sender]) as captures:

                def macs() -> set[str]:
                    tools.start(sender.guest, "arping", nic=sender.name, address=gateway)
                    heard = captures[sender].read()
                    return {p.source_mac for p in heard if p.answers_for == packets.packed(gateway)}

                for _ in waiting.ticks(self.traffic.timeout, 0.5):
                    if macs():
                        return macs()  # with any later answer
            problem = (
                f"the gateway {gateway} of [unaddressed] provider_network answers no ARP probe"
            )
            raise causes.ConfigError(problem, "name a network whose gateway does")

        def control() -> None:
            ask_gateway()
            self.traffic.delivered("all but the known defect", [flow], frames.EVERY_KIND[:3])

        probes = [frames.Frames(f"for {mac}", destination=mac) for mac in sorted(ask_gateway())]
        with self.unless_known("provider-unicast-is-flooded", sender.port, control):
            for probe in probes:
                self.traffic.silent("as unicast for the gateway", [flow], probe)
