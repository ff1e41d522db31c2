"""Finding the equal ones among some thousands of well-mixed hashes."""

import numpy as np

from tallybayes.data.columns import Array


def in_runs(hashes: Array) -> tuple[Array, Array]:
    """A stable order in which equal hashes are neighbours, and whether each equals the next.

    Each hash's lowest bits give way to its position, since a sort is three times as fast as an
    argsort. Among 50,000 hashes, two then seem equal by chance once in 200,000 times.
    """
    low = np.uint64((1 << len(hashes).bit_length()) - 1)
    packed = hashes & ~low | np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    return (packed & low).view(np.int64), packed[1:] ^ packed[:-1] <= low


def first_equal(hashes: Array) -> Array:
    """For each hash, the position of the first that equals it."""
    order, equal = in_runs(hashes)
    starts = np.flatnonzero(np.append(True, ~equal))
    firsts = np.empty(len(hashes), np.int32)
    firsts[order] = order[starts].repeat(np.diff(starts, append=len(hashes)))
    return firsts
