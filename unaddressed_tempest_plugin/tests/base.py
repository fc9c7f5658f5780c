# SPDX-License-Identifier: Apache-2.0
"""The base classes: they join Tempest's steps to our parts, and offer those to a test."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from tempest import config, test
from tempest.lib.common import fixed_network

from unaddressed_tempest_plugin import causes, interrupts, phases, waiting
from unaddressed_tempest_plugin.cloud import control, lookup
from unaddressed_tempest_plugin.cloud.addressed_retry import retry_of
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.errors import ServerError, fault_of, is_about_ports
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.cloud.settings import Settings
from unaddressed_tempest_plugin.guest.nic import Port
from unaddressed_tempest_plugin.guest.vm import Guest, MissingTool
from unaddressed_tempest_plugin.settings import accounts, clients, configured, tested_cloud
from unaddressed_tempest_plugin.tests import needs, recorder
from unaddressed_tempest_plugin.tests.clouds import Clouds
from unaddressed_tempest_plugin.tests.known_defects import KnownDefects
from unaddressed_tempest_plugin.tests.ports import RELEASED, await_fields, require_allocation

CONF = config.CONF
T = TypeVar("T")


@needs.needs(needs.neutron, needs.extension("ip_allocation"))
class Test(test.BaseTestCase):
    """A test that makes resources through `self.cloud`, and records why it failed.

    self.cloud: the primary account's Cloud, which is emptied when the test ends.
    self.neutron: that Cloud's requests to Neutron.
    credentials: the accounts that the class holds, as in Tempest, such as ("primary", "admin").
    """

    credentials: ClassVar[tuple[str, ...]] = ("primary",)
    # After these, the next test may have the same shared VMs.
    harmless_errors: ClassVar[tuple[type[Exception], ...]] = (MissingTool,)
    client_manager = clients.Manager
    credentials_provider: ClassVar[accounts.Accounts]
    settings: ClassVar[Settings]
    clouds: ClassVar[Clouds]
    _facts: ClassVar[dict[str, str]]
    _recorder: ClassVar[recorder.Recorder]  # of the test that runs, or ran last
    _held: ClassVar[contextlib.ExitStack | None] = None  # from the class's set-up to its end

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        recorder.mark_set_up_errors(cls)

    @classmethod
    def skip_checks(cls) -> None:
        if reason := needs.unmet(cls):  # before Tempest's own, whose reasons name no option
            raise cls.skipException(reason)
        with clients.secrets_omitted():
            super().skip_checks()
        cls.settings = configured.settings()

    @classmethod
    def setup_credentials(cls) -> None:
        if not cls._held:
            cls._held = held = contextlib.ExitStack()
            held.enter_context(interrupts.caught())
            held.enter_context(clients.secrets_omitted())
            cls._recorder = recorder.Recorder(None, None)
            held.callback(lambda: cls._recorder.finish())
            isolated = getattr(cls, "force_tenant_isolation", False)
            cls.credentials_provider = accounts.Accounts(cls.__name__, isolated)
            held.callback(cls.credentials_provider.release)
        super().setup_credentials()

    @classmethod
    def clear_credentials(cls) -> None:
        """Tempest calls this whatever fails, once it has called setup_credentials."""
        held, cls._held = cls._held, None
        if held:
            held.close()

    @classmethod
    def get_client_manager(
        cls,
        credential_type: str | None = None,
        roles: Sequence[str] | None = None,
        force_new: bool | None = None,
        scope: str | None = None,
    ) -> Any:
        """As Tempest's, whose login checks no certificate."""
        kind = credential_type or "primary"
        if (scope or kind).startswith(("system", "domain")):
            raise accounts.AccountsError(f"{cls.__name__} may have only accounts of a project")
        account = cls.credentials_provider.get(kind, roles or (), bool(force_new))
        manager = cls.client_manager(credentials=account)
        manager.auth_provider.set_auth()  # which fills in the ids
        return manager

    @classmethod
    def get_tenant_network(cls, credentials_type: str = "primary") -> Any:
        """Our accounts come with no network of their own."""
        client = cls.get_client_manager(credentials_type).networks_client
        name = CONF.compute.fixed_network_name
        return fixed_network.get_network_from_name(name, client) if name else {}

    @classmethod
    def resource_setup(cls) -> None:
        super().resource_setup()
        try:
            interrupts.allow()
            lookup.extensions(cls.os_primary)  # now, while Ctrl-C can end the request
            cls._facts = tested_cloud.describe(cls.os_primary, cls.settings)
        except KeyboardInterrupt:  # Tempest gives the accounts back only after an Exception
            raise InterruptedError("interrupted in the set-up of a test class") from None
        finally:
            interrupts.allow(False)
        cls.clouds = clouds = Clouds(cls.os_primary, cls.settings)
        cls.addClassResourceCleanup(lambda: clouds.shared.close())

    def run(self, result: Any = None) -> Any:
        """When a run stops in mid-class, unittest does not tear the class down. This does."""
        result = self.defaultTestResult() if result is None else result
        if not self._held:  # Tempest's setUp says what is wrong
            return super().run(result)
        try:
            self._recorder.finish()
            type(self)._recorder = recorder.Recorder(self, result)
            if not interrupts.requested():
                super().run(self._recorder)
            if interrupts.requested():
                raise KeyboardInterrupt
        except BaseException:  # also a broken pipe, when `tempest run` has died
            interrupts.allow(False)
            try:
                self.clouds.close_own()
            finally:
                self.tearDownClass()
            raise
        return result

    def setUp(self) -> None:
        super().setUp()
        phases.begin(self.id())
        method = getattr(self, self._testMethodName)
        self.record = self._recorder.start(method, self._facts)
        self.defects = KnownDefects(self.record, lambda: lookup.extensions(self.os_primary))
        if reason := needs.unmet(method):
            self.skipTest(reason)
        self.clouds.own.clear()
        self.addOnException(self._recorder.on_exception)
        if self.credentials_provider.retire_kept():  # what was kept would use up their quota
            self.setup_credentials()
            self.setup_clients()
            self.resource_setup()
        self.cloud = self.cloud_of(self.os_primary)
        self.neutron = self.cloud.neutron
        self.addCleanup(self.clouds.discard_unsound_shared)
        self.addCleanup(self.clouds.reset_shared)
        self.addCleanup(self.clouds.close_own)
        self.addCleanup(self._recorder.before_deletion)
        try:
            configured.require_ip_allocation(lookup.extensions(self.os_primary))
        except causes.ConfigError as error:
            raise causes.AllocationError(str(error)) from None
        interrupts.allow()  # until tearDown, or an exception: never in a cleanup

    def tearDown(self) -> None:
        interrupts.allow(False)
        super().tearDown()

    def shared(self, build: Callable[[Cloud], T]) -> T:
        """What `build` makes, made once for the class, and again after a failure.

        build: a function or class that takes a Cloud, such as Trio.addressed.
        """
        return self.clouds.build_once(build)

    def assertUnaddressed(self, *ports: Port) -> None:
        """These ports have no address, in a fresh GET.

        Neutron never updates ip_allocation, so this checks fixed_ips too.
        """
        for body in self.neutron.show_each("port", [port.id for port in ports]):
            require_allocation(body, "none", addresses=0)

    def assertAllocation(self, port: Port, allocation: str, addresses: int) -> None:
        """Neutron shows this allocation as the port's ip_allocation, and so many addresses."""
        require_allocation(self.neutron.show("port", port.id), allocation, addresses)

    def awaitPort(self, port: Port, **wanted: str) -> None:
        """Wait until Neutron shows the wanted values for the port, such as status="ACTIVE"."""
        try:
            await_fields(self.neutron, [port.id], wanted, self.settings.build_timeout)
        except waiting.Timeout as error:
            if port.address:
                raise causes.Stopped(str(error), causes.REQUEST) from None
            raise causes.Disproved(str(error)) from None

    def assertReleased(self, port: Port) -> None:
        """The port is still there, unaddressed and free for another server."""
        self.awaitPort(port, **RELEASED)
        self.assertUnaddressed(port)

    def cloud_of(self, clients: Any) -> Cloud:
        """A Cloud for another account. It is emptied after self.cloud.

        clients: that account's, such as self.os_admin.
        """
        self.clouds.own.append(Cloud(clients, self.settings))
        return self.clouds.own[-1]

    def explain(self, error: BaseException) -> causes.Disproved | causes.Stopped:
        """Whether a failure disproves claims. Where the cloud's answer is unclear, a control runs.

        error: what ended the test.
        """
        if retry := retry_of(error):
            return self.owner_of(*retry.ids).control.run(error, retry)
        return control.meaning_of(error)

    def owner_of(self, *ids: str) -> Cloud:
        """The Cloud that made a resource. ids: those of ports or networks, of which any counts."""
        for cloud in self.clouds:
            if any(body["id"] in ids for _, body in cloud.neutron.made):
                return cloud
        return self.cloud

    def server_of(self, guest: Guest) -> Server:
        """guest: one that this test, or what its class shares, has logged in to."""
        servers = (server for cloud in self.clouds for server in cloud.servers)
        return next(each for each in servers if each.logged_in and each.guest is guest)


