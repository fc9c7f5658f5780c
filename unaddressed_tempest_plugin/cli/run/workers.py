"""How many test classes may run at once. Each takes its accounts, and a project's quota."""

from collections.abc import Sequence

from tempest import config

from unaddressed_tempest_plugin import words
from unaddressed_tempest_plugin.cli.check import accounts, concurrency
from unaddressed_tempest_plugin.errors import BadInput

CONF = config.CONF
_DEFAULT = 3  # workers mostly wait, so this is about the load on the cloud and not about our cores


def limit(asked: int | None, allowed: int | None) -> int:
    """allowed: None where each class gets a new project."""
    if asked and allowed and asked > allowed:
        raise BadInput(
            f"--workers {asked}: the accounts allow {words.count(allowed, 'worker')}. "
            "Each worker needs free accounts in a project of its own"
        )
    return asked or min(_DEFAULT, allowed or _DEFAULT)


def allowed_by_conf(everything: bool) -> int | None:
    """Call it once `check` has accepted the accounts file."""
    if CONF.auth.use_dynamic_credentials:
        return None
    return allowed_by_accounts(accounts.configured(), accounts.admins(), everything)


def allowed_by_accounts(
    members: Sequence[accounts.Account], admins: Sequence[accounts.Account], everything: bool
) -> int:
    """everything: beyond the core tests, where a class may take a second member or an admin."""
    if len({each.credentials.project_name for each in members}) < len(members):
        return 1  # Tempest may give two workers the same project, and so the same quota
    free = concurrency.free(members)
    if everything:
        free = min(free // 2, concurrency.free(admins)) if admins else free // 2
    return max(1, free)
