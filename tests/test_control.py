"""A claim is disproved only if addressed ports work, and unaddressed ones then fail again."""

import dataclasses

import pytest
from tempest.lib import exceptions

from tests import cloud_stubs
from tests.cloud_stubs import SETTINGS
from unaddressed_tempest_plugin import causes, claims
from unaddressed_tempest_plugin.cloud import api, control
from unaddressed_tempest_plugin.cloud.cloud import Cloud

RETRIES = "Exceeded maximum number of retries. Exhausted all hosts available for retrying build"


@pytest.fixture
def stub():
    stub = cloud_stubs.clients()
    cloud_stubs.active(stub)
    return stub


@pytest.fixture
def cloud(stub):
    cloud = Cloud(stub, SETTINGS)

    def show(uri):
        kind, body = next(each for each in cloud.neutron.made if uri.endswith(each[1]["id"]))
        subnets = [b for k, b in cloud.neutron.made if k == "subnet" and b["network_id"] in uri]
        return {kind: {**body, "subnets": subnets}}

    stub.networks_client.show_resource.side_effect = show
    yield cloud
    cloud.keep()


def meaning_of(cloud, step):
    with pytest.raises(Exception) as caught:
        step()
    error = caught.value
    suspicion = getattr(error, "suspicion", None)
    return cloud.control.judge(error, suspicion) if suspicion else control.judge(error)


def disproved(meaning):
    return (
        set()
        if isinstance(meaning, causes.Stopped)
        else claims.CLAIMS.keys() - meaning.unaffected_claims
    )


def in_error(stub, fault, *numbers):
    working = stub.servers_client.show_server.side_effect

    def show(id):
        body = working(id)
        broken = {"server": {"status": "ERROR", "fault": {"message": fault}}}
        return broken if int(id.split("-")[1]) in numbers else body

    stub.servers_client.show_server.side_effect = show


@pytest.mark.parametrize("network", ["network", "wire"])
@pytest.mark.parametrize(
    "fault, failing, cause",
    [
        ("No valid host was found.", (1, 3), None),
        (RETRIES, (1, 3), None),
        (RETRIES, (1,), causes.BUILD),
        (RETRIES, (1, 2), causes.BUILD),
        ("No valid host was found.", (1, 2), causes.CAPACITY),
        ("Build aborted: [Errno 28] No space left on device", (1, 2), causes.CAPACITY),
    ],
)
def test_a_failed_build(stub, cloud, network, fault, failing, cause):
    """The first server is the test's, the second the control, and the third the first again."""
    in_error(stub, fault, *failing)
    port = getattr(cloud, network)("net1").unaddressed_port()
    meaning = meaning_of(cloud, lambda: cloud.server("one", port).wait("ACTIVE"))
    assert getattr(meaning, "cause", None) == cause
    assert disproved(meaning) == (set() if cause else set(claims.ABOUT_BOOTING))

    asked = [call.kwargs["networks"] for call in stub.servers_client.create_server.call_args_list]
    assert asked[:2] == [[{"port": port.id}], [{"port": "port-2"}]]
    assert "port-2" not in cloud.neutron.unaddressed
    assert all(nic["port"] in cloud.neutron.unaddressed for (nic,) in asked[2:])
    assert len(cloud.servers) <= 1  # so that a control fits in the quota that the test had


def test_a_server_that_is_to_be_kept_outlives_its_control(stub, cloud):
    cloud.nova.settings = dataclasses.replace(SETTINGS, keep_on_failure=True)
    in_error(stub, RETRIES, 1, 3)
    server = cloud.server("one", cloud.network("net1").unaddressed_port())
    assert "N3" in disproved(meaning_of(cloud, lambda: server.wait("ACTIVE")))
    assert server in cloud.servers


def test_a_server_that_is_slow_to_go_disproves_nothing(stub, cloud):
    server = cloud.server("one", cloud.network("net1").unaddressed_port())
    assert meaning_of(cloud, lambda: server.await_deletion(0)).cause == causes.BUILD


def test_a_server_with_no_unaddressed_port_gets_no_control(stub, cloud):
    in_error(stub, RETRIES, 1)
    port = cloud.network("net1").port()
    assert meaning_of(cloud, lambda: cloud.server("one", port).wait("ACTIVE")).cause == causes.BUILD
    assert stub.servers_client.create_server.call_count == 1


@pytest.mark.parametrize("failing, wanted", [("13", True), ("12", False)])
def test_the_control_for_an_action_takes_the_same_action(stub, cloud, failing, wanted):
    server, tried = cloud.server("one", cloud.network("net1").unaddressed_port()), []

    def reboot(id):
        tried.append(id)
        if id[-1] in failing:
            raise exceptions.ServerFault("oops")

    meaning = meaning_of(cloud, lambda: server.do(reboot, "ACTIVE"))
    assert ("N1" in disproved(meaning), tried[:2]) == (wanted, ["server-1", "server-2"])


@pytest.mark.parametrize(
    "error, only_unaddressed, cause",
    [
        (exceptions.ServerFault("oops"), True, None),
        (exceptions.BadRequest("no"), True, None),
        (exceptions.ServerFault("oops"), False, causes.REQUEST),
        (exceptions.Forbidden("policy"), False, causes.POLICY),
        (exceptions.Forbidden("policy on fixed_ips"), True, causes.POLICY),
        (exceptions.Conflict("OverQuota"), True, causes.QUOTA),
    ],
)
def test_a_refused_port(stub, cloud, error, only_unaddressed, cause):
    net, working = cloud.network("net1"), stub.networks_client.create_resource.side_effect

    def create(uri, request):
        if request["port"].get("fixed_ips") == [] or not only_unaddressed:
            raise error
        return working(uri, request)

    stub.networks_client.create_resource.side_effect = create
    meaning = meaning_of(cloud, net.unaddressed_port)
    assert getattr(meaning, "cause", None) == cause
    assert disproved(meaning) == (set() if cause else set(claims.ABOUT_ALLOCATION))


@pytest.mark.parametrize(
    "error, cause",
    [
        (api.NoAnswer("408"), causes.API),
        (exceptions.ServerFault("oops"), causes.REQUEST),
        (exceptions.NotFound("gone"), causes.REQUEST),
        (OSError(28, "No space left on device"), causes.MACHINE),
        (KeyError("name"), causes.TEST),
    ],
)
def test_an_error_that_names_no_unaddressed_port_disproves_nothing(error, cause):
    assert control.judge(error).cause == cause


def test_the_control_differs_only_in_its_address(stub, cloud):
    in_error(stub, RETRIES, 1, 2)
    port = cloud.wire("net1", vlan_transparent=True).unaddressed_port(qos_policy_id="minimum")
    meaning_of(cloud, lambda: cloud.server("one", port).wait("ACTIVE"))
    for kind, field in ("network", "vlan_transparent"), ("port", "qos_policy_id"):
        first, twin = (body[field] for each, body in cloud.neutron.made if each == kind)
        assert first == twin
