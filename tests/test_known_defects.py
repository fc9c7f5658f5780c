# SPDX-License-Identifier: Apache-2.0
"""An excuse needs a defect's backend, its exact signs, and a control that passes."""

import unittest
from types import SimpleNamespace
from unittest import mock

import pytest

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.cloud.backend import Binding
from unaddressed_tempest_plugin.defects import ALTERED, BACKENDS, DEFECTS, LOST, RIGHT
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.record import Record
from unaddressed_tempest_plugin.tests import known_defects

EVERY_SIGNS = [(name, signs) for name, defect in DEFECTS.items() for signs in defect.signs]


NEUTRON_28 = ["router", "extraroute-atomic"]


def excuses(name, seen, backends, control=lambda: None, listed=DEFECTS, ovn=None, has=NEUTRON_28):
    conf = SimpleNamespace(unaddressed=SimpleNamespace(known_defects=listed, ovn_version=ovn))
    with mock.patch.object(known_defects, "CONF", conf):
        try:
            known = known_defects.KnownDefects(Record(), lambda: has)
            known.skip_if_seen(name, seen, control, backends)
        except unittest.SkipTest as skip:
            assert str(DEFECTS[name].kind) in str(skip)
            return True
    return False


@pytest.mark.parametrize(
    "name, cloud, excused",
    [
        *(
            ("moved-subport-misses-old-host", {"ovn": version}, excused)
            for excused, versions in (
                (True, [None, "22.03.9", "24.03.5", "24.09.2", "25.03.0"]),
                (False, ["24.03.6-0ubuntu1", "24.03.10", "24.09.3", "25.03.1", "25.09.0"]),
            )
            for version in versions
        ),
        ("router-arp-is-copied", {"ovn": "25.03.3"}, True),
        ("router-arp-is-copied", {"ovn": "25.09.5"}, False),
        ("router-arp-is-copied", {"ovn": "26.03.2"}, True),
        ("router-arp-is-copied", {"ovn": "26.09.0"}, False),
        ("down-port-hears-other-hosts", {"ovn": "26.09.0"}, True),
        ("virtual-mac-cannot-send", {"has": ["router"]}, False),
        ("virtual-mac-cannot-send", {"has": NEUTRON_28}, True),
        (
            "virtual-mac-cannot-send",
            {"has": [*NEUTRON_28, "security-groups-default-statefulness"]},
            False,
        ),
    ],
)
def test_only_a_version_with_the_bug_is_excused(name, cloud, excused):
    [signs] = DEFECTS[name].signs
    seen = {**signs.wrong, **dict.fromkeys(signs.right, RIGHT)}
    assert excuses(name, seen, signs.backends, **cloud) == excused


@pytest.mark.parametrize("name, signs", EVERY_SIGNS)
def test_only_the_exact_signs_are_excused(name, signs):
    seen = {**signs.wrong, **dict.fromkeys(signs.right, RIGHT)}
    assert excuses(name, seen, signs.backends)
    assert not excuses(name, seen, set(BACKENDS) - set(signs.backends))
    assert not excuses(name, seen | {"another row": LOST}, signs.backends)
    for row in seen:
        assert not excuses(name, seen | {row: ALTERED}, signs.backends)
        assert not excuses(name, {r: got for r, got in seen.items() if r != row}, signs.backends)
    unknown = {*BACKENDS, *signs.backends}
    with pytest.raises(causes.Disproved, match="the control failed"):
        excuses(name, seen, unknown, mock.Mock(side_effect=causes.Disproved("the control failed")))
    with pytest.raises(causes.Disproved, match=f"list {name} in"):
        excuses(name, seen, unknown, listed=[])


@pytest.mark.parametrize(
    "details, declared, extensions, own_ports, found",
    [
        ({"bound_drivers": {"0": "ovn"}}, ["linuxbridge"], ["dvr"], [], {"ovn"}),
        (
            {"bound_drivers": {"0": "openvswitch"}, "ovs_hybrid_plug": True},
            [],
            [],
            [],
            {"ovs-hybrid"},
        ),
        ({"bound_drivers": {"0": "openvswitch"}, "ovs_hybrid_plug": False}, [], [], [], {"ovs"}),
        ({"bound_drivers": {"0": "vendor"}}, [], [], [], set()),
        (None, ["openvswitch"], [], [], {"ovs", "ovs-hybrid"}),
        (None, [], ["dvr"], [], {"ovs", "ovs-hybrid", "linuxbridge"}),
        (None, [], ["enable-default-route-ecmp"], [], {"ovn"}),
        (None, [], [], [{"device_owner": "network:distributed"}], {"ovn"}),
        (None, [], [], [], set(BACKENDS)),
    ],
)
def test_the_backend_is_found_where_the_api_shows_it(
    details, declared, extensions, own_ports, found
):
    admin, neutron = details and mock.Mock(), mock.MagicMock(**{"find.return_value": own_ports})
    if admin:
        admin.ports_client.show_port.return_value = {"port": {"binding:vif_details": details}}
    binding = Binding(admin, Port("id", "mac", "net1", 1500))
    assert binding.backends(declared, neutron, extensions) == found


def test_a_subport_is_said_to_be_on_its_parents_host():
    subport = {"id": "id", "project_id": "p", "device_owner": "trunk:subport"}
    ports = {"id": subport | {"binding:host_id": "old"}, "parent": {"binding:host_id": "new"}}
    trunk = {"port_id": "parent", "sub_ports": [{"port_id": "id", "segmentation_id": 7}]}
    admin = mock.Mock()
    admin.ports_client.show_port = lambda id: {"port": ports[id]}
    admin.trunks_client.list_trunks.return_value = {"trunks": [trunk]}
    assert str(Binding(admin, Port("id", "mac", "net1", 1500))) == "id (unaddressed, host new)"
