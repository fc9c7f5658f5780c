"""Attaches to a test's result its record, and the evidence and the meaning of a failure."""

import datetime
import functools
import traceback
import unittest
from collections.abc import Callable
from typing import Any

from tempest import config
from testtools import content

from unaddressed_tempest_plugin import causes, claims, interrupts, record
from unaddressed_tempest_plugin.cloud import api, evidence
from unaddressed_tempest_plugin.guest.vm import MissingTool

CONF = config.CONF
_PACKAGE = "unaddressed_tempest_plugin."


def new_record(method: Any, facts: dict[str, str]) -> record.Record:
    return record.Record(
        facts=dict(facts),
        claims={claim: claims.text(claim) for claim in getattr(method, "claims", ())},
        proves=list(getattr(method, "proves", ())),
        parts=claims.parts(getattr(method, "proves", ())),
        declared_hosts=CONF.compute.min_compute_nodes or 1,
    )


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

    def finish(self) -> None:
        if self._held:
            self.attach_record()
            self._result.time(self._ended)
            while self._held:
                self._held.pop(0)()
            self._result.time(None)

    def attach_record(self) -> None:
        if ours := getattr(self._test, "record", None):
            ours.retries += api.retries
            ours.counts = {name: ours.counts.get(name, 0) + n for name, n in api.counts.items()}
            api.retries[:], api.counts = [], dict.fromkeys(api.counts, 0)
            self._test.addDetail(record.ATTACHMENT, content.text_content(ours.dumps()))

    def note_a_borrowed_router(self) -> None:
        for cloud in self._test.clouds:
            if cloud.router.borrowed:
                self._test.record.facts[record.BORROWED] = cloud.router.borrowed["id"]

    def keep_if_asked(self) -> None:
        test = self._test
        if self.failed and test.settings.keep_on_failure and not interrupts.requested():
            name = test.id().partition("[")[0]
            if said := test.clouds.keep(name, test.credentials_provider.kept):
                test.addDetail("kept", content.text_content(said))

    def on_exception(self, exc_info: Any) -> None:
        interrupts.allow(False)
        test, clouds, error = self._test, self._test.clouds, exc_info[1]
        if isinstance(error, unittest.SkipTest):
            return
        if not self.failed:  # any later error is from cleaning up after this one
            self.failed = True
            clouds.shared_is_sound &= isinstance(error, MissingTool)
            try:
                self._resources += evidence.resources(clouds)
                for name, text in evidence.gather(s for cloud in clouds for s in cloud.servers):
                    test.addDetailUniqueName(name, content.text_content(text))
                self._record_meaning(error)
                self._resources += evidence.resources(clouds)  # with those of any control
            except Exception:  # from here, it would end the worker
                test.addDetail("explaining", content.text_content(traceback.format_exc()))
        self._resources += evidence.failed_requests(error)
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
