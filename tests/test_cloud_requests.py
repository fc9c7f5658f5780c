# SPDX-License-Identifier: Apache-2.0
"""What a Cloud asks of Nova and Neutron, for each option that aims the tests."""

import dataclasses
import threading
from unittest import mock

import netaddr
import pytest
from tempest.lib import exceptions

from tests import cloud_stubs
from tests.cloud_stubs import SETTINGS, deleted, posted
from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.cloud import boot
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.vm import Vm

VLAN = {"id": "0a1b2c3d-0000-4000-8000-00000000abcd", "mtu": 9000, "port_security_enabled": True}
SUBNET = {"id": "theirs", "ip_version": 4, "cidr": "203.0.113.0/24"}
TRIO = Vm("middle", []), Vm("first", [], apart_from="middle"), Vm("third", [], apart_from="middle")


@pytest.fixture
def stub(monkeypatch):
    monkeypatch.setattr(boot, "Guest", lambda *_: mock.Mock())
    stub = cloud_stubs.clients()
    cloud_stubs.active(stub)
    return stub


@pytest.fixture
def cloud_with(stub):
    clouds = []

    def make(**settings):
        clouds.append(Cloud(stub, dataclasses.replace(SETTINGS, **settings)))
        return clouds[-1]

    yield make
    for cloud in clouds:
        cloud.keep()  # ends its heartbeat


@pytest.fixture
def on_vlan(stub, cloud_with):
    def make(networks=(VLAN,), subnets=(SUBNET,), net1="vlan"):
        stub.networks_client.list_resources.return_value = {
            "networks": networks,
            "subnets": subnets,
        }
        return cloud_with(existing_networks={"net1": net1, "net2": VLAN["id"]})

    return make


def servers_asked_for(stub):
    return [call.kwargs for call in stub.servers_client.create_server.call_args_list]


def test_an_existing_network_is_never_changed_or_deleted(stub, on_vlan):
    cloud = on_vlan()
    net = cloud.network("net1")
    net.port(), net.unaddressed_port(), net.spare_address(), net.spare_address()
    with pytest.raises(ConfigError, match="would change it"):
        net.add_subnet(netaddr.IPNetwork("192.0.2.0/24"))
    stub.network_extensions_client.update_resource.return_value = {"security_group": {}}
    cloud.neutron.renew_mark("mark")
    cloud.close()
    assert (net.mtu, str(net.cidr)) == (9000, SUBNET["cidr"])
    assert posted(stub, "network") == posted(stub, "subnet") == []
    assert deleted(stub) == ["port-3", "port-2", "port-1", "security_group-1"]
    updated = [args[0] for name, args, _ in stub.mock_calls if "update" in name]
    assert updated == ["/security-groups/security_group-1"]
    assert posted(stub, "port")[2]["admin_state_up"] is False  # it only holds the spare address


@pytest.mark.parametrize(
    "listed, said",
    [
        ({"networks": []}, "sees 0 networks with that name"),
        ({"networks": [VLAN, VLAN]}, "sees 2 networks"),
        ({"subnets": []}, "no IPv4 subnet"),
        ({"subnets": [SUBNET, {"ip_version": 6, "ipv6_address_mode": "slaac"}]}, "no SLAAC"),
    ],
)
def test_an_unfit_network_is_refused_by_its_option(stub, on_vlan, listed, said):
    with pytest.raises(ConfigError, match=f"net1_network is 'vlan'.*{said}"):
        on_vlan(**listed).network("net1")
    stub.networks_client.create_resource.assert_not_called()


def test_one_network_by_its_name_and_by_its_id_is_refused(on_vlan):
    cloud = on_vlan()
    cloud.network("net1")
    with pytest.raises(ConfigError, match="two different networks"):
        cloud.network("net2")


def test_an_id_in_capitals(stub, on_vlan):
    on_vlan(net1=VLAN["id"].upper()).network("net1")
    stub.networks_client.list_resources.assert_any_call("/networks", id=VLAN["id"])


@pytest.mark.parametrize("default, asked", [(True, None), (False, True)])
def test_an_endpoint_has_port_security_whatever_the_networks_default(stub, on_vlan, default, asked):
    on_vlan([{**VLAN, "port_security_enabled": default}]).network("net1").port()
    assert posted(stub, "port")[0].get("port_security_enabled") is asked


@pytest.mark.parametrize("make", ["unaddressed_port", "bulk_port"])
def test_a_forbidden_port_on_an_existing_network_gives_the_fix(stub, on_vlan, make):
    stub.networks_client.create_resource.side_effect = exceptions.Forbidden("policy")
    with pytest.raises(ConfigError, match="the project that owns the network"):
        getattr(on_vlan().network("net1"), make)()


def rule(id, direction, ethertype="IPv4", **limits):
    return {"id": id, "direction": direction, "ethertype": ethertype, **limits}


@pytest.mark.parametrize(
    "template, removed, added",
    [
        ([rule("a", "egress"), rule("b", "egress", "IPv6", remote_ip_prefix="::/0")], [], []),
        ([], [], ["IPv4", "IPv6"]),
        ([rule("ssh", "ingress", protocol="tcp"), rule("a", "egress")], ["ssh"], ["IPv6"]),
        ([rule("a", "egress", protocol="tcp"), rule("b", "egress", "IPv6")], ["a"], ["IPv4"]),
        ([rule("a", "egress", remote_ip_prefix="192.0.2.0/24")], ["a"], ["IPv4", "IPv6"]),
    ],
)
def test_a_closed_group_against_a_rule_template(stub, cloud_with, template, removed, added):
    group = {"id": "group", "security_group_rules": template}
    stub.networks_client.create_resource.side_effect = lambda _, body: dict.fromkeys(body, group)
    assert cloud_with().closed_group() == "group"
    assert deleted(stub) == removed
    made = [(r["direction"], r["ethertype"]) for r in posted(stub, "security_group_rule")]
    assert made == [("egress", each) for each in added]


