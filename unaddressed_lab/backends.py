# SPDX-License-Identifier: Apache-2.0
"""Neutron's backends. Each is a layer in templates/ with a backend.ini, which has these facts:

driver, driver_file   the mechanism driver, and its source file
switch_agent          the service that programs each host's switch
host_agents           how many Neutron agents each host has, if more than that one
controller_agents     how many the controller has beside those
based_on              another backend, whose layer and facts lie under this one's
only_release          the one release that has it
kernel_data_path      it needs no Open vSwitch

Any other is for its own templates.
"""

import configparser
from pathlib import Path

FOLDER = Path(__file__).parent / "templates"
NAMES = sorted(path.parent.name for path in FOLDER.glob("*/backend.ini"))


def facts(backend: str) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string((FOLDER / backend / "backend.ini").read_text())
    own = dict(parser["backend"])
    return {**facts(own["based_on"]), **own} if "based_on" in own else own


def layers(backend: str) -> list[str]:
    """The lowest first."""
    below = facts(backend).get("based_on")
    return [*layers(below), backend] if below else [backend]
