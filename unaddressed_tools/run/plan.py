# SPDX-License-Identifier: Apache-2.0
"""Decides what tempest.conf will say, from the flags and the cloud's facts. It creates nothing."""

from tempest import config

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import credentials, words
from unaddressed_tools.check import accounts, conf
from unaddressed_tools.facts import Facts
from unaddressed_tools.resources import Flavor, Image
from unaddressed_tools.run import choose
from unaddressed_tools.run.arguments import Arguments
from unaddressed_tools.run.choose import say
from unaddressed_tools.run.flags import FEATURES
from unaddressed_tools.run.workspace import Options

# The options for a guest's image, user and flavor.
ENDPOINT = "compute.image_ref", "validation.image_ssh_user", "compute.flavor_ref"
FORWARDER = tuple(f"unaddressed.forwarder_{n}" for n in ("image_ref", "ssh_user", "flavor_ref"))
_SSH_TIMEOUT = 600  # seconds. An emulated stock guest can take all of Tempest's default 300


def for_cloud(args: Arguments, facts: Facts, uploaded: Image | None) -> Options:
    """For a clouds.yaml or OS_* variables: everything is chosen. uploaded: that of --image-file."""
    storage = facts.block_storage()
    declared = args.options.get("service_available.cinder", bool(storage))
    plan = _Plan(args, facts, volumes=conf.escape(declared).lower() == "true")
    plan.guests(uploaded)
    plan.appliance()
    plan.networks()
    plan.features()
    plan.projects()
    options: Options = {
        "service_available.cinder": bool(storage),
        "service_available.neutron": True,  # an older Tempest's default is false
        "validation.ssh_timeout": _SSH_TIMEOUT,
        **{own: plan.options[other] for own, other in zip(ENDPOINT, FORWARDER, strict=True)},
    }
    if storage:
        names = "volume.catalog_type", "volume.endpoint_type", "volume.region"
        options |= dict(zip(names, storage, strict=True))
    return options | plan.options | args.options


def override_config_file(args: Arguments, uploaded: Image | None) -> Facts | None:
    """The loaded tempest.conf stands, but for what the flags name. Gives any login that it took."""
    if user := args.forwarder_ssh_user or args.ssh_user:
        conf.override({"unaddressed.forwarder_ssh_user": user})
    if args.forwarder_ssh_user and args.ssh_user:
        conf.override({"validation.image_ssh_user": args.ssh_user})
    guest = args.image or uploaded or args.forwarder_image
    network = args.external_network or args.ssh_network
    flavor = args.flavor or args.resize_flavor or args.appliance_flavor
    if not (guest or network or flavor or args.appliance_image or args.appliance_upload):
        return None

    logins = [Facts(credentials.log_in_as(each)) for each in accounts.with_projects()]
    several = len({each.token.project_id for each in logins}) > 1
    for flag, file in ("--image", uploaded), ("--appliance-image", args.appliance_upload):
        if file and (config.CONF.auth.use_dynamic_credentials or several):
            raise BadInput(
                f"{flag}-file uploads privately, and {args.config_file} runs the tests in several "
                f"projects. Upload a public image, and name it with {flag}"
            )
    plan = _Plan(args, logins[0], config.CONF.service_available.cinder)
    for flag, option, wanted in (
        ("--flavor", "unaddressed.forwarder_flavor_ref", args.flavor),
        ("--resize-flavor", "unaddressed.forwarder_flavor_ref_alt", args.resize_flavor),
    ):
        if wanted:
            plan.options[option] = choose.named(flag, wanted, plan.facts.flavors()).id
    if guest:
        plan.guests(uploaded)
    plan.appliance()
    if network:
        plan.networks()
    conf.override(plan.options)
    return plan.facts


