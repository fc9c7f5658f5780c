# SPDX-License-Identifier: Apache-2.0
from pathlib import Path

from tempest.test_discover import plugins


class Plugin(plugins.TempestPlugin):
    def load_tests(self) -> tuple[str, str]:
        return str(Path(__file__).parent), str(Path(__file__).parents[1])

    def register_opts(self, conf: object) -> None:
        pass

    def get_opt_lists(self) -> list[object]:
        return []
