"""The encoding of text, for tables and for mail."""

import re

_CANDIDATES = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1250", "cp1254", "cp1257"),
    *("cp1251", "koi8-r", "cp1253", "cp1255", "cp1256", "cp874"),
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "iso2022_jp_2", "cp949"),
)
# chardet often finds Western text a little likelier in another codec, but seldom twice as likely.
_PRIORS = {"cp1252": 2}
_ASCII = bytes(range(128))
_CONTROLS = r"[\x00-\x08\x0e-\x19]"
_ISO_2022_ESCAPE = "\x1b$"


def find_encoding(data: bytes, *declared: str | None) -> str | None:
    """Name the codec of some text, or give None if the bytes are not text.

    chardet is asked unless UTF-8 or a declared codec fits, since it takes 0.2 s to start.

    >>> find_encoding("Сегодня хорошая погода".encode("cp1251"), "ascii")
    'cp1251'
    """
    for encoding in ("utf-8", *declared):
        if encoding and _fits(data, encoding):
            return encoding
    import chardet

    # It reads only so far, so start at the first line that is not ASCII.
    first = len(data) - len(data.lstrip(_ASCII))
    start = 0 if first == len(data) or b"\0" in data else data.rfind(b"\n", 0, first) + 1
    guesses = chardet.detect_all(
        # It knows languages in small letters, and takes a bank's capitals for Russian or Thai.
        data[start:].lower() if first < len(data) else data,
        ignore_threshold=True,
        prefer_superset=True,
        compat_names=False,
        include_encodings=_CANDIDATES,
    )
    best = max(guesses, key=lambda g: g["confidence"] * _PRIORS.get(g["encoding"] or "", 1))
    return best["encoding"]


def _fits(data: bytes, encoding: str) -> bool:
    """Tell whether a codec makes text of the bytes. A footer or a cut may spoil a few of them."""
    text = data.decode(encoding, "ignore")
    spoilt = len(data.decode(encoding, "replace")) - len(text)
    if 10 * spoilt > len(data.translate(None, _ASCII)):
        return False
    if encoding == "utf-8" and not data.isascii():
        return True  # Other encodings hardly ever pass for it, except by looking like ASCII.
    start = text[:4096]
    few_controls = len(re.findall(_CONTROLS, start)) <= max(3, len(start) / 20)
    return few_controls and _ISO_2022_ESCAPE not in text
