# SPDX-License-Identifier: Apache-2.0
"""The OpenStack releases that the lab can run. Each is a folder here, and only data:

release.ini    Debian's suite, and facts that the templates ask about
packages.txt   the Debian packages that it needs, beyond rootfs/packages.txt
pins.txt       the version of each Python project
controller/    a template layer, laid over the backend's; see render.py. every-host/ is one too
"""

import configparser
from pathlib import Path

FOLDER = Path(__file__).parent
NAMES = sorted((path.parent.name for path in FOLDER.glob("*/release.ini")), reverse=True)
DEFAULT = "2026.2"


def facts(release: str) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string((FOLDER / release / "release.ini").read_text())
    return dict(parser["release"])
