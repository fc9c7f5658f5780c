# SPDX-License-Identifier: Apache-2.0
"""How a test class logs in, against a TLS server on loopback that notes each request."""

import contextlib
import email.utils
import http.server
import json
import os
import socket
import socketserver
import ssl
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme

from unaddressed_tempest_plugin import causes, hook
from unaddressed_tempest_plugin.cloud import marks
from unaddressed_tools import worker

CLOUD_TIME = 1_500_000_000
DYNAMIC = "admin_username = admin\nadmin_password = s3cret\nadmin_project_name = admin"
ONE_LOGIN = "use_dynamic_credentials = false"
FROM_FILE = f"{ONE_LOGIN}\ntest_accounts_file = accounts.yaml"
ACCOUNT = (
    "- {username: u, project_name: p, password: s3cret, roles: [member], resources: {network: n}}"
)
CONF = """
[DEFAULT]
debug = true
log_file = tempest.log
[oslo_concurrency]
lock_path = locks
[auth]
{auth}
[identity]
uri_v3 = {url}/v3
{identity}
[service-clients]
{clients}
"""


def token_body(url, role="member"):
    domain = {"id": "default", "name": "Default"}
    endpoints = [{"interface": "public", "region": "RegionOne", "url": url}]
    return {
        "expires_at": "2999-01-01T00:00:00Z",
        "user": {"id": "user-id", "name": "u", "domain": domain},
        "project": {"id": "project-id", "name": "p", "domain": domain},
        "roles": [{"name": role}],
        "catalog": [{"type": kind, "endpoints": endpoints} for kind in ("identity", "network")],
    }


