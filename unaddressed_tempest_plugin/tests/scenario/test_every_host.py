# SPDX-License-Identifier: Apache-2.0
"""The forwarder on each compute host in turn."""

from tempest import config
from tempest.lib import decorators

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.appliances.nat import Nat
from unaddressed_tempest_plugin.claims import checks
from unaddressed_tempest_plugin.cloud import errors
from unaddressed_tempest_plugin.cloud.cloud import Cloud, Vm
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest.nic import Nic, Port
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario.base import ScenarioTest
from unaddressed_tempest_plugin.traffic.flow import Line

CONF = config.CONF


def _summary(message: str, failures: dict[str, causes.Disproved | causes.Stopped]) -> Exception:
    """It disproves whatever one of them does."""
    unaffected = [
        set(each.unaffected_claims)
        for each in failures.values()
        if isinstance(each, causes.Disproved)
    ]
    if not unaffected:
        return causes.Stopped(message, errors.cause_of(next(iter(failures.values()))))
    return causes.Disproved(message, unaffected_claims=set.intersection(*unaffected))


@needs.needs(needs.two_hosts, needs.admin, needs.microversion("2.74"))
@needs.Size(seconds=160, endpoints=2, forwarders=1, networks=2, subnets=2, ports=4)
class EveryHostTest(ScenarioTest):
    credentials = ("primary", "admin")

    def hosts(self) -> list[str]:
        """Those that take servers, in the chosen zone."""
        zone = self.settings.availability_zone
        services = self.os_admin.services_client.list_services(binary="nova-compute")["services"]
        hosts = sorted(
            each["host"]
            for each in services
            if (each["status"], each["state"]) == ("enabled", "up") and zone in (None, each["zone"])
        )
        if not hosts:
            raise causes.ConfigError(
                f"no compute host is enabled and up in the zone {zone}",
                "check [unaddressed] availability_zone",
            )
        limit = CONF.unaddressed.max_hosts
        self.record.figures["hosts tried"] = f"{len(hosts[:limit])} of {len(hosts)}"
        if hosts[limit:]:
            self.leave_out(f"{len(hosts[limit:])} hosts, since [unaddressed] max_hosts is {limit}")
        return hosts[:limit]

    @checks(touches=["N1", "N3", "N7"])  # if only one host is tried, nothing crosses between hosts
    @decorators.attr(type=["multinode", "slow"])
    @decorators.idempotent_id("8491bbb2-32af-400c-b8e8-363696b5c6f6")
    def test_nat_on_each_host(self) -> None:
        """The endpoints stay on the first host that passes, so each failure is its host's own."""
        cloud = self.cloud_of(self.os_admin)  # only an admin may name a host
        self.neutron = cloud.neutron
        self.networks = cloud.network("net1"), cloud.network("net2")
        self.ports = [net.port() for net in self.networks]
        self.ends: list[Server] = []
        failures: dict[str, causes.Disproved | causes.Stopped] = {}
        for host in (hosts := self.hosts()):
            ports = [net.unaddressed_port() for net in self.networks]
            try:
                self.assertNatsOn(cloud, host, *ports)
            except (AssertionError, causes.Stopped) as error:
                failures[host] = self.explain(error)
            if host != hosts[-1]:  # make room for the next
                self.traffic.close()
                cloud.delete(*(server for server in cloud.servers if server not in self.ends))
                cloud.neutron.delete("port", *({"id": port.id} for port in ports))
        if failures:
            details = "".join(f"\n\nOn {host}: {each}" for host, each in failures.items())
            raise _summary(f"The forwarder fails on {', '.join(failures)}.{details}", failures)

    def assertNatsOn(self, cloud: Cloud, host: str, left: Port, right: Port) -> None:
        vms = [Vm("middle", [left, right], capable=True, host=host)]
        if not self.ends:
            vms += [Vm("first", self.ports[:1], host=host), Vm("third", self.ports[1:], host=host)]
        middle, *ends = cloud.boot(*vms)
        first, third = ends or self.ends
        for guest in first.guest, third.guest:
            guest.reset()
        line = Line(
            Nic(first.guest, self.ports[0]),
            Nic(middle.guest, left),
            Nic(middle.guest, right),
            Nic(third.guest, self.ports[1]),
        )
        nat = Nat(line, *(net.spare_address() for net in self.networks))
        nat.pin_aliases()
        nat.start()
        self.assertCarries(f"NAT on {host}", nat)
        self.assertOnlyPath(nat)
        self.ends = [first, third]
