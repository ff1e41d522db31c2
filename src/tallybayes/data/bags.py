"""Bags of numbered items: texts as their words, and sparse tables as each word's classes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.kernel import loops

_FLOATS_A_CACHE_LINE = 8


class Bags(NamedTuple):
    """Bag b is ids[starts[b] : starts[b + 1]]. `amounts` is None when all are one."""

    starts: NDArray[np.int64]
    ids: Ids
    amounts: Floats | None = None

    @classmethod
    def wrap(cls, buffers: tuple[Any, ...]) -> "Bags":
        """View the kernel's buffers as arrays."""
        return cls(*map(np.frombuffer, buffers, (np.int64, np.int32, np.float64)))

    @classmethod
    def empty(cls, n: int = 0) -> "Bags":
        return cls(np.zeros(n + 1, np.int64), np.zeros(0, np.int32), np.zeros(0))

    @classmethod
    def gather(cls, owners: Array, ids: Array, amounts: Floats, n: int) -> "Bags":
        """Build `n` bags from entries in any order."""
        order = np.lexsort((ids, owners))
        starts = np.searchsorted(owners[order], np.arange(n + 1)).astype(np.int64)
        return cls(starts, ids[order].astype(np.int32), amounts[order])

    @property
    def n(self) -> int:
        return len(self.starts) - 1

    @property
    def values(self) -> Floats:
        return np.ones(len(self.ids)) if self.amounts is None else self.amounts

    def sizes(self) -> NDArray[np.int64]:
        return self.starts[1:] - self.starts[:-1]

    def owners(self) -> Array:
        """The bag of each entry."""
        return np.repeat(np.arange(self.n), self.sizes())

    def sums(self, by_id: Floats | None = None) -> Floats:
        """Add up each bag's amounts, each multiplied by by_id[id] if that is given."""
        sizes = self.sizes()
        if by_id is None and self.amounts is None:
            return sizes.astype(np.float64)
        entries = self.values if by_id is None else by_id[self.ids]
        if by_id is not None and self.amounts is not None:
            entries *= self.amounts
        sums = np.zeros(self.n)
        sums[sizes > 0] = np.add.reduceat(entries, self.starts[:-1][sizes > 0])
        return sums

    def where(self, kept: NDArray[np.bool_]) -> "Bags":
        """Keep some entries."""
        starts = np.append(0, np.cumsum(kept, dtype=np.int64))[self.starts]
        return Bags(starts, self.ids[kept], None if self.amounts is None else self.amounts[kept])

    def take(self, bags: Array) -> "Bags":
        """Keep some bags, in the order given."""
        firsts = self.starts[bags]
        sizes = self.starts[bags + 1] - firsts
        starts = np.append(0, np.cumsum(sizes, dtype=np.int64))
        entries = np.repeat(firsts - starts[:-1], sizes) + np.arange(starts[-1])
        return Bags(
            starts, self.ids[entries], None if self.amounts is None else self.amounts[entries]
        )

    def run(self, bags: slice) -> "Bags":
        """Keep a run of bags, without copying their entries."""
        starts = self.starts[bags.start : bags.stop + 1]
        entries = slice(starts[0], starts[-1])
        amounts = None if self.amounts is None else self.amounts[entries]
        return Bags(starts - starts[0], self.ids[entries], amounts)

    def joined(self, n: int) -> "Bags":
        """Make one bag of each `n` in turn."""
        return self if n == 1 else Bags(self.starts[::n].copy(), self.ids, self.amounts)

    def find(self, bags: Ids, ids: Ids) -> NDArray[np.int64]:
        """The entry for each id in its bag, or -1. The ids in every bag must rise."""
        entries = np.empty(len(bags), np.int64)
        loops.find_entries(self, bags, ids, entries)
        return entries

    def dense(self, width: int) -> Floats:
        # Starting on a cache line makes the kernel's vector loads an eighth faster.
        room = np.zeros(self.n * width + _FLOATS_A_CACHE_LINE)
        skipped = -(room.ctypes.data // room.itemsize) % _FLOATS_A_CACHE_LINE
        table = room[skipped : skipped + self.n * width].reshape(self.n, width)
        table[self.owners(), self.ids] = self.values
        return table
