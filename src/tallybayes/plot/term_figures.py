"""What a model has learnt: every column at once, one quantity, or one class's words."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tallybayes.data.cells import format_number
from tallybayes.data.columns import Array, Floats
from tallybayes.data.cycles import Cycle
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label
from tallybayes.display import counted, distinct_labels, listing, printable, quoted
from tallybayes.errors import InputError
from tallybayes.inspection import profiles
from tallybayes.inspection.importance import term_importances
from tallybayes.inspection.odds import evidence, factor
from tallybayes.inspection.profiles import strongest_words, word_unit
from tallybayes.inspection.value_labels import MISSING_LABEL, column_labels, format_briefly, title
from tallybayes.model import Model, as_model
from tallybayes.model.scorer import Scorer
from tallybayes.plot import canvas
from tallybayes.terms import (
    Combinations,
    Intervals,
    Linear,
    Lookup,
    Normal,
    Shape,
    Tokens,
    intervals_of,
    is_joint,
    unit_of,
    unsupported,
)
from tallybayes.validation import check_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_VALUES = 10  # This many of the commonest, and as many of the strongest.
_COMBINATIONS = 3
_VALUE_STYLE = {"ha": "center", "fontsize": 8, "bbox": {"color": "white", "pad": 0}}
_SHARES = 0.5, 0.01, 0.99, 0.1, 0.9, 0.25, 0.75  # The quantiles on a ruler, in order of naming.
# Matplotlib draws the years 1 to 9999. These are a day within them, in seconds from 1970.
_DRAWABLE_DATES = -62_135_510_400, 253_402_214_400


def nomogram(
    model: Any, *, label: Label = None, limit: int = 12, ax: "Axes | None" = None
) -> "Axes":
    """Draw a ruler for each column, with its values placed by what they say about one class.

    Parameters
    ----------
    model : fitted model
    label : optional
        By default the rarer of two classes, or the commonest of more.
    limit : int
        How many columns and pairs to draw, the most important first.
    ax : Axes, optional
    """
    check_number("limit", limit, 1, whole=True)
    fitted = as_model(model)
    scorer = fitted.scorer
    c, name = canvas.chosen_class(fitted, label)
    by_term = term_importances(scorer)
    used = [
        key
        for key in by_term
        if scorer.weight(key) and not isinstance(scorer.describe(key), Combinations)
    ]
    used.sort(key=lambda key: -by_term[key])
    shapes = [scorer.describe(key) for key in used[:limit]]
    heading = f"What each value says about {name}"
    if len(used) > limit:
        heading += f"\n(the {limit} strongest of {len(used):,})"
    ax = canvas.prepared(ax, heading, 9.5, 1.5 + 0.66 * len(shapes))
    rulers = [_ruler(scorer, shape, c) for shape in shapes]
    moves = canvas.drawable(np.array([move for ruler in rulers for move in ruler.values()]))
    if len(moves):
        # A few extreme values would squeeze the rest together, so they are drawn at the edge.
        edge = max(3, 1.5 * np.quantile(np.abs(moves), 0.8))
        moves = np.clip(moves, -edge, edge)
    labels = column_labels([shape.columns for shape in shapes], 28)
    canvas.name_rows(ax, [title(key, labels, " and\n") for key in used[:limit]])
    canvas.odds_axis(ax, "x", moves, name, margin=0.1)
    start = 0
    for y, ruler in enumerate(rulers):
        if ruler:
            _draw_ruler(ax, y, ruler, moves[start : start + len(ruler)])
        start += len(ruler)
    return ax


def _ruler(scorer: Scorer, shape: Shape, c: int) -> dict[str, float]:
    """Some of a term's values, those most worth naming first, and each one's evidence."""
    start = scorer.start
    match shape:
        case Tokens():
            return _word_ruler(shape, start, c)
        case Linear():
            levels = profiles.average_vectors(scorer, shape)
            return dict(zip(levels.values, evidence(levels.logs, start, c).tolist(), strict=True))
        case Lookup(axes=[Intervals(cycle=Cycle()) as axis]):
            seen = np.flatnonzero(shape.value_counts.any(axis=1))
            values, logs = [axis.labels()[i] for i in seen], shape.value_logs[seen]
        case Lookup(axes=[Intervals()]) | Normal():
            points = _ruler_points(shape, start, c)
            values, logs = format_briefly(points, unit_of(shape)), shape.logs_at(points)
        case Lookup():
            most = _COMBINATIONS if is_joint(shape) else _VALUES
            levels = profiles.levels(scorer, shape, most, most)
            values, logs = levels.values, levels.logs
        case _:
            raise unsupported(shape, "drawn")
    if not is_joint(shape) and shape.missing_logs.any():
        values, logs = [*values, MISSING_LABEL], np.vstack([logs, shape.missing_logs])
    return dict(zip(values, evidence(logs, start, c).tolist(), strict=True))


def _ruler_points(shape: Lookup | Normal, start: Floats, c: int) -> Floats:
    points, rows = profiles.distribution(shape)
    if not len(points):
        return points
    # In a column that is mostly zero, the quantiles alone would miss all of its evidence.
    usual = np.clip(points, *profiles.usual_range(points, rows))
    moves = evidence(shape.logs_at(usual), start, c)
    extremes = usual[[moves.argmin(), moves.argmax()]]
    return np.append(profiles.quantiles(points, rows, _SHARES), extremes)


def _word_ruler(shape: Tokens, start: Floats, c: int) -> dict[str, float]:
    strongest = [{w.word: w.move for w in words} for words in strongest_words(shape, start, 4)]
    if len(strongest) != 2:
        return strongest[c]
    return strongest[c] | {word: -move for word, move in strongest[1 - c].items()}


def _draw_ruler(ax: "Axes", y: int, ruler: dict[str, float], xs: Floats) -> None:
    ax.hlines(y, xs.min(), xs.max(), canvas.QUIET, linewidth=1.2)
    colours = np.where(xs >= 0, canvas.FOR, canvas.AGAINST).tolist()
    ax.scatter(xs, np.full(len(xs), y), 26, colours, zorder=3, edgecolors="white")
    _label_ruler(ax, y, ruler, xs)


def _label_ruler(ax: "Axes", y: int, ruler: dict[str, float], xs: Floats) -> None:
    """Name the two ends and then the other values, above or below, wherever there is room."""
    # The layout is not settled yet, so assume that the names at the left will take their share.
    low, high = ax.get_xlim()
    labels, moves = distinct_labels(ruler, 48), list(ruler.values())
    per_point = (high - low) / (0.9 * ax.bbox.width * 72 / ax.figure.dpi)
    taken: dict[int, list[tuple[float, float]]] = {1: [], -1: []}
    for i in dict.fromkeys([int(xs.argmax()), int(xs.argmin()), *range(len(xs))]):
        text, move = labels[i], moves[i]
        if move != xs[i]:
            text += f" ({factor(move)})"
        half = (2.5 * len(text) + 3) * per_point
        centre = min(max(xs[i], low + half), high - half)
        for side, spans in taken.items():
            if all(abs(centre - other) > half + its_half for other, its_half in spans):
                spans.append((centre, half))
                offset = (centre - xs[i]) / per_point, 11 * side - 0.5
                canvas.annotate(ax, text, (xs[i], y), offset, **_VALUE_STYLE)
                ax.plot(xs[i], y, marker=2 if side > 0 else 3, color=canvas.QUIET, markersize=6)
                break


def _shape_of(model: Model, column: Name, is_wanted: Callable[[Shape], bool], noun: str) -> Any:
    """The shape of the column that was asked for, or of the only column with the shape wanted."""
    shapes = {name: model.scorer.describe_column(name) for name in model.settings.scored}
    fitting = [name for name, shape in shapes.items() if is_wanted(shape)]
    if column in fitting:
        return shapes[column]
    if column is None and len(fitting) == 1:
        return shapes[fitting[0]]
    if not fitting:
        raise InputError(f"The model has no {noun} column.", "Try nomogram, which draws any kind.")
    fix = f"Give column= one of {listing(fitting)}."
    if column is None:
        raise InputError(f"The model has several {noun} columns.", fix)
    raise InputError(f"The model has no {noun} column {quoted(column)}.", fix)


def _is_quantity(shape: Shape) -> bool:
    return isinstance(shape, Normal) or intervals_of(shape) is not None


def evidence_curve(
    model: Any, column: Name = None, *, label: Label = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw what a numeric or Gaussian column says about one class, over 99% of its rows.

    Parameters
    ----------
    model : fitted model
    column : optional
        Needed if the model has several such columns.
    label : optional
        By default the rarer of two classes, or the commonest of more.
    ax : Axes, optional
    """
    fitted = as_model(model)
    shape: Lookup | Normal = _shape_of(fitted, column, _is_quantity, "numeric")
    (column,) = shape.columns
    start = fitted.scorer.start
    c, name = canvas.chosen_class(fitted, label)
    points, rows = profiles.distribution(shape)
    if not len(points):
        raise InputError(f"Column {quoted(column)} had no finite values.", "Draw another.")
    low, high = profiles.usual_range(points, rows)
    if unit_of(shape) == "date":  # A normal curve reaches far beyond a stand-in such as 9999-12-31.
        low, high = np.clip([low, high], *_DRAWABLE_DATES)
    x = _curve_points(shape, low, high)
    moves = canvas.drawable(evidence(shape.logs_at(x), start, c))

    heading = printable(column, 30)
    ax = canvas.prepared(ax, f"What {heading} says about {name}", 7.5, 4.6)
    convert, unit = _quantity_axis(ax, unit_of(shape), max(-low, high))
    if unit:
        heading += f" ({unit})"
    xs = convert(x)
    ax.plot(xs, moves, color=canvas.QUIET, linewidth=1.3)
    ax.fill_between(xs, np.maximum(moves, 0), color=canvas.FOR, alpha=0.55, linewidth=0)
    ax.fill_between(xs, np.minimum(moves, 0), color=canvas.AGAINST, alpha=0.55, linewidth=0)
    notes = []
    if isinstance(shape, Lookup):  # A Gaussian column keeps no values.
        seen = convert(points[(low <= points) & (points <= high)])
        ax.vlines(seen, 0, 0.025, canvas.QUIET, linewidth=0.6, transform=ax.get_xaxis_transform())
        notes.append("ticks mark the values seen")
    if shape.missing_logs.any():
        move = float(evidence(shape.missing_logs, start, c))
        notes.append(f"a missing value gives {factor(move)}")
    if views := [key.title for key in fitted.scorer.parts if key.title and key.column == column]:
        notes.append(f"the nomogram shows its {' and '.join(views)} too")
    if notes:
        heading += f"\n({'; '.join(notes)})"
    ax.set_xlabel(heading, **canvas.LITERAL)
    ax.margins(x=0)
    canvas.odds_axis(ax, "y", moves, name)
    ax.set_ylabel("What the odds are multiplied by")
    return ax


