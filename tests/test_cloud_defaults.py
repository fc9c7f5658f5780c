# SPDX-License-Identifier: Apache-2.0
"""What a test relies on is asked for, since a cloud's defaults and options may be anything."""

import copy
import dataclasses
import json
from unittest import mock

import pytest
from tempest.lib import exceptions
from tempest.lib.api_schema.response.compute.v2_1 import servers as schemas
from tempest.lib.services.compute.servers_client import ServersClient

from tests import cloud_stubs
from tests.cloud_stubs import SETTINGS, posted
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.tests.scenario import test_lifecycle


@pytest.fixture
def stub():
    return cloud_stubs.clients()


@pytest.fixture
def cloud_with(stub, request):
    def make(*extensions, **settings):
        cloud_stubs.offer(stub, *extensions)
        cloud = Cloud(stub, dataclasses.replace(SETTINGS, **settings))
        request.addfinalizer(cloud.keep)  # ends its heartbeat
        return cloud

    return make


def test_each_network_and_group_says_what_it_must_be(stub, cloud_with):
    cloud = cloud_with("port-security", "stateful-security-group")
    cloud.management.port(), cloud.network("net1").port(), cloud.bare_network("b"), cloud.wire("w")
    cloud.management.add_router()
    assert [n["port_security_enabled"] for n in posted(stub, "network")] == [True] * 3 + [False]
    assert [group["stateful"] for group in posted(stub, "security_group")] == [True] * 2
    assert [subnet["enable_dhcp"] for subnet in posted(stub, "subnet")] == [True, False]
    for kind in "network", "port", "router":
        assert {each["admin_state_up"] for each in posted(stub, kind)} == {True}


def test_no_field_is_sent_whose_extension_is_missing(stub, cloud_with):
    cloud = cloud_with()
    cloud.management.port(), cloud.network("net1").port()
    sent = posted(stub, "network") + posted(stub, "security_group") + posted(stub, "port")
    assert not any({"port_security_enabled", "stateful"} & each.keys() for each in sent)


@pytest.mark.parametrize("secured", [True, False])
def test_a_port_on_the_ssh_network_has_a_group_only_if_it_can(stub, cloud_with, secured):
    listed = [{"id": "lan", "port_security_enabled": secured}]
    stub.networks_client.list_resources.return_value = {"networks": listed}
    port = cloud_with("port-security", ssh_network="lan").management.port()
    assert ("security_groups" in port, "port_security_enabled" in port) == (secured, False)


def test_with_no_group_for_ssh_port_security_is_not_turned_on(stub, cloud_with):
    cloud_with("port-security", ssh_security_group=False).management.port()
    assert "port_security_enabled" not in posted(stub, "network")[0]


def test_the_routers_port_is_the_one_with_the_gateways_address(stub, cloud_with):
    snat, gateway = (
        {"fixed_ips": [{"subnet_id": "s", "ip_address": ip}]} for ip in ("192.0.2.7", "192.0.2.1")
    )
    stub.networks_client.list_resources.return_value = {"ports": [snat, gateway]}
    assert cloud_with().router.plug("net", {"id": "s", "gateway_ip": "192.0.2.1"}) == gateway


LINKS = [{"href": "http://nova.invalid/1", "rel": "self"}]
CREATED = {"id": "1", "links": LINKS}
REBUILT = CREATED | {
    **dict.fromkeys(["name", "status", "user_id", "tenant_id", "hostId"], "x"),
    **dict.fromkeys(["created", "updated"], "2026-01-01T00:00:00Z"),
    **{"image": CREATED, "flavor": CREATED, "metadata": {}, "addresses": {}, "progress": 0},
}


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("password", [{}, {"adminPass": "x"}])
def test_nova_may_give_a_password_or_not(stub, cloud_with, declared, password):
    nova = stub.servers_client = ServersClient(None, "compute", "", declared)
    before = copy.deepcopy(schemas.create_server_with_admin_pass)

    def answers(status, body):
        nova.post = lambda *_, **__: (mock.MagicMock(status=status), json.dumps(body))

    cloud = cloud_with()
    answers(202, {"server": CREATED | password})
    assert cloud.server("one").id == "1"
    answers(202, {"server": REBUILT | password})
    nova.rebuild_server("1", "image")
    answers(200, password)
    nova.rescue_server("1")
    answers(202, {"server": {"id": "1"} | password})
    with pytest.raises(exceptions.InvalidHTTPResponseBody, match="links"):
        cloud.server("two")
    assert schemas.create_server_with_admin_pass == before


@pytest.fixture
def shelved(stub, cloud_with):
    """Takes test_shelve's steps, with Nova showing these statuses."""

    def run(*statuses, message=None):
        nova = stub.servers_client
        nova.show_server.side_effect = [{"server": {"status": each}} for each in statuses]
        nova.list_instance_actions.return_value = {"instanceActions": [{"message": message}]}
        test = mock.MagicMock(unsafe=True, middle=cloud_with().server("one"), nova=nova)
        test_lifecycle.LifecycleTest.test_shelve(test)
        return nova.unshelve_server.call_count

    return run


@pytest.mark.parametrize("status", ["SHELVED", "SHELVED_OFFLOADED"])
def test_nova_may_offload_a_shelved_server_or_not(shelved, status):
    assert shelved(status, "ACTIVE") == 1


def test_nova_may_offload_it_at_any_moment(stub, shelved):
    busy = exceptions.Conflict("Cannot 'unshelve' while it is in task_state shelving_offloading")
    stub.servers_client.unshelve_server.side_effect = [busy, None]
    assert shelved("SHELVED", "SHELVED_OFFLOADED", "ACTIVE") == 2


def test_an_offload_that_failed_is_not_taken_for_a_delay(shelved):
    with pytest.raises(Exception, match="failed to offload"):
        shelved("SHELVED", "ACTIVE", message="Error")


def test_a_console_log_that_is_null_is_no_output(stub, cloud_with):
    stub.servers_client.get_console_output.return_value = {"output": None}
    assert cloud_with().server("one").console() == ""
