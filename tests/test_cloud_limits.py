# SPDX-License-Identifier: Apache-2.0
"""A Cloud with few floating IPs, no router to spare, flavors with no disk, or a user's image."""

import dataclasses
from unittest import mock

import pytest
from tempest.lib import exceptions

from tests import cloud_stubs
from tests.cloud_stubs import SETTINGS, deleted, posted
from unaddressed_tempest_plugin import causes, phases, waiting
from unaddressed_tempest_plugin.cloud import boot, errors, marks
from unaddressed_tempest_plugin.cloud.cloud import Cloud, Image, Vm
from unaddressed_tempest_plugin.guest import ssh
from unaddressed_tempest_plugin.tests import recorder

TRIO = Vm("middle", []), Vm("first", []), Vm("third", [])
OVER_QUOTA = exceptions.Conflict("OverQuota")
THEIRS = {
    "id": "theirs",
    "project_id": "mine",
    "admin_state_up": True,
    "external_gateway_info": {"network_id": "public"},
    "routes": [{"destination": "0.0.0.0/0"}],
}


@pytest.fixture
def connect(monkeypatch):
    def guest(name, log_in, *_):
        log_in()
        return mock.Mock(reconnect=log_in)

    monkeypatch.setattr(boot, "Guest", guest)
    monkeypatch.setattr(ssh, "connect", mock.Mock())
    return ssh.connect


@pytest.fixture
def stub(monkeypatch, connect):
    monkeypatch.setattr(boot, "_logins", {})
    monkeypatch.setattr(waiting, "ticks", lambda *_: range(5))
    stub = cloud_stubs.clients()
    cloud_stubs.active(stub)
    stub.networks_client.tenant_id = "mine"
    return stub


@pytest.fixture
def cloud_with(stub, request):
    def make(**settings):
        cloud = Cloud(stub, dataclasses.replace(SETTINGS, **settings))
        request.addfinalizer(cloud.keep)  # ends its heartbeat
        return cloud

    return make


def refuse(stub, kind, requests, error=OVER_QUOTA):
    """requests: the numbers, from 1, of those to refuse."""
    create = stub.networks_client.create_resource.side_effect

    def limited(uri, request):
        if kind in request and len(posted(stub, kind)) in requests:
            raise error
        return create(uri, request)

    stub.networks_client.create_resource.side_effect = limited


def asked_for(stub):
    return [call.kwargs for call in stub.servers_client.create_server.call_args_list]


def ways(connect):
    return [(c.args[0], getattr(c.kwargs["gateway"], "name", None)) for c in connect.call_args_list]


def test_a_private_vm_gets_only_what_it_was_given(stub, cloud_with, connect):
    vm = Vm("theirs", [{"port": "p"}], image=Image("fw", "big"), user_data=b"\xff", group="g")
    (server,) = cloud_with(config_drive=False).boot(vm)
    (request,) = asked_for(stub)
    assert (request["imageRef"], request["networks"]) == ("fw", [{"port": "p"}])
    assert (request["user_data"], request["scheduler_hints"]) == ("/w==", {"group": "g"})
    assert stub.networks_client.mock_calls == stub.keypairs_client.mock_calls == []
    assert (server.private, server.host, connect.called) == (True, "a", False)
    assert list(recorder.consoles_and_states([server])) == []


@pytest.mark.parametrize("bad", [{"group": "g", "apart_from": "a"}, {"user_data": bytes(50000)}])
def test_a_vm_that_cannot_be_booted(bad):
    with pytest.raises(ValueError, match="the Vm one"):
        Vm("one", [], **bad)


def routers(stub, *found, cidr="10.0.0.0/24"):
    refuse(stub, "router", [1])
    stub.networks_client.list_resources.return_value = {
        "routers": found,
        "ports": [{"fixed_ips": [{"subnet_id": "s"}]}],
        "subnets": [{"cidr": cidr}],
    }


