# SPDX-License-Identifier: Apache-2.0
"""The steps of `run`, with a short script in the place of `tempest run`."""

import json
import logging
import os
import re
import signal
import sys
from pathlib import Path
from unittest import mock

import pytest
from keystoneauth1 import exceptions
from oslo_config import cfg

from tests.report_streams import CORE, GOOD, NAT, event, ran, store, workspace  # noqa: F401
from unaddressed_tempest_plugin import hook, record
from unaddressed_tempest_plugin.cloud import kept, marks
from unaddressed_tools import worker
from unaddressed_tools.main import main
from unaddressed_tools.resources import Image
from unaddressed_tools.run import command, identity, plan, progress, runner, signals, upload


@pytest.fixture
def run(monkeypatch, request):
    """Each script stands for one `tempest run`. Gives the exit code."""
    facts, disk = mock.Mock(), upload.ImageFile(Path("disk"), "raw", Image("id"))
    facts.connection.config.name = "my cloud"
    monkeypatch.setattr(identity, "log_in", lambda args: (facts, {}))
    monkeypatch.setattr(plan, "for_cloud", lambda args, *_: args.options)
    monkeypatch.setattr(upload, "read", lambda path, *_: path and disk)
    request.addfinalizer(lambda: cfg.CONF([], default_config_files=[]))
    request.addfinalizer(lambda: logging.disable(logging.NOTSET))
    monkeypatch.setenv(worker.CLEANUP_FLAGS, "put back after the test")
    (environment := mock.patch.dict(os.environ)).start()
    request.addfinalizer(environment.stop)
    monkeypatch.setattr(command.check, "is_ready", lambda *_: start.ready)

    def start(*scripts, flags=(), cloud=("--os-cloud", "any")):
        waiting = list(scripts)

        def run_tests(space, flags, stream):
            start.last_flags = flags
            return runner.follow([sys.executable, "-c", waiting.pop(0)], space, stream)

        monkeypatch.setattr(runner, "run_tests", run_tests)
        code = main(["run", *cloud, "--json", "json", *flags])
        assert not waiting
        return code

    start.ready, start.glance = True, facts.connection.image
    return start


def writing(stream):
    return f"import os; os.write(1, {stream!r})\n"


def regex(run):
    return next(each for each in run.last_flags if each.startswith("--regex=")).partition("=")[2]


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


def test_a_stream_that_is_cut_between_its_two_parts_is_no_pass(run):
    part = writing(event(NAT, "exists") + GOOD)
    assert run(part, part, flags=["--all", "--log-dir", "logs"]) == 0
    whole = Path("logs/results.subunit").read_bytes()
    cut = whole[: whole.index(GOOD) + len(GOOD)]
    for stream, code in (whole, 0), (whole + whole, 0), (cut, 2), (cut + whole, 2):
        Path("stream").write_bytes(stream)
        assert main(["report", "stream"]) == code


def test_a_required_claim_adds_its_tests_and_no_others(run):
    core = writing(event(NAT, "exists") + GOOD)
    assert run(core, core, flags=["--require", "A1"]) == 2  # as these prove no A1
    pattern = regex(run)
    assert re.search(pattern, f"{NAT}[claim-N7,claim-A1,id-1]")
    assert not re.search(pattern, f"{NAT}[claim-A10,id-1]")
    assert run(core, flags=["--require", "N1"]) == 0


def test_picked_tests_give_their_own_exit_code_whatever_check_says(run):
    run.ready, flags = False, ["--", "--regex", "Nat"]
    begun = event(NAT, "exists") + event(NAT, "inprogress")
    assert run(writing(begun + event(NAT, "success")), flags=flags) == 0
    assert run(writing(begun + event(NAT, "fail")), flags=flags) == 1
    assert run(writing(begun + event(NAT, "skip")), flags=flags) == 1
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
    flags = f"os.environ[{worker.CLEANUP_FLAGS!r}]"
    run(f"import os; open({str(tmp_path / 'seen')!r}, 'w').write({flags})")
    monkeypatch.setenv(worker.CLEANUP_FLAGS, Path("seen").read_text())
    with worker.hooked(tmp_path):
        assert "cleanup --os-cloud 'my cloud' --run" in kept.cleanup_command("temporary.conf")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT])
def test_a_signal_lets_the_tests_clean_up_before_the_image_goes(run, tmp_path, number, request):
    before = signal.signal(number, signal.default_int_handler)  # a background job ignores SIGQUIT
    request.addfinalizer(lambda: signal.signal(number, before))
    cleaned, when_deleted = tmp_path / "cleaned", []
    Path("disk").write_bytes(b"QFI\xfb")
    glance = run.glance
    glance.delete_image.side_effect = lambda *_, **__: when_deleted.append(cleaned.exists())
    script = f"""
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
os.kill(os.getppid(), {int(number)})
if signal.sigtimedwait([signal.SIGINT], 60):
    open({str(cleaned)!r}, "w")
"""
    assert run(writing(GOOD) + script, flags=["--image-file=disk"]) == 128 + number
    assert NAT in Path("json").read_text()
    assert (when_deleted, verdict()) == ([True], "incomplete")
    sent = glance.post.call_args.kwargs["json"]
    assert (sent["visibility"], marks.read(*sent["tags"]).run) == ("private", marks.this_run())


