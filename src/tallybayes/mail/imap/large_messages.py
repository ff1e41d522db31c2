"""Large messages, of which only what is scored is fetched: text, and the headers of parts."""

import imaplib
from collections.abc import Iterator
from typing import Any

from tallybayes.mail.headers import MAX_HEADER, Message
from tallybayes.mail.imap.connection import fetch, refuses_only_this
from tallybayes.mail.mime import (
    MAX_DEPTH,
    MAX_PART_TEXT,
    MAX_PARTS,
    MAX_TEXT,
    boundary_of,
    content_type,
)

# Positions in a part's BODYSTRUCTURE. A multipart has its children in place of a type.
_TYPE, _CHILDREN, _SIZE = 0, 0, 6
_LINE_END_ALLOWANCE = 1.1  # The limits count a line end as one byte, and IMAP sends two.
_PART_SIZE = int(MAX_PART_TEXT * _LINE_END_ALLOWANCE)
_TEXT_SIZE = int(MAX_TEXT * _LINE_END_ALLOWANCE)


def without_attachments(client: Any, uid: int, start: bytes) -> bytes:
    """Rebuild a message with empty attachments. It has the same tokens as the whole.

    If the server cannot describe or send the parts, the message's `start` stands in for it.
    """
    try:
        structure = fetch(client, [uid], ["BODYSTRUCTURE"])[uid][b"BODYSTRUCTURE"]
        sizes = [part[_SIZE] for _, part in _walk(structure, ()) if not part.is_multipart]
        if sum(sizes) < len(start) / 2:  # The text is outside any part, as when MIME is broken.
            reply = fetch(client, [uid], [f"BODY.PEEK[]<0.{_PART_SIZE}>"])[uid]
            return _section(reply, "") or start
        reply = fetch(client, [uid], _requests(structure))[uid]
        return _rebuild(reply, structure, ())
    except imaplib.IMAP4.error as error:
        if not refuses_only_this(error):
            raise
    except (LookupError, ValueError, TypeError):
        pass
    return start


def _requests(structure: Any) -> list[str]:
    requests = []
    bytes_left = _TEXT_SIZE
    for number, (path, part) in enumerate(_walk(structure, ())):
        if number > MAX_PARTS or bytes_left <= 0:
            break
        requests.append(f"BODY.PEEK[{_header_section(path)}]<0.{MAX_HEADER}>")
        if not part.is_multipart and part[_TYPE].lower() in (b"text", b"message"):
            size = min(bytes_left, _PART_SIZE)
            requests.append(f"BODY.PEEK[{_body_section(path)}]<0.{size}>")
            bytes_left -= min(size, part[_SIZE])
    return requests


def _walk(part: Any, path: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Any]]:
    yield path, part
    if part.is_multipart and len(path) < MAX_DEPTH:
        for number, child in enumerate(part[_CHILDREN], 1):
            yield from _walk(child, (*path, number))


def _rebuild(reply: dict[bytes, Any], part: Any, path: tuple[int, ...]) -> bytes:
    header = _section(reply, _header_section(path))
    if not part.is_multipart:
        return header + _section(reply, _body_section(path))
    boundary = boundary_of(content_type(Message(header).fields))
    if boundary is None:  # The part is past the limits, and was not fetched.
        return header
    pieces = [header]
    for number, child in enumerate(part[_CHILDREN], 1):
        pieces += [b"--%s\r\n" % boundary, _rebuild(reply, child, (*path, number)), b"\r\n"]
    return b"".join([*pieces, b"--%s--\r\n" % boundary])


def _section(reply: dict[bytes, Any], section: str) -> bytes:
    return reply.get(f"BODY[{section}]<0>".encode()) or b""


def _header_section(path: tuple[int, ...]) -> str:
    return f"{_body_section(path)}.MIME" if path else "HEADER"


def _body_section(path: tuple[int, ...]) -> str:
    return ".".join(map(str, path)) if path else "TEXT"
