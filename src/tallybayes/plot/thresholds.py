"""Figures for choosing a threshold for one class, or a least probability for all."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tallybayes.data.labels import Label
from tallybayes.display import distinct_labels, listing, quoted
from tallybayes.errors import InputError
from tallybayes.evaluation.result import Evaluation
from tallybayes.evaluation.thresholds import Threshold
from tallybayes.model.decisions import index_of
from tallybayes.plot import canvas
from tallybayes.plot.quality import evaluation_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIZE = 6.4, 5.2
_LABEL_SPACING = 0.12  # Of recall.
_SHARE_LIMITS = -0.02, 1.03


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
    if not cuts:
        raise InputError("This evaluation has no table of coverage.", "Run evaluate again.")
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
