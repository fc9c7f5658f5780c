# SPDX-License-Identifier: Apache-2.0
"""What a failure means. The error that ends a test says so, and the test records that."""

from collections.abc import Collection

from unaddressed_tempest_plugin import claims
from unaddressed_tempest_plugin.errors import BadInput

# What in the environment can stop a test, in the report's words. None disproves a claim.
ACCOUNTS = "too few usable test accounts"
LOGIN = "a login failed"
OPTION = "an option is wrong"
QUOTA = "a quota is used up"
IMAGE = "an image or flavor is missing or does not fit"
CAPACITY = "the cloud has no capacity"
API = "an API could not be reached"
REQUEST = "the cloud failed a request, for a reason other than unaddressed ports"
POLICY = "the cloud's policy forbids a request"
BUILD = "the cloud failed a server, for a reason other than unaddressed ports"
BETWEEN_HOSTS = "addressed ports lose traffic between hosts too"
NO_CONTROL = "traffic is lost between hosts, and addressed ports could not be tried"
SLOW = "addressed ports are too slow too, or lose traffic"
OTHER_HOST = "your appliance failed, and our own forwarder could not be tried on its host"
GUEST = "a problem inside a guest"
MANAGEMENT = "a problem on the management path"
CLEANUP = "something could not be deleted"
INTERRUPT = "the run was interrupted"
TIME_LIMIT = "the test's time limit ran out"
MACHINE = "the machine that runs Tempest is short of memory, disk or open files"
SET_UP = "the set-up of a test class failed"
TEST = "an error in the test's own code"


class Stopped(Exception):
    """The environment stopped the test, which says nothing about unaddressed ports.

    message: what happened, and the fix if one is known.
    cause: one of this module's constants, such as QUOTA. By default, an error in the test.
    """

    cause = TEST

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause or self.cause


class Disproved(AssertionError):
    """Evidence about an unaddressed port. It disproves the test's claims.

    message: what was wanted, and what was seen.
    unaffected_claims: the ids of the claims about which it says nothing.
    """

    unaffected_claims: Collection[str] = ()

    def __init__(self, message: str, *, unaffected_claims: Collection[str] = ()) -> None:
        super().__init__(message)
        self.unaffected_claims = unaffected_claims or self.unaffected_claims


class ConfigError(BadInput, Stopped):
    """Says which option is wrong, and the fix. It stops a test, and a command."""

    cause = OPTION


class AllocationError(Disproved):
    """A port, or its NIC, has an address or an ip_allocation that it should not have."""

    unaffected_claims = claims.CLAIMS.keys() - claims.ABOUT_ALLOCATION
