# SPDX-License-Identifier: Apache-2.0
"""`unaddressed-tempest check`: its findings from plain data."""

from dataclasses import replace

import pytest

from tests.cloud_stubs import SETTINGS
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario import test_appliance, test_nat
from unaddressed_tools import require, resources
from unaddressed_tools.check import accounts, extensions, guests, quotas, targeting, workers
from unaddressed_tools.check.finding import ERROR, OK, SKIP, WARNING
from unaddressed_tools.resources import Quota

IMAGE = resources.Image("i", "tiny", visibility="public")
FLAVOR = resources.Flavor("f", "nano", ram=192, disk=1)
NETWORK = resources.Network(
    "n", "public", subnet_ids=["s"], is_shared=True, is_router_external=True
)
FLOATING = SETTINGS
FIXED = replace(FLOATING, ssh_network="shared")


def needed(flavors, floating=True, template=()):
    servers = [*map(quotas.Server, flavors)]
    return quotas.needed(test_nat.NatTest.size, servers, FLOATING if floating else FIXED, template)


def levels(findings):
    return [finding.level for finding in findings]


def test_only_the_nat_tests_skip_is_an_error():
    reasons = {"m.A.test_1": "x", "m.A.test_2": "x", "m.B.test_3": None, require.NAT_TEST: "y"}
    found = list(extensions.skips(reasons))
    assert levels(found) == [SKIP, ERROR, OK]
    assert (found[0].text, found[0].tests) == ("2 tests will skip: x", "A (2)")


def test_missing_segments_is_named():
    (found,) = extensions.findings(["all"], set(extensions.EXTENSIONS), [])
    assert found.level == ERROR
    for switch in (
        "enable_service neutron-segments",
        "enable_neutron_segments",
        "neutron_plugin_base",
    ):
        assert switch in found.fix


def test_only_declared_extensions_are_missed():
    (found,) = extensions.findings(["trunk"], set(), [])
    assert found.level == WARNING
    assert "declares trunk" in found.text


def test_vlan_transparency_has_advice_for_each_driver_and_release():
    (found,) = extensions.findings(["vlan-transparent"], set(), [])
    assert "openvswitch cannot" in found.fix
    assert "before 2025.2, set [DEFAULT] vlan_transparent = true" in found.fix


@pytest.mark.parametrize(
    ("found", "dynamic", "level", "text"),
    [
        (IMAGE, True, OK, "active"),
        (None, True, ERROR, "no image i"),
        (replace(IMAGE, status="queued"), True, ERROR, "queued"),
        (replace(IMAGE, visibility="shared"), True, ERROR, "new projects"),
        (replace(IMAGE, visibility="private"), False, OK, "active"),
    ],
)
def test_image(found, dynamic, level, text):
    finding = guests.check_image("option", "i", found, dynamic)
    assert finding.level == level
    assert text in finding.text


@pytest.mark.parametrize(
    ("found", "image", "level"),
    [
        (FLAVOR, replace(IMAGE, min_ram=192, virtual_size=2**30), OK),
        (None, IMAGE, ERROR),
        (replace(FLAVOR, is_public=False), IMAGE, ERROR),
        (FLAVOR, replace(IMAGE, min_ram=193), ERROR),
        (FLAVOR, replace(IMAGE, virtual_size=2**30 + 1), ERROR),
        (replace(FLAVOR, disk=0), IMAGE, ERROR),
    ],
)
def test_flavor(found, image, level):
    assert (
        guests.check_flavor(
            "option", "f", found, image, dynamic=True, member=True, volumes=False
        ).level
        == level
    )


@pytest.mark.parametrize(
    ("settings", "matches", "level"),
    [
        (FLOATING, [NETWORK], OK),
        (FLOATING, [], ERROR),
        (FLOATING, [replace(NETWORK, is_router_external=False)], ERROR),
        (FLOATING, [replace(NETWORK, subnet_ids=[])], ERROR),
        (FIXED, [replace(NETWORK, is_router_external=False)], OK),
        (FIXED, [NETWORK, NETWORK], ERROR),
        (FIXED, [replace(NETWORK, is_shared=False)], ERROR),
        (FLOATING, [replace(NETWORK, is_shared=False)], OK),
    ],
)
def test_network(settings, matches, level):
    assert targeting.ssh_network(settings, matches, dynamic=True).level == level


