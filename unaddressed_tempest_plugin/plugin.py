# SPDX-License-Identifier: Apache-2.0
"""Tempest's hooks. An error here breaks Tempest for everyone, so import nothing heavy."""

from pathlib import Path

from oslo_config import cfg
from tempest.test_discover import plugins

from unaddressed_tempest_plugin import config
from unaddressed_tempest_plugin.option import BadValue


class UnaddressedPlugin(plugins.TempestPlugin):
    def load_tests(self) -> tuple[str, str]:
        package = Path(__file__).resolve().parent
        return str(package / "tests"), str(package.parent)

    def register_opts(self, conf: cfg.ConfigOpts) -> None:
        conf.register_group(config.GROUP)
        conf.register_opts(config.OPTIONS, config.GROUP)
        for option in config.OPTIONS:
            try:
                conf[config.GROUP.name][option.dest]
            except (cfg.Error, RecursionError):  # from a $name, which is replaced before any type
                bad = BadValue(
                    "has a $ that names no other option",
                    "write $$ for a dollar sign, and ~ for the home folder",
                )
                conf.set_override(option.dest, bad, config.GROUP.name)

    def get_opt_lists(self) -> list[tuple[str, list[cfg.Opt]]]:
        return [(config.GROUP.name, list(config.OPTIONS))]
