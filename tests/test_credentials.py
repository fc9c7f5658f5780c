# SPDX-License-Identifier: Apache-2.0
"""Reading a clouds.yaml or OS_* variables. Nothing here logs in."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from openstack.config import loader

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import clouds_yaml, credentials

CLOUD = """\
clouds:
  demo:
    auth:
      auth_url: https://keystone.invalid/v3
      username: me
      password: s3cret
      project_name: mine
"""
APPLICATION = """\
clouds:
  demo:
    auth_type: v3applicationcredential
    auth:
      auth_url: https://keystone.invalid/v3
      application_credential_id: a
      application_credential_secret: s3cret
"""


@pytest.fixture(autouse=True)
def no_cloud_of_the_users(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("OS_", "TEMPEST_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(loader, "CONFIG_FILES", ["clouds.yaml"])
    monkeypatch.setattr(loader, "SECURE_FILES", ["secure.yaml"])


def read(text, name=None):
    Path("clouds.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
    return clouds_yaml.read(name).config["auth"]


@pytest.mark.parametrize("text", [CLOUD, "\ufeff" + CLOUD, CLOUD.replace("\n", "\r\n")])
def test_the_only_cloud_needs_no_name(text):
    assert read(text)["password"] == "s3cret"


def test_a_password_may_have_braces():
    assert read(CLOUD.replace("s3cret", "'a{b}{'"))["password"] == "a{b}{"


def test_a_file_from_horizon_takes_the_password_from_the_environment(monkeypatch):
    monkeypatch.setenv("OS_PASSWORD", "typed")
    assert read(CLOUD.replace("      password: s3cret\n", ""), "demo")["password"] == "typed"


def test_an_openrc_outranks_a_cloud_that_was_not_named(monkeypatch):
    openrc = {"AUTH_URL": "https://other.invalid", "USERNAME": "rc", "PASSWORD": "x"}
    for name, value in openrc.items():
        monkeypatch.setenv(f"OS_{name}", value)
    assert (read(CLOUD)["username"], read(CLOUD, "demo")["username"]) == ("rc", "me")


@pytest.mark.parametrize(
    ("text", "name", "said"),
    [
        (CLOUD, "dmeo", "has no cloud dmeo. Give --os-cloud one of: demo"),
        (CLOUD + CLOUD.replace("clouds:\n  demo", "  two"), None, "no cloud is named"),
        (CLOUD.replace("s3cret", "*s3cret"), None, "clouds.yaml:6: this is not valid YAML"),
        (CLOUD.removeprefix("clouds:\n"), None, "Start it with `clouds:`"),
        (CLOUD.encode("utf-16"), None, "save it as UTF-8"),
        (CLOUD.replace("auth_url", "url"), None, "auth_url"),
        (CLOUD.replace("password", "passwd"), None, "there is no password"),
        (CLOUD.replace("      username: me\n", ""), None, "username is missing"),
        (APPLICATION.replace("v3app", "v3my"), None, "plugin that is not installed"),
    ],
)
def test_what_cannot_work_is_refused_by_name(text, name, said):
    with pytest.raises(BadInput) as refusal:
        read(text, name)
    assert said in str(refusal.value)
    assert "s3cret" not in str(refusal.value)


def test_a_workspaces_tempest_conf_counts_only_if_no_cloud_is_named(monkeypatch):
    Path("etc").mkdir()
    Path("etc/tempest.conf").touch()
    assert credentials.tempest_conf(None, None) == Path("etc/tempest.conf")
    assert credentials.tempest_conf("demo", None) is None
    with pytest.raises(BadInput, match=r"--os-region-name is for a clouds.yaml"):
        credentials.connections(None, None, "east")
    monkeypatch.setenv("OS_CLOUD", "demo")
    assert credentials.tempest_conf(None, None) is None


def test_a_file_that_the_locale_cannot_read_does_not_give_way_to_another():
    Path("clouds.yaml").write_text(CLOUD)
    Path("named.yaml").write_text(f"# \u00e9\n{CLOUD}", encoding="utf-8")
    environment = {
        "OS_CLIENT_CONFIG_FILE": "named.yaml",
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
    }
    script = f"import {clouds_yaml.__name__} as clouds_yaml; clouds_yaml.read('demo')"
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert b"named.yaml is not text in this locale" in done.stderr


@pytest.mark.parametrize(
    "value", ["", "''", "null", "no", "0123", "1.10", "[a]", "{a: b}", "2024-01-01"]
)
@pytest.mark.parametrize("line", ["project_name: mine", "username: me", "password: s3cret"])
def test_a_value_that_is_empty_or_no_text_names_its_key(line, value):
    key = line.partition(":")[0]
    with pytest.raises(BadInput, match=rf"demo in clouds.yaml: {key} (has no value|is not text)"):
        read(CLOUD.replace(line, f"{key}: {value}"))


@pytest.mark.parametrize("line", ["region_name:", "cacert: yes", "interface:", "project_id: 007"])
def test_so_does_one_beside_auth(line):
    with pytest.raises(BadInput, match=f"clouds.yaml: {line.partition(':')[0]} "):
        read(f"{CLOUD}    {line}\n")


def test_other_keys_may_be_numbers_and_booleans():
    assert read(f"{CLOUD}    identity_api_version: 3\n    verify: false\n    region_name: ''\n")