@pytest.mark.parametrize(
    ("settings", "cidr", "wanted"),
    [
        (FLOATING, "172.24.4.0/24", []),
        (FLOATING, "::/0", []),
        (FLOATING, "198.0.0.0/11", [ERROR]),
        (FLOATING, "192.0.2.128/25", [WARNING]),
        (FIXED, "198.0.0.0/11", []),
        (FIXED, "192.0.2.128/25", [ERROR]),
    ],
)
def test_overlaps(settings, cidr, wanted):
    assert levels(targeting.overlaps(settings, [cidr])) == wanted


@pytest.mark.parametrize(
    ("changed", "floating", "project", "level", "fix"),
    [
        ({}, True, "p", OK, ""),
        ({"ram": Quota(896, 0)}, True, "p", OK, ""),
        ({"ram": Quota(895, 0)}, True, None, ERROR, "--ram 896 --default"),
        ({"floatingip": Quota(4, 2)}, True, "p", ERROR, "--floating-ips 5 p"),
        ({"router": Quota(0, 0)}, True, None, ERROR, "quota_router = 1"),
        ({"router": Quota(0, 1), "network": Quota(3, 0)}, False, "p", OK, ""),
        ({"port": None}, True, "p", WARNING, "port 14"),
    ],
)
def test_quotas(changed, floating, project, level, fix):
    taken = needed([FLAVOR, FLAVOR, replace(FLAVOR, ram=512)], floating)
    limits = dict.fromkeys(taken, Quota(-1, 50)) | changed
    (found,) = quotas.findings(
        taken, {name: q for name, q in limits.items() if q}, project, admin=True
    )
    assert found.level == level
    assert fix in found.fix


def test_only_plain_members_are_checked():
    member = {"project_name": "p", "roles": ["member"]}
    others = [member | {"roles": ["member", "boss"]}, member | {"types": ["admin"]}]
    others += [member | {"roles": ["reader"]}, {"system": "all", "roles": ["member"]}]
    assert [each for each in [*others, member] if accounts.is_member(each, "boss")] == [member]


def test_a_member_is_not_told_to_set_a_quota():
    (found,) = quotas.findings({"instances": 3}, {"instances": Quota(2, 0)}, "p", admin=False)
    assert found.fix == "free some, or ask the cloud's operator to raise it to 3"


@pytest.mark.parametrize(
    ("wanted", "offered", "used"),
    [("b", "ab", "b"), ("", "a", "a"), ("", "ab", None), ("B", "ab", None), ("b", "a", None)],
)
def test_region(wanted, offered, used):
    if used:
        assert targeting.region("option", wanted, list(offered)) == used
    else:
        with pytest.raises(BadInput, match="choose one of: a"):
            targeting.region("option", wanted, list(offered))


@pytest.mark.parametrize(
    ("present", "said", "unsaid"),
    [
        ({"ip_allocation"}, "Neutron has it, so add ip_allocation", "segments"),
        (set(), "add segments to Neutron", "Neutron has it"),
        (None, "could not be asked", "Neutron has it"),
    ],
)
def test_an_undeclared_extension_gets_the_cure_that_applies(present, said, unsaid):
    (found,) = extensions.skips({require.NAT_TEST: needs.Undeclared("ip_allocation")}, present)
    assert said in found.fix
    assert unsaid not in found.fix


@pytest.mark.parametrize("declared", [["all"], ["ip_allocation"]])
def test_floating_ips_need_the_router_extension(declared):
    present = {"ip_allocation", *extensions.EXTENSIONS} - {"router"}
    _, found = extensions.findings(declared, present, used=["router"])
    assert found.level == ERROR
    assert "connect_method = fixed" in found.fix


