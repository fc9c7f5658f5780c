# SPDX-License-Identifier: Apache-2.0
"""A real, throwaway OpenStack on this machine, sealed in its own namespaces."""

from __future__ import annotations

import argparse
import dataclasses
import os
import shutil
import signal
import sys
import sysconfig
from pathlib import Path

from unaddressed_lab import guests, host, releases, render
from unaddressed_lab.shape import Shape

try:
    from unaddressed_lab import build, faults, tempest_run
    from unaddressed_lab.lab import Lab
except ModuleNotFoundError as error:
    MISSING = str(error)  # --help works all the same
else:
    MISSING = ""


def up(lab: Lab, args: argparse.Namespace) -> None:
    """Build what is missing, and start a clean cloud."""
    lab.up(_shape(args) or Shape())


def down(lab: Lab, args: argparse.Namespace) -> None:
    """Stop the lab, if it runs."""
    lab.sandbox.stop()


def status(lab: Lab, args: argparse.Namespace) -> int:
    """Show each service. Exits 0 only if the lab is up and whole."""
    if not lab.sandbox.running():
        print("The lab is down.")
        return 1
    print(f"The lab is {'up' if lab.is_up() else 'starting'}, with {lab.shape()}")
    for words in lab.changes.described():
        print(f"It has {words}.")
    if injected := faults.current(lab):
        print(f"It has the fault {injected}.")
    for name, state in lab.states().items():
        print(f"  {name:28}{state}")
    lab.require_healthy()
    return 0 if lab.is_up() else 1


def logs(lab: Lab, args: argparse.Namespace) -> None:
    """Print one service's log, or the last lines of each."""
    found = {path.stem: path for path in sorted(lab.cache.logs.glob("*.log"))}
    if not found:
        raise host.LabError("there are no logs yet: start the lab with `unaddressed-lab up`")
    if args.service is None:
        print("\n\n".join(host.tail(path, 10) for path in found.values()))
    elif args.service in found:
        sys.stdout.buffer.write(found[args.service].read_bytes())
    else:
        raise host.LabError(f"no service {args.service!r}: choose from {', '.join(found)}")


