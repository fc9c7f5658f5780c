# SPDX-License-Identifier: Apache-2.0
"""What a failed request or server says of its cause. Nothing else reads an API's error text."""

import errno
import re
from typing import Any

import fixtures
from tempest.lib import exceptions

from unaddressed_tempest_plugin import causes

_BY_TEXT = {
    r"Quota exceeded|OverQuota|Maximum number of [\w ]+ exceeded|is over limit": causes.QUOTA,
    r"Volume(Limit|Size)Exceed|exceeds allowed \S+ quota|exceeded for quota": causes.QUOTA,
    r"fit in a volume of size|Volume is smaller than the minimum size": causes.IMAGE,
    r"Can not find requested image|Invalid (image|flavor)Ref|authorized for image": causes.IMAGE,
    r"(Image|Flavor) \S+ (could not be found|is not active|is unacceptable)": causes.IMAGE,
    r"Flavor's (disk|memory) is|flavors with zero disk": causes.IMAGE,
    r"availability zone is not available|Compute host \S+ could not be found": causes.OPTION,
    r"No valid host|Insufficient (compute resources|free memory)|No space left": causes.CAPACITY,
    r"IpAddressGenerationFailure|ExternalIpAddressExhausted|NoNetworkAvailable": causes.CAPACITY,
}
_BY_TYPE: dict[type, str] = {  # the first that fits counts
    exceptions.Unauthorized: causes.LOGIN,
    exceptions.Forbidden: causes.POLICY,
    exceptions.OverLimit: causes.QUOTA,
    exceptions.EndpointNotFound: causes.API,
    exceptions.InvalidConfiguration: causes.OPTION,
    exceptions.TempestException: causes.REQUEST,
    fixtures.TimeoutException: causes.TIME_LIMIT,
    KeyboardInterrupt: causes.INTERRUPT,
    MemoryError: causes.MACHINE,
    ConnectionError: causes.API,
    TimeoutError: causes.API,
}


class ServerError(causes.Stopped):
    """The server went to ERROR or stayed in BUILD, or an action on it failed."""

    cause = causes.BUILD


def cause_of(error: BaseException) -> str:
    """What in the environment raised this error, if that is where it came from."""
    if isinstance(error, ServerError | exceptions.RestClientException):
        for pattern, cause in _BY_TEXT.items():
            if re.search(pattern, str(error)):
                return cause
    if isinstance(error, causes.Stopped):
        return error.cause
    if isinstance(error, OSError) and error.errno in (errno.ENOMEM, errno.EMFILE, errno.ENOSPC):
        return causes.MACHINE
    return next((cause for kind, cause in _BY_TYPE.items() if isinstance(error, kind)), causes.TEST)


def fault_of(server: dict[str, Any]) -> str:
    return str(server.get("fault", {}).get("message", "no fault given"))


def is_gone(error: Exception) -> bool:
    """Just after a restart, Neutron answers HTTPNotFound for resources that exist.

    For one that is really gone it names the kind, as in PortNotFound.
    """
    return isinstance(error, exceptions.NotFound) and "HTTPNotFound" not in str(error)


def found_no_host(error: Exception) -> bool:
    """Whether no host met the server's conditions, or the scheduler does not know one of them."""
    return bool(re.search(r"No valid host|Aggregates not found|(?i:anti-?affinity)", str(error)))


def is_about_ports(fault: str) -> bool:
    """Whether this fault is one that Nova gives when a host cannot set up a server's ports.

    When it has tried every host, Nova tells a member no more than that.
    """
    told = r"Binding failed for port|Failed to allocate the network|requires port_security_enabled"
    return bool(re.search(rf"{told}|Exhausted all hosts available for retrying", fault))
