"""[unaddressed] keep_on_failure: leaves a failed test's resources, and their accounts."""

import contextlib
from collections.abc import Sequence
from typing import Any

from tempest import config
from tempest.lib.common.dynamic_creds import DynamicCredentialProvider

from unaddressed_tempest_plugin.cloud import kept
from unaddressed_tempest_plugin.cloud.cloud import Cloud

CONF = config.CONF


def keep(clouds: Sequence[Cloud]) -> str:
    """Leave these as they are. Returns the message that says how to log in and to clean up."""
    logins = [f"  {line}" for cloud in clouds for line in kept.logins(cloud)]
    owners = {cloud.clients.credentials.tenant_name for cloud in clouds}
    for cloud in clouds:
        cloud.keep()
    config_file = CONF.config_file[-1] if CONF.config_file else None
    lines = [
        f"This test's resources were kept, in project {' and '.join(sorted(map(str, owners)))}.",
        *(["To log in:", *logins] if logins else []),
        "To remove it all, once this run has ended:",
        f"  {kept.cleanup_command(config_file)}",
    ]
    return "\n".join(lines)


class Accounts:
    """Those of a test class's dynamic accounts that own something kept."""

    def __init__(self) -> None:
        self.projects: set[str] = set()
        self._provider: Any = None

    def add(self, clouds: Sequence[Cloud], provider: Any) -> None:
        if isinstance(provider, DynamicCredentialProvider):  # the others only lend accounts
            self._provider = provider
            self.projects.update(cloud.clients.credentials.tenant_id for cloud in clouds)

    def delete_the_others(self, test_class: Any) -> None:
        """Delete the accounts that own nothing kept, such as an admin, going on past any error.

        Tempest itself can only delete all of a class's accounts, or none.
        """
        provider = self._provider
        every = [getattr(test_class, f"os_{kind}").credentials for kind in test_class.credentials]
        others = [account for account in every if account.tenant_id not in self.projects]
        with contextlib.ExitStack() as steps:  # the last one added is taken first
            for project in {account.tenant_id for account in others}:
                steps.callback(provider.creds_client.delete_project, project)
                groups = provider.security_groups_admin_client
                steps.callback(provider.cleanup_default_secgroup, groups, project)
            for account in others:
                steps.callback(provider.creds_client.delete_user, account.user_id)
