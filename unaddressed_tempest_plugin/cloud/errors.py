"""Failures of ports and servers. The report places a failure by its exception."""

import re

from tempest.lib import exceptions

# Words in Nova's message for a refused or failed build, which point to a cause other than ports.
_OTHER_CAUSES = re.compile(
    r"no valid host|scheduling failed|quota|insufficient|image|flavor|disk|memory|no space"
    r"|availability zone|compute host|key_name|key ?pair|server group|affinity|metadata",
    re.IGNORECASE,
)


class AllocationError(AssertionError):
    """A port's ip_allocation or fixed_ips is wrong."""


class ServerError(AssertionError):
    """The server went to ERROR, or an action on it failed."""


class BootError(ServerError):
    """Nova refused, or failed to build, a server that has an unaddressed port."""


class _Refusal(exceptions.BadRequest, BootError):
    """A BootError that is also Nova's 400, for the tests that expect that."""

    message = "Nova refused a server that has an unaddressed port"


_Refusal.__name__ = _Refusal.__qualname__ = "BootError"  # what a traceback shows, for the report


def refusal(error: exceptions.BadRequest) -> BootError:
    """Nova's 400, as an error that is both a BootError and a BadRequest."""
    refused = _Refusal(error.resp_body)
    refused.resp = getattr(error, "resp", None)
    return refused


def may_be_about_ports(cause: str) -> bool:
    """Whether the ports may be the cause, judging by Nova's message."""
    return not _OTHER_CAUSES.search(cause)


def is_about_ports(fault: str) -> bool:
    """Whether this fault is one that Nova gives when a host cannot set up a server's ports.

    When it has tried every host, Nova tells a member no more than that.
    """
    told = r"Binding failed for port|Failed to allocate the network|requires port_security_enabled"
    return bool(re.search(rf"{told}|Exhausted all hosts available for retrying", fault))
