# SPDX-License-Identifier: Apache-2.0
"""The job file is valid for Zuul, and the names that Zuul's schemas cannot check are real."""

import configparser
import os
import re
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest
import voluptuous
import yaml
from zuul import configloader, model

ROOT = Path(__file__).resolve().parents[2]
TEXT = (ROOT / ".zuul.yaml").read_text()
ITEMS = yaml.safe_load(TEXT)
JOBS = {item["job"]["name"]: item["job"] for item in ITEMS if "job" in item}
UPSTREAM = [
    (kind, name, f"{repository}/{path}")
    for repository, kinds in yaml.safe_load((ROOT / "tests/zuul/upstream.yaml").read_text()).items()
    for kind, paths in kinds.items()
    for path, names in paths.items()
    for name in names
]


def parse(text):
    """Run Zuul's loader and parsers, as its scheduler does, and return their complaints."""
    source = model.SourceContext("example.org/plugin", "plugin", "git", "main", ".zuul.yaml")
    context = configloader.ParseContext(SimpleNamespace(connections={}), None, None, None)
    for item in configloader.safe_load_yaml(text, source):
        [(kind, body)] = item.items()
        getattr(context, f"{kind.replace('-', '_')}_parser").fromYaml(body)
    return context.error_list


def scheduled(kind):
    """The jobs that the project, or a template, puts in its pipelines."""
    parts = [part for item in ITEMS for part in item.get(kind, {}).values()]
    entries = [job for part in parts if isinstance(part, dict) for job in part["jobs"]]
    return {job if isinstance(job, str) else next(iter(job)) for job in entries}


def names_used():
    used = defaultdict(set)
    for job in JOBS.values():
        groups = job.get("group-vars", {})
        used["job"] |= {job["parent"]} - JOBS.keys()
        used["nodeset"] |= {job.get("nodeset")} - {None}
        used["group"] |= groups.keys()
        for variables in job.get("vars", {}), *groups.values():
            used["job variable"] |= variables.keys()
            used["service"] |= variables.get("devstack_services", {}).keys()
            used["shell variable"] |= variables.get("devstack_localrc", {}).keys()
            for phase in variables.get("devstack_local_conf", {}).values():
                for file, sections in phase.items():
                    used["shell variable"].add(file.lstrip("/$"))
                    for section in sections.keys() - {"unaddressed"}:
                        used["option"].update(sections[section])

    playbooks = "".join(path.read_text() for path in (ROOT / "playbooks").rglob("*.yaml"))
    for listed in re.findall(r"roles:((?:\n +- [\w-]+$)+)", playbooks, re.M):
        used["role"].update(yaml.safe_load(listed))
    used["role"].update(re.findall(r"_role:\s+name: (\S+)", playbooks))
    used["job variable"].update(re.findall(r"vars:\s+(\w+): true", playbooks))
    used["group"] |= set(re.findall(r"hosts: (\S+)", playbooks)) - {"all", "localhost"}
    used["job variable"] |= set(
        re.findall(r"\b(?:devstack|tempest|run_tempest)_\w+|external_bridge_mtu", playbooks)
    )

    shell = "".join(path.read_text() for path in (ROOT / "devstack").iterdir())
    shell = re.sub(r"(?m)^ *# .*", "", shell)
    for names in re.findall(r"(?:(?:en|dis)able_service|is_service_enabled) ([a-z0-9 -]+)", shell):
        used["service"].update(names.split())
    for pair in re.findall(r"(?m)\$\{?([A-Z]\w+)|^ *([A-Z]\w+)\+?=", shell):
        if not (name := "".join(pair)).startswith(("BASH_", "LINENO", "PYTHONPATH")):
            used["shell variable"].add(name)
    used["option"].update(re.findall(r'iniset "\$NEUTRON_CONF" \S+ (\S+)', shell))
    # A command with an underscore in its name, that is not ours, is DevStack's.
    commands = re.findall(r"(?m)(?:^#? *|\$\(|(?:if|!|&&) )([a-z]+_\w+|die|iniset) (?!=)", shell)
    used["shell function"] = set(commands)
    found = {(kind, name) for kind, names in used.items() for name in names}
    return {(kind, name) for kind, name in found if not name.lower().startswith("unaddressed_")}


