"""Predictions as a table to work through: the decision, the probabilities and the reasons."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tallybayes.data.arrays import from_numpy, strings
from tallybayes.data.columns import Floats
from tallybayes.data.frames import frames_of
from tallybayes.data.labels import Label
from tallybayes.export.names import output_names
from tallybayes.inspection.reasons import reasons
from tallybayes.io.table_writers import label_array
from tallybayes.model import Model
from tallybayes.model.decisions import Policy, index_of
from tallybayes.model.remarks import Remarks
from tallybayes.notes import Notes
from tallybayes.validation import check_number

_DEFAULT_REASONS = 3  # When their class is given, but not their number.
_CELLS_AT_ONCE = 2**19  # Rows × classes. As text, a cell takes about a hundred bytes on its way.


class PredictionColumns:
    """Makes the columns that `predict` writes. The arguments are as for `predict_table`.

    Attributes
    ----------
    most_rows : int
        How many rows to give `columns` at once, so that many classes do not fill memory.
    remarks : Remarks
        What scoring has had to pass over so far.
    """

    def __init__(
        self,
        model: Model,
        policy: Policy,
        notes: Notes,
        top: int | None = None,
        n_reasons: int | None = None,
        reasons_for: Label = None,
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
        self.most_rows = max(1, _CELLS_AT_ONCE // (n_classes + n_reasons))
        self.remarks = Remarks(notes)

    def names(self, kept: Sequence[str] = ()) -> list[str]:
        """Name some columns of the input, and then those that `columns` gives."""
        reason_names = [f"reason_{i + 1}" for i in range(self._n_reasons)]
        if self._top is None:
            return output_names(kept, self._model.classes, reason_names)
        top_names = []
        for i in range(self._top):
            top_names += [f"class_{i + 1}", f"probability_{i + 1}"]
        return output_names(kept, [], top_names + reason_names)

    def columns(self, X: Any, jobs: int = 1) -> list[pa.Array]:
        probabilities = self._model.score(X, self.remarks, jobs=jobs)
        chosen, decided = self._policy.choose(probabilities)
        columns = [self._labels.take(from_numpy(chosen, None if decided.all() else decided))]
        if self._top is None:
            columns += map(from_numpy, probabilities.T)
        else:
            columns += self._likeliest(probabilities)
        if self._n_reasons:
            if self._reasons_for is not None:
                chosen = np.full(len(chosen), self._reasons_for)
            columns += map(strings, reasons(self._model, X, chosen, self._n_reasons))
        return columns

    def _likeliest(self, probabilities: Floats) -> Iterator[pa.Array]:
        # A stable sort gives a tie to the first class, as the prediction does.
        order = np.argsort(-probabilities, axis=1, kind="stable")
        for classes in order.T[: self._top]:
            yield self._labels.take(from_numpy(classes))
            yield from_numpy(probabilities[np.arange(len(classes)), classes])

    def table(self, X: Any, jobs: int = 1) -> pa.Table:
        """Predict all of X, in memory."""
        frames = frames_of(X, self._model.layout.form)
        batches = [pa.RecordBatch.from_arrays(self.columns(f, jobs), self.names()) for f in frames]
        if not batches:
            batches = [pa.RecordBatch.from_arrays(self.columns([]), self.names())]
        self.remarks.report()
        return pa.Table.from_batches(batches)
