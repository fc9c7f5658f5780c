# SPDX-License-Identifier: Apache-2.0
"""Runs /lab/fault-path.sh for each line of VMs, or fault-port.sh for each unaddressed port.

It runs on the lab's own Python.
"""

import ipaddress
import itertools
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import MySQLdb
import MySQLdb.cursors

# From the database, since asking the API this often would slow the cloud down.
# `nic` is the port that the VM is plugged into: a subport's parent, or else the port itself.
PORTS = """
SELECT p.id, p.mac_address AS mac, p.network_id, n.name AS network, a.ip_address AS ip, s.cidr,
    nic.id AS nic_id, nic.device_id, nic.status, b.host, nic.device_owner LIKE 'compute:%' AS is_vm
FROM ports p
LEFT JOIN subports ON subports.port_id = p.id
LEFT JOIN trunks ON trunks.id = subports.trunk_id
JOIN ports nic ON nic.id = COALESCE(trunks.port_id, p.id)
JOIN networks n ON n.id = p.network_id
JOIN standardattributes born ON born.id = n.standard_attr_id
JOIN ml2_port_bindings b ON b.port_id = nic.id AND b.status = 'ACTIVE'
LEFT JOIN ipallocations a ON a.port_id = p.id
LEFT JOIN subnets s ON s.network_id = n.id
WHERE (b.host != '' AND nic.device_owner LIKE 'compute:%')
    OR p.device_owner = 'network:router_interface'
ORDER BY born.id, p.standard_attr_id DESC
"""
ROLES = "FIRST", "LEFT", "RIGHT", "THIRD"
Port = dict[str, Any]


def plugged(ports: list[Port], hosts: dict[str, set[str]]) -> Iterator[Port]:
    """Those that are ACTIVE or have changed host: a live migration can leave a good port DOWN."""
    for port in ports:
        seen = hosts.setdefault(port["id"], set())
        seen.add(port["host"])
        if port["status"] == "ACTIVE" or len(seen) > 1:
            yield port


def lines(ports: list[Port]) -> Iterator[tuple[Port, ...]]:
    """Each server's unaddressed ports on net1 and net2, and an endpoint's on each.

    An addressed endpoint is preferred, and then the oldest, which is not a control's. Where there
    is none at all, a router's port stands for it; that port has no tap.
    """
    sides = ([p for p in ports if not p["ip"] and f"-net{n}-" in p["network"]] for n in (1, 2))
    for left, right in itertools.product(*sides):
        if left["device_id"] == right["device_id"]:
            others = [p for p in ports if p["device_id"] != left["device_id"]]
            others.sort(key=lambda port: (port["is_vm"], bool(port["ip"])))  # the last is chosen
            ends = {p["network_id"]: p for p in others}
            if left["network_id"] in ends and right["network_id"] in ends:
                yield ends[left["network_id"]], left, right, ends[right["network_id"]]


def variables(role: str, port: Port) -> dict[str, str]:
    alias = ipaddress.ip_network(port["cidr"])[-2] if port["cidr"] else ""
    facts = {f"{role}_{key.upper()}": port[key] or "" for key in ("id", "mac", "ip", "host")}
    facts[f"{role}_NETWORK"] = port["network_id"]
    return {**facts, role: f"tap{port['nic_id'][:11]}", f"{role}_ALIAS": str(alias)}


def main() -> None:
    database = MySQLdb.connect(unix_socket="/run/mysqld.sock", db="neutron", autocommit=True)
    cursor = database.cursor(MySQLdb.cursors.DictCursor)
    done: list[tuple[Port, ...]] = []
    now: list[tuple[Port, ...]]
    hosts: dict[str, set[str]] = {}
    (script,) = Path("/lab").glob("fault-*.sh")
    by_line = script.stem == "fault-path"
    while True:
        cursor.execute(PORTS)
        ports = list(plugged(list(cursor.fetchall()), hosts))
        now = list(lines(ports)) if by_line else [(port,) for port in ports if not port["ip"]]
        for line in now:
            if line not in done:
                env = dict(os.environ)
                for role, port in zip(ROLES if by_line else ["PORT"], line, strict=True):
                    env.update(variables(role, port))
                code = subprocess.call(["sh", script], env=env)
                print("failed on" if code else "acted on", *(p["id"] for p in line), flush=True)
        Path("/run/saboteur-ready").touch()
        done = now  # a port that is plugged in again has a new tap, and needs it again
        time.sleep(0.3)


if __name__ == "__main__":
    main()
