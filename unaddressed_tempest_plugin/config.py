# SPDX-License-Identifier: Apache-2.0
"""The options of [unaddressed] in tempest.conf, each with its flag and its claim."""

from oslo_config import cfg, types

from unaddressed_tempest_plugin.defects import DEFECTS
from unaddressed_tempest_plugin.option import Option

GROUP = cfg.OptGroup("unaddressed", title="Tests of ports that have no IP address")

OPTIONS = [
    Option(
        "forwarder_image_ref",
        help="Id of the image for the middle VM, and for endpoints that need more than CirrOS "
        "has. Defaults to [compute] image_ref. If this is set, a missing tool fails a test; "
        "otherwise it skips the test.",
    ),
    Option(
        "forwarder_flavor_ref",
        help="Id of the flavor for that image. Defaults to [compute] flavor_ref.",
    ),
    Option(
        "forwarder_flavor_ref_alt",
        help="Id of the flavor that the forwarder is resized to. "
        "Defaults to [compute] flavor_ref_alt.",
    ),
    Option(
        "forwarder_ssh_user",
        help="User of that image, with passwordless sudo. Defaults to [validation] image_ssh_user.",
    ),
    Option(
        "availability_zone",
        flag="--zone NAME",
        help="The zone in which every VM boots. Defaults to [compute] compute_volume_common_az, "
        "and then to Nova's choice.",
    ),
    Option(
        "net1_network",
        flag="--net1 NAME",
        help="Name or id of an existing network to use as net1, such as a provider VLAN. It is "
        "never changed or deleted. Tests that could disturb it skip, or use networks of their own "
        "and so say nothing about it. Set net2_network too.",
    ),
    Option(
        "net2_network",
        flag="--net2 NAME",
        help="Name or id of another existing network, to use as net2.",
    ),
    Option(
        "provider_network",
        flag="--provider-network NAME",
        help="Name or id of a provider network whose gateway is outside the cloud. As an admin, a "
        "test puts two unaddressed ports on it, and sends that gateway a few frames. If unset, "
        "that test skips.",
    ),
    Option(
        "ssh_jump_host",
        flag="--jump-host [USER@]HOST[:PORT]",
        help="An SSH server through which the guests are reached, as [user@]host[:port]. "
        "The defaults are the local user's name, and port 22.",
    ),
    Option(
        "ssh_jump_key_file",
        flag="--jump-key F",
        is_path=True,
        help="The private key for that server. Defaults to the SSH agent and the usual key files.",
    ),
    Option(
        "max_hosts",
        types.Integer(min=1),
        default=10,
        flag="--max-hosts N",
        help="The most compute hosts on which the every-host test puts the forwarder.",
    ),
    Option(
        "failing_builds",
        types.Boolean(),
        default=False,
        flag="--failing-builds",
        help="Run the tests that make a server's build fail on purpose. After such a failure, "
        "Nova's BuildFailureWeigher avoids up to three hosts until they next build a server. "
        "Leave it false on a production cloud.",
    ),
    Option("net1_cidr", default="192.0.2.0/24", help="IPv4 range of net1; /29 or larger."),
    Option("net2_cidr", default="198.51.100.0/24", help="IPv4 range of net2; /29 or larger."),
    Option("net1_cidr_v6", default="2001:db8:1::/64", help="IPv6 range of net1."),
    Option("net2_cidr_v6", default="2001:db8:2::/64", help="IPv6 range of net2."),
    Option(
        "routed1_cidr",
        default="198.19.0.0/18",
        help="IPv4 range that the first VM stands for in the router test.",
    ),
    Option(
        "routed2_cidr",
        default="198.19.64.0/18",
        help="IPv4 range that the third VM stands for in the router test.",
    ),
    Option(
        "router_pairs",
        types.Integer(min=1),
        default=1000,
        help="How many distinct source and destination pairs the router test sends. "
        "Each routed range must hold two more addresses than that.",
    ),
    Option(
        "connectivity",
        types.String(choices=["l2", "l3", "legacy"]),
        help="The connectivity that the cloud's mechanism driver declares. With l3 or legacy, "
        "unaddressed ports must be refused, and the tests that boot with one skip. "
        "If unset, those tests run, and binding details may show any of the three.",
    ),
    Option(
        "bound_drivers",
        types.List(),
        default=[],
        help="The mechanism drivers that bind a port, from level 0 up, such as ovn or "
        "openvswitch. If empty, only the shape of bound_drivers is checked.",
    ),
    Option(
        "known_defects",
        types.List(),
        default=list(DEFECTS),
        help="Upstream defects that the cloud may have. A listed defect's test still runs, "
        "and skips only if it fails in exactly the known way.",
    ),
    Option(
        "ovn_version",
        help="The cloud's oldest OVN, such as 25.03.1, which no API shows. A known defect that "
        "this version has fixed then excuses no test.",
    ),
    Option(
        "max_packet_loss",
        types.Float(min=0, max=100),
        default=0.1,
        help="The loss allowed in each direction, in percent of 1,000 pings. The default allows "
        "one stray loss.",
    ),
    Option(
        "artifacts_dir",
        flag="--artifacts DIR",
        is_path=True,
        help="A folder for the packet captures of a failed check, one for each NIC.",
    ),
    Option(
        "keep_on_failure",
        types.Boolean(),
        default=False,
        flag="--keep-on-failure",
        help="Leave a failed test's VMs as they are. Its message says how to log in to them, "
        "and how to remove them.",
    ),
    Option(
        "host_shell",
        secret=True,
        flag="--host-shell CMD",
        help="A command that runs the script on its standard input as root on the compute host "
        "{host}, such as ssh {host} sudo sh. With it and an admin, a lost packet's failure names "
        "the host and the rule. Without it, the failure gives the commands for an admin.",
    ),
    Option(
        "host_ovs_prefix",
        flag="--host-ovs-prefix CMD",
        help="What comes before each ovs- tool on a host, such as "
        "docker exec openvswitch_vswitchd.",
    ),
    Option(
        "host_ovn_prefix",
        flag="--host-ovn-prefix CMD",
        help="What comes before each ovn- tool on a host, such as docker exec ovn_controller.",
    ),
    Option(
        "cloud_description",
        flag="--description TEXT",
        help="Words about the cloud for the report, such as the patches that it runs.",
    ),
    Option(
        "max_migration_gap",
        types.Float(min=0),
        default=10.0,
        help="The longest silence, in seconds, allowed while the forwarder is live-migrated.",
    ),
    Option(
        "max_failover_gap",
        types.Float(min=0),
        default=5.0,
        flag="--max-failover-gap SECONDS",
        help="The longest silence, in seconds, allowed while a virtual MAC moves to another VM, "
        "or a node of your own pair is stopped or started. The time that the test's own commands "
        "take in the two guests does not count.",
    ),
    Option(
        "idle_time",
        types.Float(min=0),
        default=5.0,
        help="Seconds with no traffic, after which traffic must pass at once. Set it above the "
        "time for which the cloud's switches keep a learnt MAC, often 300, to test that.",
    ),
    Option(
        "maintenance_command",
        secret=True,
        flag="--maintenance-command CMD",
        enables="A7",
        help="A shell command that Tempest's host runs while a stream crosses the forwarder, such "
        "as an agent restart or a whole upgrade. It must return when the work is done. In a "
        "file, write each $ as $$. If unset, that test skips.",
    ),
    Option(
        "max_maintenance_gap",
        types.Float(min=0),
        flag="--max-maintenance-gap SECONDS",
        requires="A7",
        help="The longest silence, in seconds, allowed while that command runs. If unset, the "
        "silence is only reported.",
    ),
    Option(
        "maintenance_timeout",
        types.Float(min=1),
        default=3600.0,
        help="Seconds after which the test stops waiting for that command. It is never killed.",
    ),
    Option(
        "appliance_image_ref",
        enables="U1",
        help="Id of the image of your own appliance, which a test boots on two unaddressed ports "
        "and never logs in to. If unset, that test skips.",
    ),
    Option(
        "appliance_image_file",
        flag="--appliance-image-file F",
        is_path=True,
        requires="U1",
        help="A qcow2 or raw file, in place of that id. `unaddressed-tempest run` uploads it "
        "privately, and removes it afterwards.",
    ),
    Option(
        "appliance_flavor_ref",
        requires="U1",
        help="Id of the flavor for that image. Defaults to the forwarder's.",
    ),
    Option(
        "appliance_mode",
        types.String(choices=["bridge", "router"]),
        flag="--appliance-mode bridge|router",
        requires="U1",
        help="Whether the appliance is a bridge or a router. Required with its image.",
    ),
    Option(
        "appliance_nics",
        types.List(),
        default=["net1", "net2"],
        flag="--appliance-nics LIST",
        requires="U1",
        help="Its NICs, in order: net1, net2, and any of management (with an address and DHCP), "
        "sync (which joins a pair) and spare (on a network of its own).",
    ),
    Option(
        "appliance_user_data",
        flag="--appliance-user-data F",
        is_path=True,
        requires="U1",
        help="A file with the appliance's user data, of up to 49,149 bytes. Text loses its BOM, "
        "and CRLF becomes LF. The contents are never shown.",
    ),
    Option(
        "appliance_peer_user_data",
        flag="--appliance-peer-user-data F",
        is_path=True,
        requires="U1",
        help="The same for a second node. Each is stopped and started in turn, and the other "
        "must then hold the whole policy.",
    ),
    Option(
        "appliance_files",
        flag="--appliance-file PATH=FILE",
        repeats=True,
        requires="U1",
        help="Files for each node's config drive, such as a licence: the path in the guest, and "
        "the local file. Join several with commas, or repeat the flag. They are read as the user "
        "data is, and never shown.",
    ),
    Option(
        "appliance_passes",
        types.List(),
        default=[],
        flag="--appliance-pass LIST",
        requires="U1",
        help="What the appliance must pass, from icmp, esp, gre, tcp/PORT and udp/PORT. PORT may "
        "be a range, like 5000-5100. An item goes from net1 to net2, or the other way after in:. "
        "Defaults to icmp and tcp/443, less what it must block.",
    ),
    Option(
        "appliance_blocks",
        types.List(),
        default=[],
        flag="--appliance-block LIST",
        requires="U1",
        help="What the appliance must block, such as tcp/23 or in:tcp/1-1024.",
    ),
    Option(
        "appliance_settle_time",
        types.Float(min=0),
        default=30.0,
        requires="U1",
        help="Seconds for which the appliance must pass all that it should, before anything that "
        "it must block is tried. Raise it if its rules load later than that.",
    ),
    Option(
        "min_throughput",
        types.Float(min=0),
        flag="--min-throughput MBIT/S",
        enables="A11",
        help="The least TCP throughput through the forwarder, in Mbit/s. If unset, the figure is "
        "only reported.",
    ),
    Option(
        "min_packet_rate",
        types.Float(min=0),
        flag="--min-packet-rate N",
        enables="A11",
        help="The fewest small packets a second through the forwarder. If unset, the figure is "
        "only reported.",
    ),
    Option(
        "max_round_trip",
        types.Float(min=0),
        flag="--max-round-trip MS",
        enables="A11",
        help="The longest round-trip time through the forwarder, in ms. If unset, the figure is "
        "only reported.",
    ),
    Option(
        "source_macs",
        types.Integer(min=0),
        default=100,
        flag="--source-macs N",
        enables="A10",
        help="A test sends from so many source MACs, which the physical switches of VLAN networks "
        "learn too. The default is harmless to any switch, and 3000 tries a full table. With 0, "
        "that test skips and A10 is not proved.",
    ),
]
