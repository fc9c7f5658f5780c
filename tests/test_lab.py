# SPDX-License-Identifier: Apache-2.0
"""The lab's guards, cache and templates. The cloud itself is tested by running the plugin on it."""

import configparser
import itertools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from unaddressed_lab import build, cli, faults, host, releases, render, sandbox
from unaddressed_lab.cache import Cache
from unaddressed_lab.lab import Lab
from unaddressed_lab.shape import Shape
from unaddressed_tempest_plugin import waiting

ML2 = "neutron/plugins/ml2/ml2_conf.ini"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("UNADDRESSED_LAB_CACHE", str(tmp_path / "a $cache"))
    monkeypatch.setattr("signal.signal", lambda *args: None)
    return tmp_path / "a $cache"


@pytest.fixture
def lab_says(capsys, monkeypatch):
    def run(*words, user=0):
        monkeypatch.setattr("os.geteuid", lambda: user)
        code = cli.main(list(words))
        return code, "".join(capsys.readouterr())

    return run


def test_not_root(lab_says, folder):
    code, text = lab_says("up", user=1000)
    assert (code, "sudo" in text, folder.exists()) == (1, True, False)


def test_down_and_fault_list_need_nothing(lab_says, folder):
    assert lab_says("down", user=1000) == (0, "")
    code, text = lab_says("fault", "list", user=1000)
    assert code == 0 and len(text.splitlines()) >= 16
    assert not folder.exists()


@pytest.mark.parametrize(
    "words, said",
    [
        (["status"], "The lab is down"),
        (["logs"], "unaddressed-lab up"),
        (["exec", "--", "true"], "unaddressed-lab up"),
        (["shell"], "unaddressed-lab up"),
        (["restart", "nova"], "unaddressed-lab up"),
        (["up", "--source", "/no/such/folder"], "the top of a checkout"),
        (["up", "--patch", "/no/such.patch"], "--patch /no/such.patch: No such file"),
        (["up", "--patch", __file__], "is not what `git diff`"),
        (["up", "--release", "2024.1", "--hosts", "2"], "needs --hosts 1"),
        (["up", "--release", "2025.1", "--diskless"], "needs --release 2026.2"),
        (["up", "--backend", "linuxbridge", "--release", "2026.2"], "needs --release 2024.1"),
        (["fault", "clear"], "unaddressed-lab up"),
        (["fault", "inject", "loss"], "unaddressed-lab up"),
        (["fault", "inject", "gremlins"], "fault list"),
        (["image", "-o", "/no/such/folder/x.qcow2"], "a folder that exists"),
    ],
)
def test_refusal_has_the_fix(lab_says, words, said, monkeypatch):
    monkeypatch.setattr("unaddressed_lab.build.PROGRAMS", {})
    code, text = lab_says(*words)
    assert code == 1 and said in text


