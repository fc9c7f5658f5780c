# SPDX-License-Identifier: Apache-2.0
"""The workspace of `run`: what Tempest reads from it, and what stays on disk."""

import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml
from oslo_config import cfg

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools.check import conf
from unaddressed_tools.run import workspace

AWKWARD = ["a$b", "$$", r"a\$b", "end\\", "${x}", " a ", '"a"', "'a", "a #b", "a;b", "%s", "pä=ß"]


def read(*files):
    options = cfg.ConfigOpts()
    options.register_opt(cfg.StrOpt("admin_password"), "auth")
    options([], default_config_files=list(map(str, files)), default_config_dirs=[])
    return options.auth.admin_password


@pytest.mark.parametrize("password", AWKWARD)
def test_any_value_reaches_tempest_as_it_is(password, monkeypatch):
    options = {"auth.admin_password": password}
    with workspace.temporary() as space:
        space.write(options)
        assert read(space.config_file) == password
    monkeypatch.setenv("OS_AUTH__ADMIN_PASSWORD", "put back after the test")
    monkeypatch.setattr(cfg, "CONF", cfg.ConfigOpts())
    cfg.CONF([], default_config_files=[], default_config_dirs=[])
    conf.override(options)
    assert read() == password


def test_the_folder_is_private_has_room_for_a_socket_and_goes(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / ("long" * 20)))
    with workspace.temporary() as space:
        assert (space.folder.stat().st_mode & 0o777, len(bytes(space.folder)) < 97) == (0o700, True)
    assert not space.folder.exists()


def test_kill_9_ends_the_tests_and_removes_the_folder():
    script = """
import sys
from unaddressed_tools.run import workspace
with workspace.temporary() as space:
    space.watch(int(sys.argv[1]))
    print(space.folder, flush=True)
    input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(["cat"], start_new_session=True, **pipes) as tests,
        subprocess.Popen([sys.executable, "-c", script, str(tests.pid)], **pipes) as run,
    ):
        folder = Path(run.stdout.readline().strip())
        assert folder.is_dir()
        run.kill()
        assert tests.wait(60) == -signal.SIGKILL
    waiting.until("the folder to go", lambda: not folder.exists(), 60, interval=0.01)


def test_a_kept_workspace_is_the_users_alone(tmp_path):
    workspace.Workspace(tmp_path).write({"auth.use_dynamic_credentials": False}, {"password": "x"})
    accounts = yaml.safe_load((tmp_path / "etc/accounts.yaml").read_text())
    assert accounts == [{"password": "x", "roles": ["member"]}]
    assert [file.stat().st_mode & 0o777 for file in (tmp_path / "etc").iterdir()] == [0o600] * 2
    with pytest.raises(BadInput, match="new or empty folder"):
        workspace.require_empty(tmp_path)


def test_a_line_break_cannot_add_an_option(tmp_path):
    with pytest.raises(BadInput, match="line break"):
        workspace.Workspace(tmp_path).write({"unaddressed.cloud_description": "a\n[auth]"})
    assert not list(tmp_path.iterdir())
