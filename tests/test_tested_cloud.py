# SPDX-License-Identifier: Apache-2.0
"""What the report is told of the cloud."""

from unittest import mock

import pytest

from unaddressed_tempest_plugin.cloud import lookup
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


@pytest.mark.parametrize(
    ("answer", "offered"),
    [("2.104", True), ("2.96", False), ("", False), (OSError, False)],
    ids=["that one", "an older one", "none", "no answer"],
)
def test_which_microversion_nova_offers(monkeypatch, answer, offered):
    monkeypatch.setattr(lookup, "_answers", {})
    clients = mock.Mock()
    listed = answer if answer is OSError else {"versions": [{"version": ""}, {"version": answer}]}
    clients.compute_versions_client.list_versions.side_effect = [listed]
    assert [tested_cloud.nova_offers(clients, "2.104") for _ in range(2)] == [offered] * 2
