# SPDX-License-Identifier: Apache-2.0
"""Starting the cloud, watching its services, and stopping it."""

import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from unaddressed_lab import build, changes, host, render, sandbox
from unaddressed_lab.cache import Cache
from unaddressed_lab.host import LabError
from unaddressed_lab.shape import ADMIN, CONTROLLER, Shape

START_TIMEOUT = 600


class Lab:
    def __init__(self) -> None:
        self.cache = Cache()
        self.sandbox = sandbox.Sandbox(self.cache.root)
        self.changes = changes.Changes(self.cache.state)
        self.began = time.monotonic()

    def say(self, text: str) -> None:
        print(f"[{time.monotonic() - self.began:4.0f} s] {text}", file=sys.stderr, flush=True)

    def up(self, shape: Shape) -> None:
        host.require_programs(build.PROGRAMS)
        if reason := shape.why_impossible():
            raise LabError(reason)
        changes.check_arguments(shape)
        with self.cache.exclusively():
            if self.sandbox.running():
                if self.is_up():
                    raise LabError("the lab is already up: `unaddressed-lab down` stops it")
                self.sandbox.stop()  # an `up` that was killed left it half started
            host.remove(self.cache.state)
            try:
                self._start(shape)
            except BaseException:
                self.sandbox.stop()
                raise

    def is_up(self) -> bool:
        return self.sandbox.running() and (self.cache.workspace / "etc/tempest.conf").exists()

    def shape(self) -> Shape:
        saved = json.loads((self.cache.state / "shape.json").read_text())
        for name in "sources", "patches":
            saved[name] = tuple(saved.get(name, ()))
        return Shape(**saved)

    def states(self) -> dict[str, str]:
        """Each service's state: waiting, running, done or dead."""
        ask = [
            *self.sandbox.enter("mount"),
            "supervisorctl",
            "-c",
            "/lab/supervisord.conf",
            "status",
        ]
        listing = subprocess.run(ask, capture_output=True, text=True, env={"PATH": sandbox.PATH})
        ended = re.findall(
            r"^(\S+) +(?:EXITED|FATAL|STOPPED +(?! |Not started))", listing.stdout, re.M
        )
        states = {}
        for service in render.Renderer(self.shape()).services():
            ready = (self.cache.state / "ready" / service.name).exists()
            if service.once and ready:
                states[service.name] = "done"
            elif service.name in ended:
                states[service.name] = "dead"
            else:
                states[service.name] = "running" if ready else "waiting"
        return states

    def require_healthy(self) -> dict[str, str]:
        states = self.states() if self.sandbox.running() else {"sandbox": "dead"}
        if dead := [name for name, state in states.items() if state == "dead"]:
            host.require_space(self.cache.root, 50)
            raise LabError("\n".join(f"{name} died. {self.tail(name)}" for name in dead))
        return states

    def tail(self, service: str) -> str:
        return host.tail(self.cache.logs / f"{service}.log")

    def environment(self) -> dict[str, str]:
        """Ours, less what would lead a client to another cloud or through a proxy.

        OS_UNADDRESSED__NAME stays: with it, oslo.config overrides that option of the plugin's.
        """
        kept = {
            name: value
            for name, value in os.environ.items()
            if not re.match(r"OS_(?!UNADDRESSED__)|TEMPEST_|(?i:.*_proxy$)", name)
        }
        ours = {**ADMIN, "TEMPEST_CONFIG_DIR": str(self.cache.workspace / "etc")}
        if self.is_up() and (shape := self.shape()).production:
            ours["OS_AUTH_URL"] = f"{shape.public}:5000/v3"
            ours["OS_CACERT"] = str(self.cache.state / "ca.pem")
            ours["OS_CLIENT_CONFIG_FILE"] = str(self.cache.state / "clouds.yaml")
        return {**kept, **ours, "OS_INTERFACE": "public"}

    def inside(self, script: str) -> str:
        """Run a shell script among the lab's own files and processes."""
        enter = self.sandbox.enter("net", "mount", "pid", "uts")
        command = [*enter, "env", "-i", f"PATH={sandbox.PATH}", "sh", "-c", script]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode:
            raise LabError(f"in the lab, `{script}` failed: {done.stdout.strip()}")
        return done.stdout

    def shell(self, number: int, words: Sequence[str]) -> list[str]:
        """The command that runs `words` on the lab's host of this number, as the cloud's admin."""
        command = self.sandbox.enter("net", "mount", "pid", "uts", "ipc")
        if number > self.shape().hosts:
            raise LabError(f"--host {number}: this lab has one host, as it lacks `--hosts 2`")
        variables = {
            **ADMIN,
            "PATH": sandbox.PATH,
            "HOME": "/root",
            "LANG": "C.UTF-8",
            "TERM": os.environ.get("TERM", "dumb"),
            "OVN_NB_DB": f"tcp:{CONTROLLER}:6641",
            "OVN_SB_DB": f"tcp:{CONTROLLER}:6642",
        }
        command += ["/usr/bin/env", "-i", *(f"{name}={text}" for name, text in variables.items())]
        if number > 1:
            target = self.inside(f"cat /run/host{number}.pid").strip()
            command += ["nsenter", "--net", "--mount", "--uts", f"--target={target}", "--"]
        return [*command, "env", "--chdir=/root", *words]

    def daemons(self) -> list[str]:
        """The services that can be restarted."""
        shape = self.shape()
        hosts = [machine.name for machine in shape.machines]
        services = render.Renderer(shape).services()
        names = {service.name.split(".")[0] for service in services if service.run}
        return sorted(names.difference(hosts))

    def switch_agent(self) -> str:
        """The service that programs each host's switch."""
        return render.Renderer(self.shape()).backend["switch_agent"]

    def take_up_edits(self) -> None:
        """Copy in what was edited in the checkouts. A service runs it once it is restarted."""
        edited = self.changes.refresh()
        for file in edited:
            self.say(f"Took up {file}")
        if render.Renderer(self.shape()).backend["driver_file"] in edited:
            # The new file has ended the mounts that held the lab's own changes to the driver.
            self.inside("/lab/services/backend && /lab/services/connectivity")
        if render.PORT_SECURITY_FILE in edited:
            self.inside("/lab/services/port-security-default")

    def restart(self, *services: str) -> None:
        """Kill them on each host, start them again, and wait until they serve."""
        names = [name for name in self.states() if name.split(".")[0] in services]
        if not names:
            raise LabError(
                f"this lab has no {services[0]}: choose from {', '.join(self.daemons())}"
            )
        for name in names:
            (self.cache.state / "ready" / name).unlink(missing_ok=True)
        self.inside(f"supervisorctl -c /lab/supervisord.conf restart {' '.join(names)}")
        self._await_services([])
        if "neutron-api" in services:
            # If a new Neutron's first requests come all at once, its policy may refuse some.
            self.inside(""". /lab/inside/sabotage.sh; neutron "find_network('public')" """)

    def _start(self, shape: Shape) -> None:
        cache, state = self.cache, self.cache.state
        with ThreadPoolExecutor(1) as pool:
            self.say("Root file system (minutes, if not yet built)")
            images = {name: pool.submit(build.image, cache, name) for name in shape.images}
            root = build.system(cache, shape.release)
            self.say("Databases")
            seed = build.databases(cache, root, shape.release)
            self.say("Guest images")

        build.lay_out(state, root, shape)
        own_migrations = False
        if shape.sources or shape.patches:
            self.say("Your changes")
            own_migrations = self.changes.make(root, shape)
            for words in self.changes.described():
                self.say(f"  {words}")
        lib = state / "hosts/host1/var/lib"
        if own_migrations:
            self.say("New databases, since your migrations are not the release's")
            build.make_databases(state, root, cache.logs / "migrations.log")
        else:
            shutil.copytree(seed / "lib", lib, dirs_exist_ok=True)

        self.say(f"Services, for {shape}")
        for machine in shape.machines[1:]:
            for key in lib.glob("ssh-key*"):
                shutil.copy(key, state / "hosts" / machine.name / "var/lib")
        for name, image in images.items():
            os.link(image.result(), state / f"{name}.qcow2")
        (state / "shape.json").write_text(json.dumps(dataclasses.asdict(shape)))
        command = sandbox.command(root, state, "supervisord", "-c", "/lab/supervisord.conf")
        self.sandbox.start(command, cache.logs / "sandbox.log")
        self._await_services(["keystone", "glance", "neutron-api", "nova-api", "nova-compute"])
        render.Renderer(shape).write_tempest_conf(state, cache.workspace, self.changes.described())
        self.say("The cloud is ready")

    def _await_services(self, milestones: list[str]) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        while waiting := [n for n, state in self.require_healthy().items() if state == "waiting"]:
            if time.monotonic() > deadline:
                logs = "\n".join(map(self.tail, waiting))
                raise LabError(f"not ready after {START_TIMEOUT} s: {', '.join(waiting)}\n{logs}")
            for name in [name for name in milestones if name not in waiting]:
                milestones.remove(name)
                self.say(f"  {name}")
            time.sleep(1)
