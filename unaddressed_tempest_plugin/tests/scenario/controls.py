"""The controls of a failure in a guest: would addressed ports have failed too?"""

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.cloud import errors
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest.nic import Nic, NicError, await_removal
from unaddressed_tempest_plugin.guest.vm import Guest
from unaddressed_tempest_plugin.tests import base, needs
from unaddressed_tempest_plugin.traffic.checker import CONTROL, Checker, TrafficError
from unaddressed_tempest_plugin.traffic.flow import Flow, Hop
from unaddressed_tempest_plugin.traffic.pairs import Pairs
from unaddressed_tempest_plugin.traffic.probe import Probe


class ControlledTest(base.ServerTest):
    """A test that blames an unaddressed port only if an addressed one does better."""

    traffic: Checker

    def explain(self, error: BaseException) -> causes.Disproved | causes.Stopped:
        """Addressed ports try the same, where a NIC or traffic between hosts was lost."""
        meaning, notes = super().explain(error), [str(error)]
        if isinstance(meaning, NicError) and needs.met(needs.feature("interface_attach")):
            return self._hot_plug_an_addressed_port(meaning)
        if not (isinstance(meaning, TrafficError) and meaning.lost_between_hosts):
            return meaning
        cause = causes.BETWEEN_HOSTS
        for hop, probe in meaning.lost_between_hosts.items():
            control = f"The control: on {hop.name} between the same two hosts, addressed ports"
            try:
                self._try_with_addresses(hop, probe)
            except TrafficError:
                notes.append(f"{control} lose it too.")
            except Exception as other:
                notes.append(f"{control} could not be tried: {other}")
                cause = causes.NO_CONTROL
            else:
                return TrafficError("\n".join([*notes, f"{control} do not lose it."]))
        return causes.Stopped("\n".join(notes), cause)

    def _hot_plug_an_addressed_port(self, error: NicError) -> causes.Disproved | causes.Stopped:
        cloud, server = self.owner_of(error.port.id), self._server_of(error.guest)
        control = f"{error}\nThe control: an addressed port's NIC"
        try:
            twin = cloud.control.open_twin(error.port)
            cloud.attach(server, twin)
            Nic(error.guest, twin)
            server.detach(twin)
            await_removal(error.guest, twin, self.settings.build_timeout)
        except Exception as other:
            return causes.Stopped(f"{control} failed too: {other}", errors.cause_of(other))
        return causes.Disproved(
            f"{control} came and left.", unaffected_claims=error.unaffected_claims
        )

    def _try_with_addresses(self, hop: Hop, probe: Probe) -> None:
        if reason := needs.feature("interface_attach")():
            raise self.skipException(reason)
        if hop.routed:
            raise self.skipException("a router is between them")
        cloud, nics = self.owner_of(hop.near.port.id), []
        for nic in hop:
            twin = cloud.control.open_twin(nic.port)
            cloud.attach(self._server_of(nic.guest), twin)
            nics.append(Nic(nic.guest, twin, ipv6=":" in str(twin.address)))
        for nic, other in nics, nics[::-1]:
            nic.route(other.ip)
        own = [] if probe is CONTROL or isinstance(probe, Pairs) else [probe]
        self.traffic.delivered(f"control on {hop.name}", Flow.between(*nics), [CONTROL, *own])

    def _server_of(self, guest: Guest) -> Server:
        servers = (s for cloud in (self._shared_cloud, *self._clouds) for s in cloud.servers)
        return next(server for server in servers if getattr(server, "guest", None) is guest)
