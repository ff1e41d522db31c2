"""A text column's terms, compressed for words.js to read."""

import base64
import json
import zlib
from typing import Any

import numpy as np

from tallybayes.data.vocabulary import keys_of
from tallybayes.terms import Tokens

# A page with more than this is slow to open, and too large for most mail servers.
MOST_BYTES = 20_000_000
# Tables take several bytes for each count even when compressed, so more are not worth trying.
_MOST_COUNTS = MOST_BYTES // 2


def _deflated(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data)).decode()


def deflated_json(value: Any) -> str:
    # UTF-8 has no lone surrogates, and Python's escape for one is also JSON's.
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return _deflated(text.encode(errors="backslashreplace"))


def packed_tables(shape: Tokens, room: int) -> dict[str, Any] | None:
    """The scored tokens and their terms, unless the page has no room for them or no tokeniser."""
    if shape.tokenising is None or shape.counts.sizes()[shape.ids].sum() > _MOST_COUNTS:
        return None
    table, ids = shape.table, shape.ids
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
