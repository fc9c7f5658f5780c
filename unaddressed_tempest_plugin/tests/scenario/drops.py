# SPDX-License-Identifier: Apache-2.0
"""Joins a test to the cloud's hosts, to find what dropped a packet."""

import contextlib
import logging
import time
from collections.abc import Callable, Collection
from pathlib import Path

from testtools import content

from unaddressed_tempest_plugin.cloud import backend
from unaddressed_tempest_plugin.cloud.neutron import Neutron
from unaddressed_tempest_plugin.guest.nic import Nic, Port
from unaddressed_tempest_plugin.hosts import describe
from unaddressed_tempest_plugin.hosts.cause import BoundPort
from unaddressed_tempest_plugin.hosts.search import search
from unaddressed_tempest_plugin.record import Drop
from unaddressed_tempest_plugin.settings import accounts
from unaddressed_tempest_plugin.tests import base
from unaddressed_tempest_plugin.traffic.loss import Loss

LOG = logging.getLogger(__name__)


def locate(
    test: base.Test, backends: Callable[[Port], Collection[str]], folder: Path | None, loss: Loss
) -> Drop:
    """No error here may change the test's result. folder: for the hosts' transcripts."""
    drop, shell, began = Drop(), test.settings.host_shell, time.monotonic()
    try:
        near, far = (_bound(test.owner_of(nic.port.id).neutron, nic) for nic in loss.hop)
        if shell and near.host and far.host:
            drop, transcripts = search(shell, loss, near, far, began)
            for host, text in transcripts.items():
                test.addDetail(f"host-trace-{host}", content.text_content(text))
                with contextlib.suppress(OSError):  # as the captures have said
                    if folder:
                        (folder / f"host-trace-{host}.txt").write_text(text)
        elif shell:
            drop.notes.append("[unaddressed] host_shell needs an admin, who sees each port's host")
        if not drop.sentence:
            drop.commands = describe.commands(loss.packet, near, far, backends(loss.hop.near.port))
    except Exception as error:
        LOG.warning("The search for the drop failed", exc_info=True)
        drop.notes.append(f"The search for the drop failed: {str(error) or repr(error)}"[:200])
    return drop


def _bound(neutron: Neutron, nic: Nic) -> BoundPort:
    admin = accounts.admin()

    def show(id: str) -> dict[str, str]:
        return dict(admin.ports_client.show_port(id)["port"]) if admin else neutron.show("port", id)

    body = show(nic.port.id)
    plugged, tag = backend.plugged(body, show, lambda: neutron.find("trunk"))
    body = {**body, "binding:vif_type": plugged.get("binding:vif_type", "")}
    host = plugged.get("binding:host_id") or ""
    return BoundPort(nic.guest.name, nic.port.network, body, host, plugged["id"], tag)