def test_missing_program(lab_says, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt-get install mmdebstrap qemu-utils util-linux" in lab_says("up")[1]


def test_full_disk(tmp_path):
    with pytest.raises(host.LabError, match="UNADDRESSED_LAB_CACHE"):
        host.require_space(tmp_path, 2**40)


def test_a_folder_with_the_users_files_is_left_alone(folder):
    (folder / "state").mkdir(parents=True)
    with pytest.raises(host.LabError, match="not the lab's"):
        Cache().claim()
    assert [path.name for path in folder.iterdir()] == ["state"]


def test_one_builder_at_a_time():
    with (
        Cache().exclusively(),
        pytest.raises(host.LabError, match="another"),
        Cache().exclusively(),
    ):
        pass


def test_cache_builds_again_only_when_stale_or_unfinished(tmp_path):
    cache, source, builds = Cache(), tmp_path / "source", []
    cache.claim()

    def build(fail=False):
        def make(folder, log):
            builds.append(list(folder.iterdir()))
            (folder / "file").touch()
            if fail:
                raise KeyboardInterrupt

        cache.built("thing", [source], make)

    source.write_text("one")
    build()
    build()
    assert builds == [[]]
    source.write_text("two")
    with pytest.raises(KeyboardInterrupt):
        build(fail=True)
    build()
    assert builds == [[], [], []]


@pytest.mark.parametrize(
    "file, stale",
    [
        ("host.py", {"rootfs", "databases", "guest"}),
        ("templates/base/every-host/etc/nova/nova.conf", {"databases"}),
        ("templates/base/every-host/etc/new.conf", {"databases"}),
        ("cli.py", set()),
    ],
)
def test_what_an_edit_makes_stale(tmp_path, monkeypatch, file, stale):
    copy, cache, built = tmp_path / "unaddressed_lab", Cache(), set()
    shutil.copytree(render.PACKAGE, copy)
    monkeypatch.setattr(host, "__file__", str(copy / "host.py"))
    monkeypatch.setattr(render, "PACKAGE", copy)
    monkeypatch.setattr(render, "TEMPLATES", copy / "templates")
    monkeypatch.setattr(releases, "FOLDER", copy / "releases")
    monkeypatch.setattr(build.rootfs, "build", lambda *_, **__: built.add("rootfs"))
    monkeypatch.setattr(build.guests, "build", lambda *_: built.add("guest"))
    monkeypatch.setattr(build, "lay_out", lambda *_: None)
    monkeypatch.setattr(build, "make_databases", lambda *_: built.add("databases"))

    def builds(release=releases.DEFAULT):
        built.clear()
        build.databases(cache, build.system(cache, release), release)
        build.image(cache, "tiny")
        return built

    cache.claim()
    assert builds() == {"rootfs", "databases", "guest"}
    assert builds("2024.1") == {"rootfs", "databases"}
    with (copy / file).open("a") as edited:
        edited.write("# an edit\n")
    assert builds() == stale


@pytest.mark.root
def test_clearing_never_follows_a_mount(tmp_path):
    (tmp_path / "ours/mounted").mkdir(parents=True)
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/file").touch()
    remove = "import pathlib, unaddressed_lab.host as h; h.remove(pathlib.Path('ours'))"
    script = 'mount --bind theirs ours/mounted && "$0" -c "$1"'
    command = ["unshare", "--mount", "sh", "-c", script, sys.executable, remove]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "something is mounted on" in done.stderr
    assert (tmp_path / "theirs/file").exists()


def await_end(processes):
    def alive():
        return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]

    waiting.until("them to end", alive, 20, lambda left: not left, 0.05)


def family(pid, size):
    def look():
        return psutil.Process(pid).children(recursive=True)

    return waiting.until("its children", look, 20, lambda found: len(found) >= size, 0.05)


@pytest.mark.root
def test_kill_9_during_a_build_leaves_no_process(tmp_path):
    build = "import pathlib, unaddressed_lab.host as h; h.run(sys.argv[1:], pathlib.Path('log'))"
    command = [sys.executable, "-c", f"import sys; {build}", "sh", "-c", "setsid sleep 99 & wait"]
    with subprocess.Popen(command, cwd=tmp_path) as parent:
        children = family(parent.pid, 3)
        parent.kill()
    await_end(children)


@pytest.mark.root
def test_stop_ends_everything_in_the_sandbox(tmp_path):
    box = sandbox.Sandbox(tmp_path)
    box.start([*sandbox.UNSHARE, "sh", "-c", "setsid sleep 99 & wait"], tmp_path / "log")
    children = family(int(waiting.until("its id", box.lock.read_text, 20)), 2)
    assert box.running()
    box.stop()
    assert not box.running()
    await_end(children)


