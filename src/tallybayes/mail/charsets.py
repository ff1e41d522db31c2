"""Turning a message's text into UTF-8, trusting its bytes over its labels."""

import binascii
import codecs
import functools
import re

from tallybayes.mail.decoding import from_base64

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
_SEVEN_BIT, _WIDE = ("iso2022", "utf-7", "hz"), ("utf-16", "utf-32")
_CANDIDATES = ["gb18030", "cp950", "cp932", "euc_jp", "cp949", "cp1251", "koi8_r"]
_COMMON_CHINESE = "的一是不了在有我你您们这个为和到请可以要中国上发来"
_ASCII = bytes(range(128))
_ENCODED_WORD = rb"=\?([^?\s*]{1,40})[^?\s]{0,20}\?([BbQq])\?([^?]*)\?="


class Recoder:
    r"""Recodes the parts and fields of one message. One without a label borrows another's.

    >>> Recoder().text(b"caf\xe9", b"x-nope").decode()
    'café'
    """

    def __init__(self) -> None:
        self._declared = self._guessed = ""

    def text(self, data: bytes, label: bytes) -> bytes:
        """Recode a part, or an encoded word."""
        codec = _codec(label)
        self._declared = self._declared or codec
        if codec.startswith(_WIDE):
            fits = b"\0" in data or data.startswith((b"\xff\xfe", b"\xfe\xff"))
        else:
            fits = codec.startswith(_SEVEN_BIT) and (data.isascii() or b"\x1b$" in data)
        if not fits:
            codec = self._choose(data, codec if label else self._declared)
        return data.decode(codec, "replace").encode(errors="replace") if codec else data

    def field(self, value: bytes) -> bytes:
        """Recode a field, with or without encoded words.

        >>> Recoder().field(b"=?utf-8?q?ch?= =?utf-8?B?ZWFw?= pills")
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

    def _choose(self, data: bytes, codec: str) -> str:
        """Name the codec for text that keeps ASCII as it is, or none if it is UTF-8 already."""
        if data.isascii():
            return "iso2022_jp_ext" if b"\x1b$B" in data else ""
        # Other encodings are hardly ever valid UTF-8, bar the odd character where a text was cut.
        if 20 * data.decode(errors="replace").count("\ufffd") < _count_high(data):
            return ""
        if codec and not codec.startswith(_SEVEN_BIT + _WIDE):
            return codec
        start = max(0, len(data) - len(data.lstrip(_ASCII)) - 100)
        sample = data[start : start + 4096]
        if not _is_other_script(sample):
            return "cp1252"
        # A guess takes milliseconds, so a message of a thousand fields gets only one.
        self._guessed = self._guessed or _guess(sample)
        return self._guessed


@functools.lru_cache(maxsize=256)
def _codec(label: bytes) -> str:
    """Name Python's codec for a label, or none if the label says nothing."""
    name = label[:40].decode("latin-1").lower().removeprefix("x-")
    try:
        name = codecs.lookup(_ALIASES.get(name, name)).name
        b"    ".decode(name, "replace")  # Refuses codecs that are not for text, such as hex.
    except (LookupError, ValueError):
        return ""
    return "" if name in _UNINFORMATIVE or "escape" in name else _SUPERSETS.get(name, name)


def _count_high(data: bytes) -> int:
    return len(data.translate(None, _ASCII))


def _is_other_script(sample: bytes) -> bool:
    """Say whether bytes above ASCII come in runs, as accents and rules of dashes do not."""
    runs = re.findall(rb"(?:[\x81-\xfe][@-\xfe]){3,}|[\x81-\xfe]{4,}", sample)
    return 2 * _count_high(b"".join([r for r in runs if len(set(r)) > 2])) > _count_high(sample)


def _guess(sample: bytes) -> str:
    """Guess the encoding of text in another script. A wrong guess still gives steady tokens."""
    # Most such mail is simplified Chinese, which the detector often misses in a few words.
    chinese = sample.decode("gb18030", "replace")
    high = _count_high(sample)
    paired = sum(len(run) for run in re.findall(rb"[\x81-\xfe]+", sample) if len(run) % 2 == 0)
    common = sum(map(chinese.count, _COMMON_CHINESE))
    if paired > 0.8 * high and (high < 32 or 50 * common > high):
        return "gb18030"
    from charset_normalizer import from_bytes

    # One character cut in half would rule the right encoding out.
    whole = sample.rstrip(bytes(range(64, 256))) if len(sample) > 4000 else sample
    best = from_bytes(whole, cp_isolation=_CANDIDATES, preemptive_behaviour=False).best()
    return best.encoding if best else "gb18030" if 2 * paired > high else "cp1252"