def test_a_later_sigterm_does_not_cut_the_cleanup_short():
    before = signal.getsignal(signal.SIGTERM)
    with signals.interrupting():
        with pytest.raises(signals.Interrupted):
            signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    assert signal.getsignal(signal.SIGTERM) == before


@pytest.mark.parametrize("flag", ["--appliance-image=a", "--set=unaddressed.appliance_image_ref=a"])
def test_the_appliances_test_runs_with_the_core_tests(run, flag):
    flags = [flag, "--appliance-mode", "bridge"]
    assert run(writing(event(NAT, "exists") + GOOD), flags=flags) == 2  # as these prove no U1
    pattern = regex(run)
    picked = [
        bool(re.search(pattern, f"{NAT}[{tag}]")) for tag in ("smoke", "claim-U1", "claim-A1")
    ]
    assert picked == [True, True, False]


def test_a_skip_names_its_flag_at_once_and_in_the_report(run, capsys):
    reason = b"[compute] min_compute_nodes is below 2"
    run(writing(event(NAT, "exists") + event(NAT, "skip", file_name="reason", file_bytes=reason)))
    assert capsys.readouterr().out.count("min_compute_nodes (--hosts) is below 2") >= 2


def given(source, option, value):
    """The arguments of the fixture `run` that give an option in this way."""
    Path("tempest.conf").write_text(f"[unaddressed]\n{option} = {value}\n" * (source == "file"))
    if source.startswith("environment"):
        os.environ[f"OS_UNADDRESSED__{option.upper()}"] = value
    flag = [f"--{option.replace('_', '-')}={value}"] if source.startswith("flag") else []
    how = {"flags": [f"--set=unaddressed.{option}={value}"] if source == "set" else flag}
    return how | ({"cloud": ["--config-file=tempest.conf"]} if "file" in source else {})


SOURCES = ["flag", "set", "file", "environment", "flag beside a file", "environment beside a file"]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    "option, value, claim",
    [
        ("min_throughput", "0", "A11"),
        ("maintenance_command", "true", "A7"),
        ("source_macs", "3000", "A10"),
    ],
)
def test_an_option_runs_its_test_and_requires_its_claim(run, source, option, value, claim):
    core = writing(event(NAT, "exists") + GOOD)
    assert run(core, core, **given(source, option, value)) == 2  # as these do not prove it
    assert f"claim-({claim})" in regex(run)


@pytest.mark.parametrize("source", ["flag", "set", "file"])
def test_a_maintenance_command_runs_in_the_users_folder(run, source, monkeypatch):
    Path("it's here").mkdir()
    monkeypatch.chdir("it's here")
    script = """
from tempest.config import CONF
import subprocess
CONF.set_config_path(CONF_FILE)
subprocess.run(CONF.unaddressed.maintenance_command, shell=True)
"""
    how = given(source, "maintenance_command", "touch done")
    file = str(Path("tempest.conf").absolute()) if source == "file" else "etc/tempest.conf"
    run(f"CONF_FILE = {file!r}{script}", **how)
    assert Path("done").exists()


def test_a_flag_outranks_the_environment(run):
    os.environ["OS_UNADDRESSED__SOURCE_MACS"] = "0"
    core = writing(event(NAT, "exists") + GOOD)
    assert run(core, core, flags=["--source-macs=100", "--require=A10"]) == 2


@pytest.mark.parametrize("flags, left", [([], "old"), (["--image=new"], None)])
def test_so_does_one_that_names_something_in_the_cloud(run, flags, left):
    os.environ["OS_COMPUTE__IMAGE_REF"] = "old"
    run("", flags=flags)
    assert os.getenv("OS_COMPUTE__IMAGE_REF") == left


def test_a_log_with_no_folder_needs_no_room_in_the_users(run):
    Path("tempest.conf").write_text("[DEFAULT]\nlog_file = tempest.log\n")
    Path("tempest.log").mkdir()
    assert run(writing(event(NAT, "exists") + GOOD), cloud=["--config-file=tempest.conf"]) == 0


@pytest.mark.parametrize(
    "flags, code",
    [
        ("--require A10 -- --regex Nat", 2),
        ("--require P1 -- --regex Nat", 2),
        ("--require N1 -- --regex Nat", 0),
        ("--max-round-trip 5 -- --regex Nat|test_speed", 2),
        ("--max-round-trip 5 -- --regex Nat", 0),
    ],
)
def test_picked_tests_must_prove_what_is_required(run, flags, code):
    assert run(writing(event(NAT, "exists") + ran(NAT)), flags=flags.split()) == code


