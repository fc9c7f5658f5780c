"""Gets requests through a control plane that stumbles, and notes each one that is sent again."""

import contextlib
import logging
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import urlsplit

import urllib3
from tempest.lib import exceptions
from tempest.lib.common.rest_client import RestClient

from unaddressed_tempest_plugin import causes, waiting

LOG = logging.getLogger(__name__)
T = TypeVar("T")

REQUEST_ID = "x-openstack-request-id"  # a header of each answer of a service
PATIENCE = 60  # seconds for which a request is sent again
LATE = 30  # seconds after which a request that got no answer is taken not to have been carried out
# By its type, or by an id in the message: not by a balancer's own id, or a path that it echoes.
_NAMES_WHAT_IS_MISSING = r"""\wNotFound|message["']: ?["'][^/"']*[0-9a-f]{12}"""

retries: list[str] = []  # since a test last took them for its record
counts = {"servers": 0, "api_calls": 0}  # likewise


class NoAnswer(causes.Stopped):
    """The service did not answer, or something in front of it did. It may yet do as asked."""

    cause = causes.API


def note_retry(text: str) -> None:
    LOG.warning("Trying again: %s", text)
    retries.append(text)


def persistent(manager: Any) -> Any:
    """Make each client of this Tempest manager send a request again, where that is safe."""
    for client in vars(manager).values():
        if isinstance(client, RestClient) and "request" not in vars(client):
            client.request = _Request(client)
    return manager


def create_once(
    what: str,
    send: Callable[[], T],
    find: Callable[[], T],
    unsure: Callable[[], None] = lambda: None,
) -> T:
    """What `send` makes. If it gets no answer, what `find` then finds, or else a second try.

    unsure: called when a request may have made something that the caller will not be given.
    """

    def attempt() -> T:
        try:
            return send()
        except Exception as error:
            if not isinstance(error, exceptions.ClientRestClientException):  # not a clear refusal
                unsure()
            if isinstance(error, NoAnswer):
                note_retry(f"{error}; looking for {what}")
                for _ in waiting.ticks(LATE, 2):
                    if made := find():
                        return made
            raise

    with contextlib.suppress(NoAnswer):
        return attempt()
    return attempt()


class _Request:
    """Stands in for a client's `request`.

    Any request is repeated after a 401 or a 429, which say that it was not carried out. After
    a 5xx or no answer, only one that may be carried out twice is.
    """

    def __init__(self, client: Any) -> None:
        self._client, self._send, urlopen = client, client.request, client.http_obj.urlopen

        def only_redirected(*args: Any, retries: Any, **kwargs: Any) -> Any:
            """Tempest has urllib3 send a request up to ten times, which nothing would record."""
            never = {"connect": 0, "read": 0, "other": 0, "respect_retry_after_header": False}
            return urlopen(*args, retries=retries.new(**never), **kwargs)

        client.http_obj.urlopen = only_redirected

    def __call__(self, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        what = f"{method} /{urlsplit(url).path.lstrip('/')} of the {self._client.service} service"
        repeatable = _is_repeatable(method, url, [*args, kwargs])
        deadline, pause, renewed = time.monotonic() + PATIENCE, 0.5, False
        while True:
            try:
                with _naming_no_answer(what):
                    answer, body = self._send(method, url, *args, **kwargs)
                if body and "html" in answer.get("content-type", "") and REQUEST_ID not in answer:
                    raise NoAnswer(f"{what} gave a page, from something in front of it")
                return answer, body
            except (NoAnswer, exceptions.RestClientException) as error:
                answer = getattr(error.__cause__ or error, "resp", None) or {}
                status = int(answer.get("status", 0))
                if status == 401 and not renewed:
                    renewed = True
                    self._client.auth_provider.clear_auth()
                elif status == 429:
                    pause = max(pause, retry_after(answer))
                elif status == 401 or not (
                    repeatable and (isinstance(error, NoAnswer) or status == 500)
                ):
                    raise
                if time.monotonic() + pause > deadline:
                    raise
                note_retry(str(error) if isinstance(error, NoAnswer) else f"{what} gave {status}")
            time.sleep(pause)
            pause = min(2 * pause, 8)


def _is_repeatable(method: str, url: str, rest: object) -> bool:
    """Neutron adds some things with a PUT, and Nova reads a console with a POST."""
    if method == "POST":
        return "os-getConsoleOutput" in str(rest)
    return not url.endswith(("add_router_interface", "_subports"))


@contextlib.contextmanager
def _naming_no_answer(what: str) -> Iterator[None]:
    """A balancer's own 403 or 404 must never be read as the service's."""
    try:
        yield
    except urllib3.exceptions.HTTPError as error:
        reason = getattr(error, "reason", error)
        if "CERTIFICATE_VERIFY_FAILED" in str(reason):
            raise causes.ConfigError(
                f"{what} was not sent, as its certificate is not trusted ({reason})",
                "name the cloud's CA in [identity] ca_certificates_file, or with --os-cacert",
            ) from error
        raise NoAnswer(f"{what} got no answer: {reason}") from error
    except exceptions.RestClientException as error:
        answer = getattr(error, "resp", None)
        if answer is None:  # Tempest could not parse the body
            raise NoAnswer(f"{what} got an answer that cannot be read") from error
        if answer.status in (408, 429, 502, 503, 504):
            raise NoAnswer(f"{what} gave {answer.status}") from error
        if not is_from_service(answer.status, answer, error.resp_body):
            raise NoAnswer(f"{what} gave {answer.status}, from something in front of it") from error
        raise


def is_from_service(status: int, headers: Mapping[str, str], body: object) -> bool:
    """For an error. Its body, parsed or not, counts too: a proxy may drop the request's id."""
    is_fault = re.match(r"""(?s)\{.*["'](code|type|NeutronError)["']:""", str(body))
    names_it = status != 404 or re.search(_NAMES_WHAT_IS_MISSING, str(body))
    return REQUEST_ID in headers or bool(is_fault and names_it)


def retry_after(answer: Mapping[str, str]) -> float:
    """In seconds. The header may also hold a date."""
    try:
        return urllib3.Retry().parse_retry_after(answer.get("retry-after", "0"))
    except urllib3.exceptions.InvalidHeader:
        return 0
