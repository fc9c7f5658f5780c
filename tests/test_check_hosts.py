# SPDX-License-Identifier: Apache-2.0
"""`check` tries host_shell, and only warns."""

import pytest

from unaddressed_tempest_plugin.hosts.shell import HostShell
from unaddressed_tools.check import hosts


@pytest.mark.parametrize(
    ("user", "tools", "level", "words"),
    [
        (0, ["tcpdump", "in-container"], "ok", "reaches compute1"),
        (0, ["tcpdump"], "warning", "compute1 lacks ovs-appctl"),
        (1000, ["tcpdump", "in-container"], "warning", "its shell is not root's"),
    ],
)
def test_a_host_is_tried(tmp_path, user, tools, level, words):
    for name, says in {"id": user, **dict.fromkeys(tools, "version 1")}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\necho {says}\n")
        (tmp_path / name).chmod(0o755)
    command = ["env", f"PATH={tmp_path}:/usr/bin:/bin", "sh", "-s", "{host}"]
    [found] = hosts.findings(HostShell(command, ["in-container"]), ["compute1"], [])
    assert found.level == level
    assert words in found.text


def test_a_member_sees_no_host():
    [found] = hosts.findings(HostShell(["false", "{host}"]), [], [])
    assert (found.level, found.fix) == ("warning", "give the tests an admin")
