"""`unaddressed-tempest check`: its judgements over plain data."""

import dataclasses
import socket

import pytest
from netaddr import IPNetwork

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.cli.check import accounts, aims, api, concurrency, judge, quotas
from unaddressed_tempest_plugin.cli.check.finding import ERROR, OK, SKIP, WARNING, Stop
from unaddressed_tempest_plugin.cli.check.quotas import Quota
from unaddressed_tempest_plugin.cloud.settings import Image, Settings
from unaddressed_tempest_plugin.tests import needs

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
    assert "enable_service neutron-segments" in found.fix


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
        (FLAVOR | {"disk": 0}, IMAGE, ERROR),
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
    ("changed", "floating", "project", "level", "fix"),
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
def test_quotas(changed, floating, project, level, fix):
    taken = quotas.needed([FLAVOR, FLAVOR, FLAVOR | {"ram": 512}], floating)
    limits = dict.fromkeys(taken, Quota(-1, 50)) | changed
    (found,) = quotas.judge(taken, {name: q for name, q in limits.items() if q}, project)
    assert found.level == level
    assert fix in found.fix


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


@pytest.mark.parametrize(
    ("present", "said", "unsaid"),
    [
        ({"ip_allocation"}, "Neutron has it, so add ip_allocation", "segments"),
        (set(), "add segments to service_plugins", "Neutron has it"),
        (None, "could not be asked", "Neutron has it"),
    ],
)
def test_an_undeclared_extension_gets_the_cure_that_applies(present, said, unsaid):
    (found,) = judge.skips({claims.NAT_TEST: needs.UNDECLARED + "ip_allocation"}, present)
    assert said in found.fix
    assert unsaid not in found.fix


@pytest.mark.parametrize("declared", [["all"], ["ip_allocation"]])
def test_floating_ips_need_the_router_extension(declared):
    present = {"ip_allocation", *judge.EXTENSIONS} - {"router"}
    _, found = judge.extensions(declared, present, used=["router"])
    assert found.level == ERROR
    assert "connect_method = fixed" in found.fix


def test_an_admin_may_boot_a_flavor_with_no_disk():
    flavor, image = FLAVOR | {"disk": 0}, IMAGE | {"min_disk": 2}
    assert judge.flavor("option", "f", flavor, image, dynamic=False, member=False).level == OK


@pytest.mark.parametrize(
    ("groups", "rules", "wanted"),
    [
        (Quota(2, 0), Quota(11, 0), [ERROR]),
        (Quota(3, 0), Quota(10, 0), [ERROR]),
        (Quota(3, 0), Quota(11, 0), [OK]),
        (Quota(3, 1), Quota(11, 4), [OK]),
    ],
)
def test_the_default_group_counts_once(groups, rules, wanted):
    taken = quotas.needed([FLAVOR] * 3, floating=True)
    found = dict.fromkeys(taken, Quota(-1, 0))
    found |= {"security_group": groups, "security_group_rule": rules}
    assert levels(quotas.judge(taken, quotas.with_default_group(found), "p")) == wanted


def test_the_rule_template_counts():
    template = [{"used_in_default_sg": True, "used_in_non_default_sg": n < 3} for n in range(5)]
    assert quotas.needed([], True, template=template)["security_group_rule"] == 9
    fresh = dict.fromkeys(quotas.NEW_PROJECT_USES, Quota(20, 0))
    assert quotas.with_default_group(fresh, template)["security_group_rule"].used == 5


def test_what_is_not_made_takes_no_quota():
    taken = quotas.needed([], floating=False, own_networks=False, ssh_group=False)
    assert (taken["network"], taken["subnet"], taken["security_group"]) == (0, 0, 1)


def test_room():
    taken = {"instances": 3, "router": 0, "port": 11}
    assert quotas.room(taken, {"instances": Quota(10, 2), "router": Quota(0, 0)}) == 2
    assert quotas.room(taken, {"port": Quota(-1, 9)}) is None


def test_more_workers_than_the_tightest_limit():
    limits = {"the accounts file": 4, "the quota": 2}
    assert not list(concurrency.judge(2, limits))
    (found,) = concurrency.judge(3, limits)
    assert "the quota" in found.text
    assert "--concurrency 2" in found.condition


def test_a_lock_is_an_error_only_if_no_member_is_free(tmp_path):
    locked, free = (accounts.Account(None, name, False, tmp_path / name) for name in "ab")
    locked.lock.touch()
    assert levels(concurrency.locks([locked], [])) == [ERROR]
    assert levels(concurrency.locks([locked, free], [])) == [WARNING]
    assert levels(concurrency.locks([free], [locked])) == [WARNING]


def test_an_older_tempest_takes_an_account_with_no_roles():
    plain, admin = {"project_name": "p"}, {"project_name": "p", "types": ["admin"]}
    assert accounts.members([plain, admin], "admin", needs_role=False) == [plain]
    assert accounts.members([plain, admin], "admin", needs_role=True) == []


@pytest.mark.parametrize(
    ("zones", "level", "text"),
    [
        ({"a": True}, OK, "available"),
        ({"a": False, "b": True}, ERROR, "no working host"),
        ({"b": True}, ERROR, "no zone a"),
        (None, WARNING, "not checked"),
    ],
)
def test_zone(zones, level, text):
    found = aims.zone("option", "a", zones)
    assert found.level == level
    assert text in found.text


def test_the_floating_subnet_is_on_the_external_network():
    assert levels(aims.floating_subnet("s", NETWORK)) == []
    assert levels(aims.floating_subnet("t", NETWORK)) == [ERROR]


VLAN = NETWORK | {"project_id": "theirs", "port_security_enabled": True}


@pytest.mark.parametrize(
    ("matches", "project", "member", "level"),
    [
        ([], "theirs", True, ERROR),
        ([VLAN, VLAN], "theirs", True, ERROR),
        ([VLAN | {"shared": False}], "theirs", True, OK),
        ([VLAN | {"shared": False}], None, False, ERROR),
        ([VLAN], "ours", True, ERROR),
        ([VLAN], "ours", False, OK),
        ([VLAN | {"port_security_enabled": False}], None, True, OK),
    ],
)
def test_existing_network(matches, project, member, level):
    assert aims.existing_network("option", "vlan", matches, project, member).level == level
