# SPDX-License-Identifier: Apache-2.0
"""Checks the images and flavors of tempest.conf."""

import json
from collections.abc import Callable

from tempest import config

from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.cloud import images
from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.guest.vm import GET_AN_IMAGE
from unaddressed_tempest_plugin.settings import configured
from unaddressed_tempest_plugin.settings.appliance import Appliance
from unaddressed_tempest_plugin.tests.needs import Size
from unaddressed_tools.check.finding import ERROR, OK, WARNING, Finding
from unaddressed_tools.check.quotas import Server
from unaddressed_tools.facts import Facts
from unaddressed_tools.resources import Flavor, Image

CONF = config.CONF


class Guests:
    """member: whether the tests' account lacks the admin role."""

    def __init__(
        self, facts: Facts, member: bool, settings: Settings, appliance: Appliance | None
    ) -> None:
        self._facts, self._member, self._settings = facts, member, settings
        self._flavors = {each.id: each for each in facts.flavors()}
        self.findings: list[Finding] = []
        if not CONF.service_available.glance:
            self._warn("images are not checked", "set [service_available] glance = true")
        end, middle = settings.endpoint, settings.forwarder
        end_image, self._endpoint = self._guest("[compute] {}".format, end.id, end.flavor)
        image, self._forwarder = self._guest(_forwarders, middle.id, middle.flavor)
        if image and images.is_cirros(vars(image)):
            fate = "fail" if middle.named else "skip"
            said = f"{_forwarders('image_ref')} is CirrOS, which cannot NAT: the NAT test will"
            self.findings.append(Finding(ERROR, f"{said} {fate}", GET_AN_IMAGE))
        if CONF.compute_feature_enabled.resize:
            self._resize(image)
        if end_image and end.id != middle.id and images.is_old_cirros(vars(end_image)):
            self._endpoint = self._forwarder
            self._warn(
                f"[compute] image_ref: image {end_image.name} has no tcpdump or iputils, so the "
                "endpoints will use the forwarder's image and flavor",
                "none is needed; or name CirrOS 0.6 or later",
            )
        self._appliance: list[Server] = []
        if appliance:
            option = "[unaddressed] appliance_{}".format
            _, self._appliance = self._guest(option, appliance.image, appliance.flavor)

    def servers(self, size: Size) -> list[Server]:
        """Those of a test class, as far as their flavors exist."""
        ours = size.endpoints * self._endpoint + size.forwarders * self._forwarder
        return ours + size.appliances * self._appliance

    def _guest(
        self, option: Callable[[str], str], image_ref: str, flavor_ref: str
    ) -> tuple[Image | None, list[Server]]:
        """Its image, and one server if its flavor exists. option: gives an option's full name."""
        image, dynamic = None, CONF.auth.use_dynamic_credentials
        if image_ref and CONF.service_available.glance:
            image = self._facts.image(image_ref)
            self.findings.append(check_image(option("image_ref"), image_ref, image, dynamic))
        self.findings.append(self._flavor(option("flavor_ref"), flavor_ref, image))
        if not (flavor := self._flavors.get(flavor_ref)):
            return image, []
        size = max(image.disk if image else 1, self._settings.volume_size)
        return image, [Server(flavor, size if self._settings.volumes and not flavor.disk else 0)]

    def _flavor(self, option: str, ref: str, image: Image | None) -> Finding:
        found, dynamic = self._flavors.get(ref), CONF.auth.use_dynamic_credentials
        member, volumes = self._member, self._settings.volumes
        return check_flavor(option, ref, found, image, dynamic, member, volumes)

    def _resize(self, image: Image | None) -> None:
        """The NAT test does not need it, so a fault is only a warning."""
        try:
            ref = configured.resize_flavor(self._settings)
            found = self._flavor(_forwarders("flavor_ref_alt"), ref, image)
        except ConfigError as error:
            found = Finding.of(error)
        self.findings.append(
            found if found.level == OK else Finding(WARNING, found.text, found.fix)
        )

    def _warn(self, text: str, fix: str) -> None:
        self.findings.append(Finding(WARNING, text, fix))


def _forwarders(name: str) -> str:
    """The option that a value of the forwarder's came from."""
    if getattr(CONF.unaddressed, f"forwarder_{name}"):
        return f"[unaddressed] forwarder_{name}"
    return f"[compute] {name}"


def check_image(option: str, ref: str, found: Image | None, dynamic: bool) -> Finding:
    if not found:
        return Finding(
            ERROR,
            f"{option}: there is no image {ref} that the tests can see",
            "set it to an id, not a name, from `openstack image list`",
        )
    name = f"{option}: image {found.name}"
    if found.status != "active":
        return Finding(ERROR, f"{name} is {found.status}", "upload its data, or reactivate it")
    if dynamic and not found.is_public:
        return Finding(
            ERROR,
            f"{name} is {found.visibility}, so the tests' new projects cannot boot it",
            f"run `openstack image set --public {ref}`",
        )
    if _leaves_a_volume(found):
        return Finding(
            ERROR,
            f"{name} makes a volume that outlives its server, so each boot would leave one behind",
            "use an ordinary image, as from `openstack image create --volume`, or a snapshot of a "
            "server whose volumes have delete_on_termination",
        )
    return Finding(OK, f"{name} is active")


def _leaves_a_volume(image: Image) -> bool:
    try:
        return any(
            each.get("destination_type") == "volume"
            and str(each.get("delete_on_termination")).lower() != "true"
            for each in json.loads(image.block_device_mapping)
        )
    except (ValueError, TypeError, AttributeError):  # it has none, or one that Nova cannot read
        return False


def check_flavor(
    option: str,
    ref: str,
    found: Flavor | None,
    image: Image | None,
    dynamic: bool,
    member: bool,
    volumes: bool,
) -> Finding:
    """member: whether the tests' account lacks the admin role. volumes: whether there is Cinder."""
    if not found:
        return Finding(
            ERROR,
            f"{option}: there is no flavor {ref} that the tests can see",
            "set it to an id, not a name, from `openstack flavor list`",
        )
    name = f"{option}: flavor {found.name}"
    if dynamic and not found.is_public:
        return Finding(
            ERROR, f"{name} is private, so the tests' new projects lack it", "choose a public one"
        )
    if member and not (found.disk or volumes):
        return Finding(
            ERROR,
            f"{name} has no disk, and Nova's default policy lets only an admin boot an image on it",
            "choose one with a root disk; or, to boot from volumes where the cloud has them, set "
            "[service_available] cinder = true",
        )
    if image and not found.holds(image, diskless=volumes or not member):
        return Finding(
            ERROR,
            f"{name} is too small for image {image.name}",
            f"choose one with at least {image.min_ram} MB of memory and {image.disk} GB of disk",
        )
    note = ", and boots from a volume" if volumes and not found.disk else ""
    return Finding(OK, f"{name} has {found.ram} MB{note}")
