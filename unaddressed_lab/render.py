"""Turns templates/ into the files of one cloud.

A host gets the layers base/ and <backend>/: their every-host/ folder and, on the first host,
controller/ too. In a layer, etc/ is laid over the host's /etc, and services.ini lists services:

    after   the services that must be ready first: this host's own, or else the controller's
    run     a daemon's command, and `ready`, a test of whether it serves yet
    once    or else commands that run to their end
"""

import configparser
import dataclasses
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from unaddressed_lab import guests
from unaddressed_lab.shape import (
    ADMIN,
    CONTROLLER,
    EXTERNAL,
    GATEWAY,
    PASSWORD,
    Host,
    Shape,
    fixed_id,
)

TEMPLATES = Path(__file__).parent / "templates"
BACKENDS = sorted(path.parent.name for path in TEMPLATES.glob("*/backend.ini"))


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
            loader=jinja2.FileSystemLoader(TEMPLATES),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        self.backend = self._ini(TEMPLATES / shape.backend / "backend.ini")["backend"]
        self.guests = {
            name: {**dataclasses.asdict(guests.GUESTS[name]), "image": fixed_id(name)}
            for name in shape.images
        }
        self.jinja.globals.update(
            shape=shape,
            hosts=shape.machines,
            backend=self.backend,
            guests=self.guests,
            controller=CONTROLLER,
            gateway=GATEWAY,
            password=PASSWORD,
            admin=ADMIN,
        )
        macros = vars(self.jinja.get_template("macros.j2").module)
        self.jinja.globals.update({k: v for k, v in macros.items() if not k.startswith("_")})

    def services(self) -> list[Service]:
        found = []
        for host in self.shape.machines:
            sections = {}
            for layer in self._layers(host):
                sections.update(self._ini(layer / "services.ini", host=host))
            further = host != self.shape.machines[0]
            names = {name: f"{name}.{host.name}" if further else name for name in sections}
            for name, keys in sections.items():
                after = [names.get(other, other) for other in keys.pop("after", "").split()]
                found.append(Service(names[name], host, after + [host.name] * further, **keys))
        return found

    def write_cloud(self, state: Path) -> None:
        for host in self.shape.machines:
            for layer in self._layers(host):
                for template in filter(Path.is_file, layer.glob("etc/**/*")):
                    name = str(template.relative_to(layer)).removesuffix(".j2")
                    self._write(template, state / "hosts" / host.name / name, host=host)
        services = self.services()
        self._write(TEMPLATES / "supervisord.conf", state / "supervisord.conf", services=services)
        for service in services:
            script = state / "services" / service.name
            self._write(TEMPLATES / "service.sh", script, service=service)
            script.chmod(0o755)
        plan = {
            "controller": CONTROLLER,
            "external": EXTERNAL,
            "guests": self.guests,
            "hosts": self.shape.hosts,
            "agents": self.shape.hosts + int(self.backend["controller_agents"]),
        }
        (state / "plan.json").write_text(json.dumps(plan))

    def write_tempest_conf(self, state: Path, workspace: Path) -> None:
        cloud = json.loads((state / "cloud.json").read_text())
        target = workspace / "etc/tempest.conf"
        folder = str(workspace).replace("$", "$$")  # oslo.config expands $name
        self._write(TEMPLATES / "tempest.conf", target, cloud=cloud, workspace=folder)

    def _layers(self, host: Host) -> Iterator[Path]:
        for layer in "base", self.shape.backend:
            yield TEMPLATES / layer / "every-host"
            if host == self.shape.machines[0]:
                yield TEMPLATES / layer / "controller"

    def _text(self, template: Path, **values: Any) -> str:
        return self.jinja.get_template(str(template.relative_to(TEMPLATES))).render(values)

    def _ini(self, template: Path, **values: Any) -> dict[str, dict[str, str]]:
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(self._text(template, **values))
        return {name: dict(parser[name]) for name in parser.sections()}

    def _write(self, template: Path, target: Path, **values: Any) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # it may be a link, which here would lead into the host
        target.write_text(self._text(template, **values))
