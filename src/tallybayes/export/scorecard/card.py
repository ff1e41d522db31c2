"""The scorecard: its scale, its scores, and its table."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from tallybayes import atomic
from tallybayes.data.columns import Array, Floats
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label
from tallybayes.display import amount, listing, quoted
from tallybayes.errors import InputError
from tallybayes.export.scorecard.columns import CardColumn, card_column, card_tables
from tallybayes.inspection.blocks import Block, CellGrid, Prose, Result, Section
from tallybayes.inspection.odds import default_class, percent
from tallybayes.inspection.tables import why_unused
from tallybayes.io.table_writers import table_writer
from tallybayes.kinds.base import Key
from tallybayes.model import Model, file
from tallybayes.model.decisions import index_of
from tallybayes.model.remarks import Remarks
from tallybayes.notes import Notes, warn
from tallybayes.terms import intervals_of
from tallybayes.validation import check_number

_LARGEST_SETTING = 1e9  # Beyond it, whole points could be more than a float tells apart.


@dataclass(init=False, eq=False, repr=False)
class Scorecard(Result):
    """Whole points for each bin or value. The more points, the less likely the positive class.

    Attributes
    ----------
    positive : label
    points, odds, pdo : float
        The scale: `points` at `odds` to one against the positive class, and `pdo` more for each
        doubling of those odds.
    base : int
        What every score starts from.
    rounding : float
        The furthest that a score can be from the model's own log-odds on that scale.
    columns : list
        Each has a `name`, an `information_value` and its `lines`.
    unused : list
        The model's other columns, which change no score.
    """

    positive: Label
    points: float
    odds: float
    pdo: float
    base: int
    rounding: float
    columns: list[CardColumn]
    unused: list[Name]
    _model: Model = field(repr=False)

    def __init__(self, model: Model, points: float, odds: float, pdo: float, positive: Label):
        _check_scale(points, odds, pdo)
        # A signed card must not change when its model goes on learning.
        self._model = model = file.loads(file.dumps(model))
        tables, classes = card_tables(model), model.classes
        self._index = default_class(model.tally.class_counts)
        if positive is not None:
            self._index = index_of(positive, classes)
        self.positive, self.points, self.odds, self.pdo = classes[self._index], points, odds, pdo
        start = points - pdo * math.log2(odds) + float(self._points_of(model.scorer.start))
        if not math.isfinite(start):
            raise InputError("A class has a prior of zero, so scores are infinite.", "Give it one.")
        self.base = round(start)
        self.columns = [card_column(t, self._index, self._points_of) for t in tables.values()]
        self.unused = [name for name in model.layout.names if Key.of(name) not in tables]
        ranges = [(self.base - start,) * 2, *(column.error_range for column in self.columns)]
        self.rounding = float(np.abs(np.sum(ranges, axis=0)).max())

    def _points_of(self, logs: Floats) -> Floats:
        """Put log scores, with the classes on their last axis, on the card's scale."""
        against = logs[..., 1 - self._index] - logs[..., self._index]
        return np.asarray(against * (self.pdo / math.log(2)))

    def score(self, X: Any) -> Array:
        """Give `base` plus each row's points, as whole numbers shaped (n_rows,)."""
        scorer, remarks = self._model.scorer, Remarks(Notes(warn))
        names, scores = [column.name for column in self.columns], [np.zeros(0, np.int64)]
        for batch in self._model.batches(X, remarks.notes, names=names):
            scores.append(np.full(len(batch), self.base, np.int64))
            for name in names:
                logs = np.zeros((len(batch), 2))
                remarks.skip(name, scorer.add_term(Key.of(name), logs, batch))
                scores[-1] += np.rint(self._points_of(logs)).astype(np.int64)
        remarks.report()
        return np.concatenate(scores)

    def to_arrow(self) -> pa.Table:
        """Give a pyarrow Table of the lines: column, bin, rows, rate, woe and points."""
        lines = [
            {"column": str(column.name), **vars(line)}
            for column in self.columns
            for line in column.lines
        ]
        whole = all(line["rows"].is_integer() for line in lines)  # Weights may make them not.
        types = dict.fromkeys(["column", "bin"], pa.string())
        types |= dict.fromkeys(["rows", "rate", "woe"], pa.float64()) | {"points": pa.int64()}
        table = pa.Table.from_pylist(lines, pa.schema(types))
        return table.cast(pa.schema(types | {"rows": pa.int64()})) if whole else table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the card as CSV, or as an xlsx workbook whose second sheet scores one applicant."""
        values = [column.information_value for column in self.columns for _ in column.lines]
        table = self.to_arrow().append_column("information_value", pa.array(values, pa.float64()))
        if os.fspath(path).lower().endswith(".xlsx"):
            from tallybayes.export.scorecard.workbook import Scale, write_workbook

            scale = Scale(self.base, self.points, self.odds, self.pdo, quoted(self.positive))
            with atomic.replacing(path) as output:
                write_workbook(output, table, self.columns, scale, self._sentences())
            return
        table = table.append_column("base", pa.array([self.base] * len(table), pa.int64()))
        with table_writer(path) as writer:
            writer.write(pa.RecordBatch.from_pylist(table.to_pylist(), table.schema))

    def _sentences(self) -> list[str]:
        positive = quoted(self.positive)
        sentences = [
            f"A score is the base of {self.base} plus the points of each column.",
            f"{self.points:g} points mean odds of {self.odds:g} to 1 against {positive}, and each "
            f"{self.pdo:g} more double those odds.",
            f"Rounding to whole points moves a score by at most "
            f"{math.ceil(self.rounding * 10) / 10:g}.",
            "An unseen value, or a blank that has no line, gets 0 points.",
            f"Rate is the share of a line's training rows that were {positive}, and woe is their "
            "weight of evidence against it.",
        ]
        by_reason: dict[str, list[Name]] = {}
        for name in self.unused:
            by_reason.setdefault(_why_off_the_card(self._model, name), []).append(name)
        for reason, names in by_reason.items():
            each = "since" if len(names) == 1 else "each since"
            sentences.append(f"Not used: {listing(names, 30)}, {each} {reason}.")
        return sentences

    def _blocks(self) -> Iterator[Block]:
        yield Prose(" ".join(self._sentences()))
        for column in self.columns:
            cells = [["bin", "rows", "rate", "woe", "points"]]
            for line in column.lines:
                rate = "" if line.rate is None else percent(line.rate)
                woe = "" if line.woe is None else f"{line.woe:z.3f}"
                cells.append([line.bin, amount(line.rows), rate, woe, str(line.points)])
            heading = f"{column.name} (information value {column.information_value:.3f})"
            yield Section(heading, [CellGrid(cells)], indented=True)

    def __repr__(self) -> str:
        return str(self)


def _why_off_the_card(model: Model, name: Name) -> str:
    if name not in model.settings.scored:
        return why_unused(model, name)
    axis = intervals_of(model.scorer.describe_column(name))
    if axis is not None and len(axis) == 1:
        return "all its values are in one bin"
    if model.scorer.weight(Key.of(name)):
        return "all its values get the same points"
    if not model.tuning:
        return "it was given a weight of zero"
    return (
        "tuning found that the other columns already tell whatever it does, and gave it a weight "
        "of zero. To keep such a column, ignore those that overlap it, or train a plain model "
        "with edges for every number"
    )


def _check_scale(points: float, odds: float, pdo: float) -> None:
    check_number("points", points, -math.inf)
    for name, value in (("odds", odds), ("pdo", pdo)):
        check_number(name, value, -math.inf)
        if value <= 0:
            raise InputError(f"{name} is {value}.", "Give a number above zero.")
    if max(abs(points), pdo) > _LARGEST_SETTING:
        raise InputError("points or pdo is over a billion.", "Give a smaller scale.")
