"""Asks the cloud what it has, and decides what tempest.conf will say. It creates nothing."""

import argparse
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tempest import config

from unaddressed_tempest_plugin import words
from unaddressed_tempest_plugin.cli import credentials
from unaddressed_tempest_plugin.cli.check import conf
from unaddressed_tempest_plugin.cli.run import arguments, choose, identity, upload
from unaddressed_tempest_plugin.cli.run.arguments import Options
from unaddressed_tempest_plugin.errors import BadInput

_SSH_TIMEOUT = 600  # seconds. An emulated stock guest can take all of Tempest's default 300

# The options of a tempest.conf that may hold a path from the user's folder.
_PATHS = (
    "DEFAULT.log_dir",
    "auth.test_accounts_file",
    "identity.ca_certificates_file",
    "oslo_concurrency.lock_path",
    "unaddressed.artifacts_dir",
    "unaddressed.ssh_jump_key_file",
)


@dataclass
class Plan:
    options: Options = field(default_factory=dict)
    config_file: Path | None = None  # the user's own, which the options then override
    account: dict[str, Any] | None = None  # the only entry of the accounts file, if one is needed
    connection: Any = None
    image_file: upload.ImageFile | None = None
    source: list[str] = field(default_factory=list)  # the flags that name this cloud to `cleanup`
    # What a project made for a test class could not use, such as "image X".
    private: list[str] = field(default_factory=list)


def from_cloud(args: argparse.Namespace) -> Plan:
    """For a clouds.yaml or OS_* variables: everything is chosen."""
    plan = Plan(image_file=upload.read(args.image_file) if args.image_file else None)
    cloud = credentials.read_cloud(args.os_cloud, args.os_region_name)
    identity.refuse_what_tempest_lacks(cloud)
    plan.connection = credentials.log_in(cloud)
    plan.options = identity.endpoints(plan.connection)
    token = credentials.access(plan.connection)
    _say("cloud", f"{plan.options['identity.uri_v3']}, {plan.options['compute.region']}")
    _say("login", f"{token.username}, in project {token.project_name}")
    if cloud.name != "envvars":
        plan.options["unaddressed.cloud_description"] = cloud.name
        plan.source += ["--os-cloud", cloud.name]
    if args.os_region_name:
        plan.source += ["--os-region-name", args.os_region_name]

    _choose_guest(plan, args)
    for name in "image_ref", "flavor_ref":  # the endpoints are like the forwarder
        plan.options[f"compute.{name}"] = plan.options[f"unaddressed.forwarder_{name}"]
    plan.options["validation.image_ssh_user"] = plan.options["unaddressed.forwarder_ssh_user"]
    _choose_networks(plan, args)
    _find_features(plan, args)
    _choose_projects(plan, args)
    plan.options["service_available.neutron"] = True  # an older Tempest's default is false
    plan.options["validation.ssh_timeout"] = _SSH_TIMEOUT
    plan.options["unaddressed.failing_builds"] = False
    plan.options |= arguments.options(args)
    return plan


def from_config_file(path: Path, args: argparse.Namespace) -> Plan:
    """For a tempest.conf: it stands, but for what the flags say."""
    plan = Plan(image_file=upload.read(args.image_file) if args.image_file else None)
    plan.config_file = conf.load(path)
    plan.source = ["--config-file", str(plan.config_file)]
    for option in _PATHS:
        section, name = option.split(".")
        group = config.CONF if section == "DEFAULT" else getattr(config.CONF, section)
        if value := getattr(group, name):
            plan.options[option] = Path(value).expanduser().absolute()
    if credentials.is_default("unaddressed", "failing_builds"):
        plan.options["unaddressed.failing_builds"] = False

    guest = args.image or args.image_file or args.flavor or args.resize_flavor
    network = args.external_network or args.ssh_network
    if guest or network:
        connections = credentials.from_tempest_conf(path)
        plan.connection = connections[0]
        projects = {credentials.access(each).project_id for each in connections}
        if plan.image_file and (config.CONF.auth.use_dynamic_credentials or len(projects) > 1):
            raise BadInput(
                f"--image-file uploads privately, and {path} runs the tests in several projects. "
                "Upload a public image, and name it with --image"
            )
    if args.image or args.image_file:
        _choose_guest(plan, args)
    else:
        for flag, wanted, option in (
            ("--flavor", args.flavor, "unaddressed.forwarder_flavor_ref"),
            ("--resize-flavor", args.resize_flavor, "unaddressed.forwarder_flavor_ref_alt"),
        ):
            if wanted:
                plan.options[option] = choose.named(flag, wanted, _flavors(plan)).id
        if args.ssh_user:
            plan.options["unaddressed.forwarder_ssh_user"] = args.ssh_user
    if network:
        _choose_networks(plan, args)
    plan.options |= arguments.options(args)
    return plan


def _choose_guest(plan: Plan, args: argparse.Namespace) -> None:
    if plan.image_file:
        if not args.ssh_user:
            raise BadInput("--image-file needs --ssh-user: the user that the image comes with")
        image_id, name, needs = plan.image_file.id, args.image_file.name, plan.image_file.needs
        user, is_open = args.ssh_user, False
    else:
        image = _image(plan, args.image)
        image_id, name, user = image.id, image.name, args.ssh_user or choose.ssh_user(image)
        size, is_open = image.size or 0, image.visibility in ("public", "community")
        needs = choose.Needs(
            size, image.virtual_size or size, image.min_ram or 0, image.min_disk or 0
        )
    if not is_open:
        plan.private.append(f"image {name}")
    _say("image", f"{name}, with user {user}", "--image, --ssh-user")

    flavors = _flavors(plan)
    if args.flavor:
        flavor = choose.named("--flavor", args.flavor, flavors)
    else:
        flavor = choose.flavor(flavors, needs)
    if not flavor.is_public:
        plan.private.append(f"flavor {flavor.name}")
    _say("flavor", f"{flavor.name}: {flavor.ram} MB, {flavor.disk} GB of disk", "--flavor")
    if args.resize_flavor:
        larger = choose.named("--resize-flavor", args.resize_flavor, flavors)
    else:
        larger = choose.larger_flavor(flavors, needs, flavor)
    plan.options |= {
        "unaddressed.forwarder_image_ref": image_id,
        "unaddressed.forwarder_ssh_user": user,
        "unaddressed.forwarder_flavor_ref": flavor.id,
    }
    if larger:
        plan.options["unaddressed.forwarder_flavor_ref_alt"] = larger.id
        if args.resize_flavor or "resize" in args.features_on:
            _say("resize to", larger.name, "--resize-flavor")


