"""Labels that are probably wrong: those which the rest of the training rows contradict."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.cells import is_missing, key_of
from tallybayes.data.columns import Array, Floats
from tallybayes.data.examples import Examples
from tallybayes.data.labels import class_array
from tallybayes.display import counted, printable
from tallybayes.errors import InputError
from tallybayes.formulas import map_class
from tallybayes.inspection.blocks import Block, CellGrid, PlainLines, Result
from tallybayes.model import Model, as_model
from tallybayes.model.tally import Tally
from tallybayes.notes import Notes, warn
from tallybayes.training.copies import has_copies
from tallybayes.training.held_out import classes_of, left_out_scores
from tallybayes.validation import check_number

SHOWN = 20
_SCORES_AT_ONCE = 2**20
_PREVIEW_WIDTH = 60

# The log odds order rows whose probabilities round to 0 or to 1.
_RECORD = np.dtype(
    [("log_odds", "f8"), ("row", "i8"), ("label", "i4"), ("predicted", "i4"), ("confidence", "f8")]
)


@dataclass(frozen=True, eq=False, repr=False)
class Suspects(Result):
    """Training rows, ranked by how unlikely their labels are. Print it for the first few.

    Every probability is from the model as it would be had it not learnt that row.

    Attributes
    ----------
    rows : ndarray of int
        The rows' positions, counted from 0, most suspect first. The other arrays follow it.
    labels, probabilities : ndarray
        Each row's label, and the probability of that label.
    predicted, predicted_probabilities : ndarray
        The label that the model would give, and its probability.
    n_rows, n_disputed : int
        How many rows were checked, and to how many of them the model would give another label.
    """

    rows: Array
    labels: Array
    probabilities: Floats
    predicted: Array
    predicted_probabilities: Floats
    n_rows: int
    n_disputed: int
    _previews: list[str] = field(default_factory=list)
    _first_row: int = 0  # A file's rows are printed from 1, as `explain --row` takes them.

    def to_arrow(self) -> Any:
        """Give the ranking as a pyarrow Table."""
        import pyarrow as pa

        return pa.table(
            {
                "row": self.rows,
                "label": self.labels.tolist(),
                "probability": self.probabilities,
                "predicted": self.predicted.tolist(),
                "predicted_probability": self.predicted_probabilities,
            }
        )

    def _headline(self) -> str:
        return (
            f"Left out in turn, {self.n_disputed:,} of {counted(self.n_rows, 'row')} would get "
            "another label."
        )

    def _cells(self) -> list[list[str]]:
        cells = [[f"row (from {self._first_row})", "label", "P", "predicted", "P", "values"]]
        for i, preview in enumerate(self._previews):
            cells.append(
                [
                    str(self.rows[i] + self._first_row),
                    printable(self.labels[i], 24),
                    f"{self.probabilities[i]:.4f}",
                    printable(self.predicted[i], 24),
                    f"{self.predicted_probabilities[i]:.4f}",
                    preview,
                ]
            )
        return cells

    def _blocks(self) -> list[Block]:
        return [
            PlainLines([f"{self._headline()} The most suspect:"]),
            CellGrid(self._cells(), left=6),
        ]

    def __repr__(self) -> str:
        return f"<Suspects: {self.n_disputed:,} disputed of {counted(self.n_rows, 'row')}>"


def suspects(
    model: Any, X: Any, y: Any, sample_weight: Any = None, *, limit: int | None = None
) -> Suspects:
    """Rank rows that a model has learnt by the leave-one-out probability of their labels.

    Parameters
    ----------
    model : NaiveBayes or NaiveBayesCV
        Fitted. A tuned model finds more wrong labels, since its probabilities are honest.
    X, y, sample_weight
        As they were given to `fit`, or any part of that.
    limit : int, optional
        Keep only so many of the most suspect, so that a stream is ranked in flat memory.

    Returns
    -------
    Suspects

    Examples
    --------
    >>> from tallybayes import NaiveBayes
    >>> X = ["cheap pills"] * 3 + ["team meeting"] * 3
    >>> y = ["spam", "ham", "spam", "ham", "ham", "ham"]
    >>> found = suspects(NaiveBayes().fit(X, y), X, y, limit=1)
    >>> found.rows.tolist(), found.predicted.tolist()
    ([1], ['spam'])
    """
    fitted = as_model(model)
    return rank(fitted, fitted.examples(X, y, sample_weight, Notes(warn)), limit)


def rank(model: Model, examples: Examples, limit: int | None, shown: int = SHOWN) -> Suspects:
    """Do the work of `suspects`, on rows that may come from a file. `shown` of them are printed."""
    if limit is not None:
        check_number("limit", limit, 1, whole=True)
    pieces: list[Array] = []
    worst = np.zeros(0, _RECORD)
    previews: dict[int, str] = {}
    n_rows = n_disputed = 0
    copies = None
    first_row = examples.first_row
    for whole in examples.batches(model.layout, model.settings.scored):
        _check_learnt(model, whole)
        if copies is None:
            # A row with a survey weight is one observation, and so is left out whole.
            copies = whole.weights is not None and has_copies(whole, model.settings)
        for batch in whole.split(max(64, _SCORES_AT_ONCE // len(model.classes))):
            records = _left_out(model, batch, copies)
            records["row"] = np.asarray(batch.numbers) - first_row
            n_rows += len(records)
            n_disputed += int((records["predicted"] != records["label"]).sum())
            pieces.append(records)
            if limit is not None and sum(map(len, pieces)) > 2 * limit:
                pieces = [_most_suspect(np.concatenate(pieces), limit)]

            # A stream cannot be read again, so the rows to print are described as they pass.
            worst = _most_suspect(np.append(worst, records), shown)
            for index in np.flatnonzero(np.isin(records["row"], worst["row"])).tolist():
                previews[int(records["row"][index])] = _preview(batch, index)
            previews = {row: previews[row] for row in worst["row"].tolist()}
    if not n_rows:
        raise InputError("There are no labelled rows to check.", "Give rows that the model learnt.")

    ranking = _most_suspect(np.concatenate(pieces), limit)
    classes = class_array(model.classes)
    return Suspects(
        rows=ranking["row"].copy(),
        labels=classes[ranking["label"]],
        probabilities=np.exp(-np.logaddexp(0, -ranking["log_odds"])),
        predicted=classes[ranking["predicted"]],
        predicted_probabilities=ranking["confidence"].copy(),
        n_rows=n_rows,
        n_disputed=n_disputed,
        _previews=list(previews.values())[:limit],
        _first_row=first_row,
    )


def _check_learnt(model: Model, batch: Batch) -> None:
    given = Tally()
    given.count(batch, model.settings.parts)
    if not model.tally.includes(given):
        raise InputError(
            "The model has not learnt all these rows with these labels and weights, so it cannot "
            "leave them out.",
            "Fit it to them first, and again after correcting any labels.",
            "Train on this file first, and again after correcting any labels.",
        )


def _left_out(model: Model, batch: Batch, copies: bool) -> Array:
    """Score each row without itself, as records whose `row` is yet to be filled."""
    labels, indices = classes_of(batch, model.tally), np.arange(len(batch))
    scores = left_out_scores(model, batch, copies)
    if model.settings.priors == "rows":
        # The row leaves its class's prior too, which matters in a class of a few rows.
        amounts = batch.row_weights() if copies else np.minimum(batch.row_weights(), 1)
        share = amounts / model.tally.class_counts[labels]
        with np.errstate(divide="ignore"):
            scores[indices, labels] += np.log(np.maximum(1 - share, 0))
    # Where no class is possible without the row, nothing contradicts its label.
    alone = np.isneginf(scores).all(axis=1)
    scores[alone, labels[alone]] = 0

    records = np.zeros(len(batch), _RECORD)
    records["label"], records["predicted"] = labels, map_class(scores)
    records["confidence"] = np.exp(scores.max(axis=1) - np.logaddexp.reduce(scores, axis=1))
    own = scores[indices, labels]
    scores[indices, labels] = -np.inf
    records["log_odds"] = own - np.logaddexp.reduce(scores, axis=1)
    return records


def _most_suspect(records: Array, limit: int | None) -> Array:
    """Sort by the odds of the label. Equal rows keep their order, however they were batched."""
    return records[np.argsort(records["log_odds"], kind="stable")[:limit]]


def _preview(batch: Batch, index: int) -> str:
    row = batch.take(slice(index, index + 1))
    cells = [column.cells()[0] for column in row.columns.values()]
    text = ", ".join("" if is_missing(cell) else str(key_of(cell)) for cell in cells)
    return printable(" ".join(text.split()), _PREVIEW_WIDTH)
