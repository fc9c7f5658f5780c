"""Failures that are about unaddressed ports. The report places a failure by its exception."""


class AllocationError(AssertionError):
    """A port's ip_allocation or fixed_ips is wrong."""


class BootError(AssertionError):
    """Nova refused, or failed to build, a server that has an unaddressed port."""
