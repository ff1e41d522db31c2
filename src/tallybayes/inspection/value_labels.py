"""Terms, numbers, ranges and the combinations of a pair's values, named for people."""

import math
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from tallybayes.data.cells import format_number
from tallybayes.data.columns import Floats
from tallybayes.data.frames import Name
from tallybayes.display import distinct_labels
from tallybayes.kinds.base import Key
from tallybayes.model.scorer import Scorer
from tallybayes.terms import Axis, Categories, Lookup, intervals_of

MISSING_LABEL = "(blank)"

_EXACT_DIGITS = 12


def column_labels(groups: Iterable[tuple[Name, ...]], limit: int) -> dict[Name, str]:
    """Shorten the names of the columns in some groups, so that they stay distinct."""
    names = list(dict.fromkeys(name for group in groups for name in group))
    return dict(zip(names, distinct_labels(names, limit), strict=True))


def title(key: Key, labels: dict[Name, str], joiner: str = " and ") -> str:
    """Name a term by the `labels` of its columns, and by its view if it is one."""
    names = joiner.join(labels[name] for name in key.columns)
    return f"{names} ({key.title})" if key.view else names


def axis_labels(scorer: Scorer, axis: Axis) -> list[str]:
    """Name the categories or ranges along one side of a pair."""
    if isinstance(axis, Categories):
        return axis.labels()
    own = intervals_of(scorer.describe_column(axis.column))
    points = np.empty(0) if own is None else own.points
    return range_labels(axis.edges, axis.unit, points)


def readable_combinations(scorer: Scorer, table: Lookup, values: Iterable[object]) -> list[str]:
    """Rewrite the exact ranges in a pair's values: "< 0.5 × red" becomes "0 × red"."""
    first_names, second_names = (_range_names(scorer, axis) for axis in table.axes)
    readable = []
    for value in values:
        # A category may itself hold " × ", so each range is cut from its own end.
        first, _, rest = str(value).partition(" × ")
        rest, _, second = f"{first_names.get(first, first)} × {rest}".rpartition(" × ")
        readable.append(f"{rest} × {second_names.get(second, second)}")
    return readable


def _range_names(scorer: Scorer, axis: Axis) -> dict[str, str]:
    if isinstance(axis, Categories):
        return {}
    return dict(zip(axis.labels(), axis_labels(scorer, axis), strict=True))


def is_one_value_each(edges: Floats, points: Floats) -> bool:
    """Whether each range between `edges` holds just one of the rising `points`."""
    return np.array_equal(np.searchsorted(edges, points, "right"), np.arange(len(edges) + 1))


def range_labels(edges: Floats, unit: str | None, points: Floats) -> list[str]:
    """Name the ranges that `edges` cut a column into, given the values that it has held.

    >>> range_labels(np.array([0.5]), "number", np.array([0.0, 1.0]))
    ['0', '1']
    >>> range_labels(np.array([1.5, 2.5, 5.5]), "number", np.arange(9.0))
    ['1 or less', '2', '3 to 5', '6 or more']
    >>> range_labels(np.array([0.25, 0.5]), "number", np.array([0.1, 0.2, 0.3, 0.9]))
    ['under 0.25', '0.25 to 0.5', '0.5 or more']
    """
    if is_one_value_each(edges, points):
        return format_exactly(points, unit)
    if not len(edges):
        return ["any"]
    is_whole = len(points) > 0 and np.array_equal(points, np.round(points))
    if unit == "number" and is_whole and np.abs(edges).max() < 10**_EXACT_DIGITS:
        starts = [math.ceil(edge) for edge in edges.tolist()]
        if len(set(starts)) == len(starts):
            return _whole_number_labels(starts)
    ends = format_briefly(edges, unit)
    between = [f"{low} to {high}" for low, high in pairwise(ends)]
    if unit in ("date", "time"):
        return [f"before {ends[0]}", *between, f"{ends[-1]} or later"]
    return [f"under {ends[0]}", *between, f"{ends[-1]} or more"]


def _whole_number_labels(starts: list[int]) -> list[str]:
    between = [
        f"{low}" if low == following - 1 else f"{low} to {following - 1}"
        for low, following in pairwise(starts)
    ]
    return [f"{starts[0] - 1} or less", *between, f"{starts[-1]} or more"]


def span(first: str, last: str) -> str:
    """Name a run of a cycle's bins by its first and last.

    >>> span("00:00–00:29", "01:30–01:59"), span("3 Jan", "28 Jan"), span("Friday", "Friday")
    ('00:00–01:59', '3 Jan–28 Jan', 'Friday')
    """
    if first == last:
        return first
    return f"{first.partition('–')[0]}–{last.rpartition('–')[2]}"


def format_exactly(points: Floats, unit: str | None) -> list[str]:
    return [format_number(x, unit, _EXACT_DIGITS) for x in points.tolist()]


def format_briefly(points: Floats, unit: str | None) -> list[str]:
    """Format quantities with no more detail than it takes to tell them apart.

    >>> format_briefly(np.array([165.931, 168.429]), "number")
    ['166', '168']
    >>> format_briefly(np.array([0.0, 129600.0]), "date")
    ['1970-01-01', '1970-01-02']
    """
    for digits in range(3, 18):
        if unit == "date" and digits < 6:
            formatted = [format_number(x, unit).partition("T")[0] for x in points.tolist()]
        else:
            precision = digits if unit == "number" else min(max(digits, 6), 12)
            formatted = [format_number(x, unit, precision) for x in points.tolist()]
        if len(set(formatted)) == len(set(points.tolist())):
            break
    return formatted
