"""Attaches to a test's result its record, and the evidence and the meaning of a failure."""

import datetime
import functools
import traceback
import unittest
from collections.abc import Callable
from typing import Any

from testtools import content

from unaddressed_tempest_plugin import causes, interrupts, record
from unaddressed_tempest_plugin.cloud import api, evidence
from unaddressed_tempest_plugin.guest.vm import MissingTool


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
