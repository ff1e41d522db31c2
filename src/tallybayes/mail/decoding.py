"""Undoing transfer encodings and character sets, however wrongly they were declared."""

import binascii
import re

from tallybayes.charsets import find_encoding

_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64 = bytes(range(256)).translate(None, _BASE64)
# A line that starts a signature, or has a byte outside ASCII or two short words. Base64 that is
# merely spaced out comes in fours.
_PROSE = (
    rb"(?m)^(?!(?:[A-Za-z0-9+/=]{4} ?)+$)"
    rb"(?:--|__|.*?(?:[\x80-\xff]|(?<![^ \n])[!-~]{1,15} [!-~]{1,15} ))"
)
_ENCODED_WORD = rb"=\?([^?\s*]{1,40})[^?\s]{0,20}\?([BbQq])\?([^?]*)\?="

# Encodings of mail that pass for ASCII, and which browsers, and so webencodings, have dropped.
_SEVEN_BIT = {b"utf-7": "utf-7", b"hz-gb-2312": "hz", b"iso-2022-kr": "iso2022_kr"}
_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff")
# Mailers put a Western label on other scripts, whose characters come in runs as accents do not.
# Doubting every such label would add chardet's 0.2 s of start-up to ordinary European mail.
_OTHER_SCRIPT = rb"([\x81-\xfe])(?!\1)[@-\xfe](?:[\x81-\xfe][@-\xfe]){3}"


class TextDecoder:
    r"""Turns one message's parts and fields into UTF-8.

    Text without a usable label takes the encoding of the message's earlier text, since a subject
    is too short to guess from.

    >>> TextDecoder().text(b"caf\xe9", b"latin1").decode()
    'café'
    """

    def __init__(self) -> None:
        self._first_label = b""
        self._first_codec: str | None = None

    def text(self, data: bytes, label: bytes) -> bytes:
        """Decode a part, or an encoded word."""
        label = label.lower()
        self._first_label = self._first_label or label
        if data.isascii() and label in _SEVEN_BIT:
            return data.decode(_SEVEN_BIT[label], "replace").encode(errors="replace")
        if data.isascii() and b"\x1b" not in data and b"\0" not in data:
            return data  # Most text is so, and the same in every other encoding.
        declared = _codec(label, data), self._first_codec, _codec(self._first_label, data)
        codec = find_encoding(data, *declared) or "cp1252"
        if not codec.startswith("utf"):
            self._first_codec = self._first_codec or codec
        return data.decode(codec, "replace").encode(errors="replace")

    def field(self, value: bytes) -> bytes:
        """Decode a field, with or without encoded words.

        >>> TextDecoder().field(b"=?utf-8?q?ch?= =?utf-8?B?ZWFw?= pills")
        b'cheap pills'
        """
        if b"=?" not in value:
            return self.text(value, b"")
        pieces = re.split(_ENCODED_WORD, value)
        runs = [(b"", [pieces[0]])]
        for at in range(1, len(pieces), 4):
            label, encoding, word, after = pieces[at : at + 4]
            data = from_base64(word) if encoding in b"Bb" else binascii.a2b_qp(word, header=True)
            if runs[-1][0] != label:  # Otherwise join them first: a character may span two words.
                runs.append((label, []))
            runs[-1][1].append(data)
            if after.strip():
                runs.append((b"", [after]))
        return b"".join([self.text(b"".join(run), label) for label, run in runs])


def _codec(label: bytes, data: bytes) -> str | None:
    """Name the codec for a label. Two decode almost any bytes, so those must look the part."""
    import webencodings

    encoding = webencodings.lookup(label.decode("latin-1"))
    if encoding is None or encoding.name in ("replacement", "x-user-defined"):
        return None
    if encoding.name.startswith("utf-16") and (b"\0" not in data or data[:2] in _BYTE_ORDER_MARKS):
        return None  # A mark says more than the label, and chardet reads it.
    if encoding.name == "windows-1252" and re.search(_OTHER_SCRIPT, data):
        return None
    codec: str = encoding.codec_info.name
    return codec


def from_transfer(data: bytes, encoding: bytes) -> bytes:
    """Decode a body by its Content-Transfer-Encoding."""
    encoding = encoding.lower()
    if b"quoted-printable" in encoding:
        return binascii.a2b_qp(data)
    if b"base64" not in encoding:
        return data
    # Mailing lists append plain footers, and archives decode bodies but keep the header.
    prose = re.search(_PROSE, data) if data.translate(None, _BASE64 + b"\n") else None
    if not prose:
        return from_base64(data)
    encoded, plain = data[: prose.start()], data[prose.start() :]
    # Mail readers carry on past such a line, so one must not be able to hide the rest.
    encoded += b"".join(re.findall(rb"(?m)^[A-Za-z0-9+/=]{40,}$", plain))
    return from_base64(encoded) + b"\n" + plain


def from_base64(data: bytes) -> bytes:
    """Decode all that can be, past stray characters and padding that is missing or repeated."""
    decoded = []
    for run in data.translate(None, _NOT_BASE64).split(b"="):
        if len(run) > 1:
            whole = run[:-1] if len(run) % 4 == 1 else run  # One character is less than a byte.
            decoded.append(binascii.a2b_base64(whole + b"=="))
    return b"".join(decoded)
