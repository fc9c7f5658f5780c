"""How many test classes may run at once. Each takes its accounts, and a project's quota."""

from collections.abc import Sequence
from typing import Any

from tempest import config
from tempest.lib.common import preprov_creds

from unaddressed_tempest_plugin.cli import words
from unaddressed_tempest_plugin.cli.check import accounts
from unaddressed_tempest_plugin.cli.errors import BadInput

CONF = config.CONF
_DEFAULT = 3  # workers mostly wait, so this is about the load on the cloud and not about our cores


def limit(asked: int | None, allowed: int | None) -> int:
    """allowed: None where each class gets a new project."""
    if asked and allowed and asked > allowed:
        raise BadInput(
            f"--workers {asked}: the accounts allow {words.count(allowed, 'worker')}. "
            "Each worker needs accounts in a project of its own"
        )
    return asked or min(_DEFAULT, allowed or _DEFAULT)


def allowed_by_conf(everything: bool) -> int | None:
    if CONF.auth.use_dynamic_credentials:
        return None
    entries = preprov_creds.read_accounts_yaml(CONF.auth.test_accounts_file)
    return allowed_by_accounts(entries, CONF.identity.admin_role, everything)


def allowed_by_accounts(
    entries: Sequence[dict[str, Any]], admin_role: str, everything: bool
) -> int:
    """everything: beyond the core tests, where a class may take a second member or an admin."""
    members = accounts.members(list(entries), admin_role)
    projects = {each.get("project_name") or each.get("tenant_name") for each in members}
    if len(projects) < len(members):
        return 1  # Tempest may give two workers the same project, and so the same quota
    if not everything:
        return max(1, len(members))
    admins = sum(
        admin_role in (each.get("roles") or ()) or "admin" in (each.get("types") or ())
        for each in entries
    )
    pairs = len(members) // 2
    return max(1, min(pairs, admins or pairs))
