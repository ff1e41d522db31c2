"""Terms, and the combinations of a pair's values, named for people."""

from collections.abc import Iterable

import numpy as np

from tallybayes.data.frames import Name
from tallybayes.display import distinct_labels
from tallybayes.inspection.ranges import range_labels
from tallybayes.kinds.base import View
from tallybayes.model.scorer import Scorer
from tallybayes.model.tally import columns_of
from tallybayes.terms import Axis, Categories, Lookup, intervals_of

MISSING_LABEL = "(blank)"


def column_labels(groups: Iterable[tuple[Name, ...]], limit: int) -> dict[Name, str]:
    """Shorten the names of the columns in some groups, so that they stay distinct."""
    names = list(dict.fromkeys(name for group in groups for name in group))
    return dict(zip(names, distinct_labels(names, limit), strict=True))


def title(key: Name, labels: dict[Name, str], joiner: str = " and ") -> str:
    """Name a term by the `labels` of its columns, and by its view if it is one."""
    names = joiner.join(labels[name] for name in columns_of(key))
    return f"{names} ({key.title})" if isinstance(key, View) else names


def axis_labels(scorer: Scorer, axis: Axis) -> list[str]:
    """Name the categories or ranges along one side of a pair."""
    if isinstance(axis, Categories):
        return axis.labels()
    own = intervals_of(scorer.describe(axis.column))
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
