# SPDX-License-Identifier: Apache-2.0
"""Logging in over TLS: whom the secret reaches, what is retried, and what the tests are handed."""

import functools
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from tests import canned_server
from tests.test_credentials import no_cloud_of_the_users  # noqa: F401
from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import credentials, worker
from unaddressed_tools.facts import Facts
from unaddressed_tools.main import main
from unaddressed_tools.run import identity, workspace

APPLICATION = "application_credential_id: a, application_credential_secret: s3cret"
LOGIN, VERSIONS, FLAVORS = "/v3/auth/tokens", "/compute", "/compute/flavors/detail"


@pytest.fixture
def server(tmp_path, monkeypatch, pauses):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    canned_server.certificate(tmp_path, "wrong")
    with canned_server.serving(canned_server.certificate(tmp_path, "right")) as server:
        link = {"rel": "self", "href": server.url + VERSIONS}
        version = {"id": "v2.1", "status": "CURRENT", "links": [link]}
        server.answers[VERSIONS] = {"version": version | {"version": "2.96", "min_version": "2.1"}}
        server.answers[FLAVORS] = {"flavors": [{"id": "1", "name": "nano", "ram": 256, "disk": 1}]}
        clouds_yaml(server)
        yield server


def clouds_yaml(server, auth=APPLICATION, more="cacert: right.pem"):
    cloud = f"{{auth: {{auth_url: '{server.url}', {auth}}}, {more}}}"
    Path("clouds.yaml").write_text(f"clouds:\n  demo: {cloud}\n")


def connect(cacert=None):
    return credentials.connections("demo", None, None, cacert)[0]


def with_tempest_conf(server, command, more, *flags):
    Path("tempest.conf").write_text(
        "[auth]\nadmin_username = a\nadmin_project_name = a\nadmin_password = s3cret\n"
        f"[identity]\nuri_v3 = {server.url}/v3\n{more}\n"
    )
    words = [sys.executable, "-m", "unaddressed_tools", command, *flags]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run(
        [*words, "--config-file", "tempest.conf"], env=environment, capture_output=True, text=True
    )
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize("auth", [APPLICATION, "token: s3cret, project_id: p"])
def test_the_tests_get_tokens_and_the_same_trust(server, auth):
    clouds_yaml(server, auth)
    connection = connect()
    options = identity.endpoints(connection)
    assert options["identity.ca_certificates_file"] == os.path.abspath("right.pem")
    assert (options["identity.uri_v3"], options["network.region"]) == (f"{server.url}/v3", "east")
    tokens = functools.partial(identity.token, connection)
    with workspace.temporary() as space, worker.serving_login(space.folder, tokens):
        new_login = worker.RunHook(str(space.folder)).login
        first, body = (login := new_login()).get_token()
        assert (new_login().get_token()[0], body["project"]["name"]) == (first, "mine")
        second, _ = login.get_token()
        assert first != second == tokens(first)[0]  # another worker's renewal costs no login
        server.mishaps[LOGIN] = [401]
        with pytest.raises(causes.Stopped, match="renew the login") as failure:
            login.get_token()
        assert (failure.value.cause, new_login().get_token()[0]) == (causes.LOGIN, second)
    with pytest.raises(causes.Stopped, match="no longer"):
        login.get_token()


@pytest.mark.parametrize("command", ["run", "cleanup"])
@pytest.mark.parametrize("more", ["cacert: wrong.pem", "region_name: east"])
def test_a_wrong_certificate_gets_no_secret(server, command, more, capsys):
    clouds_yaml(server, more=more)
    assert (main([command, "--os-cloud", "demo"]), server.seen) == (2, [])
    assert "certificate is not trusted" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "more", "code"),
    [("check", "", 1), ("run", "ca_certificates_file = wrong.pem", 2), ("cleanup", "", 2)],
)
def test_nor_does_it_from_a_tempest_conf(server, command, more, code):
    found, said = with_tempest_conf(server, command, more)
    assert (found, server.seen) == (code, [])
    assert "certificate is not trusted" in said


def test_nothing_goes_past_proxy_url(server):
    with canned_server.serving() as proxy:
        more = f"ca_certificates_file = right.pem\n[service-clients]\nproxy_url = {proxy.url}"
        assert with_tempest_conf(server, "check", more)[0] == 1
    assert server.seen == []
    assert proxy.seen[0].startswith(f"CONNECT 127.0.0.1:{server.server_port}")


def test_a_flag_outranks_a_tempest_conf(server):
    with_tempest_conf(server, "run", "ca_certificates_file = wrong.pem", "--os-cacert", "right.pem")
    assert server.seen[0].startswith(f"POST {LOGIN}")


def test_the_flag_outranks_the_variable_and_that_the_file(server, monkeypatch):
    clouds_yaml(server, more="cacert: wrong.pem")
    monkeypatch.setenv("OS_CACERT", "right.pem")
    assert connect().session.verify == "right.pem"
    with pytest.raises(BadInput, match=r"CA file gone.pem cannot be used: No such file"):
        connect(Path("gone.pem"))
    with pytest.raises(BadInput, match="holds no PEM certificate"):
        connect(Path("clouds.yaml"))


def test_write_config_needs_a_password(server, capsys):
    assert main(["run", "--os-cloud", "demo", "--write-config", "new"]) == 2
    assert "needs a password login" in capsys.readouterr().err
    assert (server.seen, os.path.exists("new")) == ([], False)


