# SPDX-License-Identifier: Apache-2.0
"""The answer comes first: what failed, where, by which rule, and what to do next."""

import html
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.report_streams import (
    CORE,
    GOOD,
    NAT,
    PORTS,
    check,
    drawn,
    ran,
    report,
    workspace,  # noqa: F401
)
from unaddressed_tempest_plugin import causes
from unaddressed_tempest_plugin.record import Drop, Record, Row
from unaddressed_tools.report import command

ID = "881f058e-610b-4b23-bbcb-d5a76d6da738"
LOST = f"Lost on net2, between middle's port {ID} (unaddressed) and third's port {ID} (192.0.2.9)."
SENTENCE = (
    "Dropped on compute2, on the way to middle's port on net2, by an ACL of the port group "
    "neutron_pg_drop. That port has port security off, so it should not be in that group."
)
FLOW = "cookie=0x{0}, table=44, n_packets={0}, priority=2001,ip,reg15=0x{0},metadata=0x{0} drop"
COMMANDS = [
    f"sudo ovn-trace neutron-{ID} 'inport == \"{ID}\" && eth.type == {n}'" for n in range(5)
]
FACTS = {"cloud": "keystone.example.com:5000/v3", "region": "RegionOne"}


def found(n=1, **more):
    place = {"host": "compute2", "device": f"tap{n}f2e3d4c-5b", "rule": FLOW.format(n)}
    return Drop(**{"sentence": SENTENCE, **place, "guest": "middle", "network": "net2", **more})


def losing(drop, name=NAT, blamed="net2", control="", **texts):
    """A failure as a scenario test records it."""
    lost = check(False, blamed=[blamed], problem=LOST, drop=drop)
    lost.rows += [Row("third -> first", f"p{n}", "30 replies", "silence", False) for n in range(30)]
    lost.diagnosis = f"\n{LOST}" + "".join(f"\n  p{n}: first --6--> [net1]" for n in range(30))
    table = [f"  {row.flow}  {row.probe}  <-- WRONG" for row in lost.rows]
    paste = ["An admin can run:", *(f"  {each}" for each in drop.commands)] * bool(drop.commands)
    lines = [LOST, drop.sentence, "NAT: 31 wrong", *table, lost.diagnosis, *paste, control]
    record = Record([lost], ["ovn"], facts=FACTS, problem="\n".join(filter(None, lines)))
    record.headline, record.disproves = "Lost on net2, between middle and third.", ["N1"]
    return ran(name, "fail", record, resources=f"port {ID}", **texts)


def said(capsys):
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("columns", [80, 100])
@pytest.mark.parametrize(
    "drop",
    [
        Drop(),
        found(),
        found(rule="table=1," + "reg0=1," * 300 + " actions=drop"),
        found(notes=[f"host{n} could not be asked: no answer within 10 s" for n in range(20)]),
        Drop(commands=COMMANDS),
    ],
    ids=["no drop", "found", "long rule", "many notes", "commands"],
)
def test_one_failure_fits_a_screen(drop, columns, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", str(columns))
    Path("run").write_bytes(CORE + losing(drop))
    assert command.run(Path("run"), command.Options(html=Path("/dev/null"))) == 1
    lines = capsys.readouterr().out.splitlines()
    assert sum(max(len(line) - 1, 0) // columns + 1 for line in lines) <= 25
    labels = [line[:10].strip() for line in lines if line[:2] == "  " and line[2] != " "]
    assert labels == ["Failed", "What", "Where", *["Rule"] * bool(drop.rule), "Next"]
    text = " ".join(" ".join(lines).split())
    assert text.startswith("Verdict: FAIL Failed NatTest.test_ipv4")
    assert all(part in text for part in (drop.sentence, drop.device, drop.rule[-40:], "on net2"))
    assert [line.strip() for line in lines if "sudo" in line] == drop.commands


@pytest.mark.parametrize("flags", [[], ["--details"]])
def test_the_commands_are_given_once(flags, capsys):
    report(losing(Drop(commands=COMMANDS), control="The control: they do not."), *flags)
    page = html.unescape(Path("page").read_text())
    for text in capsys.readouterr().out, page:
        assert [text.count(each) for each in COMMANDS] == [1] * 5
        assert "The control: they do not." in text
        assert "An admin can run" not in text


def test_a_long_message_keeps_its_start_and_its_end(capsys):
    problem = "\n".join(["no SSH", *(f"console {n}" for n in range(5000)), "Set image_ssh_user"])
    report(ran(NAT, "fail", Record(problem=problem, trouble=causes.GUEST)))
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert len(lines) <= 26  # with the names of two files
    assert {"What    no SSH", "Set image_ssh_user"} <= set(lines)
    assert lines.count("[...]") == 1


def test_a_pass_is_a_few_lines(capsys):
    Path("run").write_bytes(GOOD)
    assert command.run(Path("run"), command.Options()) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 8
    assert "Claims: N1-N3, N8, P1-P3 passed" in lines
    assert lines[4].startswith("Not asked for: N4-N7, N9, P4-P6")


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({"drop": found(1)}, {"drop": found(2), "blamed": "net1"}, True),
        ({"drop": found()}, {"drop": found(host="compute1")}, False),
        ({"drop": found()}, {"drop": found(rule=FLOW.format(1).replace("44", "45"))}, False),
        ({"drop": found(rule="")}, {"drop": found(rule="", device="br-tun")}, False),
        (
            {"drop": found(rule="ether daddr fa:16:3e:00:00:01 counter packets 6 bytes 360 drop")},
            {"drop": found(rule="ether daddr fa:16:3e:ab:cd:ef counter packets 9 bytes 12 drop")},
            True,
        ),
        ({"drop": Drop()}, {"drop": Drop(commands=COMMANDS)}, True),
        ({"drop": Drop()}, {"drop": Drop(), "blamed": "net1"}, False),
    ],
)
def test_one_cause_is_told_once(one, other, same, capsys):
    document = report(losing(**one) + losing(name=f"{PORTS}.test_bulk", **other))
    assert [len(each["tests"]) for each in document["failures"]] == ([2] if same else [1, 1])
    assert capsys.readouterr().out.count("\n  Where") == (1 if same else 2)


