# SPDX-License-Identifier: Apache-2.0
"""The user data and the files that the user's appliance boots with. No error shows any of them."""

import base64
import codecs
import contextlib
import os
import re
import stat
from collections.abc import Mapping

from unaddressed_tempest_plugin.causes import ConfigError
from unaddressed_tempest_plugin.cloud.vm import MAX_USER_DATA

OPTION = "[unaddressed] appliance_files"
MAX_PATH = 255  # Nova's default
MAX_TOTAL = 81000  # bytes in one boot: in base64, they nearly fill Nova's 112 KiB for a request


def user_data(option: str, path: str) -> bytes:
    data = _read(f"[unaddressed] {option}", path)
    if len(data) > MAX_USER_DATA:
        raise ConfigError(
            f"[unaddressed] {option} is over {MAX_USER_DATA} bytes, which in base64 is the most "
            "that Nova takes",
            "shorten it, or compress it with gzip if the image can read that",
        )
    return data


def names(text: str) -> dict[str, str]:
    """The local file for each path in the guest. A comma ends an item only before another."""
    found: dict[str, str] = {}
    for item in filter(str.strip, re.split(r"\n|,(?=[^,]*=)", text)):
        path, _, file = (part.strip() for part in item.strip().rstrip(",").partition("="))
        two_items = "," in file and not os.path.exists(os.path.expanduser(file))
        if two_items or not (0 < len(path) <= MAX_PATH and file.strip("=")):
            raise ConfigError(
                f"{OPTION} has an item that is not PATH=FILE",
                f"write the path in the guest, of up to {MAX_PATH} characters, and then the local "
                "file, like /config/license=vm.lic",
            )
        if found.setdefault(path, file) != file:
            raise ConfigError(f"{OPTION} has two files for {path!r}", "give each path once")
    return found


def files(text: str, beside: int) -> dict[str, bytes]:
    """By their paths in the guest. beside: the bytes of user data in the same request."""
    found = {path: _read(f"{OPTION}: the file for {path!r}", f) for path, f in names(text).items()}
    if sum(map(len, found.values())) + beside > MAX_TOTAL:
        raise ConfigError(
            f"{OPTION} and the user data are over {MAX_TOTAL} bytes in all, which is the most that "
            "Nova takes in one request",
            "shorten them, or put the largest into the image",
        )
    return found


def require_quota(found: Mapping[str, bytes], count: int, size: int) -> None:
    """count, size: the project's quotas, or -1 for none. Nova measures a file in base64."""
    if 0 <= count < len(found):
        raise ConfigError(
            f"{OPTION} has {len(found)} files, and Nova's quota injected_files is {count}",
            "give fewer, or ask the cloud's operator to raise it",
        )
    for path, data in found.items():
        if 0 <= size < (needed := len(base64.b64encode(data))):
            raise ConfigError(
                f"{OPTION}: the file for {path!r} has {len(data)} bytes, and Nova takes "
                f"{size // 4 * 3}",
                "shorten it, put it into the user data, or ask the cloud's operator to raise the "
                f"quota injected_file_content_bytes from {size} to {needed}",
            )


def _read(what: str, path: str) -> bytes:
    """No error shows the path, in place of which someone may have put the data."""
    path = os.path.expanduser(path)
    try:
        # Each process reads it anew, and has its own /dev/stdin. To open a pipe could wait forever.
        if stat.S_ISFIFO(os.stat(path).st_mode) or path.startswith(("/dev/stdin", "/dev/fd/")):
            raise ConfigError(f"{what} is a pipe", "save the data in a file, and name that")
        with open(path, "rb") as file:
            data = _clean(file.read(2**20))
    except OSError as error:
        raise ConfigError(
            f"{what} cannot be read: {error.strerror}", "give the full path of a file"
        ) from None
    if not data.strip():
        raise ConfigError(f"{what} is an empty file", "fill it, or leave it out")
    return data


def _clean(data: bytes) -> bytes:
    """Text, without the BOM and the CRLF that hide its first line. Other data, as it is."""
    text = data.removeprefix(codecs.BOM_UTF8)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with contextlib.suppress(UnicodeDecodeError):
            text = data.decode("utf-16").encode()
    is_binary = re.search(rb"[\x00-\x06\x0e-\x1a\x1c-\x1f]", text)
    return data if is_binary else text.replace(b"\r\n", b"\n")
