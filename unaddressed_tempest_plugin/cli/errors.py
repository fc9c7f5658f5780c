"""The one error that the command shows without a traceback."""


class BadInput(Exception):
    """Names the option or file that cannot be used, and the cure."""
