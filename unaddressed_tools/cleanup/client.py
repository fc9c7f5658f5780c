# SPDX-License-Identifier: Apache-2.0
"""One service, through the command's login, with the methods and errors of Tempest's clients.

So the tests' rules of deletion work on it.
"""

import contextlib
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openstack.exceptions
from tempest.lib import exceptions

from unaddressed_tempest_plugin.cloud.deletion import Body
from unaddressed_tempest_plugin.cloud.errors import ServerError
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import credentials

_REFUSALS = {
    400: exceptions.BadRequest,
    403: exceptions.Forbidden,
    404: exceptions.NotFound,
    409: exceptions.Conflict,
}
_NOVA = "2.13"  # shows a server's lock, and whose a server group or a key pair is


class CutShort(ServerError):
    """The service has more to list, and offers no way to it."""


@contextlib.contextmanager
def asking(what: str) -> Iterator[None]:
    """As credentials.asking, and for a Client's errors too."""
    with credentials.asking(what):
        try:
            yield
        except (exceptions.RestClientException, ServerError) as error:
            raise BadInput(f"cannot {what}: {getattr(error, 'resp_body', error)}") from None


class Client:
    """service: as the SDK's connection names it."""

    def __init__(self, connection: Any, service: str) -> None:
        self._connection, self._service = connection, service

    def send(self, method: str, path: str, body: Any = None, key: str = "", **query: Any) -> Body:
        """key: what the answer must hold. With none, it is not read."""
        version = {"microversion": _NOVA} if self._service == "compute" else {}
        proxy = getattr(self._connection, self._service)
        answer = proxy.request(path, method, json=body, params=query, raise_exc=False, **version)
        try:
            openstack.exceptions.raise_from_response(answer)
        except openstack.exceptions.HttpException as error:
            if refusal := _REFUSALS.get(answer.status_code):
                raise refusal(f"HTTP {answer.status_code} for {path}: {error.details}") from None
            raise
        with contextlib.suppress(ValueError, TypeError, KeyError):
            if not key or isinstance(answer.json()[key], list | dict):
                return answer.json() if key else {}
        raise ServerError(f"the {self._service} service's answer for {path} holds no {key!r}")

    def list(self, path: str, **query: Any) -> Iterator[Body]:
        """From every page."""
        key = path.removesuffix("/detail").rpartition("/")[2].removeprefix("os-").replace("-", "_")
        listed: list[Body] = []
        while True:
            page = self.send("GET", path, key=key, **query)
            yield from page[key]
            links = {link["rel"]: link["href"] for link in page.get(f"{key}_links", ())}
            link = links.get("next") or page.get("next") or page.get("links", {}).get("next")
            following = query | dict(parse_qsl(urlsplit(link or "").query))
            if key == "server_groups" and page[key] and page[key][0] not in listed:  # has no links
                listed += page[key]
                following["offset"] = len(listed)
            if following == query:
                if link or page.get("truncated"):
                    raise CutShort(f"the {self._service} service's list of {key} was cut short")
                return
            query = following

    def delete_resource(self, path: str) -> None:
        self.send("DELETE", path)

    def update_resource(self, path: str, body: Body) -> None:
        self.send("PUT", path, body)

    def show_server(self, id: str) -> Body:
        return self.send("GET", f"/servers/{id}", key="server")

    def delete_server(self, id: str) -> None:
        self.send("DELETE", f"/servers/{id}")

    def force_delete_server(self, id: str) -> None:
        self.send("POST", f"/servers/{id}/action", {"forceDelete": None})

    def show_volume(self, id: str) -> Body:
        return self.send("GET", f"/volumes/{id}", key="volume")

    def delete_volume(self, id: str) -> None:
        self.send("DELETE", f"/volumes/{id}")

    def create_volume_metadata(self, id: str, metadata: Body) -> None:
        self.send("POST", f"/volumes/{id}/metadata", {"metadata": metadata})
