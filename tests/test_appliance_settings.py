# SPDX-License-Identifier: Apache-2.0
"""The user's appliance, from its options to what `check` says of it."""

import gzip
import json
import os
import re
from types import SimpleNamespace

import pytest

from tests.test_configured import python  # noqa: F401
from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.config import OPTIONS
from unaddressed_tempest_plugin.settings import appliance, appliance_files
from unaddressed_tools.check import guests
from unaddressed_tools.resources import Image

PAIR = {"appliance_peer_user_data": __file__}


@pytest.fixture
def configured(monkeypatch):
    def read(drive=True, **options):
        given = {"appliance_image_ref": "i", "appliance_mode": "Bridge"} | options
        ours = SimpleNamespace(**{o.dest: o.type(given.get(o.dest, o.default)) for o in OPTIONS})
        compute = SimpleNamespace(flavor_ref="usual")
        features = SimpleNamespace(config_drive=drive)
        conf = SimpleNamespace(unaddressed=ours, compute=compute, compute_feature_enabled=features)
        monkeypatch.setattr(appliance, "CONF", conf)
        monkeypatch.setattr(appliance, "bad_values", lambda: iter(()))
        return appliance.configured()

    return read


def test_defaults(configured):
    assert configured(appliance_image_ref="", appliance_mode="") is None
    found = configured(appliance_blocks="TCP/443, udp/53 udp/53")
    assert (found.flavor, found.mode, found.user_data) == ("usual", "bridge", None)
    assert [*map(str, found.passes + found.blocks)] == ["icmp", "tcp/443", "udp/53"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"appliance_image_ref": ""}, "appliance_image_ref is not"),
        ({"appliance_mode": ""}, "bridge or router"),
        ({"net1_network": "vlan"}, "existing network"),
        ({"appliance_passes": "tcp/65536"}, "from 1 to 65535"),
        ({"appliance_blocks": "icmp/8"}, "appliance_blocks has 'icmp/8'"),
        ({"appliance_passes": "tcp/23", "appliance_blocks": "tcp/023"}, "not both"),
        ({"appliance_blocks": "icmp,tcp/443"}, "something that it must pass"),
        ({"appliance_user_data": "password: s3cret"}, "cannot be read"),
        ({"appliance_peer_user_data": "s3cret"}, "appliance_peer_user_data cannot be read"),
        ({"appliance_blocks": "tcp/9-1"}, "lower port first"),
        ({"appliance_blocks": "udp/0-9"}, "from 1 to 65535"),
        ({"appliance_blocks": "in:in:esp"}, "has 'in:in:esp'"),
        ({"appliance_blocks": "gre/1"}, "has 'gre/1'"),
        ({"appliance_passes": "in:esp", "appliance_blocks": "in:esp"}, "has in:esp, which must"),
        (
            {"appliance_passes": "in:tcp/22,in:tcp/80-90", "appliance_blocks": "in:tcp/1-85"},
            "has in:tcp/22, in:tcp/80-85, .* block in:tcp/1-21,in:tcp/23-79",
        ),
        ({"appliance_passes": "udp/53", "appliance_blocks": "in:tcp/22"}, "dead path"),
        ({"appliance_nics": "mgmt,net1,net2"}, "has 'mgmt'"),
        ({"appliance_nics": "net1,net1,net2"}, "net1 more than once"),
        ({"appliance_nics": "management,net2"}, "lacks net1"),
        ({"appliance_files": "s3cret"}, "not PATH=FILE"),
        ({"appliance_files": "s3cret=="}, "not PATH=FILE"),
        ({"appliance_files": f"a={__file__},s3cret"}, "not PATH=FILE"),
        ({"appliance_files": "/licence=s3cret"}, "the file for '/licence' cannot be read"),
        ({"appliance_files": "a=one,a=other"}, "two files for 'a'"),
        ({"appliance_files": f"a={__file__}", "drive": False}, "put the files into the image"),
        ({"appliance_image_file": "disk"}, "only `unaddressed-tempest run` uploads"),
        (PAIR, "two bridges"),
        (PAIR | {"appliance_mode": "router", "appliance_passes": "esp"}, "the stream"),
    ],
)
def test_bad_input(configured, options, said):
    with pytest.raises(ConfigError, match=said) as raised:
        configured(**options)
    assert "s3cret" not in str(raised.value)


def test_items_and_nics(configured):
    passes, nics = "IN:TCP/443 udp/7-7, gre,tcp/1-1024", "Management,net2,spare,net1,spare"
    found = configured(appliance_passes=passes, appliance_blocks="in:gre", appliance_nics=nics)
    assert [*map(str, found.passes)] == ["in:tcp/443", "udp/7", "gre", "tcp/1-1024"]
    assert found.nics == nics.lower().split(",")
    assert [*map(str, configured(appliance_blocks="tcp/1-1024,in:icmp").passes)] == ["icmp"]


def test_files_and_their_limits(configured, tmp_path):
    (rules := tmp_path / "Rules, v2").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    (licence := tmp_path / "key").write_bytes(bytes(7680))
    found = configured(appliance_files=f"/etc/Rules={rules}, licence = {licence}")
    assert found.files == {"/etc/Rules": b"s3cret\n", "licence": bytes(7680)}
    assert "s3cret" not in repr(found)
    for fitting in (2, 10240), (-1, -1):
        appliance_files.require_quota(found.files, *fitting)
    with pytest.raises(ConfigError, match="injected_files is 1"):
        appliance_files.require_quota(found.files, 1, 10240)
    with pytest.raises(ConfigError, match=r"7681 bytes, and Nova takes 7680.* to 10244"):
        appliance_files.require_quota({"licence": bytes(7681)}, 5, 10240)
    licence.write_bytes(bytes(2**21))
    with pytest.raises(ConfigError, match="in one request"):
        configured(appliance_files=f"licence={licence}")


