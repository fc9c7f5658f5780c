"""Restarts the switch agents for each caller, and says "done": maintenance.py ADDRESS PORT AGENT.

Tempest runs among the host's processes, so its maintenance_command asks by the network.
"""

import socket
import subprocess
import sys

if __name__ == "__main__":
    address, port, agent = sys.argv[1:]
    server = socket.create_server((address, int(port)))
    while True:
        with server.accept()[0] as caller:
            code = subprocess.call(["timeout", "180", "sh", "/lab/inside/maintenance.sh", agent])
            caller.send(b"failed\n" if code else b"done\n")
