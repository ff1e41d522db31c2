"""The mail filter's loops in plain Python: the specification of c/mail*.c, and its fallback.

A token's *id* is the first 5 bytes of its hash, and its *bucket* the first 2. A *table* is a
string of 11-byte entries in order of id: the id, then how many spam and how many ham held the
token, in 3 bytes each. All are big-endian. Mail stores hold these bytes, so their layout must
never change.
"""

import bisect
import re
from array import array
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

_ID, _ENTRY, _COUNT_BITS = 5, 11, 24
_BUCKETS = 2**16

_FIELD = rb"(?:([!-9;-~]{1,200})[ \t]*:|(?=.))(.*(?:\n[ \t].*)*)"
_TAG = rb"<(?:/?([A-Za-z][A-Za-z0-9]{0,20}+)|[!?/])[^<>]*+>"

Triple = tuple[float, float, float]
Fields = list[tuple[bytes, bytes]]


def split_fields(header: bytes, rename: Callable[[bytes], bytes | None], /) -> Fields:
    """Give each field's new name and its value, unless that name is None. A stray line's is b""."""
    renamed = [(rename(name), value) for name, value in re.findall(_FIELD, header)]
    return [(name, value) for name, value in renamed if name is not None]


def join_fields(fields: Fields, /) -> bytes:
    """Write each field on one line, with single spaces between its words."""
    return b"".join(b"%s:%s\n" % (name, b" ".join(value.split())) for name, value in fields)


def strip_tags(html: bytes, breaks: frozenset[bytes], /) -> tuple[bytes, set[bytes]]:
    """Take out the tags, with a space for each of `breaks`, and give their names in lower case."""
    text = re.sub(_TAG, lambda tag: b" " if (tag[1] or b"").lower() in breaks else b"", html)
    return text, {name.lower() for name in re.findall(_TAG, html) if name}


def distinct_ids(hashes: bytes, /) -> bytes:
    """Give the id of each int64 hash, once and in order."""
    ids = {hash.to_bytes(8)[:_ID] for hash in array("Q", hashes)}
    return b"".join(sorted(ids))


def count_ids(
    table: bytes, bags: list[bytes], spam: int, ham: int, first: int = 0, last: int = 0xFFFF, /
) -> bytes:
    """Add `spam` and `ham` for each time an id occurs in these strings of ids.

    Only the buckets from `first` to `last` are counted. Entries that fall to zero are dropped.
    """
    _check_order(table)
    counts = {entry[:_ID]: _counts(entry) for entry in _cut(table, _ENTRY)}
    wanted = [id for ids in bags for id in _cut(ids, _ID) if first <= _bucket(id) <= last]
    for id, times in Counter(wanted).items():
        in_spam, in_ham = counts.get(id, (0, 0))
        counts[id] = in_spam + times * spam, in_ham + times * ham
        if not all(0 <= count < 2**_COUNT_BITS for count in counts[id]):
            raise IndexError("a count is out of range")
    return b"".join(
        id + in_spam.to_bytes(3) + in_ham.to_bytes(3)
        for id, (in_spam, in_ham) in sorted(counts.items())
        if in_spam or in_ham
    )


def index_table(table: bytes, /) -> bytes:
    """Give, as int64, where each bucket's entries begin, and where the last bucket's end."""
    _check_order(table)
    buckets = [_bucket(entry) for entry in _cut(table, _ENTRY)]
    starts = [bisect.bisect_left(buckets, bucket) for bucket in range(_BUCKETS + 1)]
    return array("q", starts).tobytes()


def sum_evidence(
    table: bytes, index: Any, bags: list[bytes], evidence: Mapping[int, Triple], /
) -> list[Triple]:
    """For each string of ids, add up evidence[spam << 24 | ham] over those in the table."""
    sums = []
    for ids in bags:
        first = second = third = 0.0
        for id in _cut(ids, _ID):
            bucket = _bucket(id)
            for entry in _cut(table[index[bucket] * _ENTRY : index[bucket + 1] * _ENTRY], _ENTRY):
                if entry[:_ID] == id:
                    terms = evidence[int.from_bytes(entry[_ID:])]
                    first, second, third = first + terms[0], second + terms[1], third + terms[2]
        sums.append((first, second, third))
    return sums


def _check_order(table: bytes) -> None:
    ids = [entry[:_ID] for entry in _cut(table, _ENTRY)]
    if ids != sorted(set(ids)):
        raise ValueError("the table is out of order")


def _bucket(id: bytes) -> int:
    return int.from_bytes(id[:2])


def _counts(entry: bytes) -> tuple[int, int]:
    return divmod(int.from_bytes(entry[_ID:]), 1 << _COUNT_BITS)


def _cut(data: bytes, size: int) -> list[bytes]:
    if len(data) % size:
        raise ValueError("the last item is cut short")
    return [data[start : start + size] for start in range(0, len(data), size)]
