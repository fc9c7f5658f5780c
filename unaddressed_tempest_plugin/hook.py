# SPDX-License-Identifier: Apache-2.0
"""The one way from `unaddressed-tempest run` into a Tempest worker.

The variable holds `MODULE:CLASS:ARGUMENT`, and names a subclass of Hook.
"""

import functools
import os
import pkgutil
from collections.abc import Callable
from typing import Any

VARIABLE = "UNADDRESSED_HOOK"


class Hook:
    """What applies under plain `tempest run`."""

    tolerates_errors = False  # whether an error of the cloud's may pass, if the next try works

    def cleanup_flags(self) -> list[str] | None:
        """Those that name the cloud to `unaddressed-tempest cleanup`. None for tempest.conf."""

    def login(self) -> Any:
        """Credentials in place of tempest.conf's, with a `get_token` of their own. Or None."""

    def add_retries(self, client: Any, send: Callable[..., Any]) -> Callable[..., Any]:
        """send: sends a request of this Tempest client once. It is called as urllib3's urlopen."""
        return send

    def show_progress(self, phase: Any) -> None:
        """phase: what this worker now does, as a phases.Phase."""


def current() -> Hook:
    return _load(os.getenv(VARIABLE, ""))


@functools.cache
def _load(value: str) -> Hook:
    if not value:
        return Hook()
    module, name, argument = value.split(":", 2)
    return pkgutil.resolve_name(f"{module}:{name}")(argument)
