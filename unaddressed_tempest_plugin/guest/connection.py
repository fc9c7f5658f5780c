# SPDX-License-Identifier: Apache-2.0
"""An SSH connection to a guest. Several of paramiko's calls can block for ever, so each of them
runs in a thread, and the connection is closed under it when its time is up."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable
from typing import TypeVar

import paramiko

from unaddressed_tempest_plugin.guest.jump import Gateway, JumpHost, JumpHostError, log_in

SSH_PORT = 22
ERRORS = OSError, EOFError, paramiko.SSHException
KEEPALIVE_TIMEOUT = 10.0
_NO_BANNER = "TCP connects, but no SSH banner came"
_FORBIDDEN = (  # the second is from a Dropbear that was built with no forwarding
    paramiko.common.OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED,
    paramiko.common.OPEN_FAILED_UNKNOWN_CHANNEL_TYPE,
)
_GREETING = b"the root shell is ready\n"
_Link = socket.socket | paramiko.Channel
_Closable = socket.socket | paramiko.SSHClient | paramiko.Transport
_Part = TypeVar("_Part", bound=_Closable)


class KeyRefused(paramiko.SSHException):
    """The guest's SSH server refused the user or the key."""


class NoRootShell(EOFError):
    """The login worked, but the shell ended at once. The message is what the guest printed."""


class NoForwarding(Exception):
    """The gateway forwards nothing, and trying again will not help."""


