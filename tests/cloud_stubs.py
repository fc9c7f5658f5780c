# SPDX-License-Identifier: Apache-2.0
"""Stubs of Tempest's clients. They note each request, and know none of a cloud's rules."""

import itertools
from unittest import mock

import netaddr
from tempest.lib import exceptions

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.cloud import lookup
from unaddressed_tempest_plugin.cloud.settings import Image, Settings

waiting.API_INTERVAL = 0.01  # a stub answers at once

IMAGE = Image("image", "flavor", "tiny", named=True)
SETTINGS = Settings(
    prefix="tempest",
    endpoint=IMAGE,
    forwarder=IMAGE,
    ranges={
        "net1": netaddr.IPNetwork("192.0.2.0/24"),
        "net2": netaddr.IPNetwork("198.51.100.0/24"),
    },
    management=netaddr.IPNetwork("198.18.0.0/28"),
    external_network="public",
    ssh_network=None,
    ssh_ip_version=4,
    key_type="ecdsa",
    config_drive=True,
    build_timeout=30,
    ssh_timeout=30,
    traffic_timeout=30,
    max_loss=0.1,
    artifacts=None,
    keep_on_failure=False,
    availability_zone=None,
    existing_networks={},
    jump_host=None,
    external_subnet=None,
    port_fields={},
    ssh_security_group=True,
    different_host_filter=True,
    volumes=False,
    volume_size=1,
)


def clients():
    """A new resource is its request, with an id such as port-1. A server's id is server-1."""
    stub, counts = mock.Mock(), {}

    def new_id(kind):
        return f"{kind}-{next(counts.setdefault(kind, itertools.count(1)))}"

    def create(uri, request):
        ((kind, body),) = request.items()
        if isinstance(body, list):
            return {kind: [create(uri, {kind[:-1]: body[0]})[kind[:-1]]]}
        made = {"id": new_id(kind), "mac_address": "fa:16:3e:00:00:01", **body}
        made["fixed_ips"] = [{"ip_address": "192.0.2.9"}] * (body.get("fixed_ips") != [])
        return {kind: {"security_group_rules": [], "floating_ip_address": "203.0.113.9", **made}}

    stub.networks_client.create_resource.side_effect = create
    stub.keypairs_client.create_keypair.return_value = {"keypair": {}}
    stub.image_client_v2.show_image.return_value = {}
    nova = stub.servers_client
    nova.create_server.side_effect = lambda **_: {"server": {"id": new_id("server")}}
    nova.list_servers.return_value = {"servers": []}
    nova.show_server.side_effect = exceptions.NotFound
    offer(stub)
    return stub


def offer(stub, *aliases):
    """Neutron has these extensions, and no others."""
    lookup._answers.clear()
    listed = [{"alias": alias} for alias in aliases]
    stub.network_extensions_client.list_extensions.return_value = {"extensions": listed}


def active(stub, **hosts):
    """Each server shows as ACTIVE until its deletion is asked for. hosts: as in server_1="a".

    One whose host is None found none.
    """

    def show(id):
        if mock.call(id) in stub.servers_client.delete_server.call_args_list:
            raise exceptions.NotFound
        if (host := hosts.get(id.replace("-", "_"), "a")) is None:
            return {"server": {"status": "ERROR", "fault": {"message": "No valid host"}}}
        return {"server": {"id": id, "status": "ACTIVE", "hostId": host}}

    stub.servers_client.show_server.side_effect = show


def posted(stub, kind):
    """The body of each request for a new resource of this kind."""
    requests = (call.args[1] for call in stub.networks_client.create_resource.call_args_list)
    return [request[kind] for request in requests if kind in request]


def deleted(stub):
    """The id in each request to delete something, in order."""
    return [
        args[0].split("/")[-1] for name, args, _ in stub.mock_calls if ".delete_" in name and args
    ]
