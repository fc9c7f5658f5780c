# SPDX-License-Identifier: Apache-2.0
"""A Tempest workspace: a temporary one that holds no secret, or one for the user to keep."""

import contextlib
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools.advice import Flags
from unaddressed_tools.check.conf import escape

Options = dict[str, Any]  # of tempest.conf, by "section.option"

# Nothing of ours can act after kill -9, so this script outlives us. It reads which process group
# is running the tests. When we end, in any way, it kills that group and removes the folder.
_WATCHDOG = """
while read -r line; do group=$line; done
[ -z "$group" ] || kill -s KILL -- "-$group"
rm -rf -- "$1"
"""
_LONGEST_PARENT = 70  # bytes. The folder holds a socket, whose path macOS limits to 103


@dataclass
class Workspace:
    folder: Path
    watch: Callable[[int | None], None] = lambda group: None  # names the tests' process group
    config_file: Path = field(init=False)
    flags: Flags | None = None  # for advice, if the user has no tempest.conf to edit

    def write(self, options: Options, login: dict[str, str] | None = None) -> None:
        """Write a tempest.conf. login: one with a password, to store beside the options."""
        etc, files = self.folder / "etc", {}
        own: Options = {
            "DEFAULT.log_dir": self.folder,
            "DEFAULT.log_file": "tempest.log",
            "oslo_concurrency.lock_path": self.folder / "locks",
        }
        if login and escape(options["auth.use_dynamic_credentials"]).lower() == "true":
            own |= {f"auth.admin_{name}": value for name, value in login.items()}
        elif login:  # Tempest looks for the role member, whatever the cloud's is
            files["accounts.yaml"] = yaml.safe_dump([{**login, "roles": ["member"]}])
            own["auth.test_accounts_file"] = etc / "accounts.yaml"
        files["tempest.conf"] = _as_ini(own | options)
        etc.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (etc / name).touch(mode=0o600)
            (etc / name).write_text(text)  # in the locale's encoding, as Tempest reads it
        self.config_file = etc / "tempest.conf"

    def load_tests_from(self, module: str) -> None:
        """As `tempest init` does, which would also register the folder in the user's home.

        module: the one whose load_tests gives every test that can run in this workspace.
        """
        (self.folder / "test_workspace.py").write_text(f"from {module} import load_tests\n")
        (self.folder / ".stestr.conf").write_text(
            "[DEFAULT]\ntest_path=.\ntop_dir=.\ngroup_regex=([^\\.]*\\.)*\n"
        )


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"--write-config {folder} is in use. Name a new or empty folder")


@contextlib.contextmanager
def temporary() -> Iterator[Workspace]:
    parent = Path(tempfile.gettempdir())
    parent = parent if len(bytes(parent)) <= _LONGEST_PARENT else Path("/tmp")
    folder = Path(tempfile.mkdtemp(prefix="unaddressed-run-", dir=parent))
    with subprocess.Popen(  # leaving it closes its input, and waits for it
        ["/bin/sh", "-c", _WATCHDOG, "watchdog", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as watchdog:
        space = Workspace(folder, lambda group: print(group or "", file=watchdog.stdin, flush=True))
        space.load_tests_from("unaddressed_tools.run.discovery")
        yield space


def _as_ini(options: Options) -> str:
    sections: dict[str, str] = {}
    for option, value in options.items():
        section, name = option.split(".")
        text = escape(value)
        if "\n" in text or "\r" in text:
            raise BadInput(f"[{section}] {name} has a line break, which tempest.conf cannot hold")
        if text != text.strip() or set(text) & set("\"'#;"):
            text = f'"{text}"'  # oslo.config takes off one pair of quotes, and reads no escapes
        sections[section] = sections.get(section, "") + f"{name} = {text}\n"
    return "\n".join(f"[{section}]\n{lines}" for section, lines in sections.items())
