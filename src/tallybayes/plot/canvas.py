"""What the figures share: axes, colours, an odds scale, and text that stays text."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tallybayes.data.columns import Floats
from tallybayes.data.labels import Label
from tallybayes.display import distinct_labels
from tallybayes.extras import require
from tallybayes.inspection.odds import default_class, factor
from tallybayes.model import Model
from tallybayes.model.decisions import index_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Blue and orange stay apart under the common kinds of colour blindness.
FOR, AGAINST, QUIET, LINE = "#1f66b3", "#c85c14", "#6b7380", "#d9dce1"
# Otherwise matplotlib typesets a value such as $x$, and fails on one that is not valid TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def prepared(ax: "Axes | None", title: str, width: float, height: float) -> "Axes":
    """Title and tidy the axes given, or those of a new figure of this size in inches."""
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.set_title(title, fontweight="bold", pad=10, wrap="$" not in title, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(QUIET)
    ax.set_axisbelow(True)
    return ax


def chosen_class(model: Model, label: Label) -> tuple[int, str]:
    """The index and name of the class that was asked for, or else of the default class."""
    c = default_class(model.tally.class_counts) if label is None else index_of(label, model.classes)
    return c, distinct_labels(model.classes, 30)[c]


def name_rows(ax: "Axes", names: Sequence[str]) -> None:
    """Label rows 0, 1, ... from the top down."""
    ax.set_yticks(range(len(names)), names, **LITERAL)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def drawable(logs: Floats) -> Floats:
    """Bring infinities, which zero counts cause, to a little beyond the finite values."""
    limit = 1.25 * np.abs(logs[np.isfinite(logs)]).max(initial=2)
    return np.clip(logs, -limit, limit)


def odds_ticks(low: float, high: float) -> tuple[list[float], list[str]]:
    """Round factors to mark between two log odds, and their labels."""
    decades = (high - low) / math.log(10)
    if decades > 3.2:
        step = math.ceil(decades / 7) * math.log(10)
        ticks = [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
    else:
        logs = [math.log(x) for x in _round_factors(decades)]
        candidates = [0.0, *logs, *(-x for x in logs)]
        ticks = sorted(x for x in candidates if low <= x <= high)
    return ticks, [factor(x).removesuffix(".00").removesuffix(".0") for x in ticks]


def _round_factors(decades: float) -> list[float]:
    if decades > 1.7:
        return [3, 10, 30, 100, 300, 1000]
    if decades > 0.7:
        return [2, 5, 10, 20, 50]
    return [1.2, 1.5, 2, 3, 5]


def odds_axis(ax: "Axes", which: str, logs: Floats, label: str, margin: float = 0.08) -> None:
    """Scale the x or y axis to hold these moves in log odds, and mark it with factors."""
    low, high = logs.min(initial=-0.2), logs.max(initial=0.2)
    low, high = low - margin * (high - low), high + margin * (high - low)
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_ticks(*odds_ticks(low, high))
    axis.set_label_text(f"What the odds of {label} are multiplied by", **LITERAL)
    axis.grid(color=LINE, linewidth=0.6)
    ax.set(**{f"{which}lim": (low, high)})
    draw_line = ax.axvline if which == "x" else ax.axhline
    draw_line(0, color=QUIET, linewidth=0.8, alpha=0.6, zorder=1)


def share_axes(ax: "Axes", x_label: str, y_label: str, **legend: Any) -> None:
    """Label two axes of percentages, and put the legend below them."""
    for axis, label in ((ax.xaxis, x_label), (ax.yaxis, y_label)):
        axis.set_label_text(label, **LITERAL)
        axis.set_major_formatter("{x:.0%}")
    ax.grid(color=LINE, linewidth=0.6)
    below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 4}
    ax.legend(frameon=False, fontsize="small", borderaxespad=4.5, **below, **legend)


def annotate(ax: "Axes", text: str, at: tuple[float, float], offset: Any, **style: Any) -> Any:
    """Write beside a point, by an offset in points."""
    style = {"fontsize": "small", "va": "center", **LITERAL, **style}
    return ax.annotate(text, at, offset, textcoords="offset points", **style)
