"""The Clouds of a test class: the one that its tests share, and those of the test that runs."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from tempest import config

from unaddressed_tempest_plugin import interrupts
from unaddressed_tempest_plugin.cloud import api, kept
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.deletion import Deletions
from unaddressed_tempest_plugin.cloud.settings import Settings

CONF = config.CONF
T = TypeVar("T")
_UNLESS = "It is removed sooner if a later test of this run needs its quota."

# What this worker's failed tests kept: each test's id, its projects, and how to delete it all.
_kept: list[tuple[str, set[str], list[Deletions]]] = []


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
        """The oldest first: self.cloud may have ports on another account's network."""
        with contextlib.ExitStack() as stack:
            for cloud in reversed(self.own):
                stack.callback(cloud.close)

    def reset_shared(self) -> None:
        """Undo a test's changes in the shared guests. An error here fails that test."""
        if self.shared_is_sound and not interrupts.requested():
            for guest in self.shared.guests:
                guest.reset()

    def discard_unsound_shared(self) -> None:
        """The next test that needs what was shared makes it anew."""
        if not self.shared_is_sound or interrupts.requested():
            old, self._built, self.shared_is_sound = self.shared, {}, True
            self.shared = Cloud(old.clients, old.settings)
            old.close()

    def keep(self, test: str, projects: set[str]) -> str:
        """Leave all. Returns how to log in and to clean up, if there is anything to leave.

        projects: the ids of those that hold it are added here.
        """
        if not (clouds := [each for each in self if each.neutron.made or each.servers]):
            return ""
        self.shared_is_sound = False
        deletions = []
        for cloud in sorted(clouds, key=lambda each: each is self.shared):  # as they are closed
            deletions.append(cloud.neutron.deletions.forget())
        owners = {each.clients.credentials.tenant_id for each in clouds}
        projects |= owners
        _kept.append((test, owners, deletions))
        said = kept.keep(clouds, CONF.config_file[-1] if CONF.config_file else None)
        return said if CONF.auth.use_dynamic_credentials else f"{said}\n{_UNLESS}"

    @interrupts.held()
    def _delete_what_was_kept(self) -> bool:
        """That of one test in the same project. The first failure says most, so it goes last."""
        ours = {each.clients.credentials.tenant_id for each in self}
        for entry in reversed(_kept):
            test, owners, deletions = entry
            if owners & ours:
                _kept.remove(entry)
                api.note_retry(f"a quota was used up, so what {test} kept is deleted")
                with contextlib.ExitStack() as stack:
                    for each in reversed(deletions):
                        stack.callback(each.run)
                return True
        return False