@pytest.mark.parametrize("config_drive", [True, False])
def test_with_no_config_drive_the_router_comes_before_the_servers(stub, cloud_with, config_drive):
    cloud_with(config_drive=config_drive).boot(Vm("one", []))
    calls = [args[0] if args else name for name, args, _ in stub.mock_calls]
    routed = calls.index("/routers/router-1/add_router_interface")
    assert (routed < calls.index("servers_client.create_server")) is not config_drive
    assert len(posted(stub, "router")) == 1
    assert servers_asked_for(stub)[0]["config_drive"] is config_drive


def test_data_ports_get_tempests_vnic_type_and_profile(stub, cloud_with):
    fields = {"binding:vnic_type": "direct", "binding:profile": {"trusted": "true"}}
    cloud = cloud_with(port_fields=fields)
    net = cloud.network("net1")
    net.port(), net.unaddressed_port(), cloud.wire("wire").plain_port(), net.bulk_port()
    cloud.management.port()
    *data, management = posted(stub, "port")
    data += posted(stub, "ports")[0]
    assert [{name: port.get(name) for name in fields} for port in data] == [fields] * 4
    assert not fields.keys() & management.keys()


def test_zone_external_subnet_and_no_security_group(stub, cloud_with):
    cloud = cloud_with(availability_zone="az", external_subnet="pool", ssh_security_group=False)
    cloud.boot(Vm("one", [{"port": "data"}], management_first=False))
    (server,) = servers_asked_for(stub)
    assert server["availability_zone"] == "az"
    assert server["networks"] == [{"port": "data"}, {"port": "port-1"}]
    assert posted(stub, "floatingip")[0]["subnet_id"] == "pool"
    assert posted(stub, "security_group") == []


def test_apart_by_different_host_filter(stub, cloud_with):
    cloud_with().boot(*TRIO)
    hints = [each.get("scheduler_hints") for each in servers_asked_for(stub)]
    assert hints == [None, {"different_host": ["server-1"]}, {"different_host": ["server-1"]}]
    assert stub.server_groups_client.mock_calls == []


@pytest.mark.parametrize(
    "hosts, groups, placeholders",
    [
        ({"server_3": "a"}, "1122", ["server-3"]),
        ({"server_3": "b", "server_4": "a"}, "11222", ["server-3", "server-4"]),
        ({"server_3": "b", "server_4": "c"}, "11221", ["server-3", "server-4"]),
    ],
)
def test_apart_by_anti_affinity(stub, cloud_with, hosts, groups, placeholders):
    """The middle is on host a. The third joins a group that has a member there."""
    cloud_stubs.active(stub, server_2="b", **hosts)
    client = stub.server_groups_client
    client.create_server_group.side_effect = [{"server_group": {"id": id}} for id in "12"]
    cloud = cloud_with(different_host_filter=False)
    cloud.boot(*TRIO)
    assert [s["scheduler_hints"] for s in servers_asked_for(stub)] == [{"group": g} for g in groups]
    assert deleted(stub) == placeholders
    assert [server.name for server in cloud.servers] == ["middle", "first", "third"]

    asked = [call.kwargs for call in client.create_server_group.call_args_list]
    assert [each["policies"] for each in asked] == [["anti-affinity"]] * 2
    cloud.close()
    assert client.delete_server_group.call_args_list == [mock.call("2"), mock.call("1")]


def test_an_error_ends_the_wait_for_the_other_guests(stub, cloud_with, monkeypatch):
    cancelled, waiting = [], threading.Event()

    def connect(*_, cancel, **__):
        waiting.set()
        cancelled.append(cancel.wait(30))

    def address(port):
        if port["id"] == "port-1" and waiting.wait(30):
            raise KeyboardInterrupt
        return "203.0.113.9"

    cloud = cloud_with()
    monkeypatch.setattr(boot.ssh, "connect", connect)
    monkeypatch.setattr(boot, "Guest", lambda name, log_in, *_: log_in() or mock.Mock())
    monkeypatch.setattr(cloud.management, "address", address)
    with pytest.raises(KeyboardInterrupt):
        cloud.boot(Vm("one", []), Vm("two", []))
    assert cancelled == [True]


@pytest.mark.parametrize("by_filter", [True, False])
def test_with_no_second_host_the_guests_share_one(stub, cloud_with, by_filter):
    cloud_stubs.active(stub, server_2=None)
    stub.server_groups_client.create_server_group.return_value = {"server_group": {"id": "1"}}
    servers = cloud_with(different_host_filter=by_filter).boot(*TRIO)
    assert [server.id for server in servers] == ["server-1", "server-3", "server-4"]
    assert deleted(stub) == ["server-2"]
    assert ["scheduler_hints" in each for each in servers_asked_for(stub)[1:]] == [
        True,
        False,
        False,
    ]


def test_with_no_quota_for_a_server_group_the_guests_still_boot(stub, cloud_with):
    stub.server_groups_client.create_server_group.side_effect = exceptions.Forbidden("quota")
    assert len(cloud_with(different_host_filter=False).boot(*TRIO)) == 3


def test_deleting_a_server_keeps_the_data_ports_on_the_network_for_ssh(stub, cloud_with):
    stub.networks_client.list_resources.return_value = {"networks": [VLAN], "subnets": [SUBNET]}
    cloud = cloud_with(existing_networks={"net1": "vlan"}, ssh_network="vlan")
    cloud.delete(*cloud.boot(Vm("one", [cloud.network("net1").unaddressed_port()])))
    assert deleted(stub) == ["server-1", "port-2"]
