"""One thing that `check` has to say."""

from dataclasses import dataclass

from unaddressed_tempest_plugin.errors import BadInput

OK, SKIP, WARNING, ERROR = "ok", "skip", "warning", "ERROR"
# Tempest and openstacksdk read their files in the encoding of the locale.
SAVE_AS_UTF8 = "Save it as UTF-8, and use a UTF-8 locale, such as LC_ALL=C.UTF-8"


@dataclass(frozen=True)
class Finding:
    level: str  # ERROR: the NAT test cannot pass, or would not do what [unaddressed] asks for
    text: str
    fix: str = ""
    tests: str = ""
    condition: str = ""  # how the tests must be run, if the cloud is ready only then


class Stop(BadInput):
    """A finding after which the cloud can be asked no more."""

    def __init__(self, problem: str, fix: str, level: str = ERROR) -> None:
        super().__init__(f"{problem}; {fix}" if fix else problem)
        self.finding = Finding(level, problem, fix)
