# SPDX-License-Identifier: Apache-2.0
"""Tempest's real client, against a server that gives the answers that it is told to."""

import base64
import contextlib
import http.server
import json
import logging
import threading
from unittest import mock

import pytest
from tempest.lib import exceptions
from tempest.lib.common.rest_client import RestClient

from unaddressed_tempest_plugin.cloud import api
from unaddressed_tempest_plugin.settings import clients
from unaddressed_tools import retries

JSON, HTML = {"Content-Type": "application/json"}, {"Content-Type": "text/html"}
OK = 200, JSON, b"{}"
GONE = 404, JSON, b'{"NeutronError": {"type": "PortNotFound", "message": "gone"}}'
NO_SERVER = (
    404,
    JSON,
    b'{"itemNotFound": {"code": 404, "message": "Instance 0123456789ab is gone"}}',
)
FAULT = 500, {**JSON, api.REQUEST_ID: "req-1"}, b'{"computeFault": {"message": "oops"}}'


def page(status, **headers):
    return status, {**HTML, **headers}, b"<html>sorry</html>"


@contextlib.contextmanager
def client_of(*answers):
    """The last answer is given for ever."""
    left = list(answers)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = left.pop(0) if left[1:] else left[0]
            if not status:
                return  # the connection is lost
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_PUT = do_DELETE = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        auth, base = mock.Mock(), f"http://127.0.0.1:{server.server_port}"
        auth.get_token.return_value = "new"
        auth.auth_request.side_effect = lambda _, url, headers, *__: (base + url, headers, None)
        try:
            yield clients.guard(RestClient(auth, "network", "one"))
        finally:
            server.shutdown()


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
@pytest.mark.parametrize(
    "first",
    [
        *map(page, (403, 404, 408, 500, 502, 503, 504)),
        FAULT,
        (404, JSON, b'{"message": "no route"}'),
        (404, JSON, b'{"code": 404, "message": "Not Found"}'),
        (404, JSON, b'{"code": 404, "message": "Not Found", "request_id": "0123456789abcdef"}'),
        (404, JSON, b'{"type": "about:blank", "instance": "/ports/0123456789abcdef"}'),
        (404, JSON, b'{"code": 404, "message": "No route for /ports/0123456789abcdef"}'),
        page(429, **{"Retry-After": "1"}),
    ],
)
def test_a_transient_error_is_tried_again_and_noted(under_run, pauses, method, first):
    with client_of(first, OK) as client:
        assert client.request(method, "/ports")[0].status == 200
    (note,) = api.retries
    assert f"{method} /ports of the network service gave {first[0]}" in note


@pytest.mark.parametrize("status", [403, 404, 408, 500, 504])
def test_a_lasting_page_is_never_taken_for_the_services_answer(under_run, pauses, status):
    with client_of(page(status)) as client, pytest.raises(api.NoAnswer):
        client.request("DELETE", "/ports")
    assert retries.RETRY_TIME / 2 < sum(pauses) <= retries.RETRY_TIME


@pytest.mark.parametrize(
    "method, first, error",
    [
        ("POST", page(504), api.NoAnswer),
        ("POST", FAULT, exceptions.ServerFault),
        ("DELETE", GONE, exceptions.NotFound),
        ("DELETE", NO_SERVER, exceptions.NotFound),
    ],
)
def test_what_is_not_sent_again(under_run, pauses, method, first, error):
    with client_of(first, OK) as client, pytest.raises(error):
        client.request(method, "/ports")
    assert not pauses


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "POST"])
@pytest.mark.parametrize(
    "first, error",
    [
        (FAULT, exceptions.ServerFault),
        *((page(status), api.NoAnswer) for status in (0, 200, 404, 500, 502, 504)),
        (page(503, **{"Retry-After": "1"}), api.NoAnswer),
    ],
)
def test_plain_tempest_sends_nothing_again(pauses, method, first, error):
    with client_of(first, OK) as client, pytest.raises(error):
        client.request(method, "/ports")
    assert not pauses and not api.retries


def test_a_services_own_503_keeps_its_words_and_its_request_id():
    busy = 503, {**JSON, api.REQUEST_ID: "req-2"}, b'{"NeutronError": {"type": "NoMacs"}}'
    with client_of(busy) as client, pytest.raises(api.NoAnswer, match="NoMacs") as caught:
        client.request("POST", "/ports")
    assert caught.value.resp[api.REQUEST_ID] == "req-2"


def test_a_maintenance_page_is_no_answer(under_run, pauses):
    with client_of(page(200), OK) as client:
        assert client.request("GET", "/ports")[1] == b"{}"
    assert len(api.retries) == 1


def test_a_429_is_waited_out(under_run, pauses):
    with client_of(page(429, **{"Retry-After": "7"}), OK) as client:
        client.request("POST", "/ports")
    assert pauses == [7]


def test_a_401_gets_one_new_token(under_run, pauses):
    with client_of(page(401), OK) as client:
        client.request("POST", "/ports")
    client.auth_provider.set_auth.assert_called_once()
    refused = 401, JSON, b'{"error": {"code": 401}}'
    with client_of(refused) as client, pytest.raises(exceptions.Unauthorized):
        client.request("GET", "/ports")
    assert len(pauses) == 2


@pytest.mark.parametrize("length", [1, 1000])  # the longer is cut short in the log
def test_user_data_is_kept_out_of_tempests_log(caplog, length):
    secret = base64.b64encode(b"secret" * length).decode()
    request = json.dumps({"server": {"name": "100%", "user_data": secret}})
    answer = json.dumps({"server": {"OS-EXT-SRV-ATTR:user_data": secret}}).encode()
    with caplog.at_level(logging.DEBUG), clients.secrets_omitted():
        RestClient(None, "compute", "")._log_request_full({}, {}, request, answer, {})
    assert secret[:8] not in caplog.text
    assert (caplog.text.count("<omitted>"), "100%" in caplog.text) == (2, True)


def test_a_console_is_kept_out_of_tempests_log(caplog):
    answer = json.dumps({"output": 'it\'s "up"\npassword: s3cret'}).encode()
    with caplog.at_level(logging.DEBUG), clients.secrets_omitted():
        RestClient(None, "compute", "")._log_request_full({}, {}, "", answer, {})
    assert ("<omitted>" in caplog.text, "s3cret" in caplog.text) == (True, False)


@pytest.mark.parametrize("password", ["s3cret", "a\"b'c\\s3cret"])
def test_a_new_users_password_is_kept_out_of_tempests_log(caplog, password):
    request = json.dumps({"user": {"name": "new", "password": password}})
    with caplog.at_level(logging.DEBUG), clients.secrets_omitted():
        RestClient(None, "identity", "")._log_request_full({}, {}, request, "", {})
    assert ('"new"' in caplog.text, "s3cret" in caplog.text) == (True, False)
