# SPDX-License-Identifier: Apache-2.0
"""Tells a service's answer from a load balancer's, and notes each request that is sent again."""

import logging
import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from tempest.lib import exceptions

from unaddressed_tempest_plugin import causes, hook, retrying, waiting
from unaddressed_tempest_plugin.cloud import errors

LOG = logging.getLogger(__name__)
T = TypeVar("T")

REQUEST_ID = "x-openstack-request-id"  # a header of each answer of a service
LATE = 30  # seconds after which a request that got no answer is taken not to have been carried out
# By its type, or by an id in the message: not by a balancer's own id, or a path that it echoes.
_NAMES_WHAT_IS_MISSING = r"""\wNotFound|message["']: ?["'][^/"']*[0-9a-f]{12}"""

retries: list[str] = []  # since they were last taken for a record
counts = {"servers": 0, "api_calls": 0}  # likewise
unreported: list[str] = []  # errors that were retried, and must still fail the test
make_room: Callable[[], bool] = bool  # frees some quota if it can, and says whether it did


class NoAnswer(causes.Stopped):
    """The service did not answer, or something in front of it did. It may yet do as asked."""

    cause = causes.API
    resp: Mapping[str, str] = {}  # any answer's headers and status, as in Tempest's errors


def note_retry(text: object) -> None:
    LOG.warning("Trying again: %s", text)
    retries.append(str(text))


def note_error(text: object) -> None:
    """A retry that only keeps a resource from being left. Under plain Tempest, the test fails."""
    note_retry(text)
    if not hook.current().tolerates_errors:
        unreported.append(str(text))


def create_once(
    what: str,
    send: Callable[[], T],
    find: Callable[[], T],
    unsure: Callable[[], None] = lambda: None,
) -> T:
    """What `send` makes. If it gets no answer, this waits for `find`, so that cleanup can too.

    Where errors are tolerated, the result is then what was found, or else that of a second try.
    unsure: called when a request may have made something that the caller will not be given.
    """
    tolerant = hook.current().tolerates_errors

    def attempt() -> T:
        try:
            return send()
        except Exception as error:
            if errors.cause_of(error) == causes.QUOTA and make_room():
                return attempt()
            if not isinstance(error, exceptions.ClientRestClientException):  # not a clear refusal
                unsure()
            if isinstance(error, NoAnswer):
                made = next(filter(None, (find() for _ in waiting.ticks(LATE, 2))), None)
                if made and tolerant:
                    note_retry(f"{error}; found {what} all the same")
                    return made
            raise

    return retrying.call(
        attempt, lambda e: tolerant and isinstance(e, NoAnswer), note_retry, tries=2
    )


def is_from_service(status: int, headers: Mapping[str, str], body: object) -> bool:
    """A balancer's own 200, 403 or 404 must never be read as the service's.

    An error's body counts too, since a proxy may drop the request's id.
    """
    if REQUEST_ID in headers:
        return True
    if status < 400:
        return not (body and "html" in headers.get("content-type", ""))
    is_fault = re.match(r"""(?s)\{.*["'](code|type|NeutronError)["']:""", str(body))
    return bool(is_fault and (status != 404 or re.search(_NAMES_WHAT_IS_MISSING, str(body))))
