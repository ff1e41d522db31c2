"""A message's MIME parts, and what can be read in them within fixed limits."""

import itertools
import re
from collections.abc import Iterator

from tallybayes.mail.decoding import TextDecoder, from_transfer
from tallybayes.mail.headers import MAX_HEADER, Field, Message, read_fields

MAX_PART_TEXT = 512 * 1024
MAX_TEXT = 1024 * 1024
MAX_PARTS = 200
MAX_DEPTH = 20

_CHARSET = re.compile(rb"""(?i)charset\s*=[\s"']*(?:3D"?)?([\w.:-]+)""")
_BOUNDARY = re.compile(rb'(?i)boundary\s*=\s*(?:"([^"\n]{1,200})"|([^\s;"]{1,200}))')
_REPORT_PARTS = 2  # The analysis, and the original.
_WRAPPED = b"x-spam-type=original"
_FLAGGED = rb"(?im)^X-Spam-(?:Flag|Status):[ \t]*Yes"
_URL = re.compile(rb"""://([^\s"'<>]{1,300})""")


class Content:
    """What a message says, decoded to UTF-8.

    Attributes
    ----------
    fields, part_fields : list of (name, value)
        The message's own header, and those of its parts, still encoded.
    decoder : TextDecoder
        Decodes those fields, by what the parts have shown of the message's character set.
    texts, urls, tags
        The visible text of each part, the addresses linked to and the HTML tags used.
    """

    def __init__(self, message: Message) -> None:
        self.part_fields: list[Field] = []
        self.decoder = TextDecoder()
        self.texts: list[bytes] = []
        self.urls: list[bytes] = []
        self.tags: set[bytes] = set()
        original = unwrapped(message)
        self.fields, self._message = original.fields, original.data
        self._bytes_left, self._parts_left = MAX_TEXT, MAX_PARTS
        self._read_body(self.fields, original.body_start, len(original.data), depth=0)

    def field_text(self, name: bytes) -> str:
        """Give the first field of this name, decoded and on one line."""
        value = next((value for field, value in self.fields if field == name), b"")
        return " ".join(self.decoder.field(value).decode(errors="replace").split())

    def _read_part(self, start: int, stop: int, depth: int) -> None:
        self._parts_left -= 1
        fields, body = read_fields(
            self._message, start, min(stop, start + max(self._bytes_left, 0))
        )
        self._bytes_left -= body - start
        self.part_fields += fields
        self._read_body(fields, body, stop, depth)

    def _read_body(self, fields: list[Field], start: int, stop: int, depth: int) -> None:
        first = dict(reversed(fields))  # Of fields with one name, the first counts.
        declared = first.get(b"content-type", b"")
        mime_type = declared.partition(b";")[0].strip(b' \t\n"').lower()
        if b"" in first:
            stray_lines = [line for name, line in fields if not name]
            self._read_text(b"\n".join(stray_lines), declared, mime_type)
        if depth < MAX_DEPTH and mime_type.startswith((b"message/rfc822", b"message/global")):
            self._read_part(start, stop, depth + 1)
            return
        is_multipart = depth < MAX_DEPTH and mime_type.startswith(b"multipart/")
        if is_multipart and self._read_parts(declared, start, stop, depth + 1):
            return
        if b"/" not in mime_type or mime_type.startswith((b"text/", b"multipart/", b"message/")):
            stop = min(stop, start + min(self._bytes_left, MAX_PART_TEXT))
            self._bytes_left -= max(stop - start, 0)
            encoding = first.get(b"content-transfer-encoding", b"")
            data = from_transfer(self._message[start : max(start, stop)], encoding)
            self._read_text(data, declared, mime_type)

    def _read_parts(self, declared: bytes, start: int, stop: int, depth: int) -> bool:
        """Read a multipart's parts, and say whether it had any."""
        found = False
        for span in _spans(self._message, declared, start, stop):
            found = True
            if self._parts_left <= 0 or self._bytes_left <= 0:
                break
            self._read_part(*span, depth)
        return found

    def _read_text(self, data: bytes, declared: bytes, mime_type: bytes) -> None:
        # Mail readers show HTML as such when nothing, or something broken, was declared.
        is_html = mime_type.startswith(b"text/html") or (
            not mime_type.startswith(b"text/") and b"<html" in data[:2048].lower()
        )
        label = _CHARSET.search(declared)
        if is_html and not label:
            label = _CHARSET.search(data, 0, 2048)
        text = self.decoder.text(data, label[1] if label else b"")
        self.urls += _URL.findall(text)
        if is_html:
            from tallybayes.mail.markup import read_html

            text, tags = read_html(text)
            self.tags |= tags
        self.texts.append(text)


def unwrapped(message: Message) -> Message:
    """Give the original, if the message is SpamAssassin's report on it."""
    data, body_start = message.data, message.body_start
    # A sender who imitates the report, to hide text in it, has to flag the message as spam.
    if data.find(_WRAPPED, 0, MAX_HEADER) >= 0 and re.search(_FLAGGED, data[:body_start]):
        spans = _spans(data, content_type(message.fields), body_start, len(data))
        for start, stop in itertools.islice(spans, _REPORT_PARTS):
            part_fields, original_start = read_fields(data, start, stop)
            if _WRAPPED in content_type(part_fields):
                return Message(data[original_start:stop])
    return message


def boundary_of(declared: bytes) -> bytes | None:
    """Give the boundary that a Content-Type field names."""
    found = _BOUNDARY.search(declared)
    return (found[1] or found[2]).rstrip() if found else None


def content_type(fields: list[Field]) -> bytes:
    return next((value for name, value in fields if name == b"content-type"), b"")


def _spans(message: bytes, declared: bytes, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Find the parts between boundary lines. A missing last boundary is forgiven."""
    boundary = boundary_of(declared)
    if boundary is None:
        return
    marker = b"\n--" + boundary
    part = None
    at = start - 1
    # Lines that merely start like the boundary must not keep the search going for ever.
    for _ in range(10 * MAX_PARTS):
        at = message.find(marker, at, stop)
        if at < 0:
            break
        line, at = at, at + len(marker)
        rest = message[at : min(stop, at + 80)].partition(b"\n")[0]
        if rest.rstrip() not in (b"", b"--"):
            continue
        if part is not None:
            yield part, max(part, line)
        if rest.startswith(b"--"):
            return
        part = min(stop, at + len(rest) + 1)
    if part is not None:
        yield part, stop