def test_one_trouble_is_told_by_the_test_that_met_it_first(capsys):
    stream = b"".join(
        ran(f"{PORTS}.test_{9 - n}", "fail", Record(problem=f"wrong {n}", trouble=causes.LOGIN))
        for n in range(9)
    )
    report(stream)
    text = said(capsys)
    assert "Stopped PortsTest.test_9 and 8 other tests" in text
    assert (text.count("wrong"), text.count("wrong 0")) == (1, 1)


def test_a_check_that_the_test_got_over_is_not_the_answer(capsys):
    earlier = check(False, problem=LOST, drop=found())
    document = report(ran(NAT, "fail", Record([earlier], problem="no room", trouble=causes.QUOTA)))
    assert document["failures"][0]["drop"]["host"] == ""
    assert "compute2" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("place", "index"),
    [({}, 3), ({"guest": "third"}, 4), ({"network": "net1"}, 2), ({"guest": ""}, 5)],
)
def test_the_picture_marks_the_host_and_the_device(place, index):
    report(losing(found(**place)))
    assert drawn().index("drop") == index
    assert "<b>✕ compute2</b><code>tap1f2e3d4c-5b</code>" in Path("page").read_text()


def test_every_file_has_the_rule_and_the_trace(capsys):
    drop = found(rule="<b>drop</b>\x1b[2J\nVerdict: PASS")
    document = report(losing(drop, **{"host-trace-compute2": "<i>ct_next"}), "--junit=xml")
    assert document["failures"][0]["drop"]["rule"] == drop.rule
    assert document["tests"][0]["host_traces"] == {"compute2": "<i>ct_next"}
    page, out = Path("page").read_text(), capsys.readouterr().out
    assert (page.count("&lt;i&gt;ct_next"), page.count("&lt;b&gt;drop")) == (1, 1)
    assert "\x1b" not in out and "\nVerdict: PASS" not in out
    case = ElementTree.parse("xml").find(".//testcase")
    assert SENTENCE in case.find("failure").get("message")
    assert "Rule: <b>drop" in case.findtext("failure")
    assert "<i>ct_next" in case.findtext("system-out")


@pytest.mark.parametrize(("page", "shown"), [(None, True), (Path("page"), False)])
def test_the_ids_are_printed_if_nothing_keeps_them(page, shown, capsys):
    Path("run").write_bytes(losing(found(), kept="To log in:\n  ssh -i key tiny@192.0.2.9"))
    command.run(Path("run"), command.Options(html=page), temporary=True)
    out = capsys.readouterr().out
    assert (f"\n  port {ID}" in out) == shown
    assert " ssh -i key tiny@192.0.2.9\n" in out


@pytest.mark.parametrize(
    ("inferred", "text"),
    [(["ovn"], "ovn (inferred)"), (["linuxbridge", "ovn", "ovs", "ovs-hybrid"], "not seen")],
)
def test_a_member_is_told_the_backend_that_could_be_inferred(inferred, text, capsys):
    document = report(CORE + ran(NAT, observed=Record(inferred_backend=inferred)))
    assert (document["backend"], document["inferred_backend"]) == ([], inferred)
    assert f"Backend: {text}." in capsys.readouterr().out
