"""The steps that undo what a test made. The last one added is taken first."""

import contextlib
import logging
from collections.abc import Callable

from tempest.lib import exceptions

from unaddressed_tempest_plugin import causes, waiting
from unaddressed_tempest_plugin.cloud import api, errors

LOG = logging.getLogger(__name__)


class Cleanups:
    """timeout: the seconds for which a step is tried again, while its resource is in use."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout  # 0 once a step has used it up: each later one gets one try
        self._stack = contextlib.ExitStack()

    def add(self, step: Callable[[], object]) -> None:
        """If several fail, all are logged and the first is raised: it often causes the others."""

        def take_step(_type: object, earlier_error: object, _traceback: object) -> None:
            try:
                self._persist(step)
            except Exception as error:
                LOG.error("Gave up on a cleanup step: %s", error)
                if earlier_error is None:
                    advice = "Remove what is left with `unaddressed-tempest cleanup`"
                    raise causes.Stopped(f"{error}\n{advice}", causes.CLEANUP) from error

        self._stack.push(take_step)

    def run(self) -> None:
        self._stack.close()

    def forget(self) -> None:
        self._stack.pop_all()

    def _persist(self, step: Callable[[], object]) -> None:
        for _ in waiting.ticks(self.timeout, 0.5):
            try:
                step()
                return
            except exceptions.NotFound as error:
                if errors.is_gone(error):
                    return
                last = error
            except errors.ServerError:  # it has waited already
                self.timeout = 0
                raise
            except (api.NoAnswer, exceptions.ServerFault, exceptions.Conflict) as error:
                last = error
            except exceptions.Forbidden as error:  # as Neutron's policy says just after a restart
                last = error
            api.note_retry(f"a cleanup step failed: {last}")
        self.timeout = 0
        raise last
