"""One account's servers. What is made here is deleted at cleanup."""

from collections.abc import Callable, Sequence
from typing import Any

from unaddressed_tempest_plugin import claims, interrupts
from unaddressed_tempest_plugin.cloud import api, marks, volumes
from unaddressed_tempest_plugin.cloud.neutron import Body, Neutron
from unaddressed_tempest_plugin.cloud.server import Server, Step, microversion
from unaddressed_tempest_plugin.cloud.settings import Image, Settings
from unaddressed_tempest_plugin.cloud.suspicion import Suspicion, Swap, swapped
from unaddressed_tempest_plugin.guest.nic import Port


class Nova:
    def __init__(self, clients: Any, neutron: Neutron, settings: Settings) -> None:
        self.clients, self.settings = clients, settings
        self._neutron, self._cleanups = neutron, neutron.cleanups
        self.servers: list[Server] = []
        _make_admin_pass_optional(clients.servers_client)

    @interrupts.held()
    def create(
        self, name: str, nics: Sequence[Port | dict[str, str]], image: Image, **fields: Any
    ) -> Server:
        """Ask for a server, and do not wait for it."""
        networks = [{"port": nic.id} if isinstance(nic, Port) else nic for nic in nics]
        ports = {nic["port"] for nic in networks if "port" in nic}
        made: list[Server] = []
        ours = self.settings.endpoint, self.settings.forwarder

        def suspicion(steps: Sequence[Step]) -> Suspicion:
            def repeat(swap: Swap) -> None:
                if not self.settings.keep_on_failure:  # it makes room in the quota
                    self.delete(*(each for each in made if each in self.servers))
                again = self.create(name, swapped(networks, swap), image, **fields)
                again.wait("ACTIVE")
                for step in steps:
                    again.perform(step)
                self.delete(again)

            about = None if steps else claims.ABOUT_BOOTING
            return Suspicion(self._neutron.unaddressed & ports, repeat, about, held=ports)

        request = {**volumes.root_disk(self.clients, self.settings, image), **fields}

        def wrap(body: Body) -> Server:
            timeout, on_volume = self.settings.build_timeout, volumes.MAPPING in request
            return Server(self.clients, name, body, image, timeout, suspicion, on_volume)

        with suspicion(()).on_failure():
            server = wrap(self._post(name, networks, image, request, wrap))
        api.counts["servers"] += 1
        server.private = not image.user and image not in ours
        made.append(server)
        self.servers.append(server)
        self._cleanups.add(lambda: server.await_deletion(self._cleanups.timeout))
        return server

    def delete(self, *servers: Server) -> None:
        """Delete these now, and wait until they are gone."""
        for server in servers:
            server.disconnect()
            server.start_deleting()
        for server in servers:
            server.await_deletion()
            self.servers.remove(server)

    @interrupts.held()
    def new_key_pair(self, public_key: str) -> str:
        """Its name."""
        client, name = self.clients.keypairs_client, self._neutron.marked_name("key")
        self._create_named(
            "the key pair",
            lambda: client.create_keypair(name=name, public_key=public_key)["keypair"],
            lambda: [each["keypair"] for each in client.list_keypairs()["keypairs"]],
            lambda each: client.delete_keypair(each["name"]),
            name,
        )
        self._cleanups.add(lambda: client.delete_keypair(name))
        return name

    @interrupts.held()
    def new_group(self, policy: str = "anti-affinity") -> str:
        """The id of a group whose servers all get different hosts, or with "affinity" the same."""
        label = "together" if policy == "affinity" else "apart"
        client, name = self.clients.server_groups_client, self._neutron.marked_name(label)
        made = self._create_named(
            "the server group",
            lambda: client.create_server_group(name=name, policies=[policy])["server_group"],
            lambda: client.list_server_groups()["server_groups"],
            lambda each: client.delete_server_group(each["id"]),
            name,
        )
        self._cleanups.add(lambda: client.delete_server_group(made["id"]))
        return str(made["id"])

    def _post(
        self,
        label: str,
        networks: list[dict[str, str]],
        image: Image,
        fields: Body,
        wrap: Callable[[Body], Server],
    ) -> Body:
        client, name = self.clients.servers_client, self._neutron.name(label)
        request = {
            "name": name,
            "flavorRef": image.flavor,
            "networks": networks or "none",
            "config_drive": self.settings.config_drive,
            **fields,
            "metadata": {**fields.get("metadata", {}), marks.KEY: marks.new()},
        }
        if self.settings.availability_zone:
            request.setdefault("availability_zone", self.settings.availability_zone)

        with_policy = {body["id"] for _, body in self._neutron.made if body.get("qos_policy_id")}

        def send() -> Body:
            with microversion(_version_for(networks, fields, with_policy)):
                answer = client.create_server(**request)
            request_id = getattr(answer, "response", {}).get(api.REQUEST_ID)
            return {**answer["server"], "request_id": request_id}

        def delete(body: Body) -> None:
            stray = wrap(body)
            stray.start_deleting()
            stray.await_deletion()

        return self._create_named(
            "the server", send, lambda: client.list_servers(name=name)["servers"], delete, name
        )

    def _create_named(
        self,
        what: str,
        send: Callable[[], Body],
        listing: Callable[[], list[Body]],
        delete: Callable[[Body], object],
        name: str,
    ) -> Body:
        """Whatever a request with no clear answer made is found by its name, and deleted too."""

        def find() -> list[Body]:
            return [each for each in listing() if each["name"] == name]

        def delete_strays() -> None:
            for stray in find():
                delete(stray)

        return api.create_once(
            what, lambda: [send()], find, lambda: self._cleanups.add(delete_strays)
        )[0]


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


def _version_for(networks: list[dict[str, str]], fields: Body, with_policy: set[str]) -> str | None:
    """The microversion that this request needs. with_policy: ports that may ask for bandwidth."""
    if "host" in fields:
        return "2.74"
    if any(nic.get("port") in with_policy for nic in networks):
        return "2.72"
    if any("tag" in nic for nic in networks):
        return "2.42"
    return None if networks else "2.37"
