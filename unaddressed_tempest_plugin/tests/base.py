"""What every test has: a cloud to fill, and evidence when it fails."""

import contextlib
import unittest
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from tempest import config
from tempest.lib import exceptions
from testtools import content

from unaddressed_tempest_plugin import causes, claims, interrupts, phases, record, waiting
from unaddressed_tempest_plugin.cloud import api, control, evidence, lookup
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.errors import ServerError, is_about_ports
from unaddressed_tempest_plugin.cloud.neutron import Body
from unaddressed_tempest_plugin.cloud.server import Server, fault_of
from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.guest.vm import Guest, MissingTool
from unaddressed_tempest_plugin.settings import clients, configured, tested_cloud
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.accounts_base import AccountsTest
from unaddressed_tempest_plugin.tests.known_defects import KnownDefects

CONF = config.CONF
T = TypeVar("T")
_RELEASED = {"device_id": "", "device_owner": "", "status": "DOWN"}


@needs.needs(needs.neutron, needs.extension("ip_allocation"))
class Test(AccountsTest):
    """A test that makes resources through `self.cloud`, and records why it failed."""

    settings: ClassVar[Settings]
    _shared_cloud: ClassVar[Cloud]
    _shared: ClassVar[dict[Callable[[Cloud], Any], Any]]
    _facts: ClassVar[dict[str, str]]
    _extensions: ClassVar[list[str]]
    _has_accounts: ClassVar[bool] = False

    @classmethod
    def setUpClass(cls) -> None:
        """A failure here has no record, so another package's is known only by its type."""
        try:
            super().setUpClass()
        except unittest.SkipTest:
            raise
        except Exception as error:
            if any(
                each.__module__.startswith("unaddressed_tempest_plugin.")
                for each in (cls, type(error))
            ):
                raise
            raise causes.Stopped(f"{type(error).__name__}: {error}") from error

    @classmethod
    def skip_checks(cls) -> None:
        if reason := needs.unmet(cls):  # before Tempest's own, whose reasons name no option
            raise cls.skipException(reason)
        with clients.secrets_omitted():
            super().skip_checks()
        cls.settings = configured.settings()

    @classmethod
    def setup_credentials(cls) -> None:
        interrupts.catch()  # until clear_credentials, which Tempest calls whatever fails from here
        cls._has_accounts, cls._scope = True, contextlib.ExitStack()
        cls._scope.enter_context(clients.secrets_omitted())
        super().setup_credentials()

    @classmethod
    def clear_credentials(cls) -> None:
        cls._has_accounts = False
        try:
            super().clear_credentials()
        finally:
            cls._scope.close()
            interrupts.release()

    @classmethod
    def resource_setup(cls) -> None:
        super().resource_setup()
        try:
            interrupts.allow()
            cls._extensions = lookup.extensions(cls.os_primary)
            cls._facts = tested_cloud.describe(cls.os_primary, cls.settings)
        except KeyboardInterrupt:  # Tempest gives the accounts back only after an Exception
            raise InterruptedError("interrupted in the set-up of a test class") from None
        finally:
            interrupts.allow(False)
        cls._start_sharing()
        cls.addClassResourceCleanup(lambda: cls._shared_cloud.close())

    def run(self, result: Any = None) -> Any:
        """When a run stops in mid-class, unittest does not tear the class down. This does."""
        self._clouds: list[Cloud] = []
        try:
            outcome = None if interrupts.requested() else super().run(result)
            if interrupts.requested():
                raise KeyboardInterrupt
        except BaseException:  # also a broken pipe, when `tempest run` has died
            interrupts.allow(False)
            try:
                self._close_clouds()
            finally:
                if self._has_accounts:
                    self.tearDownClass()
            raise
        return outcome

    def setUp(self) -> None:
        super().setUp()
        phases.begin(self.id())
        method = getattr(self, self._testMethodName)
        self.failed, self.record = (
            False,
            record.Record(
                facts=dict(self._facts),
                claims={claim: claims.text(claim) for claim in getattr(method, "claims", ())},
                proves=list(getattr(method, "proves", ())),
                parts=claims.parts(getattr(method, "proves", ())),
                declared_hosts=CONF.compute.min_compute_nodes or 1,
            ),
        )
        self.addCleanup(self._attach_record)
        self.defects = KnownDefects(self.record)
        if reason := needs.unmet(method):
            self.skipTest(reason)
        self._clouds = []
        self._resources: list[str] = []
        self._shared_is_sound = True
        self.cloud = self.cloud_of(self.os_primary)
        self.neutron = self.cloud.neutron
        self.addOnException(self._on_exception)
        self.addCleanup(self._discard_shared_servers)
        self.addCleanup(self._reset_shared_servers)
        self.addCleanup(self._close_clouds)
        self.addCleanup(self._keep_if_asked)
        self.addCleanup(self._note_a_borrowed_router)
        try:
            configured.require_ip_allocation(self._extensions)
        except causes.ConfigError as error:
            raise causes.AllocationError(str(error)) from None
        interrupts.allow()  # until tearDown, or an exception: never in a cleanup

    def tearDown(self) -> None:
        interrupts.allow(False)
        super().tearDown()

    def shared(self, build: Callable[[Cloud], T]) -> T:
        """What build(cloud) makes, made once for the class, and again after any failure."""
        if build not in self._shared:
            try:
                self._shared[build] = build(self._shared_cloud)
            except BaseException:  # a skip too
                self._shared_is_sound = False
                raise
        return self._shared[build]

    def assertUnaddressed(self, *ports: Port) -> None:
        """Neutron never updates ip_allocation, so this checks fixed_ips too, in a fresh GET."""
        for body in self.neutron.show_each("port", [port.id for port in ports]):
            _require_allocation(body, "none", addresses=0)

    def assertAllocation(self, port: Port, allocation: str, addresses: int) -> None:
        """allocation: the port's ip_allocation. addresses: how many fixed IPs it has."""
        _require_allocation(self.neutron.show("port", port.id), allocation, addresses)

    def awaitPort(self, port: Port, **wanted: str) -> None:
        """Wait until Neutron shows these values in the port's fields."""
        try:
            self._await_fields([port.id], wanted)
        except waiting.Timeout as error:
            if port.address:
                raise causes.Stopped(str(error), causes.REQUEST) from None
            raise

    def _await_fields(self, ports: list[str], wanted: dict[str, str]) -> None:
        def others() -> dict[str, dict[str, str]]:
            bodies = self.neutron.show_each("port", ports)
            seen = {body["id"]: {name: body[name] for name in wanted} for body in bodies}
            return {id: fields for id, fields in seen.items() if fields != wanted}

        what = f"port {', '.join(ports)} to show {wanted}"
        waiting.until(what, others, self.settings.build_timeout, lambda seen: not seen)

    def assertReleased(self, port: Port) -> None:
        """The port is still there, unaddressed and free for another server."""
        self.awaitPort(port, **_RELEASED)
        self.assertUnaddressed(port)

    def cloud_of(self, clients: Any) -> Cloud:
        """A Cloud for another account, such as self.os_admin. It is emptied after self.cloud."""
        cloud = Cloud(clients, self.settings)
        self._clouds.append(cloud)
        return cloud

    def explain(self, error: BaseException) -> causes.Disproved | causes.Stopped:
        """What an error means. Where the cloud's answer could mean either, it runs a control."""
        if type(error) is AssertionError and isinstance(
            error.__context__, exceptions.RestClientException
        ):
            return control.judge(error.__context__)  # it wanted a refusal in other words
        if suspicion := getattr(error, "suspicion", None):
            return self.owner_of(*suspicion.ids).control.judge(error, suspicion)
        return control.judge(error)

    def owner_of(self, *ids: str) -> Cloud:
        """The Cloud that made one of these ports or networks."""
        for cloud in self._shared_cloud, *self._clouds:
            if any(body["id"] in ids for _, body in cloud.neutron.made):
                return cloud
        return self.cloud

    def server_of(self, guest: Guest) -> Server:
        """guest: one that this test, or what its class shares, has logged in to."""
        clouds = self._shared_cloud, *self._clouds
        return next(s for cloud in clouds for s in cloud.servers if getattr(s, "guest", 0) is guest)

    @classmethod
    def _start_sharing(cls) -> None:
        cls._shared_cloud, cls._shared = Cloud(cls.os_primary, cls.settings), {}

    def _on_exception(self, exc_info: Any) -> None:
        interrupts.allow(False)
        if issubclass(exc_info[0], unittest.SkipTest):
            return
        clouds = [self._shared_cloud, *self._clouds]
        if not self.failed:
            self.failed = True
            self._shared_is_sound &= isinstance(exc_info[1], MissingTool)
            self._resources += evidence.resources(clouds)
            for name, text in evidence.gather(s for cloud in clouds for s in cloud.servers):
                self.addDetailUniqueName(name, content.text_content(text))
            self._record_failure(exc_info[1])
            self._resources = list(dict.fromkeys([*self._resources, *evidence.resources(clouds)]))
        self._resources += evidence.failed_requests(exc_info[1])
        self.addDetail("resources", content.text_content("\n".join(self._resources)))
        if interrupts.requested():  # so that no cleanup waits for a command that was cut short
            for cloud in clouds:
                cloud.disconnect()

    def _record_failure(self, error: BaseException) -> None:
        """Of the error that ended the test. Any later ones are from cleaning up after that."""
        try:
            interrupts.allow()  # a control may take minutes
            meaning = self.explain(error)
        except KeyboardInterrupt:
            meaning = causes.Stopped(str(error), causes.INTERRUPT)
        finally:
            interrupts.allow(False)
        self.record.problem = str(meaning)
        self.record.headline = getattr(meaning, "headline", "")
        if isinstance(meaning, causes.Stopped):
            self.record.trouble = meaning.cause
            said = f"This says nothing about unaddressed ports: {meaning.cause}."
        else:
            self.record.disproves = [
                c for c in self.record.claims if c not in meaning.unaffected_claims
            ]
            said = f"This disproves {', '.join(self.record.disproves) or 'none of its claims'}."
        control = str(meaning).partition(str(error) or "\0")[2].strip()
        self.addDetail("meaning", content.text_content(f"{control}\n{said}".strip()))

    def _note_a_borrowed_router(self) -> None:
        for cloud in self._shared_cloud, *self._clouds:
            if cloud.router.borrowed:
                self.record.facts[record.BORROWED] = cloud.router.borrowed["id"]

    def _keep_if_asked(self) -> None:
        if self.failed and self.settings.keep_on_failure and not interrupts.requested():
            every = self._shared_cloud, *self._clouds
            if clouds := [each for each in every if each.neutron.made or each.servers]:
                self._shared_is_sound = False
                self.addDetail("kept", content.text_content(self.keep(clouds)))

    def _close_clouds(self) -> None:
        """Close the oldest first: self.cloud may have ports on another account's network."""
        with contextlib.ExitStack() as stack:
            for cloud in reversed(self._clouds):
                stack.callback(cloud.close)

    def _reset_shared_servers(self) -> None:
        """Undo this test's changes in the shared guests. An error here fails the test."""
        if self._shared_is_reusable():
            for guest in self._shared_cloud.guests:
                guest.reset()

    def _discard_shared_servers(self) -> None:
        """Delete them, but only after trouble. The next test that needs them makes new ones."""
        if not self._shared_is_reusable():
            old = self._shared_cloud
            self._start_sharing()
            old.close()

    def _shared_is_reusable(self) -> bool:
        return self._shared_is_sound and not interrupts.requested()

    def _attach_record(self) -> None:
        self.record.retries, api.retries[:] = list(api.retries), []
        self.record.counts, api.counts = api.counts, dict.fromkeys(api.counts, 0)
        self.addDetail(record.ATTACHMENT, content.text_content(self.record.dumps()))


