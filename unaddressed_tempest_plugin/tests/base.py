"""What every test has: a cloud to fill, and evidence when it fails."""

import contextlib
import unittest
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from tempest import config, test
from testtools import content

from unaddressed_tempest_plugin import claims, record, waiting
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.tests import configured, evidence, needs

CONF = config.CONF
T = TypeVar("T")


@needs.needs(needs.neutron, needs.extension("ip_allocation"))
class Test(test.BaseTestCase):
    credentials: ClassVar[tuple[str, ...]] = ("primary",)
    settings: ClassVar[Settings]
    _shared_cloud: ClassVar[Cloud]
    _shared: ClassVar[dict[Callable[[Cloud], Any], Any]]

    @classmethod
    def skip_checks(cls) -> None:
        if reason := needs.unmet(cls):  # before Tempest's own, whose reasons name no option
            raise cls.skipException(reason)
        super().skip_checks()
        cls.settings = configured.settings()

    @classmethod
    def setup_credentials(cls) -> None:
        cls.set_network_resources()  # none: each test makes its own
        super().setup_credentials()

    @classmethod
    def resource_setup(cls) -> None:
        super().resource_setup()
        offered = cls.os_primary.network_extensions_client.list_extensions()["extensions"]
        configured.require_ip_allocation([each["alias"] for each in offered])
        cls._start_sharing()
        cls.addClassResourceCleanup(lambda: cls._shared_cloud.close())

    def setUp(self) -> None:
        super().setUp()
        if reason := needs.unmet(getattr(self, self._testMethodName)):
            self.skipTest(reason)
        self.record, self.failed = record.Record(), False
        self._clouds: list[Cloud] = []
        self.cloud = self.cloud_of(self.os_primary)
        self.neutron = self.cloud.neutron
        self.addOnException(self._on_exception)
        self.addCleanup(self._hand_over)
        self.addCleanup(self._close_clouds)

    def shared(self, build: Callable[[Cloud], T]) -> T:
        """What build(cloud) makes, made once for the class, and again after any failure."""
        if build not in self._shared:
            try:
                self._shared[build] = build(self._shared_cloud)
            except unittest.SkipTest:
                self.failed = True  # half built
                raise
        return self._shared[build]

    def assertUnaddressed(self, *ports: Port) -> None:
        """ip_allocation is written once, so it counts only beside fixed_ips from a fresh GET."""
        for port in ports:
            self.assertAllocation(port, "none", addresses=0)

    def assertAllocation(self, port: Port, allocation: str, addresses: int) -> None:
        body = self.neutron.show("port", port.id)
        self.assertEqual(
            (allocation, addresses),
            (body.get("ip_allocation"), len(body["fixed_ips"])),
            f"ip_allocation and number of fixed IPs of port {port.id}: {body['fixed_ips']}",
        )

    def awaitPort(self, port: Port, **wanted: str) -> None:
        def look() -> dict[str, str]:
            body = self.neutron.show("port", port.id)
            return {name: body[name] for name in wanted}

        what = f"port {port.id} to show {wanted}"
        waiting.until(what, look, self.settings.build_timeout, lambda seen: seen == wanted)

    def assertReleased(self, port: Port) -> None:
        """The port is still there, unaddressed and free for another server."""
        self.awaitPort(port, device_id="", device_owner="", status="DOWN")
        self.assertUnaddressed(port)

    def known_defect(self, name: str) -> None:
        """Call this on seeing exactly that defect. Unless it is listed, the test fails."""
        if name in CONF.unaddressed.known_defects:
            self.skipTest(f"{claims.DEFECT_SKIP}{name} (listed in [unaddressed] known_defects)")
        self.fail(
            f"{claims.DEFECTS[name]}. To allow it, list {name} in [unaddressed] known_defects"
        )

    def defect_absent(self, name: str) -> None:
        """Call this on seeing the right behaviour, where that defect would have shown."""
        if name in CONF.unaddressed.known_defects:
            self.record.absent_defects.append(name)

    def cloud_of(self, clients: Any) -> Cloud:
        """A Cloud for another account, such as self.os_admin. It is emptied after self.cloud."""
        cloud = Cloud(clients, self.settings)
        self._clouds.append(cloud)
        return cloud

    def _close_clouds(self) -> None:
        with contextlib.ExitStack() as stack:
            for cloud in reversed(self._clouds):
                stack.callback(cloud.close)

    @classmethod
    def _start_sharing(cls) -> None:
        cls._shared_cloud, cls._shared = Cloud(cls.os_primary, cls.settings), {}

    def _on_exception(self, exc_info: Any) -> None:
        if not self.failed and not issubclass(exc_info[0], unittest.SkipTest):
            self.failed = True
            for name, text in evidence.gather(self._shared_cloud.servers + self.cloud.servers):
                self.addDetailUniqueName(name, content.text_content(text))

    def _hand_over(self) -> None:
        """Attach the record, and leave the next test nothing that this one changed or broke."""
        self.addDetail(record.ATTACHMENT, content.text_content(self.record.dumps()))
        cloud, whole = self._shared_cloud, False
        try:
            if not self.failed:
                for guest in cloud.guests:
                    guest.reset()
                whole = True
        finally:
            if not whole:
                self._start_sharing()
                cloud.close()


@needs.needs(needs.nova, needs.port_security)
class ServerTest(Test):
    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        configured.require_bootable(cls.settings)
