# SPDX-License-Identifier: Apache-2.0
"""What is drawn of a path, and how it is put into the namespaces' switch."""

from dataclasses import dataclass, replace

from hypothesis import strategies as st

MATCHES = {
    "family": {4: "ether type ip", 6: "ether type ip6", "none": "ether type 0x88b5"},
    "protocol": {
        "icmp": "meta l4proto { icmp, ipv6-icmp }",
        "tcp": "meta l4proto tcp",
        "udp": "meta l4proto udp",
    },
    "size": {"small": "meta length < 400", "large": "meta length > 1200"},
    "mac": {
        "unicast": "@ll,7,1 0",
        "broadcast": "ether daddr ff:ff:ff:ff:ff:ff",
        "multicast": "@ll,7,1 1 ether daddr != ff:ff:ff:ff:ff:ff",
    },
}


@dataclass(frozen=True)
class Packets:
    """A kind of packet. None stands for any. count: how many the docs say are sent, at least."""

    family: object = None
    protocol: object = None
    size: object = None
    mac: object = None
    port: object = None
    count: int = 1

    def match(self):
        words = [MATCHES[name].get(getattr(self, name), "") for name in MATCHES]
        return " ".join([*words, f"th dport {self.port}" if self.port else ""])


@dataclass(frozen=True)
class Fault:
    """It acts on what the port `source` sends, which is bound for `target`."""

    action: str
    source: str
    target: str
    packets: Packets = Packets()
    one_in: int = 1
    after: int = 0  # packets
    from_check: int = 0  # it begins with that check of the test
    seconds: float = 0  # by which a delayed packet or a duplicate is late
    elsewhere: str = ""  # the port that gets what is misdelivered or copied

    @property
    def networks(self):
        return {port.partition("-")[2] for port in (self.source, self.elsewhere) if port}

    def apply(self, world):
        late = world.delay_line(self.target, self.seconds) if self.seconds else self.target
        offset = 8 * (76 if self.packets.family == 6 else 56)
        does = {
            "drop": "drop",
            "alter": f"@nh,{offset},32 set 0xdeadbeef",
            "lower TTL": "ip6 hoplimit set 9" if self.packets.family == 6 else "ip ttl set 9",
            "duplicate": f"dup to {late}",
            "delay": f"fwd to {late}",
            "misdeliver": f"fwd to {self.elsewhere}",
            "copy": f"dup to {self.elsewhere}",
        }[self.action]
        when = f"numgen inc mod {self.one_in} == {self.one_in - 1}" if self.one_in > 1 else ""
        when += f" numgen inc mod 100000000 >= {self.after}" if self.after else ""
        world.on_frames_from(self.source, f"{self.packets.match()} {when} {does}")


@st.composite
def faults(draw, hops, sent, elsewhere=None, copies=False):
    """A fault inside the bounds that docs/traffic.rst states.

    hops: each (source, target) that carries what was `sent`.
    elsewhere: for a network, a port that is not on it.
    copies: whether the test listens for leaks.
    """
    (source, target), kind = draw(st.sampled_from(hops)), draw(st.sampled_from(sent))
    actions = ["drop", "drop", "alter"]
    if kind.protocol == "tcp" and kind.size == "large":  # only the hash sees TCP's data
        kind = replace(kind, count=1)
    else:
        actions += ["duplicate"] + ["lower TTL"] * (kind.family != "none") + ["copy"] * copies
    if kind.size == "small" and kind.protocol == "tcp":  # a SYN has no payload
        actions.remove("alter")
    other = (elsewhere or {}).get(source.partition("-")[2], "")
    actions += ["misdeliver"] * bool(other)
    action = draw(st.sampled_from(actions))

    wider = draw(st.sets(st.sampled_from(["family", "protocol", "size", "mac", "port"])))
    if action in ("alter", "lower TTL"):
        wider -= {"family"}
    if kind.port and "port" not in wider:
        wider -= {"protocol"}
    fault = Fault(action, source, target, replace(kind, **dict.fromkeys(wider)))
    if action == "duplicate":
        fault = replace(fault, seconds=draw(st.sampled_from([0, 0.05, 0.3, 0.7])))
    if action in ("misdeliver", "copy"):
        fault = replace(fault, elsewhere=other)
    if kind.count < 6:
        return fault
    how_often = st.one_of(
        st.just({}),
        st.fixed_dictionaries({"one_in": st.integers(2, kind.count // 3)}),
        st.fixed_dictionaries({"after": st.integers(1, kind.count - 3)}),
    )
    return replace(fault, **draw(how_often))


def deaths(hops, last_check):
    """A port that sends nothing from some moment on."""
    return st.builds(
        lambda hop, check: Fault("drop", *hop, from_check=check),
        st.sampled_from(hops),
        st.integers(0, last_check),
    )


def harmless(hops, unused_family=None):
    """What a sound cloud may do, and what this test does not claim."""
    hop, sizes = st.sampled_from(hops), st.sampled_from([None, "small", "large"])
    choices = [
        st.builds(
            lambda hop, size, seconds: Fault("delay", *hop, Packets(size=size), seconds=seconds),
            *(hop, sizes, st.sampled_from([0.01, 0.05, 0.12])),
        ),
        st.builds(lambda hop: Fault("drop", *hop, Packets(protocol="icmp"), one_in=1000), hop),
    ]
    if unused_family:
        choices.append(st.builds(lambda hop: Fault("drop", *hop, Packets(unused_family)), hop))
    return st.one_of(choices)
