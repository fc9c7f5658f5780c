# SPDX-License-Identifier: Apache-2.0
"""Retries transient API errors, in the command's own requests and in its tests', and says so."""

import functools
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3

from unaddressed_tempest_plugin import retrying
from unaddressed_tempest_plugin.cloud import api, marks
from unaddressed_tempest_plugin.settings import clients
from unaddressed_tools import words

RETRY_TIME = 60  # seconds for which a test's request is sent again
_LOGIN_RETRY_TIME = 16  # and a test's login
_TRANSIENT = (429, 500, 502, 503, 504)
_TRIES, _TRIES_TO_DELETE = 4, 6  # of the command's own. A deletion outlasts a restart of Neutron

failed = threading.local()  # `url` is that of the command's last request, if that one failed


class _Transient(Exception):
    """outcome: the answer to give, or the error to raise, if this try is the last."""

    def __init__(self, text: str, outcome: Any, headers: Mapping[str, str]) -> None:
        super().__init__(text)
        self.outcome = outcome
        try:  # in seconds. The header may also hold a date
            self.retry_after = urllib3.Retry().parse_retry_after(headers.get("retry-after", "0"))
        except urllib3.exceptions.InvalidHeader:
            self.retry_after = 0


def _last_outcome(attempt: Callable[[], Any], note: Callable[[Any], None], **limits: float) -> Any:
    try:
        return retrying.call(attempt, lambda error: isinstance(error, _Transient), note, **limits)
    except _Transient as last:
        outcome = last.outcome
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def send_for_a_test(
    client: Any, send: Callable[..., Any], method: str, url: str, **options: Any
) -> Any:
    """A 401 or a 429 says that the request was not carried out, so any is repeated after that.

    After a 500 or no answer, only one that may be carried out twice is.
    """
    is_login = not client.auth_provider
    repeatable = is_login or _is_repeatable(method, url, options.get("body"))
    renewed = is_login

    def attempt() -> Any:
        nonlocal renewed
        try:
            outcome = send(method, url, **options)
            status, headers = outcome.status, outcome.headers
            text = f"{clients.describe(client, method, url)} gave {status}"
            transient = status == 500
        except api.NoAnswer as error:
            outcome, text, headers = error, str(error), error.resp
            status = int(headers.get("status", 0))
            transient = status != 401
        if status == 401 and not renewed:
            renewed = True
            options["headers"]["X-Auth-Token"] = client.auth_provider.get_token()
        elif status != 429 and not (repeatable and transient):
            if isinstance(outcome, Exception):
                raise outcome
            return outcome
        raise _Transient(text, outcome, headers)

    timeout = _LOGIN_RETRY_TIME if is_login else RETRY_TIME
    return _last_outcome(attempt, api.note_retry, timeout=timeout)


def _is_repeatable(method: str, url: str, body: object) -> bool:
    """Neutron adds some things with a PUT, and Nova reads a console with a POST."""
    if method == "POST":
        return "os-getConsoleOutput" in str(body)
    return not url.endswith(("add_router_interface", "_subports"))


def install(session: requests.Session) -> None:
    """Every method is retried: we only read, log in, delete, and make an image of a chosen id."""
    for adapter in set(session.adapters.values()):  # one may serve both http and https
        vars(adapter)["send"] = functools.partial(_send_for_the_command, adapter.send)


def _send_for_the_command(send: Any, request: Any, **options: Any) -> Any:
    def attempt() -> Any:
        try:
            answer = send(request, **options)
            marks.set_clock(answer.headers.get("Date"))
            _refuse_misleading_answer(answer)
        except requests.ConnectionError as error:
            if isinstance(error, requests.Timeout) or "certificate" in str(error):
                raise
            text = "no answer" if error.response is None else str(error)
            raise _Transient(text, error, {}) from None
        if answer.status_code not in _TRANSIENT:
            return answer
        failure = _Transient(f"HTTP {answer.status_code}", answer, answer.headers)
        failure.retry_after = min(failure.retry_after, RETRY_TIME)
        raise failure

    def prepare_next_try(error: _Transient) -> None:
        url = urlsplit(words.without_logins(request.url))
        where = f"{request.method} {url.path} at {url.netloc}"
        print(words.printable(f"  retrying {where}: {error}"), file=sys.stderr)
        if isinstance(error.outcome, requests.Response):
            error.outcome.close()
        if hasattr(request.body, "seek"):  # an image
            request.body.seek(0)

    failed.url = request.url
    tries = _TRIES_TO_DELETE if request.method == "DELETE" else _TRIES
    answer = _last_outcome(attempt, prepare_next_try, tries=tries)
    if answer.ok:
        failed.url = ""
    return answer


def _refuse_misleading_answer(answer: Any) -> None:
    """A 404 is read as "gone" and a 200 as "done", so only a service that is up may give one."""
    status, request = answer.status_code, answer.request
    to_a_service = "X-Auth-Token" in request.headers  # a login provider may well give a page
    matters = status in (403, 404, 408) or (status == 200 and to_a_service)
    if matters and not api.is_from_service(status, answer.headers, answer.text):
        what = "a page" if answer.ok else f"HTTP {status}"
        raise requests.ConnectionError(f"a balancer or proxy gave {what}", response=answer)
    # Neutron says this just after a restart. To most GETs, it also says it for a missing extension.
    must_know = request.method != "GET" or "/ports" in request.url
    if status == 404 and must_know and "HTTPNotFound" in answer.text:
        raise requests.ConnectionError("Neutron is starting, and answers 404", response=answer)
