# SPDX-License-Identifier: Apache-2.0
"""Says in Neutron's words where a flow came from: OVN's logical flows, or the agent's tables."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from unaddressed_tempest_plugin.hosts import describe
from unaddressed_tempest_plugin.hosts.cause import BoundPort, Cause
from unaddressed_tempest_plugin.hosts.shell import Host
from unaddressed_tempest_plugin.hosts.switch import Step
from unaddressed_tempest_plugin.traffic.packets import Packet

DROP_GROUP = "neutron_pg_drop"
_DROPPED = 93  # the table to which the OVS agent's firewall sends what it drops
_SPOOFING = "its port security, against spoofing"
# For each table of the OVS agent's: whether it is the sender's, and what it is.
_AGENT_TABLES = {
    ("br-int", 24): (True, _SPOOFING),
    ("br-int", 25): (True, _SPOOFING),
    ("br-int", 71): (True, _SPOOFING),
    ("br-int", 72): (True, "the egress rules of its security groups"),
    ("br-int", 81): (False, "its port security"),
    ("br-int", 82): (False, "the ingress rules of its security groups"),
    ("br-tun", 22): (True, "the table of floods, which has no tunnel for this network"),
    ("br-tun", 4): (False, "the table of VXLAN networks, which lacks this one"),
}


class LogicalFlow(NamedTuple):
    stage: str
    priority: int
    match: str
    actions: str

    def __str__(self) -> str:
        return f"{self.stage}, priority {self.priority}, match=({self.match}), {self.actions}"


def of_agent(steps: Sequence[Step], sender: BoundPort, receiver: BoundPort) -> Cause | None:
    """steps: the trace, up to the flow that drops."""
    step = [each for each in steps if each.table != _DROPPED][-1]
    if {"dl_vlan=4095", "vlan_tci=0x0fff/0x1fff"} & step.match:
        words = "by the dead VLAN, 4095, in which the agent keeps a port that is down or unbound."
        return Cause(step.bridge, words, str(step), sender)
    if (step.bridge, step.table) not in _AGENT_TABLES:
        return None
    is_senders, what = _AGENT_TABLES[step.bridge, step.table]
    words = f"by {what} (table {step.table} of {step.bridge})."
    if "+inv" in step.line:
        words += " Conntrack calls the packet invalid."
    return Cause(step.bridge, words, str(step), sender if is_senders else receiver)


class Ovn:
    """The southbound database, reached as this host's ovn-controller reaches it."""

    def __init__(self, host: Host) -> None:
        self._host = host
        words = "--if-exists", "get", "open", ".", "external_ids:ovn-remote"
        self.remote = host.ask("ovs-vsctl", *words, show=False).strip().strip('"')
        self._options = [f"--db={self.remote}", "--no-leader-only"]
        if self.remote.startswith("ssl:"):
            files = re.findall(r": (/.*)", host.ask("ovs-vsctl", "get-ssl", show=False))
            self._options += [w for pair in zip(("-p", "-c", "-C"), files) for w in pair]  # noqa: B905

    def cause(self, steps: Sequence[Step], sender: BoundPort, receiver: BoundPort) -> Cause | None:
        """steps: the trace, up to the flow that drops."""
        flows = self._logical_flows(steps)
        if not (last := flows.get(steps[-1].cookie)):
            return None
        port = sender if "_in_" in last.stage else receiver
        # One stage decides, and a later one drops.
        kind = "acl" if "acl" in last.stage else "port_sec" if "port_sec" in last.stage else ""
        pattern = rf"{last.stage[:5]}\w*_(acl(_eval)?|check_port_sec)"
        deciding = [f for f in flows.values() if re.fullmatch(pattern, f.stage) and kind in f.stage]
        flow = [last, *(each for each in deciding if kind and each.priority > 1)][-1]
        if not port.body.get("admin_state_up", True):
            words = "as that port is administratively down."
        elif kind == "acl":
            words = self._acl(flow, port)
        elif kind:
            allowed = self._find("Port_Binding", "port_security", f"logical_port={port.body['id']}")
            words = "by its port security" + (f", which allows {allowed}." if allowed else ".")
            words += _is_unsecured(port, "should have none in OVN")
        else:
            words = f"by OVN's logical flow `{flow.match}` in the stage {flow.stage}."
            port = port if flow.stage.startswith("ls_out") else sender
        return Cause(steps[-1].bridge, words, str(flow), port)

    def show(self, packet: Packet, sender: BoundPort, receiver: BoundPort, state: str) -> None:
        """For the transcript."""
        for port in sender, receiver:
            self._ask("ovn-sbctl", "find", "Port_Binding", f"logical_port={port.body['id']}")
        states = [f"--ct={state}"] * 4
        self._ask("ovn-trace", *states, *describe.ovn_trace(packet, sender))

    def _acl(self, flow: LogicalFlow, port: BoundPort) -> str:
        if "ct.inv" in flow.match:
            return "by OVN's stateful ACLs, since conntrack calls the packet invalid."
        if DROP_GROUP in flow.match:
            words = f"by an ACL of the port group {DROP_GROUP}."
            if DROP_GROUP not in self._find("Port_Group", "name", f"ports{{>=}}{port.body['id']}"):
                return words
            groups = ", ".join(port.body.get("security_groups", ())) or "it has none"
            unsecured = _is_unsecured(port, "should not be in that group")
            return words + (unsecured or f" No rule of its security groups allows it ({groups}).")
        if group := re.search(r"@pg_(\w{36})", flow.match):
            return f"by an ACL of the security group {group[1].replace('_', '-')}."
        return f"by an ACL that is of no security group: `{flow.match}`."

    def _logical_flows(self, steps: Sequence[Step]) -> dict[str, LogicalFlow]:
        """By cookie, which is the start of a logical flow's id, and in the order of the steps."""
        cookies = dict.fromkeys(step.cookie for step in steps if 1 < len(step.cookie) <= 8)
        columns = "--columns=_uuid,external_ids,priority,match,actions"
        words = "--format=json", columns, "--if-exists", "list", "Logical_Flow"
        ids = [cookie.zfill(8) for cookie in cookies]
        listed = self._host.ask_json("ovn-sbctl", *self._options, *words, *ids) if ids else None
        found = {
            uuid[:8].lstrip("0"): LogicalFlow(dict(facts).get("stage-name", ""), *rest)
            for (_, uuid), (_, facts), *rest in (listed["data"] if listed else ())
        }
        flows = {cookie: found[cookie] for cookie in cookies if cookie in found}
        lines = [f"cookie 0x{cookie}: {flow}" for cookie, flow in flows.items()]
        self._host.transcript.append("\n".join(["# The logical flows of that trace", *lines, ""]))
        return flows

    def _find(self, table: str, column: str, condition: str) -> str:
        found = self._ask("ovn-sbctl", "--bare", f"--columns={column}", "find", table, condition)
        return " ".join(found.split())

    def _ask(self, tool: str, *words: str) -> str:
        return self._host.ask(tool, *self._options, *words)


def _is_unsecured(port: BoundPort, so: str) -> str:
    if port.body.get("port_security_enabled", True):
        return ""
    return f" That port has port security off, so it {so}."
