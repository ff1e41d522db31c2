"""Predictions as a table to work through: the decision, the probabilities and the reasons."""

import copy
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tallybayes.data.arrays import from_numpy, strings
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Floats
from tallybayes.data.frames import frames_of
from tallybayes.data.labels import Label
from tallybayes.encoder.cache import ENCODED
from tallybayes.export.names import output_names
from tallybayes.inspection.reasons import reasons
from tallybayes.io.table_writers import label_array
from tallybayes.model import Model
from tallybayes.model.decisions import (
    Policy,
    familiarity,
    index_of,
    least_familiarity,
    probabilities_and_familiarity,
)
from tallybayes.model.remarks import Remarks
from tallybayes.notes import Notes
from tallybayes.validation import check_number

_DEFAULT_REASONS = 3  # When their class is given, but not their number.
_CELLS_AT_ONCE = 2**19  # Rows × classes. As text, a cell takes about a hundred bytes on its way.
_CHECKED_ROWS = 200  # Of each batch, where familiarity is measured only for a note.
_UNFAMILIAR = 0.05  # So many rows like the training rows have a familiarity below this.
# A note needs this much larger a share, and so many standard errors, and so many rows.
_LEAST_EXCESS, _LEAST_ERRORS, _LEAST_UNFAMILIAR = 0.1, 4, 5


class _Classes(NamedTuple):
    """A column of classes, by index. It is blank in any row that is not `decided`."""

    indices: Array
    decided: Array | None = None


# A column of classes, one of reasons, or some of probabilities, shaped (rows, columns).
_Part = _Classes | list[str | None] | Floats


