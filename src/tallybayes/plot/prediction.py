"""One prediction, step by step."""

import math
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from tallybayes.data.columns import Floats
from tallybayes.data.labels import Label
from tallybayes.display import distinct_labels, printable
from tallybayes.errors import InputError
from tallybayes.inspection.explanation import Explanation, Term, column_names, explain
from tallybayes.inspection.odds import evidence, factor, log_odds, percent
from tallybayes.inspection.value_labels import MISSING_LABEL
from tallybayes.model import as_model
from tallybayes.model.decisions import index_of
from tallybayes.notes import Notes, warn
from tallybayes.plot import canvas
from tallybayes.validation import check_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# In the order in which they are marked, where there is room.
_CHANCES = 50, 90, 10, 99, 1, 75, 25, 99.9, 0.1, 99.99, 0.01, 99.999, 0.001, 60, 40, 70, 30, 80, 20
_MOST_LOG_ODDS = 16  # Further out, percentages are all nines, so the axis is marked with odds.
_LONG_DECIMAL = re.compile(r"-?\d{1,5}\.\d{8,}")


def waterfall(
    model: Any, row: Any = None, *, label: Label = None, limit: int = 12, ax: "Axes | None" = None
) -> "Axes":
    """Draw how a row's values move one class from its prior to its probability.

    Parameters
    ----------
    model : fitted model or Explanation
    row
        As for `explain`. Leave it out with an Explanation.
    label : optional
        The class to follow; by default the prediction.
    limit : int
        The most bars to draw. The weakest terms share the last.
    ax : Axes, optional
    """
    check_number("limit", limit, 1, whole=True)
    if row is None and not isinstance(model, Explanation):
        raise InputError("A waterfall needs a row.", "Pass a model and a row, or an Explanation.")
    explanation = model
    if not isinstance(model, Explanation):
        explanation = explain(as_model(model), row, Notes(warn))
    c = index_of(explanation.prediction if label is None else label, explanation.classes)
    names, odds = _steps(explanation, c, limit)
    chances = np.exp(-np.logaddexp(0, -odds))
    name = distinct_labels(explanation.classes, 30)[c]
    title = f"Why the chance of {name} is {percent(chances[-1])}"
    ax = canvas.prepared(ax, title, 8.5, 1.5 + 0.4 * len(names))

    ends, rows = canvas.drawable(odds), np.arange(len(names))
    with np.errstate(invalid="ignore"):
        moves = np.nan_to_num(np.diff(odds), posinf=np.inf, neginf=-np.inf)
    colours = [canvas.FOR if move >= 0 else canvas.AGAINST for move in moves]
    ax.barh(rows[1:], np.diff(ends), 0.62, ends[:-1], color=colours)
    ax.vlines(ends, rows - 0.31, np.minimum(rows + 1.31, rows[-1] + 0.31), canvas.QUIET, lw=1)
    for i, (move, colour) in enumerate(zip(moves, colours, strict=True), 1):
        if move or np.isfinite(odds[i]):  # Once it is certain, further terms change nothing.
            canvas.annotate(ax, factor(move), (ends[i - 1 : i + 1].max(), i), (4, 0), color=colour)
    margin = {"xycoords": ("axes fraction", "data"), "ha": "right", "annotation_clip": False}
    for i, chance in enumerate(chances):
        weight = "bold" if i == rows[-1] else "normal"
        canvas.annotate(ax, percent(chance), (1, i), (42, 0), fontweight=weight, **margin)
    canvas.annotate(ax, "chance\nso far", (1, -0.6), (42, 3), color=canvas.QUIET, **margin)
    ax.scatter(ends, rows, 16, "black", zorder=3, edgecolors="white", linewidths=0.6)
    canvas.name_rows(ax, names)
    _chance_axis(ax, odds, name)
    return ax


def _steps(explanation: Explanation, c: int, limit: int) -> tuple[list[str], Floats]:
    """The baseline and then the strongest terms, with the class's log odds after each."""
    every = [explanation.prior, *explanation.terms]
    logs = np.array([[term.log_factors[k] for k in explanation.classes] for term in every])
    baseline = np.array([term.column is None for term in every])  # The prior and the class bias.
    start, logs = logs[baseline].sum(axis=0), logs[~baseline]
    terms = [term for term in every if term.column is not None]
    # Not the × of the tables, which would be read as one of the factors drawn beside it.
    names = list(map(_name, terms, column_names(terms, 28, " and ")))
    order = _strongest_first(logs, start, c, limit)
    names, logs = [names[i] for i in order], logs[order]
    if len(names) > limit:
        names[limit - 1 :] = [f"the other {len(names) - limit + 1:,}, added together"]
        logs = np.vstack([logs[: limit - 1], logs[limit - 1 :].sum(axis=0)])
    scores = np.vstack([start, logs]).cumsum(axis=0)
    scores[np.isneginf(scores).all(axis=1)] = start  # As the scorer does.
    return ["before any evidence", *names], log_odds(scores, c)


def _strongest_first(logs: Floats, scores: Floats, c: int, limit: int) -> list[int]:
    """Order terms so that each of the first few takes the longest step from where it stands.

    Among many classes, what a term does depends on which classes still compete.
    """
    order = list(range(len(logs)))
    for i in range(min(limit, len(order))):
        sizes = np.abs(evidence(logs[order[i:]], scores, c))
        order.insert(i, order.pop(i + int(sizes.argmax())))
        scores = scores + logs[order[i]]
    return order


def _name(term: Term, names: str) -> str:
    value = MISSING_LABEL if term.value is None else term.value
    if _LONG_DECIMAL.fullmatch(value):
        value = f"{float(value):.6g}"
    if isinstance(term.column, tuple):
        value = value.replace(" × ", " and ").replace("(missing)", MISSING_LABEL)
    value = printable(value, 48)
    # A weighted count such as 0.236 would be mistaken for the bar's own factor.
    if term.count > 1 and term.count % 1 == 0:
        value += f" ({term.count:.0f} times)"
    subject = f"{names} is" if term.view else f"{names}:"
    label = f"{subject} {value}"
    return label if len(label) <= 36 else f"{subject}\n{value}"


def _chance_axis(ax: "Axes", odds: Floats, name: str) -> None:
    ends, finite = canvas.drawable(odds), odds[np.isfinite(odds)]
    low, high = ends.min(initial=-0.3), ends.max(initial=0.3)
    width = high - low
    ax.set_xlim(low - 0.05 * width, high + 0.16 * width)
    low, high = finite.min(initial=-0.3) - 0.05 * width, finite.max(initial=0.3) + 0.05 * width
    if max(-low, high) < _MOST_LOG_ODDS:
        ticks: dict[float, str] = {}
        for chance in _CHANCES:
            at = math.log(chance / (100 - chance))
            if low < at < high and all(abs(at - other) > width / 7 for other in ticks):
                ticks[at] = f"{chance}%"
        positions, labels = list(ticks), list(ticks.values())
        measure = "Chance"
    else:
        positions, factors = canvas.odds_ticks(low, high)
        labels = [f"{f[1:]} : 1" if f[0] == "×" else f"1 : {f[1:]}" for f in factors]
        measure = "Odds"
    certain = {end: "100%" if end > 0 else "0%" for end in ends[np.isinf(odds)].tolist()}
    ax.set_xticks([*positions, *certain], [*labels, *certain.values()])
    ax.set_xlabel(f"{measure} of {name} (equal steps multiply the odds equally)", **canvas.LITERAL)
    ax.grid(axis="x", color=canvas.LINE, linewidth=0.6)
