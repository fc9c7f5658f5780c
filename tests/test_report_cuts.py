# SPDX-License-Identifier: Apache-2.0
"""A stream that was cut is never a pass, and a large one costs little memory."""

import io
import itertools
import os
import resource
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
import subunit
import testtools
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from tests.report_streams import (
    ADMIN,
    CORE,
    GOOD,
    HIDDEN,
    NAT,
    event,
    ran,
    report,
    version_1,
    workspace,  # noqa: F401
)
from unaddressed_tempest_plugin.record import Record
from unaddressed_tools.main import main
from unaddressed_tools.report import stream, verdict

LOG = "pythonlogging:''"
FAILURE = Record(problem="caf\xe9\xb3 was lost", disproves=["B1"])


def on_a_worker(test):
    """With the tag that stestr gives it."""
    tagged = io.BytesIO()
    tagger = testtools.StreamTagger([subunit.StreamResultToBytes(tagged)], add=["worker-0"])
    subunit.ByteStreamToStreamResult(io.BytesIO(test)).run(tagger)
    return tagged.getvalue()


PACKETS = [on_a_worker(each) for each in (ran(NAT), CORE, ran(HIDDEN, "fail", FAILURE))]
VERSIONS = {1: [version_1(each) for each in PACKETS], 2: PACKETS}


def verdict_of(data):
    return verdict.build_report(stream.parse(Path("run"), io.BytesIO(data))).verdict


@pytest.mark.parametrize(
    ("before", "cut", "after"), [*itertools.product((1, 2), (1, 2), (0, 1, 2))]
)
def test_no_cut_in_a_failing_test_passes_whatever_is_joined_to_it(before, cut, after):
    good, failing = b"".join(VERSIONS[before][:2]), VERSIONS[cut][2]
    more = VERSIONS[after][1] if after else b""
    assert (verdict_of(good + more), verdict_of(good + failing + more)) == ("pass", "fail")
    # The start has every kind of line and packet, and so does the end.
    sizes = [*range(1, 250), *range(250, len(failing), 41), *range(len(failing) - 50, len(failing))]
    assert [n for n in sizes if verdict_of(good + failing[:n] + more) == "pass"] == []


@settings(
    max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.data(), st.sampled_from([1, 2]), st.permutations([0, 1, 2, 0, 1]))
def test_a_stream_that_lost_any_range_of_bytes_is_no_pass(data, version, order):
    """Unless what is left is whole tests, as a shorter run would have written them."""
    tests = [VERSIONS[version][n] for n in order]
    whole, first = b"".join(tests), len(b"".join(tests[: order.index(2)]))
    inside = first + data.draw(st.integers(1, len(VERSIONS[version][2]) - 2))
    other = data.draw(st.sampled_from([0, len(whole)]) | st.integers(0, len(whole)))
    left = whole[: min(inside, other)] + whole[max(inside, other) :]
    runs = (itertools.combinations(tests, size) for size in range(len(tests)))
    assume(left not in map(b"".join, itertools.chain(*runs)))
    assume(version == 2 or HIDDEN.encode() in left)  # less than its name is like a stray warning
    assert verdict_of(left) != "pass"


@pytest.mark.parametrize("version", [1, 2])
def test_a_failure_after_the_damage_is_still_found(version):
    nat, core, failing = VERSIONS[version]
    assert verdict_of(nat[len(nat) // 2 :] + core + failing) == "fail"


def test_a_stream_may_come_from_a_pipe():
    reader, writer = os.pipe()
    os.write(writer, GOOD)
    os.close(writer)
    assert main(["report", f"/dev/fd/{reader}"]) == 0
    os.close(reader)


def test_a_small_stream_needs_little_address_space_and_no_tempest():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (300_000 * 1024,) * 2)

    run = Path(__file__).with_name("fixtures") / "f4e061b-pass.subunit"
    flags = ["--html=page", "--json=json", "--junit=xml", f"--against={run.with_suffix('.json')}"]
    command = [sys.executable, "-X", "importtime", "-m", "unaddressed_tools", "report", run, *flags]
    done = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-500:]
    assert not {"tempest", "openstack"} & {line.split()[-1] for line in done.stderr.splitlines()}


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("attachment", [LOG, "console"])
def test_a_large_stream_needs_less_than_twice_its_size(version, attachment):
    text = {attachment: ("\u2713" + "x" * 2000 + "\n") * 100}
    tests = b"".join(ran(f"{ADMIN}.test_{n}", "fail", FAILURE, **text) for n in range(50))
    report(GOOD)  # so that all is imported
    Path("run").write_bytes(version_1(tests) if version == 1 else tests)
    tracemalloc.start()
    try:
        assert main(["report", "run", "--html=page", "--json=json", "--junit=xml"]) == 1
        assert tracemalloc.get_traced_memory()[1] < 2 * len(tests)
    finally:
        tracemalloc.stop()


def test_a_long_attachment_keeps_both_ends():
    pieces = [b"first line\n", *[b"x" * 2**17] * 20, b"\nlast line"]
    console = b"".join(event(NAT, file_name="console", file_bytes=each) for each in pieces)
    report(console + ran(NAT, "fail"))
    page = Path("page").read_text()
    assert len(page) < 2**20
    assert page.index("first line") < page.index("[...]") < page.index("last line")
