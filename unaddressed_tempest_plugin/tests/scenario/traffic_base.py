# SPDX-License-Identifier: Apache-2.0
"""Gives a test its checker, and decides what a failed check means."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator

from tempest import config

from unaddressed_tempest_plugin import causes, defects
from unaddressed_tempest_plugin.cloud import lookup
from unaddressed_tempest_plugin.cloud.backend import Binding
from unaddressed_tempest_plugin.guest.nic import AddressError, Nic, NicError, Port
from unaddressed_tempest_plugin.settings import accounts, configured
from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.base import ServerTest
from unaddressed_tempest_plugin.tests.scenario import controls, drops
from unaddressed_tempest_plugin.traffic import datagrams, protocols
from unaddressed_tempest_plugin.traffic.checker import (
    Checker,
    TrafficError,
)
from unaddressed_tempest_plugin.traffic.flow import Flow

CONF = config.CONF


@needs.needs(needs.l2, needs.ssh)
class TrafficTest(ServerTest):
    """ScenarioTest, without its steps."""

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        configured.require_reachable(cls.settings)

    def setUp(self) -> None:
        super().setUp()
        folder, name = self.settings.artifacts, f"{type(self).__name__}.{self._testMethodName}"
        artifacts = folder / name if folder else None
        self.traffic = Checker(
            self.record,
            lambda port: str(Binding(accounts.admin(), port)),
            self.settings.traffic_timeout,
            max_loss=self.settings.max_loss,
            artifacts=artifacts,
            locate=functools.partial(drops.locate, self, self.backends, artifacts),
        )
        self.addCleanup(self.traffic.close)
        self._errors: list[object] = []  # a skip too
        self.addOnException(self._errors.append)

    def tearDown(self) -> None:
        if not self._errors:
            self.traffic.finish()
        super().tearDown()

    def explain(self, error: BaseException) -> causes.Disproved | causes.Stopped:
        """As `Test.explain`. Where the error is a lost NIC or packet, addressed ports try too."""
        meaning = super().explain(error)
        if isinstance(meaning, NicError) and needs.met(needs.feature("interface_attach")):
            return controls.hot_plug_an_addressed_port(self, meaning)
        if isinstance(meaning, TrafficError) and meaning.lost_between_hosts:
            return controls.send_between_addressed_ports(self, self.traffic, meaning)
        return meaning

    def assertNoAddress(self, *nics: Nic) -> None:
        """These nics have no address of any family, in Neutron or in the guest."""
        self.assertUnaddressed(*(nic.port for nic in nics))
        for nic in nics:
            where = f"addresses of {nic.name} ({nic.port.network}) in {nic.guest.name}"
            if addresses := nic.addresses():
                nic.verify()  # a daemon in the guest may have taken the NIC back
                raise AddressError(f"{where}, which must have none: {addresses}", nic.port.network)
        if "network type" not in self.record.facts:
            self._note_where(nics[0])

    def _note_where(self, nic: Nic) -> None:
        binding = self._binding(nic.port)
        self.record.drivers = binding.drivers
        self.record.inferred_backend = [] if binding.drivers else sorted(self.backends(nic.port))
        self.record.facts["network type"] = binding.network_type
        if zone := self.server_of(nic.guest).zone:
            self.record.facts.setdefault("availability zone", zone)

    def backends(self, port: Port) -> set[str]:
        """Those of `defects.BACKENDS` that the port may be on, as far as the API shows."""
        declared, offered = CONF.unaddressed.bound_drivers, lookup.extensions(self.os_primary)
        return self._binding(port).backends(declared, self.neutron, offered)

    def _binding(self, port: Port) -> Binding:
        """Of the first port on its network that was asked about. The others have its drivers."""
        known = self.owner_of(port.id).bindings
        if port.network not in known:
            known[port.network] = Binding(accounts.admin(), port)
        return known[port.network]

    @contextlib.contextmanager
    def unless_known(
        self,
        defect: str,
        port: Port,
        control: Callable[[], object],
        look_closer: Callable[[], defects.Rows | None] = dict,
        backends: Collection[str] = (),
    ) -> Iterator[None]:
        """Skip if the block's checks fail with exactly that defect's signs.

        port: one whose backend would have the defect.
        control: shows afterwards that the path is sound in all else.
        look_closer: after a failure, makes further checks or gives further rows.
        backends: those to go by, if not the port's.
        """
        start, backends, more = len(self.traffic.rows), backends or self.backends(port), None

        def skip_if_seen() -> None:
            seen = {**defects.merged(self.traffic.rows[start:]), **(more or {})}
            self.defects.skip_if_seen(defect, seen, control, backends)

        if not self.defects.may_have(defect, backends):
            yield
            return
        with self.traffic.locating():
            try:
                yield
            except TrafficError:
                with contextlib.suppress(TrafficError):  # its rows say so
                    more = look_closer()
                skip_if_seen()
                raise
        skip_if_seen()

    def assertSound(self, *flows: Flow) -> None:
        """The control of a known defect: every kind of packet, along flows of unsecured ports."""
        self.traffic.delivered(
            "all but the known defect", flows, [datagrams.UDP, *protocols.EVERY_PACKET]
        )
