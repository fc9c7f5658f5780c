"""The steps that undo what a test made. The last one added is taken first."""

import contextlib
import logging
from collections.abc import Callable

from tempest.lib import exceptions

from unaddressed_tempest_plugin import causes, retrying
from unaddressed_tempest_plugin.cloud import api, errors

LOG = logging.getLogger(__name__)
_TRANSIENT = (
    api.NoAnswer,
    exceptions.Conflict,
    exceptions.Forbidden,  # as Neutron's policy says just after a restart
    exceptions.NotFound,  # likewise, for what is not gone
    exceptions.ServerFault,
    exceptions.Unauthorized,  # the next try has a new token
)


class Cleanups:
    """timeout: the seconds for which a step is tried again."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout  # 0 once a step has used it up: each later one gets one try
        self._stack = contextlib.ExitStack()

    def add(self, step: Callable[[], object]) -> None:
        """If several fail, all are logged and the first is raised: it often causes the others."""

        def take_step(_type: object, earlier_error: object, _traceback: object) -> None:
            try:
                retrying.call(step, _is_transient, _note, self.timeout, longest_pause=2)
            except Exception as error:
                if _is_gone(error):
                    return
                if isinstance(error, (errors.ServerError, *_TRANSIENT)):
                    self.timeout = 0
                LOG.error("Gave up on a cleanup step: %s", error)
                if earlier_error is None:
                    advice = "Remove what is left with `unaddressed-tempest cleanup`"
                    raise causes.Stopped(f"{error}\n{advice}", causes.CLEANUP) from error

        self._stack.push(take_step)

    def run(self) -> None:
        try:
            self._stack.close()
        finally:
            passed, api.unreported[:] = api.unreported[:1], []
        if passed:
            raise causes.Stopped(f"{passed[0]}\nA later try deleted it.", causes.REQUEST)


def _is_gone(error: Exception) -> bool:
    return isinstance(error, exceptions.NotFound) and errors.is_gone(error)


def _is_transient(error: Exception) -> bool:
    return isinstance(error, _TRANSIENT) and not _is_gone(error)


def _note(error: Exception) -> None:
    in_use = isinstance(error, exceptions.Conflict)  # no error: what used it is still going
    (api.note_retry if in_use else api.note_error)(f"a cleanup step failed: {error}")
