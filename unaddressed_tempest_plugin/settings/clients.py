# SPDX-License-Identifier: Apache-2.0
"""Tempest's clients for one account, which check each certificate and send each request once.

All that we use and Tempest does not promise is here, and is changed only in objects of our own: a
provider's `auth_client`, a client's `http_obj`, and the accounts file's `hash_dict`.
"""

import contextlib
import copy
import functools
import logging
import re
import ssl
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

import urllib3
from tempest import clients, config
from tempest.common import credentials_factory
from tempest.lib import auth, exceptions
from tempest.lib.common import preprov_creds, rest_client

from unaddressed_tempest_plugin import causes, hook
from unaddressed_tempest_plugin.cloud import api, marks
from unaddressed_tempest_plugin.errors import BadInput

CONF = config.CONF
CA_OPTIONS = "--os-cacert, OS_CACERT, cacert in clouds.yaml, or [identity] ca_certificates_file"
_SECRETS = (
    # Tempest cuts a long body short, so the closing quote may be missing.
    r"""((?:user_data|contents|adminPass)\\*["']:\s*\\*["'])[^"'\n]*""",
    # A guest may print its user data on its console, and a password may hold any character.
    r"""(\{\s*\\*"output\\*":\s*\\*"|["']password\\*["']: ?).*""",
)


class LoginError(BadInput, causes.Stopped):
    """Keystone, or `run`, gave no token."""

    cause = causes.LOGIN


class Manager(clients.Manager):
    """Tempest's own sends the password with no certificate check, and past the proxy."""

    def __init__(self, credentials: auth.Credentials) -> None:
        if not CONF.identity.disable_ssl_certificate_validation:
            require_ca_file(CONF.identity.ca_certificates_file)
        super().__init__(credentials)
        from_hook = hasattr(credentials, "get_token")
        source = copy.copy(credentials) if from_hook else _Keystone(credentials)
        self.auth_provider.auth_client = source
        for client in {id(each): each for each in vars(self).values()}.values():
            if isinstance(client, rest_client.RestClient):
                guard(client)


class _Keystone:
    def __init__(self, credentials: auth.Credentials) -> None:
        self._client = guard(clients.get_auth_provider(credentials).auth_client)  # with the options
        self._what = f"the login of {credentials.username or credentials.user_id}"

    def get_token(self, **login: object) -> Any:
        try:
            return self._client.get_token(**login)
        except exceptions.Unauthorized:
            fix = "check its password, project and domain"
            raise LoginError(f"Keystone refuses {self._what}", fix) from None
        except (exceptions.IdentityError, ValueError, LookupError, TypeError) as error:
            raise LoginError(f"{self._what} failed: {' '.join(str(error).split())}") from None


def guard(client: Any) -> Any:
    """From now on, the client's requests go through `_send`, with any retries of the hook's."""
    send = functools.partial(_send, client, client.http_obj.urlopen)
    client.http_obj.urlopen = hook.current().add_retries(client, send)
    return client


def describe(client: Any, method: str, url: str) -> str:
    return f"{method} {urlsplit(url).path} of the {client.service or 'identity'} service"


def _send(client: Any, urlopen: Callable[..., Any], method: str, url: str, **options: Any) -> Any:
    """Counts the request, takes the date from its answer, and raises NoAnswer if it has none."""
    what = describe(client, method, url)
    api.counts["api_calls"] += 1
    # Tempest has urllib3 send a request up to ten times, which nothing would record.
    once = options["retries"].new(connect=0, read=0, other=0, respect_retry_after_header=False)
    try:
        answer = urlopen(method, url, **{**options, "retries": once})
    except urllib3.exceptions.HTTPError as error:
        reason = getattr(error, "reason", error)
        if "certificate" not in str(reason).lower():
            raise api.NoAnswer(f"{what} got no answer: {reason}") from None
        trusted = CONF.identity.ca_certificates_file or "this system's CAs"
        raise (causes.ConfigError if client.service else LoginError)(
            f"{what} was not sent, as the certificate does not verify with {trusted}: {reason}",
            f"name the cloud's CA in {CA_OPTIONS}",
        ) from None
    status, headers = answer.status, {name.lower(): v for name, v in answer.headers.items()}
    marks.set_clock(headers.get("date"))
    if status == 401 and client.auth_provider:
        client.auth_provider.set_auth()  # so that the next request, if only to clean up, works
    body = answer.data.decode(errors="replace") if options.get("preload_content", True) else ""
    own = api.is_from_service(status, headers, body)
    if own and status not in (408, 429, 502, 503, 504):
        return answer
    said = f": {body[:300]}" if own else ", from something in front of it"
    failure = api.NoAnswer(f"{what} gave {status}{said}")
    failure.resp = {**headers, "status": str(status)}
    raise failure


def preprovisioned(name: str) -> Any:
    """Tempest's provider of the accounts file's accounts, for the test class of this name."""
    provider = credentials_factory.get_credentials_provider(name)
    provider.hash_dict["networks"].clear()  # it would log in for them, and check no certificate
    return provider


@contextlib.contextmanager
def secrets_omitted() -> Iterator[None]:
    """At the debug level, Tempest logs each request and answer, and the whole accounts file."""

    def omit(record: logging.LogRecord) -> bool:
        for secret in _SECRETS:
            text, found = re.subn(secret, r"\1<omitted>", record.getMessage())
            if found:
                record.msg, record.args = text, ()
        return True

    with contextlib.ExitStack() as stack:
        for module in rest_client, preprov_creds:
            logger = logging.getLogger(module.__name__)  # its filters come before every handler
            logger.addFilter(omit)
            stack.callback(logger.removeFilter, omit)
        yield


def require_ca_file(path: str | None) -> None:
    try:
        if path:
            ssl.create_default_context(cafile=path)
    except OSError as error:
        why = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        problem = f"the CA file {path} cannot be used: {why}"
        raise LoginError(problem, f"correct {CA_OPTIONS}") from None
