"""What `check` says where the tests would use another image or region than the one named."""

from types import SimpleNamespace
from unittest import mock

import pytest

from tests.test_check import FLAVOR, IMAGE
from unaddressed_tempest_plugin.cli.check import aims, survey
from unaddressed_tempest_plugin.cli.check.finding import ERROR, WARNING
from unaddressed_tempest_plugin.cloud.settings import Image


@pytest.mark.parametrize(
    ("default", "flavors"),
    [("cirros-0.6.2-x86_64", ["nano", "nano", "big"]), ("cirros-0.5.2-x86_64", ["big"] * 3)],
)
def test_an_old_cirros_gives_way_to_the_forwarders_image(default, flavors, monkeypatch):
    conf = mock.Mock(**{"compute_feature_enabled.resize": False})
    monkeypatch.setattr(survey, "CONF", conf)
    api = mock.Mock(
        image=lambda ref: IMAGE | {"name": ref}, flavor=lambda ref: FLAVOR | {"name": ref}
    )
    settings = SimpleNamespace(
        endpoint=Image(default, "nano", "cirros", named=False),
        forwarder=Image("tiny", "big", "tiny", named=True),
    )

    def findings():
        counted = yield from survey._guests(api, settings)
        assert [each["name"] for each in counted] == flavors

    said = " ".join(finding.text for finding in findings())
    assert ("will use the forwarder's image" in said) == ("0.5" in default)


@pytest.mark.parametrize(
    ("name", "regions", "levels"),
    [
        ("west", ["east", "west"], []),
        ("West", ["east", "west"], [ERROR]),
        ("RegionOne", ["east", "west"], [ERROR]),
        ("West", ["west"], [WARNING]),
        ("RegionOne", ["west"], []),  # Tempest's default
    ],
)
def test_a_region_that_is_not_in_the_catalog(name, regions, levels):
    catalog = [{"type": "compute", "endpoints": [{"region": each} for each in regions]}]
    assert [each.level for each in aims.region("region", name, "compute", catalog)] == levels