class _Plan:
    """Each public method adds its choices to `options`, and prints them.

    volumes: whether a flavor with no disk can boot from a volume.
    """

    def __init__(self, args: Arguments, facts: Facts, volumes: bool) -> None:
        self.args, self.facts, self.volumes = args, facts, volumes
        self.options: Options = {}
        self._private: list[str] = []  # what a new project could not use, such as "image X"

    def guests(self, uploaded: Image | None) -> None:
        """The forwarder; and the endpoints, if they have an image of their own."""
        args, user = self.args, self.args.forwarder_ssh_user or self.args.ssh_user
        if not args.forwarder_image:
            image = uploaded or self._image("--image", args.image)
            return self._resize(image, self._guest(FORWARDER, "image", image, user))
        if uploaded or args.image:
            image = uploaded or self._image("--image", args.image)
            self._guest(ENDPOINT, "endpoints", image, args.ssh_user)
            user = args.forwarder_ssh_user
        image = self._image("--forwarder-image", args.forwarder_image)
        return self._resize(image, self._guest(FORWARDER, "forwarder", image, user, "--forwarder-"))

    def appliance(self) -> None:
        args, image = self.args, None
        if args.appliance_image:
            image = self._image("--appliance-image", args.appliance_image)
            say("appliance", image.name, "--appliance-image")
            self.options["unaddressed.appliance_image_ref"] = image.id
        elif args.appliance_upload:
            image = args.appliance_upload.image
            say("appliance", image.name, "--appliance-image-file")
        if image or args.appliance_flavor:
            wanted = args.appliance_flavor
            if args.appliance_upload and not wanted:  # one file may give both of these options
                wanted = conf.get("unaddressed.appliance_flavor_ref")
            flavor = self._flavor("--appliance-flavor", wanted, image)
            self.options["unaddressed.appliance_flavor_ref"] = flavor.id

    def networks(self) -> None:
        args, facts = self.args, self.facts
        for net in "net1", "net2":
            if wanted := conf.get(f"unaddressed.{net}_network"):
                self._network(f"--{net}", wanted)
        self.options["validation.connect_method"] = "fixed" if args.ssh_network else "floating"
        if args.ssh_network:
            name = self._network("--ssh-network", args.ssh_network)
            self.options["validation.network_for_ssh"] = name
            return say("network", f"SSH to a fixed IP on {name}", "--ssh-network")
        external = facts.networks(is_router_external=True)
        if args.external_network:
            found = choose.named("--external-network", args.external_network, external)
        else:
            found = choose.external_network(external, facts.gateways() if len(external) > 1 else [])
        self.options["network.public_network_id"] = found.id
        say("network", f"floating IPs from {found.name}", "--external-network, --ssh-network")

    def features(self) -> None:
        args, facts, zone = self.args, self.facts, conf.get("unaddressed.availability_zone")
        extensions = facts.extensions()
        hosts = args.options.get("compute.min_compute_nodes")
        hosts = hosts or (facts.admin_role and len(facts.hosts(zone)))
        assumed = 2 if "N7" in args.required else 1  # if it has only one, the run will say so
        newest = args.options.get("compute.max_microversion") or facts.microversion()
        features = FEATURES | {"resize": bool(args.resize_flavor)} | args.features
        # With ip_allocation always declared, a cloud that lacks it is an error and not a skip.
        declared = sorted({*extensions, "ip_allocation"})
        self.options |= {f"compute-feature-enabled.{name}": on for name, on in features.items()}
        self.options |= {
            "compute.max_microversion": newest,
            "compute.min_compute_nodes": hosts or assumed,
            "network-feature-enabled.api_extensions": ",".join(declared),
            "network-feature-enabled.port_security": "port-security" in extensions,
            "network-feature-enabled.ipv6_subnet_attributes": True,
        }
        say("Nova", f"microversions up to {newest}", "--max-microversion")
        say("Neutron", words.count(len(extensions), "extension"))
        say("hosts", str(hosts or f"{assumed} assumed, as this login counts none"), "--hosts")
        lacking = ", ".join(name for name, on in features.items() if not on)
        say("features", f"all but {lacking}" if lacking else "all", "--with, --without")

    def projects(self) -> None:
        """Call it last, when all that is private is known."""
        wanted, role, private = self.args.new_projects, self.facts.admin_role, self._private
        if wanted and not role:
            raise BadInput("--new-projects needs a user with the admin role")
        if wanted and private:
            raise BadInput(f"--new-projects: they could not use {private[0]}, which is private")
        dynamic = bool(role) and not private and wanted is not False
        self.options["auth.use_dynamic_credentials"] = dynamic
        if dynamic:
            self.options["identity.admin_role"] = role
            for name in "admin_domain_name", "admin_project_domain_name":
                self.options[f"auth.{name}"] = self.facts.token.project_domain_name
            say("projects", "a new one for each test class", "--no-new-projects")
        elif role:
            why = f", because {private[0]} is private" if private else ""
            say("projects", f"only your own{why}. The tests that need an admin will skip")

    def _guest(
        self, names: tuple[str, ...], subject: str, image: Image, user: str, flags: str = "--"
    ) -> Flavor:
        """names: its options. flags: how the flags of its image and user start."""
        user = user or choose.ssh_user(image, f"{flags}ssh-user")
        say(subject, f"{image.name}, with user {user}", f"{flags}image, {flags}ssh-user")
        flavor = self._flavor("--flavor", self.args.flavor, image)
        self.options |= dict(zip(names, (image.id, user, flavor.id), strict=True))
        return flavor

    def _image(self, flag: str, wanted: str | None) -> Image:
        images = self.facts.images()
        if not wanted:
            return choose.image(images)
        if not any(wanted in (each.id, each.name) for each in images):
            images = images + self.facts.images(visibility="community")  # not in the first list
        return choose.named(flag, wanted, images)

    def _flavor(self, flag: str, wanted: str, image: Image | None) -> Flavor:
        """The one that is wanted, or else one for the image."""
        if image and not wanted:
            flavor = choose.flavor(self.facts.flavors(), image, self.volumes, flag)
        else:
            flavor = choose.named(flag, wanted, self.facts.flavors())
        from_volume = self.volumes and not flavor.disk
        disk = "boots from a volume" if from_volume else f"{flavor.disk} GB of disk"
        say("flavor", f"{flavor.name}: {flavor.ram} MB, {disk}", flag)
        self._private += [f"image {image.name}"] if image and not image.is_public else []
        self._private += [] if flavor.is_public else [f"flavor {flavor.name}"]
        return flavor

    def _resize(self, image: Image, first: Flavor) -> None:
        args, flavors = self.args, self.facts.flavors()
        larger = choose.larger_flavor(flavors, image, first, self.volumes)
        if args.resize_flavor:
            larger = choose.named("--resize-flavor", args.resize_flavor, flavors)
        if larger:
            self.options["unaddressed.forwarder_flavor_ref_alt"] = larger.id
            if args.features.get("resize", args.resize_flavor):
                say("resize to", larger.name, "--resize-flavor")
                self._private += [] if larger.is_public else [f"flavor {larger.name}"]
        elif args.features.get("resize"):
            raise BadInput(
                "--with resize: there is no larger flavor. Name one with --resize-flavor"
            )

    def _network(self, flag: str, wanted: str) -> str:
        network = choose.named(flag, wanted, self.facts.networks())
        self._private += [] if network.is_shared else [f"network {wanted}"]
        return network.name