def test_an_admin_may_boot_a_flavor_with_no_disk():
    flavor, image = replace(FLAVOR, disk=0), replace(IMAGE, min_disk=2)
    assert (
        guests.check_flavor(
            "option", "f", flavor, image, dynamic=False, member=False, volumes=False
        ).level
        == OK
    )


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
    taken = needed([FLAVOR] * 3, floating=True)
    found = dict.fromkeys(taken, Quota(-1, 0))
    found |= {"security_group": groups, "security_group_rule": rules}
    assert levels(quotas.findings(taken, quotas.with_default_group(found, []), "p", True)) == wanted


def test_the_rule_template_counts():
    template = [{"used_in_default_sg": True, "used_in_non_default_sg": n < 3} for n in range(5)]
    assert needed([], True, template=template)["security_group_rule"] == 9
    fresh = dict.fromkeys(quotas.NEW_PROJECT_USES, Quota(20, 0))
    assert quotas.with_default_group(fresh, template)["security_group_rule"].used == 5


def test_the_core_takes_what_the_docs_say():
    names = "instances", "network", "subnet", "router", "port", "floatingip", "security_group_rule"
    assert [*map(needed([]).get, names)] == [3, 4, 3, 1, 14, 3, 7]
    assert [*map(needed([], floating=False).get, names)] == [3, 3, 2, 0, 12, 0, 7]


def test_a_class_that_never_logs_in_takes_nothing_for_ssh():
    taken = quotas.needed(needs.Size(endpoints=1, networks=1, ports=1), [], FLOATING, ssh=False)
    assert [*map(taken.get, ("network", "port", "floatingip", "security_group"))] == [1, 2, 0, 1]


@pytest.mark.parametrize(
    ("servers", "core", "everything"),
    [(3, 1, 1), (10, 3, 2), (12, 3, 3), (-1, 3, 3), (None, 1, 1)],
)
def test_a_members_workers_stay_within_the_quota(servers, core, everything):
    nat = needed([FLAVOR] * 3)
    found = {name: Quota(-1, 9) for name in nat if name != "instances"}
    found |= {"instances": Quota(servers, 0)} if servers else {}
    largest = quotas.needed(test_appliance.ApplianceTest.size, [], FLOATING)
    rooms = [quotas.room(each, found) for each in (nat, largest)]
    assert [workers.choose(None, {"the quota": room}) for room in rooms] == [core, everything]


@pytest.mark.parametrize(
    ("members", "admins", "held", "wanted"),
    [
        ("abL", "", "primary", 2),
        ("a", "", "primary", 1),
        ("abcd", "", "alt", 3),
        ("abcd", "", "alt alt alt", 2),
        ("abcd", "xL", "admin admin", 1),
        ("abcd", "x", "admin", 4),
    ],
)
def test_workers_stay_within_the_free_accounts(tmp_path, members, admins, held, wanted):
    """Each letter is an account. L is locked."""
    (tmp_path / "L").touch()
    both = ([accounts.Account({}, "", tmp_path / n) for n in each] for each in (members, admins))
    assert workers.tightest(workers.by_accounts(*both, held.split()), 4)[1] == wanted


def test_workers_that_were_asked_for():
    assert [workers.choose(asked, {}) for asked in (None, 8)] == [3, 8]
    with pytest.raises(BadInput, match="--workers 2: the quota has room for 1 worker"):
        workers.choose(2, {"the quota": 1})


def test_more_workers_than_the_tightest_limit():
    limits = {"the accounts file": 4, "the quota": 2}
    assert not list(workers.findings(2, limits))
    (found,) = workers.findings(3, limits)
    assert "the quota" in found.text
    assert "--concurrency 2" in found.condition


def test_a_lock_is_an_error_only_if_no_member_is_free(tmp_path):
    locked, free = (accounts.Account({}, name, tmp_path / name) for name in "ab")
    locked.lock.touch()
    assert levels(workers.locks([locked], [])) == [ERROR]
    assert levels(workers.locks([locked, free], [])) == [WARNING]
    assert levels(workers.locks([free], [locked])) == [WARNING]


