# SPDX-License-Identifier: Apache-2.0
"""What the user's appliance must pass and block, from the two options that list it."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from unaddressed_tempest_plugin.causes import ConfigError

_ITEM = re.compile(r"(in:)?(?:(icmp|esp|gre)|(tcp|udp)/([0-9]{1,5})(?:-([0-9]{1,5}))?)")


@dataclass(frozen=True)
class Service:
    """One item of a policy."""

    protocol: str  # icmp, tcp, udp, esp or gre
    port: int | None = None
    last: int | None = None  # of a range, which begins at `port`
    inbound: bool = False  # from net2, the outside, to net1

    @property
    def ports(self) -> range:
        """A protocol with no ports has the one port 0."""
        return range(self.port or 0, (self.last or self.port or 0) + 1)

    @property
    def is_answered(self) -> bool:
        """If so, its replies show the other direction alive."""
        return self.protocol in ("icmp", "tcp")

    def shares(self, other: "Service") -> range:
        """The ports that both items have."""
        if (self.protocol, self.inbound) != (other.protocol, other.inbound):
            return range(0)
        return range(max(self.ports[0], other.ports[0]), min(self.ports.stop, other.ports.stop))

    def only(self, ports: Iterable[int]) -> "list[Service]":
        """The fewest items like this one that have exactly these of its ports."""
        groups = itertools.groupby(enumerate(sorted(ports)), lambda each: each[1] - each[0])
        runs = ([port for _, port in group] for _, group in groups)
        return [
            replace(self, port=run[0] or None, last=run[-1] if run[1:] else None) for run in runs
        ]

    @property
    def port_text(self) -> str:
        return "-".join(str(each) for each in (self.port, self.last) if each)

    def __str__(self) -> str:
        return "in:" * self.inbound + "/".join(filter(None, (self.protocol, self.port_text)))


_USUAL = Service("icmp"), Service("tcp", 443)


def listed(services: Iterable[Service]) -> str:
    return ", ".join(map(str, services))


def proves_alive(passes: Iterable[Service], block: Service) -> bool:
    """Whether one of these takes the way along which that one must be silent."""
    return any(each.is_answered or each.inbound == block.inbound for each in passes)


def read(passed: Sequence[str], blocked: Sequence[str]) -> tuple[list[Service], list[Service]]:
    """What must pass, which is never nothing, and what must be blocked."""
    blocks = _services("appliance_blocks", blocked)
    usual = [each for each in _USUAL if not any(map(each.shares, blocks))]
    passes = _services("appliance_passes", passed) or usual
    if not passes:
        raise ConfigError(
            "[unaddressed] appliance_passes is empty, and icmp and tcp/443 are blocked, so "
            "nothing would show that the appliance forwards",
            "list something that it must pass, like tcp/80",
        )
    for block in blocks:
        if both := {port for each in passes for port in each.shares(block)}:
            rest = ",".join(map(str, block.only(set(block.ports) - both)))
            raise ConfigError(
                f"[unaddressed] appliance_blocks has {listed(block.only(both))}, which must also "
                "pass",
                "list it as passed or as blocked, not both"
                + (f": in place of {block}, block {rest}" if rest else ""),
            )
        if not proves_alive(passes, block):
            raise ConfigError(
                f"[unaddressed] appliance_passes has nothing that goes the way of {block}, so a "
                "dead path would look as if it blocked that",
                "list icmp or a TCP port that it passes, or any item in that direction",
            )
    return passes, blocks


def _services(option: str, items: Sequence[str]) -> list[Service]:
    found = []
    for item in items:
        match = _ITEM.fullmatch(item)
        ends = [int(each) for each in match.groups()[3:] if each] if match else []
        if not match or ends != sorted(ends) or not all(0 < port < 65536 for port in ends):
            raise ConfigError(
                f"[unaddressed] {option} has {item!r}",
                "write icmp, esp, gre, tcp/PORT or udp/PORT, perhaps after in:. PORT is a number "
                "from 1 to 65535, or a range with the lower port first, like 5000-5100",
            )
        first, last, *_ = *dict.fromkeys(ends), None, None
        found.append(Service(match[2] or match[3], first, last, bool(match[1])))
    return list(dict.fromkeys(found))
