"""A Tempest workspace: a temporary one with no secret on disk, or one for the user to keep."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tempest
import yaml

from unaddressed_tempest_plugin.cli.run.arguments import Options
from unaddressed_tempest_plugin.errors import BadInput

# Nothing of ours can act after kill -9, so this script outlives us. It reads which process group
# is running the tests. When we end, in any way, it kills that group and removes the folder.
_WATCHDOG = """
while read -r line; do group=$line; done
[ -z "$group" ] || kill -s KILL -- "-$group"
rm -rf -- "$1"
"""


@dataclass
class Workspace:
    folder: Path
    config_file: Path
    environment: dict[str, str]  # for `check` and `tempest run`
    watch: Callable[[int | None], None] = lambda group: None  # names the tests' process group


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"--write-config {folder} is in use. Name a new or empty folder")


def kept(
    folder: Path, options: Options, account: dict[str, Any] | None, environment: Mapping[str, str]
) -> Workspace:
    def write(path: Path, text: str) -> None:
        path.touch(mode=0o600, exist_ok=False)
        path.write_text(text, encoding="utf-8")

    folder.mkdir(parents=True, exist_ok=True)
    return Workspace(folder, _fill(folder, options, account, write), dict(environment))


@contextlib.contextmanager
def temporary(
    options: Options,
    account: dict[str, Any] | None,
    environment: Mapping[str, str],
    config_file: Path | None = None,
) -> Iterator[Workspace]:
    """config_file: the user's own, which the options then override through the environment."""
    with contextlib.ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="unaddressed-run-")).absolute()
        watchdog = stack.enter_context(  # leaving it closes its input, and waits for it
            subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "watchdog", folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                text=True,
                start_new_session=True,
            )
        )

        def watch(group: int | None) -> None:
            print(group or "", file=watchdog.stdin, flush=True)

        def write_in_memory(path: Path, text: str) -> None:
            """The path links to memory that only this user can read, and that ends with us."""
            file = stack.enter_context(open(os.memfd_create(path.name), "w", encoding="utf-8"))
            file.write(text)
            file.flush()
            path.symlink_to(Path("/proc/self").resolve() / "fd" / str(file.fileno()))

        if config_file:
            _write_stestr_conf(folder)
            environment = {**environment, **_as_variables(options)}
        else:
            config_file = _fill(folder, options, account, write_in_memory)
            environment = {**environment, "PYTHONUTF8": "1"}  # as we wrote it, in any locale
        yield Workspace(folder, config_file, dict(environment), watch)


def _fill(
    folder: Path,
    options: Options,
    account: dict[str, Any] | None,
    write_secret: Callable[[Path, str], None],
) -> Path:
    etc = folder / "etc"
    own: Options = {
        "DEFAULT.log_dir": folder,
        "DEFAULT.log_file": "tempest.log",
        "oslo_concurrency.lock_path": folder / "locks",
    }
    if account:
        own["auth.test_accounts_file"] = etc / "accounts.yaml"
    text = _as_ini(own | options)
    etc.mkdir()
    if account:
        write_secret(etc / "accounts.yaml", yaml.safe_dump([account]))
    write_secret(etc / "tempest.conf", text)
    _write_stestr_conf(folder)
    return etc / "tempest.conf"


def _write_stestr_conf(folder: Path) -> None:
    """As `tempest init` does, which would also register the folder in the user's home."""
    package = Path(tempest.__file__).parent
    (folder / ".stestr.conf").write_text(
        f"[DEFAULT]\ntest_path={package / 'test_discover'}\ntop_dir={package}\n"
        "group_regex=([^\\.]*\\.)*\n",
        encoding="utf-8",
    )


def _as_ini(options: Options) -> str:
    sections: dict[str, str] = {}
    for option, value in options.items():
        section, name = option.split(".")
        text = _escape(value)
        if "\n" in text or "\r" in text:
            raise BadInput(f"[{section}] {name} has a line break, which tempest.conf cannot hold")
        if text != text.strip() or set(text) & set("\"'#;"):
            text = f'"{text}"'  # oslo.config takes off one pair of quotes, and reads no escapes
        sections[section] = sections.get(section, "") + f"{name} = {text}\n"
    return "\n".join(f"[{section}]\n{lines}" for section, lines in sections.items())


def _as_variables(options: Options) -> dict[str, str]:
    return {
        f"OS_{option.upper().replace('.', '__')}": _escape(value)
        for option, value in options.items()
    }


def _escape(value: object) -> str:
    r"""To oslo.config, $ starts an option's name. Unlike $$, \$ is safe after a backslash."""
    return str(value).lower() if isinstance(value, bool) else str(value).replace("$", r"\$")
