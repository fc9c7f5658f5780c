# SPDX-License-Identifier: Apache-2.0
"""What a failure was, where, by which rule, and what to do next: for the terminal and the page."""

from collections.abc import Iterator
from dataclasses import dataclass

from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.record import Check
from unaddressed_tools import words
from unaddressed_tools.report.results import ReportedTest

WRONG_PROBES = 3  # that are named
MESSAGE_LINES = 80  # more never fit
CUT = "[...]"
RULE_LENGTH = 200  # where there is no room for the whole rule

# The order in which lines give way, where there is too little room: the highest goes first.
ESSENTIAL, USEFUL, DETAIL, BACKGROUND = 0, 1, 100, 200

_KEEP = "[unaddressed] keep_on_failure"
_NEXT_BY_TROUBLE = {
    causes.INTERRUPT: "Run the tests again.",
    causes.CLEANUP: "`unaddressed-tempest cleanup` removes what is left.",
}


@dataclass
class Line:
    label: str  # What, Where, Rule or Next
    text: str
    rank: int = ESSENTIAL
    short: str = ""  # what stands for it when it gives way
    verbatim: bool = False  # a command, a rule or a table's row, which must not be wrapped


def lines(test: ReportedTest) -> list[Line]:
    return [*_what(test), *_where(test), *_next(test)]


def message(test: ReportedTest) -> list[str]:
    """The failure's message, without the commands for an admin and the line that leads to them."""
    drops = (check.drop for check in test.record.checks)
    commands = {line.strip() for d in drops for each in d.commands for line in each.split("\n")}
    kept: list[str] = []
    for line in test.reason.split("\n"):
        if not line.strip() or line.strip() not in commands:
            kept.append(line)
        elif kept[1:] and kept[-1].endswith(":"):
            kept.pop()
    return kept


def _what(test: ReportedTest) -> Iterator[Line]:
    rest = _rest_of_message(test)
    if check := test.failed_check:
        if rest and test.reason.startswith(rest[0]):  # as whose fault it is
            yield Line("What", rest.pop(0))
        yield from _wrong_probes(check)
    for n, text in enumerate(rest):
        depth = min(n, len(rest) - 1 - n)  # the middle gives way first: the end often has the fix
        if depth <= MESSAGE_LINES // 2:
            short = CUT if depth else words.one_line(text)
            yield Line("What", text, USEFUL + depth, short, verbatim=text.startswith(" "))


def _rest_of_message(test: ReportedTest) -> list[str]:
    """The lines that do not come from a check's own fields, such as what a control showed."""
    own, starts = {"", test.drop.sentence, *test.drop.notes}, []
    for check in test.failed_checks:
        others = {check.drop.sentence} if check is not test.failed_check else set()
        own |= {check.problem, *map(str.strip, check.diagnosis.split("\n"))} - others
        starts += [f"{check.title}: ", *(f"  {row.flow}  " for row in check.rows)]
    found = (line for line in message(test) if line.strip() not in own)
    # An old record's message starts with the exception's type.
    old = tuple(f"TrafficError: {each.problem}" for each in test.failed_checks)
    return [line for line in found if not line.startswith((*starts, *old))]


def _wrong_probes(check: Check) -> Iterator[Line]:
    wrong = [row for row in check.rows if not row.ok]
    count = f"{check.title}: {len(wrong)} of {words.count(len(check.rows), 'probe')} wrong"
    yield Line("What", f"{count} ({_some([row.probe for row in wrong])})")
    for n, row in enumerate(wrong[:WRONG_PROBES]):
        text = f"{row.flow}, {row.probe}: wanted {row.want}; got {row.got}"
        yield Line("What", text, DETAIL + n if n else USEFUL + 1)


def _some(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = len(names) - 2 * WRONG_PROBES
    return ", ".join(names[: 2 * WRONG_PROBES]) + (f" and {more} more" if more > 0 else "")


def _where(test: ReportedTest) -> Iterator[Line]:
    if not (check := test.failed_check):
        return
    drop = check.drop
    if drop.sentence:
        yield Line("Where", drop.sentence)
    if drop.host not in drop.sentence or drop.device not in drop.sentence:
        place = {"host": drop.host, "device": drop.device}
        yield Line("Where", f"At {', '.join(f'{k} {v}' for k, v in place.items() if v)}.")
    if check.problem:
        short = test.headline if test.reason.startswith(check.problem) else check.problem
        yield Line("Where", check.problem, DETAIL, short)
    for n, note in enumerate(drop.notes):
        yield Line("Where", note, USEFUL + n, "" if n else words.one_line(note))
    if not drop.host:  # what a host saw outranks what the guests could tell
        said = {"", check.problem, drop.sentence, *drop.notes}
        own = {line for line in check.diagnosis.split("\n") if line.strip() not in said}
        for n, text in enumerate([line for line in message(test) if line in own][:MESSAGE_LINES]):
            yield Line("Where", text.strip(), BACKGROUND + n, verbatim=text.startswith(" "))
    if rule := drop.rule.strip():
        flat, half = " ".join(rule.split()), RULE_LENGTH // 2
        short = flat if len(flat) <= RULE_LENGTH else f"{flat[:half]} {CUT} {flat[-half:]}"
        yield Line("Rule", rule, USEFUL, short, verbatim=True)


def _next(test: ReportedTest) -> Iterator[Line]:
    yield Line("Next", next_step(test))
    for command in test.drop.commands:
        yield Line("Next", command, verbatim=True)


def next_step(test: ReportedTest) -> str:
    drop, is_kept = test.drop, test.resources["kept"]
    traces = " The whole trace is on the report's page (--html)." if test.host_traces else ""
    if drop.commands and is_kept:
        return "To find the rule, an admin can run these while the VMs are kept:"
    if drop.commands:
        shell = "a working [unaddressed] host_shell" if drop.notes else "[unaddressed] host_shell"
        return f"To find the rule, run again with {shell}, or with {_KEEP} for an admin to run:"
    if drop.host:
        what = "that rule" if drop.rule else drop.device or "the switch"
        return f"Look at {what} on {drop.host}.{traces}"
    if test.trouble:
        return _NEXT_BY_TROUBLE.get(test.trouble, "Mend that, and run again.")
    if test.record.fault == "appliance":
        return "Mend the appliance's configuration, or send the page (--html) to its vendor."
    if is_kept:
        return f"Look at what the test kept.{traces}"
    return f"To look at the servers and ports, run again with {_KEEP}.{traces}"
