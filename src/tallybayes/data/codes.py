"""Whole numbers that stand for values: a code for each distinct one, or a hash."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tallybayes.kernel import loops

EARLY_ROWS = 4096  # These usually show all of a few labels or codes, so the rest need no search.


def factorise(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Give the distinct values in order, and each cell's index among them."""
    if len(values) and values.dtype.kind in "bif":
        low, high = values.min().item(), values.max().item()
        # Small whole numbers, the usual codes, need no sort.
        if low > -(2**24) and high < 2**24 and high - low <= 4 * len(values) + 256:
            steps = values.astype(np.int32)
            if values.dtype.kind != "f" or (steps == values).all():
                steps -= int(low)
                used, indices = _factorise_steps(steps, int(high) - int(low) + 1)
                return (used + int(low)).astype(values.dtype), indices
    distinct, inverse = np.unique(values, return_inverse=True)
    return distinct, inverse.astype(np.int32)


def _factorise_steps(steps: NDArray[np.int32], n: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The same for whole numbers from 0 to n − 1."""
    if np.bincount(steps[:EARLY_ROWS], minlength=n).all():
        return np.arange(n), steps
    used = np.bincount(steps) > 0
    return np.flatnonzero(used), renumbered(steps, np.cumsum(used, dtype=np.int32) - 1)


def n_distinct(values: NDArray[Any]) -> int:
    """Count the distinct values. `np.unique` hashes integers, which is up to 20 times as slow."""
    rising = np.sort(values)
    return int(np.count_nonzero(rising[1:] != rising[:-1])) + bool(len(values))


def renumbered(codes: NDArray[np.int32], ids: NDArray[np.int32]) -> NDArray[np.int32]:
    """Give `ids[codes]`. NumPy would first widen the codes, and take several times as long."""
    found = np.empty(len(codes), np.int32)
    loops.renumber(np.ascontiguousarray(codes, np.int32), ids, found)
    return found


def first_rows(codes: NDArray[Any], n_codes: int) -> NDArray[Any]:
    """The row in which each code first occurs, or -1."""
    rows = np.full(n_codes, -1, np.intp)
    rows[codes[::-1]] = np.arange(len(codes) - 1, -1, -1)
    return rows


def indices_of(source: loops.Vocabulary, target: loops.Vocabulary, add: bool) -> NDArray[np.int32]:
    """Find each of the source's keys in the target."""
    offsets, data = source.packed()
    places = np.empty(len(source), np.int32)
    target.ids((np.frombuffer(offsets, np.int64), data, None, 0), places, add)
    return places


def mix(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble 64-bit integers, so that each output bit depends on every input bit."""
    for multiplier in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        hashes = (hashes ^ hashes >> np.uint64(32)) * np.uint64(multiplier)
    return hashes ^ hashes >> np.uint64(32)