def test_zuul_accepts_the_file():
    assert parse(TEXT) == []


@pytest.mark.parametrize("key", ["post-run", "experimental:\n      jobs", "default-branch"])
def test_zuul_would_refuse_a_misspelt_key(key):
    with pytest.raises(voluptuous.Invalid):
        parse(TEXT.replace(f"{key}:", f"{key}x:"))


def test_every_job_is_scheduled_and_every_scheduled_job_exists():
    assert scheduled("project") == {name for name, job in JOBS.items() if not job.get("abstract")}
    assert scheduled("project-template") <= scheduled("project")


def test_the_playbooks_and_tox_environments_exist():
    tox = configparser.ConfigParser()
    tox.read(ROOT / "tox.ini")
    for job in JOBS.values():
        playbooks = [job[key] for key in ("pre-run", "run", "post-run") if key in job]
        assert all((ROOT / playbook).is_file() for playbook in playbooks)
        if job["parent"] == "openstack-tox":
            assert f"testenv:{job['vars']['tox_envlist']}" in tox


def test_the_unit_job_installs_the_packages_that_tools_test_does():
    assert JOBS["unaddressed-tox-unit"]["run"] == "playbooks/unit.yaml"
    script = (ROOT / "tools/test").read_text().replace("\\\n", " ")
    [packages] = re.findall(r"(?m)^prepare \S+ (.*)", script)
    listed = re.findall(r"(?m)^([a-z]\S+) ", (ROOT / "bindep.txt").read_text())
    assert set(listed) == set(packages.split())


def test_the_pre_run_installs_the_packages_that_the_devstack_plugin_does():
    [packages] = re.findall(r"install_package (.*)", (ROOT / "devstack/plugin.sh").read_text())
    [listed] = re.findall(r"apt:\s+name: (.*)", (ROOT / "playbooks/pre.yaml").read_text())
    assert set(yaml.safe_load(listed)) == {*packages.split(), "python3-venv"}


def test_other_ci_systems_install_where_the_secret_is_not_available():
    files = (ROOT / "examples/ci" / name for name in ("github-steps.yaml", "gitlab-ci.yaml"))
    github, gitlab = (yaml.safe_load(file.read_text()) for file in files)
    [step] = [step for step in github if "pip install" in str(step)]
    assert "secrets." not in str(step)
    assert "secrets." not in str(github[: github.index(step)])
    [job] = [job for job in gitlab.values() if "pip install" in str(job)]
    assert "environment" not in job
    assert "TEMPEST_CONF" not in str(job)


def test_the_two_lines_that_name_the_repository_agree():
    addon = JOBS["unaddressed-tempest-addon"]
    [home] = [project["name"] for project in addon["required-projects"]]
    name = home.split("/")[-1]
    assert addon["vars"]["devstack_plugins"] == {name: f"https://{home}"}
    assert len([line for line in TEXT.splitlines() if name in line]) == 2


def test_the_list_has_exactly_the_upstream_names_that_we_use():
    assert names_used() == {(kind, name) for kind, name, _ in UPSTREAM}


@pytest.mark.skipif(
    not os.environ.get("UNADDRESSED_UPSTREAM"),
    reason="set UNADDRESSED_UPSTREAM to a folder of upstream's checkouts",
)
def test_upstream_has_every_name_in_the_list():
    folder = Path(os.environ["UNADDRESSED_UPSTREAM"])
    missing = []
    for kind, name, path in UPSTREAM:
        assert (folder / path).is_file(), f"UNADDRESSED_UPSTREAM lacks {path}: clone it there"
        before = {
            "job": r"- job:\s+name: ",
            "nodeset": r"- nodeset:\s+name: ",
            "group": "- name: ",
            "role": "(?:- |name: )",
            "shell function": "function ",
        }.get(kind, r"(?<![\w-])")
        code = re.sub(r"(?m)^ *#.*", "", (folder / path).read_text())
        if not re.search(rf"{before}{name}(?![\w-])", code):
            missing.append(f"{kind} {name} in {path}")
    assert missing == []
