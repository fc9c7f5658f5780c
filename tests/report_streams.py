# SPDX-License-Identifier: Apache-2.0
"""Subunit streams for the report's tests, made against a small catalog."""

import io
import json
from datetime import datetime, timezone
from html.parser import HTMLParser
from pathlib import Path

import pytest
import subunit
import testtools
from stestr.repository import file as repository

from unaddressed_tempest_plugin import record
from unaddressed_tempest_plugin.record import Check, Record, Row
from unaddressed_tools import require
from unaddressed_tools.main import main
from unaddressed_tools.report import catalog

NAT = require.NAT_TEST
PORTS = "unaddressed_tempest_plugin.tests.api.test_ports.PortsTest"
ADMIN = "unaddressed_tempest_plugin.tests.admin.test_binding.BindingTest"
HIDDEN = f"{ADMIN}.test_hidden"  # it proves none of its claims
CATALOG = {
    NAT: ["N1", "N2", "N3"],
    f"{PORTS}.test_core": list(require.CORE),
    f"{PORTS}.test_bulk": ["N2", "P5"],
    f"{ADMIN}.test_connectivity": ["B1"],
    f"{ADMIN}.test_drivers": ["B2"],
    HIDDEN: ["B1", "B2"],
}
CHAIN = ["first", "net1", "middle", "net2", "third"]
TRACEBACK = "AssertionError: 1 of 2 probes wrong\nLost on net2\n"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    declared = {n: catalog.Declared(ids, [] if n == HIDDEN else ids) for n, ids in CATALOG.items()}
    monkeypatch.setattr(catalog, "read", lambda: declared)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "1000")  # so that no phrase is wrapped


def event(name, status=None, **more):
    if name in CATALOG:
        name += f"[{','.join(f'claim-{claim}' for claim in CATALOG[name])},id-1234,slow]"
    stream = io.BytesIO()
    more.setdefault("timestamp", datetime.now(timezone.utc))
    subunit.StreamResultToBytes(stream).status(name, status, **more)
    return stream.getvalue()


def ran(name, status="success", observed=None, **texts):
    if status == "fail":
        texts.setdefault("traceback", TRACEBACK)
        if name in CATALOG and not observed and record.ATTACHMENT not in texts:
            observed = Record(problem="Lost on net2", disproves=CATALOG[name])
    if observed:
        texts[record.ATTACHMENT] = observed.dumps()
    files = (
        event(name, file_name=title, file_bytes=text.encode(), mime_type="text/plain", eof=True)
        for title, text in texts.items()
    )
    return event(name, "inprogress") + b"".join(files) + event(name, status)


def check(ok=True, hosts="aaa", **more):
    rows = [Row("first -> third", "tcp", "reply", "reply" if ok else "silence", ok)]
    return Check("NAT", CHAIN, dict(zip(CHAIN[::2], hosts, strict=True)), rows, **more)


CORE = ran(f"{PORTS}.test_core")
GOOD = ran(NAT) + CORE


def report(stream=None, *flags):
    if stream is not None:
        Path("run").write_bytes(stream)
    source = [] if stream is None else ["run"]
    code = main(["report", *source, "--html", "page", "--json", "json", *flags])
    document = json.loads(Path("json").read_text())
    assert document["format_version"] == 1
    assert document["verdict"] == ["pass", "fail", "incomplete"][code]
    assert f"<h1>{document['verdict'].capitalize()}" in Path("page").read_text()
    document["claims"] = {claim["id"]: claim for claim in document["claims"]}
    return document


def elements():
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(Path("page").read_text())
    return found


def drawn():
    """The page's pictures, from left to right."""
    kinds = "guest", "network", "listener", "drop"
    return [a["class"] for _, a in elements() if a.get("class", "").partition(" ")[0] in kinds]


def store(stream):
    """As `tempest run` does."""
    factory = repository.RepositoryFactory()
    inserter = (factory.open if Path(".stestr").exists() else factory.initialise)(
        "."
    ).get_inserter()
    inserter.startTestRun()
    subunit.ByteStreamToStreamResult(io.BytesIO(stream)).run(inserter)
    inserter.stopTestRun()


def version_1(stream):
    """The same run, as stestr stores it."""
    converted = io.BytesIO()
    result = testtools.StreamToExtendedDecorator(subunit.TestProtocolClient(converted))
    result.startTestRun()
    subunit.ByteStreamToStreamResult(io.BytesIO(stream)).run(result)
    result.stopTestRun()
    return converted.getvalue()
