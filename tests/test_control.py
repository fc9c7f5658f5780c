# SPDX-License-Identifier: Apache-2.0
"""A claim is disproved only if addressed ports work, and unaddressed ones then fail again."""

import collections
import dataclasses
import functools
from unittest import mock

import pytest
import testtools
from tempest.lib import exceptions

from tests import cloud_stubs
from tests.cloud_stubs import SETTINGS
from unaddressed_tempest_plugin import causes, claims, waiting
from unaddressed_tempest_plugin.cloud import api, boot, control
from unaddressed_tempest_plugin.cloud.addressed_retry import retry_of
from unaddressed_tempest_plugin.cloud.cloud import Cloud, Vm
from unaddressed_tempest_plugin.tests import base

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
    retry = retry_of(error)
    return cloud.control.run(error, retry) if retry else control.meaning_of(error)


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
    assert control.meaning_of(error).cause == cause


def test_the_control_differs_only_in_its_address(stub, cloud):
    in_error(stub, RETRIES, 1, 2)
    port = cloud.wire("net1", vlan_transparent=True).unaddressed_port(qos_policy_id="minimum")
    meaning_of(cloud, lambda: cloud.server("one", port).wait("ACTIVE"))
    for kind, field in ("network", "vlan_transparent"), ("port", "qos_policy_id"):
        first, twin = (body[field] for each, body in cloud.neutron.made if each == kind)
        assert first == twin


@pytest.fixture
def steps(stub):
    """What was done to each server. Ports are attached and detached at once."""
    done = collections.defaultdict(list)

    def attach(id, port_id):
        done[id].append(f"attach {port_id}")
        return {"interfaceAttachment": {"port_id": port_id}}

    client = stub.interfaces_client
    client.create_interface.side_effect = attach
    client.delete_interface.side_effect = lambda id, port: done[id].append(f"detach {port}")
    client.list_interfaces.return_value = {"interfaceAttachments": []}
    stub.servers_client.reboot_server.side_effect = lambda id: done[id].append("reboot")
    return done


@pytest.mark.parametrize("only_unaddressed", [False, True])
def test_a_control_repeats_the_earlier_steps(stub, cloud, steps, only_unaddressed):
    """As in LP 2080531, no server can be migrated once a port was attached to it."""

    def migrate(id):
        steps[id].append("migrate")
        ports = {step.split()[1] for step in steps[id] if "attach" in step}
        if ports and (ports <= cloud.neutron.unaddressed or not only_unaddressed):
            raise exceptions.ServerFault("the MTU differs")

    port = cloud.network("net1").unaddressed_port()
    server = cloud.server("one", port)
    server.perform(lambda each: each.do(stub.servers_client.reboot_server, "ACTIVE"))
    with pytest.raises(exceptions.BadRequest):  # a refusal that the test wanted is no step
        server.do(mock.Mock(side_effect=exceptions.BadRequest), "ACTIVE")
    server.detach(port)
    server.attach(port)
    meaning = meaning_of(cloud, lambda: server.do(migrate, "ACTIVE"))
    assert steps["server-2"] == ["reboot", "detach port-2", "attach port-2", "migrate"]
    assert ("N1" in disproved(meaning)) == only_unaddressed != ("failed too" in str(meaning))


def test_a_port_of_an_earlier_test_gets_a_stand_in(stub, cloud, steps):
    show = stub.networks_client.show_resource.side_effect

    def show_unless_gone(uri):
        if uri.endswith("gone"):
            raise exceptions.NotFound("PortNotFound")
        return show(uri)

    stub.networks_client.show_resource.side_effect = show_unless_gone
    server = cloud.server("one", port := cloud.network("net1").port())
    server.attach(gone := dataclasses.replace(port, id="gone", address=None))
    server.detach(gone)
    action = mock.Mock(side_effect=[exceptions.ServerFault, None, exceptions.ServerFault])
    assert "N1" in disproved(meaning_of(cloud, lambda: server.do(action, "ACTIVE")))
    assert steps["server-2"] == ["attach port-3", "detach port-3"]
    assert cloud.neutron.unaddressed == {"port-5"}


