"""Decides what tempest.conf will say, from the flags and the cloud's facts. It creates nothing."""

import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from tempest import config

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import clouds_yaml, credentials, words
from unaddressed_tools.check import accounts, conf
from unaddressed_tools.facts import Facts
from unaddressed_tools.run import choose, identity, upload
from unaddressed_tools.run.arguments import Arguments, Options
from unaddressed_tools.run.choose import say
from unaddressed_tools.run.flags import FEATURES
from unaddressed_tools.run.guests import ENDPOINT, FORWARDER, Guests

_SSH_TIMEOUT = 600  # seconds. An emulated stock guest can take all of Tempest's default 300


@dataclass
class Plan:
    image_file: upload.ImageFile | None = None
    options: Options = field(default_factory=dict)
    facts: Facts | None = None  # if the cloud had to be asked
    source: list[str] = field(default_factory=list)  # the flags that name this cloud to `cleanup`
    # What a project made for a test class could not use, such as "image X".
    private: list[str] = field(default_factory=list)

    def upload_image(self, removal: contextlib.ExitStack) -> None:
        if self.image_file and self.facts:
            upload.create(self.facts.connection, self.image_file, removal)


def from_cloud(args: Arguments) -> Plan:
    """For a clouds.yaml or OS_* variables: everything is chosen."""
    print("Choosing (the flags in brackets change a choice)")
    plan = Plan(upload.read(args.image_file))
    cacert = args.options.get("identity.ca_certificates_file")
    cloud = clouds_yaml.read(args.os_cloud, args.os_region_name, cacert)
    identity.refuse_what_tempest_lacks(cloud, stored=bool(args.write_config))
    connection = credentials.log_in(cloud, proxy=args.options.get("service-clients.proxy_url"))
    plan.facts = facts = Facts(connection)
    plan.options = identity.endpoints(connection)
    say("cloud", f"{plan.options['identity.uri_v3']}, {plan.options['compute.region']}")
    say("login", f"{facts.token.username}, in project {facts.token.project_name}")
    if cloud.name != "envvars":
        plan.options["unaddressed.cloud_description"] = cloud.name
        plan.source += ["--os-cloud", cloud.name]
    if args.os_region_name:
        plan.source += ["--os-region-name", args.os_region_name]
    if cacert := cacert or os.getenv("OS_CACERT"):
        plan.source += ["--os-cacert", os.path.abspath(os.path.expanduser(cacert))]
    choose_all(plan, facts, args)
    return plan


def choose_all(plan: Plan, facts: Facts, args: Arguments) -> None:
    storage = facts.block_storage()
    plan.options["service_available.cinder"] = bool(storage)
    if storage:
        names = "volume.catalog_type", "volume.endpoint_type", "volume.region"
        plan.options |= dict(zip(names, storage, strict=True))
    declared = args.options.get("service_available.cinder", bool(storage))
    _choose_guests(plan, facts, args, conf.escape(declared).lower() == "true", ours=True)
    for own, forwarders in zip(ENDPOINT, FORWARDER, strict=True):
        plan.options.setdefault(own, plan.options[forwarders])
    _choose_networks(plan, facts, args)
    _find_features(plan, facts, args)
    _choose_projects(plan, facts, args)
    plan.options["service_available.neutron"] = True  # an older Tempest's default is false
    plan.options["validation.ssh_timeout"] = _SSH_TIMEOUT
    plan.options |= args.options


def from_config_file(path: Path, args: Arguments) -> Plan:
    """For the loaded tempest.conf: it stands, but for what the flags name."""
    print(words.printable(f"Using {path}"))
    plan = Plan(upload.read(args.image_file), source=["--config-file", str(path)])
    plan.source += ["--os-cacert", str(args.os_cacert)] if args.os_cacert else []
    if user := args.forwarder_ssh_user or args.ssh_user:
        plan.options["unaddressed.forwarder_ssh_user"] = user
    if args.forwarder_ssh_user and args.ssh_user:
        plan.options["validation.image_ssh_user"] = args.ssh_user

    guest = bool(args.image or plan.image_file or args.forwarder_image)
    network = args.external_network or args.ssh_network
    flavor = args.flavor or args.resize_flavor or args.appliance_flavor
    if guest or network or flavor or args.appliance_image:
        logins = [Facts(credentials.log_in_as(each)) for each in accounts.with_projects()]
        plan.facts = facts = logins[0]
        several = len({each.token.project_id for each in logins}) > 1
        if plan.image_file and (config.CONF.auth.use_dynamic_credentials or several):
            raise BadInput(
                f"--image-file uploads privately, and {path} runs the tests in several projects. "
                "Upload a public image, and name it with --image"
            )
        for flag, option, wanted in (
            ("--flavor", "unaddressed.forwarder_flavor_ref", args.flavor),
            ("--resize-flavor", "unaddressed.forwarder_flavor_ref_alt", args.resize_flavor),
        ):
            if wanted:
                plan.options[option] = choose.named(flag, wanted, facts.flavors()).id
        _choose_guests(plan, facts, args, config.CONF.service_available.cinder, ours=guest)
        if network:
            _choose_networks(plan, facts, args)
    conf.override(plan.options | args.options)
    return plan


