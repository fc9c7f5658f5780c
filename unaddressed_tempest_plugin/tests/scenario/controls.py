# SPDX-License-Identifier: Apache-2.0
"""The controls of a failure in a guest: would addressed ports have failed too?"""

import unittest

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.cloud import errors
from unaddressed_tempest_plugin.guest.nic import Nic, NicError, await_removal
from unaddressed_tempest_plugin.tests import base, needs
from unaddressed_tempest_plugin.traffic.checker import CONTROL, Checker, TrafficError
from unaddressed_tempest_plugin.traffic.flow import Flow, Hop
from unaddressed_tempest_plugin.traffic.pairs import Pairs
from unaddressed_tempest_plugin.traffic.probe import Probe

Meaning = causes.Disproved | causes.Stopped


def hot_plug_an_addressed_port(test: base.Test, error: NicError) -> Meaning:
    cloud, server = test.owner_of(error.port.id), test.server_of(error.guest)
    control = f"{error}\nThe control: an addressed port's NIC"
    try:
        twin = cloud.control.open_twin(error.port)
        cloud.attach(server, twin)
        Nic(error.guest, twin)
        server.detach(twin)
        await_removal(error.guest, twin, test.settings.build_timeout)
    except Exception as other:
        return causes.Stopped(f"{control} failed too: {other}", errors.cause_of(other))
    return causes.Disproved(f"{control} came and left.", unaffected_claims=error.unaffected_claims)


def send_between_addressed_ports(test: base.Test, traffic: Checker, error: TrafficError) -> Meaning:
    """What was lost between two hosts is sent again, between the same two guests."""
    cause, notes = causes.BETWEEN_HOSTS, [str(error)]
    for hop, probe in error.lost_between_hosts.items():
        where = "with no router" if hop.routed else f"on {hop.name}"
        control = f"The control: {where} between the same two hosts, addressed ports"
        try:
            _send_again(test, traffic, hop, probe)
        except TrafficError:
            notes.append(f"{control} lose it too.")
        except Exception as other:
            notes.append(f"{control} could not be tried: {other}")
            cause = causes.NO_CONTROL
        else:
            notes.append(f"{control} do not lose it.")
            return TrafficError("\n".join(notes), headline=error.headline)
    return causes.Stopped("\n".join(notes), cause)


def _send_again(test: base.Test, traffic: Checker, hop: Hop, probe: Probe | None) -> None:
    if reason := needs.feature("interface_attach")():
        raise unittest.SkipTest(reason)
    owner, nics = test.owner_of(hop.near.port.id), []
    stays = owner is test.clouds.shared and test.clouds.shared_is_sound
    cloud = test.cloud if stays else owner  # either way, these ports go when the test ends
    unaddressed = min(hop, key=lambda nic: bool(nic.port.address))
    for nic in hop:  # with a router between them, both on the unaddressed port's network
        twin = cloud.control.open_twin((unaddressed if hop.routed else nic).port)
        cloud.attach(test.server_of(nic.guest), twin)
        nics.append(Nic(nic.guest, twin, ipv6=":" in str(twin.address)))
    for nic, other in nics, nics[::-1]:
        nic.route(other.ip)
    same = [probe] if probe and not isinstance(probe, Pairs) else []
    traffic.delivered(f"control on {hop.name}", Flow.between(*nics), [CONTROL, *same])
