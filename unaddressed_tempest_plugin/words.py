# SPDX-License-Identifier: Apache-2.0
"""Helpers for the text of messages."""

import re


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def without_logins(text: str) -> str:
    """Its URLs, without any user and password."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
