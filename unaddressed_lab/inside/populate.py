# SPDX-License-Identifier: Apache-2.0
"""Fills the empty cloud: populate.py identity|resources|volumes. It runs on the lab's Python."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import openstack
import yaml

PLAN = json.loads(Path("/lab/plan.json").read_text())
ENDPOINTS = {"image": "9292", "placement": "8778", "network": "9696", "compute": "8774/v2.1"}
if PLAN["diskless"]:
    ENDPOINTS["block-storage"] = "8776/v3"


def wait_until(what: str, condition: Callable[[], object]) -> None:
    print(f"Waiting for {what}", flush=True)
    while not condition():  # `up` holds the deadline, and shows the line above if it passes
        time.sleep(0.3)


def identity(cloud: Any) -> None:
    keystone = cloud.identity
    project = keystone.create_project(name="service", domain_id="default")
    user = keystone.create_user(
        name="service", password=os.environ["OS_PASSWORD"], domain_id="default"
    )
    for role in "admin", "service":
        keystone.assign_project_role_to_user(project, user, keystone.find_role(role))
    for kind, place in ENDPOINTS.items():
        service = keystone.create_service(name=kind, type=kind)
        for interface in "internal", "public":
            add_endpoint(keystone, service, interface, place)
    add_endpoint(keystone, next(keystone.services(type="identity")), "public", "5000/v3")
    if PLAN["production"]:
        add_member(keystone)


def add_endpoint(keystone: Any, service: Any, interface: str, place: str) -> None:
    url = f"{PLAN[interface]}:{place}"
    keystone.create_endpoint(
        service_id=service.id, interface=interface, region_id="RegionOne", url=url
    )


def add_member(keystone: Any) -> None:
    """With an application credential, in a clouds.yaml of the form that Horizon gives."""
    project = keystone.create_project(name="tenant", domain_id="default")
    user = keystone.create_user(
        name="tenant", password=os.environ["OS_PASSWORD"], domain_id="default"
    )
    keystone.assign_project_role_to_user(project, user, keystone.find_role("member"))
    own: Any = openstack.connect(username="tenant", project_name="tenant").identity
    credential = own.create_application_credential(user.id, "mycloud")
    cloud = {
        "auth": {
            "auth_url": f"{PLAN['public']}:5000/v3",
            "application_credential_id": credential.id,
            "application_credential_secret": credential.secret,
        },
        "region_name": "RegionOne",
        "interface": "public",
        "identity_api_version": 3,
        "auth_type": "v3applicationcredential",
    }
    Path("/lab/clouds.yaml").write_text(yaml.safe_dump({"clouds": {"mycloud": cloud}}))


def resources(cloud: Any) -> None:
    for name, guest in PLAN["guests"].items():
        image = cloud.image.post(
            "/images",
            json={
                "id": guest["image"],
                "name": name,
                "disk_format": "qcow2",
                "container_format": "bare",
                "visibility": "public",
            },
            raise_exc=True,
        ).json()
        cloud.image.put(
            f"/images/{image['id']}/file",
            data=Path(f"/lab/{name}.qcow2").read_bytes(),
            headers={"Content-Type": "application/octet-stream"},
            raise_exc=True,
        )
        disk = 0 if PLAN["diskless"] else guest["disk_gb"]
        for flavor, ram in (name, guest["ram_mb"]), (f"{name}-alt", guest["ram_mb"] + 32):
            cloud.compute.create_flavor(id=flavor, name=flavor, ram=ram, vcpus=1, disk=disk)

    hosts = PLAN["hosts"]
    wait_until(
        "each host's Neutron agents",
        lambda: len(list(cloud.network.agents())) >= PLAN["agents"],
    )
    public = cloud.network.create_network(
        name="public",
        is_router_external=True,
        is_port_security_enabled=True,
        provider_network_type="flat",
        provider_physical_network="public",
    )
    cloud.network.create_subnet(
        network_id=public.id, ip_version=4, cidr=PLAN["external"], is_dhcp_enabled=False
    )
    if PLAN["production"]:
        furnish_project(cloud, public.id)

    def providers(resource: str) -> int:
        found = cloud.placement.get(
            f"/resource_providers?resources={resource}:1", microversion="1.4"
        )
        return len(found.json()["resource_providers"])

    wait_until("each host's inventory in Placement", lambda: providers("VCPU") == hosts)
    if PLAN["bandwidth"]:
        egress = "NET_BW_EGR_KILOBIT_PER_SEC"
        wait_until("each host's bandwidth in Placement", lambda: providers(egress) == hosts)
    subprocess.run(["nova-manage", "cell_v2", "discover_hosts", "--strict"], check=True)
    extensions = sorted(extension.alias for extension in cloud.network.extensions())
    ovn = subprocess.check_output(["ovn-controller", "--version"], text=True).split()[1]
    facts = {"public": public.id, "extensions": extensions, "ovn": ovn}
    Path("/lab/cloud.json").write_text(json.dumps(facts))


def furnish_project(cloud: Any, public: str) -> None:
    """The member's, as on a public cloud: one floating IP, and one router that is there already."""
    tenant = cloud.identity.find_project("tenant").id
    quotas = {"quota_set": {"instances": 24, "cores": 24}}  # room for three test classes at once
    cloud.compute.put(f"/os-quota-sets/{tenant}", json=quotas, raise_exc=True)
    neutron = cloud.network
    neutron.update_quota(tenant, security_groups=20, floating_ips=1, routers=1)
    network = neutron.create_network(
        name="own-net", project_id=tenant, is_port_security_enabled=True
    )
    subnet = neutron.create_subnet(
        name="own-subnet",
        project_id=tenant,
        network_id=network.id,
        ip_version=4,
        cidr="198.18.64.0/24",
    )
    router = neutron.create_router(
        name="own-router", project_id=tenant, external_gateway_info={"network_id": public}
    )
    neutron.add_interface_to_router(router, subnet.id)


def volumes(cloud: Any) -> None:
    def listed(path: str, key: str) -> Any:
        return cloud.block_storage.get(path).json().get(key, [])

    # A question to a scheduler that does not listen yet would take a minute to fail.
    wait_until("Cinder's services", lambda: len(listed("/os-services", "services")) >= 2)
    wait_until("Cinder's share", lambda: listed("/scheduler-stats/get_pools", "pools"))


if __name__ == "__main__":
    steps = {"identity": identity, "resources": resources, "volumes": volumes}
    steps[sys.argv[1]](openstack.connect())
