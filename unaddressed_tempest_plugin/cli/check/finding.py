"""One thing that `check` has to say."""

from dataclasses import dataclass

OK, SKIP, WARNING, ERROR = "ok", "skip", "warning", "ERROR"  # an error: the NAT test cannot pass


@dataclass(frozen=True)
class Finding:
    level: str
    text: str
    cure: str = ""
    tests: str = ""


class Stop(Exception):
    """An error after which the cloud can be asked no more."""

    def __init__(self, problem: str, cure: str) -> None:
        self.finding = Finding(ERROR, problem, cure)