@pytest.mark.parametrize(
    "flags, said",
    [
        ("--require A11", "(--min-throughput)"),
        ("--require A11 -- --regex test_speed", "(--max-round-trip)"),
        ("--require A10 --source-macs 0", "(--source-macs)"),
        ("--max-maintenance-gap 5", "(--maintenance-command)"),
        ("--net1 a", "net2_network is not"),
        ("--jump-key k", "ssh_jump_host is not"),
        ("--appliance-image a", "(--appliance-mode) is not set"),
        ("--appliance-block icmp", "(--appliance-block) is set, but appliance_image_ref is not"),
        ("--appliance-flavor f", "(--appliance-flavor) is set"),
        ("--set DEFAULT.log_dir=missing", "/missing"),
        ("--set DEFAULT.log_file=missing/x.log", "log_file: Tempest cannot write"),
        ("--set DEFAULT.log_config_append=missing.ini", "missing.ini"),
        ("--set oslo_concurrency.lock_path=json/locks", "json is not a writable folder"),
        ("-- --regex test_bulk_create_delete_port", "select no test that is built on"),
    ],
)
def test_what_cannot_work_is_refused_before_the_login(run, monkeypatch, capsys, flags, said):
    monkeypatch.setattr(identity, "log_in", None)
    assert run(flags=flags.split()) == 2
    assert said in capsys.readouterr().err


def test_write_config_keeps_the_image_and_paths_that_work_there(run, monkeypatch, capsys):
    Path("disk").touch()
    monkeypatch.setattr(identity, "stored", lambda _: {"password": "x"})
    flags = "--write-config new --image-file disk --artifacts captures --min-throughput 5"
    assert run(flags=[*flags.split(), "--set=auth.use_dynamic_credentials=false"]) == 0
    assert f"artifacts_dir = {Path.cwd()}/captures" in Path("new/etc/tempest.conf").read_text()
    assert "report --require A11" in capsys.readouterr().out
    assert (run.glance.put.called, run.glance.delete_image.called) == (True, False)


@pytest.mark.parametrize("form", ["--appliance-{}", "--set=unaddressed.appliance_{}"])
def test_the_appliances_files_from_a_flag_or_an_option(run, monkeypatch, form):
    for name in "disk", "Key":
        Path(name).write_text("s3cret")
    monkeypatch.setattr(identity, "stored", lambda _: {"password": "x"})
    given = ["image-file=disk", "file=a=Key", "file=/b=Key"]
    given = ["image_file=disk", "files=a=Key,/b=Key"] if "--set" in form else given
    flags = ["--write-config=new", "--set=auth.use_dynamic_credentials=false"]
    assert run(flags=[*flags, *map(form.format, ["mode=router", *given])]) == 0
    written = Path("new/etc/tempest.conf").read_text()
    assert f"appliance_files = a={Path.cwd()}/Key,/b={Path.cwd()}/Key\n" in written
    assert "appliance_image_file = \n" in written and "image_ref = id\n" in written
    run.glance.put.assert_called_once()


def test_the_appliances_upload_is_removed_also_if_the_cloud_is_not_ready(run):
    Path("disk").touch()
    run.ready = False
    assert run(flags=["--appliance-image-file=disk", "--appliance-mode=router"]) == 2
    run.glance.delete_image.assert_called_once()


def test_a_files_missing_log_dir_is_named(run, capsys):
    Path("tempest.conf").write_text("[DEFAULT]\nlog_dir = missing\n")
    assert run(cloud=["--config-file=tempest.conf"]) == 2
    assert f"there is no folder {Path.cwd()}/missing" in capsys.readouterr().err


@pytest.mark.parametrize("status, code", [("active", 0), ("queued", 2)])
def test_an_upload_whose_answers_were_lost(run, status, code):
    Path("disk").write_bytes(b"QFI\xfb")
    glance = run.glance
    glance.post.side_effect = glance.put.side_effect = exceptions.Conflict()
    glance.get.return_value.json.return_value = {"status": status}
    assert (
        run(*[writing(event(NAT, "exists") + GOOD)] * (not code), flags=["--image-file=disk"])
        == code
    )
    glance.delete_image.assert_called_once()


@pytest.mark.parametrize("facts, workers", [({}, "2"), ({record.BORROWED: "theirs"}, "1")])
def test_a_borrowed_router_serves_one_worker(run, facts, workers):
    core = writing(event(NAT, "exists") + ran(NAT, observed=record.Record(facts=facts)) + CORE)
    run(core, core, flags=["--require", "A1", "--workers", "2"])
    assert run.last_flags[run.last_flags.index("--concurrency") + 1] == workers
