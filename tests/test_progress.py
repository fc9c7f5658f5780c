"""What `run` shows while it tests."""

import io
import os
import sys

import pytest
from rich.console import Console

from tests.report_streams import NAT, event
from unaddressed_tempest_plugin import phases
from unaddressed_tools.run import balance, display, runner
from unaddressed_tools.run.estimate import Estimate
from unaddressed_tools.run.progress import Progress
from unaddressed_tools.run.workspace import Workspace


def test_phases_are_told_once_and_read_whole(tmp_path, monkeypatch):
    path = tmp_path / "phases"
    path.touch()
    monkeypatch.setenv(phases.VARIABLE, str(path))
    phases.begin(f"{NAT}[id-1]")
    for name in "booting", "booting", "probing":
        phases.enter(name)
    with path.open("rb") as told, path.open("ab", buffering=0) as more:
        more.write(b'junk\n[1, "a",')
        assert [each[1:] for each in phases.read(told)] == [
            (NAT, name) for name in ("", "booting", "probing")
        ]
        more.write(b' "b"]\n')
        assert phases.read(told) == [(1, "a", "b")]


def test_a_phase_with_nobody_to_tell_does_nothing(tmp_path, monkeypatch):
    monkeypatch.delenv(phases.VARIABLE, raising=False)
    phases.enter("booting")
    monkeypatch.setenv(phases.VARIABLE, str(tmp_path / "gone"))
    phases.enter("deleting")
    assert not list(tmp_path.iterdir())


def test_a_log_gets_a_workers_phase_and_no_control_codes(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    seen = tmp_path / "seen"
    os.mkfifo(seen)
    going = display.Plain.going

    def let_it_end(self, standing, state, text):
        going(self, standing, state, text)
        if state == "booting":
            seen.write_text("")

    monkeypatch.setattr(display.Plain, "going", let_it_end)
    script = f"""
import os, signal
from unaddressed_tempest_plugin import phases
signal.alarm(60)
os.write(1, {event(NAT, "exists") + event(NAT, "inprogress")!r})
phases.begin({NAT!r})
phases.enter("booting")
open({str(seen)!r}).read()
os.write(1, {event(NAT, "success")!r})
"""
    runner.follow([sys.executable, "-c", script], Workspace(tmp_path), tmp_path / "stream")
    out = capsys.readouterr().out
    assert "booting     NatTest.test_ipv4_through_unaddressed_ports  [about" in out
    assert "\x1b" not in out


def test_a_terminal_gets_the_phase_and_a_tests_text_as_text():
    screen = io.StringIO()
    bar = display.Bar(Console(file=screen, force_terminal=True, force_interactive=True, width=100))
    progress, other = Progress(bar), "pkg.Other.test_it"
    for status in "exists", "inprogress":
        progress.status(NAT, status)
        progress.status(other, status)
    progress.tick([phases.Phase(os.getpid(), NAT, "logging in")])
    progress.status(other, "skip", file_name="reason", file_bytes=b"[/compute] :smile: \x1b[2J")
    bar.close()
    for text in "[/compute] :smile: ?[2J", "logging in", "1/2", "min left":
        assert text in screen.getvalue()


@pytest.fixture
def estimate(monkeypatch):
    monkeypatch.setattr(balance, "_LONG", {"Long": 600, "Short": 200})
    made = Estimate()
    for name, worker in ("Long.a", "0"), ("Long.b", "0"), ("Short.a", "1"):
        made.listed(name, worker, 0)
    return made


def test_the_time_left_is_the_busiest_workers(estimate):
    assert (estimate.seconds(100), estimate.text(0)) == (500, "about 10 min left")
    assert estimate.seconds(9999) == 300  # a test that overruns takes nothing from the next


def test_passes_set_the_pace_and_skips_do_not(estimate):
    estimate.ended({"Short.a"}, False, 1)
    assert estimate.seconds(1) == 599
    estimate.ended({"Long.a"}, True, 660)
    assert estimate.seconds(660) == 600
    estimate.ended({"Long.b"}, True, 700)
    assert estimate.text(700) == ""
