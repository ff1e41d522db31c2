"""A batch's scores, itemised by column."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label
from tallybayes.kinds.base import Key
from tallybayes.model.model import Model
from tallybayes.model.remarks import Remarks
from tallybayes.notes import Notes


@dataclass(frozen=True, eq=False)
class Contributions:
    """What each column adds to each row's log score in each class.

    ``baseline + values.sum(axis=1)`` is `predict_joint_log_proba`. ``contributions["age"]`` is
    one column's part, shaped (n_rows, n_classes), and ``np.asarray(contributions)`` is `values`.

    Attributes
    ----------
    values : ndarray of shape (n_rows, len(columns), n_classes)
        Zero where a column is ignored or a value is skipped. A text's words are added up, and
        so are a column's views.
    columns : list
        The input columns in order, then two names for each pair.
    classes : list
    baseline : ndarray of shape (n_classes,)
        Each class's score before any column: its log prior plus its bias.
    """

    values: Floats
    columns: list[Name]
    classes: list[Label]
    baseline: Floats

    def __getitem__(self, column: Name) -> Floats:
        if column not in self.columns:
            raise KeyError(column)
        return self.values[:, self.columns.index(column)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)


def contributions(model: Model, X: Any, notes: Notes) -> Contributions:
    scorer, remarks = model.scorer, Remarks(notes)
    keys = [*map(Key.of, model.layout.names), *(k for k in scorer.parts if len(k.columns) > 1)]
    indices = {key: i for i, key in enumerate(keys)}
    blocks = [np.zeros((len(keys), 0, len(model.classes)))]
    for batch in model.batches(X, notes):
        blocks.append(np.zeros((len(keys), len(batch), len(model.classes))))
        for key in scorer.parts:
            scores = blocks[-1][indices[key if key in indices else Key.of(key.column)]]
            remarks.skip(key.column, scorer.add_term(key, scores, batch))
    remarks.report()
    return Contributions(
        np.concatenate(blocks, axis=1).transpose(1, 0, 2),
        [key.subject for key in keys],
        list(model.classes),
        scorer.start.copy(),
    )
