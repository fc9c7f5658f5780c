# SPDX-License-Identifier: Apache-2.0
"""Attaches to a test's result its record, and the evidence and the meaning of a failure."""

import datetime
import functools
import traceback
import unittest
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tempest import config
from testtools import content

from unaddressed_tempest_plugin import causes, claims, interrupts, record
from unaddressed_tempest_plugin.cloud import api
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.server import Server

CONF = config.CONF
_PACKAGE = "unaddressed_tempest_plugin."


class Recorder:
    """Stands in for the result of one run of a Test, and passes its end on at `finish`.

    unittest does not say which test is a class's last. So each end waits for the next test or for
    the class's tear-down, whose API calls and retries then are in the record.
    """

    def __init__(self, test: Any, result: Any) -> None:
        self.failed = False
        self._test, self._result = test, result
        self._resources: list[str] = []
        self._held: list[Callable[[], object]] = []

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._result, name)

        def hold(*args: Any, **kwargs: Any) -> None:
            self._ended = datetime.datetime.now(datetime.timezone.utc)
            self._held.append(functools.partial(found, *args, **kwargs))

        can_wait = hasattr(self._result, "time")  # as subunit's, and not pytest's
        return hold if can_wait and name.startswith(("add", "stopTest")) else found

    def start(self, method: Any, facts: dict[str, str]) -> record.Record:
        """The test's record, which is attached after all of its other cleanups."""
        self._test.addCleanup(self._attach_record)
        return record.Record(
            facts=dict(facts),
            claims={claim: claims.text(claim) for claim in getattr(method, "claims", ())},
            proves=list(getattr(method, "proves", ())),
            parts=claims.parts(getattr(method, "proves", ())),
            declared_hosts=CONF.compute.min_compute_nodes or 1,
        )

    def finish(self) -> None:
        if self._held:
            self._attach_record()
            self._result.time(self._ended)
            while self._held:
                self._held.pop(0)()
            self._result.time(None)

    def _attach_record(self) -> None:
        if ours := getattr(self._test, "record", None):
            ours.retries += api.retries
            ours.counts = {name: ours.counts.get(name, 0) + n for name, n in api.counts.items()}
            api.retries[:], api.counts = [], dict.fromkeys(api.counts, 0)
            self._test.addDetail(record.ATTACHMENT, content.text_content(ours.dumps()))

    def before_deletion(self) -> None:
        """Note a borrowed router, and keep a failed test's resources if the user asked for that."""
        test = self._test
        for cloud in test.clouds:
            if cloud.router.borrowed:
                test.record.facts[record.BORROWED] = cloud.router.borrowed["id"]
        if self.failed and test.settings.keep_on_failure and not interrupts.requested():
            name = test.id().partition("[")[0]
            if said := test.clouds.keep(name, test.credentials_provider.kept):
                test.addDetail("kept", content.text_content(said))

    def on_exception(self, exc_info: Any) -> None:
        interrupts.allow(False)
        test, clouds, error = self._test, self._test.clouds, exc_info[1]
        if isinstance(error, unittest.SkipTest):
            return
        if clouds.shared.neutron.made or clouds.shared.servers:
            clouds.shared_is_sound &= isinstance(error, test.harmless_errors)
        if not self.failed:  # any later error is from cleaning up after this one
            self.failed = True
            try:
                self._resources += _resource_lines(clouds)
                for name, text in consoles_and_states(s for cloud in clouds for s in cloud.servers):
                    test.addDetailUniqueName(name, content.text_content(text))
                self._record_meaning(error)
                self._resources += _resource_lines(clouds)  # with those of any control
            except Exception:  # from here, it would end the worker
                test.addDetail("explaining", content.text_content(traceback.format_exc()))
        self._resources += _failed_requests(error)
        test.addDetail("resources", content.text_content("\n".join(dict.fromkeys(self._resources))))
        if interrupts.requested():  # so that no cleanup waits for a command that was cut short
            for cloud in clouds:
                cloud.disconnect()

    def _record_meaning(self, error: BaseException) -> None:
        try:
            interrupts.allow()  # a control may take minutes
            meaning = self._test.explain(error)
        except KeyboardInterrupt:
            meaning = causes.Stopped(str(error), causes.INTERRUPT)
        finally:
            interrupts.allow(False)
        ours = self._test.record
        ours.problem, ours.headline = str(meaning), getattr(meaning, "headline", "")
        if isinstance(meaning, causes.Stopped):
            ours.trouble = meaning.cause
            said = f"This says nothing about unaddressed ports: {meaning.cause}."
        else:
            ours.disproves = [c for c in ours.claims if c not in meaning.unaffected_claims]
            said = f"This disproves {', '.join(ours.disproves) or 'none of its claims'}."
        control = str(meaning).partition(str(error) or "\0")[2].strip()
        self._test.addDetail("meaning", content.text_content(f"{control}\n{said}".strip()))


def consoles_and_states(servers: Iterable[Server]) -> Iterator[tuple[str, str]]:
    """Each server's console and its guest's state, with a name for each. Ctrl-C ends it early."""
    for server in servers:
        if interrupts.requested():
            return
        if not server.private:  # the user's own image may print secrets there
            yield f"{server.name}-console", _or_why_not(server.console)
        if server.logged_in:
            yield f"{server.name}-state", _or_why_not(server.guest.state)


def _resource_lines(clouds: Iterable[Cloud]) -> Iterator[str]:
    """A line for each server, network and port, with its id. It asks the cloud nothing."""
    for cloud in clouds:
        for server in cloud.servers:
            request = f" (created by {server.request_id})" if server.request_id else ""
            yield f"server   {server.id}  {server.name}{request}"
        for network in cloud.existing.values():
            yield f"network  {network.id}  {network.name} (existing)"
        for kind, body in cloud.neutron.made:
            if kind == "network":
                yield f"network  {body['id']}  {body['name']}"
        for kind, body in cloud.neutron.made:
            if kind == "port":
                ips = " ".join(each["ip_address"] for each in body["fixed_ips"]) or "unaddressed"
                yield f"port     {body['id']}  {body['name']} ({body['mac_address']}, {ips})"


def _failed_requests(error: BaseException | None) -> Iterator[str]:
    """A line for each failed API call among this error and its causes, with the request's id."""
    while error:
        headers = getattr(error, "resp", None) or {}
        if request := headers.get(api.REQUEST_ID) or headers.get("x-compute-request-id"):
            yield f"request  {request}  failed with HTTP {headers.get('status')}"
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _or_why_not(read: Callable[[], str]) -> str:
    """An error here must not hide the test's own."""
    try:
        return read()
    except Exception as error:
        return f"Could not be read: {error}"


def mark_set_up_errors(cls: type) -> None:
    """A failed class set-up has no record, so the report knows another package's by its type."""
    if not cls.__module__.startswith(_PACKAGE):
        for step in "skip_checks", "setup_credentials", "setup_clients", "resource_setup":
            setattr(cls, step, _raising_our_type(cls, step))


def _raising_our_type(owner: Any, step: str) -> Any:
    own = vars(owner).get(step)

    def take_step(cls: Any) -> None:
        try:
            (own.__get__(None, cls) if own else getattr(super(owner, cls), step))()
        except Exception as error:
            if isinstance(error, unittest.SkipTest) or type(error).__module__.startswith(_PACKAGE):
                raise
            raise causes.Stopped(f"{type(error).__name__}: {error}") from error

    return classmethod(take_step)