@needs.needs(needs.nova, needs.port_security)
class ServerTest(Test):
    """A test that boots servers, and does not log in to them."""

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        configured.require_bootable(cls.settings)

    def await_active_ports(self, server: Server) -> None:
        """A step for `server.perform`."""
        self._await_fields([*server.ports()], {"status": "ACTIVE", "device_id": server.id})

    def delete_and_await_release(self, server: Server) -> None:
        """A step for `server.perform`."""
        ports = server.ports()
        server.start_deleting()
        server.await_deletion(insist=False)
        self._await_fields([*ports], _RELEASED)

    def assertBuildFailsOnPorts(self, server: Server) -> None:
        """It ends in ERROR, with a fault that fits a host's refusal of its ports.

        Nova may hide the cause, so also boot a control that differs only in what is tested.
        """
        body = server.wait("ACTIVE", "ERROR")
        if body["status"] != "ERROR":
            self.fail(f"{server} was built, though its port should have been refused")
        fault = fault_of(body)
        if not is_about_ports(fault):
            raise ServerError(f"{server} went to ERROR, but not because of its port: {fault}")


def _require_allocation(port: Body, allocation: str, addresses: int) -> None:
    if (port.get("ip_allocation"), len(port["fixed_ips"])) != (allocation, addresses):
        raise causes.AllocationError(
            f"port {port['id']} has ip_allocation={port.get('ip_allocation')} and the fixed IPs "
            f"{port['fixed_ips']}; wanted ip_allocation={allocation} and {addresses} fixed IPs"
        )
