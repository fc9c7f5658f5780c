# SPDX-License-Identifier: Apache-2.0
"""What `run` chooses from plain facts, and what its flags mean."""

import argparse
import struct
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from keystoneauth1 import access, fixture

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import advice
from unaddressed_tools.facts import Facts
from unaddressed_tools.main import parser
from unaddressed_tools.report import command as report
from unaddressed_tools.resources import Flavor, Image, Network
from unaddressed_tools.run import arguments, choose, flags, plan, selection, upload

SMALL = Image("i", "small", visibility="public", size=28 * 2**20, os_distro="Debian")
STOCK = Image("j", "stock", size=400 * 2**20, virtual_size=3 * 2**30 + 1, os_admin_user="cloud")


def thing(id, **fields):
    return Image(id, **{"name": id, **fields})


def flavor(id, ram, disk, **fields):
    return Flavor(id, id, ram, disk, **fields)


def network(id, **fields):
    return Network(id, id, **{"is_router_external": True, "subnet_ids": ["s"]} | fields)


def typed(flags):
    parsed = parser().parse_args(["run", *flags.split()], argparse.Namespace(for_tempest=[]))
    return arguments.Arguments(parsed, report.Options(require=parsed.require))


def cloud(role="member", storage=None):
    return SimpleNamespace(
        token=SimpleNamespace(project_domain_name="Ours", project_id="p"),
        admin_role=None if role == "member" else role,
        images=lambda **_: [SMALL, STOCK],
        flavors=lambda: FLAVORS,
        networks=lambda **_: [network("public")],
        extensions=lambda: {"port-security"},
        microversion=lambda: "2.96",
        hosts=lambda zone: [*"abcde"],
        block_storage=lambda: storage,
    )


def chosen(flags, role="member", storage=None):
    with mock.patch.object(plan.conf, "get", (args := typed(flags)).options.get):
        return plan.for_cloud(args, cloud(role, storage), None)


FLAVORS = [
    flavor("large", 4096, 40),
    flavor("diskless", 256, 0),
    flavor("gpu", 256, 1, extra_specs={"resources:VGPU": "1"}),
    flavor("private", 256, 1, is_public=False),
    flavor("retired", 256, 1, is_disabled=True),
    flavor("nano", 128, 1),
    flavor("tiny", 512, 1),
    flavor("cramped", 1024, 3),
    flavor("small", 2048, 20),
]


@pytest.mark.parametrize(("needs", "wanted"), [(SMALL, "tiny"), (STOCK, "small")])
def test_the_smallest_ordinary_flavor_that_suits_the_image(needs, wanted):
    assert choose.flavor(FLAVORS, needs).id == wanted


def test_no_flavor_fits():
    with pytest.raises(BadInput, match=r"4 GB of disk.*--flavor"):
        choose.flavor([flavor("tiny", 512, 1)], STOCK)


def test_a_resize_grows_and_never_shrinks_the_disk():
    first = flavor("first", 512, 10)
    assert choose.larger_flavor([first, *FLAVORS], SMALL, first).id == "small"
    assert choose.larger_flavor([first, flavor("twin", 512, 10)], SMALL, first) is None


@pytest.mark.parametrize(
    ("found", "in_use"),
    [
        ([network("empty", subnet_ids=[]), network("wanted")], []),
        ([network("other"), network("wanted", is_default=True)], ["other"]),
        ([network("other"), network("wanted")], ["wanted"]),
    ],
)
def test_the_external_network(found, in_use):
    assert choose.external_network(found, in_use).id == "wanted"


def test_nothing_ambiguous_is_guessed():
    with pytest.raises(BadInput, match=r"--external-network. This project sees: a, b"):
        choose.external_network([network("a"), network("b")], [])
    with pytest.raises(BadInput, match="--image NAME"):
        choose.image([thing("a", status="active"), thing("b", status="active")])
    with pytest.raises(BadInput, match="their ids: 1, 2"):
        choose.named("--image", "twin", [thing("1", name="twin"), thing("2", name="twin")])
    with pytest.raises(BadInput, match="--ssh-user"):
        choose.ssh_user(thing("a", os_distro="plan9"))


def test_an_id_outranks_a_name():
    assert choose.named("--flavor", "1", [thing("2", name="1"), thing("1", name="x")]).name == "x"


