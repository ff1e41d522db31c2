"""Conditional mutual information between pairs of columns, corrected for chance.

It is I(A; B | class), less its mean over all shuffles within each class. Numbers fall in up to 16
quantile bins, rare values are pooled, and missing is a value. A pair is significant by a G test at
1%, divided by the number of pairs. A large table is measured on a sample of its rows.
"""

import itertools
import math
import operator
from collections.abc import Mapping
from functools import reduce

import numpy as np

from tallybayes.data.bins import quantile_bins
from tallybayes.data.columns import Array, Floats
from tallybayes.data.frames import Name
from tallybayes.optimality.measurements import Dependence
from tallybayes.optimality.rows import AuditRows, CodedColumn

Columns = Mapping[Name, Array]  # Each has a few values, numbered from 0.

MOST_COLUMNS = 200
_MOST_VALUES = 32
_FEWEST_ROWS = 5  # Rarer values are pooled, since the test is unreliable on them.
_WORK = 2 * 10**11  # Rows × values², beyond which fewer rows are used.
_ROWS_AT_ONCE = 4096
_LEVEL = 0.01
_NO_INFORMATION = 1e-6  # Nats over all rows: what rounding leaves of a constant column's entropy.
_SMALL_MEAN = 12
_TERMS = 48  # Below a small mean, so many terms of the sum hold all but 1e-14 of the mass.


