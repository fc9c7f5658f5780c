"""Remembers, in each process, a failure to log in that every later test would meet too."""

from collections.abc import Iterable, Sequence

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.cloud.settings import Image
from unaddressed_tempest_plugin.guest import ssh

_worked: set[tuple[str, str]] = set()  # each image and user
_failed: dict[tuple[str, str], causes.Stopped] = {}


def note(logins: Sequence[tuple[Image, BaseException | None]], guests: int) -> None:
    """logins: how each of one boot's ended. guests: with those behind a gateway that failed."""
    all_timed_out = guests > 1 and all(isinstance(end, ssh.TimedOut) for _, end in logins)
    for image, end in logins:
        if end is None:
            _worked.add((image.id, image.user))
        elif isinstance(end, ssh.Refused | ssh.NoSudo) or (
            all_timed_out and isinstance(end, ssh.TimedOut)
        ):
            _failed.setdefault((image.id, image.user), end)


def fail_fast_if_ssh_failed_before(images: Iterable[Image]) -> None:
    for key in ((image.id, image.user) for image in images):
        if key in _failed and key not in _worked:
            raise causes.Stopped(
                f"No server was booted, since SSH failed before: {_failed[key]}",
                _failed[key].cause,
            )
