# SPDX-License-Identifier: Apache-2.0
"""Whatever fails, a Cloud deletes all that it made, and nothing else."""

import fixtures
import pytest
from tempest.lib import exceptions

from tests import cloud_stubs
from tests.cloud_stubs import SETTINGS, deleted, posted
from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.cloud import api, marks
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.errors import ServerError

TRIES = 3
DELETING = {"server": {"status": "ACTIVE", "OS-EXT-STS:task_state": "deleting"}}
LOST_ANSWERS = [
    api.NoAnswer("504"),
    exceptions.ServerFault("oops"),
    exceptions.InvalidHTTPResponseBody("not as in Tempest's schema"),
    fixtures.TimeoutException(),  # OS_TEST_TIMEOUT
    ValueError("not JSON"),
]


@pytest.fixture(autouse=True)
def count_tries_instead_of_seconds(monkeypatch, pauses, under_run):
    monkeypatch.setattr(
        "unaddressed_tempest_plugin.waiting.ticks",
        lambda timeout, *_: range(TRIES if timeout else 1),
    )


@pytest.fixture
def stub():
    return cloud_stubs.clients()


@pytest.fixture
def cloud(stub):
    cloud = Cloud(stub, SETTINGS)
    yield cloud
    cloud.keep()  # ends its heartbeat


def two_servers(cloud):
    net = cloud.network("net1")
    cloud.server("one", net.unaddressed_port())
    cloud.server("two", net.unaddressed_port())


def test_all_servers_start_to_go_and_each_port_waits_for_its_server(cloud, stub):
    two_servers(cloud)
    stub.reset_mock()
    cloud.close()
    assert [f"{name.split('.')[1]} {args[0]}" for name, args, _ in stub.mock_calls] == [
        "delete_server server-2",
        "delete_server server-1",
        "show_server server-2",
        "show_server server-1",
        "delete_resource /ports/port-2",
        "delete_resource /ports/port-1",
        "delete_resource /networks/network-1",
    ]
    stub.reset_mock()
    cloud.close()
    assert stub.mock_calls == []


def test_the_router_goes_after_its_floating_ip_and_before_its_network(cloud, stub):
    cloud.management.address(cloud.management.port())
    stub.reset_mock()
    cloud.close()
    assert [args[0] for name, args, _ in stub.mock_calls if "networks_client" in name] == [
        "/floatingips/floatingip-1",
        "/routers/router-1/remove_router_interface",
        "/routers/router-1",
        "/ports/port-1",
        "/security-groups/security_group-1",
        "/networks/network-1",
    ]
    stub.keypairs_client.delete_keypair.assert_called_once_with(cloud.management.key_name)


def test_another_kind_goes_after_what_was_made_later(cloud, stub):
    cloud.neutron.create("subnetpool"), cloud.network("net1"), cloud.neutron.create("log")
    cloud.close()
    assert deleted(stub) == ["log-1", "network-1", "subnetpool-1"]


def test_it_goes_on_past_errors_raises_the_first_and_logs_all(cloud, stub, caplog):
    two_servers(cloud)
    cause, effect = exceptions.BadRequest("the cause"), exceptions.BadRequest("its effect")
    stub.networks_client.delete_resource.side_effect = [cause, None, effect]
    with pytest.raises(causes.Stopped, match="the cause") as caught:
        cloud.close()
    assert caught.value.cause == causes.CLEANUP
    assert deleted(stub) == ["server-2", "server-1", "port-2", "port-1", "network-1"]
    assert "the cause" in caplog.text and "its effect" in caplog.text


@pytest.mark.parametrize(
    "error, tries",
    [
        (exceptions.Conflict("in use"), 2),
        (api.NoAnswer("refused"), 2),
        (exceptions.NotFound({"type": "HTTPNotFound"}), 2),
        (exceptions.NotFound({"type": "NetworkNotFound"}), 1),
    ],
)
def test_it_waits_out_a_busy_service_and_accepts_what_is_gone(cloud, stub, error, tries):
    cloud.network("net1")
    stub.networks_client.delete_resource.side_effect = [error, None]
    cloud.close()
    assert deleted(stub) == ["network-1"] * tries


def test_after_one_step_has_timed_out_each_other_gets_one_try(cloud, stub):
    cloud.network("net1").unaddressed_port()
    stub.networks_client.delete_resource.side_effect = api.NoAnswer("refused")
    with pytest.raises(causes.Stopped):
        cloud.close()
    *ports, network = deleted(stub)
    assert (set(ports), network) == ({"port-1"}, "network-1") and len(ports) > 1


def test_servers_that_do_not_go_share_one_wait(cloud, stub):
    two_servers(cloud)
    stub.servers_client.show_server.side_effect = lambda _: DELETING
    with pytest.raises(causes.Stopped, match=r"two \(server-2\) to go"):
        cloud.close()
    assert stub.servers_client.show_server.call_count == TRIES + 1
    assert deleted(stub)[2:] == ["port-2", "port-1", "network-1"]


def test_a_port_that_nova_did_not_release(cloud, stub):
    cloud.network("net1").unaddressed_port()
    neutron = stub.networks_client
    neutron.delete_resource.side_effect = [exceptions.Forbidden("a server's"), None, None]
    neutron.update_resource.return_value = {"port": {}}
    cloud.close()
    neutron.update_resource.assert_called_once_with("/ports/port-1", {"port": {"device_owner": ""}})
    assert deleted(stub) == ["port-1", "port-1", "network-1"]


