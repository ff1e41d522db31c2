"""Undoing transfer encodings and character sets, however wrongly they were declared."""

import binascii
import re

from tallybayes.charsets import guess_encoding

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
_WIDE = (b"utf-16", b"utf-16le", b"utf-16be", b"utf-32", b"utf-32le", b"utf-32be")
_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff")
# Text that fits the first three never reaches the look-up, and the last two decode nothing.
_UNINFORMATIVE = ("utf-8", "utf-16le", "utf-16be", "replacement", "x-user-defined")
_ISO_2022_ESCAPE = b"\x1b$"
# Mailers put a Western label on other scripts, whose characters come in runs as accents do not.
# Doubting every such label would add chardet's 0.2 s of start-up to ordinary European mail.
_OTHER_SCRIPT = rb"([\x81-\xfe])(?!\1)[@-\xfe](?:[\x81-\xfe][@-\xfe]){3}"
_MIN_UTF8_SHARE = 0.9  # Of the bytes outside ASCII. A footer or a cut may spoil a few.
_SAMPLE_LINES = 20
_ASCII = bytes(range(128))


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
        if label in _SEVEN_BIT and data.isascii():
            codec = _SEVEN_BIT[label]
        elif label in _WIDE and (b"\0" in data or data.startswith(_BYTE_ORDER_MARKS)):
            codec = label.decode()
        elif _is_utf8(data):
            return data
        else:
            codec = _declared_codec(data, label) or self._undeclared_codec(data)
            self._first_codec = self._first_codec or codec
        return data.decode(codec, "replace").encode(errors="replace")

    def _undeclared_codec(self, data: bytes) -> str:
        codec = self._first_codec or _declared_codec(data, self._first_label)
        return codec or guess_encoding(_sample(data)) or "cp1252"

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


def _is_utf8(data: bytes) -> bool:
    """Say whether text is UTF-8, whatever its label. Other encodings hardly ever pass for it."""
    if data.isascii():
        return _ISO_2022_ESCAPE not in data
    valid = data.decode(errors="ignore").encode()
    return _count_high(valid) > _MIN_UTF8_SHARE * _count_high(data)


def _count_high(data: bytes) -> int:
    return len(data.translate(None, _ASCII))


def _sample(data: bytes) -> bytes:
    """Give the first lines that are not ASCII, since markup can drown a little text."""
    lines = [line for line in data.splitlines() if not line.isascii()]
    return b"\n".join(lines[:_SAMPLE_LINES]) or data


def _declared_codec(data: bytes, label: bytes) -> str | None:
    """Name the codec for a label, unless the label is unknown or the bytes contradict it."""
    import webencodings

    encoding = webencodings.lookup(label.decode("latin-1"))
    if encoding is None or encoding.name in _UNINFORMATIVE:
        return None
    if (encoding.name == "iso-2022-jp") != (_ISO_2022_ESCAPE in data):
        return None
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
