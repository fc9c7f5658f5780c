"""Hands the images and flavors of tempest.conf to their judges."""

import dataclasses
from collections.abc import Generator, Iterator

from tempest import config

from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.cloud import images
from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.settings import configured
from unaddressed_tempest_plugin.settings.appliance import Appliance
from unaddressed_tools.check import judge
from unaddressed_tools.check.finding import ERROR, WARNING, Finding
from unaddressed_tools.check.quotas import Server
from unaddressed_tools.facts import Facts
from unaddressed_tools.resources import Image

CONF = config.CONF


class Guests:
    """member: whether the tests' account lacks the admin role."""

    def __init__(self, facts: Facts, member: bool) -> None:
        self._facts, self._member = facts, member
        self._flavors = {each.id: each for each in facts.flavors()}
        # The servers of each test that must fit the quotas. Known once the findings are read.
        self.servers: dict[str, list[Server]] = {}
        self.forwarder: list[Server] = []

    def findings(self, settings: Settings, appliance: Appliance | None) -> Iterator[Finding]:
        end, middle = settings.endpoint, settings.forwarder
        end_image = yield from self._image("[compute] image_ref", end.id)
        yield self._flavor("[compute] flavor_ref", end.flavor, end_image)
        image = yield from self._image(_option("image_ref"), middle.id)
        if image:
            yield from judge.forwarder(_option("image_ref"), image, middle.named)
        yield self._flavor(_option("flavor_ref"), middle.flavor, image)
        if CONF.compute_feature_enabled.resize:
            yield self._resize(settings, image)

        endpoint = self._server(end.flavor, end_image)
        self.forwarder = forwarder = self._server(middle.flavor, image)
        if end_image and end.id != middle.id and images.is_old_cirros(vars(end_image)):
            yield judge.old_cirros(end_image)
            endpoint = forwarder
        self.servers["the NAT test"] = 2 * endpoint + forwarder
        if appliance:
            image = yield from self._image("[unaddressed] appliance_image_ref", appliance.image)
            yield self._flavor("[unaddressed] appliance_flavor_ref", appliance.flavor, image)
            own = self._server(appliance.flavor, image)
            self.servers["the appliance's test"] = 2 * forwarder + own  # its ends need the tools

    def _image(self, option: str, ref: str) -> Generator[Finding, None, Image | None]:
        if not CONF.service_available.glance:
            fix = "set [service_available] glance = true"
            yield Finding(WARNING, "images are not checked", fix)
        elif ref:
            image = self._facts.image(ref)
            yield judge.image(option, ref, image, CONF.auth.use_dynamic_credentials)
            return image
        return None

    def _flavor(self, option: str, ref: str, image: Image | None) -> Finding:
        return judge.flavor(
            option,
            ref,
            self._flavors.get(ref),
            image,
            dynamic=CONF.auth.use_dynamic_credentials,
            member=self._member,
            volumes=CONF.service_available.cinder,
        )

    def _resize(self, settings: Settings, image: Image | None) -> Finding:
        try:
            ref = configured.resize_flavor(settings)
            found = self._flavor(_option("flavor_ref_alt"), ref, image)
        except ConfigError as error:
            found = Finding.of(error)
        return dataclasses.replace(found, level=WARNING) if found.level == ERROR else found

    def _server(self, ref: str, image: Image | None) -> list[Server]:
        """Empty if there is no such flavor."""
        if not (flavor := self._flavors.get(ref)):
            return []
        from_volume = CONF.service_available.cinder and not flavor.disk
        size = max(image.disk if image else 1, CONF.volume.volume_size)
        return [Server(flavor, size if from_volume else 0)]


def _option(name: str) -> str:
    """The option that a value of the forwarder's came from."""
    if getattr(CONF.unaddressed, f"forwarder_{name}"):
        return f"[unaddressed] forwarder_{name}"
    return f"[compute] {name}"
