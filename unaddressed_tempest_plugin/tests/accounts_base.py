"""The accounts that a test class holds, from its set-up to its end."""

from collections.abc import Sequence
from typing import Any, ClassVar

from tempest import config, test
from tempest.lib.common import fixed_network

from unaddressed_tempest_plugin.cloud import kept
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.settings import accounts, clients

CONF = config.CONF


class AccountsTest(test.BaseTestCase):
    """Replaces each way in which Tempest's base class logs in, for none checks a certificate."""

    credentials: ClassVar[tuple[str, ...]] = ("primary",)
    client_manager = clients.Manager
    credentials_provider: ClassVar[accounts.Accounts]

    @classmethod
    def setup_credentials(cls) -> None:
        dynamic = CONF.auth.use_dynamic_credentials or getattr(cls, "force_tenant_isolation", False)
        cls.credentials_provider = accounts.Accounts(cls.__name__, dynamic)
        super().setup_credentials()

    @classmethod
    def get_client_manager(
        cls,
        credential_type: str | None = None,
        roles: Sequence[str] | None = None,
        force_new: bool | None = None,
        scope: str | None = None,
    ) -> Any:
        kind = credential_type or "primary"
        if (scope or kind).startswith(("system", "domain")):
            raise accounts.AccountsError(f"{cls.__name__} may have only accounts of a project")
        account = cls.credentials_provider.get(kind, roles or (), bool(force_new))
        manager = cls.client_manager(credentials=account)
        manager.auth_provider.set_auth()  # which fills in the ids
        return manager

    @classmethod
    def get_tenant_network(cls, credentials_type: str = "primary") -> Any:
        """These accounts come with no network of their own."""
        client = cls.get_client_manager(credentials_type).networks_client
        name = CONF.compute.fixed_network_name
        return fixed_network.get_network_from_name(name, client) if name else {}

    @classmethod
    def clear_credentials(cls) -> None:
        cls.credentials_provider.release()

    def keep(self, clouds: Sequence[Cloud]) -> str:
        """Leave these, and their accounts. Returns how to log in, and how to clean up."""
        self.credentials_provider.kept.update(each.clients.credentials.tenant_id for each in clouds)
        return kept.keep(clouds, CONF.config_file[-1] if CONF.config_file else None)
