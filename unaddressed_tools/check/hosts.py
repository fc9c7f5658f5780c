# SPDX-License-Identifier: Apache-2.0
"""Tries [unaddressed] host_shell. It changes no verdict, so its trouble is only a warning."""

import contextlib
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from unaddressed_tempest_plugin.hosts.shell import COMMAND_TIMEOUT, Host, HostShell
from unaddressed_tools.check.finding import OK, WARNING, Finding

MOST = 3  # hosts to try
_LOSS = "A failure will not name the rule that dropped its packet"


def findings(shell: HostShell, names: Sequence[str], drivers: Sequence[str]) -> list[Finding]:
    """names: of the compute hosts. drivers: the mechanism drivers, if they are known."""
    if not names:
        text = f"[unaddressed] host_shell is not tried: this account sees no host. {_LOSS}"
        return [Finding(WARNING, text, "give the tests an admin")]
    tools = ["tcpdump"]
    tools += ["ovs-appctl"] * bool(shell.ovs_prefix or {"ovn", "openvswitch"} & set(drivers))
    tools += ["ovn-sbctl"] * bool(shell.ovn_prefix or "ovn" in drivers)

    def try_one(name: str) -> Finding:
        with contextlib.closing(Host(shell, name, time.monotonic() + 2 * COMMAND_TIMEOUT)) as host:
            host.log_in()
            lacking = ", ".join(tool for tool in tools if not host.ask(tool, "--version"))
        if host.failure:
            fix = "see that it runs its standard input as root, and asks for no password"
            return Finding(WARNING, f"{host.problem}. {_LOSS}", fix)
        if lacking:
            fix = "install it, or set [unaddressed] host_ovs_prefix and host_ovn_prefix"
            return Finding(WARNING, f"the host {name} lacks {lacking}. {_LOSS}", fix)
        return Finding(OK, f"[unaddressed] host_shell reaches {name}")

    with ThreadPoolExecutor(MOST) as pool:
        return list(pool.map(try_one, sorted(names)[:MOST]))
