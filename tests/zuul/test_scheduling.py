# SPDX-License-Identifier: Apache-2.0
"""Which jobs run for a change, and on which branches. Zuul reports no error when none does."""

import re
import runpy
import textwrap
from unittest import mock

import pytest
import tenant
import yaml
from tenant import ADOPTER, DEVSTACK, HOME, NOVA, ROOT, Tenant
from zuul import configloader, model

TEMPLATE = "- project: {templates: [unaddressed-tempest-jobs]}"
BACKENDS = {"unaddressed-tempest-ovn", "unaddressed-tempest-ovs"}
TOX_JOBS = {"unaddressed-tox-lint", "unaddressed-tox-unit", "unaddressed-tox-zuul"}


def documented(words):
    """The example in the manual that has these words."""
    blocks = re.findall(r"::\n\n((?:    .*\n|\n)+)", (ROOT / "docs/zuul.rst").read_text())
    [block] = [block for block in blocks if words in block]
    return textwrap.dedent(block)


def tempest_options(job):
    phase = job.variables.get("devstack_local_conf", {}).get("test-config", {})
    return phase.get("$TEMPEST_CONFIG", {}).get("unaddressed", {})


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


@pytest.mark.parametrize("stale", ["master", "main-old", "stable/2026.1"])
def test_the_documented_tenant_entry_keeps_a_stale_branch_from_overriding_main(stale):
    [entry] = yaml.safe_load(documented("include-branches"))
    source = mock.Mock(
        getProject=lambda name: model.Project(name, mock.Mock(canonical_hostname=""))
    )
    config = configloader.TenantParser._getProject(source, entry, frozenset())
    assert HOME.endswith(f"/{config.project.name}")
    texts = {"main": tenant.TEXT, stale: tenant.TEXT.replace("timeout: 10800", "timeout: 1")}
    loaded = {branch: text for branch, text in texts.items() if config.includesBranch(branch)}

    for branches, timeout in (texts, 1), (loaded, 10800):
        jobs = Tenant(TEMPLATE, branches).jobs(ADOPTER, "master")
        assert {job.timeout for job in jobs.values()} == {timeout}


@pytest.mark.parametrize("template", ["", f"{TEMPLATE}\n"])
def test_the_documented_lines_for_a_renamed_branch_test_that_release_and_the_change(template):
    renamed, branch = "unmaintained/2024.1", "stable/2024.1"
    zuul = Tenant(template + documented(renamed), releases=["master", renamed])
    job = zuul.jobs(ADOPTER, branch)["unaddressed-tempest-ovn"]
    checkouts = [zuul.checkout(job, project, branch) for project in (DEVSTACK, NOVA, ADOPTER, HOME)]
    assert checkouts == [renamed, renamed, branch, "main"]
    assert "unaddressed_any_release" not in job.variables


@pytest.mark.parametrize("branch", ["main", "other"])
def test_a_change_of_ours_is_tested_on_every_release(branch):
    zuul = Tenant(our_branches=["main", "other"])
    jobs = zuul.jobs(HOME, branch)
    ours = {name for name in zuul.layout.jobs if name.startswith("unaddressed-")}
    assert ours - jobs.keys() == {f"unaddressed-tempest-{x}" for x in ("addon", "run", "base")}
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
        assert tempest_options(jobs[name]) == {"keep_on_failure": True}
        assert jobs[name].variables["devstack_localrc"]["UNADDRESSED_ZUUL_DIR"]


def test_the_jobs_select_tests_with_the_plugins_own_patterns():
    claims = runpy.run_path(str(ROOT / "unaddressed_tools/require.py"))
    jobs = Tenant().jobs(HOME, "main")
    for name in jobs.keys() - TOX_JOBS:
        wanted = claims["SMOKE_TESTS" if name.endswith("-smoke") else "ALL_TESTS"]
        assert jobs[name].variables["tempest_test_regex"] == wanted
    assert f": {claims['SMOKE_TESTS']}\n" in documented("unaddressed-tempest-run")


def test_every_tempest_job_enforces_the_verdict_in_its_run_playbook():
    jobs = Tenant().jobs(HOME, "main")
    for name in jobs.keys() - TOX_JOBS:
        assert [playbook.path for playbook in jobs[name].run] == ["playbooks/run.yaml"]


@pytest.mark.parametrize(
    ("parent", "run"),
    [("unaddressed-tempest-run", "playbooks/run.yaml"), ("unaddressed-tempest-addon", "mine.yaml")],
)
def test_the_documented_lines_add_the_tests_to_an_existing_job_and_change_nothing_else(parent, run):
    existing = """
        - job:
            name: my-tempest-job
            parent: devstack-tempest
            run: mine.yaml
            timeout: 100
            vars:
              tox_envlist: integrated-full
              tempest_test_regex: mine
              unaddressed_work_dir: /mine
              devstack_services: {c-api: true}
              devstack_localrc: {UNADDRESSED_IMAGE_URL: "file:///mine.qcow2"}
              devstack_local_conf:
                test-config: {$TEMPEST_CONFIG: {unaddressed: {artifacts_dir: /captures}}}
        - project: {check: {jobs: [my-tempest-job]}}
    """
    added = documented("unaddressed-tempest-run").replace("unaddressed-tempest-run", parent)
    zuul = Tenant(textwrap.dedent(existing) + added)
    [job] = zuul.jobs(ADOPTER, "master").values()
    assert [playbook.path for playbook in job.run] == [run]
    assert [playbook.path for playbook in job.pre_run] == ["upstream.yaml", "playbooks/pre.yaml"]
    assert [playbook.path for playbook in job.post_run] == ["playbooks/post.yaml"]
    assert zuul.checkout(job, HOME, "master") == "main"
    assert job.variables["devstack_plugins"]
    assert (job.timeout, job.variables["devstack_services"]) == (100, {"c-api": True})
    assert tempest_options(job) == {"artifacts_dir": "/captures"}
    assert job.variables["devstack_localrc"]["UNADDRESSED_IMAGE_URL"] == "file:///mine.qcow2"
    names = "tox_envlist", "tempest_test_regex", "unaddressed_work_dir"
    assert [job.variables[name] for name in names] == ["integrated-full", "mine", "/mine"]