def _choose_guests(plan: Plan, facts: Facts, args: Arguments, volumes: bool, ours: bool) -> None:
    """ours: whether to choose the forwarder too, and not only the user's appliance."""
    guests = Guests(facts, args, volumes, plan.options, plan.private)
    if ours:
        guests.choose_ours(plan.image_file.image if plan.image_file else None)
    guests.choose_appliance()


def _choose_networks(plan: Plan, facts: Facts, args: Arguments) -> None:
    def find(flag: str, wanted: str) -> str:
        network = choose.named(flag, wanted, facts.networks())
        plan.private += [] if network.is_shared else [f"network {wanted}"]
        return network.name

    for net in "net1", "net2":
        if wanted := conf.get(f"unaddressed.{net}_network"):
            find(f"--{net}", wanted)
    if args.ssh_network:
        name = find("--ssh-network", args.ssh_network)
        plan.options |= {"validation.connect_method": "fixed", "validation.network_for_ssh": name}
        say("network", f"SSH to a fixed IP on {name}", "--ssh-network")
        return
    external = facts.networks(is_router_external=True)
    if args.external_network:
        network = choose.named("--external-network", args.external_network, external)
    else:
        network = choose.external_network(external, facts.gateways() if len(external) > 1 else [])
    plan.options |= {
        "validation.connect_method": "floating",
        "network.public_network_id": network.id,
    }
    say("network", f"floating IPs from {network.name}", "--external-network, --ssh-network")


def _find_features(plan: Plan, facts: Facts, args: Arguments) -> None:
    extensions = facts.extensions()
    hosts = args.options.get("compute.min_compute_nodes")
    hosts = hosts or (facts.admin_role and facts.hosts(conf.get("unaddressed.availability_zone")))
    assumed = 2 if "N7" in args.required else 1  # if it has only one, the run will say so
    newest = args.options.get("compute.max_microversion") or facts.microversion()
    features = FEATURES | {"resize": bool(args.resize_flavor)} | args.features
    plan.options |= {f"compute-feature-enabled.{name}": on for name, on in features.items()}
    plan.options |= {
        "compute.max_microversion": newest,
        "compute.min_compute_nodes": hosts or assumed,
        # With ip_allocation always declared, a cloud that lacks it is an error and not a skip.
        "network-feature-enabled.api_extensions": ",".join(sorted({*extensions, "ip_allocation"})),
        "network-feature-enabled.port_security": "port-security" in extensions,
        "network-feature-enabled.ipv6_subnet_attributes": True,
    }
    say("Nova", f"microversions up to {newest}", "--max-microversion")
    say("Neutron", words.count(len(extensions), "extension"))
    say("hosts", str(hosts or f"{assumed} assumed, as this login counts none"), "--hosts")
    lacking = ", ".join(name for name, on in features.items() if not on)
    say("features", f"all but {lacking}" if lacking else "all", "--with, --without")


def _choose_projects(plan: Plan, facts: Facts, args: Arguments) -> None:
    if args.new_projects and not facts.admin_role:
        raise BadInput("--new-projects needs a user with the admin role")
    if args.new_projects and plan.private:
        raise BadInput(f"--new-projects: they could not use {plan.private[0]}, which is private")
    dynamic = bool(facts.admin_role) and not plan.private and args.new_projects is not False
    plan.options["auth.use_dynamic_credentials"] = dynamic
    if dynamic:
        plan.options["identity.admin_role"] = facts.admin_role
        for name in "admin_domain_name", "admin_project_domain_name":
            plan.options[f"auth.{name}"] = facts.token.project_domain_name
        say("projects", "a new one for each test class", "--no-new-projects")
    elif facts.admin_role:
        why = f", because {plan.private[0]} is private" if plan.private else ""
        say("projects", f"only your own{why}. The tests that need an admin will skip")
