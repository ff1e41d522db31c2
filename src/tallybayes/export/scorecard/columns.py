"""A scorecard's columns: each is one table of the model, with its terms as whole points."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tallybayes.data.bins import bin_names
from tallybayes.data.columns import Floats
from tallybayes.data.frames import Name
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.inspection.value_labels import MISSING_LABEL
from tallybayes.kinds.base import Key
from tallybayes.model import Model
from tallybayes.terms import Axis, Intervals, Linear, Lookup, Normal, Tokens

_HOW = "Fit NaiveBayesCV(bins=6, pairs=0){}, which a card holds exactly."
_HOW_BY_FLAGS = "Train with --bins 6 --pairs 0{}, which a card holds exactly."
_EXACT_DIGITS = 15  # A spreadsheet has no more.


@dataclass(frozen=True)
class Line:
    """One bin or value of a column, or its blanks.

    Attributes
    ----------
    bin : str
    rows : float
        The training rows that it held.
    rate : float or None
        The share of those in the positive class.
    woe : float or None
        Their weight of evidence: ln(share of the other class's rows / share of the positive's).
        If either class has no row here, half a row is added to both.
    points : int
    """

    bin: str
    rows: float
    rate: float | None
    woe: float | None
    points: int


@dataclass(frozen=True)
class CardColumn:
    """A column's `lines` in order, of which the last is for blanks if it `has_blanks`."""

    name: Name
    information_value: float
    lines: list[Line]
    has_blanks: bool
    _axis: Axis
    _errors: Floats  # What rounding adds to each line's points.

    @property
    def intervals(self) -> Intervals | None:
        return self._axis if isinstance(self._axis, Intervals) else None

    @property
    def error_range(self) -> tuple[float, float]:
        """The least and most that rounding adds. An unseen value has nothing to round."""
        return float(self._errors.min(initial=0)), float(self._errors.max(initial=0))


def card_tables(model: Model) -> dict[Key, Lookup]:
    """The terms that can change a score, provided that a card can hold them all."""
    if len(model.classes) != 2:
        raise InputError(
            f"A scorecard needs two classes, and this model has {len(model.classes):,}: "
            f"{listing(model.classes)}.",
            f"Group the labels into two. {_HOW.format('')}",
            f"Group the labels into two. {_HOW_BY_FLAGS.format('')}",
        )
    scorer, tables = model.scorer, {}
    for key in filter(scorer.weight, scorer.parts):
        shape = scorer.describe(key)
        name, kind = key.column, None
        match shape:
            case Tokens():
                obstacle, kind = "is text", "ignore"
            case Linear():
                obstacle, kind = "is a vector", "ignore"
            case Normal():
                obstacle, kind = "is Gaussian", "numeric"
            case Lookup(axes=[Intervals(soft=True)]) if key.is_own:
                obstacle = "has soft bins, which trace a curve"
            case Lookup(axes=[_]) if key.is_own:
                if not np.isfinite(shape.logs).all():
                    raise InputError(
                        f"A value of {quoted(name)} rules out a class, so its points are infinite.",
                        "Fit with a positive m.",
                        "Train with a positive --m.",
                    )
                if (shape.logs[..., 0] != shape.logs[..., 1]).any():
                    tables[key] = shape
                continue
            case _:
                obstacle = "reads its column a second way" if key.view else "reads several columns"
        raise InputError(
            f"A scorecard cannot hold this model: the term {quoted(str(key))} {obstacle}.",
            _HOW.format(f" with kinds={{{name!r}: {kind!r}}}" if kind else ""),
            _HOW_BY_FLAGS.format(f" --kind {name}={kind}" if kind else ""),
        )
    return tables


def card_column(table: Lookup, positive: int, points_of: Callable[[Floats], Floats]) -> CardColumn:
    """List a table's lines. `points_of` puts terms on the card's scale."""
    (axis,) = table.axes
    if isinstance(axis, Intervals):
        labels = _bin_labels(axis)
        order = list(range(1, len(axis) + 1))
    else:
        labels = axis.labels()
        order = [i + 1 for i in sorted(range(len(axis)), key=lambda i: _sort_key(labels[i]))]
    has_blanks = bool(table.missing_counts.any() or table.missing_logs.any())
    if has_blanks:
        order.append(0)
    labels = [MISSING_LABEL, *labels]

    counts, exact = table.counts[order], points_of(table.logs[order])
    rows, totals = counts.sum(axis=1), counts.sum(axis=0)
    shares = (counts + 0.5 * (counts == 0).any(axis=1, keepdims=True)) / totals
    woe = np.log(shares[:, 1 - positive] / shares[:, positive])
    gaps = (counts[:, 1 - positive] / totals[1 - positive]) - counts[:, positive] / totals[positive]
    lines = [
        Line(
            labels[index],
            float(rows[i]),
            float(counts[i, positive] / rows[i]) if rows[i] else None,
            float(woe[i]) if rows[i] else None,
            int(np.rint(exact[i])),
        )
        for i, index in enumerate(order)
    ]
    errors = np.rint(exact) - exact
    return CardColumn(axis.column, float(gaps @ woe), lines, has_blanks, axis, errors)


def ends_after_training(axis: Intervals) -> bool:
    """Whether the last edge is the float just above a round value: the last that was learnt."""
    edges = axis.edges.tolist()
    return (
        bool(edges) and len(repr(math.nextafter(edges[-1], -math.inf))) < len(repr(edges[-1])) - 2
    )


def _bin_labels(axis: Intervals) -> list[str]:
    labels = bin_names(axis.edges, axis.unit, _EXACT_DIGITS)
    if ends_after_training(axis):
        labels[-2:] = labels[-2].replace("<", "≤"), labels[-1].replace("≥", ">")
    return labels


def _sort_key(label: str) -> list[str | float]:
    """Order values as people do.

    >>> sorted(["b10", "B9", "a", "-2", "-10"], key=_sort_key)
    ['-10', '-2', 'a', 'B9', 'b10']
    """
    parts = re.split(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)", label.casefold())
    return [float(part) if i % 2 else part for i, part in enumerate(parts)]