def test_an_image_file_is_known_by_its_content(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "oslo_utils.imageutils.format_inspector", None)  # as in 2024.1
    path = tmp_path / "disk.img"
    path.write_bytes(struct.pack(">4sI16xQ480x", b"QFI\xfb", 3, 5 * 2**30))
    assert (upload.read(path).disk_format, upload.read(path).image.disk) == ("qcow2", 5)
    path.write_bytes(bytes(510) + b"\x55\xaa" + bytes(2**20))
    assert upload.read(path).disk_format == "raw"
    path.write_bytes(b"\xfd7zXZ")
    with pytest.raises(BadInput, match="Unpack it"):
        upload.read(path)


@pytest.mark.parametrize(
    ("flags", "role", "dynamic", "hosts", "user"),
    [
        ("--image small", "member", False, 1, "debian"),
        ("--image small --hosts 2 --ssh-user me", "member", False, 2, "me"),
        ("--image small", "Admin", True, 5, "debian"),
        ("--image small --no-new-projects", "admin", False, 5, "debian"),
        ("--image small --flavor private", "admin", False, 5, "debian"),
        ("--image small --resize-flavor private", "admin", False, 5, "debian"),
        ("--image small --appliance-image stock", "admin", False, 5, "debian"),
        ("--image small --forwarder-image stock", "admin", False, 5, "debian"),
        ("--forwarder-image small --ssh-user me", "admin", True, 5, "me"),
        ("--image stock", "admin", False, 5, "cloud"),
    ],
)
def test_only_an_admin_with_public_things_gets_new_projects(flags, role, dynamic, hosts, user):
    names = "auth.use_dynamic_credentials", "compute.min_compute_nodes", "validation.image_ssh_user"
    assert [*map(chosen(flags, role).get, names)] == [dynamic, hosts, user]


def test_a_cloud_without_ip_allocation_is_an_error_and_no_skip():
    declared = chosen("--image small")["network-feature-enabled.api_extensions"]
    assert declared == "ip_allocation,port-security"


@pytest.mark.parametrize(
    ("flags", "said"),
    [("--new-projects", "admin role"), ("--flavor large --with resize", "no larger flavor")],
)
def test_what_the_cloud_cannot_give_is_refused(flags, said):
    with pytest.raises(BadInput, match=said):
        chosen(f"--image small {flags}")


def test_flags_for_tempest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("list").touch()
    picked = selection.read(["--load-list", "list", "--serial"])
    assert (picked.picks_tests, picked.workers) == (True, 1)
    assert picked.flags(1)[-1] == f"--load-list={tmp_path}/list"
    fewer = selection.read(["--exclude-regex", "slow"])
    assert not fewer.picks_tests
    assert fewer.flags(2, "all", "core")[2:] == ["--regex=all", "--exclude-regex=slow|core"]
    with pytest.raises(BadInput, match="not a regular expression"):
        selection.read(["--regex", "("])


def test_flags_become_options():
    flags = "--zone east --with Live-Migration --max-microversion v2.79 --set Default.debug=true"
    assert typed(flags).options == {
        "unaddressed.availability_zone": "east",
        "compute-feature-enabled.live_migration": True,
        "compute.max_microversion": "2.79",
        "DEFAULT.debug": "true",
    }


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--forwarder-ssh-user me", "needs --forwarder-image"),
        ("--with pause --without pause", "Give it once"),
        ("--ssh-network a --external-network b", "not both"),
        ("--write-config d --config-file tempest.conf", "edit that file"),
    ],
)
def test_flags_that_conflict(flags, said):
    with pytest.raises(BadInput, match=said):
        typed(flags)


def test_a_required_n7_assumes_two_hosts_only_where_none_are_counted():
    assert chosen("--image small --require appliance")["compute.min_compute_nodes"] == 2
    assert chosen("--image small --require A1")["compute.min_compute_nodes"] == 1
    assert chosen("--image small --require N7 --hosts 1")["compute.min_compute_nodes"] == 1


def test_what_is_required_beyond_the_core():
    assert typed("--require n1,a2 --require A2").required == ["A2"]
    appliance = ["A1", "A2", "A3", "A4", "A5", "A6", "A8", "A9", "A10", "N7"]
    assert typed("--require Appliance").required == appliance


