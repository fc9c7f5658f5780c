# SPDX-License-Identifier: Apache-2.0
"""An HTTPS server on loopback that gives canned answers, and notes what reaches it."""

import contextlib
import http.server
import json
import ssl
import subprocess
import threading

DROP = "drop"  # as an answer: close the connection


def certificate(folder, name):
    """A self-signed one for 127.0.0.1. Its key is beside it."""
    path = folder / f"{name}.pem"
    flags = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", path, "-keyout", path.with_suffix(".key")]
    subprocess.run(["openssl", *flags.split(), *names, *files], check=True, capture_output=True)
    return path


class _Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        server, path = self.server, self.path.partition("?")[0].rstrip("/")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        server.seen.append(f"{self.command} {self.path} {body}")
        headers = {"Content-Type": "text/html"}
        if server.mishaps.get(path):
            status, text = server.mishaps[path].pop(0), "<html>Sorry</html>"
            if status == DROP:
                return
        else:
            status, text = (
                (200, json.dumps(server.answers[path])) if path in server.answers else (404, "{}")
            )
            headers = {
                "Content-Type": "application/json",
                "X-OpenStack-Request-Id": "req-1",
                "X-Subject-Token": f"t{len(server.seen)}",
            }
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_DELETE = do_CONNECT = answer

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(pem=None):
    """answers: a body for each path. mishaps: for a path, the statuses of pages that come first."""
    with http.server.HTTPServer(("127.0.0.1", 0), _Handler) as server:
        if pem:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pem, pem.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = url = f"{'https' if pem else 'http'}://127.0.0.1:{server.server_port}"
        server.seen, server.mishaps = [], {}
        server.answers = {"/v3/auth/tokens": {"token": _token(url)}}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _token(url):
    def service(kind):
        endpoint = {"interface": "public", "region": "east", "url": f"{url}/{kind}"}
        return {"type": kind, "name": kind, "endpoints": [endpoint]}

    domain = {"id": "default", "name": "Default"}
    return {
        "methods": ["password"],
        "expires_at": "2999-01-01T00:00:00.000000Z",
        "user": {"id": "u", "name": "me", "domain": domain},
        "project": {"id": "p", "name": "mine", "domain": domain},
        "roles": [{"id": "r", "name": "member"}],
        "catalog": [service(kind) for kind in ("compute", "network", "image")],
    }