def test_an_older_tempest_takes_an_account_with_no_roles():
    plain, admin = {"project_name": "p"}, {"project_name": "p", "types": ["admin"]}
    assert [accounts.is_member(each, "admin", False) for each in (plain, admin)] == [True, False]
    assert not accounts.is_member(plain, "admin")


@pytest.mark.parametrize(
    ("zones", "level", "text"),
    [
        ({"a": True}, OK, "available"),
        ({"a": False, "b": True}, ERROR, "no working host"),
        ({"b": True}, ERROR, "no zone a"),
        ({}, WARNING, "not checked"),
    ],
)
def test_zone(zones, level, text):
    found = targeting.zone("option", "a", zones)
    assert found.level == level
    assert text in found.text


def test_the_floating_subnet_is_on_the_external_network():
    for subnet, level in ("s", OK), ("t", ERROR):
        settings = replace(FLOATING, external_subnet=subnet)
        assert targeting.ssh_network(settings, [NETWORK], dynamic=True).level == level


VLAN = replace(NETWORK, project_id="theirs", is_port_security_enabled=True)


@pytest.mark.parametrize(
    ("matches", "project", "member", "level"),
    [
        ([], "theirs", True, ERROR),
        ([VLAN, VLAN], "theirs", True, ERROR),
        ([replace(VLAN, is_shared=False)], "theirs", True, OK),
        ([replace(VLAN, is_shared=False)], None, False, ERROR),
        ([VLAN], "ours", True, ERROR),
        ([VLAN], "ours", False, OK),
        ([replace(VLAN, is_port_security_enabled=False)], None, True, OK),
    ],
)
def test_existing_network(matches, project, member, level):
    assert targeting.existing_network("option", "vlan", matches, project, member).level == level


def test_a_required_claim_needs_one_test_that_can_run():
    assert extensions.required("N7", {"a": "one host", "b": None}, None).level == "ok"
    refused = extensions.required("N7", {"a": "one host", "b": "no trunk"}, None)
    assert (refused.level, refused.text[-10:]) == ("ERROR", ": one host")


@pytest.mark.parametrize(
    ("free_ips", "has_router", "wanted"), [(1, True, [OK]), (0, True, [ERROR]), (1, False, [ERROR])]
)
def test_one_floating_ip_and_the_projects_router_are_enough(free_ips, has_router, wanted):
    taken = needed([FLAVOR] * 3)
    found = dict.fromkeys(taken, Quota(-1, 0))
    found |= {"floatingip": Quota(1 + free_ips, 1), "router": Quota(1, 1)}
    assert levels(quotas.findings(quotas.at_least(taken, has_router), found, "p", False)) == wanted
    assert workers.choose(None, {"the quota": quotas.room(taken, found)}) == 1


def test_a_flavor_with_no_disk_boots_from_a_volume_that_takes_quota():
    flavor = replace(FLAVOR, disk=0)
    said = guests.check_flavor(
        "option", "f", flavor, IMAGE, dynamic=False, member=True, volumes=True
    )
    assert (said.level, said.text[-19:]) == (OK, "boots from a volume")
    servers = [quotas.Server(FLAVOR), quotas.Server(flavor, 3), quotas.Server(flavor, 3)]
    taken = quotas.needed(test_nat.NatTest.size, servers, FLOATING)
    found = dict.fromkeys(taken, Quota(-1, 0)) | {"volumes": Quota(2, 0), "gigabytes": Quota(9, 4)}
    (short,) = quotas.findings(taken, found, "p", admin=True)
    assert "--gigabytes 10 p" in short.fix


def test_a_required_claim_needs_each_of_its_parts(monkeypatch):
    monkeypatch.setattr(extensions.claims, "parts", lambda _: {"A10": ["a", "b"]})
    assert extensions.required("A10", {"a": None, "b": None}, None).level == OK
    assert extensions.required("A10", {"a": None, "b": "no pairs"}, None).level == ERROR
