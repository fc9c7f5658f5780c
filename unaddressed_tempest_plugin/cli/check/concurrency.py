"""Whether the accounts file holds enough free accounts for Tempest's workers."""

from collections.abc import Iterator, Sequence

from unaddressed_tempest_plugin.cli.check.accounts import Account
from unaddressed_tempest_plugin.cli.check.finding import ERROR, WARNING, Finding


def free(accounts: Sequence[Account]) -> int:
    return sum(not (account.lock and account.lock.exists()) for account in accounts)


def locks(members: Sequence[Account], admins: Sequence[Account]) -> Iterator[Finding]:
    """A lock does not name its process, so a killed run looks like one that is still going."""
    for account in (*members, *admins):
        if account.lock and account.lock.exists():
            yield Finding(
                ERROR if account in members and not free(members) else WARNING,
                f"{account.origin} is locked, by a run that is going or by one that was killed",
                "wait for that run; or, if there is none, run `unaddressed-tempest cleanup` "
                f"or delete {account.lock}",
            )


def judge(workers: int, limits: dict[str, int]) -> Iterator[Finding]:
    """limits: how many test classes can run at once, by the reason why no more can."""
    reason, limit = min(limits.items(), key=lambda pair: pair[1])
    limit = max(limit, 1)  # room for none is an error of its own
    if workers > limit:
        yield Finding(
            WARNING,
            f"`tempest run` would start {workers} workers, and {reason} has room for only "
            f"{limit} at once, so tests would fail",
            f"give `tempest run` the flag --concurrency {limit}",
            condition=f"with `tempest run --concurrency {limit}`",
        )