def coarsened(rows: AuditRows, random: np.random.Generator) -> tuple[Columns, Array]:
    """Give the columns that are not text, with a few values each, and their rows' labels."""
    columns = {name: _few_values(column) for name, column in rows.coded.items()}
    if len(columns) > MOST_COLUMNS:
        columns = _most_informative(columns, rows.labels)
    n_values = sum(int(codes.max()) + 1 for codes in columns.values())
    kept = random.permutation(len(rows))[: _WORK // max(n_values, 1) ** 2]
    return {name: codes[kept] for name, codes in columns.items()}, rows.labels[kept]


def _few_values(column: CodedColumn) -> Array:
    """Reduce a column to a few values, numbered from 0. Missing is one of them."""
    counts = np.bincount(column.codes)
    if column.ordered:
        # A pair's table then has about five rows a cell in each of two classes, or more.
        n_bins = int(np.clip(math.sqrt(len(column.codes) / 10), 2, 16))
        ranks = np.arange(len(counts) - 1.0)
        _, bins = quantile_bins(ranks, ranks, counts[1:].astype(float), n_bins)
        groups = np.append(0, bins + 1)
    else:
        groups = np.minimum(np.arange(len(counts)), _MOST_VALUES)
        groups[(counts < _FEWEST_ROWS) & (counts < len(column.codes) / 10)] = _MOST_VALUES
    return np.unique(groups[column.codes], return_inverse=True)[1].astype(np.uint8)


def _most_informative(columns: dict[Name, Array], labels: Array) -> dict[Name, Array]:
    from sklearn.metrics import mutual_info_score

    ranking = sorted(columns, key=lambda name: -mutual_info_score(labels, columns[name]))
    kept = set(ranking[:MOST_COLUMNS])
    return {name: codes for name, codes in columns.items() if name in kept}


def pairwise(columns: Columns, labels: Array) -> list[Dependence]:
    """Compare every two columns, and list the most dependent first."""
    from scipy.special import chdtrc

    if len(columns) < 2:
        return []
    names, table = list(columns), np.column_stack(list(columns.values()))
    starts = np.cumsum([0, *(table.max(axis=0).astype(int) + 1)])
    by_class = (
        _information_in_class(table[labels == label], starts) for label in np.unique(labels)
    )
    found, chance, freedom = sum(by_class, np.zeros((3, len(names), len(names))))
    beyond = np.maximum(found - chance, 0)
    # A column's information about itself is its entropy.
    ceiling = np.minimum.outer(found.diagonal(), found.diagonal()) - chance
    shares = np.divide(beyond, ceiling, out=np.zeros_like(beyond), where=ceiling > _NO_INFORMATION)
    # The G test. In thin tables its mean outgrows its degrees of freedom, so take the larger.
    p_values = chdtrc(np.maximum(np.maximum(freedom, 2 * chance), 1), 2 * np.maximum(found, 0))
    firsts, seconds = np.triu_indices(len(names), 1)
    # Rounded, so that equally dependent pairs keep their columns' order.
    order = np.argsort(-beyond[firsts, seconds].round(6), kind="stable")
    return [
        Dependence(
            names[a],
            names[b],
            bits=beyond.item(a, b) / len(labels) / math.log(2),
            share=min(1.0, shares.item(a, b)),
            significant=p_values.item(a, b) < _LEVEL / len(order),
        )
        for a, b in zip(firsts[order].tolist(), seconds[order].tolist(), strict=True)
    ]


def _information_in_class(table: Array, starts: Array) -> Floats:
    """Give each pair's n·I in nats, its mean by chance, and its degrees of freedom.

    All the columns' values are numbered in one series, in which column j has those from
    `starts[j]` up to `starts[j + 1]`.
    """
    n = len(table)
    pieces = np.array_split(table, 1 + n // _ROWS_AT_ONCE)
    together = reduce(operator.iadd, (_co_occurrences(rows, starts) for rows in pieces))
    counts = together.diagonal().astype(np.intp)
    singles = np.add.reduceat(_x_log_x(counts), starts[:-1])
    constant = n * math.log(n) - np.add.outer(singles, singles)

    # Each pair's sum over its table of x ln x: as found, and as expected from its margins.
    found, x_log_x = np.empty_like(constant), _x_log_x(np.arange(n + 1))
    for j, (start, stop) in enumerate(itertools.pairwise(starts)):
        # A column at a time stays in the cache, which is many times quicker than all at once.
        cells = x_log_x.take(together[start:stop, start:].astype(np.intp))
        found[j, j:] = found[j:, j] = np.add.reduceat(cells.sum(axis=0), starts[j:-1] - start)
    distinct, indices = np.unique(counts, return_inverse=True)
    values_by_count = np.add.reduceat(np.eye(len(distinct))[indices], starts[:-1])
    expected = values_by_count @ _mean_x_log_x(distinct, n) @ values_by_count.T
    free = np.add.reduceat(counts > 0, starts[:-1], dtype=int) - 1
    return np.array([found + constant, expected + constant, np.outer(free, free)])


def _co_occurrences(table: Array, starts: Array) -> Array:
    """How many rows have each two values."""
    # Single precision counts exactly up to 2²⁴, which is more rows than an audit holds.
    indicators = np.zeros((len(table), starts[-1]), np.float32)
    np.put_along_axis(indicators, table + starts[:-1], 1, axis=1)
    return indicators.T @ indicators


def _x_log_x(counts: Array) -> Floats:
    return np.asarray(counts * np.log(np.maximum(counts, 1)))


def _mean_x_log_x(counts: Array, n: int) -> Floats:
    """E[x ln x] for the overlap x of two random sets of rows, for every two of these sizes."""
    from scipy.special import gammaln

    a, b = np.meshgrid(counts, counts)
    mean = a * (b / n)
    # Taylor's series, whose second term is the hypergeometric variance over twice the mean.
    result: Floats = _x_log_x(mean) + (1 - a / n) * (n - b) / max(n - 1, 1) / 2
    small = mean < _SMALL_MEAN
    a, b, total = a[small], b[small], np.zeros(small.sum())
    # The last entry stands for every negative number, and makes its probability zero.
    log_factorial = np.append(gammaln(np.arange(n + 1) + 1), np.inf)
    margins = sum(log_factorial[size] for size in (a, n - a, b, n - b)) - log_factorial[n]
    for x in range(2, min(n, _TERMS) + 1):
        parts = (x, a - x, b - x, n - a - b + x)
        cells = sum(log_factorial[np.clip(part, -1, n)] for part in parts)
        total += np.exp(margins - cells) * x * math.log(x)
    result[small] = total
    return result
