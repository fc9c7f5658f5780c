"""The options of [unaddressed] in tempest.conf."""

import math
from dataclasses import dataclass
from typing import Any

from oslo_config import cfg, types

from unaddressed_tempest_plugin.defects import DEFECTS

GROUP = cfg.OptGroup("unaddressed", title="Tests of ports that have no IP address")

OPTIONS = [
    cfg.StrOpt(
        "forwarder_image_ref",
        help="Id of the image for the middle VM, and for endpoints that need more than CirrOS "
        "has. Defaults to [compute] image_ref. If this is set, a missing tool fails a test; "
        "otherwise it skips the test.",
    ),
    cfg.StrOpt(
        "forwarder_flavor_ref",
        help="Id of the flavor for that image. Defaults to [compute] flavor_ref.",
    ),
    cfg.StrOpt(
        "forwarder_flavor_ref_alt",
        help="Id of the flavor that the forwarder is resized to. "
        "Defaults to [compute] flavor_ref_alt.",
    ),
    cfg.StrOpt(
        "forwarder_ssh_user",
        help="User of that image, with passwordless sudo. Defaults to [validation] image_ssh_user.",
    ),
    cfg.StrOpt(
        "availability_zone",
        help="The zone in which every VM boots. Defaults to [compute] compute_volume_common_az, "
        "and then to Nova's choice.",
    ),
    cfg.StrOpt(
        "net1_network",
        help="Name or id of an existing network to use as net1, such as a provider VLAN. It is "
        "never changed or deleted. Tests that could disturb it skip, or use networks of their own "
        "and so say nothing about it. Set net2_network too.",
    ),
    cfg.StrOpt("net2_network", help="Name or id of another existing network, to use as net2."),
    cfg.StrOpt(
        "ssh_jump_host",
        help="An SSH server through which the guests are reached, as [user@]host[:port]. "
        "The defaults are the local user's name, and port 22.",
    ),
    cfg.StrOpt(
        "ssh_jump_key_file",
        help="The private key for that server. Defaults to the SSH agent and the usual key files.",
    ),
    cfg.IntOpt(
        "max_hosts",
        default=10,
        min=1,
        help="The most compute hosts on which the every-host test puts the forwarder.",
    ),
    cfg.BoolOpt(
        "failing_builds",
        default=False,
        help="Run the tests that make a server's build fail on purpose. After such a failure, "
        "Nova's BuildFailureWeigher avoids up to three hosts until they next build a server. "
        "Leave it false on a production cloud.",
    ),
    cfg.StrOpt("net1_cidr", default="192.0.2.0/24", help="IPv4 range of net1; /28 or larger."),
    cfg.StrOpt("net2_cidr", default="198.51.100.0/24", help="IPv4 range of net2; /28 or larger."),
    cfg.StrOpt("net1_cidr_v6", default="2001:db8:1::/64", help="IPv6 range of net1."),
    cfg.StrOpt("net2_cidr_v6", default="2001:db8:2::/64", help="IPv6 range of net2."),
    cfg.StrOpt(
        "routed1_cidr",
        default="198.19.0.0/18",
        help="IPv4 range that the first VM stands for in the router test.",
    ),
    cfg.StrOpt(
        "routed2_cidr",
        default="198.19.64.0/18",
        help="IPv4 range that the third VM stands for in the router test.",
    ),
    cfg.IntOpt(
        "router_pairs",
        default=1000,
        min=1,
        help="How many distinct source and destination pairs the router test sends. "
        "Each routed range must hold two more addresses than that.",
    ),
    cfg.StrOpt(
        "connectivity",
        choices=["l2", "l3", "legacy"],
        help="The connectivity that the cloud's mechanism driver declares. With l3 or legacy, "
        "unaddressed ports must be refused, and the tests that boot with one skip. "
        "If unset, those tests run, and binding details may show any of the three.",
    ),
    cfg.ListOpt(
        "bound_drivers",
        default=[],
        help="The mechanism drivers that bind a port, from level 0 up, such as ovn or "
        "openvswitch. If empty, only the shape of bound_drivers is checked.",
    ),
    cfg.ListOpt(
        "known_defects",
        default=list(DEFECTS),
        help="Upstream defects that the cloud may have. A listed defect's test still runs, "
        "and skips only if it fails in exactly the known way.",
    ),
    cfg.FloatOpt(
        "max_packet_loss",
        default=0.1,
        min=0,
        max=100,
        help="The loss allowed in each direction, in percent of 1,000 pings. The default allows "
        "one stray loss.",
    ),
    cfg.StrOpt(
        "artifacts_dir",
        help="A folder for the packet captures of a failed check, one for each NIC.",
    ),
    cfg.BoolOpt(
        "keep_on_failure",
        default=False,
        help="Leave a failed test's VMs as they are. Its message says how to log in to them, "
        "and how to remove them.",
    ),
    cfg.StrOpt(
        "cloud_description",
        help="Words about the cloud for the report, such as the patches that it runs.",
    ),
    cfg.FloatOpt(
        "max_migration_gap",
        default=10.0,
        min=0,
        help="The longest silence, in seconds, allowed while the forwarder is live-migrated.",
    ),
    cfg.FloatOpt(
        "max_failover_gap",
        default=5.0,
        min=0,
        help="The longest silence, in seconds, allowed while a virtual MAC moves to another VM. "
        "The time that the test's own commands take in the two guests does not count.",
    ),
    cfg.FloatOpt(
        "idle_time",
        default=5.0,
        min=0,
        help="Seconds with no traffic, after which traffic must pass at once. Set it above the "
        "time for which the cloud's switches keep a learnt MAC, often 300, to test that.",
    ),
    cfg.StrOpt(
        "maintenance_command",
        secret=True,
        help="A shell command that Tempest's host runs while a stream crosses the forwarder, such "
        "as an agent restart or a whole upgrade. It must return when the work is done. Write each "
        "$ as $$. If unset, that test skips.",
    ),
    cfg.FloatOpt(
        "max_maintenance_gap",
        min=0,
        help="The longest silence, in seconds, allowed while that command runs. If unset, the "
        "silence is only reported.",
    ),
    cfg.FloatOpt(
        "maintenance_timeout",
        default=3600.0,
        min=1,
        help="Seconds after which the test stops waiting for that command. It is never killed.",
    ),
    cfg.StrOpt(
        "appliance_image_ref",
        help="Id of the image of your own appliance, which a test boots on two unaddressed ports "
        "and never logs in to. If unset, that test skips.",
    ),
    cfg.StrOpt(
        "appliance_flavor_ref", help="Id of the flavor for that image. Defaults to the forwarder's."
    ),
    cfg.StrOpt(
        "appliance_mode",
        choices=["bridge", "router"],
        help="Whether the appliance is a bridge or a router. Required with its image.",
    ),
    cfg.StrOpt(
        "appliance_user_data",
        help="A file with the appliance's user data, of up to 49,149 bytes. Text loses its BOM, "
        "and CRLF becomes LF. The contents are never shown.",
    ),
    cfg.ListOpt(
        "appliance_passes",
        default=[],
        help="What the appliance must pass, from icmp, tcp/PORT and udp/PORT. Defaults to icmp "
        "and tcp/443, less what it must block.",
    ),
    cfg.ListOpt(
        "appliance_blocks", default=[], help="What the appliance must block, such as tcp/23."
    ),
    cfg.FloatOpt(
        "appliance_settle_time",
        default=30.0,
        min=0,
        help="Seconds for which the appliance must pass all that it should, before anything that "
        "it must block is tried. Raise it if its rules load later than that.",
    ),
    cfg.FloatOpt(
        "min_throughput",
        min=0,
        help="The least TCP throughput through the forwarder, in Mbit/s. If unset, the figure is "
        "only reported.",
    ),
    cfg.FloatOpt(
        "min_packet_rate",
        min=0,
        help="The fewest small packets a second through the forwarder. If unset, the figure is "
        "only reported.",
    ),
    cfg.FloatOpt(
        "max_round_trip",
        min=0,
        help="The longest round-trip time through the forwarder, in ms. If unset, the figure is "
        "only reported.",
    ),
    cfg.IntOpt(
        "source_macs",
        default=100,
        min=0,
        help="A test sends from so many source MACs, which the physical switches of VLAN networks "
        "learn too. The default is harmless to any switch, and 3000 tries a full table. With 0, "
        "that test skips and A10 is not proved.",
    ),
]


