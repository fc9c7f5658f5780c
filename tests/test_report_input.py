# SPDX-License-Identifier: Apache-2.0
"""Which run `report` takes, and what it does with input that is too large, deep or odd."""

import json
import os
import subprocess
import sys
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from tests.report_streams import (
    CORE,
    GOOD,
    HIDDEN,
    NAT,
    check,
    event,
    ran,
    report,
    store,
    version_1,
    workspace,  # noqa: F401
)
from unaddressed_tempest_plugin import record
from unaddressed_tempest_plugin.record import AttemptRecord, Record
from unaddressed_tools.main import main
from unaddressed_tools.report import json_input, stream


@pytest.mark.parametrize("old", ["file", "results"])
def test_an_old_run_must_be_named(old, capsys):
    then = datetime.now(timezone.utc) - timedelta(days=3)
    store(event(NAT, "success", timestamp=then) if old == "results" else GOOD)
    if old == "file":
        os.utime(".stestr/0", (then.timestamp(),) * 2)
    assert main(["report"]) == 2
    said = capsys.readouterr()
    assert "3 days ago" in said.err
    assert f"report {Path.cwd()}/.stestr/0" in said.err
    assert not said.out


def test_a_tempest_run_that_died_at_its_start_outdates_the_last_run():
    def command(module, *words):
        return subprocess.run(
            [sys.executable, "-m", module, *words], capture_output=True
        ).returncode

    Path("etc").mkdir()
    Path("etc/tempest.conf").write_text("[DEFAULT]\nlog_file = tempest.log\n")
    Path(".stestr.conf").write_text("[DEFAULT]\ntest_path = .\n")
    Path("test_x.py").write_text("from tempest import config\nconfig.CONF.auth\nraise KeyError\n")
    store(GOOD)
    assert command("unaddressed_tools", "report") == 0
    assert command("tempest.cmd.main", "run", "--config-file", "etc/tempest.conf") != 0
    assert [main(["report"]), main(["report", ".stestr/0"])] == [2, 0]


def test_workers_that_log_after_an_interrupt_do_not_hide_its_results():
    store(CORE + event(NAT, "inprogress"))
    Path("tempest.log").touch()
    os.utime("tempest.log", (time.time() + 5,) * 2)
    assert report()["tests"]


@pytest.mark.parametrize("depth", [21, 1100, 100_000])
def test_deep_json_is_refused(depth, capsys):
    Path("deep").write_text("[" * depth + "]" * depth)
    Path("good").write_bytes(GOOD)
    Path("run").write_bytes(ran(NAT, **{record.ATTACHMENT: Path("deep").read_text()}))
    for words in ["run"], ["good", "--against", "deep"], ["good", "--against", "run"]:
        assert main(["report", *words]) == 2
        assert "at most 20 deep" in capsys.readouterr().err


def test_large_input_is_refused(monkeypatch, capsys):
    monkeypatch.setattr(stream, "MAX_MIB", 2)
    monkeypatch.setattr(json_input, "MAX_MIB", 1)
    Path("good").write_bytes(GOOD)
    Path("large").write_text(json.dumps("x" * 2**20))
    Path("larger").write_bytes(GOOD + b"x" * 2**21)
    for words in ["larger"], ["good", "--against", "larger"], ["good", "--against", "large"]:
        assert main(["report", *words]) == 2
        assert " MiB" in capsys.readouterr().err


def mutations(value):
    """The value, with each part of it in turn replaced by one of another shape."""
    yield from (None, [[]], 10**400)
    if isinstance(value, dict):
        for key in value:
            yield from ({**value, key: each} for each in mutations(value[key]))
    elif isinstance(value, list) and value:
        yield from ([each] for each in mutations(value[0]))


def test_no_shape_of_a_record_gives_a_traceback():
    probed = check(False)
    probed.rows[0].attempts = [AttemptRecord("silent", "silence", False)]
    whole = Record([probed], problem="lost", claims={"N1": "x"}, disproves=["N1"], retries=["x"])
    whole.counts = {"servers": 1, "api_calls": 2}
    for odd in mutations(json.loads(whole.dumps())):
        Path("run").write_bytes(ran(NAT, "fail", **{record.ATTACHMENT: json.dumps(odd)}))
        assert main(["report", "run", "--html=page", "--json=json", "--junit=xml"]) in (1, 2)


def test_no_shape_of_an_earlier_report_gives_a_traceback():
    report(GOOD)
    whole = json.loads(Path("json").read_text())
    for odd in mutations({key: whole[key] for key in ("verdict", "claims", "tests")}):
        Path("earlier").write_text(json.dumps(odd))
        assert main(["report", "run", "--against=earlier"]) in (0, 2)


def test_control_characters_reach_no_output(capsys):
    controls = "\0\x1b\x7f\x9b\r\u202e\u2066\u200f\u061c\u2028\ufeff\U000e0041"
    text = f"caf\xe9{controls}\nVerdict: PASS"
    said = Record([check(diagnosis=text)], [text], {text: text}, {text: text}, [text], {text: text})
    said.problem, said.retries = text + "\ud800", [text]
    more = ran(HIDDEN, "skip", reason=text) + ran(f"x.Y.test_{controls[1:]}", observed=Record())
    report(ran(NAT, "fail", said, console=text) + more, "--junit", "xml")
    shown = capsys.readouterr().out
    assert "\nVerdict: PASS" not in shown
    assert "caf\xe9" in shown
    for output in shown, Path("page").read_bytes().decode(), Path("xml").read_bytes().decode():
        assert not set(controls) & set(output)
        assert "&#8238;" not in output


@pytest.mark.parametrize("end", ["", "\n", "\n]\n1F\r\n0\r\ntest: a\n"])
def test_an_attachment_of_version_1_is_read_whole(end):
    trace = "a line\n" * 999 + end
    document = report(version_1(ran(NAT, "fail", **{"host-trace-a": trace}) + GOOD))
    assert [test["host_traces"] for test in document["tests"]] == [{}, {"a": trace}, {}]
    assert "damaged" not in "".join(document["reasons"])
