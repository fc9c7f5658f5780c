"""What a test observed, as plain data. It is attached to the result, and the report reads it."""

import dataclasses
import json
from dataclasses import dataclass, field

ATTACHMENT = "unaddressed-record"


@dataclass
class Row:
    """One probe: wanted against observed."""

    flow: str  # "first -> third"
    probe: str  # "tcp"
    want: str
    got: str
    ok: bool


@dataclass
class Check:
    """One assertion about traffic."""

    title: str
    chain: list[str]  # guests and networks in turn: first, net1, middle, net2, third
    hosts: dict[str, str]  # each guest's hostId
    rows: list[Row] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)  # probes that a guest has no tool for
    blamed: list[str] = field(default_factory=list)  # the members of chain where it went wrong
    diagnosis: str = ""

    @property
    def ok(self) -> bool:
        return all(row.ok for row in self.rows)

    def summary(self, seconds: float) -> str:
        cells = [
            (r.flow, r.probe, f"want {r.want}", f"got {'that' if r.ok else r.got}")
            for r in self.rows
        ]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        wrong = sum(not row.ok for row in self.rows)
        lines = [f"{self.title}: {wrong} of {len(self.rows)} probes wrong after {seconds:.0f} s"]
        for row, texts in zip(self.rows, cells, strict=True):
            line = "  ".join(map(str.ljust, texts, widths)) + ("" if row.ok else "  <-- WRONG")
            lines.append(f"  {line.rstrip()}")
        if self.omitted:
            lines.append(f"  not run, for lack of a tool: {', '.join(self.omitted)}")
        return "\n".join([*lines, self.diagnosis])


@dataclass
class Record:
    checks: list[Check] = field(default_factory=list)
    drivers: list[str] = field(default_factory=list)  # bound_drivers, where an admin saw them
    figures: dict[str, str] = field(default_factory=dict)  # "longest gap": "0.4 s"

    def dumps(self) -> str:
        return json.dumps({"version": 1, **dataclasses.asdict(self)})

    @classmethod
    def loads(cls, text: str) -> "Record":
        data = json.loads(text)
        checks = [
            Check(**{**check, "rows": [Row(**row) for row in check["rows"]]})
            for check in data["checks"]
        ]
        return cls(checks, data["drivers"], data["figures"])