def exec_(lab: Lab, args: argparse.Namespace) -> None:
    """Run a host command in the lab's network, as the cloud's admin."""
    command = [*lab.sandbox.enter("net"), *args.words]
    env = lab.environment()
    # So that unaddressed-tempest is found, though its virtual environment is not active.
    env["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    os.execvpe(command[0], command, env)


def shell(lab: Lab, args: argparse.Namespace) -> None:
    """Open a shell, or run a command, on a host of the lab, as the cloud's admin."""
    command = lab.shell(int(args.host.removeprefix("host")), args.words or ["bash"])
    os.execvp(command[0], command)


def restart(lab: Lab, args: argparse.Namespace) -> None:
    """Take up your edits in each --source, and restart services on every host."""
    lab.sandbox.enter()  # refuses a lab that is down
    known, names = lab.daemons(), []
    for word in args.services:
        wanted = lab.switch_agent() if word == "switch-agent" else word
        matches = [name for name in known if name == wanted or name.startswith(f"{wanted}-")]
        if not matches:
            raise host.LabError(f"cannot restart {word!r}: choose from {', '.join(known)}")
        names += matches
    injected = faults.current(lab)
    if lab.shape().sources and injected and "patch" in faults.FAULTS[injected]:
        raise host.LabError(f"the fault {injected} changes the source too: `fault clear` ends it")
    with lab.cache.exclusively():
        lab.take_up_edits()
        lab.restart(*names)
    lab.say(f"Restarted {', '.join(names)}")


def run(lab: Lab, args: argparse.Namespace) -> int:
    """Run the core tests, starting the lab for them unless it is up. Exits with the verdict."""
    return tempest_run.run(lab, _shape(args), args.all, args.words, args.keep)


def image(lab: Lab, args: argparse.Namespace) -> None:
    """Build a guest image, with no lab."""
    if args.output.is_dir() or not args.output.parent.is_dir():
        raise host.LabError(f"-o {args.output}: name a file in a folder that exists")
    host.require_programs(build.PROGRAMS)
    with lab.cache.exclusively():
        shutil.copyfile(build.image(lab.cache, args.guest), args.output)
    print(f"Wrote {args.output}; its SSH user is {guests.GUESTS[args.guest].user}.")


def fault(lab: Lab, args: argparse.Namespace) -> None:
    """Break the running cloud on purpose, or mend it."""
    if args.verb == "list":
        for name in faults.FAULTS.sections():
            print(f"{name:23} {faults.FAULTS[name]['says']}")
    elif args.verb == "inject":
        faults.inject(lab, args.name)
    else:
        faults.clear(lab)


def _shape(args: argparse.Namespace) -> Shape | None:
    given = {field.name: getattr(args, field.name) for field in dataclasses.fields(Shape)}
    given = {name: value for name, value in given.items() if value is not None}
    for name in given.keys() & {"sources", "patches"}:
        given[name] = tuple(dict.fromkeys(given[name]))
    if args.production:
        given.setdefault("hosts", 2)
    return Shape(**given) if given else None


def _absolute(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="unaddressed-lab",
        description=__doc__,
        epilog="All state is in $UNADDRESSED_LAB_CACHE, by default ~/.cache/unaddressed-lab.",
    )
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    sub = {}
    for action in up, down, status, logs, exec_, shell, restart, run, image, fault:
        name = action.__name__.rstrip("_")
        sub[name] = commands.add_parser(name, help=action.__doc__, description=action.__doc__)
        sub[name].set_defaults(action=action)

    names = list(guests.GUESTS)
    for add in sub["up"].add_argument, sub["run"].add_argument:
        add("--backend", choices=render.BACKENDS, help="Neutron's backend (default: ovn)")
        add("--hosts", type=int, choices=[1, 2], help="compute hosts (default: 1)")
        add(
            "--production",
            action="store_true",
            default=None,
            help="two packed hosts, HTTPS at a balancer, a member `mycloud`, and debian-12",
        )
        add(
            "--diskless",
            action="store_true",
            default=None,
            help="flavors with no disk, and Cinder for the volumes to boot from",
        )
        add("--connectivity", choices=["l2", "l3", "legacy"], help="what the driver declares")
        add("--guest", choices=names, help="Tempest's default image (default: tiny)")
        add("--forwarder", choices=names, help="the forwarder's image (default: the same)")
        add(
            "--without-segments",
            dest="segments",
            action="store_false",
            default=None,
            help="leave Neutron's segments plugin off, as DevStack does",
        )
        add("--release", choices=releases.NAMES, help="default: the newest that has the backend")
        add(
            "--source",
            dest="sources",
            action="append",
            type=_absolute,
            metavar="DIR",
            help="run this checkout of Nova, Neutron or a library of theirs; may be repeated",
        )
        add(
            "--patch",
            dest="patches",
            action="append",
            type=_absolute,
            metavar="FILE",
            help="apply this output of `git diff` or `git format-patch`; may be repeated",
        )
    sub["run"].add_argument(
        "--keep", action="store_true", help="after a failure, leave its VMs and the lab up"
    )
    sub["run"].add_argument("--all", action="store_true", help="run all of the plugin")
    sub["run"].add_argument("words", nargs="*", metavar="-- TEMPEST-RUN-ARGS")
    sub["exec"].add_argument("words", nargs="+", metavar="-- CMD")
    hosts = ["1", "2", "host1", "host2"]
    sub["shell"].add_argument("--host", choices=hosts, default="1", help="default: 1")
    sub["shell"].add_argument("words", nargs="*", metavar="-- CMD")
    sub["restart"].add_argument(
        "services",
        nargs="+",
        metavar="SERVICE",
        help="one that `status` lists; nova or neutron, for all of theirs; or switch-agent",
    )
    sub["logs"].add_argument("service", nargs="?", metavar="SERVICE")
    sub["image"].add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    sub["image"].add_argument("--guest", choices=names, default="tiny", help="default: tiny")
    verbs = sub["fault"].add_subparsers(dest="verb", required=True)
    verbs.add_parser("list", help="name each fault")
    verbs.add_parser("inject", help="put one in, in place of any other").add_argument("name")
    verbs.add_parser("clear", help="take it out")
    return top


def main(argv: list[str] | None = None) -> int:
    args = parser().parse_args(argv)
    if MISSING:
        sys.exit(f"unaddressed-lab: {MISSING}: install this package with its extra, [lab]")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        lab = Lab()
        idle = args.action is down and not lab.sandbox.running()
        if not idle and getattr(args, "verb", None) != "list":
            host.require_root()
        return args.action(lab, args) or 0
    except (host.LabError, OSError) as error:
        print(f"unaddressed-lab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("unaddressed-lab: interrupted", file=sys.stderr)
        return 130
