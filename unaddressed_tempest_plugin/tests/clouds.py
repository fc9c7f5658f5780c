# SPDX-License-Identifier: Apache-2.0
"""The Clouds of a test class: the one that its tests share, and those of the test that runs."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from tempest import config

from unaddressed_tempest_plugin import interrupts
from unaddressed_tempest_plugin.cloud import api, kept
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.settings import Settings

CONF = config.CONF
T = TypeVar("T")

_kept: dict[str, list[Cloud]] = {}  # by this worker's failed tests, under their names


class Clouds:
    """clients: those of the class's primary account."""

    def __init__(self, clients: Any, settings: Settings) -> None:
        self.shared, self.shared_is_sound = Cloud(clients, settings), True
        self.own: list[Cloud] = []
        self._built: dict[Callable[[Cloud], Any], Any] = {}
        api.make_room = self._delete_what_was_kept

    def __iter__(self) -> Iterator[Cloud]:
        return iter([self.shared, *self.own])

    def build_once(self, build: Callable[[Cloud], T]) -> T:
        if build not in self._built:
            try:
                self._built[build] = build(self.shared)
            except BaseException:  # a skip too
                self.shared_is_sound = False
                raise
        return self._built[build]

    def close_own(self) -> None:
        _close(self.own)

    def reset_shared(self) -> None:
        """Undo a test's changes in the shared guests. An error here fails that test."""
        if self.shared_is_sound and not interrupts.requested():
            for guest in self.shared.guests:
                guest.reset()

    def discard_unsound_shared(self) -> None:
        """The next test that needs what was shared makes it anew."""
        if not self.shared_is_sound or interrupts.requested():
            self._replace_shared().close()

    def keep(self, test: str, projects: set[str]) -> str:
        """Leave all. Returns how to log in and to clean up, if there is anything to leave.

        projects: the ids of those that hold it are added here.
        """
        clouds = [each for each in (*self.own, self.shared) if each.neutron.made or each.servers]
        if not clouds:
            return ""
        self.own = [each for each in self.own if each not in clouds]
        if self.shared in clouds:
            self._replace_shared()
        _kept[test] = clouds
        projects |= _projects(clouds)
        ways_in = [f"  {line}" for cloud in clouds for line in kept.logins(cloud)]
        owners = sorted({str(cloud.clients.credentials.tenant_name) for cloud in clouds})
        for cloud in clouds:
            cloud.keep()
        lines = [
            f"This test's resources were kept, in project {' and '.join(owners)}.",
            *(["To log in:", *ways_in] if ways_in else []),
            "To remove it all, once this run has ended:",
            f"  {kept.cleanup_command(CONF.config_file[-1] if CONF.config_file else None)}",
        ]
        if not CONF.auth.use_dynamic_credentials:
            lines.append("It is removed sooner if a later test of this run needs its quota.")
        return "\n".join(lines)

    def _replace_shared(self) -> Cloud:
        """Returns the old one."""
        old, self._built, self.shared_is_sound = self.shared, {}, True
        self.shared = Cloud(old.clients, old.settings)
        return old

    def _delete_what_was_kept(self) -> bool:
        """That of one test in the same project. The first failure says most, so it goes last."""
        for test in reversed(_kept):
            if _projects(_kept[test]) & _projects(self):
                api.note_retry(f"a quota was used up, so what {test} kept is deleted")
                _close(_kept.pop(test))
                return True
        return False


def _projects(clouds: Iterable[Cloud]) -> set[str]:
    return {each.clients.credentials.tenant_id for each in clouds}


@interrupts.held()
def _close(clouds: list[Cloud]) -> None:
    """In this order, past any error: self.cloud may have ports on a later one's network."""
    with contextlib.ExitStack() as stack:
        for cloud in reversed(clouds):
            stack.callback(cloud.close)