def test_a_stale_process_id_is_never_signalled(tmp_path):
    with subprocess.Popen(["sh", "-c", "cat; :"], stdin=subprocess.PIPE) as bystander:
        (child,) = family(bystander.pid, 1)
        (tmp_path / "sandbox.lock").write_text(str(bystander.pid))
        sandbox.Sandbox(tmp_path).stop()
        assert child.status() != psutil.STATUS_ZOMBIE


def test_a_dead_service_shows_its_last_lines(monkeypatch):
    lab = Lab()
    lab.cache.logs.mkdir(parents=True)
    (lab.cache.state / "shape.json").write_text("{}")
    (lab.cache.logs / "glance.log").write_bytes(b"starting\nno store \xff\n")
    listing = "echo 'glance   EXITED   Jan 01'; echo 'saboteur   STOPPED   Not started'"
    monkeypatch.setattr(lab.sandbox, "running", lambda: True)
    monkeypatch.setattr(lab.sandbox, "enter", lambda *_: ["sh", "-c", listing])
    with pytest.raises(host.LabError, match=r"(?s)glance died.*no store"):
        lab.require_healthy()


def test_the_users_cloud_and_proxy_stay_out(monkeypatch):
    for name in "OS_CLOUD", "https_proxy", "TEMPEST_CONFIG":
        monkeypatch.setenv(name, "theirs")
    assert "theirs" not in Lab().environment().values()


@pytest.mark.parametrize(
    "backend, hosts, release",
    [
        (backend, hosts, release)
        for backend, hosts, release in itertools.product(render.BACKENDS, (1, 2), releases.NAMES)
        if not Shape(backend, hosts, release=release).why_impossible()
    ],
)
def test_every_shape_renders(tmp_path, backend, hosts, release):
    guests = {"guest": "busybox", "forwarder": "tiny"}
    extras = {"production": hosts == 2, "diskless": release == releases.DEFAULT}
    shape = Shape(backend, hosts, **guests, release=release, **extras)
    renderer = render.Renderer(shape)
    started, services = set(), renderer.services()
    for _ in services:
        started |= {each.name for each in services if set(each.after) <= started}
    assert started == {each.name for each in services}
    assert all(bool(each.run) != bool(each.once) for each in services)
    agents = [each for each in services if each.name.startswith(renderer.backend["switch_agent"])]
    assert [each.host for each in agents] == shape.machines

    renderer.write_cloud(tmp_path)
    for script in (tmp_path / "services").iterdir():
        subprocess.run(["bash", "-n", script], check=True)

    (tmp_path / "cloud.json").write_text(
        json.dumps({"public": "id", "extensions": [], "ovn": "25"})
    )
    renderer.write_tempest_conf(tmp_path, tmp_path)
    conf = configparser.ConfigParser()
    conf.read(tmp_path / "etc/tempest.conf")
    assert conf["service_available"].getboolean("cinder") == shape.diskless
    assert conf["compute"]["min_compute_nodes"] == str(hosts)
    assert conf["compute-feature-enabled"].getboolean("live_migration") == (hosts == 2)
    assert conf["unaddressed"]["forwarder_image_ref"] != conf["compute"]["image_ref"]


def settings(shape, file, number=1):
    conf = configparser.ConfigParser(interpolation=None)
    conf.read_string(render.Renderer(shape).etc(shape.machines[number - 1])[f"etc/{file}"])
    return conf


@pytest.mark.parametrize("production", [False, True])
def test_only_production_has_the_defaults_of_public_clouds(production):
    shape = Shape(hosts=2, production=production)
    nova = settings(shape, "nova/nova.conf")
    services = {each.name: each for each in render.Renderer(shape).services()}
    assert "port-security-default" in services["neutron-api"].after
    assert {
        "'default': False" in services["port-security-default"].once,
        not nova.getboolean("api", "enable_instance_password", fallback=True),
        nova.getint("DEFAULT", "shelved_offload_time", fallback=0) > 0,
    } == {production}


