# SPDX-License-Identifier: Apache-2.0
"""One account's servers. What is made here is deleted at cleanup."""

from collections.abc import Sequence
from typing import Any

from unaddressed_tempest_plugin import claims, interrupts
from unaddressed_tempest_plugin.cloud import api, images, lookup, marks
from unaddressed_tempest_plugin.cloud.addressed_retry import RetryWithAddressedPorts, Swap, swapped
from unaddressed_tempest_plugin.cloud.neutron import Body, Neutron
from unaddressed_tempest_plugin.cloud.server import Repeat, Server, microversion
from unaddressed_tempest_plugin.cloud.settings import Image, Settings
from unaddressed_tempest_plugin.guest.nic import Port

_MAPPING = "block_device_mapping_v2"


class Nova:
    def __init__(self, clients: Any, neutron: Neutron, settings: Settings) -> None:
        self.clients, self.settings = clients, settings
        self.neutron, self._deletions = neutron, neutron.deletions
        self.servers: list[Server] = []
        _make_admin_pass_optional(clients.servers_client)

    @interrupts.held()
    def create(
        self,
        name: str,
        nics: Sequence[Port | dict[str, str]],
        image: Image,
        await_guest: Repeat = lambda *_: None,
        **fields: Any,
    ) -> Server:
        """Ask for a server, and do not wait for it. await_guest: waits for a control's guest."""
        networks = [{"port": nic.id} if isinstance(nic, Port) else nic for nic in nics]
        ports = {nic["port"] for nic in networks if "port" in nic}

        def retry(server: Server | None = None) -> RetryWithAddressedPorts:
            history, attached = (server.history, server.attached) if server else ((), set())

            def repeat(swap: Swap) -> None:
                like = dict(fields)
                if server in self.servers and not self.settings.keep_on_failure:
                    self.delete(server)  # to make room in the quota
                elif server in self.servers and server.host:  # its group may have no other host
                    like.pop("scheduler_hints", None)
                control = self.create(name, swapped(networks, swap), image, **like)
                control.wait("ACTIVE")
                for step in history:
                    step(control, swap)
                self.delete(control)

            return RetryWithAddressedPorts(
                (self.neutron.unaddressed & ports) | {p.id for p in attached if not p.address},
                repeat,
                about=None if history else claims.ABOUT_BOOTING,
                held=ports | {port.id for port in attached},
            )

        request = self._request(name, networks, image, fields)
        private = not image.user and image not in (self.settings.endpoint, self.settings.forwarder)
        client, timeout = self.clients.servers_client, self.settings.build_timeout

        def wrap(body: Body) -> Server:
            on_volume = _MAPPING in request
            return Server(
                self.clients, name, body, image, timeout, retry, await_guest, on_volume, private
            )

        def send() -> Body:
            with microversion(self._version_for(networks, fields)):
                answer = client.create_server(**request)
            request_id = getattr(answer, "response", {}).get(api.REQUEST_ID)
            return {**answer["server"], "request_id": request_id}

        def find() -> list[Body]:
            return _named(request["name"], client.list_servers(name=request["name"])["servers"])

        with retry().on_failure():
            server = wrap(
                self._deletions.create("server", send, find, lambda b: self.delete(wrap(b)), False)
            )
        api.counts["servers"] += 1
        self.servers.append(server)
        self._deletions.add("server", server.start_deleting)
        self._deletions.add("volume", lambda: server.await_deletion(self._deletions.timeout))
        return server

    def delete(self, *servers: Server) -> None:
        """Delete these now, and wait until they are gone."""
        for server in servers:
            server.disconnect()
            server.start_deleting()
        for server in servers:
            server.await_deletion()
            if server in self.servers:
                self.servers.remove(server)

    def new_key_pair(self, public_key: str) -> str:
        """Its name."""
        client, name = self.clients.keypairs_client, self.neutron.marked_name("key")
        self._deletions.create(
            "keypair",
            lambda: client.create_keypair(name=name, public_key=public_key)["keypair"],
            lambda: _named(name, [each["keypair"] for each in client.list_keypairs()["keypairs"]]),
            lambda _: client.delete_keypair(name),
        )
        return name

    def new_group(self, policy: str = "anti-affinity") -> str:
        """The id of a group whose servers all get different hosts, or with "affinity" the same."""
        label = "together" if policy == "affinity" else "apart"
        client, name = self.clients.server_groups_client, self.neutron.marked_name(label)
        made = self._deletions.create(
            "server_group",
            lambda: client.create_server_group(name=name, policies=[policy])["server_group"],
            lambda: _named(name, client.list_server_groups()["server_groups"]),
            lambda each: client.delete_server_group(each["id"]),
        )
        return str(made["id"])

    def _request(self, label: str, networks: list[Body], image: Image, fields: Body) -> Body:
        request = {
            "name": self.neutron.name(label),
            "flavorRef": image.flavor,
            "networks": networks or "none",
            "config_drive": self.settings.config_drive,
            **self._root_disk(image),
            **fields,
            "metadata": {**fields.get("metadata", {}), marks.KEY: marks.new()},
        }
        if self.settings.availability_zone:
            request.setdefault("availability_zone", self.settings.availability_zone)
        return request

    def _root_disk(self, image: Image) -> Body:
        """If the flavor has no disk, Nova makes a volume, and should delete it with the server."""
        if not (
            self.settings.volumes and lookup.flavor(self.clients, image.flavor).get("disk") == 0
        ):
            return {"imageRef": image.id}
        known = lookup.image(self.clients, image.id)
        if known.get("block_device_mapping") and not known.get("size"):
            return {"imageRef": image.id}  # a snapshot of a server on a volume: it names its own
        volume = {
            "boot_index": 0,
            "source_type": "image",
            "uuid": image.id,
            "destination_type": "volume",
            "volume_size": max(self.settings.volume_size, images.disk_size(known)),
            "delete_on_termination": True,
        }
        return {_MAPPING: [volume]}

    def _version_for(self, networks: list[Body], fields: Body) -> str | None:
        """The microversion that this request needs."""
        with_policy = {body["id"] for _, body in self.neutron.made if body.get("qos_policy_id")}
        if "host" in fields:
            return "2.74"
        if any(nic.get("port") in with_policy for nic in networks):  # it may ask for bandwidth
            return "2.72"
        if any("tag" in nic for nic in networks):
            return "2.42"
        return None if networks else "2.37"


def _named(name: str, listed: list[Body]) -> list[Body]:
    return [each for each in listed if each["name"] == name]


def _make_admin_pass_optional(client: Any) -> None:
    """Nova gives adminPass only with [api] enable_instance_password, which a member cannot read.

    Tempest's schemas either require it or forbid it. This client gets copies that allow both.
    """

    def relaxed(schema: Any) -> Any:
        if not isinstance(schema, dict):
            return schema
        copy = {key: relaxed(value) for key, value in schema.items() if key != "required"}
        required = [name for name in schema.get("required", ()) if name != "adminPass"]
        return copy | {"required": required} if required else copy

    def validate(schema: Body, answer: Any, body: Any) -> None:
        type(client).validate_response(relaxed(schema), answer, body)

    client.enable_instance_password, client.validate_response = True, validate