class Connection:
    """The input and output of a root shell, once `open` has returned."""

    def __init__(self, jump: JumpHost | None, gateway: Gateway | None = None) -> None:
        self.jump, self.gateway = jump, gateway
        self._step = "no attempt was made"  # what it means if the current step fails
        self._transport: paramiko.Transport
        self.closed = False
        self._parts: list[_Closable] = []
        self._jump_transport: paramiko.Transport | None = None
        self._gateway_transport: paramiko.Transport | None = None
        self._timeout = 60.0

    def within(
        self, seconds: float, work: Callable[[], object], cancel: threading.Event | None = None
    ) -> None:
        """Do the work. If it is too slow or is cancelled, close and raise TimeoutError."""
        errors: list[Exception] = []

        def attempt() -> None:
            try:
                work()
            except Exception as error:  # raised again below, in the caller's thread
                errors.append(error)

        worker = threading.Thread(target=attempt, daemon=True)
        deadline = time.monotonic() + seconds
        worker.start()
        while worker.is_alive():
            if time.monotonic() > deadline or (cancel and cancel.is_set()):
                self.close()
                raise TimeoutError(f"nothing within {seconds:.0f} s")
            worker.join(0.05)
        if errors:
            raise errors[0]

    def open_jump_host(self, jump: JumpHost) -> paramiko.Transport:
        """Log in to the jump host, unless that is done."""
        if not (self._jump_transport and self._jump_transport.is_active()):
            self._step = f"no TCP answer from the jump host {jump}"
            link = self._tcp(jump.host, jump.port, timeout=10)
            self._step = f"the jump host {jump} did not finish the SSH login"
            self._jump_transport = log_in(jump, self._own(paramiko.SSHClient()), link)
        return self._jump_transport

    def open(self, address: str, user: str, key: paramiko.PKey) -> None:
        """Log in to the guest and start the shell. After a failure it may be called again."""
        via = self.gateway
        link = self._via_gateway(via, address, key) if via else self._reach(address)
        self._transport = self._own(paramiko.Transport(link))
        try:
            self._log_in(user, key)
            self._start_shell()
        except ERRORS:
            self._transport.close()
            link.close()
            raise

    @property
    def got_no_banner(self) -> bool:
        """Whether the last attempt reached the guest's port, and heard no SSH server there."""
        return self._step == _NO_BANNER and not self._transport.remote_version

    def explain(self, error: Exception) -> str:
        """What was seen, when `open` raised this error."""
        step = self._step
        if step == _NO_BANNER and not self.got_no_banner:
            step = "the SSH server sent its banner, but did not finish the key exchange"
        return f"{step} ({str(error) or type(error).__name__})"

    def sendall(self, data: bytes) -> None:
        deadline = time.monotonic() + self._timeout

        def send() -> None:  # paramiko's own sendall starts the time-out again for each packet
            sent = 0
            while sent < len(data):
                self._channel.settimeout(max(0, deadline - time.monotonic()))
                if not (count := self._channel.send(data[sent : sent + 32768])):
                    raise EOFError("it was closed")
                sent += count

        try:
            self.within(self._timeout + KEEPALIVE_TIMEOUT, send)  # for when TCP itself is stuck
        except paramiko.SSHException as error:
            raise EOFError(str(error)) from None

    def recv(self, size: int) -> bytes:
        return self._channel.recv(size)

    def settimeout(self, seconds: float) -> None:
        self._timeout = seconds
        self._channel.settimeout(seconds)

    def answers(self) -> bool:
        """Whether the guest's SSH server still answers, whatever its shell is doing."""
        with contextlib.suppress(*ERRORS):
            self.within(
                KEEPALIVE_TIMEOUT, lambda: self._transport.global_request("keepalive@openssh.com")
            )
            return self._transport.is_active()
        return False

    def close(self) -> None:
        self.closed = True
        for part in list(self._parts):  # the TCP connection first, so that nothing can block on it
            with contextlib.suppress(*ERRORS):
                part.close()

    def _own(self, part: _Part) -> _Part:
        self._parts.append(part)
        if self.closed:  # the time ran out while this part was being made
            self.close()
            raise EOFError("the connection is closed")
        return part

    def _tcp(self, host: str, port: int, timeout: float) -> socket.socket:
        link = self._own(socket.create_connection((host, port), timeout))
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return link

    def _reach(self, address: str, prefix: str = "") -> _Link:
        """Directly, or through the jump host. `prefix` starts the words for a failure."""
        if not self.jump:
            self._step = f"{prefix}no TCP answer on port {SSH_PORT}"
            # A short time-out, since TCP's own retries back off while the guest boots.
            return self._tcp(address, SSH_PORT, timeout=1)
        forbidden = JumpHostError(
            f"the jump host {self.jump} does not allow TCP forwarding to {address}: "
            "see AllowTcpForwarding and PermitOpen in its sshd_config"
        )
        transport = self.open_jump_host(self.jump)
        return self._forward(transport, f"{prefix}the jump host", address, forbidden)

    def _via_gateway(self, gateway: Gateway, address: str, key: paramiko.PKey) -> paramiko.Channel:
        """Through a login of its own, which the gateway's shell does not share."""
        transport = self._gateway_transport
        if not (transport and transport.is_authenticated()):
            if transport:
                transport.close()
            link = self._reach(gateway.address, f"on the way to {gateway}: ")
            self._step = f"{gateway} did not finish the SSH login"
            transport = self._gateway_transport = self._own(paramiko.Transport(link))
            transport.connect(username=gateway.user, pkey=key)
        forbidden = NoForwarding(
            f"it has no floating IP, and the SSH server of {gateway} does not allow TCP "
            "forwarding: use an image that allows it, or get a floating IP for each guest"
        )
        return self._forward(transport, str(gateway), address, forbidden)

    def _forward(
        self, transport: paramiko.Transport, server: str, address: str, forbidden: Exception
    ) -> paramiko.Channel:
        self._step = f"{server} got no TCP answer on port {SSH_PORT}"
        try:
            return transport.open_channel("direct-tcpip", (address, SSH_PORT), ("", 0), timeout=10)
        except paramiko.ChannelException as error:
            if error.code in _FORBIDDEN:
                raise forbidden from None
            raise
        except paramiko.SSHException:
            self.close()  # or the server goes on trying, and fills the guest's login slots
            raise

    def _log_in(self, user: str, key: paramiko.PKey) -> None:
        self._step = _NO_BANNER
        self._transport.start_client()
        self._step = "the SSH server did not answer the login"
        try:
            self._transport.auth_publickey(user, key)
        except paramiko.AuthenticationException as error:
            if not self._transport.is_active() or "timeout" in str(error):
                raise
            self._step = (
                f"the SSH server refused the key. Check that {user} is the image's user, and "
                "that the image can get its key from the config drive or the metadata service"
            )
            raise KeyRefused(error) from None

    def _start_shell(self) -> None:
        self._step = "the login worked, but no shell started"
        self._channel = self._transport.open_session()
        self._channel.set_combine_stderr(True)
        self._channel.exec_command("sudo -n sh")
        with contextlib.suppress(OSError):  # if the shell has ended, its output says why
            self._channel.sendall(b"echo " + _GREETING)
        said = b""
        while _GREETING not in said:
            if chunk := self._channel.recv(4096):
                said = said[-1000:] + chunk
            elif said and self._transport.is_active():  # as a cloud image does with root
                raise NoRootShell(said.decode(errors="replace").strip())
            else:
                raise EOFError("the connection closed")
