"""The report, as one self-contained HTML page."""

from importlib import metadata

import jinja2

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.cli import words
from unaddressed_tempest_plugin.cli.report.verdict import Report


def render(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        report=report,
        specs=claims.SPECS,
        nat_test=claims.NAT_TEST,
        count=words.count,
        version=metadata.version("unaddressed-tempest-plugin"),
    )
