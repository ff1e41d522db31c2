"""A text column's terms, and this Python's Unicode tables, compressed for the page's scripts.

With those tables, alphabet.js splits text as the model does.
"""

import base64
import json
import zlib
from collections.abc import Callable
from functools import cache
from itertools import chain, groupby
from typing import Any
from unicodedata import category, combining, normalize

import numpy as np

from tallybayes.data.columns import Array
from tallybayes.data.vocabulary import keys_of
from tallybayes.kernel.alphabet import family_role, match_capitals
from tallybayes.terms import Tokens

# A page with more than this is slow to open, and too large for most mail servers.
MOST_BYTES = 20_000_000
# Tables take several bytes for each count even when compressed, so more are not worth trying.
_MOST_COUNTS = MOST_BYTES // 2

# Planes 4 to 13 are unassigned and 15 and 16 are private, so one character stands for each group.
_CODES = (range(0x40001), range(0xE0000, 0xF0001))
_WITHOUT_PROPERTIES = ("Cn", "Co", "Cs")


def _deflated(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data)).decode()


def deflated_json(value: Any) -> str:
    # UTF-8 has no lone surrogates, and Python's escape for one is also JSON's.
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return _deflated(text.encode(errors="backslashreplace"))


def packed_tables(shape: Tokens, kept: Array, room: int) -> dict[str, Any] | None:
    """The scored tokens that are `kept`, unless the page has no room for them or no tokeniser."""
    ids = shape.ids[kept[shape.ids]]
    if shape.tokenising is None or shape.counts.sizes()[ids].sum() > _MOST_COUNTS:
        return None
    table = shape.table
    by_both = table.by_both.take(ids)

    def scored(by_token: Any, default: int) -> Any:
        return np.full(len(ids), default) if by_token is None else by_token[ids]

    integers = {"sizes": by_both.sizes(), "classes": by_both.ids, "groups": scored(table.groups, 0)}
    floats = {
        "byClass": table.by_class,
        "byBoth": by_both.values,
        "byToken": scored(table.by_token, 0),
        "weights": scored(table.weights, 1),
    }
    packed = {
        "options": shape.tokenising._asdict(),
        "keys": deflated_json(keys_of(shape.vocabulary, ids)),
        "integers": {name: _deflated(x.astype("<u4").tobytes()) for name, x in integers.items()},
        "floats": {name: _deflated(x.astype("<f8").tobytes()) for name, x in floats.items()},
    }
    return packed if size_of(packed) <= room else None


def size_of(packed: dict[str, Any]) -> int:
    return len(json.dumps(packed))


@cache
def character_tables() -> dict[str, Any]:
    characters = [chr(code) for code in chain(*_CODES)]
    runs = [(ord(next(run)), role) for role, run in groupby(characters, family_role)]
    assigned = [each for each in characters if category(each) not in _WITHOUT_PROPERTIES]

    def changed_by(change: Callable[[str], str]) -> dict[str, str]:
        return {each: new for each in assigned if (new := change(each)) != each}

    decompositions = changed_by(lambda each: normalize("NFKD", each))
    return {
        "roleStarts": [start for start, _ in runs],
        "roles": [role for _, role in runs],
        "combiningClasses": {each: combining(each) for each in assigned if combining(each)},
        "decompositions": decompositions,
        "compositions": {
            normalize("NFC", parts[:-1]) + parts[-1]: each
            for each, parts in decompositions.items()
            if normalize("NFC", parts) == each
        },
        "caseFolds": changed_by(str.casefold),
        "capitals": changed_by(match_capitals),
    }
