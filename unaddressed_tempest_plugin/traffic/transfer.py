"""UDP and TCP, from one socket to another. Each attempt has a fresh port and random payload."""

import itertools

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.guest.vm import Guest, Job
from unaddressed_tempest_plugin.traffic import tools
from unaddressed_tempest_plugin.traffic.flow import Flow
from unaddressed_tempest_plugin.traffic.probe import (
    SILENCE,
    Attempt,
    Captures,
    Outcome,
    Probe,
    Seen,
)

PORTS = itertools.cycle(range(20000, 30000))


class Transfer(Probe):
    def __init__(self, protocol: str, size: int) -> None:
        self.name, self.size, self.answered = protocol, size, protocol == "tcp"
        self.sender_does, self.receiver_does = (f"{protocol}-send",), (f"{protocol}-listen",)

    def want(self, flow: Flow) -> str:
        return f"{self.size} B from {flow.seen_from}, same hash"

    def attempt(self, flow: Flow, captures: Captures) -> Attempt:
        sender, receiver = flow.sender.guest, flow.receiver.guest
        sent, received, port = sender.path("sent"), receiver.path("received"), next(PORTS)
        common = {"version": flow.version, "port": port}
        jobs = [tools.start(receiver, f"{self.name}-listen", file=received, **common)]
        try:
            sender.run(f"exec dd if=/dev/urandom of={sent} bs={self.size} count=1")
            digest = _hash(sender, sent)
            self._await_listener(jobs[0], port)
            host = flow.to if flow.version == 4 else f"[{flow.to}]"
            jobs.append(
                tools.start(
                    sender, f"{self.name}-send", file=sent, address=flow.to, host=host, **common
                )
            )
            while True:
                code = jobs[0].code()
                if code is not None and code > 1:
                    raise jobs[0].broken(f"died with exit code {code}")
                arrived = captures[flow.receiver].read()
                sources = {p.source for p in arrived if (p.kind, p.number) == (self.name, port)}
                source = ", ".join(sorted(sources))
                if not sources:
                    yield SILENCE
                elif code is None:
                    yield Seen(Outcome.PARTIAL, f"a start from {source}, and no end")
                else:
                    same = _hash(receiver, received) == digest
                    size = self.size if same else int(receiver.run(f"wc -c <{received}"))
                    text = f"{size} B from {source}, {'same' if same else 'another'} hash"
                    yield Seen(
                        Outcome.DELIVERED if text == self.want(flow) else Outcome.WRONG, text
                    )
        finally:
            for job in jobs:
                job.stop()

    def _await_listener(self, job: Job, port: int) -> None:
        for _ in waiting.ticks(30, 0.02):
            if f":{port:04X} " in job.guest.run(
                f"cat /proc/net/{self.name} /proc/net/{self.name}6 || :"
            ):
                return
            if job.code() is not None:
                break
        raise job.broken("did not listen")


def _hash(guest: Guest, file: str) -> str:
    """SHA-512 takes an emulated guest half as long as SHA-256."""
    return guest.run(f"exec sha512sum {file}").split()[0]