def test_a_controls_guest_is_up_before_a_detach(stub, cloud, steps, monkeypatch):
    def connect(*_, **__):
        steps["server-2"].append("log in")
        return mock.Mock()

    monkeypatch.setattr(boot, "Guest", lambda *_: mock.Mock())
    monkeypatch.setattr(boot.ssh, "connect", connect)
    (server,) = cloud.boot(Vm("one", [port := cloud.network("net1").unaddressed_port()]))
    server.detach(port)
    meaning_of(cloud, lambda: server.do(mock.Mock(side_effect=exceptions.ServerFault), "ACTIVE"))
    assert steps["server-2"] == ["log in", "detach port-4"]


def bare_assert(self):
    assert not self


def helper_that_asserts(test):
    test.assertEqual(1, 2)


def helper_that_waits(_):
    waiting.until("ever", bool, 0)


class Sample(testtools.TestCase):
    __test__ = False

    def own_assert(self):
        assert not self

    def own_nested_assert(self):
        @functools.cache
        def check():
            assert not self

        check()

    def own_equal(self):
        self.assertEqual(1, 2)

    def own_raises(self):
        with self.assertRaisesRegex(KeyError, "x"):
            pass

    def own_fail(self):
        self.fail("no")

    def own_wait(self):
        waiting.until("ever", bool, 0)

    def own_through_a_helper(self):
        helper_that_asserts(self)

    def helpers_assert(self):
        bare_assert(self)

    def helpers_wait(self):
        helper_that_waits(self)

    def librarys_assert(self):
        exec(compile("raise AssertionError", "library.py", "exec"))

    def no_subnet(self):
        self.cloud.wire("w").spare_address()


@pytest.mark.parametrize("name", [n for n in vars(Sample) if n[0] != "_"])
def test_only_a_tests_own_assertion_disproves_its_claims(cloud, name):
    test = Sample(name)
    test.cloud = cloud
    meaning = meaning_of(cloud, getattr(test, name))
    assert getattr(meaning, "cause", None) == (None if name.startswith("own") else causes.TEST)


@pytest.mark.parametrize("secured", [True, False])
def test_a_controls_port_names_no_field_that_only_a_networks_owner_may_set(stub, cloud, secured):
    """As for the management port, where SSH is by another project's network."""
    in_error(stub, RETRIES, 1, 3)
    net = cloud.own_network("net1", port_security_enabled=True)
    port = net.plain_port(fixed_ips=[], port_security_enabled=secured, allowed_address_pairs=[])
    meaning_of(cloud, lambda: cloud.server("one", port).wait("ACTIVE"))
    _, *twins = cloud_stubs.posted(stub, "port")
    assert [each.get("port_security_enabled") for each in twins] == [None if secured else False] * 2
    assert not any("allowed_address_pairs" in each for each in twins)


@pytest.mark.parametrize("kept", [True, False])
def test_a_control_joins_the_servers_group_only_if_that_has_left_it(stub, cloud, kept):
    cloud.nova.settings = dataclasses.replace(SETTINGS, keep_on_failure=kept)
    port = cloud.network("net1").unaddressed_port()
    server = cloud.server("one", port, scheduler_hints={"group": "anti-affinity"})
    server.wait("ACTIVE")
    meaning_of(cloud, lambda: server.do(mock.Mock(side_effect=exceptions.ServerFault), "ACTIVE"))
    assert ("scheduler_hints" in stub.servers_client.create_server.call_args.kwargs) != kept


def test_a_port_that_stays_down_disproves_claims_only_if_it_is_unaddressed(cloud):
    test, net = base.ServerTest("awaitPort"), cloud.network("net1")
    test.neutron, test.settings = cloud.neutron, dataclasses.replace(SETTINGS, build_timeout=0)
    ports = net.port(status="DOWN"), net.unaddressed_port(status="DOWN")
    waits = (functools.partial(test.awaitPort, port, status="ACTIVE") for port in ports)
    assert [bool(disproved(meaning_of(cloud, wait))) for wait in waits] == [False, True]
