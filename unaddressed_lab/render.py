# SPDX-License-Identifier: Apache-2.0
"""Turns templates/ into the files of one cloud.

A host gets the layers base/, <backend>/, diskless/ if asked for, and ../releases/<release>/: their
every-host/ folder and, on the first host, controller/ too. In a layer, etc/ is laid over the host's
/etc, and services.ini lists services. A later layer's keys replace an earlier one's:

    after   the services that must be ready first: this host's own, or else the controller's
    run     a daemon's command, and `ready`, a test of whether it serves yet
    once    or else commands that run to their end
    absent  the service does not exist after all
"""

import configparser
import dataclasses
import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from unaddressed_lab import backends, guests, releases
from unaddressed_lab.shape import (
    ADMIN,
    BALANCER,
    CONTROLLER,
    EXTERNAL,
    GATEWAY,
    PASSWORD,
    Host,
    Shape,
    fixed_id,
)

PACKAGE = Path(__file__).parent
TEMPLATES = PACKAGE / "templates"
BACKENDS = backends.NAMES
PORT_SECURITY_FILE = "neutron_lib/api/definitions/port_security.py"  # --production changes it


@dataclass
class Service:
    name: str
    host: Host
    after: list[str]
    run: str = ""
    ready: str = "true"
    once: str = ""


class Renderer:
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.jinja = jinja2.Environment(
            loader=jinja2.FileSystemLoader(PACKAGE),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        self.backend = backends.facts(shape.backend)
        self.guests = {
            name: {**dataclasses.asdict(guests.GUESTS[name]), "image": fixed_id(name)}
            for name in shape.images
        }
        self.jinja.globals.update(
            shape=shape,
            hosts=shape.machines,
            backend=self.backend,
            release=releases.facts(shape.release),
            guests=self.guests,
            controller=CONTROLLER,
            balancer=BALANCER,
            gateway=GATEWAY,
            password=PASSWORD,
            admin=ADMIN,
            port_security_file=PORT_SECURITY_FILE,
        )
        macros = vars(self.jinja.get_template("templates/macros.j2").module)
        self.jinja.globals.update({k: v for k, v in macros.items() if not k.startswith("_")})

    def services(self) -> list[Service]:
        found = []
        absent: set[str] = set()
        for host in self.shape.machines:
            sections: dict[str, dict[str, str]] = {}
            for layer in self._layers(host):
                for file in layer.glob("services.ini"):
                    for name, keys in self._ini(file, host=host).items():
                        sections.setdefault(name, {}).update(keys)
            absent |= {name for name, keys in sections.items() if "absent" in keys}
            further = host != self.shape.machines[0]
            names = {name: f"{name}.{host.name}" if further else name for name in sections}
            for name, keys in sections.items():
                if name in absent:
                    continue
                others = keys.pop("after", "").split()
                after = [names.get(other, other) for other in others if other not in absent]
                found.append(Service(names[name], host, after + [host.name] * further, **keys))
        return found

    def etc(self, host: Host) -> dict[str, str]:
        """The text of each file that is laid over the host's /etc, by its path."""
        return {
            str(template.relative_to(layer)).removesuffix(".j2"): self._text(template, host=host)
            for layer in self._layers(host)
            for template in filter(Path.is_file, layer.glob("etc/**/*"))
        }

    def write_cloud(self, state: Path) -> None:
        for host in self.shape.machines:
            for name, text in self.etc(host).items():
                _save(state / "hosts" / host.name / name, text)
        services = self.services()
        self._write(TEMPLATES / "supervisord.conf", state / "supervisord.conf", services=services)
        for service in services:
            script = state / "services" / service.name
            self._write(TEMPLATES / "service.sh", script, service=service)
            script.chmod(0o755)
        plan = {
            "internal": f"http://{CONTROLLER}",
            "public": self.shape.public,
            "production": self.shape.production,
            "diskless": self.shape.diskless,
            "bandwidth": bool(self.backend.get("bandwidth_physnet")),
            "external": EXTERNAL,
            "guests": self.guests,
            "hosts": self.shape.hosts,
            "agents": self.shape.hosts * int(self.backend.get("host_agents", 1))
            + int(self.backend["controller_agents"]),
        }
        (state / "plan.json").write_text(json.dumps(plan))

    def write_tempest_conf(self, state: Path, workspace: Path, changes: Sequence[str] = ()) -> None:
        """`changes` says what --source and --patch changed."""
        cloud = json.loads((state / "cloud.json").read_text())
        target = workspace / "etc/tempest.conf"
        description = "; ".join([f"unaddressed-lab, OpenStack {self.shape.release}", *changes])
        lab = ["env", f"UNADDRESSED_LAB_CACHE={state.parent}", sys.executable, "-m", PACKAGE.name]
        script = ["sh", "/lab/inside/maintenance.sh", self.backend["switch_agent"]]
        self._write(
            TEMPLATES / "tempest.conf",
            target,
            cloud=cloud,
            authority=_option(str(state / "ca.pem")),
            workspace=_option(str(workspace)),
            description=_option(description),
            host_shell=_option(shlex.join([*lab, "shell", "--host", "{host}", "--", "sh"])),
            maintenance=_option(shlex.join([*lab, "shell", "--", *script])),
        )

    def _layers(self, host: Host) -> Iterator[Path]:
        names = ["base", *backends.layers(self.shape.backend), *["diskless"] * self.shape.diskless]
        for layer in *(TEMPLATES / name for name in names), releases.FOLDER / self.shape.release:
            yield layer / "every-host"
            if host == self.shape.machines[0]:
                yield layer / "controller"

    def _text(self, template: Path, **values: Any) -> str:
        return self.jinja.get_template(str(template.relative_to(PACKAGE))).render(values)

    def _ini(self, template: Path, **values: Any) -> dict[str, dict[str, str]]:
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(self._text(template, **values))
        return {name: dict(parser[name]) for name in parser.sections()}

    def _write(self, template: Path, target: Path, **values: Any) -> None:
        _save(target, self._text(template, **values))


def _save(target: Path, text: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)  # it may be a link, which here would lead into the host
    target.write_text(text)


def _option(text: str) -> str:
    """A value for oslo.config, which expands $name and reads one line."""
    return text.replace("$", "$$").replace("\n", " ")
