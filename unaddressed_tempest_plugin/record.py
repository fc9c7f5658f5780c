# SPDX-License-Identifier: Apache-2.0
"""What a test observed, as plain data. It is attached to the result, and the report reads it."""

import dataclasses
import json
from dataclasses import dataclass, field

BORROWED = "borrowed router"  # a fact
ATTACHMENT = "unaddressed-record"
VERSION = 3  # the report migrates a record of an earlier one


@dataclass
class AttemptRecord:
    """One try of a probe. A field that the probe does not observe stays empty."""

    outcome: str  # delivered, silent, partial or wrong
    text: str
    ok: bool  # perfect: as wanted, and with no loss at all
    seconds: float = 0
    sent: int = 0  # packets; bytes for UDP and TCP
    received: int = 0
    replies: int = 0
    duplicates: int = 0
    sources: list[str] = field(default_factory=list)
    ttls: list[int] = field(default_factory=list)
    sent_hash: str = ""
    received_hash: str = ""


@dataclass
class Row:
    """One probe: wanted against observed."""

    flow: str  # "first -> third"
    probe: str  # "tcp"
    want: str
    got: str
    ok: bool
    attempts: list[AttemptRecord] = field(default_factory=list)  # all of them, in order


@dataclass
class Drop:
    """What the cloud's hosts show of a packet that a check lost. What is not known stays empty."""

    sentence: str = ""  # "Dropped on compute2, on the way to middle's port on net1, by ..."
    host: str = ""
    device: str = ""  # "tap1f2e3d4c-5b", "br-int"
    rule: str = ""  # as the host's own tool prints it
    guest: str = ""  # with `network`, the port at which it was dropped
    network: str = ""
    notes: list[str] = field(default_factory=list)  # a line for each host or tool that failed
    commands: list[str] = field(default_factory=list)  # for an admin, with no host_shell


@dataclass
class Check:
    """One assertion about traffic."""

    title: str
    chain: list[str]  # guests and networks in turn: first, net1, middle, net2, third
    hosts: dict[str, str]  # each guest's hostId
    rows: list[Row] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)  # probes that a guest has no tool for
    blamed: list[str] = field(default_factory=list)  # the members of chain where it went wrong
    diagnosis: str = ""
    problem: str = ""  # what went wrong, in one line
    listeners: list[str] = field(default_factory=list)  # guests beside it that must hear nothing
    drop: Drop = field(default_factory=Drop)

    @property
    def ok(self) -> bool:
        return all(row.ok for row in self.rows)


@dataclass
class ItemResult:
    """One item of the user's policy, on one node of their appliance."""

    item: str  # "icmp", "tcp/1-1024" or "esp", with no "in:"
    direction: str  # "out" is from net1 to net2, and "in" is from net2, the outside, to net1
    want: str  # "pass" or "block"
    node: str  # "appliance" or "peer"; or "pair", if it failed before either was stopped
    got: str = "not tested"  # or "passed", "blocked", "partly passed", "passed, then stopped"
    wrong_ports: str = ""  # of a TCP or UDP item: "23, 80-82"
    ok: bool = False


@dataclass
class Failover:
    """A stream of pings through a pair, while one node was stopped or was started again."""

    event: str  # "appliance stopped", "appliance started", and the same of "peer"
    gap: float  # the longest time with no reply, in seconds
    recovered: bool = True  # if not, `gap` is how long the test waited
    ok: bool = True  # recovered, and within any bound


@dataclass
class ApplianceRecord:
    """What was asked of the user's appliance, and what it did. No user data or file is in it."""

    mode: str = ""  # "bridge" or "router". Empty if the test had no such appliance
    image_name: str = ""
    image_id: str = ""
    image_checksum: str = ""  # "sha512:9b71d2...", or empty if Glance shows none
    nics: list[str] = field(default_factory=list)  # in order: "management", "net1", "net2"
    hosts: dict[str, str] = field(default_factory=dict)  # each node's hostId
    items: list[ItemResult] = field(default_factory=list)  # the whole policy, for each node
    failovers: list[Failover] = field(default_factory=list)
    max_failover_gap: float = 0  # seconds, or 0 for no bound
    not_tested: list[str] = field(default_factory=list)  # "anything from net2 to net1"


@dataclass
class Record:
    """All that one test observed, and what its end means."""

    checks: list[Check] = field(default_factory=list)
    drivers: list[str] = field(default_factory=list)  # bound_drivers, where an admin saw them
    figures: dict[str, str] = field(default_factory=dict)  # "longest gap": "0.4 s"
    facts: dict[str, str] = field(default_factory=dict)  # of the cloud; "region": "RegionOne"
    absent_defects: list[str] = field(default_factory=list)  # listed, looked for, and not seen
    claims: dict[str, str] = field(default_factory=dict)  # the test's own, each id with its text
    proves: list[str] = field(default_factory=list)  # those that it proves if it passes
    parts: dict[str, list[str]] = field(default_factory=dict)  # by claim: tests that all must pass
    measured: list[str] = field(default_factory=list)  # claims that had no bound to be held to
    left_out: dict[str, list[str]] = field(default_factory=dict)  # by claim: what it did not try
    defect: str = ""  # the known defect for which it skipped
    fault: str = ""  # "appliance", "cloud" or "unknown", if the user's appliance did not pass
    appliance: ApplianceRecord = field(default_factory=ApplianceRecord)
    headline: str = ""  # the first line of `problem`, without the ports' details
    problem: str = ""  # why it failed: the error's message, and what any control showed
    disproves: list[str] = field(default_factory=list)
    trouble: str = ""  # one of `causes`, if the environment stopped it
    retries: list[str] = field(default_factory=list)  # each API request that was sent again
    counts: dict[str, int] = field(default_factory=dict)  # since its worker's previous record
    declared_hosts: int = 1  # [compute] min_compute_nodes
    inferred_backend: list[str] = field(default_factory=list)  # with no `drivers`: what it may be
    version: int = VERSION

    def dumps(self) -> str:
        return json.dumps(dataclasses.asdict(self))
