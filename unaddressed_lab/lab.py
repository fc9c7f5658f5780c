"""Starting the cloud, watching its services, and stopping it."""

import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from unaddressed_lab import build, host, render, sandbox
from unaddressed_lab.cache import Cache
from unaddressed_lab.host import LabError
from unaddressed_lab.shape import ADMIN, Shape

START_TIMEOUT = 600


class Lab:
    def __init__(self) -> None:
        self.cache = Cache()
        self.sandbox = sandbox.Sandbox(self.cache.root)
        self.began = time.monotonic()

    def say(self, text: str) -> None:
        print(f"[{time.monotonic() - self.began:4.0f} s] {text}", file=sys.stderr, flush=True)

    def up(self, shape: Shape) -> None:
        host.require_programs(build.PROGRAMS)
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
        return Shape(**json.loads((self.cache.state / "shape.json").read_text()))

    def states(self) -> dict[str, str]:
        """Each service's state: waiting, running, done or dead."""
        log = self.cache.logs / "supervisor.log"
        text = log.read_text() if log.exists() else ""
        last = {
            name: event
            for event, name in re.findall(r"(spawned|exited|stopped): '?([\w.-]+)", text)
        }
        failed = set(re.findall(r"exited: (\S+) .*not expected", text))
        states = {}
        for service in render.Renderer(self.shape()).services():
            ready = (self.cache.state / "ready" / service.name).exists()
            if last.get(service.name, "spawned") == "spawned":
                states[service.name] = "running" if ready else "waiting"
            else:
                done = service.once and service.name not in failed
                states[service.name] = "done" if done else "dead"
        return states

    def require_healthy(self) -> dict[str, str]:
        states = self.states()
        dead = [name for name, state in states.items() if state == "dead"]
        if not self.sandbox.running():
            dead = ["sandbox"]
        if dead:
            host.require_space(self.cache.root, 50)
            raise LabError("\n".join(f"{name} died. {self.tail(name)}" for name in dead))
        return states

    def tail(self, service: str) -> str:
        return host.tail(self.cache.logs / f"{service}.log")

    def environment(self) -> dict[str, str]:
        """Ours, less what would lead a client to another cloud or through a proxy."""
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("OS_", "TEMPEST_")) and not name.lower().endswith("_proxy")
        }
        return {**kept, **ADMIN, "TEMPEST_CONFIG_DIR": str(self.cache.workspace / "etc")}

    def inside(self, script: str) -> str:
        """Run a shell script among the lab's own files and processes."""
        enter = self.sandbox.enter("net", "mount", "pid", "uts")
        command = [*enter, "env", "-i", f"PATH={sandbox.PATH}", "sh", "-c", script]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode:
            raise LabError(f"in the lab, `{script}` failed: {done.stdout.strip()}")
        return done.stdout

    def restart(self, service: str) -> None:
        """Kill it on each host, start it again, and wait until it serves."""
        names = [name for name in self.states() if name.split(".")[0] == service]
        for name in names:
            (self.cache.state / "ready" / name).unlink(missing_ok=True)
        self.inside(f"supervisorctl -c /lab/supervisord.conf restart {' '.join(names)}")
        self._await_services([])

    def _start(self, shape: Shape) -> None:
        cache, state = self.cache, self.cache.state
        with ThreadPoolExecutor(1) as pool:
            self.say("Root file system (minutes, if not yet built)")
            images = {name: pool.submit(build.image, cache, name) for name in shape.images}
            root = build.system(cache)
            self.say("Databases")
            seed = build.databases(cache, root)
            self.say("Guest images")

        self.say(f"Services, for {shape}")
        build.lay_out(state, root, shape)
        shutil.copytree(seed / "lib", state / "hosts/host1/var/lib", dirs_exist_ok=True)
        for machine in shape.machines[1:]:
            for key in seed.glob("lib/ssh-key*"):
                shutil.copy(key, state / "hosts" / machine.name / "var/lib")
        for name, image in images.items():
            os.link(image.result(), state / f"{name}.qcow2")
        (state / "shape.json").write_text(json.dumps(dataclasses.asdict(shape)))
        command = sandbox.command(root, state, "supervisord", "-c", "/lab/supervisord.conf")
        self.sandbox.start(command, cache.logs / "sandbox.log")
        self._await_services(["keystone", "glance", "neutron-api", "nova-api", "nova-compute"])
        render.Renderer(shape).write_tempest_conf(state, cache.workspace)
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
            time.sleep(0.5)