@needs.needs(needs.nova, needs.port_security)
class ServerTest(Test):
    """A test that boots servers, and does not log in to them."""

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        configured.require_bootable(cls.settings)

    def await_active_ports(self, server: Server) -> None:
        """A step for `server.perform`. server: the one whose ports must become ACTIVE."""
        wanted = {"status": "ACTIVE", "device_id": server.id}
        await_fields(self.neutron, [*server.ports()], wanted, server.timeout)

    def delete_and_await_release(self, server: Server) -> None:
        """A step for `server.perform`. server: the one whose ports must become free."""
        ports = server.ports()
        server.start_deleting()
        server.await_deletion(insist=False)
        await_fields(self.neutron, [*ports], RELEASED, server.timeout)

    def assertBuildFailsOnPorts(self, server: Server) -> None:
        """It ends in ERROR, with a fault that fits a host's refusal of its ports.

        Nova may hide the cause, so also boot a control that differs only in what is tested.
        server: one whose build has begun.
        """
        body = server.wait("ACTIVE", "ERROR")
        if body["status"] != "ERROR":
            self.fail(f"{server} was built, though its port should have been refused")
        fault = fault_of(body)
        if not is_about_ports(fault):
            raise ServerError(f"{server} went to ERROR, but not because of its port: {fault}")
