"""The steps of `run`, with a short script in the place of `tempest run`."""

import json
import re
import signal
import sys
from pathlib import Path
from unittest import mock

import pytest
from keystoneauth1 import exceptions

from tests.report_streams import CORE, GOOD, NAT, event, ran, store, workspace  # noqa: F401
from unaddressed_tempest_plugin import hook, record
from unaddressed_tempest_plugin.cloud import kept, marks
from unaddressed_tempest_plugin.errors import Interrupted
from unaddressed_tools.main import main
from unaddressed_tools.run import command, plan, progress, runner, signals, upload


@pytest.fixture
def run(monkeypatch):
    """Each script stands for one `tempest run`. Gives the exit code."""
    chosen = plan.Plan(facts=mock.Mock(), source=["--os-cloud", "my cloud"])
    monkeypatch.setattr(plan, "from_cloud", lambda args: chosen)
    monkeypatch.setenv(kept.SOURCE, "put back after the test")
    monkeypatch.setattr(command.conf, "load", lambda path: path)
    monkeypatch.setattr(command.check, "is_ready", lambda *_: start.ready)

    def start(*scripts, flags=()):
        waiting = list(scripts)

        def run_tests(space, flags, stream):
            start.last_flags = flags
            return runner.follow([sys.executable, "-c", waiting.pop(0)], space, stream)

        monkeypatch.setattr(runner, "run_tests", run_tests)
        code = main(["run", "--os-cloud", "any", "--json", "json", *flags])
        assert not waiting
        return code

    start.ready, start.plan = True, chosen
    return start


def writing(stream):
    return f"import os; os.write(1, {stream!r})\n"


def verdict():
    return json.loads(Path("json").read_text())["verdict"]


def test_progress_and_a_pass(run, capsys):
    assert run(writing(event(NAT, "exists") + GOOD)) == 0
    assert "1/1  passed      NatTest.test_ipv4" in capsys.readouterr().out


def test_all_goes_on_only_after_the_core_passed(run):
    assert run(writing(ran(NAT, "fail") + CORE), flags=["--all"]) == 1
    assert (
        run(writing(event(NAT, "exists") + GOOD), writing(ran(NAT, "fail")), flags=["--all"]) == 1
    )


def test_a_required_claim_adds_its_tests_and_no_others(run):
    core = writing(event(NAT, "exists") + GOOD)
    assert run(core, core, flags=["--require", "A1"]) == 2  # as these prove no A1
    pattern = run.last_flags[run.last_flags.index("--regex") + 1]
    assert re.search(pattern, f"{NAT}[claim-N7,claim-A1,id-1]")
    assert not re.search(pattern, f"{NAT}[claim-A10,id-1]")
    assert run(core, flags=["--require", "N1"]) == 0


def test_picked_tests_give_their_own_exit_code_whatever_check_says(run):
    run.ready, flags = False, ["--", "--regex", "Nat"]
    begun = event(NAT, "exists") + event(NAT, "inprogress")
    assert run(writing(begun + event(NAT, "success")), flags=flags) == 0
    assert run(writing(begun + event(NAT, "fail")), flags=flags) == 1
    assert run("", flags=flags) == 1


def test_progress_says_at_once_why(run, capsys):
    why = {
        "file_name": "traceback",
        "file_bytes": b"Traceback (most recent call last):\n  File x\n    y\nError: no way\nmore",
    }
    watcher = progress.Progress()
    watcher.status(test_id=NAT, **why)
    watcher.status(test_id=NAT, test_status="fail")
    assert capsys.readouterr().out.splitlines()[-1].strip() == "Error: no way"


def test_the_tests_get_the_socket_and_no_secret(run, tmp_path, monkeypatch):
    monkeypatch.setenv("OS_APPLICATION_CREDENTIAL_SECRET", "s3cret")
    monkeypatch.setenv("OS_OAUTH2_CLIENT_SECRET", "s3cret")
    run(f"import os; open({str(tmp_path / 'seen')!r}, 'w').write(str(os.environ))")
    assert hook.VARIABLE in Path("seen").read_text()
    assert "s3cret" not in Path("seen").read_text()


def test_an_earlier_run_is_never_judged(run, capsys):
    store(GOOD)
    assert run("raise SystemExit('no such plugin')") == 2
    assert verdict() == "incomplete"
    assert "no such plugin" in capsys.readouterr().err


def test_a_runner_that_dies_after_passes_gives_no_pass(run):
    assert run(writing(event(NAT, "exists") + GOOD) + "os._exit(3)") == 2


