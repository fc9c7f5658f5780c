"""The NAT test's resources, made by bare API calls, logged in to and deleted. Prints the seconds.

Run it with `unaddressed-lab exec`. It uses nothing of the plugin but its SSH key and login.
"""

import contextlib
import time
from typing import Any

from tempest import clients, config
from tempest.lib import auth, exceptions

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest import ssh

CONF = config.CONF


def floor(member: Any, stack: contextlib.ExitStack) -> None:
    neutron, nova = member.networks_client, member.servers_client

    def make(kind: str, **fields: Any) -> Any:
        uri = f"/{kind.replace('_', '-')}s"
        made = neutron.create_resource(uri, {kind: fields})[kind]
        if kind not in ("subnet", "security_group_rule"):
            stack.callback(neutron.delete_resource, f"{uri}/{made['id']}")
        return made

    def status(server: str) -> str:
        with contextlib.suppress(exceptions.NotFound):
            return str(nova.show_server(server)["server"]["status"])
        return "gone"

    def await_all(servers: list[str], wanted: str) -> None:
        for id in servers:
            waiting.until(wanted, lambda id=id: status(id), 300, wanted.__eq__, 1)  # type: ignore[misc]

    traffic, data = make("security_group", name="traffic")["id"], []
    for cidr in "192.0.2.0/24", "198.51.100.0/24":
        net = make("network")["id"]
        make("subnet", network_id=net, cidr=cidr, ip_version=4, enable_dhcp=False, gateway_ip=None)
        rule = {"direction": "ingress", "remote_ip_prefix": cidr}
        make("security_group_rule", security_group_id=traffic, **rule)
        data.append(make("port", network_id=net, security_groups=[traffic]))
        data.append(make("port", network_id=net, fixed_ips=[], port_security_enabled=False))

    public, net = CONF.network.public_network_id, make("network")["id"]
    subnet = {"subnet_id": make("subnet", network_id=net, cidr="198.18.0.0/28", ip_version=4)["id"]}
    router = "/routers/" + make("router", external_gateway_info={"network_id": public})["id"]
    neutron.update_resource(f"{router}/add_router_interface", subnet)
    stack.callback(neutron.update_resource, f"{router}/remove_router_interface", subnet)
    key, group = ssh.Key("ecdsa"), make("security_group", name="ssh")["id"]
    member.keypairs_client.create_keypair(name="floor", public_key=key.public)
    stack.callback(member.keypairs_client.delete_keypair, "floor")
    make("security_group_rule", security_group_id=group, direction="ingress", protocol="tcp")

    servers, doors = [], []
    for ports in data[:1], data[1::2], data[2:3]:
        doors.append(make("port", network_id=net, security_groups=[group]))
        answer = nova.create_server(
            name="floor",
            imageRef=CONF.compute.image_ref,
            flavorRef=CONF.compute.flavor_ref,
            key_name="floor",
            networks=[{"port": port["id"]} for port in (doors[-1], *ports)],
        )
        servers.append(answer["server"]["id"])
    ips = [make("floatingip", floating_network_id=public, port_id=door["id"]) for door in doors]
    stack.callback(await_all, servers, "gone")
    for server in servers:
        stack.callback(nova.delete_server, server)
    await_all(servers, "ACTIVE")
    for ip in ips:
        shell = ssh.connect("", ip["floating_ip_address"], CONF.validation.image_ssh_user, key, 300)
        shell.run("true")
        shell.close()


if __name__ == "__main__":
    account = dict.fromkeys(("username", "password", "project_name"), "member0")
    url = CONF.identity.uri_v3
    manager = clients.Manager(
        auth.get_credentials(url, identity_version="v3", domain_name="Default", **account)
    )
    began = time.monotonic()
    with contextlib.ExitStack() as cleanups:
        floor(manager, cleanups)
    print(time.monotonic() - began)
