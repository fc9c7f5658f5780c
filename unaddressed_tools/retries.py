"""Sends a request again when the control plane stumbles, and says so."""

import functools
import sys
import time
from typing import Any
from urllib.parse import urlsplit

import requests

from unaddressed_tempest_plugin.cloud import api, marks
from unaddressed_tools import words

_PASSING = (429, 500, 502, 503, 504)
_PAUSES = 0.5, 1, 2, 4, 8  # seconds. A deletion takes them all, to outlast a restart of Neutron


def install(session: requests.Session) -> None:
    """Every method is retried: we only read, log in, delete, and make an image of a chosen id."""
    for adapter in set(session.adapters.values()):  # one may serve both http and https
        vars(adapter)["send"] = functools.partial(_send, adapter.send)


def _send(send: Any, request: Any, **options: Any) -> Any:
    pauses = list(_PAUSES if request.method == "DELETE" else _PAUSES[:3])
    while True:
        try:
            answer = send(request, **options)
            marks.set_clock(answer.headers.get("Date"))
            _refuse_false_answer(answer)
            if answer.status_code not in _PASSING or not pauses:
                return answer
            answer.close()
            what, asked = f"HTTP {answer.status_code}", api.retry_after(answer.headers)
        except requests.ConnectionError as error:
            if isinstance(error, requests.Timeout) or "certificate" in str(error) or not pauses:
                raise
            what, asked = "no answer" if error.response is None else str(error), 0
        url = urlsplit(words.without_logins(request.url))
        where = f"{request.method} {url.path} at {url.netloc}"
        print(words.printable(f"  retrying {where}: {what}"), file=sys.stderr)
        time.sleep(max(pauses.pop(0), min(asked, api.PATIENCE)))
        if hasattr(request.body, "seek"):  # an image
            request.body.seek(0)


def _refuse_false_answer(answer: Any) -> None:
    """A 404 is read as "gone" and a 200 as "done", so only a service that is up may give one."""
    status, request = answer.status_code, answer.request
    is_page = (
        "html" in answer.headers.get("Content-Type", "") and api.REQUEST_ID not in answer.headers
    )
    to_a_service = "X-Auth-Token" in request.headers  # a login provider may well give a page
    if status == 200 and is_page and to_a_service and answer.content:
        raise requests.ConnectionError("a balancer or proxy gave a page", response=answer)
    if status in (403, 404, 408) and not api.is_from_service(status, answer.headers, answer.text):
        raise requests.ConnectionError(f"a balancer or proxy gave HTTP {status}", response=answer)
    # Neutron says this just after a restart. To most GETs, it also says it for a missing extension.
    must_know = request.method != "GET" or "/ports" in request.url
    if status == 404 and must_know and "HTTPNotFound" in answer.text:
        raise requests.ConnectionError("Neutron is starting, and answers 404", response=answer)
