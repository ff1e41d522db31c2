"""The mail filter's loops in plain Python: the specification of c/mail.c, and its fallback.

A token's *id* is the first 5 bytes of its hash, and its *bucket* the first 2. A *table* is a
string of 11-byte entries in order of id: the id, then how many spam and how many ham held the
token, in 3 bytes each. All are big-endian. Mail stores hold these bytes, so their layout must
never change.
"""

import bisect
from array import array
from collections import Counter
from collections.abc import Mapping
from typing import Any

_ID, _ENTRY, _COUNT_BITS = 5, 11, 24
_BUCKETS = 2**16

Triple = tuple[float, float, float]


def distinct_ids(hashes: bytes, /) -> bytes:
    """Give the id of each int64 hash, once and in order."""
    ids = {hash.to_bytes(8)[:_ID] for hash in array("Q", hashes)}
    return b"".join(sorted(ids))


def count_ids(
    table: bytes, ids: bytes, spam: int, ham: int, first: int = 0, last: int = _BUCKETS - 1, /
) -> bytes:
    """Add `spam` and `ham` for each time an id occurs, and drop entries that fall to zero.

    Only the ids of the buckets from `first` to `last` are counted.
    """
    _check_order(table)
    counts = {entry[:_ID]: _counts(entry) for entry in _cut(table, _ENTRY)}
    wanted = [id for id in _cut(ids, _ID) if first <= _bucket(id) <= last]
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
