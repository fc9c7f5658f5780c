"""The image, user and flavor of the endpoints, the forwarder and the user's appliance."""

from dataclasses import dataclass

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools.facts import Facts
from unaddressed_tools.resources import Flavor, Image
from unaddressed_tools.run import choose
from unaddressed_tools.run.arguments import Arguments, Options
from unaddressed_tools.run.choose import say

# The options for a guest's image, user and flavor.
ENDPOINT = "compute.image_ref", "validation.image_ssh_user", "compute.flavor_ref"
FORWARDER = tuple(f"unaddressed.forwarder_{n}" for n in ("image_ref", "ssh_user", "flavor_ref"))


@dataclass
class Guests:
    """volumes: whether a flavor with no disk can boot from a volume.

    options, private: those of a Plan, to which each choice is added.
    """

    facts: Facts
    args: Arguments
    volumes: bool
    options: Options
    private: list[str]

    def choose_ours(self, uploaded: Image | None) -> None:
        """The forwarder; and the endpoints, if they have an image of their own."""
        args, user = self.args, self.args.forwarder_ssh_user
        if not args.forwarder_image:
            image = uploaded or self._image("--image", args.image)
            flavor = self._guest(FORWARDER, "image", image, user or args.ssh_user)
            return self._resize(image, flavor)
        if uploaded or args.image:
            image = uploaded or self._image("--image", args.image)
            self._guest(ENDPOINT, "endpoints", image, args.ssh_user)
        else:
            user = user or args.ssh_user
        image = self._image("--forwarder-image", args.forwarder_image)
        flavor = self._guest(FORWARDER, "forwarder", image, user, "--forwarder-")
        return self._resize(image, flavor)

    def choose_appliance(self) -> None:
        args, image = self.args, None
        if args.appliance_image:
            image = self._image("--appliance-image", args.appliance_image)
            say("appliance", image.name, "--appliance-image")
            self.options["unaddressed.appliance_image_ref"] = image.id
        if image or args.appliance_flavor:
            flavor = self._flavor("--appliance-flavor", args.appliance_flavor, image)
            self.options["unaddressed.appliance_flavor_ref"] = flavor.id

    def _guest(
        self,
        options: tuple[str, ...],
        subject: str,
        image: Image,
        user: str | None,
        flags: str = "--",
    ) -> Flavor:
        """flags: how the flags of its image and user start."""
        user = user or choose.ssh_user(image, f"{flags}ssh-user")
        say(subject, f"{image.name}, with user {user}", f"{flags}image, {flags}ssh-user")
        flavor = self._flavor("--flavor", self.args.flavor, image)
        self.options |= dict(zip(options, (image.id, user, flavor.id), strict=True))
        return flavor

    def _image(self, flag: str, wanted: str | None) -> Image:
        images = self.facts.images()
        if not wanted:
            return choose.image(images)
        if not any(wanted in (each.id, each.name) for each in images):
            images = images + self.facts.images(visibility="community")  # not in the first list
        return choose.named(flag, wanted, images)

    def _flavor(self, flag: str, wanted: str | None, image: Image | None) -> Flavor:
        if wanted:
            flavor = choose.named(flag, wanted, self.facts.flavors())
        else:
            assert image
            flavor = choose.flavor(self.facts.flavors(), image, self.volumes, flag)
        from_volume = self.volumes and not flavor.disk
        disk = "boots from a volume" if from_volume else f"{flavor.disk} GB of disk"
        say("flavor", f"{flavor.name}: {flavor.ram} MB, {disk}", flag)
        self.private += [f"image {image.name}"] if image and not image.is_public else []
        self.private += [] if flavor.is_public else [f"flavor {flavor.name}"]
        return flavor

    def _resize(self, image: Image, first: Flavor) -> None:
        args, flavors = self.args, self.facts.flavors()
        larger = choose.larger_flavor(flavors, image, first, self.volumes)
        if args.resize_flavor:
            larger = choose.named("--resize-flavor", args.resize_flavor, flavors)
        if larger:
            self.options["unaddressed.forwarder_flavor_ref_alt"] = larger.id
            if args.resize_flavor or args.features.get("resize"):
                say("resize to", larger.name, "--resize-flavor")
        elif args.features.get("resize"):
            raise BadInput(
                "--with resize: there is no larger flavor. Name one with --resize-flavor"
            )
