"""A model's scores on each segment: the rows that share a value in some column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.cells import is_missing, key_of, type_of
from tallybayes.data.columns import Array, Floats
from tallybayes.data.vocabulary import Vocabulary
from tallybayes.display import amount, distinct_labels, listing
from tallybayes.errors import InputError
from tallybayes.evaluation.calibration import segments_off
from tallybayes.evaluation.dispersion import Dispersion
from tallybayes.evaluation.fold_scores import Means
from tallybayes.evaluation.ranking import Ranking
from tallybayes.evaluation.records import Records, shown
from tallybayes.inspection.blocks import Block, CellGrid, Cells, Prose
from tallybayes.training.splits import RowValues

_MOST_SEGMENTS = 1000
_EXACT_ROWS = 1_000_000  # That are ranked exactly. More are ranked coarsely.
_FOR_ONE_CLASS = {
    "observed": ("observed", ".1%"),
    "expected": ("expected", ".1%"),
    "auc": ("AUC", ".3f"),
    "flagged": ("flagged", ".1%"),
    "false_positive_rate": ("false positives", ".1%"),
    "false_negative_rate": ("false negatives", ".1%"),
}
_FOR_MANY_CLASSES = {"accuracy": ("accuracy", ".1%"), "confidence": ("confidence", ".1%")}


@dataclass(frozen=True)
class Segment:
    """The scores of the rows with one value. A share of no rows is None.

    Attributes
    ----------
    segment
        The value, or None for the rows that lack one.
    rows : float
    accuracy, confidence : float
        The share of answers that were right, and the mean probability that they were given.
    observed, expected : float or None
        The positive class's share of the rows, and its mean probability. These and the rest are
        None if there is no positive class.
    auc : float or None
    flagged : float or None
        The share of rows that were decided to be positive.
    false_positive_rate, false_negative_rate : float or None
        The share of the other rows that were flagged, and of the positive rows that were not.
    off : bool
        Whether `observed` and `expected`, or without them `accuracy` and `confidence`, differ by
        more than chance, and by enough to matter.
    """

    segment: Any
    rows: float
    accuracy: float
    confidence: float
    observed: float | None = None
    expected: float | None = None
    auc: float | None = None
    flagged: float | None = None
    false_positive_rate: float | None = None
    false_negative_rate: float | None = None
    off: bool = False


def _name(row: Segment) -> str | None:
    return "(missing)" if row.segment is None else key_of(row.segment)


def _counts(row: Segment) -> tuple[float, float, float]:
    """Its rows, and the expected and observed positives, or else right answers."""
    if row.expected is None or row.observed is None:
        return row.rows, row.rows * row.confidence, row.rows * row.accuracy
    return row.rows, row.rows * row.expected, row.rows * row.observed


class Segments(Records[Segment]):
    """A list of `Segment`, in the order of their values. `source` says where those came from."""

    row_type = Segment
    source = ""

    @property
    def _forms(self) -> dict[str, tuple[str, str]]:
        return _FOR_MANY_CLASSES if self[0].observed is None else _FOR_ONE_CLASS

    @property
    def names(self) -> list[str]:
        return ["segment", "rows", *(self._forms | _FOR_MANY_CLASSES)]

    def cells(self) -> Cells:
        cells = [["segment", "rows", *(heading for heading, _ in self._forms.values()), ""]]
        for label, row in zip(distinct_labels(map(_name, self), 30), self, strict=True):
            scores = (shown(getattr(row, name), form) for name, (_, form) in self._forms.items())
            cells.append([label, amount(row.rows), *scores, "off" if row.off else ""])
        return cells

    def blocks(self) -> list[Block]:
        verdict = "No segment is off by more than chance, and by enough to matter."
        if off := [_name(row) for row in self if row.off]:
            verdict = f"Off by more than chance, and by enough to matter: {listing(off, 10)}."
        return [CellGrid(self.cells()), Prose(verdict)]

    def _blocks(self) -> list[Block]:
        return self.blocks()

    def _column(self, name: str) -> Any:
        import pyarrow as pa

        if name != "segment":
            return super()._column(name)
        values = [row.segment for row in self]
        if len({type(value) for value in values if value is not None}) > 1:
            values = list(map(key_of, values))
        return pa.array(values)


class SegmentTotals:
    """Running totals for `Segments`. `candidates` are the classes that may turn out positive."""

    def __init__(self, values: RowValues, candidates: list[int]) -> None:
        self.values, self._candidates = values, candidates
        self._vocabulary = Vocabulary()
        self._cells: dict[int, Any] = {}  # A value by its number, which is 0 if it is missing.
        # Rows, right answers and confidence; then for each candidate, as in `_sums_for`.
        self._sums = np.zeros((_MOST_SEGMENTS + 1, 3 + 6 * len(candidates)))
        self._rankings: dict[tuple[int, int], Ranking] = {}
        self._unpooled = 0
        self._auc: Means[tuple[int, int]] = Means()

    def add(self, batch: Batch, probabilities: Floats, truth: Array, chosen: Array) -> None:
        """Count scored rows. `chosen` is -1 where no class was."""
        ids, weights = self._numbered(batch), batch.row_weights()
        confidence = np.where(chosen < 0, 0, probabilities[np.arange(len(ids)), chosen])
        columns = [np.ones(len(ids)), chosen == truth, confidence]
        for c in self._candidates:
            columns += _sums_for(probabilities[:, c], truth == c, chosen == c)
        for i, column in enumerate(columns):
            self._sums[:, i] += np.bincount(ids, weights * column, len(self._sums))

        order = np.argsort(ids, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1):
            for c in self._candidates:
                ranking = self._rankings.setdefault((int(ids[rows[0]]), c), Ranking())
                ranking.add(probabilities[rows, c], truth[rows] == c, weights[rows])
        self._unpooled += len(ids)
        if self._unpooled > _EXACT_ROWS:
            self._unpooled = 0
            for ranking in self._rankings.values():
                ranking.pool(coarse=True)

    def _numbered(self, batch: Batch) -> Array:
        column = self.values.of(batch)
        ids = np.maximum(column.ids(self._vocabulary, add=True), -1) + 1
        if len(self._vocabulary) > _MOST_SEGMENTS:
            raise InputError(
                f"There are over {_MOST_SEGMENTS:,} different values in {self.values.source}, "
                "too many to score one by one.",
                "Give a column of fewer values, such as bands of this one.",
            )
        numbers, firsts = np.unique(ids, return_index=True)
        for number, cell in zip(numbers.tolist(), column.take(firsts).cells(), strict=True):
            self._cells.setdefault(number, None if not number or is_missing(cell) else cell)
        return ids

    def end_model(self) -> None:
        """Finish with one model's rows, which are not ranked against another's."""
        for key, ranking in self._rankings.items():
            curve = ranking.pool(coarse=False)
            self._auc.add(key, curve.auc(), float((curve.negatives + curve.positives).sum()))
        self._rankings, self._unpooled = {}, 0

    def table(self, positive: int | None, dispersion: Dispersion) -> Segments:
        numbers = sorted(self._cells, key=lambda number: _order(self._cells[number]))
        rows = [self._segment(number, positive) for number in numbers]
        judged = positive if positive in self._candidates else None
        marks = segments_off(list(map(_counts, rows)), dispersion, judged)
        segments = Segments(replace(row, off=off) for row, off in zip(rows, marks, strict=True))
        segments.source = self.values.source
        return segments

    def _segment(self, number: int, positive: int | None) -> Segment:
        rows, right, confidence, *rest = self._sums[number].tolist()
        overall = self._cells[number], rows, right / rows, confidence / rows
        if positive not in self._candidates:
            return Segment(*overall)
        start = 6 * self._candidates.index(positive)
        expected, positives, negatives, flagged, false_flags, missed = rest[start : start + 6]
        return Segment(
            *overall,
            observed=positives / rows,
            expected=expected / rows,
            auc=self._auc.get((number, positive)),
            flagged=flagged / rows,
            false_positive_rate=false_flags / negatives if negatives else None,
            false_negative_rate=missed / positives if positives else None,
        )


def _sums_for(probability: Floats, positive: Array, flagged: Array) -> list[Array]:
    return [probability, positive, ~positive, flagged, flagged & ~positive, positive & ~flagged]


def _order(value: Any) -> tuple[int, Any]:
    """Numbers by size, then the rest as they are written, and last the missing."""
    if value is None:
        return 2, 0
    return (0, value) if type_of(value) == "number" else (1, key_of(value))
