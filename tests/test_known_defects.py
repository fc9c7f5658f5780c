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


def excuses(name, seen, backends, control=lambda: None, listed=DEFECTS):
    conf = SimpleNamespace(unaddressed=SimpleNamespace(known_defects=listed))
    with mock.patch.object(known_defects, "CONF", conf):
        try:
            known_defects.KnownDefects(Record()).skip_if_seen(name, seen, control, backends)
        except unittest.SkipTest:
            return True
    return False


@pytest.mark.parametrize("name, signs", EVERY_SIGNS)
def test_only_the_exact_signs_are_excused(name, signs):
    seen = {**signs.wrong, **dict.fromkeys(signs.right, RIGHT)}
    assert excuses(name, seen, signs.backends)
    assert not excuses(name, seen, set(BACKENDS) - set(signs.backends))
    assert not excuses(name, seen | {"another row": LOST}, signs.backends)
    for row in seen:
        assert not excuses(name, seen | {row: ALTERED}, signs.backends)
        assert not excuses(name, {r: got for r, got in seen.items() if r != row}, signs.backends)
    with pytest.raises(causes.Disproved, match="the control failed"):
        excuses(name, seen, BACKENDS, mock.Mock(side_effect=causes.Disproved("the control failed")))
    with pytest.raises(causes.Disproved, match=f"list {name} in"):
        excuses(name, seen, BACKENDS, listed=[])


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
