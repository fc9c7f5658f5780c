"""What `cleanup` deletes, and what it must leave. A stub lists resources and notes each call."""

import subprocess
import sys
import time
from types import SimpleNamespace
from unittest import mock

import pytest
from openstack import exceptions

from unaddressed_tempest_plugin.cli import credentials
from unaddressed_tempest_plugin.cli.cleanup import command, locks
from unaddressed_tempest_plugin.cloud import marks

OTHER_MACHINE = "0123456789ab-12-34"
ENDED = f"{marks.this_run().rpartition('-')[0]}-1"  # an earlier process with our process id


def mark(run=ENDED, age=0):
    return f"{marks.KEY}-{run}-{int(time.time() - age)}"


def thing(id, text="", **fields):
    usual = {"id": id, "name": id, "description": text, "project_id": "ours"}
    return SimpleNamespace(**usual | {"metadata": {marks.KEY: text}, "tags": [text]} | fields)


@pytest.fixture
def cloud(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(command, "cfg", SimpleNamespace(CONF={}))  # no tempest.conf is loaded
    monkeypatch.setattr(credentials, "admin_role", lambda connection: None)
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
    assert bool(clean(cloud)[1]) == deleted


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


def test_a_port_that_someones_server_has_stays(cloud):
    cloud.network.ports.return_value = [thing("port", mark())]
    cloud.network.get_port.return_value = thing("port", device_owner="compute:a", device_id="vm")
    cloud.compute.get_server.side_effect = None
    assert clean(cloud) == (1, [])


def test_a_router_leaves_only_our_networks(cloud):
    ports = [thing("snat", network_id="net"), thing("theirs", network_id="x")]
    cloud.network.ports.side_effect = lambda **by: ports if "device_id" in by else []
    cloud.network.routers.return_value = [thing("router", mark())]
    cloud.network.networks.return_value = [thing("net", mark())]
    remove = cloud.network.remove_interface_from_router
    remove.side_effect = exceptions.NotFoundException
    assert clean(cloud) == (0, ["router", "net"])
    remove.assert_called_once_with("router", None, "snat")


def test_an_admin_also_removes_the_project_that_tempest_made(cloud, monkeypatch):
    monkeypatch.setattr(credentials, "admin_role", lambda connection: "admin")
    made, unmarked, similar = "tempest-NatTest-1", "tempest-Other-2", "tempest-NatTest-3"
    projects = [thing(name, f"{name}-desc") for name in (made, unmarked)] + [thing(similar)]
    cloud.identity.projects.return_value = projects
    users = [{"id": "user", "name": f"{made}-project-member"}, {"id": "boss", "name": "boss"}]
    cloud.identity.role_assignments.return_value = [SimpleNamespace(user=each) for each in users]
    cloud.network.ports.side_effect = lambda project_id: (
        [thing(f"port of {project_id}", mark())] if project_id in (made, similar) else []
    )
    assert clean(cloud) == (0, [f"port of {made}", "user", made])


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
