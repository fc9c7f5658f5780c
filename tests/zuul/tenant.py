# SPDX-License-Identifier: Apache-2.0
"""A tenant in Zuul's own model, which says what a change would run and check out.

It has no scheduler. Upstream's jobs are only names here, on the branches that define them.
"""

from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from zuul import configloader, model
from zuul.executor.server import AnsibleJob

ROOT = Path(__file__).resolve().parents[2]
TEXT = (ROOT / ".zuul.yaml").read_text()
[HOME] = [line.split()[3] for line in TEXT.splitlines() if "&home" in line]
ADOPTER = "opendev.org/example/adopter"
DEVSTACK = "opendev.org/openstack/devstack"
NOVA = "opendev.org/openstack/nova"
RELEASES = ["master", "stable/2026.2", "stable/2026.1", "stable/2025.2"]

BASE_JOBS = """
- job: {name: base, parent: null, run: run.yaml}
- job: {name: openstack-tox}
- nodeset: {name: openstack-single-node-noble, nodes: []}
- nodeset: {name: openstack-two-node-noble, nodes: []}
"""
DEVSTACK_JOBS = f"- job: {{name: devstack, required-projects: [{DEVSTACK}]}}"
TEMPEST_JOBS = "- job: {name: devstack-tempest, parent: devstack, pre-run: upstream.yaml}"


class Tenant:
    def __init__(self, adopter="[]", our_branches=("main",), releases=RELEASES, exclude=()):
        """`adopter` is that project's .zuul.yaml, and `exclude` the kinds not loaded from ours.

        `our_branches` may map each branch to its own .zuul.yaml.
        """
        self.tenant = model.Tenant("example")
        self.tenant.default_base_job = "base"
        self.tenant.allowed_labels = self.tenant.disallowed_labels = None
        self.layout = self.tenant.layout = model.Layout(self.tenant)
        self.add("opendev.org/example/config", ["master"], BASE_JOBS, trusted=True)
        self.add(DEVSTACK, releases, DEVSTACK_JOBS)
        self.add("opendev.org/openstack/tempest", ["master"], TEMPEST_JOBS)
        self.add(HOME, our_branches, TEXT, exclude=exclude)
        self.add(NOVA, releases, "[]")
        others = ["main", "feature/x", "stable/1.0", "stable/lts", "stable/2024.1"]
        self.add(ADOPTER, [*others, *RELEASES], adopter)

    def add(self, canonical_name, branches, text, trusted=False, exclude=()):
        host, name = canonical_name.split("/", 1)
        source = mock.Mock(canonical_hostname=host)
        config = model.TenantProjectConfig(model.Project(name, source))
        config.branches, config.trusted = list(branches), trusted
        self.tenant.addTPC(config)
        for branch in branches:
            origin = model.SourceContext(canonical_name, name, "git", branch, ".zuul.yaml")
            context = configloader.ParseContext(SimpleNamespace(connections={}), None, None, None)
            adders = {
                "pragma": lambda _: None,  # parsing it is enough
                "job": self.layout.addJob,
                "nodeset": self.layout.addNodeSet,
                "project-template": self.layout.addProjectTemplate,
                "project": lambda stanza: self.layout.addProjectConfig(canonical_name, stanza),
            }
            own_text = branches[branch] if isinstance(branches, dict) else text
            for item in configloader.safe_load_yaml(own_text, origin):
                [(kind, body)] = item.items()
                if kind not in exclude:
                    parser = getattr(context, f"{kind.replace('-', '_')}_parser")
                    adders[kind](parser.fromYaml(body))
            assert context.error_list == []

    def jobs(self, project, branch, files=("code.py",), pipeline="check"):
        """The jobs that would run for a change, by name, with all that they inherit."""
        change = model.Change(self.tenant.getProject(project)[1])
        change.branch, change.ref, change.files = branch, "refs/changes/1", list(files)
        item = mock.Mock(parameters={}, event=None)
        item.manager.pipeline.name, item.manager.tenant = pipeline, self.tenant
        item.updatesJobConfig.return_value = False
        wanted = self.layout.getProjectPipelineConfig(item, change)
        if wanted is None:
            return {}

        # Freezing a job would write it to ZooKeeper, so keep the job as it is just before that.
        def freeze(job, *_):
            frozen = SimpleNamespace(job=job, uuid=job.name)
            frozen._set = vars(frozen).update
            return frozen

        found, errors = [], {}
        graph = SimpleNamespace(addJob=found.append)
        with mock.patch.object(model.Job, "freezeJob", freeze):
            self.layout.extendJobGraph(
                None, item, change, wanted, graph, set(), False, True, None, errors
            )
        assert errors == {}
        return {frozen.job.name: frozen.job for frozen in found if frozen.matches_change}

    def checkout(self, job, project, branch):
        """The branch of `project` that the executor picks, for a change to `branch`."""
        branches = self.tenant.getProjectBranches(project)
        executor = SimpleNamespace(project_info={project: {"branches": branches, "refs": branches}})
        override = job.required_projects.get(project, model.JobProject(project)).override_checkout
        metadata = self.layout.getProjectMetadata(project)
        default = (metadata and metadata.default_branch) or "master"
        return AnsibleJob.resolveBranch(
            executor, project, None, branch, None, job.override_checkout, None, override, default
        )[0]
