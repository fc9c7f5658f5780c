# SPDX-License-Identifier: Apache-2.0
"""Whose fault a figure is that misses its limit."""

from types import SimpleNamespace
from unittest import mock

import pytest

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.record import Record
from unaddressed_tempest_plugin.tests.scenario import speeds
from unaddressed_tempest_plugin.traffic.checker import TrafficError
from unaddressed_tempest_plugin.traffic.speed import Figure

LIMITS = {"max_round_trip": 5, "min_throughput": 100, "min_packet_rate": None}
AT_THE_LIMITS = {
    "max_round_trip": Figure(5, "ms"),
    "min_throughput": Figure(100, "Mbit/s"),
    "min_packet_rate": Figure(1, "packets/s"),
}
SLOW = {"min_throughput": Figure(50, "Mbit/s")}
BUSY = {"min_throughput": Figure(50, "Mbit/s", ("middle",))}
LATE = {"max_round_trip": Figure(9, "ms")}


@pytest.fixture(autouse=True)
def a_flow_is_its_figures(monkeypatch):
    kinds = [k._replace(measure=lambda flow, k=k: flow[k.option]) for k in speeds._KINDS]
    monkeypatch.setattr(speeds, "_KINDS", kinds)
    monkeypatch.setattr(speeds, "CONF", SimpleNamespace(unaddressed=SimpleNamespace(**LIMITS)))


def measured(addressed, forwarded, record=None):
    each = speeds.Speeds(record or Record(), mock.Mock())
    each.between_addressed_ports(AT_THE_LIMITS | addressed)
    each.through_the_forwarder(AT_THE_LIMITS | forwarded)
    return each


def test_only_the_forwarders_figures_are_held_to_the_limits():
    measured(BUSY | LATE, {}, record := Record()).assert_within_bounds()
    assert record.figures["TCP, through the forwarder"] == "100 Mbit/s"
    assert record.figures["TCP, between addressed ports, limited by"] == "the CPU of middle"
    assert record.figures["TCP, ratio"] == "2.000 times"


@pytest.mark.parametrize(
    "addressed, forwarded, cause, said",
    [
        ({}, BUSY, causes.GUEST, "The limit was the CPU of middle.\nChoose a flavor"),
        (SLOW, SLOW, causes.SLOW, "Between addressed ports it is 50.00 Mbit/s"),
        (LATE, LATE | BUSY, causes.SLOW, "max_round_trip is 5"),
    ],
)
def test_a_miss_that_something_else_explains_disproves_nothing(addressed, forwarded, cause, said):
    with pytest.raises(causes.Stopped, match=said) as raised:
        measured(addressed, forwarded).assert_within_bounds()
    assert raised.value.cause == cause


@pytest.mark.parametrize(
    "addressed, forwarded, said",
    [
        ({}, SLOW, "TCP through the forwarder is 50.00 Mbit/s, .* min_throughput is 100"),
        (
            {"max_round_trip": Figure(2.5, "ms")},
            LATE | BUSY,
            "round trip through the forwarder is 9.00 ms",
        ),
        (LATE, LATE | SLOW, "TCP through the forwarder"),
    ],
)
def test_one_miss_of_the_forwarder_alone_fails(addressed, forwarded, said):
    with pytest.raises(TrafficError, match=said):
        measured(addressed, forwarded).assert_within_bounds()


def test_addressed_ports_that_lose_traffic_disprove_nothing():
    traffic = mock.Mock(**{"delivered.side_effect": TrafficError("Lost on net1")})
    with pytest.raises(causes.Stopped, match="Lost on net1"):
        speeds.Speeds(Record(), traffic).between_addressed_ports(AT_THE_LIMITS)


@pytest.mark.parametrize("bound, proves, only_measured", [(1, ["A11"], []), (None, [], ["A11"])])
def test_a_figure_with_no_bound_proves_nothing(bound, proves, only_measured):
    vars(speeds.CONF.unaddressed).update(dict.fromkeys(LIMITS), min_throughput=bound)
    measured({}, {}, record := Record(proves=["A11"])).assert_within_bounds()
    assert (record.proves, record.measured) == (proves, only_measured)
