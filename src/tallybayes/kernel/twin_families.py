"""The families of tokens in plain Python: the specification of c/families.c, and its fallback.

One character names each family, and starts the key of each of its tokens:

    w        the words, and with `digits`, `#N` for each run of N digits
    b        bigrams, with an empty word before the first and after the last
    o        the opening one, two and three words
    1 to 9   runs of that many characters, but not a space alone
"""

import bisect
import re
from collections.abc import Iterator
from typing import NamedTuple

from tallybayes.kernel.alphabet import (
    LETTER,
    SEPARATOR,
    SYMBOL,
    UNSPACED,
    family_role,
    fold,
    match_capitals,
)

_OPENING_WORDS = 3
_SPACE = ord(" ")


class SplitText(NamedTuple):
    """Folded UTF-8 with a space at each end, and where each word starts and stops in it."""

    text: bytes
    spans: list[tuple[int, int]]


def split_text(raw: bytes, symbols: bool) -> SplitText:
    """Fold a text, reduce each run of spaces to one, and find the words.

    With `symbols` each punctuation mark or emoji is a word, and otherwise it is a space.

    >>> split_text("Hi,  免费的!".encode(), symbols=True).text.decode()
    ' hi, 免费的! '
    """
    folded = re.sub(rb"[0-9A-Za-z\x80-\xff]+", lambda run: fold(run[0]), raw).decode()
    text = bytearray(b" ")
    spans: list[tuple[int, int]] = []
    previous_role, previous_start, streak = SEPARATOR, 0, 0
    for character in "".join(map(match_capitals, folded)) + " ":
        role = family_role(character)
        if role == SYMBOL and not symbols:
            role = SEPARATOR
        streak = streak + 1 if role == previous_role else 1
        start = len(text)
        if role == SEPARATOR:
            if previous_role != SEPARATOR:
                text += b" "
        else:
            text += character.encode()
            if (role == LETTER and streak > 1) or (role == UNSPACED and streak == 2):
                spans[-1] = spans[-1][0], len(text)
            elif role == UNSPACED and streak > 2:  # Each two neighbours are a word.
                spans.append((previous_start, len(text)))
            else:
                spans.append((start, len(text)))
        previous_role, previous_start = role, start
    return SplitText(bytes(text), spans)


def join_words(words: list[bytes]) -> SplitText:
    """Make a text of words that are split already, changing none."""
    text, spans = bytearray(b" "), []
    for word in words:
        spans.append((len(text), len(text) + len(word)))
        text += word + b" "
    return SplitText(bytes(text), spans)


def family_tokens(split: SplitText, family: str, digits: bool) -> Iterator[tuple[bytes, int, int]]:
    """Give one family's tokens, each with the first and the last word that it covers."""
    words = [split.text[start:stop] for start, stop in split.spans]
    if not words:
        return
    if family == "w":
        for i, word in enumerate(words):
            yield word, i, i
        if digits:
            for i, word in enumerate(words):
                for run in re.findall(rb"[0-9]+", word):
                    yield b"#%d" % len(run), i, i
    elif family == "b":
        padded = [b"", *words, b""]
        for i in range(len(words) + 1):
            yield padded[i] + b" " + padded[i + 1], max(i - 1, 0), min(i, len(words) - 1)
    elif family == "o":
        for i in range(min(_OPENING_WORDS, len(words))):
            yield b" ".join(words[: i + 1]), 0, i
    else:
        yield from _character_ngrams(split, int(family))


def _character_ngrams(split: SplitText, n: int) -> Iterator[tuple[bytes, int, int]]:
    text, word_starts = split.text, [start for start, _ in split.spans]

    def word_at(offset: int) -> int:
        return max(bisect.bisect_right(word_starts, offset) - 1, 0)

    # In UTF-8, a character starts at every byte that is not of the form 10xxxxxx.
    bounds = [i for i, byte in enumerate(text) if byte & 0xC0 != 0x80] + [len(text)]
    for start, stop in zip(bounds, bounds[n:], strict=False):
        if text[start:stop] != b" ":
            first = start + 1 if text[start] == _SPACE else start
            # A space belongs to the word before it, so only a leading one needs skipping.
            yield text[start:stop], word_at(first), word_at(stop - 1)
