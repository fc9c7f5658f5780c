# SPDX-License-Identifier: Apache-2.0
"""What a user needs in order to look at the VMs of a failed test, and to remove them."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from unaddressed_tempest_plugin import hook
from unaddressed_tempest_plugin.cloud import marks
from unaddressed_tempest_plugin.cloud.cloud import Cloud
from unaddressed_tempest_plugin.cloud.server import Server
from unaddressed_tempest_plugin.guest.jump import JumpHost

# A guest's host key is new, and its address may have been another guest's.
_SSH_OPTIONS = "IdentitiesOnly=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"


def logins(cloud: Cloud) -> Iterator[str]:
    """Save the cloud's key, and give a line for each server that says how to log in."""
    reachable = [server for server in cloud.servers if server.address]
    for server in cloud.servers:
        if not server.address:
            yield f"{server.name}: has no SSH address"
    if not reachable:
        return
    key = marks.key_folder(marks.this_run()) / f"key-{reachable[0].id}"
    try:
        key.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        cloud.management.key.save(key)
    except OSError as error:
        yield f"The SSH key could not be saved: {error}. Set XDG_STATE_HOME to a writable folder"
        return
    for server in reachable:
        yield f"{server.name}: {_ssh(key, server, cloud.settings.jump_host)}"


def cleanup_command(config_file: str | None) -> str:
    """It removes all that this process kept, and nothing of another run's."""
    if (source := hook.current().cleanup_flags()) is None:
        source = ["--config-file", os.path.abspath(config_file)] if config_file else []
    return shlex.join(
        ["unaddressed-tempest", "cleanup", *source, "--run", marks.this_run(), "--yes"]
    )


def _ssh(key: Path, server: Server, jump: JumpHost | None) -> str:
    options, proxy = list(_SSH_OPTIONS), None
    if server.gateway:
        proxy = _ssh(key, server.gateway, jump)
    elif jump:  # not -J, which cannot name the jump host's own key
        identity = ["-i", str(jump.key_file.absolute())] if jump.key_file else []
        proxy = shlex.join(["ssh", *identity, "-p", str(jump.port), "-l", jump.user, jump.host])
    if proxy:
        options.append(f"ProxyCommand={proxy.replace('%', '%%')} -W '[%h]:%p'")
    flags = [word for option in options for word in ("-o", option)]
    return shlex.join(["ssh", "-i", str(key), *flags, f"{server.image.user}@{server.address}"])