def test_each_image_gets_its_own_flavor():
    options = chosen("--image small --forwarder-image stock --appliance-image stock")
    assert [*map(options.get, plan.ENDPOINT)] == ["i", "debian", "tiny"]
    assert [*map(options.get, plan.FORWARDER)] == ["j", "cloud", "small"]
    assert [options[f"unaddressed.appliance_{n}_ref"] for n in ("image", "flavor")] == [
        "j",
        "small",
    ]


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("", {}),
        ("--ssh-user me", {"ssh_user": "me"}),
        ("--flavor nano", {"flavor_ref": "nano"}),
        (
            "--image stock",
            {
                "image_ref": "j",
                "ssh_user": "cloud",
                "flavor_ref": "small",
                "flavor_ref_alt": "large",
            },
        ),
    ],
)
def test_a_config_file_stands_but_for_what_the_flags_name(monkeypatch, flags, wanted):
    changed = {}
    monkeypatch.setattr(plan.conf, "override", changed.update)
    monkeypatch.setattr(plan.accounts, "with_projects", lambda: ["account"])
    monkeypatch.setattr(plan.credentials, "log_in_as", str)
    monkeypatch.setattr(plan, "Facts", lambda _: cloud())
    monkeypatch.setattr(plan, "config", mock.Mock(**{"CONF.service_available.cinder": False}))
    plan.override_config_file(typed(f"--config-file f {flags}"), None)
    assert changed == {f"unaddressed.forwarder_{name}": value for name, value in wanted.items()}


@pytest.mark.parametrize("defaults", [False, True])
def test_each_service_is_asked_for_its_quotas(defaults):
    answers = {
        "compute /os-quota-sets/p/detail": {"quota_set": {"ram": {"limit": 9, "in_use": 1}}},
        "compute /os-quota-sets/p/defaults": {"quota_set": {"id": "p", "ram": 9}},
        "network /quotas/p/details": {"quota": {"port": {"limit": 9, "used": 1}}},
        "network /quotas/p/default": {"quota": {"port": 9}},
        "block_storage /os-quota-sets/p?usage=true": {
            "quota_set": {"id": "p", "volumes": {"limit": 9, "in_use": 1}}
        },
        "block_storage /os-quota-sets/p/defaults": {"quota_set": {"volumes": 9}},
    }
    facts = SimpleNamespace(token=cloud().token, _get=lambda *asked: answers[" ".join(asked)])
    wanted = dict.fromkeys(["ram", "port", "volumes"], (9, 0 if defaults else 1))
    assert Facts.quotas(facts, defaults, volumes=True) == wanted


def test_services_are_repeated_or_listed():
    options = typed("--appliance-pass icmp,tcp/80 --appliance-pass udp/53").options
    assert options == {"unaddressed.appliance_passes": "icmp,tcp/80,udp/53"}


@pytest.mark.parametrize("limit", ["nan", "-1", "100M", "1,000"])
def test_a_limit_is_a_plain_number(limit):
    with pytest.raises(SystemExit):
        typed(f"--min-throughput={limit}")


def test_a_flavor_with_no_disk_needs_block_storage(capsys):
    names = "compute.flavor_ref", "service_available.cinder", "volume.catalog_type", "volume.region"
    assert [*map(chosen("--image small").get, names)] == ["tiny", False, None, None]
    options = chosen("--image small", storage=("volumev3", "public", "east"))
    assert [*map(options.get, names)] == ["diskless", True, "volumev3", "east"]
    assert "diskless: 256 MB, boots from a volume" in capsys.readouterr().out
    assert choose.flavor([flavor("a", 512, 0), flavor("b", 512, 9)], SMALL, volumes=True).id == "b"


@pytest.mark.parametrize("kind", ["volumev3", "block-storage"])
@pytest.mark.parametrize(("region", "found"), [("east", True), (None, True), ("west", False)])
def test_block_storage_counts_only_beside_nova(kind, region, found):
    token = fixture.V3Token()
    token.set_project_scope()
    for service in "compute", kind:
        token.add_service(service).add_endpoint("public", "http://localhost/", region="east")
    connection = mock.Mock()
    connection.session.auth.get_access.return_value = access.create(body=token)
    connection.config.get_interface.return_value = None
    connection.config.get_region_name.return_value = region
    assert Facts(connection).block_storage() == ((kind, "public", "east") if found else None)


@pytest.mark.parametrize(
    ("option", "flag"),
    [
        ("[unaddressed] max_round_trip", " (--max-round-trip)"),
        ("[compute-feature-enabled] resize", " (--with resize)"),
        ("[unaddressed] idle_time", " (--set unaddressed.idle_time=VALUE)"),
        ("[unaddressed] forwarder_image_ref", " (--image or --forwarder-image)"),
        ("[quotas] quota_port", ""),  # Neutron's
        ("[auth] admin_username", ""),
    ],
)
def test_advice_names_the_flag(option, flag):
    assert advice.with_flags(f"{option} is 0", flags.BY_OPTION) == f"{option}{flag} is 0"
    assert advice.with_flags(option, None) == option


def test_a_path_of_an_unknown_user():
    assert typed("--log-dir ~no-such-user/logs").log_dir.name == "logs"
