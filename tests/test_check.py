"""`unaddressed-tempest check`: its judgements over plain data, and the command with no cloud."""

import dataclasses
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from netaddr import IPNetwork

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.cli.check import accounts, api, judge, quotas
from unaddressed_tempest_plugin.cli.check.finding import ERROR, OK, SKIP, WARNING, Stop
from unaddressed_tempest_plugin.cli.check.quotas import Quota
from unaddressed_tempest_plugin.cloud.settings import Image, Settings

IMAGE = {"name": "tiny", "status": "active", "visibility": "public", "min_ram": 0, "min_disk": 0}
FLAVOR = {"name": "nano", "ram": 192, "disk": 1, "vcpus": 1, "os-flavor-access:is_public": True}
NETWORK = {"name": "public", "router:external": True, "shared": True, "subnets": ["s"]}
GUEST = Image("i", "f", "user", named=False)
FLOATING = Settings(
    prefix="tempest",
    endpoint=GUEST,
    forwarder=GUEST,
    ranges={"net1": IPNetwork("192.0.2.0/24"), "net2": IPNetwork("198.51.100.0/24")},
    management=IPNetwork("10.100.0.0/28"),
    external_network="n",
    ssh_network=None,
    ssh_ip_version=4,
    key_type="ecdsa",
    config_drive=True,
    build_timeout=1,
    ssh_timeout=1,
    traffic_timeout=1,
)
FIXED = dataclasses.replace(FLOATING, ssh_network="shared")


def levels(findings):
    return [finding.level for finding in findings]


def test_only_the_nat_tests_skip_is_an_error():
    reasons = {"m.A.test_1": "x", "m.A.test_2": "x", "m.B.test_3": None, claims.NAT_TEST: "y"}
    found = list(judge.skips(reasons))
    assert levels(found) == [SKIP, ERROR, OK]
    assert (found[0].text, found[0].tests) == ("2 tests will skip: x", "A (2)")


def test_missing_segments_is_named():
    (found,) = judge.extensions(["all"], set(judge.EXTENSIONS))
    assert found.level == ERROR
    assert "enable_service neutron-segments" in found.cure


def test_only_declared_extensions_are_missed():
    (found,) = judge.extensions(["trunk"], set())
    assert found.level == WARNING
    assert "declares trunk" in found.text


@pytest.mark.parametrize(
    ("found", "dynamic", "level", "text"),
    [
        (IMAGE, True, OK, "active"),
        (None, True, ERROR, "no image i"),
        (IMAGE | {"status": "queued"}, True, ERROR, "queued"),
        (IMAGE | {"visibility": "shared"}, True, ERROR, "new projects"),
        (IMAGE | {"visibility": "private"}, False, OK, "active"),
    ],
)
def test_image(found, dynamic, level, text):
    finding = judge.image("option", "i", found, dynamic)
    assert finding.level == level
    assert text in finding.text


def test_cirros_cannot_forward():
    cirros = IMAGE | {"name": "CirrOS-0.6.3"}
    assert not list(judge.forwarder("option", IMAGE, named=False))
    assert "will skip" in next(judge.forwarder("option", cirros, named=False)).text
    assert "will fail" in next(judge.forwarder("option", cirros, named=True)).text


@pytest.mark.parametrize(
    ("found", "image", "level"),
    [
        (FLAVOR, IMAGE | {"min_ram": 192, "virtual_size": 2**30}, OK),
        (None, IMAGE, ERROR),
        (FLAVOR | {"os-flavor-access:is_public": False}, IMAGE, ERROR),
        (FLAVOR, IMAGE | {"min_ram": 193}, ERROR),
        (FLAVOR, IMAGE | {"virtual_size": 2**30 + 1}, ERROR),
        (FLAVOR | {"disk": 0}, IMAGE | {"min_disk": 2}, OK),
    ],
)
def test_flavor(found, image, level):
    assert judge.flavor("option", "f", found, image, dynamic=True).level == level


@pytest.mark.parametrize(
    ("settings", "matches", "level"),
    [
        (FLOATING, [NETWORK], OK),
        (FLOATING, [], ERROR),
        (FLOATING, [NETWORK | {"router:external": False}], ERROR),
        (FLOATING, [NETWORK | {"subnets": []}], ERROR),
        (FIXED, [NETWORK | {"router:external": False}], OK),
        (FIXED, [NETWORK, NETWORK], ERROR),
        (FIXED, [NETWORK | {"shared": False}], ERROR),
        (FLOATING, [NETWORK | {"shared": False}], OK),
    ],
)
def test_network(settings, matches, level):
    assert judge.network(settings, matches, dynamic=True).level == level