def test_no_earlier_verdict_stays_if_the_cloud_is_not_ready(run):
    Path("json").write_text('{"verdict": "pass"}')
    run.ready = False
    assert (run(), verdict()) == (2, "incomplete")


def test_a_kept_failure_names_the_cloud_and_not_the_temporary_file(run, tmp_path, monkeypatch):
    run(f"import os; open({str(tmp_path / 'seen')!r}, 'w').write(os.environ[{kept.SOURCE!r}])")
    monkeypatch.setenv(kept.SOURCE, Path("seen").read_text())
    assert "cleanup --os-cloud 'my cloud' --run" in kept.cleanup_command("temporary.conf")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT])
def test_a_signal_lets_the_tests_clean_up_before_the_image_goes(run, tmp_path, number, request):
    before = signal.signal(number, signal.default_int_handler)  # a background job ignores SIGQUIT
    request.addfinalizer(lambda: signal.signal(number, before))
    cleaned, when_deleted = tmp_path / "cleaned", []
    Path("disk").write_bytes(b"QFI\xfb")
    run.plan.image_file = upload.read(Path("disk"))
    glance = run.plan.facts.connection.image
    glance.delete_image.side_effect = lambda *_, **__: when_deleted.append(cleaned.exists())
    script = f"""
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
os.kill(os.getppid(), {int(number)})
if signal.sigtimedwait([signal.SIGINT], 60):
    open({str(cleaned)!r}, "w")
"""
    assert run(writing(GOOD) + script) == 128 + number
    assert NAT in Path("json").read_text()
    assert (when_deleted, verdict()) == ([True], "incomplete")
    sent = glance.post.call_args.kwargs["json"]
    assert (sent["visibility"], marks.read(*sent["tags"]).run) == ("private", marks.this_run())


def test_a_later_sigterm_does_not_cut_the_cleanup_short():
    before = signal.getsignal(signal.SIGTERM)
    with signals.interrupting():
        with pytest.raises(Interrupted):
            signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    assert signal.getsignal(signal.SIGTERM) == before


@pytest.mark.parametrize("flag", ["--appliance-image=a", "--set=unaddressed.appliance_image_ref=a"])
def test_the_appliances_test_runs_with_the_core_tests(run, monkeypatch, flag):
    monkeypatch.setattr(command.appliance, "configured", lambda: None)
    flags = [flag, "--appliance-mode", "bridge"]
    assert run(writing(event(NAT, "exists") + GOOD), flags=flags) == 2  # as these prove no U1
    pattern = run.last_flags[run.last_flags.index("--regex") + 1]
    picked = [
        bool(re.search(pattern, f"{NAT}[{tag}]")) for tag in ("smoke", "claim-U1", "claim-A1")
    ]
    assert picked == [True, True, False]


def test_a_skip_names_its_flag_at_once_and_in_the_report(run, capsys):
    reason = b"[compute] min_compute_nodes is below 2"
    run(writing(event(NAT, "exists") + event(NAT, "skip", file_name="reason", file_bytes=reason)))
    assert capsys.readouterr().out.count("min_compute_nodes (--hosts) is below 2") >= 2


@pytest.mark.parametrize(
    "flag, claim",
    [
        ("--set=unaddressed.min_throughput=9", "A11"),
        ("--set=unaddressed.maintenance_command=true", "A7"),
    ],
)
def test_an_option_that_is_set_runs_its_test(run, flag, claim):
    core = writing(event(NAT, "exists") + GOOD)
    assert run(core, core, flags=[flag]) == 2  # as these do not prove it
    assert f"claim-({claim})" in run.last_flags[run.last_flags.index("--regex") + 1]


@pytest.mark.parametrize("status, code", [("active", 0), ("queued", 2)])
def test_an_upload_whose_answers_were_lost(run, status, code):
    Path("disk").write_bytes(b"QFI\xfb")
    run.plan.image_file = upload.read(Path("disk"))
    glance = run.plan.facts.connection.image
    glance.post.side_effect = glance.put.side_effect = exceptions.Conflict()
    glance.get.return_value.json.return_value = {"status": status}
    assert run(*[writing(event(NAT, "exists") + GOOD)] * (not code)) == code
    glance.delete_image.assert_called_once()


@pytest.mark.parametrize("facts, workers", [({}, "2"), ({record.BORROWED: "theirs"}, "1")])
def test_a_borrowed_router_serves_one_worker(run, facts, workers):
    core = writing(event(NAT, "exists") + ran(NAT, observed=record.Record(facts=facts)) + CORE)
    run(core, core, flags=["--require", "A1", "--workers", "2"])
    assert run.last_flags[run.last_flags.index("--concurrency") + 1] == workers