@pytest.mark.parametrize("diskless", [False, True])
def test_cinder_comes_only_with_diskless(diskless):
    shape = Shape(hosts=2, production=True, diskless=diskless)
    renderer = render.Renderer(shape)
    first, second = map(renderer.etc, shape.machines)
    assert {
        "cinder-volume" in [each.name for each in renderer.services()],
        "etc/cinder/cinder.conf" in first,
        ":8776 ssl" in first["etc/haproxy/haproxy.cfg"],
        "shared_filesystems" in second["etc/libvirt/qemu.conf"],
        "cinder" in settings(shape, "nova/nova.conf", 2),
    } == {diskless}


@pytest.mark.parametrize(
    "backend, firewall, trunks",
    [
        ("ovs", "openvswitch", True),
        ("ovs-hybrid", "iptables_hybrid", False),
        ("linuxbridge", "iptables", False),
    ],
)
def test_each_backend_has_its_firewall(backend, firewall, trunks):
    shape = Shape(backend, hosts=2)
    assert settings(shape, "neutron/agent.ini", 2)["securitygroup"]["firewall_driver"] == firewall
    plugins = settings(shape, ML2)["DEFAULT"]["service_plugins"]
    assert ("trunk" in plugins.split(",")) == trunks


@pytest.mark.parametrize("backend", render.BACKENDS)
def test_only_ovs_isolates_ports_and_counts_bandwidth(backend):
    shape = Shape(backend)
    files = "".join(render.Renderer(shape).etc(shape.machines[0]).values())
    lines = "isolate_vif = true", "qos,placement", "bandwidths = br-provider:"
    assert {line in files for line in lines} == {backend in ("ovs", "ovs-dvr")}


@pytest.mark.parametrize("backend", ["ovs", "ovs-dvr"])
def test_only_dvr_routes_on_each_host(backend):
    shape = Shape(backend, hosts=2)
    services = render.Renderer(shape).services()
    assert {
        "neutron-l3-agent.host2" in [each.name for each in services],
        settings(shape, "neutron/agent.ini", 2).getboolean("agent", "enable_distributed_routing"),
        settings(shape, ML2).getboolean("DEFAULT", "router_distributed"),
    } == {backend == "ovs-dvr"}


def test_the_lab_has_each_release_that_a_zuul_job_names():
    jobs = (Path(__file__).parent.parent / ".zuul.yaml").read_text()
    named = set(re.findall(r"override-checkout: \w+/(\S+)", jobs))
    assert named and named <= set(releases.NAMES)


def test_linuxbridge_has_two_hosts_on_its_release_and_no_open_vswitch():
    shape = Shape("linuxbridge", hosts=2)
    assert (shape.release, shape.why_impossible()) == ("2024.1", None)
    for service in render.Renderer(shape).services():
        assert not any(word in service.run + service.once for word in ("ovs", "taps")), service


def test_each_fault_is_whole():
    renderers = [render.Renderer(Shape(backend, production=True)) for backend in render.BACKENDS]
    daemons = {each.name for renderer in renderers for each in renderer.services() if each.run}
    for name in faults.FAULTS.sections():
        fault = faults.FAULTS[name]
        kinds = fault.keys() & {"path", "port", "once", "patch"}
        assert len(kinds) == 1 and fault.get("says"), name
        assert fault.get("restart", "keystone") in daemons, name
        if "patch" in fault:
            assert len(fault["patch"].splitlines()) == 2 and "restart" in fault, name
        else:
            subprocess.run(["sh", "-nc", fault[kinds.pop()]], check=True)


def test_a_signal_reaches_the_command_from_a_background_job_and_its_code_comes_back(tmp_path):
    command = "trap 'exit 2' INT; while sleep 0.1; do [ $sent ] || kill -TERM $PPID; sent=1; done"
    program = f"""
import os, signal, sys
from unaddressed_lab import tempest_run
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.default_int_handler)
sys.exit(tempest_run._call(["sh", "-c", {command!r}], os.environ))
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 2
