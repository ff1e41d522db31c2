"""How good a model is: its calibration, its mistakes, its thresholds and its dependent columns."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tallybayes.data.columns import Floats
from tallybayes.data.labels import Label
from tallybayes.display import amount, distinct_labels, listing, printable, quoted
from tallybayes.errors import InputError
from tallybayes.evaluation.assessment import assess
from tallybayes.evaluation.metrics import Metrics
from tallybayes.evaluation.result import Evaluation
from tallybayes.evaluation.thresholds import Threshold
from tallybayes.evaluation.totals import EvaluationOptions
from tallybayes.inspection.odds import percent
from tallybayes.model import as_model
from tallybayes.model.decisions import index_of
from tallybayes.notes import Notes, warn
from tallybayes.plot import canvas
from tallybayes.validation import check_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tallybayes.optimality.findings import Audit

_MOST_FIGURES = 30  # With more rows than this, figures do not fit in a map's cells.
_MOST_NAMES = 60
_SIZE = 6.4, 5.2
_LABEL_SPACING = 0.12  # Of recall.
_SHARE_LIMITS = -0.02, 1.03


def evaluation_of(model: Any, X: Any, y: Any, positive: Label = None) -> Evaluation:
    """Test a model on labelled rows, or pass the result of such a test through."""
    if isinstance(model, Evaluation):
        return model
    fitted = as_model(model)
    if X is None:
        raise InputError(
            "This figure needs labelled rows.", "Pass a model, X and y, or the result of evaluate."
        )
    notes = Notes(warn)
    examples = fitted.examples(X, y, None, notes, any_label_type=True)
    return assess(fitted, examples, EvaluationOptions(positive), notes)


def reliability(model: Any, X: Any = None, y: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw what happened against what was expected, by tenths of risk, with the verdict.

    Parameters
    ----------
    model : fitted model or Evaluation
    X, y
        Labelled rows that the model has not learnt. Leave them out with an Evaluation.
    ax : Axes, optional
    """
    calibration = evaluation_of(model, X, y).calibration
    curve = calibration.deciding
    rows, expected, observed = np.array([(c.rows, c.expected, c.observed) for c in curve.tenths]).T
    said, happened = expected / rows, observed / rows
    grounds = textwrap.wrap(calibration.grounds, 70)
    title = f"{calibration.question} {calibration.verdict}"
    ax = canvas.prepared(ax, title + "\n" * len(grounds), 6.4, 5.9)
    above: dict[str, Any] = {"ha": "center", "va": "bottom", "transform": ax.transAxes}
    ax.text(0.5, 1.02, "\n".join(grounds), **above, **canvas.LITERAL)
    ax.plot(said, happened, color=canvas.FOR, linewidth=1.2)
    off = np.array([each.off for each in curve.tenths])
    dots = (~off, canvas.FOR, "a tenth of the rows"), (off, canvas.AGAINST, "off, beyond chance")
    for shown, colour, label in dots:
        if shown.any():
            sizes = 15 + 350 * rows[shown] / rows.sum()
            style: dict[str, Any] = {"zorder": 3, "edgecolors": "white", "label": label}
            ax.scatter(said[shown], happened[shown], sizes, colour, **style)
    # A rare class fills the figure, as it would not on a scale that ran to 100%.
    low, high = min(said.min(), happened.min()), max(said.max(), happened.max())
    margin = 0.05 * (high - low) or 0.05
    limits = low - margin, high + margin
    ax.plot(limits, limits, "--", color=canvas.QUIET, linewidth=1, label="perfect calibration")
    ax.set(xlim=limits, ylim=limits)
    if curve.label is None:
        names = "How sure it was", "How often it was right"
    else:
        names = f"The chance that it gave {printable(curve.label, 30)}", "How often that happened"
    canvas.share_axes(ax, *names, markerscale=0.6)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):zg}%")
    return ax