@dataclass(frozen=True)
class BadValue:
    """Takes the place of a value that cannot be read. configured.settings() refuses it."""

    problem: str
    fix: str


class _Tolerant(types.ConfigType):
    """An option's type that gives a BadValue where the plain type would raise an error.

    Tempest reads every option as it loads, so an error there would stop other plugins' tests too.
    """

    def __init__(self, option: cfg.Opt) -> None:
        self.plain: Any = option.type
        self.default = option.default
        super().__init__(self.plain.type_name)
        for limit in "min", "max", "choices":  # for oslo-config-generator
            setattr(self, limit, getattr(self.plain, limit, None))

    def __call__(self, value: Any) -> Any:
        if not isinstance(value, str):  # a default, or a BadValue
            return value
        text = value.strip()
        if isinstance(self.plain, types.List):  # here, empty means the empty list
            return text.lower().replace(",", " ").split()
        if text in ("", "<None>"):  # a sample file shows an unset option as <None>
            return self.default
        try:
            result = self.plain(text.lower() if getattr(self.plain, "choices", None) else text)
            if not isinstance(result, float) or math.isfinite(result):
                return result
        except ValueError:
            pass
        return BadValue(f"is {text!r}", f"write {self._wanted()}")

    def _wanted(self) -> str:
        if isinstance(self.plain, types.Boolean):
            return "true or false"
        if isinstance(self.plain, types.Number):
            top = "up" if self.plain.max is None else f"to {self.plain.max}"
            return f"only a number, from {self.plain.min} {top}, like {self.default or 10}"
        return f"one of {', '.join(self.plain.choices)}"

    def _formatter(self, value: Any) -> str:
        return str(self.plain.format_defaults(value)[0])


for _option in OPTIONS:
    _option.type = _Tolerant(_option)
