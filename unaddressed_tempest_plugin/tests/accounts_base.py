"""The accounts that a test class holds, from its set-up to its end."""

from collections.abc import Sequence
from typing import ClassVar

from tempest import test

from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.settings import keeping


class AccountsTest(test.BaseTestCase):
    credentials: ClassVar[tuple[str, ...]] = ("primary",)
    _kept_accounts: ClassVar[keeping.Accounts]

    @classmethod
    def setup_credentials(cls) -> None:
        cls._kept_accounts = keeping.Accounts()
        cls.set_network_resources()  # none: each test makes its own
        super().setup_credentials()

    @classmethod
    def clear_credentials(cls) -> None:
        if cls._kept_accounts.projects:
            cls._kept_accounts.delete_the_others(cls)
        else:
            super().clear_credentials()

    def keep(self, clouds: Sequence[Cloud]) -> str:
        """Leave these, and their accounts. Returns how to log in, and how to clean up."""
        self._kept_accounts.add(clouds, self.credentials_provider)
        return keeping.keep(clouds)
