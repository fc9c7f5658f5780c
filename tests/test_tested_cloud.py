"""What the report is told of the cloud."""

from unittest import mock

import pytest

from unaddressed_tempest_plugin.settings import accounts, tested_cloud

UP, OFF = {"state": "up", "status": "enabled"}, {"state": "up", "status": "disabled"}


@pytest.mark.parametrize(
    ("answer", "one"),
    [
        ({"services": [UP, OFF]}, True),
        ({"services": [UP, UP]}, False),
        (OSError, False),
        (None, False),
    ],
    ids=["one works", "two work", "no answer", "no admin"],
)
def test_only_an_admin_can_tell_that_there_is_one_host(monkeypatch, answer, one):
    admin = mock.Mock()
    admin.services_client.list_services.side_effect = [answer]
    monkeypatch.setattr(accounts, "admin", lambda: admin if answer else None)
    assert tested_cloud.has_one_host.__wrapped__() is one
