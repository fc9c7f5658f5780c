# SPDX-License-Identifier: Apache-2.0
"""`unaddressed-tempest check` on files as people write them, with no cloud to answer."""

import os
import re
import socket
import subprocess
import sys

import pytest

ADMIN = "[auth]\nadmin_username = a\nadmin_project_name = a\nadmin_password = "
ACCOUNTS = """
[auth]
use_dynamic_credentials = false
test_accounts_file = accounts.yaml
[service_available]
neutron = true
[oslo_concurrency]
lock_path = locks
"""
MEMBER = "- username: u\n  password: s3cret\n  project_name: p\n  roles: [member]\n"


@pytest.fixture
def check(tmp_path):
    """Gives the exit code and the output, which never holds a secret or a traceback."""

    def run(conf, accounts=MEMBER, flags=()):
        (tmp_path / "accounts.yaml").write_text(accounts)
        with socket.socket() as deaf:  # ours, and not listening
            deaf.bind(("127.0.0.1", 0))
            if conf:
                uri = f"http://127.0.0.1:{deaf.getsockname()[1]}/v3"
                (tmp_path / "tempest.conf").write_text(f"{conf}\n[identity]\nuri_v3 = {uri}\n")
            before = set(os.listdir(tmp_path))
            command = [sys.executable, "-m", "unaddressed_tools", "check"]
            done = subprocess.run(
                [*command, "--config-file", "tempest.conf", *flags],
                cwd=tmp_path,
                capture_output=True,
                text=True,
            )
        output = " ".join((done.stdout + done.stderr).split())
        assert "s3cret" not in output
        assert "Traceback" not in output
        assert set(os.listdir(tmp_path)) == before
        return done.returncode, output

    return run


@pytest.mark.parametrize(
    ("conf", "said"),
    [
        (None, "--config-file"),
        ("[auth]\nadmin_password s3cret", "tempest.conf:2:"),
        ("admin_password = s3cret", "Section must be started"),
        ("\ufeff[auth]", "byte order mark"),
        ("[auth]\nuse_dynamic_credentials = no\n admin_password = s3cret", "remove the indent"),
        (f"{ADMIN}x$s3cret", "tempest.conf: [auth] admin_password has a $"),
        ("[unaddressed]\nconnectivity = l4", "tempest.conf: [unaddressed] connectivity is 'l4'"),
        ("[compute]\nmax_microversion = None", "tempest.conf: [compute] max_microversion"),
        ("[compute]\nbuild_timeout = 5m", "tempest.conf: Value for option build_timeout"),
        ("[DEFAULT]\ndebug = ture", "argument --debug"),
    ],
)
def test_an_unreadable_file_gives_2(check, conf, said):
    code, output = check(conf)
    assert code == 2
    assert said in output


def test_every_typo_is_named(check):
    conf = f"""[unadressed]
connectivity = l2
[Unaddressed]
forwarder_image =
availability_zone = east  # ours
net1_cidr = 224.0.0.0/24
image_ssh_user = tiny
[network_feature_enabled]
ipv6 = false
[compute]
max_hosts = 3
flavor_ref = 1
flavor_ref = 2
[load_balancer]
availability_zone = west
[DEFAULT]
log_file = x.log
{ADMIN}s3cret"""
    code, output = check(conf)
    wanted = [
        "ERROR nothing reads the section [unadressed] fix: did you mean [unaddressed]?",
        "ERROR [unaddressed] has no option forwarder_image fix: did you mean forwarder_image_ref?",
        "ERROR in [unaddressed] availability_zone, what looks like a comment",
        "ERROR [unaddressed] net1_cidr (224.0.0.0/24)",
        "[unaddressed] has no option image_ssh_user fix: move it to [validation]",
        "warning nothing reads the section [network_feature_enabled]",
        "ERROR [compute] has no option max_hosts fix: move it to [unaddressed]",
        "warning [compute] flavor_ref is set again",
        "to the identity service at",
    ]
    assert code == 1
    assert [words for words in wanted if words not in output] == []
    assert "load_balancer" not in output


@pytest.mark.parametrize(
    ("accounts", "said"),
    [
        ("- password: *s3cret", "accounts.yaml:1: this is not valid YAML"),
        ("password: s3cret", "accounts.yaml is not a YAML list of accounts"),
        (MEMBER.replace("[member]", "member"), "write `roles: [member]`"),
        (MEMBER.replace("username", "user_name"), "did you mean username?"),
        (MEMBER.replace("s3cret", "0123"), "does not read its password as text"),
        ("- application_credential_secret: s3cret", "is an application credential"),
    ],
)
def test_a_fault_in_the_accounts_file_does_not_hide_the_skips(check, accounts, said):
    code, output = check(ACCOUNTS, accounts)
    assert code == 1
    assert said in output
    assert "will skip" in output


def test_the_lock_that_tempest_leaves_is_found(check, tmp_path):
    from tempest.lib.common.preprov_creds import PreProvisionedCredentialProvider

    (tmp_path / "accounts.yaml").write_text(MEMBER)
    provider = PreProvisionedCredentialProvider("v3", str(tmp_path / "accounts.yaml"), "locks")
    (digest,) = provider.hash_dict["creds"]
    (tmp_path / "locks").mkdir()
    (tmp_path / "locks" / digest).write_text("NatTest")
    _, output = check(ACCOUNTS)
    assert "ERROR account 1 in accounts.yaml is locked" in output
    assert f"delete locks/{digest}" in output


def test_a_quoted_value_has_no_comment(check):
    assert "comment" not in check(f'{ADMIN}"s3cret #1"')[1]


def test_core_leaves_out_the_other_tests_skips(check):
    _, output = check(ACCOUNTS, flags=["--core"])
    assert "will skip" not in output
    assert re.search(r"lets ([1-9]) of \1 tests run", output)
