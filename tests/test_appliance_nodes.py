# SPDX-License-Identifier: Apache-2.0
"""What is asked of Nova and Neutron for the user's appliance."""

import dataclasses
import logging
from pathlib import Path
from unittest import mock

import pytest
from tempest.lib import exceptions
from tempest.lib.common import rest_client

from tests import cloud_stubs
from tests.cloud_stubs import deleted, posted
from tests.test_cloud_requests import cloud_with, servers_asked_for, stub  # noqa: F401
from unaddressed_tempest_plugin.settings import clients
from unaddressed_tempest_plugin.settings.appliance import Appliance
from unaddressed_tempest_plugin.tests.scenario.nodes import Nodes, keep_console

NICS = "management", "net2", "net1", "sync", "spare"
PAIR = Appliance("wall", "big", "router", b"one", [], [], 1, NICS, {"/key": b"s3cret"}, b"two")


@pytest.fixture
def boot(stub, cloud_with):  # noqa: F811
    def make(wanted=PAIR, **hosts):
        stub.server_groups_client.create_server_group.return_value = {"server_group": {"id": "g"}}
        cloud_stubs.active(stub, **hosts)
        cloud = cloud_with()
        return cloud, Nodes(cloud, wanted, [cloud.own_network(n) for n in ("net1", "net2")]), stub

    return make


def test_each_node_gets_the_nics_in_order_and_the_files_and_all_is_deleted(boot):
    cloud, nodes, api = boot()
    ports = {f"port-{n}": body for n, body in enumerate(posted(api, "port"), 1)}
    networks = {f"network-{n}": body["name"] for n, body in enumerate(posted(api, "network"), 1)}
    one, two = servers_asked_for(api)
    for request in one, two:
        bodies = [ports[nic["port"]] for nic in request["networks"]]
        assert tuple(networks[body["network_id"]].split("-")[2] for body in bodies) == NICS
        assert [body.get("fixed_ips") for body in bodies] == [None, [], [], [], []]
        assert request["personality"] == [{"path": "/key", "contents": "czNjcmV0"}]
        assert request["scheduler_hints"] == {"group": "g"} and "key_name" not in request
    assert (one["user_data"], two["user_data"], len(networks)) == ("b25l", "dHdv", 5)
    assert [leg.network for leg in nodes.all[1].legs] == ["net1", "net2"]
    assert posted(api, "floatingip") == []
    cloud.close()
    assert set(deleted(api)) >= {*ports, *networks, "server-1", "server-2", "g"}


def test_with_no_other_host_the_peer_boots_on_the_same(boot):
    _, nodes, api = boot(dataclasses.replace(PAIR, nics=NICS[1:3]), server_2=None)
    _, failed, again = servers_asked_for(api)
    assert failed["networks"] == again["networks"] and "scheduler_hints" not in again
    assert (deleted(api), nodes.all[1].server.id) == (["server-2"], "server-3")


def test_a_stopped_nodes_console_is_kept(boot, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    _, nodes, api = boot()
    node, console = nodes.all[0], api.servers_client.get_console_output
    node.server.do = mock.Mock()
    console.side_effect = [{"output": "no such rule"}, exceptions.NotFound()]
    nodes.stop(node)
    assert Path(keep_console(node).split()[-1]).read_text() == "no such rule"


def test_no_file_is_logged(caplog):
    with clients.secrets_omitted():
        body = '{"personality": [{"path": "a", "contents": "s3cret"}, {"contents": "s3cret'
        logging.getLogger(rest_client.__name__).error("Body: %s", body)
    assert "personality" in caplog.text and "s3cret" not in caplog.text
