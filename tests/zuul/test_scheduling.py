"""Which jobs run for a change, and on which branches. Zuul reports no error when none does."""

import re
import runpy
import sys
import textwrap
from unittest import mock

import pytest
import tenant
from tenant import ADOPTER, DEVSTACK, HOME, ROOT, Tenant

TEMPLATE = "- project: {templates: [unaddressed-tempest-jobs]}"
BACKENDS = {"unaddressed-tempest-ovn", "unaddressed-tempest-ovs"}
TOX_JOBS = {"unaddressed-tox-lint", "unaddressed-tox-unit", "unaddressed-tox-zuul"}


def documented(words):
    """The example in the manual that has these words."""
    blocks = re.findall(r"::\n\n((?:    .*\n|\n)+)", (ROOT / "docs/zuul.rst").read_text())
    [block] = [block for block in blocks if words in block]
    return textwrap.dedent(block)


def tempest_options(job):
    return job.variables["devstack_local_conf"]["test-config"]["$TEMPEST_CONFIG"]["unaddressed"]


@pytest.mark.parametrize("exclude", [(), ("project",)])
@pytest.mark.parametrize("our_branches", [["main"], ["main", "master", "stable/2026.1"]])
@pytest.mark.parametrize(
    ("branch", "release"),
    [
        ("master", "master"),
        ("stable/2026.1", "stable/2026.1"),
        ("main", "master"),
        ("feature/x", "master"),
        ("stable/1.0", "master"),
        ("stable/lts", "master"),
    ],
)
def test_an_adopter_always_gets_its_jobs(branch, release, our_branches, exclude):
    text = "- project: {templates: [unaddressed-tempest-jobs, unaddressed-tempest-smoke-jobs]}"
    zuul = Tenant(text, our_branches, exclude=exclude)
    assert len(zuul.jobs(ADOPTER, branch, pipeline="experimental")) == 2
    for pipeline in "check", "gate":
        jobs = zuul.jobs(ADOPTER, branch, pipeline=pipeline)
        assert jobs.keys() == {*BACKENDS, "unaddressed-tempest-smoke"}
        for job in jobs.values():
            assert zuul.checkout(job, ADOPTER, branch) == branch
            assert zuul.checkout(job, DEVSTACK, branch) == release
            assert zuul.checkout(job, HOME, branch) == "main"


def test_without_the_pragma_a_second_branch_would_take_the_jobs_away(monkeypatch):
    text = tenant.TEXT.replace("- pragma:\n    implied-branch-matchers: false\n", "")
    monkeypatch.setattr(tenant, "TEXT", text)
    assert Tenant(TEMPLATE, ["main", "other"]).jobs(ADOPTER, "master") == {}


@pytest.mark.parametrize("branch", ["main", "other"])
def test_a_change_of_ours_is_tested_on_every_release(branch):
    zuul = Tenant(our_branches=["main", "other"])
    jobs = zuul.jobs(HOME, branch)
    ours = {name for name in zuul.layout.jobs if name.startswith("unaddressed-")}
    assert ours - jobs.keys() == {"unaddressed-tempest-addon", "unaddressed-tempest-base"}
    for name in jobs.keys() - TOX_JOBS:
        stable = re.search(r"(\d{4})-(\d)$", name)
        release = f"stable/{stable[1]}.{stable[2]}" if stable else "master"
        assert zuul.checkout(jobs[name], DEVSTACK, branch) == release
        assert zuul.checkout(jobs[name], HOME, branch) == branch


@pytest.mark.parametrize("branch", ["main", "stable/2026.2"])
def test_the_documented_lines_bring_back_a_job_whose_branch_devstack_lacks(branch):
    releases = ["master", "stable/2026.1"]
    plain = "- project: {check: {jobs: [unaddressed-tempest-ovn]}}"
    assert Tenant(plain, releases=releases).jobs(ADOPTER, branch) == {}

    zuul = Tenant(documented("override-checkout: master"), releases=releases)
    [job] = zuul.jobs(ADOPTER, branch).values()
    assert zuul.checkout(job, DEVSTACK, branch) == "master"
    assert zuul.checkout(job, ADOPTER, branch) == branch


@pytest.mark.parametrize(
    ("file", "runs"),
    [
        ("README.rst", False),
        ("doc/source/conf.py", False),
        ("docs/report.png", False),
        ("releasenotes/notes/a.yaml", False),
        ("nova/tests/unit/test_a.py", False),
        ("neutron/tests/functional/test_a.py", False),
        ("tests/datapath/netns.py", False),
        ("nova/network/neutron.py", True),
        ("requirements.txt", True),
        ("devstack/plugin.sh", True),
        ("playbooks/post.yaml", True),
        ("unaddressed_lab/guests/build.sh", True),
        ("unaddressed_tempest_plugin/tests/scenario/test_nat.py", True),
    ],
)
def test_docs_and_unit_tests_cost_no_devstack(file, runs):
    zuul = Tenant(TEMPLATE)
    assert bool(zuul.jobs(ADOPTER, "master", [file])) == runs
    assert (zuul.jobs(HOME, "main", [file]).keys() != TOX_JOBS) == runs


def test_two_node_jobs_must_prove_traffic_between_hosts():
    for name, job in Tenant().jobs(HOME, "main").items():
        required = job.variables.get("unaddressed_required_claims")
        assert required == (["N7"] if name.endswith("-multinode") else None)


def test_every_tempest_job_keeps_the_evidence_of_a_failure():
    jobs = Tenant().jobs(HOME, "main")
    for name in jobs.keys() - TOX_JOBS:
        assert tempest_options(jobs[name]) == {
            "artifacts_dir": "{{ unaddressed_work_dir }}/artifacts",
            "keep_on_failure": True,
        }


def test_the_jobs_select_tests_with_the_plugins_own_patterns():
    # claims.py imports Tempest, which this environment lacks.
    with pytest.MonkeyPatch.context() as patch:
        for name in "tempest", "tempest.lib":
            patch.setitem(sys.modules, name, mock.Mock())
        claims = runpy.run_path(str(ROOT / "unaddressed_tempest_plugin/claims.py"))
    jobs = Tenant().jobs(HOME, "main")
    for name in jobs.keys() - TOX_JOBS:
        wanted = claims["SMOKE_TESTS" if name.endswith("-smoke") else "ALL_TESTS"]
        assert jobs[name].variables["tempest_test_regex"] == wanted
    assert f"|{claims['SMOKE_TESTS']}" in documented("unaddressed-tempest-addon")


def test_the_documented_lines_add_the_tests_to_an_existing_job_and_change_nothing_else():
    existing = """
        - job:
            name: my-tempest-job
            parent: devstack-tempest
            timeout: 100
            vars: {tox_envlist: all, devstack_services: {c-api: true}}
        - project: {check: {jobs: [my-tempest-job]}}
    """
    zuul = Tenant(textwrap.dedent(existing) + documented("unaddressed-tempest-addon"))
    [job] = zuul.jobs(ADOPTER, "master").values()
    assert [playbook.path for playbook in job.pre_run] == ["upstream.yaml", "playbooks/pre.yaml"]
    assert [playbook.path for playbook in job.post_run] == ["playbooks/post.yaml"]
    assert zuul.checkout(job, HOME, "master") == "main"
    assert job.variables["devstack_plugins"]
    assert (job.timeout, job.variables["devstack_services"]) == (100, {"c-api": True})
    assert "keep_on_failure" not in tempest_options(job)