@pytest.mark.parametrize("mishap", [500, 502, 503, 504, 429, 403, 404, 408, canned_server.DROP])
def test_one_mishap_in_each_phase_is_survived(server, mishap, capsys):
    server.mishaps = {path: [mishap] for path in (LOGIN, VERSIONS, FLAVORS)}
    facts = Facts(connect())
    assert (facts.microversion(), facts.flavors()[0].ram) == ("2.96", 256)
    assert capsys.readouterr().err.count("retrying") == 3


@pytest.mark.parametrize("mishap", [503, 404])
def test_a_lasting_one_names_the_service(server, mishap):
    server.mishaps["/compute/os-availability-zone"] = [mishap] * 9
    with pytest.raises(BadInput, match=rf"compute service: .*{mishap}"):
        Facts(connect()).zones()
    tries = 9 - len(server.mishaps["/compute/os-availability-zone"])
    assert tries in (4, 8)  # the oldest openstacksdk itself asks twice after a lost connection


def test_an_upload_that_is_sent_again_is_whole(server):
    server.answers["/compute/file"], server.mishaps["/compute/file"] = {}, [503]
    with open("clouds.yaml", "rb") as data:
        connect().session.post(f"{server.url}/compute/file", data=data)
    assert server.seen[-2:] == [f"POST /compute/file {Path('clouds.yaml').read_text()}"] * 2


def test_a_balancers_404_is_no_deletion_and_the_services_own_is_not_retried(server):
    nova = connect().compute
    server.mishaps["/compute/servers/1"] = [404]
    nova.delete_server("1")
    assert sum(each.startswith("DELETE") for each in server.seen) == 2
    server.mishaps["/compute/servers/1"] = [404] * 99
    with pytest.raises(BadInput, match="balancer"), credentials.asking("delete"):
        nova.delete_server("1")


@pytest.mark.parametrize("command", ["run", "cleanup"])
def test_a_failed_login_does_not_show_a_password_in_the_url(server, command, capsys):
    server.url = server.url.replace("://", "://gate:s3@cret@")
    clouds_yaml(server, more="cacert: wrong.pem")
    assert main([command, "--os-cloud", "demo"]) == 2
    said = capsys.readouterr().err
    assert f"at https://127.0.0.1:{server.server_port}" in said
    assert "cret" not in said


def test_nor_does_tempests_configuration(server):
    plain, server.url = server.url, server.url.replace("://", "://gate:s3cret@")
    clouds_yaml(server)
    assert identity.endpoints(connect())["identity.uri_v3"] == f"{plain}/v3"


def test_nor_does_the_line_that_names_the_cloud(server, capsys):
    server.url = server.url.replace("://", "://gate:s3cret@")
    clouds_yaml(server)
    assert main(["run", "--os-cloud", "demo"]) == 2  # it has no images
    said = "".join(capsys.readouterr())
    assert f"https://127.0.0.1:{server.server_port}/v3, east" in said
    assert "s3cret" not in said


@pytest.mark.parametrize("mishap", [canned_server.DROP, 500])
@pytest.mark.parametrize("path", [VERSIONS, "/compute/servers/detail"])
def test_cleanup_names_the_service_that_fails(server, path, mishap, capsys):
    server.answers["/network"] = {"versions": []}
    server.answers["/network/v2.0/extensions"] = {"extensions": []}
    server.mishaps[path] = [mishap] * 99
    assert main(["cleanup", "--os-cloud", "demo"]) == 2
    assert "cannot list what is in the cloud (compute service): " in capsys.readouterr().err


@pytest.mark.parametrize(
    ("service", "kind", "ask"),
    [
        ("network", "network", lambda sdk: list(sdk.network.ports())),
        ("network", "network", lambda sdk: sdk.network.delete_port("id")),
        ("image", "image", lambda sdk: list(sdk.image.images())),
        ("identity", "identity", lambda sdk: list(sdk.identity.projects())),
        ("volume", "volumev3", lambda sdk: sdk.block_storage.get_volume("id")),
    ],
)
@pytest.mark.parametrize("overridden", [False, True])
def test_an_error_names_its_service(server, service, kind, ask, overridden):
    url = f"{server.url}/{kind}/{'v3' if service in ('identity', 'volume') else 'v2'}"
    endpoint = {"interface": "public", "region": "east", "url": url}
    server.answers[LOGIN]["token"]["catalog"] = [{"type": kind, "endpoints": [endpoint]}]
    if overridden:
        clouds_yaml(server, more=f"cacert: right.pem, {service}_endpoint_override: '{url}'")
    sdk = connect()
    server.mishaps = mock.MagicMock()  # for every path
    server.mishaps.__getitem__().pop.return_value = 500
    with pytest.raises(BadInput, match=rf"ask \({service} service\): "), credentials.asking("ask"):
        ask(sdk)


def test_a_bug_of_ours_is_not_blamed_on_the_cloud(server):
    sdk = connect()
    with pytest.raises(AttributeError), credentials.asking("ask"):
        sdk.compute.no_such_call()


def test_a_failed_renewal_is_the_identity_services(server):
    sdk = connect()
    nova = sdk.compute
    sdk.session.invalidate()
    server.mishaps[LOGIN] = [500] * 99
    with pytest.raises(BadInput, match="identity service"), credentials.asking("ask"):
        list(nova.flavors())
