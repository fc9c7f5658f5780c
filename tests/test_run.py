"""What `run` chooses, and how many workers it starts."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from unaddressed_tempest_plugin.cli.check.accounts import Account
from unaddressed_tempest_plugin.cli.main import parser
from unaddressed_tempest_plugin.cli.run import arguments, choose, upload, workers
from unaddressed_tempest_plugin.errors import BadInput

SMALL = choose.Needs(size=28 * 2**20, virtual_size=2**28)
STOCK = choose.Needs(size=400 * 2**20, virtual_size=3 * 2**30 + 1)


def thing(id, **fields):
    return SimpleNamespace(**{"id": id, "name": id, **fields})


def flavor(id, ram, disk, **fields):
    usual = {"vcpus": 1, "is_disabled": False, "is_public": True, "extra_specs": {}}
    return thing(id, ram=ram, disk=disk, **usual | fields)


def network(id, **fields):
    usual = {"is_router_external": True, "subnet_ids": ["s"], "is_default": False}
    return thing(id, **usual | fields)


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


def test_a_resize_never_shrinks_the_disk():
    first = flavor("first", 512, 10)
    assert choose.larger_flavor([first, *FLAVORS], SMALL, first).id == "small"
    assert choose.larger_flavor([first], SMALL, first) is None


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
        choose.ssh_user(thing("a", os_admin_user=None, os_distro=None))


def test_an_id_outranks_a_name():
    assert choose.named("--flavor", "1", [thing("2", name="1"), thing("1", name="x")]).name == "x"


def test_an_image_file_is_known_by_its_content(tmp_path):
    path = tmp_path / "disk.img"
    path.write_bytes(b"QFI\xfb" + bytes(20) + (5 * 2**30).to_bytes(8, "big"))
    assert (upload.read(path).disk_format, upload.read(path).needs.disk) == ("qcow2", 5)
    path.write_bytes(bytes(510) + b"\x55\xaa")
    assert upload.read(path).disk_format == "raw"
    path.write_bytes(b"\xfd7zXZ")
    with pytest.raises(BadInput, match="Unpack it"):
        upload.read(path)


@pytest.mark.parametrize(
    ("members", "admins", "everything", "wanted"),
    [
        ("a", "", False, 1),
        ("a", "", True, 1),
        ("ab", "", False, 2),
        ("aab", "", False, 1),  # two would share one quota
        ("abL", "", False, 2),
        ("abcd", "", True, 2),
        ("abcd", "x", True, 1),
        ("abcd", "xL", True, 1),
    ],
)
def test_workers_stay_within_the_free_accounts(tmp_path, members, admins, everything, wanted):
    """Each letter is an account's project. L's account is locked."""
    (tmp_path / "L").touch()

    def accounts(projects):
        return [Account(SimpleNamespace(project_name=p), "", False, tmp_path / p) for p in projects]

    assert workers.allowed_by_accounts(accounts(members), accounts(admins), everything) == wanted


def test_workers_that_were_asked_for():
    assert [workers.limit(*each) for each in ((None, None), (None, 2), (8, None))] == [3, 2, 8]
    with pytest.raises(BadInput, match="--workers 2: the accounts allow 1 worker"):
        workers.limit(2, 1)


def test_flags_become_options():
    flags = "--zone east --with Live-Migration --max-microversion v2.79 --set Default.debug=true"
    assert arguments.options(parser().parse_args(["run", *flags.split()])) == {
        "unaddressed.availability_zone": "east",
        "compute-feature-enabled.live_migration": True,
        "compute.max_microversion": "2.79",
        "DEFAULT.debug": "true",
    }


@pytest.mark.parametrize(
    ("flags", "config_file", "said"),
    [
        ("--net1 a", None, "--net1 and --net2 together"),
        ("--jump-key k", None, "needs --jump-host"),
        ("--with pause --without pause", None, "Give it once"),
        ("--ssh-network a --external-network b", None, "not both"),
        ("--write-config d", Path("tempest.conf"), "edit that file"),
    ],
)
def test_flags_that_conflict(flags, config_file, said):
    with pytest.raises(BadInput, match=said):
        arguments.refuse_conflicts(parser().parse_args(["run", *flags.split()]), config_file)
