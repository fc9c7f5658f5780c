# SPDX-License-Identifier: Apache-2.0
"""SSH servers on the loopback address: a guest that can stall at any step, and a jump host."""

import contextlib
import os
import signal
import socket
import subprocess
import threading

import paramiko

HOST = "127.0.0.1"


def background(work, *args):
    def quietly():
        with contextlib.suppress(OSError, EOFError, paramiko.SSHException):
            work(*args)

    threading.Thread(target=quietly, daemon=True).start()


def join(one, other):
    """Copy both ways, until either end closes."""

    def copy(source, sink):
        with contextlib.closing(sink):
            while data := source.recv(65536):
                sink.sendall(data)

    background(copy, one, other)
    background(copy, other, one)


class Server(paramiko.ServerInterface):
    """Lets one key in. `stall` names the step from which it says nothing more."""

    def __init__(self, key, stall=None, shell="exec sh", forwards=True, at=(HOST, 0)):
        self.key, self.stall, self.shell, self.forwards = key, stall, shell, forwards
        self.host_key = paramiko.ECDSAKey.generate()
        self.stack, self.ended = contextlib.ExitStack(), threading.Event()
        self.listener = self.stack.enter_context(socket.create_server(at))
        self.port = self.listener.getsockname()[1]
        self.transports, self.channels, self.onward = [], [], {}
        self.reached, self.user = threading.Event(), None
        self.refusals, self.drops_after = 0, None  # as OpenSSH's PerSourcePenalties does
        background(self._accept)

    def close(self):
        self.ended.set()
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.stack.close()

    def _accept(self):
        while True:
            background(self._serve, self.stack.enter_context(self.listener.accept()[0]))

    def _step(self, name):
        if name == self.stall:
            self.reached.set()
            self.ended.wait()
            raise EOFError

    def _serve(self, link):
        if self.refusals == self.drops_after:
            link.sendall(b"Not allowed at this time\r\n")
            link.close()
            return
        self._step("banner")
        if self.stall == "key exchange":
            link.sendall(b"SSH-2.0-stalling\r\n")
            self._step("key exchange")
        transport = self.stack.enter_context(paramiko.Transport(link))
        self.transports.append(transport)
        transport.add_server_key(self.host_key)
        transport.start_server(server=self)
        while channel := transport.accept():
            self.channels.append(channel)  # paramiko closes one that nothing refers to
            if onward := self.onward.pop(channel.get_id(), None):
                join(channel, onward)

    def check_auth_publickey(self, username, key):
        self._step("login")
        self.user = username
        self.refusals += key != self.key.private
        return paramiko.AUTH_SUCCESSFUL if key == self.key.private else paramiko.AUTH_FAILED

    def get_allowed_auths(self, username):
        return "publickey"

    def check_channel_request(self, kind, chanid):
        self._step("session")
        return paramiko.OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel, command):
        self._step("exec")
        if self.stall != "shell":
            ours, theirs = socket.socketpair()
            with theirs:
                pipes = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
                process = subprocess.Popen(self.shell, shell=True, start_new_session=True, **pipes)
            self.stack.callback(process.wait)
            self.stack.callback(os.killpg, process.pid, signal.SIGKILL)
            join(channel, ours)
        return True

    def check_global_request(self, kind, msg):
        self._step("keepalive")
        return False

    def check_channel_direct_tcpip_request(self, chanid, origin, destination):
        if not self.forwards:
            return paramiko.OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED
        self._step("forward")
        try:
            self.onward[chanid] = socket.create_connection(destination)
        except OSError:
            return paramiko.OPEN_FAILED_CONNECT_FAILED
        return paramiko.OPEN_SUCCEEDED
