# SPDX-License-Identifier: Apache-2.0
"""How many test classes can run at once. Each holds its accounts, and a part of a quota."""

from collections.abc import Iterator, Mapping, Sequence

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import words
from unaddressed_tools.check.accounts import Account
from unaddressed_tools.check.finding import ERROR, WARNING, Finding

Limits = Mapping[str, float]  # how many classes fit, by what holds no more
DEFAULT = 3  # workers mostly wait, so this is about the load on the cloud and not about our cores


def by_accounts(
    members: Sequence[Account], admins: Sequence[Account], held: Sequence[str]
) -> Limits:
    """held: the kind of each account that the classes take. All take a member; a few, more."""
    free, free_admins = (sum(not each.is_locked for each in kind) for kind in (members, admins))
    limits = {"the accounts file": max(free - held.count("alt"), free // 2)}
    if free_admins < held.count("admin"):
        limits["the number of admins in the accounts file"] = free_admins
    return limits


def tightest(limits: Limits, wanted: int) -> tuple[str, int]:
    """The reason, and how many of these workers fit. Room for none is an error of its own."""
    reason, limit = min(limits.items(), key=lambda pair: pair[1], default=("", wanted))
    return reason, int(min(wanted, max(limit, 1)))


def choose(asked: int | None, limits: Limits) -> int:
    reason, limit = tightest(limits, asked or DEFAULT)
    if asked and asked > limit:
        raise BadInput(f"--workers {asked}: {reason} has room for {words.count(limit, 'worker')}")
    return limit


def findings(workers: int, limits: Limits) -> Iterator[Finding]:
    reason, limit = tightest(limits, workers)
    if workers > limit:
        yield Finding(
            WARNING,
            f"`tempest run` would start {workers} workers, and {reason} has room for only "
            f"{limit} at once, so tests would fail",
            f"give `tempest run` the flag --concurrency {limit}",
            condition=f"with `tempest run --concurrency {limit}`",
        )


def locks(members: Sequence[Account], admins: Sequence[Account]) -> Iterator[Finding]:
    """A lock does not name its process, so a killed run looks like one that is still going."""
    for account in (*members, *admins):
        if account.is_locked:
            yield Finding(
                ERROR if account in members and all(m.is_locked for m in members) else WARNING,
                f"{account.origin} is locked, by a run that is going or by one that was killed",
                "wait for that run; or, if there is none, run `unaddressed-tempest cleanup` "
                f"or delete {account.lock}",
            )