def confusion_matrix(
    model: Any, X: Any = None, y: Any = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw the rows of each true class by predicted class, shaded by their share of the former.

    Parameters
    ----------
    model : fitted model or Evaluation
    X, y
        Labelled rows that the model has not learnt. Leave them out with an Evaluation.
    ax : Axes, optional
    """
    # An evaluation's baseline has a confusion matrix too.
    metrics = model if isinstance(model, Metrics) else evaluation_of(model, X, y)
    counts = np.array(metrics.confusion_matrix)
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    figures = [[amount(n) if n or len(row) <= 6 else "" for n in row] for row in counts]
    title = f"Right in {percent(metrics.accuracy)} of {amount(metrics.rows)} rows"
    ax = _map(
        ax, title, metrics.classes, metrics.classes, shares, figures, "Share of the true class"
    )
    ax.set(xlabel="Predicted class", ylabel="True class")
    return ax


def dependence_map(audit: "Audit", *, limit: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Draw how much each two columns repeat each other once the class is known.

    Only the pairs that are dependent beyond chance are given a figure.

    Parameters
    ----------
    audit : Audit
        From `tallybayes.optimality.audit`.
    limit : int
        The most columns to draw; those in the most dependent pairs are kept.
    ax : Axes, optional
    """
    check_number("limit", limit, 2, whole=True)
    if not hasattr(audit, "dependence"):
        raise InputError(
            f"This {type(audit).__name__} is not an audit.",
            "Pass the result of tallybayes.optimality.audit(X, y).",
        )
    every = list(dict.fromkeys(n for pair in audit.dependence for n in (pair.first, pair.second)))
    if not every:
        raise InputError("The audit compared no two columns.", "Audit a table that has several.")
    indices = {name: i for i, name in enumerate(every[:limit])}
    shares = np.full((len(indices) - 1, len(indices) - 1), np.nan)
    figures = [[""] * len(shares) for _ in shares]
    for pair in audit.dependence:
        if pair.first in indices and pair.second in indices:
            column, row = sorted((indices[pair.first], indices[pair.second]))
            shares[row - 1, column] = pair.share
            figures[row - 1][column] = f"{pair.share:.0%}" if pair.significant else ""
    title = "How much columns repeat each other"
    if len(every) > limit:
        title += f"\n({limit} of {len(every):,} columns)"
    names, legend = list(indices), "Dependence within a class (100% is a copy)"
    return _map(ax, title, names[1:], names[:-1], shares, figures, legend)


def _map(
    ax: "Axes | None",
    title: str,
    rows: Sequence[object],
    columns: Sequence[object],
    shares: Floats,
    figures: list[list[str]],
    legend: str,
) -> "Axes":
    """Draw a square of shares from 0 to 1, with a figure in each cell if there is room."""
    n = len(rows)
    left, below = (distinct_labels(names, 24) for names in (rows, columns))
    side = min(max(3.2, 0.42 * n), 10)
    slanted = max(map(len, below)) * 0.085 > side / n
    width = side + 2 + 0.08 * max(map(len, left))
    height = side + 1
    if slanted:
        height += 0.06 * max(map(len, below))
    ax = canvas.prepared(ax, title, width, height)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=legend, format="{x:.0%}", aspect=30, pad=0.03)
    step = math.ceil(n / _MOST_NAMES)
    size = 10 if n <= 12 else 8
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    style = {"fontsize": size, **canvas.LITERAL}
    ax.set_xticks(range(0, n, step), below[::step], **style, **(slant if slanted else {}))
    ax.set_yticks(range(0, n, step), left[::step], **style)
    if n <= _MOST_NAMES:
        for lines in (ax.hlines, ax.vlines):
            lines(np.arange(1, n) - 0.5, -0.5, n - 0.5, "white", linewidth=1.5)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if n > _MOST_FIGURES:
        return ax
    for y, x in np.argwhere(~np.isnan(shares)).tolist():
        if figures[y][x]:
            colour = "white" if shares[y, x] > 0.55 else "black"
            ax.text(x, y, figures[y][x], ha="center", va="center", color=colour, **style)
    return ax


