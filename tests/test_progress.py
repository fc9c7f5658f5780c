# SPDX-License-Identifier: Apache-2.0
"""What `run` shows while it tests."""

import io
import os
import sys

from rich.console import Console

from tests.report_streams import NAT, event
from unaddressed_tempest_plugin import phases
from unaddressed_tools import worker
from unaddressed_tools.run import display, progress, runner
from unaddressed_tools.run.progress import Progress
from unaddressed_tools.run.workspace import Workspace


def test_phases_are_told_once_and_read_whole(tmp_path, request):
    path = tmp_path / worker.PHASES
    (hooked := worker.hooked(tmp_path)).__enter__()
    request.addfinalizer(lambda: hooked.__exit__(None, None, None))
    phases.begin(f"{NAT}[id-1]")
    for name in "booting", "booting", "probing":
        phases.enter(name)
    with path.open("rb") as told, path.open("ab", buffering=0) as more:
        more.write(b'junk\n[1, "a",')
        assert [each[1:3] for each in worker.read_phases(told)] == [
            (NAT, name) for name in ("", "booting", "probing")
        ]
        more.write(b' "b"]\n')
        assert worker.read_phases(told) == [phases.Phase(1, "a", "b")]


def test_a_phase_with_nobody_to_tell_does_nothing(tmp_path, monkeypatch):
    phases.enter("booting")
    with worker.hooked(tmp_path / "gone"):
        phases.enter("deleting")
    assert not list(tmp_path.iterdir())


def test_a_log_gets_a_workers_phase_and_no_control_codes(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    seen = tmp_path / "seen"
    os.mkfifo(seen)
    going = display.Plain.going

    def let_it_end(self, state, text):
        going(self, state, text)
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
    with worker.hooked(tmp_path):
        runner.follow([sys.executable, "-c", script], Workspace(tmp_path), tmp_path / "stream")
    out = capsys.readouterr().out
    assert "booting     NatTest.test_ipv4_through_unaddressed_ports" in out
    assert "\x1b" not in out


def test_a_terminal_gets_the_phase_and_a_tests_text_as_text():
    screen = io.StringIO()
    bar = display.Bar(Console(file=screen, force_terminal=True, force_interactive=True, width=100))
    progress, other = Progress(bar), "pkg.Other.test_it"
    for status in "exists", "inprogress":
        progress.status(NAT, status)
        progress.status(other, status)
    progress.tick([phases.Phase(os.getpid(), NAT, "logging in", "a banner")])
    progress.status(other, "skip", file_name="reason", file_bytes=b"[/compute] :smile: \x1b[2J")
    bar.close()
    for text in "[/compute] :smile: ?[2J", "logging in", "1/2", "more for a banner":
        assert text in screen.getvalue()


def test_a_log_is_reminded_of_the_wait_and_its_deadline(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_REMINDER", 0)
    monkeypatch.setattr(progress.time, "time", lambda: 1000)
    watcher = Progress()
    for status in "exists", "inprogress":
        watcher.status(NAT, status)
    watcher.tick([phases.Phase(1, NAT, "booting", "server middle to be ACTIVE", 1290)])
    assert "waits up to 290 s more for server middle to be ACTIVE" in capsys.readouterr().out