class Api(http.server.BaseHTTPRequestHandler):
    def answer(self):
        server, path = self.server, urlsplit(self.path).path
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        server.seen.append((self.command, path, sent))
        kind, number = path.split("/")[2], len(server.seen)
        if server.pages:
            status, body = server.pages.pop(0)
        elif server.mishaps.get((self.command, kind)):
            status, body = server.mishaps[self.command, kind].pop(0)
        elif self.command == "POST" and len(server.made.get(kind, ())) >= server.quotas.get(
            kind, 99
        ):
            status, body = 409, '{"NeutronError": {"type": "OverQuota"}}'
        elif kind == "auth":
            status, body = 201, json.dumps({"token": token_body(server.url)})
        elif self.command == "POST":
            made = sent[kind[:-1]] | {"id": f"{kind[:-1]}-{number}"}
            server.made.setdefault(kind, []).append(made)
            status, body = server.after_making.get(kind, (201, json.dumps({kind[:-1]: made})))
        elif self.command == "GET":
            names = parse_qs(urlsplit(self.path).query).get("name")
            found = [x for x in server.made.get(kind, []) if not names or x.get("name") in names]
            status, body = 200, json.dumps({kind.replace("-", "_"): found})
        elif self.command == "PUT" and sent:
            status, body = 200, json.dumps(sent)
        else:
            status, body = 204, ""
            if self.command == "DELETE" and server.forgets:
                server.made[kind] = [x for x in server.made[kind] if not path.endswith(x["id"])]
        self.send_response_only(status)
        self.send_header("Date", email.utils.formatdate(CLOUD_TIME, usegmt=True))
        self.send_header("Content-Type", "text/html" if "<html" in body else "application/json")
        self.send_header("X-Subject-Token", f"token-{number}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_POST = do_PUT = do_DELETE = answer


@contextlib.contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def cloud(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "right.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "wrong.pem")
    server = http.server.HTTPServer(("127.0.0.1", 0), Api)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url, server.seen, server.pages = f"https://127.0.0.1:{server.server_port}", [], []
    server.made = {"roles": [{"id": name, "name": name} for name in ("member", "admin", "extra")]}
    server.after_making = {}  # by kind, an answer in place of the one that says it was made
    server.mishaps, server.quotas, server.forgets = {}, {}, False
    with serving(server):
        yield server


@pytest.fixture
def run(cloud, tmp_path):
    def run(auth, *kinds, identity="ca_certificates_file = right.pem", clients="", env=None):
        text = CONF.format(auth=auth, url=cloud.url, identity=identity, clients=clients)
        (tmp_path / "tempest.conf").write_text(text)
        (tmp_path / "accounts.yaml").write_text(ACCOUNT)
        path = os.pathsep.join([str(Path(__file__).parents[1]), os.getenv("PYTHONPATH", "")])
        env = {"TEMPEST_CONFIG_DIR": str(tmp_path), "PYTHONPATH": path, **(env or {})}
        command = [sys.executable, "-Wignore", "-m", "tests.accounts_child", "primary", *kinds]
        said = subprocess.check_output(command, cwd=tmp_path, env=env, text=True, timeout=100)
        assert "s3cret" not in said + (tmp_path / "tempest.log").read_text()
        return json.loads(said)

    return run


@pytest.fixture
def handed(cloud):
    def get_token(refused):
        return f"{refused}t", token_body(cloud.url)

    with tempfile.TemporaryDirectory() as short, worker.serving_login(Path(short), get_token):
        yield run_in(short)


def run_in(folder):
    """The environment of a worker of `unaddressed-tempest run`."""
    with worker.hooked(folder):
        return {hook.VARIABLE: os.environ[hook.VARIABLE]}


@pytest.mark.parametrize(
    ("auth", "ca_file", "named"),
    [
        (DYNAMIC, "wrong.pem", "does not verify with wrong.pem"),
        (FROM_FILE, "", "does not verify with this system's CAs"),
        (FROM_FILE, "gone.pem", "CA file gone.pem cannot be used: No such file"),
    ],
    ids=["dynamic, another CA", "accounts file, no CA", "missing file"],
)
def test_a_server_that_is_not_trusted_gets_no_request(cloud, run, auth, ca_file, named):
    seen = run(auth, identity=f"ca_certificates_file = {ca_file}")
    assert (seen["cause"], seen["retries"], cloud.seen) == (causes.LOGIN, [], [])
    assert named in seen["error"]


def test_no_login_goes_past_the_proxy(cloud, run):
    asked = []

    class Refusing(socketserver.StreamRequestHandler):
        def handle(self):
            asked.append(self.rfile.readline().split()[0])
            self.connection.shutdown(socket.SHUT_RDWR)

    with serving(socketserver.TCPServer(("127.0.0.1", 0), Refusing)) as proxy:
        seen = run(DYNAMIC, clients=f"proxy_url = http://127.0.0.1:{proxy.server_address[1]}")
    assert (seen["cause"], set(asked), cloud.seen) == (causes.API, {b"CONNECT"}, [])


def test_a_login_outlasts_a_balancers_errors(cloud, run, tmp_path):
    cloud.pages += [(status, "<html>") for status in (502, 403, 404, 200)]
    seen = run(FROM_FILE, env=run_in(tmp_path))
    assert (len(seen["retries"]), seen["who"]) == (4, ["user-id", "project-id", "p"])
    assert len(set(seen["tokens"])) == 2
    assert not list(tmp_path.glob("locks/" + "[0-9a-f]" * 32))


def test_each_request_is_counted_with_those_for_logins_and_accounts(cloud, run):
    seen = run(DYNAMIC, identity="disable_ssl_certificate_validation = true")
    assert "error" not in seen and seen["api_calls"] == len(cloud.seen)


def test_a_password_in_keystones_url_stays_out_of_the_record(cloud, run, tmp_path):
    cloud.url = cloud.url.replace("://", "://gate:hush@")
    cloud.pages += [(502, "<html>")] * 9
    seen = run(FROM_FILE, env=run_in(tmp_path))
    assert "POST /v3/auth/tokens of the identity service gave 502" in seen["error"]
    assert seen["retries"] and "hush" not in json.dumps(seen)


def test_a_wrong_password_is_tried_once(cloud, run):
    cloud.pages.append((401, '{"error": {"code": 401, "message": "no"}}'))
    assert (run(FROM_FILE)["cause"], len(cloud.seen)) == (causes.LOGIN, 1)


def test_new_accounts_are_marked_by_the_clouds_clock_and_go_unless_kept(cloud, run, tmp_path):
    seen = run(f"{DYNAMIC}\ntempest_roles = extra", "admin")
    (kept, project), (member, admin) = cloud.made["projects"], cloud.made["users"]
    for made in kept, project, member, admin:
        assert marks.read(made["description"]).time == pytest.approx(CLOUD_TIME, abs=30)
    assert seen["who"] == [member["id"], kept["id"], kept["name"]]
    granted = {tuple(path.split("/")[5::2]) for verb, path, _ in cloud.seen if verb == "PUT"}
    extra = {(member["id"], "extra"), (admin["id"], "extra")}
    assert granted == {(member["id"], "member"), (admin["id"], "admin"), *extra}
    deleted = [path.split("/")[-1] for verb, path, _ in cloud.seen if verb == "DELETE"]
    assert deleted == [admin["id"], project["id"]]
    assert member["password"] not in (tmp_path / "tempest.log").read_text()


@pytest.mark.parametrize(("kind", "status"), [("projects", 500), ("users", 500), ("users", 403)])
def test_an_account_that_was_half_made_goes(cloud, run, kind, status):
    cloud.after_making[kind] = status, json.dumps({"error": {"code": status, "message": "no"}})
    assert run(DYNAMIC)["cause"] == causes.ACCOUNTS
    made = [each["id"] for each in cloud.made.get("users", []) + cloud.made["projects"]]
    assert [path.split("/")[-1] for verb, path, _ in cloud.seen if verb == "DELETE"] == made


def test_a_class_runs_as_the_login_that_is_handed_over(cloud, run, handed):
    seen = run(ONE_LOGIN, env=handed)
    assert (seen["who"], seen["tokens"]) == (["user-id", "project-id", "p"], ["t", "tt"])
    assert [path for _, path, _ in cloud.seen] == ["/v2.0/networks"]
    assert ("one login" in seen["no admin"], seen["second"], seen["evidence"]) == (
        True,
        False,
        False,
    )
    assert marks.read(seen["mark"]).time == pytest.approx(CLOUD_TIME, abs=30)


def test_an_admin_that_is_handed_over_makes_the_accounts(cloud, run, handed):
    seen = run("", "alt", env=handed)
    assert (seen["no admin"], seen["second"], seen["evidence"]) == (None, True, True)
    assert sum(verb == "DELETE" for verb, _, _ in cloud.seen) == 4
