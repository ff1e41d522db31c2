"""What the tokeniser takes each Unicode character to be. Both kernels ask here."""

from unicodedata import category, normalize

# Counts mean nothing under another tokeniser, so model files record this.
TOKENISER_VERSION = 1

SEPARATOR, LETTER, UNSPACED, INVISIBLE, SYMBOL = 1, 2, 3, 4, 5
_IN_CONTEXT = 8
_LONGEST_PIECE = 4096  # Normalising sorts each run of marks in quadratic time.

_UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le, New Tai Lue
    (0x3005, 0x3007),  # ideographic iteration marks and zero
    (0x3040, 0x312F),  # Hiragana, Katakana, Bopomofo
    (0x31F0, 0x31FF),  # more Katakana
    (0x3400, 0x9FFF),  # Han
    (0xA000, 0xA48F),  # Yi
    (0xF900, 0xFAFF),  # Han, for compatibility
    (0x20000, 0x3FFFF),  # rarer Han
)
# Besides format characters: the grapheme joiner, Hangul fillers, variation selectors and the like.
_INVISIBLE = (
    (0x034F, 0x034F),
    (0x115F, 0x1160),
    (0x17B4, 0x17B5),
    (0x180B, 0x180F),
    (0x3164, 0x3164),
    (0xFE00, 0xFE0F),
    (0xFFA0, 0xFFA0),
    (0xE0000, 0xE0FFF),
)
# Letters that join the one before, as marks do: Hangul vowels and finals, Kirat Rai vowel signs.
_JOINING = ((0x1161, 0x11FF), (0x16D63, 0x16D6A))
_GREEK = ((0x0386, 0x03CE), (0x1F00, 0x1FFF))
# Turkish I is the capital of ı, and İ folds to i and a combining dot.
_TURKISH = {"\u0131": "i", "\u0307": ""}


class _Roles(dict[str, int]):
    def __missing__(self, character: str) -> int:
        group = category(character)
        if group == "Cf" or _within(character, _INVISIBLE):
            role = INVISIBLE
        elif group[0] not in "LM" and group not in ("Nd", "Nl"):
            role = SEPARATOR
        else:
            role = UNSPACED if group != "Nd" and _within(character, _UNSPACED) else LETTER
        self[character] = role
        return role


ROLES = _Roles()


def fold(run: bytes) -> bytes:
    """Drop invisible characters from UTF-8, then apply NFKC and fold case.

    >>> fold("Ｓtra\u200bße".encode())
    b'strasse'
    """
    text = run.decode(errors="replace")
    if INVISIBLE in map(ROLES.__getitem__, text):
        text = "".join([character for character in text if ROLES[character] != INVISIBLE])
    folded = ""
    for start in range(0, len(text), _LONGEST_PIECE):
        piece = text[start : start + _LONGEST_PIECE]
        folded += normalize("NFKC", normalize("NFKC", piece).casefold())
    return folded.encode()


def describe(code: int) -> int:
    """Pack a character's role and folded form, for the compiled kernel to remember.

    Most characters fold alike wherever they stand. The rest are flagged, and the kernel
    passes any word that holds one through `fold`.
    """
    character = chr(code)
    role = ROLES[character]
    if role == INVISIBLE or category(character) == "Cs":
        return role
    folded = fold(character.encode()).decode()
    if len(folded) != 1 or ROLES[folded] != role or _joins(normalize("NFKD", character)[0]):
        return role | _IN_CONTEXT
    return role | ord(folded) << 4


def family_role(character: str) -> int:
    """A folded character's role in the families, which tell punctuation and emoji from spaces."""
    role, group = ROLES[character], category(character)
    is_space = group[0] == "Z" or group in ("Cc", "Cs") or character == "\ufffd"
    return SYMBOL if role == SEPARATOR and not is_space else role


def match_capitals(character: str) -> str:
    """Drop from a folded character what its capital does not show. The families do this last.

    >>> "".join(map(match_capitals, fold("İLAÇ ılık καφές".encode()).decode()))
    'ilaç ilik καφεσ'
    """
    if _within(character, _GREEK) and ROLES[character] == LETTER:
        return normalize("NFD", character)[0]
    return _TURKISH.get(character, character)


def describe_for_families(code: int) -> int:
    """Pack `family_role` and `match_capitals` as `describe` does, for a folded character."""
    matched = match_capitals(chr(code))
    return family_role(matched) | ord(matched) << 4 if matched else INVISIBLE


def _joins(character: str) -> bool:
    return category(character)[0] == "M" or _within(character, _JOINING)


def _within(character: str, ranges: tuple[tuple[int, int], ...]) -> bool:
    return any(first <= ord(character) <= last for first, last in ranges)
