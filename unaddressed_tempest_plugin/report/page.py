"""The report, as one self-contained HTML page."""

from importlib import metadata

import jinja2

from unaddressed_tempest_plugin import claims, words
from unaddressed_tempest_plugin.record import Check
from unaddressed_tempest_plugin.report.changes import Changes
from unaddressed_tempest_plugin.report.results import Result
from unaddressed_tempest_plugin.report.verdict import Report


def render(report: Report, changes: Changes | None = None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        report=report,
        changes=changes,
        conclusion=_conclusion,
        blamed_members=_blamed_members,
        specs=claims.SPECS,
        nat_test=claims.NAT_TEST,
        count=words.count,
        version=metadata.version("unaddressed-tempest-plugin"),
    )


def _blamed_members(check: Check) -> list[str]:
    """A hop through a router, "net0 / net1", also stands for each of its networks."""
    return [each for each in check.chain if {each, *each.split(" / ")} & set(check.blamed)]


def _conclusion(result: Result) -> str:
    """A failure's message, without the table of probes that the page draws itself."""
    check = result.main_check
    diagnosis = check.diagnosis.strip("\n") if check else ""
    if not check or not diagnosis or result.trouble:
        return result.reason
    after = result.reason.partition(diagnosis)[2]
    return "\n".join(filter(None, (check.problem, diagnosis))) + after
