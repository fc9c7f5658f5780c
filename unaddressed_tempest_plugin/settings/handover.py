"""Hands the login of `unaddressed-tempest run` to the tests, as tokens over a Unix socket.

The secret stays in the process of `run`. The socket is in a folder that only its user can enter.
"""

import contextlib
import json
import os
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.errors import BadInput

VARIABLE = "UNADDRESSED_LOGIN_SOCKET"
_TIMEOUT = 300  # seconds. `run` may have to ask Keystone, and to retry

Token = tuple[str, dict[str, Any]]  # with what Keystone's v3 answer has under "token"

_last = ""  # the token that this process was last given


class LoginError(BadInput, causes.Stopped):
    """Keystone, or `run`, gave no token."""

    cause = causes.LOGIN


def offered() -> bool:
    return bool(os.getenv(VARIABLE))


def token(renew: bool = False) -> Token:
    """A token that is still good. renew: the cloud has refused the last one."""
    global _last
    try:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as reader:
            connection.settimeout(_TIMEOUT)
            connection.connect(os.environ[VARIABLE])
            connection.sendall(f"{_last if renew else ''}\n".encode())
            answer = json.load(reader)
    except (OSError, ValueError) as error:
        raise LoginError(f"`unaddressed-tempest run` no longer gives its login: {error}") from None
    if "error" in answer:
        raise LoginError(answer["error"])
    _last = answer["id"]
    return answer["id"], answer["body"]


@contextlib.contextmanager
def serving(path: Path, get_token: Callable[[str], Token]) -> Iterator[dict[str, str]]:
    """Yields the environment that offers the login.

    get_token: is given the token that the cloud has refused, or "".
    """

    class Handler(socketserver.StreamRequestHandler):
        timeout = 10

        def handle(self) -> None:
            with contextlib.suppress(OSError):  # the test was interrupted
                refused = self.rfile.readline().decode().strip()
                try:
                    answer = dict(zip(("id", "body"), get_token(refused), strict=True))
                except Exception as error:
                    answer = {"error": str(error)}
                self.wfile.write(json.dumps(answer).encode())

    class Server(socketserver.UnixStreamServer):
        request_queue_size = socket.SOMAXCONN

    with Server(str(path), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield {VARIABLE: str(path)}
        finally:
            server.shutdown()