@pytest.mark.parametrize(
    ("settings", "cidr", "wanted"),
    [
        (FLOATING, "172.24.4.0/24", []),
        (FLOATING, "::/0", []),
        (FLOATING, "10.0.0.0/8", [ERROR]),
        (FLOATING, "192.0.2.128/25", [WARNING]),
        (FIXED, "10.0.0.0/8", []),
        (FIXED, "192.0.2.128/25", [ERROR]),
    ],
)
def test_overlaps(settings, cidr, wanted):
    assert levels(judge.overlaps(settings, [cidr])) == wanted


@pytest.mark.parametrize(
    ("changed", "floating", "project", "level", "cure"),
    [
        ({}, True, "p", OK, ""),
        ({"ram": Quota(896, 0)}, True, "p", OK, ""),
        ({"ram": Quota(895, 0)}, True, None, ERROR, "--ram 896 --default"),
        ({"floatingip": Quota(4, 2)}, True, "p", ERROR, "--floating-ips 5 p"),
        ({"router": Quota(0, 0)}, True, None, ERROR, "quota_router = 1"),
        ({"router": Quota(0, 1), "network": Quota(2, 0)}, False, "p", OK, ""),
        ({"port": None}, True, "p", WARNING, "port 11"),
    ],
)
def test_quotas(changed, floating, project, level, cure):
    needs = quotas.needed([FLAVOR, FLAVOR, FLAVOR | {"ram": 512}], floating)
    limits = dict.fromkeys(needs, Quota(-1, 50)) | changed
    (found,) = quotas.judge(needs, {name: q for name, q in limits.items() if q}, project)
    assert found.level == level
    assert cure in found.cure


def test_only_plain_members_are_checked():
    member = {"project_name": "p", "roles": ["member"]}
    others = [member | {"roles": ["member", "boss"]}, member | {"types": ["admin"]}]
    others += [member | {"roles": ["reader"]}, {"system": "all", "roles": ["member"]}]
    assert accounts.members([*others, member], "boss") == [member]


def test_gives_up_on_silence(monkeypatch):
    monkeypatch.setattr(api, "PATIENCE", 1)
    ours, theirs = socket.socketpair()
    with ours, theirs, pytest.raises(Stop) as stop:
        ours.settimeout(5)
        api._ask("network", lambda: ours.recv(1))
    assert "no answer in 1 s" in stop.value.finding.text


ADMIN = "[auth]\nadmin_username = a\nadmin_project_name = a\nadmin_password = "
ACCOUNTS = "[auth]\nuse_dynamic_credentials = false\ntest_accounts_file = accounts.yaml"


@pytest.mark.parametrize(
    ("text", "code", "named"),
    [
        (None, 2, ["--config-file"]),
        ("[auth]\nadmin_password s3cret", 2, ["tempest.conf:2:"]),
        (f"{ADMIN}x$s3cret", 2, ["$$"]),
        ("[unaddressed]\nconnectivity = l4", 2, ["connectivity", "l4"]),
        (ACCOUNTS, 1, ["accounts.yaml is not a YAML list", "image_ref is not set"]),
        (
            f"{ADMIN}s3cret\n[DEFAULT]\nlog_file = x.log\n[unaddressed]\nnet1_cidr = 192.0.2/33",
            1,
            ["net1_cidr", "identity service cannot be used", "refused", "uri_v3"],
        ),
    ],
    ids=["no file", "bad line", "dollar", "bad value", "bad accounts", "bad range, no cloud"],
)
def test_command_names_the_cause_and_leaves_no_secret_or_litter(text, code, named, tmp_path):
    (tmp_path / "accounts.yaml").write_text("- password: *s3cret")
    with socket.socket() as deaf:  # ours, and not listening
        deaf.bind(("127.0.0.1", 0))
        if text:
            uri = f"http://127.0.0.1:{deaf.getsockname()[1]}/v3"
            (tmp_path / "tempest.conf").write_text(f"{text}\n[identity]\nuri_v3 = {uri}\n")
        before = set(os.listdir(tmp_path))
        command = Path(sys.executable).with_name("unaddressed-tempest")
        done = subprocess.run(
            [command, "check", "--config-file", "tempest.conf"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    output = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == code
    assert [words for words in named if words not in output] == []
    assert "s3cret" not in output
    assert "Traceback" not in output
    assert set(os.listdir(tmp_path)) == before
