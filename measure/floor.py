# SPDX-License-Identifier: Apache-2.0
"""The NAT test's resources, made by bare API calls, logged in to and deleted. Prints the seconds.

Run it with `unaddressed-lab exec`. It goes in the plugin's order, the quickest that we know, but
uses nothing of it except its SSH key and login.
"""

import contextlib
import operator
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tempest import clients, config
from tempest.lib import auth

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest import ssh

CONF = config.CONF


def floor(member: Any, stack: contextlib.ExitStack, first: contextlib.ExitStack) -> None:
    """What is on `first` is undone before anything on `stack`."""
    neutron, nova = member.networks_client, member.servers_client

    def make(kind: str, **fields: Any) -> Any:
        uri = f"/{kind.replace('_', '-')}s"
        made = neutron.create_resource(uri, {kind: fields})[kind]
        if kind not in ("subnet", "security_group_rule"):
            stack.callback(neutron.delete_resource, f"{uri}/{made['id']}")
        return made

    def await_none(what: str, **filters: str) -> None:
        waiting.until(what, lambda: nova.list_servers(**filters)["servers"], 300, operator.not_)

    def log_in(address: str) -> None:
        with contextlib.closing(ssh.connect("", address, user, key, 300)) as shell:
            shell.run("true")

    traffic, data = make("security_group", name="traffic")["id"], []
    for cidr in "192.0.2.0/24", "198.51.100.0/24":
        net = make("network")["id"]
        make("subnet", network_id=net, cidr=cidr, ip_version=4, enable_dhcp=False, gateway_ip=None)
        rule = {"direction": "ingress", "remote_ip_prefix": cidr}
        make("security_group_rule", security_group_id=traffic, **rule)
        data.append(make("port", network_id=net, security_groups=[traffic]))
        data.append(make("port", network_id=net, fixed_ips=[], port_security_enabled=False))
    wire = make("network", port_security_enabled=False)["id"]
    one, other = (make("port", network_id=wire, fixed_ips=[]) for _ in range(2))

    public, net = CONF.network.public_network_id, make("network")["id"]
    subnet = {"subnet_id": make("subnet", network_id=net, cidr="198.18.0.0/28", ip_version=4)["id"]}
    user = CONF.validation.image_ssh_user
    key, group = ssh.Key("ecdsa"), make("security_group", name="ssh")["id"]
    member.keypairs_client.create_keypair(name="floor", public_key=key.public)
    stack.callback(member.keypairs_client.delete_keypair, "floor")
    make("security_group_rule", security_group_id=group, direction="ingress", protocol="tcp")

    doors = []
    for ports in [*data[1::2], other], [data[0], one], [data[2]]:
        doors.append(make("port", network_id=net, security_groups=[group]))
        answer = nova.create_server(
            name="floor",
            imageRef=CONF.compute.image_ref,
            flavorRef=CONF.compute.flavor_ref,
            key_name="floor",
            networks=[{"port": port["id"]} for port in (doors[-1], *ports)],
        )
        first.callback(nova.delete_server, answer["server"]["id"])
    await_none("the servers to be built", status="BUILD")
    stack.callback(await_none, "the servers to go")

    router = "/routers/" + make("router", external_gateway_info={"network_id": public})["id"]
    neutron.update_resource(f"{router}/add_router_interface", subnet)
    stack.callback(neutron.update_resource, f"{router}/remove_router_interface", subnet)
    ips = (make("floatingip", floating_network_id=public, port_id=door["id"]) for door in doors)
    with ThreadPoolExecutor() as pool:
        list(pool.map(log_in, (ip["floating_ip_address"] for ip in ips)))


if __name__ == "__main__":
    account = dict.fromkeys(("username", "password", "project_name"), "member0")
    url = CONF.identity.uri_v3
    manager = clients.Manager(
        auth.get_credentials(url, identity_version="v3", domain_name="Default", **account)
    )
    began = time.monotonic()
    with contextlib.ExitStack() as cleanups, contextlib.ExitStack() as deletions:
        floor(manager, cleanups, deletions)
    print(time.monotonic() - began)
