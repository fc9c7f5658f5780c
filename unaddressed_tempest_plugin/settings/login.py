"""Tempest's clients for one account, with a login that is as well guarded as their requests."""

import functools
import ssl
import time
from collections.abc import Callable
from typing import Any

import urllib3
from tempest import clients, config
from tempest.lib import auth, exceptions
from tempest.lib.common.rest_client import RestClient

from unaddressed_tempest_plugin import words
from unaddressed_tempest_plugin.cloud import api, marks
from unaddressed_tempest_plugin.settings import handover
from unaddressed_tempest_plugin.settings.handover import LoginError

CONF = config.CONF
_PAUSES = 0.5, 1, 2, 4, 8  # seconds between the tries of one login
CA_OPTIONS = "--os-cacert, OS_CACERT, cacert in clouds.yaml, or [identity] ca_certificates_file"


class HandedOver(auth.KeystoneV3Credentials):
    """Stands for the login of `unaddressed-tempest run`. Its first token fills it in."""

    def is_valid(self) -> bool:
        return True


class Manager(clients.Manager):
    """Tempest's own sends the password with no certificate check, and past the proxy."""

    def __init__(self, credentials: auth.Credentials) -> None:
        if not CONF.identity.disable_ssl_certificate_validation:
            require_ca_file(CONF.identity.ca_certificates_file)
        super().__init__(credentials)
        handed = isinstance(credentials, HandedOver)
        self.auth_provider.auth_client = _FromRun() if handed else _FromKeystone(credentials)
        for client in vars(self).values():
            if isinstance(client, RestClient):
                client.raw_request = functools.partial(_noted, client.raw_request)


class _FromRun:
    """Tempest asks for a second token only when the first is refused or about to expire."""

    _asked = False

    def get_token(self, **_: object) -> handover.Token:
        renew, self._asked = self._asked, True
        return handover.token(renew)


class _FromKeystone:
    def __init__(self, credentials: auth.Credentials) -> None:
        self._client = clients.get_auth_provider(credentials).auth_client  # with the options
        self._what = f"the login of {credentials.username or credentials.user_id}"

    def get_token(self, **login: object) -> Any:
        pauses = iter(_PAUSES)
        while True:
            api.counts["api_calls"] += 1
            try:
                return self._client.get_token(**login)
            except exceptions.Unauthorized:
                fix = "check its password, project and domain"
                raise LoginError(f"Keystone refuses {self._what}", fix) from None
            except urllib3.exceptions.HTTPError as error:
                problem = f"got no answer: {getattr(error, 'reason', error)}"
                if "certificate" in str(error).lower():
                    trusted = CONF.identity.ca_certificates_file or "this system's CAs"
                    raise LoginError(
                        f"Keystone's certificate does not verify with {trusted}, so the login "
                        f"was not sent and {problem}",
                        f"name the cloud's CA in {CA_OPTIONS}",
                    ) from None
            except exceptions.IdentityError as error:
                problem = f"failed: {' '.join(str(error).split())}"
            except (ValueError, LookupError, TypeError):  # such as a balancer's page
                problem = "got an answer that is not Keystone's"
            problem = words.without_logins(f"{self._what} at {self._client.auth_url} {problem}")
            if not (pause := next(pauses, None)):
                raise LoginError(problem)
            api.note_retry(problem)
            time.sleep(pause)


def require_ca_file(path: str | None) -> None:
    try:
        if path:
            ssl.create_default_context(cafile=path)
    except OSError as error:
        why = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        problem = f"the CA file {path} cannot be used: {why}"
        raise LoginError(problem, f"correct {CA_OPTIONS}") from None


def _noted(send: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Counts the request, and takes the date from its answer."""
    api.counts["api_calls"] += 1
    answer, body = send(*args, **kwargs)
    marks.set_clock(getattr(answer, "headers", answer).get("date"))
    return answer, body
