"""Requests and replies on the wire. A connection carries one of each."""

import asyncio
import re
import zlib
from typing import NamedTuple

MOST_BYTES = 64 * 2**20  # More than mail servers accept by default.

_REQUEST_LINE = re.compile(rb"([A-Z_]+) SPAMC/(\d)\.(\d{1,3})\r?\n")
_MOST_FIELDS = 100
_STATUSES = {
    "EX_DATAERR": 65,
    "EX_UNAVAILABLE": 69,
    "EX_SOFTWARE": 70,
    "EX_PROTOCOL": 76,
    "EX_TIMEOUT": 79,
}

PONG = b"SPAMD/1.5 0 PONG\r\n"


class SpamdRequest(NamedTuple):
    """The names of its `fields` are in lower case."""

    verb: str
    version: tuple[int, int]
    fields: dict[str, str]
    message: bytes


class SpamdRefusal(Exception):
    """A request gets this status, and nothing else: spamc would take more for the message."""

    def __init__(self, status: str, cause: str) -> None:
        super().__init__(cause)
        self.reply = f"SPAMD/1.0 {_STATUSES[status]} {status}\r\n".encode()


async def read_request(reader: asyncio.StreamReader) -> SpamdRequest | None:
    """Give None if the client sent nothing, as a check that the port is open does."""
    try:
        if not (line := await reader.readline()):
            return None
        if not (found := _REQUEST_LINE.fullmatch(line)):
            raise SpamdRefusal("EX_PROTOCOL", "it does not start as spamd's requests do")
        verb, version = found[1].decode(), (int(found[2]), int(found[3]))
        if verb in ("PING", "SKIP"):
            return SpamdRequest(verb, version, {}, b"")
        fields = await _read_fields(reader)
        return SpamdRequest(verb, version, fields, await _read_message(reader, fields))
    except asyncio.IncompleteReadError:
        raise SpamdRefusal("EX_PROTOCOL", "it was cut short") from None
    except ValueError:  # From the reader.
        raise SpamdRefusal("EX_PROTOCOL", "a line of it is too long") from None


async def _read_fields(reader: asyncio.StreamReader) -> dict[str, str]:
    fields: dict[str, str] = {}
    for _ in range(_MOST_FIELDS):
        line = await reader.readline()
        if line in (b"\r\n", b"\n"):
            return fields
        name, colon, value = line.decode(errors="surrogateescape").partition(":")
        if not colon:
            break
        fields[name.strip().lower()] = value.strip()
    raise SpamdRefusal("EX_PROTOCOL", "its fields do not end in an empty line")


async def _read_message(reader: asyncio.StreamReader, fields: dict[str, str]) -> bytes:
    length = fields.get("content-length")
    if length is None:
        try:
            message = await reader.readexactly(MOST_BYTES + 1)
        except asyncio.IncompleteReadError as end:
            message = end.partial
    elif re.fullmatch("[0-9]{1,18}", length):
        _check_size(int(length))
        message = await reader.readexactly(int(length))
    else:
        raise SpamdRefusal("EX_PROTOCOL", "its Content-length is not a number")
    _check_size(len(message))
    return await asyncio.to_thread(_inflated, message) if "compress" in fields else message


def _inflated(packed: bytes) -> bytes:
    inflater = zlib.decompressobj()
    try:
        message = inflater.decompress(packed, MOST_BYTES + 1)
    except zlib.error:
        raise SpamdRefusal("EX_PROTOCOL", "it is not compressed with zlib") from None
    _check_size(len(message))
    if not inflater.eof:
        raise SpamdRefusal("EX_PROTOCOL", "it was cut short")
    return message


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise SpamdRefusal("EX_DATAERR", f"its message is over {MOST_BYTES >> 20} MiB")


def reply(fields: list[str], body: bytes = b"") -> bytes:
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *fields, "", ""]).encode() + body
