"""Labels that are probably wrong: those which the rest of the training rows contradict."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.cells import as_typed, format_number, written_form
from tallybayes.data.columns import Array, Floats
from tallybayes.data.examples import Examples
from tallybayes.data.labels import Label, class_array
from tallybayes.data.replay import rereadable
from tallybayes.display import counted, listing, printable
from tallybayes.errors import InputError
from tallybayes.evaluation.label_evidence import RECORD, LabelEvidence, small_batches
from tallybayes.inspection.blocks import Block, CellGrid, PlainLines, Prose, Result
from tallybayes.inspection.odds import percent
from tallybayes.model import Model, as_model
from tallybayes.notes import Notes, warn
from tallybayes.validation import check_number

SHOWN = 20
_PREVIEW_WIDTH = 60

# A label is suspect if its row's values make it this many times less likely than it is overall.
# Where the evidence is normally distributed, that befalls at most 3.6% of a class's right labels.
_SUSPECT = math.log(1 / 5)


@dataclass(frozen=True, eq=False, repr=False)
class Suspects(Result):
    """Training rows, ranked by the evidence against their labels. Print it for the first few.

    Every probability is from the model as it would be had it not learnt that row; or its whole
    group, if that tells more against the label.

    Attributes
    ----------
    rows : ndarray of int
        The rows' positions, counted from 0, most suspect first. The other arrays follow it.
    labels, probabilities : ndarray
        Each row's label, and the probability of that label.
    lifts : ndarray
        How many times likelier the label is for this row than for any, by which they are ranked.
        It is drawn towards 1 in a class of few rows, of which little is known.
    predicted, predicted_probabilities : ndarray
        The label that the model would give, and its probability.
    n_rows, n_disputed : int
        How many rows were checked, and to how many of them the model would give another label.
    n_suspect : int
        How many rows have a lift below a fifth. They come first.
    lone_labels : list
        The classes of one row. Nothing can check those, so look for slips of typing among them.
    """

    rows: Array
    labels: Array
    probabilities: Floats
    predicted: Array
    predicted_probabilities: Floats
    n_rows: int
    n_disputed: int
    lifts: Floats
    n_suspect: int
    lone_labels: list[Label]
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
                "lift": self.lifts,
            }
        )

    def _headline(self) -> str:
        return (
            f"Left out in turn, {self.n_disputed:,} of {counted(self.n_rows, 'row')} would get "
            f"another label, and {self.n_suspect:,} look unlike the rest of their class."
        )

    def _grid(self, indices: range) -> CellGrid:
        first = f"row (from {self._first_row})"
        cells = [[first, "label", "P(label)", "predicted", "P(predicted)", "values"]]
        for i in indices:
            cells.append(
                [
                    str(self.rows[i] + self._first_row),
                    printable(self.labels[i], 24),
                    percent(self.probabilities[i]),
                    printable(self.predicted[i], 24),
                    percent(self.predicted_probabilities[i]),
                    self._previews[i],
                ]
            )
        return CellGrid(cells, left=6)

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [PlainLines([f"{self._headline()} The most suspect:"])]
        if self.lone_labels:
            lone = f"A label that is used once cannot be checked: {listing(self.lone_labels, 30)}."
            blocks.insert(0, Prose(lone))
        shown = range(len(self._previews))
        if standing_out := shown[: self.n_suspect]:
            blocks.append(self._grid(standing_out))
        if rest := shown[self.n_suspect :]:
            blocks += [
                PlainLines(["These do not stand out, and may well be right:"]),
                self._grid(rest),
            ]
        return blocks

    def __repr__(self) -> str:
        return f"<Suspects: {self.n_disputed:,} disputed of {counted(self.n_rows, 'row')}>"


def suspects(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    limit: int | None = None,
) -> Suspects:
    """Rank rows that a model has learnt by the evidence against their labels, each left out.

    That is the label's probability for the row, against its share of all rows. By its probability
    alone, every row of a rare class would be suspect.

    Parameters
    ----------
    model : NaiveBayes or NaiveBayesCV
        Fitted. A tuned model finds more wrong labels, since its probabilities are honest.
    X, y, sample_weight, groups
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
    examples = fitted.examples(X, y, sample_weight, Notes(warn))
    examples.group_by(groups)
    return rank(fitted, examples, limit)


def rank(model: Model, examples: Examples, limit: int | None, shown: int = SHOWN) -> Suspects:
    """Do the work of `suspects`, on rows that may come from a file. `shown` of them are printed."""
    if limit is not None:
        check_number("limit", limit, 1, whole=True)
    pieces: list[Array] = []
    worst = np.zeros(0, RECORD)
    previews: dict[int, str] = {}
    n_rows = n_disputed = n_suspect = 0
    lone: set[int] = set()
    first_row, examples = examples.first_row, rereadable(examples)

    def batches() -> Iterator[Batch]:
        return examples.batches(model.layout, model.settings.scored)

    evidence = LabelEvidence(model, batches)
    for batch in small_batches(model, batches()):
        records = evidence.of(batch)
        records["row"] = np.asarray(batch.numbers) - first_row
        n_rows += len(records)
        n_disputed += int((records["predicted"] != records["label"]).sum())
        n_suspect += int((records["log_lift"] < _SUSPECT).sum())
        lone.update(records["label"][records["lone"]].tolist())
        pieces.append(records)
        if limit is not None and sum(map(len, pieces)) > 2 * limit:
            pieces = [_most_suspect(np.concatenate(pieces), limit)]

        # The rows to print are described as they pass, to spare another pass.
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
        lifts=np.exp(ranking["log_lift"]),
        n_suspect=n_suspect,
        lone_labels=[model.classes[c] for c in sorted(lone)],
        _previews=list(previews.values())[:limit],
        _first_row=first_row,
    )


def _most_suspect(records: Array, limit: int | None) -> Array:
    """Sort by the label's lift. Equal rows keep their order, however they were batched."""
    return records[np.lexsort((records["log_odds"], records["log_lift"]))[:limit]]


def _briefly(cell: Any) -> str:
    if isinstance(cell, float | np.floating) and math.isfinite(cell):
        return format_number(float(cell), "number")
    return as_typed(written_form(cell) or "")


def _preview(batch: Batch, index: int) -> str:
    row = batch.take(slice(index, index + 1))
    cells = [column.cells()[0] for column in row.columns.values()]
    text = ", ".join(map(_briefly, cells))
    return printable(" ".join(text.split()), _PREVIEW_WIDTH)
