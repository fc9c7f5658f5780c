# SPDX-License-Identifier: Apache-2.0
"""What `run` adds to a Tempest worker, through the plugin's hook: its login, retries and progress.

The login's secret stays in the process of `run`. The tests get tokens over a Unix socket, in a
folder that only its user can enter.
"""

import contextlib
import functools
import json
import os
import shlex
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from tempest.lib import auth

from unaddressed_tempest_plugin import hook
from unaddressed_tempest_plugin.phases import Phase
from unaddressed_tempest_plugin.settings.clients import LoginError
from unaddressed_tools import retries

PHASES = "phases"  # the file in the workspace to which each worker appends its own
_SOCKET = "login"
CLEANUP_FLAGS = "UNADDRESSED_CLEANUP_FLAGS"  # a variable, since tempest.conf may be temporary
_TIMEOUT = 300  # seconds. `run` may have to ask Keystone, and to retry

Token = tuple[str, dict[str, Any]]  # with what Keystone's v3 answer has under "token"


class RunHook(hook.Hook):
    """folder: the workspace of `run`."""

    tolerates_errors = True

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)

    def cleanup_flags(self) -> list[str]:
        return shlex.split(os.getenv(CLEANUP_FLAGS, ""))

    def login(self) -> Any:
        path = self.folder / _SOCKET
        return _Login(path) if path.is_socket() else None

    def add_retries(self, client: Any, send: Callable[..., Any]) -> Callable[..., Any]:
        return functools.partial(retries.send_for_a_test, client, send)

    def show_progress(self, phase: Phase) -> None:
        with (
            contextlib.suppress(OSError),  # no test fails for the sake of a progress line
            open(self.folder / PHASES, "ab", buffering=0) as file,
        ):
            file.write(f"{json.dumps(phase)}\n".encode())  # one write, so workers do not mix


def read_phases(file: IO[bytes]) -> list[Phase]:
    """What was told since the last call. A line that is still being written waits for the next."""
    found = []
    while (line := file.readline()).endswith(b"\n"):
        with contextlib.suppress(ValueError, TypeError):
            found.append(Phase(*json.loads(line)))
    file.seek(-len(line), os.SEEK_CUR)
    return found


class _Login(auth.KeystoneV3Credentials):
    """Stands for the login of `run`. Its first token fills it in."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._last = path, ""

    def is_valid(self) -> bool:
        return True

    def get_token(self, **_: object) -> Token:
        """Tempest asks for a second one only when the first is refused or about to expire."""
        try:
            with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as reader:
                connection.settimeout(_TIMEOUT)
                connection.connect(str(self._path))
                connection.sendall(f"{self._last}\n".encode())
                answer = json.load(reader)
        except (OSError, ValueError) as error:
            problem = f"`unaddressed-tempest run` no longer gives its login: {error}"
            raise LoginError(problem) from None
        if "error" in answer:
            raise LoginError(answer["error"])
        self._last = answer["id"]
        return answer["id"], answer["body"]


@contextlib.contextmanager
def hooked(folder: Path) -> Iterator[None]:
    """RunHook applies in this process, and in the workers that it starts."""
    os.environ[hook.VARIABLE] = f"{__name__}:{RunHook.__name__}:{folder}"
    try:
        yield
    finally:
        del os.environ[hook.VARIABLE]


@contextlib.contextmanager
def serving_login(folder: Path, get_token: Callable[[str], Token]) -> Iterator[None]:
    """get_token: is given the token that the cloud has refused, or an empty text."""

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

    with Server(str(folder / _SOCKET), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