CLEAN, PACKED = "#!/bin/sh\ns3cret\n", gzip.compress(b"\r\n", 0, mtime=0)
WINDOWS = CLEAN.replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("saved", "sent"),
    [
        (WINDOWS.encode("utf-8-sig"), CLEAN.encode()),
        (WINDOWS.encode("utf-16"), CLEAN.encode()),
        (PACKED, PACKED),
        (b"x" * 49149, b"x" * 49149),
        (b"x" * 49150, None),
        (b"", None),
    ],
    ids=["BOM", "UTF-16", "gzip", "largest", "too large", "empty"],
)
def test_user_data(configured, tmp_path, saved, sent):
    (path := tmp_path / "data").write_bytes(saved)
    if sent:
        found = configured(appliance_user_data=str(path))
        assert found.user_data == sent
        assert "s3cret" not in repr(found)
    else:
        with pytest.raises(ConfigError, match="appliance_user_data is"):
            configured(appliance_user_data=str(path))


def test_check_judges_its_image_flavor_and_volume(python):  # noqa: F811
    conf = """
[auth]
use_dynamic_credentials = false
[service_available]
neutron = true
cinder = true
[compute]
image_ref = i
flavor_ref = small
[network]
public_network_id = n
[unaddressed]
appliance_image_ref = wall
appliance_flavor_ref = diskless
appliance_mode = router
appliance_nics = management,net1,net2,sync,spare
appliance_peer_user_data = FILE
appliance_files = licence=FILE
""".replace("FILE", __file__)
    program = """
from unittest import mock
from unaddressed_tools.check.survey import Survey
from unaddressed_tools.resources import Flavor, Image, Quota
facts = mock.MagicMock()
facts.token.project_name = "p"
facts.image = lambda id: Image(id, id, min_disk=8 if id == "wall" else 1)
facts.flavors = lambda: [Flavor("small", "small", 256, 1), Flavor("diskless", "diskless", 256, 0)]
facts.gateways = lambda: ["n"]
tight = {"router": Quota(1, 1), "floatingip": Quota(1, 0), "instances": Quota(3, 0)}
tight |= {"network": Quota(4, 0), "port": Quota(21, 0), "injected_file_content_bytes": Quota(99, 0)}
cinder = {"volumes": Quota(1, 0), "gigabytes": Quota(7, 0)}
facts.quotas = lambda defaults, volumes: tight | (cinder if volumes else {})
for each in Survey(1, True, 1, facts, ["A8", "A1"]).findings(): print(each.level, each.text)
from oslo_config import cfg
cfg.CONF.set_override("appliance_peer_user_data", "", "unaddressed")
for each in Survey(1, True, 1, facts, ["A1"]).findings(): print(each.text * ("A1" in each.text))
"""
    done = python(conf, program)
    assert "appliance_image_ref: image wall is active" in done.stdout, done.stderr
    assert "flavor diskless has 256 MB, and boots from a volume" in done.stdout
    short = re.findall(r"the (\w+) quota .* small: .* the test of (\w+) needs (\d+)", done.stdout)
    of_ours = {name: int(count) for name, claim, count in short if claim == "U1"}
    assert of_ours == {"instances": 4, "volumes": 2, "gigabytes": 16, "network": 5, "port": 22}
    assert ("instances", "A1", "4") in short
    assert re.search(r"the file for 'licence' has \d+ bytes, and Nova takes 72", done.stdout)


def test_user_data_that_would_never_arrive(configured, tmp_path):
    (path := tmp_path / "data").write_text(CLEAN)
    with pytest.raises(ConfigError, match="config_drive is false"):
        configured(drive=False, appliance_user_data=str(path))
    os.mkfifo(pipe := tmp_path / "pipe")
    for each in str(pipe), "/dev/stdin":
        with pytest.raises(ConfigError, match="is a pipe"):
            configured(appliance_user_data=each)


@pytest.mark.parametrize("goes", [True, False])
def test_a_snapshot_whose_volume_would_stay(goes):
    mapping = json.dumps([{"destination_type": "volume", "delete_on_termination": goes}])
    found = guests.check_image(
        "option", "i", Image("i", block_device_mapping=mapping), dynamic=False
    )
    assert ("outlives its server" not in found.text) == goes


@pytest.mark.parametrize(("more", "fate"), [("", "skip"), ("forwarder_image_ref = c", "fail")])
def test_cirros_cannot_forward(python, more, fate):  # noqa: F811
    program = """
from unittest import mock
from unaddressed_tools.check.guests import Guests
from unaddressed_tools.resources import Image
facts = mock.Mock(flavors=list, image=lambda id: Image(id, "CirrOS-0.6.3"))
print(Guests(facts, True, configured.settings(), None).findings)
"""
    done = python(f"[compute]\nimage_ref = i\n[unaddressed]\n{more}\n", program)
    assert f"cannot NAT: the NAT test will {fate}" in done.stdout, done.stderr