class PredictionColumns:
    """Makes the columns that `predict` writes. The arguments are as for `predict_table`.

    Attributes
    ----------
    most_rows : int
        How many rows to give `columns` at once, so that many classes do not fill memory.
    remarks : Remarks
        What scoring has had to pass over so far.
    n_unfamiliar : int
        How many rows so far are below `min_familiarity`.
    """

    def __init__(
        self,
        model: Model,
        policy: Policy,
        notes: Notes,
        top: int | None = None,
        n_reasons: int | None = None,
        reasons_for: Label = None,
        min_familiarity: float | None = None,
    ) -> None:
        n_classes = len(model.classes)
        if top is not None:
            check_number("top", top, 1, whole=True)
        if n_reasons is None:
            n_reasons = 0 if reasons_for is None else _DEFAULT_REASONS
        check_number("reasons", n_reasons, whole=True)
        self._model, self._policy, self._n_reasons = model, policy, n_reasons
        self._top = None if top is None else min(top, n_classes)
        self._reasons_for = None if reasons_for is None else index_of(reasons_for, model.classes)
        self._labels = label_array(model.classes)
        self._only_texts = model.settings.scored == model.settings.reading("text")
        self.most_rows = max(1, _CELLS_AT_ONCE // (n_classes + n_reasons))
        self.remarks = Remarks(notes)
        self.min_familiarity = least_familiarity(model, policy, min_familiarity)
        self.n_unfamiliar = self._n_checked = self._n_low = 0

    def names(self, kept: Sequence[str] = ()) -> list[str]:
        """Name some columns of the input, and then those that `columns` gives."""
        reason_names = [f"reason_{i + 1}" for i in range(self._n_reasons)]
        if self._top is None:
            return output_names(kept, self._model.classes, reason_names)
        top_names = []
        for i in range(self._top):
            top_names += [f"class_{i + 1}", f"probability_{i + 1}"]
        return output_names(kept, [], top_names + reason_names)

    def _scored(self, X: Any, jobs: int) -> tuple[Floats, Floats | None]:
        if self._only_texts and not self.min_familiarity and isinstance(X, list) and len(X) == 1:
            # This takes half the time, and for texts it gives the same bits and notes.
            by_class = self._model.probabilities_one(X[0], lambda n: self.remarks.notes.add(n.text))
            return np.fromiter(by_class.values(), np.float64, len(by_class))[None], None
        return probabilities_and_familiarity(
            self._model, X, self.min_familiarity, self.remarks, jobs
        )

    def _parts(self, X: Any, jobs: int, unrelated: bool) -> Iterator[_Part]:
        probabilities, found = self._scored(X, jobs)
        chosen, decided = self._policy.choose(probabilities)
        if found is not None:
            decided &= found >= self.min_familiarity
        elif self._model.plan.familiarity and len(chosen) >= _LEAST_UNFAMILIAR and not unrelated:
            found = familiarity(self._model, map(_spread, self._model.batches(X, Notes())))
        if found is not None:
            self._n_checked += len(found)
            self._n_low += int((found < _UNFAMILIAR).sum())
            self.n_unfamiliar += int((found < self.min_familiarity).sum())
        yield _Classes(chosen, None if decided.all() else decided)
        if self._top is None:
            yield probabilities
        else:
            # A stable sort gives a tie to the first class, as the prediction does.
            order = np.argsort(-probabilities, axis=1, kind="stable")
            for classes in order.T[: self._top]:
                yield _Classes(classes)
                yield probabilities[np.arange(len(classes)), classes, None]
        if self._n_reasons:
            if self._reasons_for is not None:
                chosen = np.full(len(chosen), self._reasons_for)
            yield from reasons(self._model, X, chosen, self._n_reasons)

    @ENCODED.keeping_all()
    def columns(self, X: Any, jobs: int = 1) -> list[pa.Array]:
        columns = []
        for part in self._parts(X, jobs, unrelated=False):
            if isinstance(part, _Classes):
                columns.append(self._labels.take(from_numpy(*part)))
            else:
                columns += [strings(part)] if isinstance(part, list) else map(from_numpy, part.T)
        return columns

    def records(self, rows: Sequence[Any], notes: Notes, unrelated: bool) -> list[dict[str, Any]]:
        """Give `table(rows).to_pylist()`, without the millisecond that many Arrow columns take.

        Each call has its own `notes`. Rows that are `unrelated` get none on their familiarity.
        """
        names, labels = self._plain_names_and_labels
        run, cells = copy.copy(self), [list[Any]() for _ in rows]
        run.remarks = Remarks(notes)
        for part in run._parts(rows, 1, unrelated):
            if isinstance(part, _Classes):
                indices, decided = part
                indices = indices if decided is None else np.where(decided, indices, -1)
                more = [[labels[c]] for c in indices.tolist()]
            else:
                more = [[cell] for cell in part] if isinstance(part, list) else part.tolist()
            for row, its_cells in zip(cells, more, strict=True):
                row += its_cells
        run.report()
        return [dict(zip(names, row, strict=True)) for row in cells]

    @cached_property
    def _plain_names_and_labels(self) -> tuple[list[str], list[Label]]:
        return self.names(), [*self._labels.to_pylist(), None]

    def table(self, X: Any, jobs: int = 1) -> pa.Table:
        """Predict all of X, in memory."""
        frames = frames_of(X, self._model.layout.form)
        batches = [pa.RecordBatch.from_arrays(self.columns(f, jobs), self.names()) for f in frames]
        if not batches:
            batches = [pa.RecordBatch.from_arrays(self.columns([]), self.names())]
        self.report()
        return pa.Table.from_batches(batches)

    def report(self) -> None:
        """Note what scoring has passed over, and whether far too many rows were unfamiliar."""
        self.remarks.report()
        held_out = self._model.plan.familiarity
        if not held_out or self._n_low < _LEAST_UNFAMILIAR:
            return
        share = self._n_low / self._n_checked
        variance = _UNFAMILIAR * (1 - _UNFAMILIAR) * (1 / self._n_checked + 1 / len(held_out))
        if share - _UNFAMILIAR > max(_LEAST_EXCESS, _LEAST_ERRORS * math.sqrt(variance)):
            finding = (
                f"About {share:.0%} of these rows are unfamiliar, where {_UNFAMILIAR:.0%} would be "
                "usual: they are unlike the training rows, so their predictions are less reliable. "
                "To set them aside, give"
            )
            self.remarks.notes.add(
                f"{finding} min_familiarity={_UNFAMILIAR}.",
                flags=f"{finding} --min-familiarity {_UNFAMILIAR}.",
            )


def _spread(batch: Batch) -> Batch:
    """Some rows from all over a batch."""
    return batch.take(np.random.default_rng(0).permutation(len(batch))[:_CHECKED_ROWS])
