"""Keeps a server's secrets out of the log, in which Tempest writes each request and answer."""

import logging
import re

from tempest.lib.common import rest_client

# Tempest cuts a long body short, so the closing quote may be missing.
_SECRET = re.compile(r"""((?:user_data|adminPass)\\*["']:\s*\\*["'])[^"'\n]*""")
# A guest may print its user data on its console. A failed test attaches the consoles of our own.
_CONSOLE = re.compile(r"""(\{\s*\\*"output\\*":\s*\\*").*""")


def install() -> None:
    """On the logger, so that it comes before every handler. A second call does nothing."""
    logging.getLogger(rest_client.__name__).addFilter(_redact)


def _redact(record: logging.LogRecord) -> bool:
    for secret in _SECRET, _CONSOLE:
        text, found = secret.subn(r"\1<omitted>", record.getMessage())
        if found:
            record.msg, record.args = text, ()
    return True