def test_a_borrowed_router_only_gains_and_loses_our_port(stub, cloud_with):
    routers(stub, THEIRS)
    cloud = cloud_with()
    cloud.delete(*cloud.boot(Vm("one", [])))
    assert "port-2" not in deleted(stub)
    cloud.close()
    port = posted(stub, "port")[1]
    assert marks.read(port["description"])
    assert port["fixed_ips"] == [{"subnet_id": "subnet-1", "ip_address": "198.18.0.1"}]
    assert [args for _, args, _ in stub.mock_calls if "theirs" in str(args)] == [
        (f"/routers/theirs/{verb}_router_interface", {"port_id": "port-2"})
        for verb in ("add", "remove")
    ]


@pytest.mark.parametrize(
    "unfit",
    [
        {"description": marks.new()},
        {"project_id": "other"},
        {"admin_state_up": False},
        {"external_gateway_info": None},
    ],
)
def test_with_no_router_to_borrow_the_refusal_stands(stub, cloud_with, unfit):
    routers(stub, THEIRS | unfit)
    with pytest.raises(exceptions.Conflict, match="OverQuota"):
        cloud_with().management.add_router()


@pytest.mark.parametrize(
    "cidr, route", [("192.0.0.0/16", "10.0.0.0/8"), ("10.0.0.0/8", "192.0.2.4/32")]
)
def test_a_range_that_the_borrowed_router_uses(stub, cloud_with, cidr, route):
    routers(stub, THEIRS | {"routes": [{"destination": route}]}, cidr=cidr)
    with pytest.raises(causes.ConfigError, match=r"\[unaddressed\] net1_cidr .* overlaps 192"):
        cloud_with().router.plug("net", {"id": "ours", "cidr": "192.0.2.0/24"})
    assert posted(stub, "port") == []


def test_with_no_floating_ips_the_router_has_no_gateway(stub, cloud_with):
    port = {"id": "gateway", "fixed_ips": [{"ip_address": "192.0.2.1"}]}
    stub.networks_client.list_resources.return_value = {"ports": [port]}
    subnet = {"id": "ours", "gateway_ip": "192.0.2.1"}
    assert cloud_with(ssh_network="lan").router.plug("net", subnet) == port
    assert "external_gateway_info" not in posted(stub, "router")[0]


@pytest.mark.parametrize("error", [OVER_QUOTA, exceptions.BadRequest("ExternalIpAddressExhausted")])
def test_one_floating_ip_is_enough(stub, cloud_with, connect, error):
    refuse(stub, "floatingip", [2, 4], error)
    cloud = cloud_with()
    middle, _, third = cloud.boot(*TRIO)
    cloud.delete(middle)
    cloud.boot(Vm("later", []))
    assert ways(connect)[0] == ("third", None)
    assert sorted(ways(connect)[1:]) == [(name, "third") for name in ("first", "later", "middle")]
    assert len(posted(stub, "floatingip")) == 2

    cloud.delete(third)
    assert ways(connect)[4:] == [("first", None), ("later", "first")]


def test_with_no_floating_ip_the_refusal_stands(stub, cloud_with):
    refuse(stub, "floatingip", [1])
    with pytest.raises(exceptions.Conflict, match="OverQuota"):
        cloud_with().boot(*TRIO)


@pytest.mark.parametrize(
    "kind, vms, floating_ips, lasts",
    [
        (ssh.Refused, 1, 3, True),
        (ssh.NoSudo, 1, 3, True),
        (ssh.TimedOut, 3, 3, True),
        (ssh.TimedOut, 3, 1, True),
        (ssh.TimedOut, 1, 3, False),
        (ssh.ManagementError, 3, 3, False),
    ],
)
def test_lasting_trouble_stops_later_boots(
    stub, cloud_with, connect, kind, vms, floating_ips, lasts
):
    refuse(stub, "floatingip", [floating_ips + 1])
    connect.side_effect = kind("one", "no way in")
    with pytest.raises(kind):
        cloud_with().boot(*TRIO[:vms])
    assert connect.call_count == min(vms, floating_ips)
    stub.reset_mock()
    with pytest.raises(causes.Stopped, match="no way in") as caught:
        cloud_with().boot(Vm("one", []))
    assert caught.value.cause == kind.cause
    assert ("SSH failed before" in str(caught.value)) == (stub.mock_calls == []) == lasts


