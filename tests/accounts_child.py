# SPDX-License-Identifier: Apache-2.0
"""A test class on the real base class. test_accounts.py runs it in a child process."""

import json
import sys
from types import SimpleNamespace

from unaddressed_tempest_plugin import causes, retrying
from unaddressed_tempest_plugin.cloud import api, marks
from unaddressed_tempest_plugin.settings import accounts
from unaddressed_tempest_plugin.tests import base, needs


class Sample(base.Test):
    @classmethod
    def resource_setup(cls):
        """It needs only its accounts."""

    def runTest(self):
        """Returns what it saw."""
        manager = self.os_primary
        manager.networks_client.list_networks()
        tokens = [manager.auth_provider.get_token()]
        manager.auth_provider.clear_auth()
        tokens.append(manager.auth_provider.get_token())
        if "admin" in self.credentials:
            self.credentials_provider.kept.add(manager.credentials.tenant_id)
        who = manager.credentials
        return {
            "who": [who.user_id, who.project_id, who.tenant_name],
            "tokens": tokens,
            "mark": marks.new(),
            "no admin": needs.admin(),
            "second": accounts.has_second(),
            "evidence": bool(accounts.admin()),
        }


if __name__ == "__main__":
    pauses = []
    retrying.time = SimpleNamespace(sleep=pauses.append, monotonic=lambda: sum(pauses))
    needs.unmet = lambda _: None
    Sample.credentials = sys.argv[1:]
    try:
        Sample.setUpClass()
        seen = Sample().runTest()
        Sample.tearDownClass()
    except causes.Stopped as error:
        seen = {"cause": error.cause, "error": str(error)}
    print(json.dumps({**seen, "retries": api.retries, **api.counts}))
