# SPDX-License-Identifier: Apache-2.0
"""Our base class in a whole worker, between two runs of another plugin's test."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import subunit
import testtools

from tests.test_accounts import (
    ACCOUNT,
    CONF,
    DYNAMIC,
    FROM_FILE,
    cloud,  # noqa: F401
    run_in,
)
from unaddressed_tempest_plugin import record

FAULT = 500, '{"NeutronError": {"type": "HTTPInternalServerError"}}'


@pytest.fixture
def work(cloud, tmp_path):  # noqa: F811
    """Gives the other plugin's two results, and ours. `cloud` is the server."""

    def work(name, auth=FROM_FILE, env=None, keep=False):
        identity = "ca_certificates_file = right.pem"
        text = CONF.format(auth=auth, url=cloud.url, identity=identity, clients="")
        text += f"[service_available]\nnova = false\n[unaddressed]\nkeep_on_failure = {keep}"
        (tmp_path / "tempest.conf").write_text(text)
        (tmp_path / "accounts.yaml").write_text(ACCOUNT.replace("s3cret", "theirs-logs-this"))
        path = os.pathsep.join([str(Path(__file__).parents[1]), os.getenv("PYTHONPATH", "")])
        env = {"TEMPEST_CONFIG_DIR": str(tmp_path), "PYTHONPATH": path, **(env or {})}
        command = [sys.executable, "-Wignore", "-m", "tests.worker_child", name]
        stream = subprocess.check_output(command, cwd=tmp_path, env=env, timeout=100)
        found = []
        collector = testtools.StreamToDict(found.append)
        collector.startTestRun()
        subunit.ByteStreamToStreamResult(io.BytesIO(stream), "stdout").run(collector)
        ended = [
            {"status": each["status"], **{k: v.as_text() for k, v in each["details"].items()}}
            for each in found
            if each["status"] != "exists"
        ]
        return (ended[0], ended[-1]), ended[1:-1]

    cloud.made["extensions"] = [{"alias": "ip_allocation"}]
    work.cloud, cloud.forgets = cloud, True
    return work


def left(server):
    made = server.made.get("networks", []) + server.made.get("ports", [])
    return [each for each in made if each["name"] != "theirs"]


@pytest.mark.parametrize("name", ["Updating", "Failing"])
def test_another_plugin_finds_the_process_as_it_was(work, tmp_path, name):
    (before, after), ours = work(name)
    assert (before["status"], after["status"], ours[-1]["status"]) == ("success",) * 3
    assert json.loads(after["state"]) == json.loads(before["state"])
    assert "for all to see" in after["pythonlogging:''"]
    assert "s3cret" not in (tmp_path / "tempest.log").read_text() + json.dumps(ours)


def test_one_500_fails_the_test_under_plain_tempest_and_leaves_nothing(work):
    work.cloud.mishaps["PUT", "ports"] = [FAULT]
    _, (ours,) = work("Updating")
    assert (ours["status"], left(work.cloud)) == ("fail", [])
    assert "ServerFault" in ours["traceback"]


def test_under_run_it_passes_and_the_tear_down_is_in_the_classs_last_record(work, tmp_path):
    work.cloud.mishaps = {("PUT", "ports"): [(500, "<html>")], ("DELETE", "networks"): [FAULT]}
    _, (ours,) = work("Updating", env=run_in(tmp_path))
    assert (ours["status"], left(work.cloud)) == ("success", [])
    retries = json.loads(ours[record.ATTACHMENT])["retries"]
    assert [each.split()[0] for each in retries] == ["PUT", "DELETE"]


def test_a_500_in_the_tear_down_is_outlasted_and_reported_under_plain_tempest(work):
    work.cloud.mishaps["DELETE", "networks"] = [FAULT]
    _, (test, tear_down) = work("Updating")
    assert (test["status"], tear_down["status"], left(work.cloud)) == ("success", "fail", [])


def test_what_is_kept_gives_way_to_a_later_test_of_the_same_project(work):
    work.cloud.quotas["networks"] = 2 + 1  # the other plugin's
    _, ours = work("Failing", keep=True)
    assert [each["status"] for each in ours] == ["fail", "fail", "success"]
    (network,) = left(work.cloud)
    assert network["id"] in ours[0]["resources"]
    assert "test_2 kept is deleted" in ours[2][record.ATTACHMENT]


def test_with_dynamic_accounts_all_is_kept_and_the_class_gets_a_new_project(work):
    _, ours = work("Failing", DYNAMIC, keep=True)
    assert [each["status"] for each in ours] == ["fail", "fail", "success"]
    projects = [each["name"] for each in work.cloud.made["projects"] if "Failing" in each["name"]]
    assert len(projects) == len(left(work.cloud)) == 2
    assert all(name in each["kept"] for name, each in zip(projects, ours, strict=False))
