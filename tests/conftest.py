# SPDX-License-Identifier: Apache-2.0
"""Each fixture imports what it needs, since the Zuul tests run with no Tempest."""

from types import SimpleNamespace

import pytest


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between retries, which take no time."""
    from unaddressed_tempest_plugin import retrying
    from unaddressed_tempest_plugin.cloud import api

    taken = []
    clock = SimpleNamespace(sleep=taken.append, monotonic=lambda: sum(taken))
    monkeypatch.setattr(retrying, "time", clock)
    monkeypatch.setattr(api, "retries", [])
    monkeypatch.setattr(api, "unreported", [])
    return taken


@pytest.fixture
def under_run(tmp_path):
    """As in a worker of `unaddressed-tempest run`, and not of plain `tempest run`."""
    from unaddressed_tools import worker

    with worker.hooked(tmp_path):
        yield