def _curve_points(shape: Lookup | Normal, low: float, high: float) -> Floats:
    """Where to work out a column's evidence, so as to draw it from `low` to `high`."""
    if low == high:
        low, high = low - 1, high + 1
    axis = intervals_of(shape)
    if axis is None:
        return np.linspace(low, high, 400)
    edges = axis.edges[(axis.edges > low) & (axis.edges <= high)]
    # Both sides of each edge, so that the steps are upright.
    return np.unique([low, *np.nextafter(edges, -np.inf), *edges, high])


def _quantity_axis(
    ax: "Axes", unit: str | None, largest: float
) -> tuple[Callable[[Floats], Array], str | None]:
    """Mark the x axis for a unit. Give what converts values for it, and a duration's unit."""
    if unit == "date":
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        locator = AutoDateLocator()  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        return lambda seconds: (seconds * 1e6).astype("M8[us]"), None
    if unit == "time":
        ax.xaxis.set_major_formatter(lambda hours, _: format_number(3600 * hours, "time"))
        return lambda seconds: seconds / 3600, None
    if unit == "duration":
        name, size = profiles.time_unit(largest)
        return lambda seconds: seconds / size, name
    return np.asarray, None


def top_words(
    model: Any,
    label: Label = None,
    *,
    column: Name = None,
    limit: int = 15,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the words with most evidence for one class, with their factors and counts.

    Parameters
    ----------
    model : fitted model
    label : optional
        By default the rarer of two classes, or the commonest of more.
    column : optional
        Needed if the model has several text columns.
    limit : int
    ax : Axes, optional
    """
    check_number("limit", limit, 1, whole=True)
    fitted = as_model(model)
    shape = _shape_of(fitted, column, lambda each: isinstance(each, Tokens), "text")
    c, name = canvas.chosen_class(fitted, label)
    words = strongest_words(shape, fitted.scorer.start, limit)[c]
    heading = f"The strongest words for {name}" if words else f"No word points to {name}"
    ax = canvas.prepared(ax, heading, 7, 1.5 + 0.28 * len(words))
    moves = canvas.drawable(np.array([each.move for each in words]))
    ax.barh(range(len(words)), moves, 0.7, color=canvas.FOR)
    for y, each in enumerate(words):
        count = counted(each.count, word_unit(shape))
        canvas.annotate(ax, f"{factor(each.move)}, {count}", (moves[y], y), (4, 0))
    canvas.name_rows(ax, distinct_labels([each.word for each in words], 30))
    canvas.odds_axis(ax, "x", moves, name, margin=0.3)
    ax.set_xlim(left=0)
    return ax
