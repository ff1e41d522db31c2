"""Undoing transfer encodings and character sets, however wrongly they were declared or applied."""

import binascii
import codecs
import functools
import re

# Senders name a small character set and then use its vendor's larger one.
_SUPERSETS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "iso2022_jp": "iso2022_jp_ext",
    "tis-620": "cp874",
}
_ALIASES = {"windows-874": "cp874", "windows-31j": "cp932", "iso-8859-8-i": "iso8859-8"}
# Mailers put the first four on anything. The rest are Python's own, and some take quadratic time.
_UNINFORMATIVE = (
    *("ascii", "iso8859-1", "cp1252", "utf-8"),
    *("idna", "punycode", "undefined", "charmap"),
)
_NOT_ASCII = ("iso2022", "utf-7", "utf-16", "utf-32", "hz")
_ASCII = bytes(range(128))
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64 = bytes(range(256)).translate(None, _BASE64)
# A line that starts a signature, or has a byte outside ASCII or two short words. Base64 that is
# merely spaced out comes in fours.
_PROSE = (
    rb"(?m)^(?!(?:[A-Za-z0-9+/=]{4} ?)+$)"
    rb"(?:--|__|.*?(?:[\x80-\xff]|(?<![^ \n])[!-~]{1,15} [!-~]{1,15} ))"
)


def to_utf8(data: bytes, charset: bytes) -> bytes:
    r"""Recode text, trusting its bytes over its label.

    >>> to_utf8(b"caf\xe9", b"x-nope").decode()
    'café'
    """
    codec = _codec(charset)
    if codec.startswith(_NOT_ASCII):
        wide = b"\0" in data or data.startswith((b"\xff\xfe", b"\xfe\xff"))
        if wide or not codec.startswith(("utf-16", "utf-32")):
            return data.decode(codec, "replace").encode(errors="replace")
        codec = ""
    if data.isascii():
        return to_utf8(data, b"iso-2022-jp") if b"\x1b$B" in data else data
    # Other encodings are hardly ever valid UTF-8, bar the odd character where a text was cut.
    text = data.decode(errors="replace")
    if 20 * text.count("\ufffd") < len(data.translate(None, _ASCII)):
        return data
    return data.decode(codec or _guess(data), "replace").encode(errors="replace")


@functools.lru_cache(maxsize=256)
def _codec(charset: bytes) -> str:
    """Name Python's codec for a label, or none if the label says nothing."""
    label = charset[:40].decode("latin-1").lower().removeprefix("x-")
    try:
        name = codecs.lookup(_ALIASES.get(label, label)).name
        b"    ".decode(name, "replace")  # Refuses codecs that are not for text, such as hex.
    except (LookupError, ValueError):
        return ""
    return "" if name in _UNINFORMATIVE or "escape" in name else _SUPERSETS.get(name, name)


def _guess(data: bytes) -> str:
    """Tell two-byte text from accented Latin. A wrong guess still gives consistent tokens."""
    sample = data[:8192]
    high = len(sample.translate(None, _ASCII))
    runs = re.findall(rb"[\x81-\xfe]{4,}", sample)
    paired = sum(len(run) for run in runs if len(run) % 2 == 0 and len(set(run)) > 2)
    return "gb18030" if 2 * paired > high else "cp1252"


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
        return _from_base64(data)
    encoded, plain = data[: prose.start()], data[prose.start() :]
    # Mail readers carry on past such a line, so one must not be able to hide the rest.
    encoded += b"".join(re.findall(rb"(?m)^[A-Za-z0-9+/=]{40,}$", plain))
    return _from_base64(encoded) + b"\n" + plain


def _from_base64(data: bytes) -> bytes:
    decoded = []
    for run in data.translate(None, _NOT_BASE64).split(b"="):
        if len(run) > 1:
            decoded.append(binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"=="))
    return b"".join(decoded)


def header_text(value: bytes, charset: bytes) -> bytes:
    """Decode a field to UTF-8. Bytes outside encoded words are taken to be in `charset`.

    >>> header_text(b"=?utf-8?q?ch?= =?utf-8?B?ZWFw?= pills", b"")
    b'cheap pills'
    """
    if b"=?" not in value:
        return to_utf8(value, charset)
    pieces = re.split(rb"=\?([^?\s*]{1,40})[^?\s]{0,20}\?([BbQq])\?([^?]*)\?=", value)
    runs = [(charset, [pieces[0]])]
    for at in range(1, len(pieces), 4):
        label, encoding, word, after = pieces[at : at + 4]
        data = _from_base64(word) if encoding in b"Bb" else binascii.a2b_qp(word, header=True)
        if runs[-1][0] != label:  # Otherwise join them first: a character may span two words.
            runs.append((label, []))
        runs[-1][1].append(data)
        if after.strip():
            runs.append((charset, [after]))
    return b"".join([to_utf8(b"".join(run), label) for label, run in runs])
