"""The kinds that `NaiveBayesCV(bins=)` gives to numbers."""

from collections.abc import Mapping

from tallybayes.data.batches import Batch
from tallybayes.data.frames import Name
from tallybayes.data.labels import indices_in, labels_of, union
from tallybayes.kinds.base import Kind
from tallybayes.kinds.leave_one_out import HeldOut, LeaveOneOut
from tallybayes.kinds.numeric.options import Numeric
from tallybayes.kinds.numeric.round_edges import CrossFittedBins, EdgeSearch

MOST_BINS = 100  # Choosing their edges takes time that grows as the cube of their number.


class FewBins:
    """Edges, chosen on tuning's `rows`, for each column that would have soft bins.

    If `most` is None, no column gets any.
    """

    def __init__(self, kinds: Mapping[Name, Kind], rows: Batch, most: int | None) -> None:
        self._searches: dict[Name, EdgeSearch] = {}
        if most:
            labels, codes = labels_of(rows)
            classes = indices_in(union([], labels), labels)[codes]
            for name, kind in kinds.items():
                if isinstance(kind, Numeric) and kind.is_soft:
                    self._searches[name] = EdgeSearch(kind, name, rows, classes, most)
        self.kinds = {name: search.kind for name, search in self._searches.items()}

    def held_out(self, kinds: Mapping[Name, Kind], held: HeldOut) -> dict[Name, LeaveOneOut]:
        """Those columns' terms for tuning, under their `kinds` as they now stand."""
        return {n: CrossFittedBins(kinds[n], search, held) for n, search in self._searches.items()}