def test_a_server_that_could_be_restored_is_deleted_for_good(cloud, stub):
    cloud.server("one")
    soft = {"server": {"status": "SOFT_DELETED"}}
    stub.servers_client.show_server.side_effect = [soft, exceptions.NotFound]
    cloud.close()
    stub.servers_client.force_delete_server.assert_called_once_with("server-1")


@pytest.mark.parametrize("status", ["ERROR", "ACTIVE", "SHELVED_OFFLOADED"])
def test_a_deletion_that_nova_gave_up_is_asked_for_again_and_recorded(cloud, stub, status):
    cloud.server("one")
    left = {"server": {"status": status, "fault": {"message": "Neutron is away"}}}
    stub.servers_client.show_server.side_effect = [left, DELETING, exceptions.NotFound]
    api.retries.clear()
    cloud.close()
    assert deleted(stub) == ["server-1"] * 2
    assert api.retries == [
        f"Nova gave up deleting server one (server-1), and left it {status}: Neutron is away"
    ]


def test_a_deletion_that_is_under_test_gets_one_try_and_the_cleanup_another(cloud, stub):
    server = cloud.server("one")
    left = {"server": {"status": "ERROR"}}
    stub.servers_client.show_server.side_effect = [left, exceptions.NotFound]
    server.start_deleting()
    with pytest.raises(ServerError, match="gave up deleting"):
        server.await_deletion(insist=False)
    assert deleted(stub) == ["server-1"]
    cloud.close()
    assert deleted(stub) == ["server-1"] * 2


@pytest.mark.parametrize("error", LOST_ANSWERS, ids=lambda error: type(error).__name__)
def test_a_lost_answer_from_neutron(cloud, stub, error):
    stub.networks_client.create_resource.side_effect = error
    stub.networks_client.list_resources.return_value = {"networks": []}
    with pytest.raises(type(error)):
        cloud.network("net1")
    # Neutron ignores a filter that it does not know, unless filter_validation is on.
    listed = [{"id": "theirs", "description": ""}, {"id": "ours", **posted(stub, "network")[0]}]
    stub.networks_client.list_resources.return_value = {"networks": listed}
    cloud.close()
    assert set(deleted(stub)) == {"ours"}


def test_what_a_request_with_no_answer_makes_later_is_used_and_deleted(cloud, stub):
    neutron, looks = stub.networks_client, iter([[], [{"id": "late"}], []])
    neutron.create_resource.side_effect = api.NoAnswer("504")
    neutron.list_resources.side_effect = lambda _, **by: {
        "networks": [{**each, **by} for each in next(looks)]
    }
    assert cloud.bare_network("net1").id == "late"
    cloud.close()
    assert (len(posted(stub, "network")), deleted(stub)) == (1, ["late"])


@pytest.mark.parametrize("error", LOST_ANSWERS, ids=lambda error: type(error).__name__)
def test_a_lost_answer_from_nova(cloud, stub, error):
    nova = stub.servers_client
    nova.create_server.side_effect = error
    with pytest.raises(type(error)):
        cloud.server("one", cloud.network("net1").unaddressed_port())
    name = nova.create_server.call_args.kwargs["name"]
    listed = [{"id": "theirs", "name": f"{name}0"}, {"id": "ours", "name": name}]
    nova.list_servers.return_value = {"servers": listed}
    cloud.close()
    assert list(dict.fromkeys(deleted(stub))) == ["ours", "port-1", "network-1"]


def test_a_lost_answer_for_the_key_pair(cloud, stub):
    keys = stub.keypairs_client
    keys.create_keypair.side_effect = ConnectionResetError
    with pytest.raises(ConnectionResetError):
        cloud.management.port()
    name = keys.create_keypair.call_args.kwargs["name"]
    keys.list_keypairs.return_value = {"keypairs": [{"keypair": {"name": n}} for n in (name, "x")]}
    cloud.close()
    assert deleted(stub) == [name, "network-1"]


def test_a_deleted_guest_gives_back_its_management_port_and_floating_ip(cloud, stub):
    server = cloud.server("one")
    server.address = cloud.management.address(cloud.management.port())
    cloud.delete(server)
    assert deleted(stub) == ["server-1", "floatingip-1", "port-1"]


def test_a_refused_request_is_not_looked_for(cloud, stub):
    stub.networks_client.create_resource.side_effect = exceptions.Conflict("over quota")
    stub.servers_client.create_server.side_effect = exceptions.Forbidden("over quota")
    with pytest.raises(exceptions.Conflict):
        cloud.network("net1")
    with pytest.raises(exceptions.Forbidden):
        cloud.server("one")
    stub.reset_mock()
    cloud.close()
    assert stub.mock_calls == []


def test_what_is_kept_stays_and_has_this_runs_mark(cloud, stub):
    two_servers(cloud)
    key_name = cloud.management.key_name
    cloud.keep()
    assert deleted(stub) == []
    server = stub.servers_client.create_server.call_args.kwargs["metadata"][marks.KEY]
    texts = [server, key_name, *(body["description"] for _, body in cloud.neutron.made)]
    assert {marks.read(text).run for text in texts} == {marks.this_run()}