def gains(
    model: Any, X: Any = None, y: Any = None, *, positive: Label = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the share of a class that is caught against the share of rows that is flagged.

    Parameters
    ----------
    model : fitted model or Evaluation
    X, y
        Labelled rows that the model has not learnt. Leave them out with an Evaluation.
    positive : label, optional
        The class to catch; by default the rarer of two.
    ax : Axes, optional
    """
    result, cuts, name = _cuts(model, X, y, positive)
    tenth = min(cuts, key=lambda cut: abs(cut.flagged - 0.1))
    title = f"The top {tenth.flagged:.0%} of rows hold {tenth.recall:.0%} of {name}"
    ax = canvas.prepared(ax, title, *_SIZE)
    flagged, recall = [0, *(c.flagged for c in cuts)], [0, *(c.recall for c in cuts)]
    ax.plot(flagged, recall, color=canvas.FOR, linewidth=2, label="this model")
    prevalence = cuts[-1].precision
    ax.plot([0, prevalence, 1], [0, 1, 1], ":", color=canvas.QUIET, label="a perfect model")
    ax.plot([0, 1], [0, 1], "--", color=canvas.QUIET, linewidth=1, label="chance")
    for cut in _marked(result):
        _mark(ax, cut.threshold, (cut.flagged, cut.recall), (7, -8))
    _finish(ax, "Share of rows flagged, likeliest first", f"Share of {name} caught (recall)")
    return ax


def precision_recall(
    model: Any, X: Any = None, y: Any = None, *, positive: Label = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw precision against recall as the threshold falls. The parameters are those of `gains`."""
    result, cuts, name = _cuts(model, X, y, positive)
    title = f"Average precision for {name} is {result.average_precision:.2f}"
    ax = canvas.prepared(ax, title, *_SIZE)
    recall = [0, *(cut.recall for cut in cuts)]
    precision = [cuts[0].precision, *(cut.precision for cut in cuts)]
    # Between two cuts the precision is that of the later, as average precision counts it.
    ax.step(recall, precision, where="pre", color=canvas.FOR, linewidth=2, label="this model")
    ax.axhline(precision[-1], linestyle="--", color=canvas.QUIET, linewidth=1, label="chance")
    for cut in _marked(result):
        _mark(ax, cut.threshold, (cut.recall, cut.precision), (5, 9))
    _finish(
        ax, f"Share of {name} caught (recall)", "Share of flagged rows that are right (precision)"
    )
    return ax


def coverage(model: Any, X: Any = None, y: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw accuracy against the share of rows answered, for choosing `min_probability`.

    Parameters
    ----------
    model : fitted model or Evaluation
    X, y
        Labelled rows that the model has not learnt. Leave them out with an Evaluation.
    ax : Axes, optional
    """
    cuts = evaluation_of(model, X, y).coverage
    half = min(cuts, key=lambda cut: abs(cut.answered - 0.5))
    title = f"The surest {half.answered:.0%} of answers are {half.accuracy:.1%} right"
    ax = canvas.prepared(ax, title, *_SIZE)
    answered, accuracy = [cut.answered for cut in cuts], [cut.accuracy for cut in cuts]
    ax.plot(answered, accuracy, color=canvas.FOR, linewidth=2, label="this model")
    for cut in cuts[::2]:
        _mark(ax, cut.min_probability, (cut.answered, cut.accuracy), (4, 9))
    _finish(
        ax, "Share of rows answered, surest first", "Accuracy of those answers", "min_probability"
    )
    low = min(np.floor(10 * min(accuracy)) / 10, 0.9)
    margin = 0.08 * (1 - low)
    ax.set(ylim=(low - margin, 1 + margin), xlim=(-0.02, 1.08))
    ax.locator_params("y", steps=[1, 2, 5, 10])
    return ax


def _cuts(model: Any, X: Any, y: Any, positive: Label) -> tuple[Evaluation, list[Threshold], str]:
    """The evaluation, its gains curve, and the name of its positive class."""
    result = evaluation_of(model, X, y, positive)
    if result.positive is None:
        raise InputError(
            "This figure is about one class, and none was named.",
            f"Give positive= one of {listing(result.classes)}; to evaluate, if you call that.",
        )
    c = index_of(result.positive, result.classes)
    if positive is not None and index_of(positive, result.classes) != c:
        raise InputError(
            f"The evaluation is about the class {quoted(result.positive)}.",
            f"Pass positive={quoted(positive)} to evaluate.",
        )
    if not result.gains:
        raise InputError(
            f"No row is of the class {quoted(result.positive)}.", "Give some that are."
        )
    return result, result.gains, f"class {distinct_labels(result.classes, 30)[c]}"


def _marked(result: Evaluation) -> list[Threshold]:
    """Rows of the printed table that lie far enough apart to be labelled."""
    marked: list[Threshold] = []
    last_recall = 0.0
    for cut in result.thresholds or []:
        if last_recall + _LABEL_SPACING <= cut.recall <= 1 - _LABEL_SPACING / 2:
            marked.append(cut)
            last_recall = cut.recall
    return marked


def _mark(ax: "Axes", cut: float, at: tuple[float, float], offset: tuple[int, int]) -> None:
    ax.plot(*at, "o", color=canvas.AGAINST, markeredgecolor="white", markersize=7)
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 0.5}
    canvas.annotate(ax, str(cut), at, offset, color=canvas.AGAINST, bbox=box)


def _finish(ax: "Axes", x_label: str, y_label: str, marks: str = "threshold") -> None:
    ax.plot([], [], "o", color=canvas.AGAINST, label=marks)
    ax.set(xlim=_SHARE_LIMITS, ylim=_SHARE_LIMITS)
    canvas.share_axes(ax, x_label, y_label)
