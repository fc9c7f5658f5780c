"""Sends a request again when the control plane stumbles, and says so."""

import sys
from collections.abc import Mapping
from typing import Any

import requests
import urllib3
from urllib3.exceptions import ConnectTimeoutError, MaxRetryError, ReadTimeoutError

from unaddressed_tempest_plugin import words
from unaddressed_tempest_plugin.cloud import marks

_PASSING = (429, 500, 502, 503, 504)
_AMBIGUOUS = (403, 404, 408)  # a service means these; a balancer's page with them may pass
_LONGEST_WAIT = 60  # seconds, whatever Retry-After asks for


def install(session: requests.Session) -> None:
    """Every method is retried: we only read, log in, delete, and make an image of a chosen id."""
    for adapter in session.adapters.values():
        assert isinstance(adapter, requests.adapters.HTTPAdapter)
        adapter.max_retries = _Retry(
            total=3,
            backoff_factor=0.5,
            allowed_methods=None,
            status_forcelist=_PASSING + _AMBIGUOUS,
            raise_on_status=False,
        )
    session.hooks["response"].extend([_note_the_date, _refuse_page])


def _note_the_date(response: requests.Response, **_: Any) -> None:
    marks.set_clock(response.headers.get("Date"))


class _Retry(urllib3.Retry):
    def increment(self, method: Any = None, url: Any = None, *_: Any, **facts: Any) -> Any:
        response, error, pool = facts.get("response"), facts.get("error"), facts["_pool"]
        if response is not None:
            what = f"HTTP {response.status}"
            final = response.status not in _PASSING and not _is_page(
                response.status, response.headers
            )
        else:
            what = "no answer"
            silent = type(error) in (ConnectTimeoutError, ReadTimeoutError)  # we have waited enough
            final = silent or "certificate" in str(error)
        if final:
            raise MaxRetryError(pool, url, error)
        retry = super().increment(method, url, **facts)
        request = f"{method} {url.partition('?')[0]} at {pool.host}:{pool.port}"
        print(words.printable(f"  retrying {request}, which gave {what}"), file=sys.stderr)
        return retry

    def parse_retry_after(self, retry_after: str) -> float:
        return min(super().parse_retry_after(retry_after), _LONGEST_WAIT)


def _is_page(status: int, headers: Mapping[str, str]) -> bool:
    """Whether something in front of the service refused. A service names the request."""
    is_html = "html" in headers.get("content-type", "")
    return status in _AMBIGUOUS and is_html and "x-openstack-request-id" not in headers


def _refuse_page(response: requests.Response, **_: Any) -> None:
    """Its 404 must not be taken to mean that a resource is gone."""
    if _is_page(response.status_code, response.headers):
        raise requests.ConnectionError(f"a balancer or proxy answers HTTP {response.status_code}")