def test_trouble_after_a_login_that_worked_stops_nothing(cloud_with, connect):
    connect.side_effect = [mock.Mock(), ssh.Refused("one", "no"), mock.Mock()]
    cloud_with().boot(Vm("one", []))
    with pytest.raises(ssh.Refused):
        cloud_with().boot(Vm("one", []))
    assert cloud_with().boot(Vm("one", []))[0].guest


@pytest.mark.parametrize(
    "disk, cinder, image, size",
    [
        (1, True, {}, None),
        (0, False, {}, None),
        (0, True, {"virtual_size": None}, 2),
        (0, True, {"virtual_size": 3 * 2**30 + 1}, 4),
        (0, True, {"virtual_size": 1, "min_disk": 9}, 9),
    ],
)
def test_a_flavor_with_no_disk_boots_from_a_volume(stub, cloud_with, disk, cinder, image, size):
    stub.flavors_client.show_flavor.return_value = {"flavor": {"disk": disk}}
    stub.image_client_v2.show_image.return_value = image
    cloud = cloud_with(volumes=cinder, volume_size=2)
    server, _ = cloud.server("one"), cloud.server("two")
    request = asked_for(stub)[0]
    assert request.get("block_device_mapping_v2", [{}])[0].get("volume_size") == size
    assert server.on_volume == bool(size) == ("imageRef" not in request)
    assert stub.flavors_client.show_flavor.call_count == int(cinder)


@pytest.mark.parametrize("status", ["deleting", "available", "error_deleting"])
def test_only_the_volume_that_goes_with_a_server_is_deleted(stub, cloud_with, status):
    stub.flavors_client.show_flavor.return_value = {"flavor": {"disk": 0}}
    attached = [{"id": id, "delete_on_termination": id == "root"} for id in ("root", "data")]
    shown = {"server": {"status": "ACTIVE", "os-extended-volumes:volumes_attached": attached}}
    stub.servers_client.show_server.side_effect = [shown, exceptions.NotFound]
    cinder = stub.volumes_client_latest
    cinder.show_volume.side_effect = [{"volume": {"status": status}}, exceptions.NotFound]
    cloud = cloud_with(volumes=True)
    cloud.server("one")
    if status == "error_deleting":
        with pytest.raises(causes.Stopped, match="failed to delete volume root"):
            cloud.close()
    else:
        cloud.close()
        assert cinder.show_volume.call_count == 2
    assert deleted(stub) == ["server-1"] + ["root"] * (status == "available")
    calls = [name.rpartition(".")[2] for name, _, _ in stub.mock_calls]
    assert calls.index("create_volume_metadata") < calls.index("delete_server")
    id, metadata = cinder.create_volume_metadata.call_args.args
    assert (id, marks.read(metadata[marks.KEY]).run) == ("root", marks.this_run())


@pytest.mark.parametrize(
    "fault",
    [
        "VolumeLimitExceeded: Maximum number of volumes allowed (10) exceeded for quota 'volumes'",
        "Requested volume or snapshot exceeds allowed gigabytes quota",
    ],
)
def test_cinders_quota(fault):
    assert errors.cause_of(errors.ServerError(f"Build aborted: {fault}")) == causes.QUOTA


def test_looks_at_the_cloud_get_rarer_and_end_on_time(monkeypatch):
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)
    monkeypatch.setattr("time.monotonic", lambda: sum(pauses))
    monkeypatch.setattr("tenacity._utils.now", lambda: sum(pauses), raising=False)  # before 8.0
    assert len(list(waiting.ticks(40, 2, 1.1))) == len(pauses) + 1
    assert (pauses[0], max(pauses), sum(pauses[:-1]) < 40 <= sum(pauses)) == (2, 4, True)


def test_a_wait_tells_what_it_is_for_until_it_ends(monkeypatch):
    told = []
    monkeypatch.setattr(phases, "_tell", told.append)
    with pytest.raises(waiting.Timeout):
        waiting.until("a port", bool, 0)
    assert [phase.waits_for for phase in told] == ["a port", ""]


def test_a_flavor_is_asked_for_again_after_an_outage(stub, cloud_with):
    stub.flavors_client.show_flavor.side_effect = [exceptions.ServerFault, {"flavor": {"disk": 0}}]
    cloud = cloud_with(volumes=True)
    assert [cloud.server(name).on_volume for name in "abc"] == [False, True, True]
