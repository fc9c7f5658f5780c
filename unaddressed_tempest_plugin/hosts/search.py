# SPDX-License-Identifier: Apache-2.0
"""Sends a lost probe again while the hosts watch, and says where it is dropped, and by what."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from unaddressed_tempest_plugin import phases
from unaddressed_tempest_plugin.hosts import lost
from unaddressed_tempest_plugin.hosts.cause import BoundPort, Cause
from unaddressed_tempest_plugin.hosts.path import Path
from unaddressed_tempest_plugin.hosts.shell import Host, HostShell
from unaddressed_tempest_plugin.hosts.watch import Sighting, Watch
from unaddressed_tempest_plugin.record import Drop
from unaddressed_tempest_plugin.traffic.loss import Loss, Resent
from unaddressed_tempest_plugin.traffic.packets import Packet

TIME_LIMIT = 27  # seconds, which with the closing of the shells makes 30
RESEND_TIME = 8


def search(
    shell: HostShell, loss: Loss, near: BoundPort, far: BoundPort, began: float
) -> tuple[Drop, dict[str, str]]:
    """The drop, and each host's transcript.

    near, far: the ports of the loss's hop.
    began: the time.monotonic() from which the time limit counts.
    """
    deadline = began + TIME_LIMIT
    phases.enter("asking the hosts")
    with contextlib.ExitStack() as stack:
        hosts = [
            stack.enter_context(contextlib.closing(Host(shell, name, deadline)))
            for name in dict.fromkeys([near.host, far.host])
        ]
        pool = stack.enter_context(ThreadPoolExecutor(len(hosts)))

        def start(host: Host) -> Watch:
            watch = Watch(host, [p for p in (near, far) if p.host == host.name], len(hosts) > 1)
            watch.start(loss.macs, loss.hop.near.port.mtu)
            return watch

        watches = {watch.host.name: watch for watch in pool.map(start, hosts)}
        drop = Drop()
        if not all(host.failure for host in hosts):
            resent = loss.send_again(min(RESEND_TIME, (deadline - time.monotonic()) / 2))
            list(pool.map(Watch.stop, watches.values()))
            drop = _find(loss, resent, watches, near, far)
    drop.notes += filter(None, (host.problem for host in hosts))
    return drop, {host.name: "\n".join(host.transcript) for host in hosts if host.transcript}


def _find(
    loss: Loss, resent: Resent, watches: dict[str, Watch], near: BoundPort, far: BoundPort
) -> Drop:
    if resent.delivered:
        return Drop("It was not lost when it was sent again, so the hosts cannot show where.")
    paths = []
    for each in itertools.islice(_lost_packets(loss, resent, watches, near, far), 3):
        paths.append(path := Path(each, watches, loss.hop.near.port.mtu, loss.hop.routed))
        if cause := path.cause():
            path.add_traces()
            return _drop(path.last.host, cause, each)
    if not paths:
        seen = "the hosts saw nothing lost between the two taps"
        is_whole = all(watch.is_whole for watch in watches.values())
        return Drop(f"When it was sent again, {seen}." if is_whole else "")
    path = paths[-1 if loss.hop.routed else 0]  # the probe's own
    path.add_traces()
    if path.last not in path.watch.seen:
        return Drop()
    last = f"It was last seen on {path.last.host}, at {path.last.device}."
    return Drop(f"No rule was found that dropped it. {last} {path.remark}".strip())


def _lost_packets(
    loss: Loss, resent: Resent, watches: dict[str, Watch], near: BoundPort, far: BoundPort
) -> Iterator[lost.Lost]:
    seen = {point: each for watch in watches.values() for point, each in watch.seen.items()}
    taps = [lost.tap(port, way) for port in (near, far) for way in ("in", "out")]
    for point in taps:
        if watches[point.host].kernel.is_down(point.device):
            seen[point] = []
    if all(point in seen for point in taps):
        ends = (near, far) if loss.is_request else (far, near)
        kinds = [lost.of_probes(seen, *ends, resent.attempts), lost.of_lookups(seen, near, far)]
        # A router drops the probe for want of an ARP answer, so that answer's loss is the cause.
        yield from itertools.chain(*kinds[:: -1 if loss.hop.routed else 1])
    for port, other in (near, far), (far, near):
        # A tap that is down, or could not be watched, shows nothing. Then the guest's word counts.
        is_down = watches[port.host].kernel.is_down(port.device())
        if is_down or (port is near and loss.packet and not all(each in seen for each in taps)):
            packet = loss.packet or Packet(0, bytes(14))
            yield lost.Lost(port, other, Sighting(packet, len(packet.frame)), lambda _: False)


def _drop(host: str, cause: Cause, packet: lost.Lost) -> Drop:
    sender, receiver = packet.sender, packet.receiver
    on_host = [port for port in (sender, receiver) if port.host == host]
    port = cause.port or (on_host[0] if len(on_host) == 1 else None)
    way = f"from {sender} to {receiver.guest}'s"
    if port:
        way = f"from {port}" if port is sender and not packet.is_answered else f"to {port}"
    drop = Drop(f"Dropped on {host}, on the way {way}, {cause.words}", host, cause.device)
    drop.rule = cause.rule
    drop.guest, drop.network = (port.guest, port.network) if port else ("", sender.network)
    return drop
