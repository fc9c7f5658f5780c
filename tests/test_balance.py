# SPDX-License-Identifier: Apache-2.0
"""The plan for even workers, as stestr itself reads it."""

import pytest
from stestr import scheduler

from unaddressed_tempest_plugin.tests import needs
from unaddressed_tempest_plugin.tests.scenario import base
from unaddressed_tools import catalog, main, require
from unaddressed_tools.report import stream
from unaddressed_tools.run import balance, runner, workspace

IDS = [f"{entry.name}[id-1,slow]" for entry in catalog.entries()]


def shares(folder, workers, ids=IDS):
    _, path = balance.worker_file(folder, workers)
    return scheduler.generate_worker_partitions(ids, path)


def classes(ids):
    return {each.split(".")[-2] for each in ids}


@pytest.mark.parametrize("workers", [1, 2, 3, 8, 40])
def test_every_test_runs_once_and_with_its_class(tmp_path, workers):
    ids = [*IDS, "unaddressed_tempest_plugin.tests.test_new.NewNatTest.test_it[id-2]"]
    ids += ["tempest.api.compute.test_x.ServersTest.test_it[id-3]", "theirs.test_y.Their.test_it"]
    found = shares(tmp_path, workers, ids)
    assert len(found) <= workers
    assert sorted(each for share in found for each in share) == sorted(ids)
    assert sum(len(classes(share)) for share in found) == len(classes(ids))


def test_tempest_takes_the_plan_together_with_a_selection(tmp_path):
    results = tmp_path / "results.subunit"
    nothing = {"service_available.neutron": "false"}  # so each class skips, and needs no cloud
    with workspace.temporary() as space:
        space.write(nothing)
        selection = ["--regex", require.ALL_TESTS, "--exclude-regex", r"\.NatTest\."]
        selection += balance.worker_file(space.folder, 2)
        assert not runner.run_tests(space, selection, results).failed
    skipped = [each.id.rstrip(")").split(".")[-1] for each in stream.read(results).tests]
    assert sorted(skipped) == sorted(classes(IDS) - {"NatTest"})


def test_the_command_prints_a_file_that_stestr_reads(tmp_path, capsys):
    assert main.main(["workers", "2"]) == 0
    (path := tmp_path / "printed").write_text(capsys.readouterr().out)
    found = scheduler.generate_worker_partitions(IDS, str(path))
    assert list(map(sorted, found)) == list(map(sorted, shares(tmp_path, 2)))


@pytest.mark.parametrize("workers", [2, 3])
@pytest.mark.parametrize("two_hosts", [False, True])
@pytest.mark.parametrize("core", [False, True], ids=["after the core tests", "with them"])
def test_the_shares_are_even(tmp_path, workers, two_hosts, core):
    seconds = {
        entry.cls.__name__: needs.size_of(entry.cls).seconds
        for entry in catalog.entries()
        if (two_hosts or needs.two_hosts not in entry.cls.needs) and (core or not entry.is_smoke)
    }
    loads = [sum(seconds.get(name, 0) for name in classes(s)) for s in shares(tmp_path, workers)]
    assert len(loads) == workers
    assert max(loads) <= 1.1 * sum(loads) / workers


def test_each_class_that_logs_in_declares_its_servers():
    logging_in = {e.cls for e in catalog.entries() if issubclass(e.cls, base.ScenarioTest)}
    sizes = {cls.__name__: needs.size_of(cls) for cls in logging_in}
    assert [name for name, size in sizes.items() if not size.endpoints + size.forwarders] == []