def _image(plan: Plan, wanted: str | None) -> Any:
    with credentials.asking("list the images"):
        images = list(plan.connection.image.images())
        if not wanted:
            return choose.image(images)
        if not any(wanted in (each.id, each.name) for each in images):
            images += plan.connection.image.images(visibility="community")  # not in the first list
    return choose.named("--image", wanted, images)


def _flavors(plan: Plan) -> list[Any]:
    with credentials.asking("list the flavors"):
        return list(plan.connection.compute.flavors())


def _choose_networks(plan: Plan, args: argparse.Namespace) -> None:
    neutron = plan.connection.network
    with credentials.asking("list the networks"):
        networks = list(neutron.networks())
        for flag, wanted in {
            "--net1": args.net1,
            "--net2": args.net2,
            "--ssh-network": args.ssh_network,
        }.items():
            if wanted and not choose.named(flag, wanted, networks).is_shared:
                plan.private.append(f"network {wanted}")
        if args.ssh_network:
            name = choose.named("--ssh-network", args.ssh_network, networks).name
            plan.options["validation.connect_method"] = "fixed"
            plan.options["validation.network_for_ssh"] = name
            _say("network", f"SSH to a fixed IP on {name}", "--ssh-network")
            return
        external = [each for each in networks if each.is_router_external]
        if args.external_network:
            network = choose.named("--external-network", args.external_network, external)
        else:
            project = credentials.access(plan.connection).project_id
            routers = neutron.routers(project_id=project) if len(external) > 1 else []
            in_use = [(each.external_gateway_info or {}).get("network_id", "") for each in routers]
            network = choose.external_network(external, in_use)
    plan.options["validation.connect_method"] = "floating"
    plan.options["network.public_network_id"] = network.id
    _say("network", f"floating IPs from {network.name}", "--external-network, --ssh-network")


def _find_features(plan: Plan, args: argparse.Namespace) -> None:
    nova, hosts, note = plan.connection.compute, args.hosts, ""
    with credentials.asking("list Neutron's extensions"):
        extensions = {each.alias for each in plan.connection.network.extensions()}
    with credentials.asking("read Nova's version and hosts"):
        newest = ".".join(map(str, nova.get_endpoint_data().max_microversion or (2, 1)))
        if not hosts and credentials.admin_role(plan.connection):
            hosts = sum(
                (each.state, each.status) == ("up", "enabled")
                and args.zone in (None, each.availability_zone)
                for each in nova.services(binary="nova-compute")
            )
        elif not hosts:
            note = " assumed, as only an admin can count them"
    hosts = hosts or 1
    features = arguments.FEATURES | {"resize": bool(args.resize_flavor)}
    features |= dict.fromkeys(args.features_on, True) | dict.fromkeys(args.features_off, False)
    if features["resize"] and "unaddressed.forwarder_flavor_ref_alt" not in plan.options:
        raise BadInput("--with resize: there is no larger flavor. Name one with --resize-flavor")
    plan.options |= {f"compute-feature-enabled.{name}": on for name, on in features.items()}
    plan.options |= {
        "compute.max_microversion": newest,
        "compute.min_compute_nodes": hosts,
        # With ip_allocation always declared, a cloud that lacks it is an error and not a skip.
        "network-feature-enabled.api_extensions": ",".join(sorted({*extensions, "ip_allocation"})),
        "network-feature-enabled.port_security": "port-security" in extensions,
        "network-feature-enabled.ipv6_subnet_attributes": True,
    }
    _say("Nova", f"microversions up to {args.max_microversion or newest}", "--max-microversion")
    _say("Neutron", words.count(len(extensions), "extension"))
    _say("hosts", f"{hosts}{note}", "--hosts")
    lacking = ", ".join(name for name, on in features.items() if not on)
    _say("features", f"all but {lacking}" if lacking else "all", "--with, --without")


def _choose_projects(plan: Plan, args: argparse.Namespace) -> None:
    is_admin = bool(credentials.admin_role(plan.connection))
    if args.new_projects and not is_admin:
        raise BadInput("--new-projects needs a user with the admin role")
    if args.new_projects and plan.private:
        raise BadInput(f"--new-projects: they could not use {plan.private[0]}, which is private")
    if is_admin and not plan.private and args.new_projects is not False:
        plan.options |= identity.as_admin(plan.connection)
        _say("projects", "a new one for each test class", "--no-new-projects")
        return
    plan.account = identity.as_member(plan.connection)
    plan.options["auth.use_dynamic_credentials"] = False
    if is_admin:
        why = f", because {plan.private[0]} is private" if plan.private else ""
        _say("projects", f"only your own{why}. The tests that need an admin will skip")


def _say(subject: str, choice: str, flags: str = "") -> None:
    print(words.printable(f"  {subject:10}{choice}{f'  [{flags}]' if flags else ''}"))
