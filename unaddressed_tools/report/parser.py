# SPDX-License-Identifier: Apache-2.0
"""Feeds python-subunit's parsers of version 1 and 2, in any mix, and notices a cut.

Version 2 is binary packets, with any lines of text between them. Version 1 is such text.
"""

import functools
import os
import re
from collections.abc import Callable
from datetime import datetime
from typing import IO, Any

import subunit

_SIGNATURE = b"\xb3"  # a packet's first byte. No character of UTF-8 starts with it
_MAX_LINE = 2**22  # bytes. A longer line is read in pieces
_STARTS_VERSION_1 = re.compile(rb"time: \d{4}-|test: ")
_CUT_TIME = re.compile(rb"time: \d{4}-(?![\d-]+ [\d:.]+Z$)")  # subunit 1.4.2 would accept it
_CHUNK_SIZE = re.compile(rb"[1-9A-F][\dA-F]{0,4}\r\n")  # before a piece of an attachment
# Text that subunit passes over, but that is a piece of a stream: of version 1, or of a packet.
_FRAGMENT = re.compile(r"^test: |time: \d{4}-|^\w+: \S.* \[( multipart)?$|0\r$|[\0\udc80-\udcff]")


class Parser:
    """status: gets each event of either version, as testtools.StreamResult.status does."""

    def __init__(self, file: IO[bytes], status: Callable[..., None]) -> None:
        self._file, self.status = file, status
        self._version_1: Any = None  # subunit's parser, from the first line that is for it
        self._client = _Version1Client(status)
        self._damaged = self._in_attachments = False

    def parse(self) -> bool:
        """Returns whether the stream is whole."""
        packets = subunit.ByteStreamToStreamResult(_Packets(self._file))
        while line := self._file.readline(_MAX_LINE):
            text = _before_a_packet(line)
            if text:
                self._damaged |= not text.endswith(b"\n") and len(text) < _MAX_LINE
                self._guarded(self._parse_line, text)
            if len(text) < len(line):
                self._file.seek(len(text) - len(line), os.SEEK_CUR)
                self._guarded(packets.run, self)
        return not self._damaged and self._client.is_whole()

    def write(self, line: bytes) -> None:
        """Gets each line that is not subunit's, such as a warning of Python's."""
        self._damaged |= bool(_FRAGMENT.search(line.decode(errors="surrogateescape")))

    def _parse_line(self, line: bytes) -> None:
        self._damaged |= bool(_CUT_TIME.match(line))
        if not self._version_1 and _STARTS_VERSION_1.match(line):
            self._version_1 = subunit.TestProtocolServer(self._client, self)
        (self._version_1.lineReceived if self._version_1 else self.write)(line)
        if line.endswith(b"[ multipart\n") or line == b"]\n":
            self._in_attachments = line != b"]\n"
        elif self._in_attachments and self._version_1 and _CHUNK_SIZE.fullmatch(line):
            self._parse_chunk(int(line, 16))

    def _parse_chunk(self, size: int) -> None:
        """Most of a stream is logs, whose whole lines subunit takes faster in one piece."""
        data = self._file.read(size)
        # A chunk that was cut runs into another's end, a test or a packet. That goes line by line.
        is_plain = not any(mark in data for mark in (b"0\r\n", b"time: ", b"test: ", _SIGNATURE))
        lines = data[: data.rfind(b"\n") + 1] if is_plain else b""
        self._file.seek(len(lines) - len(data), os.SEEK_CUR)
        if lines:
            self._version_1.lineReceived(lines)

    def _guarded(self, parse: Callable[[Any], None], argument: Any) -> None:
        try:
            parse(argument)
        except MemoryError:
            raise
        except Exception:  # subunit raises whatever the bad bytes lead it to
            self._damaged, self._version_1 = True, None  # start anew, to find any later failure


def _before_a_packet(line: bytes) -> bytes:
    if _SIGNATURE not in line:
        return line
    text = line.decode(errors="surrogateescape").partition("\udcb3")[0]
    return text.encode(errors="surrogateescape")


class _Packets:
    """A file that ends where text begins, which subunit would read a byte at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        data = self._file.read(max(size, 0))
        if size == 1 and data != _SIGNATURE:  # subunit reads one byte only between two packets
            self._file.seek(-len(data), os.SEEK_CUR)
            return b""
        return data


class _Version1Client:
    """Turns the calls of subunit's parser into events, and keeps none of them.

    Around each test stestr writes a time and its worker's tag, and then takes the tag back. So a
    cut shows even at the end of a line, unless it is exactly between two tests.
    """

    def __init__(self, status: Callable[..., None]) -> None:
        self._status = status
        self._now: datetime | None = None
        self._tags: set[str] = set()
        self._in_test = self._awaits_test = self._damaged = False

    def is_whole(self) -> bool:
        return not (self._damaged or self._awaits_test or self._tags)

    def time(self, now: datetime) -> None:
        self._damaged |= self._awaits_test
        self._now, self._awaits_test = now, not self._in_test

    def tags(self, new: set[str], gone: set[str]) -> None:
        if not self._in_test:
            self._damaged |= bool(gone - self._tags or new & self._tags)
            self._tags = (self._tags | new) - gone

    def startTest(self, test: Any) -> None:
        self._in_test, self._awaits_test = True, False
        self._status(test.id(), "inprogress", timestamp=self._now)

    def stopTest(self, test: Any) -> None:
        self._in_test = False

    def _end(self, status: str, test: Any, details: dict[str, Any] | None = None) -> None:
        for name, content in (details or {}).items():
            self._status(test.id(), file_name=name, file_bytes=b"".join(content.iter_bytes()))
        self._status(test.id(), status, timestamp=self._now)

    addSuccess = functools.partialmethod(_end, "success")
    addSkip = functools.partialmethod(_end, "skip")
    addFailure = addError = functools.partialmethod(_end, "fail")
    addExpectedFailure = functools.partialmethod(_end, "xfail")
    addUnexpectedSuccess = functools.partialmethod(_end, "uxsuccess")
