"""What `cleanup` deletes, and what it must leave. A stub lists resources and notes each call."""

import email.utils
import http.server
import json
import subprocess
import sys
import threading
import time
from types import SimpleNamespace
from unittest import mock

import pytest
from keystoneauth1 import noauth, session
from openstack import connection, exceptions
from openstack.compute.v2.server import Server

from unaddressed_tempest_plugin.cloud import marks
from unaddressed_tools import credentials, retries
from unaddressed_tools.cleanup import command, locks

OTHER_MACHINE = "0123456789ab-12-34"
ENDED = f"{marks.this_run().rpartition('-')[0]}-1"  # an earlier process with our process id


def mark(run=ENDED, age=0):
    return f"{marks.KEY}-{run}-{int(time.time() - age)}"


class Thing(SimpleNamespace):
    def __getattr__(self, name):  # as in the SDK, a field that was not given is None
        return None


def thing(id, text="", **fields):
    usual = {"id": id, "name": id, "description": text, "project_id": "ours"}
    return Thing(**usual | {"metadata": {marks.KEY: text}, "tags": [text]} | fields)


@pytest.fixture
def cloud(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(command, "cfg", SimpleNamespace(CONF={}))  # no tempest.conf is loaded
    monkeypatch.setattr(credentials, "admin_role", lambda connection: None)
    monkeypatch.setattr(marks, "_clock", marks._clock)  # put back after the test
    stub = mock.MagicMock(current_project_id="ours")  # each list is empty, unless a test fills it
    stub.compute.get_server.side_effect = exceptions.NotFoundException
    stub.network.get_port.return_value = thing("port", device_owner="")
    return stub


def clean(cloud, yes=True, only_run=None):
    """The exit code, and the ids that were deleted, in order."""
    code = command.run([cloud], yes, only_run)
    return code, [args[0] for name, args, _ in cloud.method_calls if ".delete_" in name]


def test_what_an_ended_run_left_goes_in_order(cloud):
    cloud.network.networks.return_value = [thing("network", mark())]
    cloud.network.ports.return_value = [thing("port", f"tempest-unaddressed-1-{mark()}")]
    cloud.compute.servers.return_value = [thing("server", mark())]
    cloud.compute.keypairs.return_value = [thing(key := f"key-{mark()}")]
    cloud.image.images.return_value = [thing("image", mark())]
    marks.key_folder(ENDED).mkdir(parents=True)
    assert clean(cloud, yes=False) == (0, [])
    assert marks.key_folder(ENDED).exists()
    assert clean(cloud) == (0, ["server", key, "image", "port", "network"])
    assert not marks.key_folder(ENDED).exists()


def test_a_similar_name_is_not_a_mark(cloud):
    texts = ["", None, "unaddressed-run", "tempest-unaddressed-1", f"{mark()} copy", f"x{mark()}"]
    cloud.network.networks.return_value = [thing(mark(), text) for text in texts]
    cloud.compute.servers.return_value = [
        thing("tempest-unaddressed-first-1"),
        thing("foreign", mark(), project_id="theirs"),
    ]
    assert clean(cloud) == (0, [])


@pytest.mark.parametrize(
    ("run", "ages", "deleted"),
    [
        (marks.this_run(), [10**6], False),
        (OTHER_MACHINE, [10**6, 0], False),  # one fresh mark speaks for all of its run
        (OTHER_MACHINE, [marks.SILENCE + 1], True),
    ],
    ids=["going here", "going elsewhere", "ended elsewhere"],
)
def test_a_run_that_is_going_is_left_alone(cloud, run, ages, deleted):
    cloud.network.networks.return_value = [thing(str(age), mark(run, age)) for age in ages]
    assert clean(cloud) == ((0, [str(ages[0])]) if deleted else (1, []))


def test_only_the_run_that_is_named(cloud):
    cloud.network.networks.return_value = [
        thing("named", mark()),
        thing("other", mark(OTHER_MACHINE, 10**6)),
        thing("going", marks.new()),
    ]
    assert clean(cloud, only_run=marks.this_run()) == (1, [])
    assert clean(cloud, only_run=ENDED) == (0, ["named"])


def test_it_goes_on_past_an_error(cloud, capsys):
    cloud.network.ports.return_value = [thing("port", mark())]
    cloud.network.networks.return_value = [thing("network", mark())]
    cloud.network.delete_port.side_effect = exceptions.ForbiddenException("not yours")
    assert clean(cloud) == (1, ["port", "network"])
    assert "cannot delete port port: not yours" in capsys.readouterr().err


@pytest.mark.parametrize("status, force", [("ERROR", False), ("SOFT_DELETED", True)])
def test_a_server_that_nova_has_stopped_deleting_is_asked_for_again(
    cloud, monkeypatch, status, force
):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    cloud.compute.servers.return_value = [thing("server", mark())]
    cloud.compute.get_server.side_effect = [
        Server(status="ACTIVE", task_state="deleting"),
        Server(status=status),
        Server(status="DELETED"),
    ]
    assert clean(cloud) == (0, ["server", "server"])
    cloud.compute.delete_server.assert_called_with("server", force=force)


def test_a_port_that_someones_server_has_stays(cloud):
    cloud.network.ports.return_value = [thing("port", mark())]
    cloud.network.get_port.return_value = thing("port", device_owner="compute:a", device_id="vm")
    cloud.compute.get_server.side_effect = None
    assert clean(cloud) == (1, [])


OURS = {"server", "key", "group", "image", "ip", "router", "port", "net", "rules"}
NETWORK = {"net", "router"}


@pytest.fixture
def kept(cloud):
    """A kept server with all that it needs, by the name of the call that lists each."""
    key, interface = f"key-{mark()}", {"device_owner": "network:router_interface"}
    on_server = {"device_owner": "compute:nova", "device_id": "server", "network_id": "net"}
    lists = SimpleNamespace(
        servers=[thing("server", mark(), key_name=key, image=thing("image"))],
        keypairs=[thing(key)],
        server_groups=[thing("group", name=mark(), member_ids=["server"])],
        images=[thing("image", mark())],
        ips=[thing("ip", mark(), port_id="port", router_id="router")],
        routers=[thing("router", mark())],
        networks=[thing("net", mark())],
        security_groups=[thing("rules", mark())],
        trunks=[],
        ports=[
            thing("port", mark(), security_group_ids=["rules"], **on_server),
            thing("made by Nova", name="", **on_server),
            thing("dhcp", device_owner="network:dhcp", network_id="net"),
            thing("interface", device_id="router", network_id="net", **interface),
            thing("out", device_id="router", device_owner="network:router_gateway", network_id="x"),
        ],
    )
    for service in cloud.compute, cloud.network, cloud.image:
        for name, things in vars(lists).items():
            getattr(service, name).return_value = things
    cloud.network.ports.side_effect = lambda device_id=None, **_: [
        port for port in lists.ports if device_id in (None, port.device_id)
    ]
    return lists


def add(name, id="theirs", **fields):
    return lambda kept: getattr(kept, name).append(thing(id, **fields))


def change(name, **fields):
    return lambda kept: vars(getattr(kept, name)[0]).update(fields)


USES = {
    "none": (lambda kept: None, set()),
    "a floating IP moved to their port": (change("ips", port_id="theirs"), {"ip"}),
    "a port forwarding": (change("ips", port_id=None), {"ip"}),
    "their floating IP on our port": (add("ips", port_id="port"), set()),
    "their port on our network": (add("ports", network_id="net"), NETWORK),
    "their port in our group": (add("ports", security_group_ids=["rules"]), {"rules"}),
    "their rule about our group": (
        add("security_groups", security_group_rules=[{"remote_group_id": "rules"}]),
        {"rules"},
    ),
    "our router on their network": (
        add("ports", device_owner="network:router_interface", device_id="router", network_id="x"),
        NETWORK,
    ),
    "their server from our image": (add("servers", image=thing("image")), {"image"}),
    "their server in our group": (change("server_groups", member_ids=["theirs"]), {"group"}),
    "their volume on our server": (change("servers", attached_volumes=[{"id": "v"}]), OURS),
    "their port on our server": (add("ports", device_id="server"), OURS),
    "their trunk on our port": (add("trunks", port_id="port", sub_ports=[]), OURS),
    "a lock": (change("servers", is_locked=True), OURS),
}


@pytest.mark.parametrize(("use", "stay"), USES.values(), ids=USES)
def test_what_the_user_has_put_to_use_stays_with_all_that_it_needs(cloud, kept, use, stay):
    use(kept)
    code, deleted = clean(cloud)
    assert (code, {id.split("-")[0] for id in deleted}) == (1 if stay else 0, OURS - stay)
    assert cloud.network.remove_interface_from_router.called == ("router" not in stay)


@pytest.mark.parametrize("text", [mark(), ""], ids=["our port", "their port"])
def test_only_our_own_port_is_taken_off_their_router(cloud, text):
    port = thing(
        "port", text, device_owner="network:router_interface", device_id="theirs", network_id="net"
    )
    cloud.network.routers.return_value = [thing("theirs")]
    cloud.network.networks.return_value = [thing("net", mark())]
    cloud.network.ports.return_value = [port]
    cloud.network.get_port.return_value = port
    assert clean(cloud) == ((0, ["port", "net"]) if text else (1, []))
    removals = cloud.network.remove_interface_from_router.call_args_list
    assert removals == ([mock.call("theirs", None, "port")] if text else [])


def test_a_qos_policy_goes_after_its_network_unless_a_port_of_theirs_has_it(cloud):
    cloud.network.qos_policies.return_value = [thing("free", mark()), thing("used", mark())]
    cloud.network.networks.return_value = [thing("net", mark(), qos_policy_id="free")]
    cloud.network.ports.return_value = [thing("theirs", qos_policy_id="used")]
    assert clean(cloud) == (1, ["net", "free"])


def test_neutron_need_not_have_qos(cloud):
    cloud.network.qos_policies.side_effect = exceptions.NotFoundException
    assert clean(cloud) == (0, [])


def from_a_volume(**fields):
    attached = [{"id": "root", "delete_on_termination": True}]
    listed = Server.existing(**{"os-extended-volumes:volumes_attached": attached})
    return thing("server", mark(), attached_volumes=listed.attached_volumes, **fields)


@pytest.mark.parametrize(
    ("state", "code", "deleted"),
    [("deleting", 0, []), ("available", 0, ["root"]), ("error_deleting", 1, [])],
)
def test_a_root_volume_goes_with_its_server(cloud, state, code, deleted):
    cloud.compute.servers.return_value = [from_a_volume()]
    cloud.block_storage.get_volume.side_effect = [Thing(status=state), exceptions.NotFoundException]
    assert clean(cloud) == (code, ["server", *deleted])


def test_a_root_volume_stays_with_its_server(cloud):
    cloud.compute.servers.return_value = [from_a_volume(is_locked=True)]
    assert clean(cloud) == (1, [])
    assert not cloud.block_storage.get_volume.called


@pytest.fixture
def admin(cloud, monkeypatch):
    """An admin's view of one project, whose user has a role in it."""
    monkeypatch.setattr(credentials, "admin_role", lambda connection: "admin")
    regions = [{"region": "here"}, {"region": "there"}]
    cloud.service_catalog = [{"type": "network", "endpoints": regions}, {"type": "volumev3"}]
    cloud.config.get_region_name.return_value = "here"
    cloud.identity.projects.return_value = [thing("tempest-NatTest-1", f"here-{mark()}")]
    cloud.identity.users.return_value = [thing("user", f"here-{mark()}")]
    cloud.identity.role_assignments.return_value = [role("user", "tempest-NatTest-1")]
    return cloud


def role(user, project):
    return Thing(user={"id": user}, scope={"project": {"id": project}})


def in_the_project(*things):
    return lambda project_id, **_: things if project_id != "ours" else ()


def test_a_killed_class_loses_its_account_even_an_empty_one(admin):
    admin.network.security_groups.side_effect = in_the_project(thing("default"))
    assert clean(admin) == (0, ["user", "default", "tempest-NatTest-1"])


def test_a_root_volume_does_not_keep_its_account(admin):
    admin.compute.servers.return_value = [from_a_volume(project_id="tempest-NatTest-1")]
    admin.block_storage.volumes.return_value = [thing("root", project_id="tempest-NatTest-1")]
    admin.block_storage.get_volume.side_effect = exceptions.NotFoundException
    assert clean(admin) == (0, ["server", "user", "tempest-NatTest-1"])


def test_an_account_with_no_mark_stays_and_is_emptied(admin, capsys):
    """`tempest account-generator` makes these, and so did Tempest for our earlier releases."""
    admin.identity.projects.return_value[0].description = "tempest-NatTest-1-desc"
    admin.network.ports.side_effect = in_the_project(thing("port", mark()))
    assert clean(admin) == (0, ["port"])
    assert "tempest-NatTest-1 has no mark, so it stays" in capsys.readouterr().out


@pytest.mark.parametrize("use", ["router", "volume", "member", "role elsewhere"])
def test_an_account_that_someone_has_put_to_use_stays(admin, use):
    roles = admin.identity.role_assignments.return_value
    if use == "router":
        admin.network.routers.side_effect = in_the_project(thing("theirs"))
    elif use == "volume":
        admin.block_storage.volumes.return_value = [thing("v", project_id="tempest-NatTest-1")]
    else:
        roles.append(role("alice", "tempest-NatTest-1") if use == "member" else role("user", "x"))
    assert clean(admin) == (1, [])


def test_an_account_of_a_run_in_another_region_stays(admin):
    admin.identity.projects.return_value[0].description = f"there-{mark()}"
    assert clean(admin) == (0, [])


class Balanced(http.server.BaseHTTPRequestHandler):
    """Lists one network, by a clock that is 20 minutes behind ours, and has no other resources."""

    def do_GET(self):
        name = self.path.partition("?")[0].removesuffix("/detail").rpartition("/")[2]
        listed = [self.server.network] if name == "networks" else []
        self.answer(200, json.dumps({name.removeprefix("os-").replace("-", "_"): listed}))

    def do_DELETE(self):
        self.answer(*self.server.answers.pop(0))

    def answer(self, status, body):
        self.send_response_only(status)
        self.send_header("Date", email.utils.formatdate(time.time() - 1200, usegmt=True))
        self.send_header("Content-Type", "text/html" if "<" in body else "application/json")
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def balanced(cloud, monkeypatch):
    """The real SDK, on a server of ours."""
    monkeypatch.setattr(retries, "_TRIES_TO_DELETE", 2)
    monkeypatch.setattr(connection.Connection, "current_project_id", "ours")
    with http.server.HTTPServer(("127.0.0.1", 0), Balanced) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v2.0"
        sdk = connection.Connection(session=session.Session(noauth.NoAuth(url)))
        retries.install(sdk.session.session)  # as each login does
        server.sdk = mock.MagicMock(current_project_id="ours", session=sdk.session)
        server.sdk.network = sdk.network
        yield server
        server.shutdown()


PAGE, GONE = (404, "<html>"), (404, '{"NeutronError": {"type": "NetworkNotFound"}}')
RESTARTING = 404, '{"NeutronError": {"type": "HTTPNotFound"}}'


@pytest.mark.parametrize(
    ("age", "answers", "code"),
    [
        (1200, [], 1),
        (9999, [PAGE, PAGE], 1),
        (9999, [(200, "<html>")] * 2, 1),
        (9999, [RESTARTING, (204, "")], 0),
        (9999, [GONE], 0),
    ],
    ids=["our clock is ahead", "a balancer's 404", "its 200", "Neutron restarts", "already gone"],
)
def test_only_the_cloud_tells_the_time_and_what_is_gone(balanced, age, answers, code):
    balanced.network = {"id": "net", "project_id": "ours", "description": mark(OTHER_MACHINE, age)}
    balanced.answers = list(answers)
    assert (command.run([balanced.sdk], True, None), balanced.answers) == (code, [])


def test_only_our_locks_are_stale_and_only_while_no_test_runs(tmp_path):
    ours, theirs = tmp_path / ("a" * 32), tmp_path / ("b" * 32)
    ours.write_text("NatTest")
    theirs.write_text("ServersTestJSON")
    script = """
import sys, fasteners
lock = fasteners.InterProcessReaderWriterLock(sys.argv[1])
print(lock.acquire_read_lock(), flush=True)
sys.stdin.read()
"""  # as a test class of Tempest's does
    holder = [sys.executable, "-c", script, tmp_path / "tempest-serial-rw-lock"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as test_class:
        assert test_class.stdout.readline() == b"True\n"
        assert locks.stale(tmp_path) == []
        with pytest.raises(BlockingIOError):
            locks.remove(tmp_path, [ours])
    assert locks.stale(tmp_path) == [ours]
    locks.remove(tmp_path, [ours])
    assert (ours.exists(), theirs.exists()) == (False, True)
