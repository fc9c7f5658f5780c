# SPDX-License-Identifier: Apache-2.0
"""Attaches to an error a way to repeat what failed, with addressed ports: its control."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

from tempest.lib import exceptions

from unaddressed_tempest_plugin import claims, waiting
from unaddressed_tempest_plugin.cloud.errors import ServerError

Swap = Callable[[str], str]  # from a port's or a network's id to the one to use in its place


def unchanged(id: str) -> str:
    return id


def swapped(request: Any, swap: Swap) -> Any:
    """A part of a request, with each id in it swapped."""
    if isinstance(request, dict):
        return {name: swapped(value, swap) for name, value in request.items()}
    if isinstance(request, list):
        return [swapped(each, swap) for each in request]
    return swap(request) if isinstance(request, str) else request


@dataclass(frozen=True)
class RetryWithAddressedPorts:
    """ids: of the unaddressed ports involved, or of the network on which one was to be made.

    repeat: does again what failed, with each id swapped, and deletes any server that it boots.
    """

    ids: Collection[str]
    repeat: Callable[[Swap], object]
    about: Collection[str] | None = None  # the only claims that it could disprove
    held: Collection[str] = ()  # a failed server's ports, for which each try needs new ones

    @property
    def unaffected_claims(self) -> Collection[str]:
        return claims.CLAIMS.keys() - self.about if self.about else ()

    @contextlib.contextmanager
    def on_failure(self) -> Iterator[None]:
        """The error keeps its type, since a test may be expecting it."""
        try:
            yield
        except (exceptions.RestClientException, ServerError, waiting.Timeout) as error:
            if self.ids:
                vars(error)["retry"] = self
            raise


def retry_of(error: BaseException) -> RetryWithAddressedPorts | None:
    found = vars(error).get("retry")
    return found if isinstance(found, RetryWithAddressedPorts) else None
