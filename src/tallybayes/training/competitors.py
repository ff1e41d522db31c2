"""The classes that compete with each held-out row's own, which are what its loss is summed over.

A competitor is one (row, wrong class). Its margin is how far that class's score is above the
score of the row's own class.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.kernel import loops
from tallybayes.kinds.leave_one_out import HeldOut, Margins
from tallybayes.threads import map_in_threads

Result = TypeVar("Result")
Design = list[Array]  # The design matrix of each shard.

_MOST_COMPETITORS = 60_000
_SHARD_COMPETITORS = 40_000  # In smaller shards, more of the work is Python's.
_FLATTENING = 0.6  # Sampling rates are flatter than the probabilities, since weights will move.
_LEAST_LOG_RATE = -25  # Keeps every rate above zero in single precision.
_RESCALINGS = 6
_BLOCK_MARGINS = 250_000  # Terms × competitors in one block: a megabyte, which stays in the cache.


class Shard:
    """The competitors of a `run` of rows: all of them or, given their `scores`, a sample.

    With many classes nearly all are hopeless. A sample keeps the likely ones, and scales up a
    few of the rest to stand for those left out.

    They are stored in `layers`: layer r has the r-th competitor of each row that has one, and the
    rows with the most come first. So a sum by row is a sum of a few slices.

    Attributes
    ----------
    owners : ndarray of shape (n_competitors,)
        Each one's row, as an index into the attributes that are by row.
    offsets : ndarray of shape (n_competitors,)
        Each one's margin before any term.
    shares : ndarray of shape (n_competitors,)
        The `row_shares` of its row.
    row_shares : ndarray of shape (n_rows,)
        Each row's share of the weight of all the held rows.
    """

    def __init__(self, held: HeldOut, run: slice, scores: Array | None) -> None:
        self.run = run
        wrong = held.classes[run, None] != np.arange(held.n_classes)
        if scores is None:
            rates = np.ones(wrong.size, np.float32)
            cells = np.flatnonzero(wrong)
        else:
            budget = _budget(held) * len(wrong) // len(held)
            rates = _sampling_rates(scores, wrong, budget).ravel()
            # Systematic sampling, which gives each row very nearly its due.
            drawn = np.floor(np.cumsum(rates, dtype=np.float64) + 0.5)
            cells = np.flatnonzero(np.diff(drawn, prepend=0) > 0)

        cells, widths = _in_layers(cells, len(wrong), held.n_classes)
        self.layers = list(itertools.pairwise([0, *np.cumsum(widths).tolist()]))
        self.owners = np.concatenate([np.arange(width) for width in widths])
        self._rows, self._classes = np.array(np.divmod(cells, held.n_classes), np.int32)
        self._rows += run.start
        self._own_classes = held.classes[self._rows]
        self.offsets = held.log_priors[self._classes] - held.log_priors[self._own_classes]
        self.offsets -= np.log(rates[cells])

        in_order = self._rows[: widths[0]]
        self.row_shares = held.weights[in_order] / held.weights.sum()
        self.shares = self.row_shares[self.owners]

    def __len__(self) -> int:
        return len(self._rows)

    def design(self, terms: Sequence[Margins], biased: Sequence[int] = ()) -> Array:
        """The design matrix: each competitor's margin from each term, at weight 1.

        It has a row for each term, and then one for a unit of bias in each `biased` class.
        """
        design = np.empty((len(terms) + len(biased), len(self)), np.float32)
        for term, out in zip(terms, design, strict=False):
            table = np.ascontiguousarray(term.table, np.float32)
            groups = np.ascontiguousarray(term.rows, np.int32)
            loops.gather_margins(out, table, groups, self._rows, self._classes)
        for c, out in zip(biased, design[len(terms) :], strict=True):
            np.subtract(self._classes == c, self._own_classes == c, out=out, dtype=np.float32)
        return design

    def designs(self, terms: Sequence[Margins]) -> Iterator[Array]:
        """The design of any number of terms, a few of its rows at a time."""
        size = max(1, _BLOCK_MARGINS // len(self))
        for start in range(0, len(terms), size):
            yield self.design(terms[start : start + size])

    def sum_by_row(self, values: Array) -> Array:
        """Add up each row's competitors, along the last axis."""
        _, n_rows = self.layers[0]
        sums = values[..., :n_rows].copy()
        for start, stop in self.layers[1:]:
            sums[..., : stop - start] += values[..., start:stop]
        return sums


class Competitors:
    """The competitors of the `held` rows, in `shards` that threads can work on separately.

    If they are too many, they are `sampled` by the scores that `scores_of` gives a run of rows.
    The shards never depend on the number of threads, so no result does.
    """

    def __init__(self, held: HeldOut, scores_of: Callable[[slice], Array]) -> None:
        self._jobs = held.jobs
        self.total_weight = float(held.weights.sum())
        n_competitors = len(held) * (held.n_classes - 1)
        self.sampled = n_competitors > _budget(held)
        self.shards = map_in_threads(
            lambda run: Shard(held, run, scores_of(run) if self.sampled else None),
            _runs_of_rows(len(held), min(n_competitors, _budget(held))),
            held.jobs,
        )

    def map(self, work: Callable[..., Result], *by_shard: Sequence[Any]) -> list[Result]:
        """Call `work` with each shard and its item from each further sequence, in threads."""
        arguments = list(zip(self.shards, *by_shard, strict=True))
        return map_in_threads(lambda each: work(*each), arguments, self._jobs)

    def design(self, terms: Sequence[Margins], biased: Sequence[int] = ()) -> Design:
        return self.map(lambda shard: shard.design(terms, biased))

    def summed_margins(self, terms: Sequence[Margins]) -> Floats:
        """For each term, the sum of its margins over all the competitors."""

        def sums(shard: Shard) -> list[float]:
            return [float(row.sum()) for design in shard.designs(terms) for row in design]

        return np.asarray(np.sum(self.map(sums), axis=0))


def _runs_of_rows(n_rows: int, n_competitors: int) -> list[slice]:
    """Cut the rows into runs of equal length. Doubling their number keeps threads evenly busy."""
    n_runs = 1
    while n_competitors > n_runs * _SHARD_COMPETITORS and 2 * n_runs <= n_rows:
        n_runs *= 2
    cuts = [n_rows * i // n_runs for i in range(n_runs + 1)]
    return [slice(start, stop) for start, stop in itertools.pairwise(cuts)]


def _budget(held: HeldOut) -> int:
    return max(_MOST_COMPETITORS, 3 * len(held))


def _sampling_rates(scores: Array, wrong: Array, budget: int) -> Array:
    """Each competitor's chance of being kept, such that about `budget` are."""
    logs = _FLATTENING * (scores - scores.max(axis=1, keepdims=True))
    rates: Array = np.exp(np.maximum(logs, _LEAST_LOG_RATE))
    rates *= wrong / rates.sum(axis=1, keepdims=True)
    for _ in range(_RESCALINGS):  # Capping a rate at 1 frees some of the budget for the others.
        rates *= budget / rates.sum()
        np.minimum(rates, 1, out=rates)
    return rates


def _in_layers(cells: Array, n_rows: int, n_classes: int) -> tuple[Array, Array]:
    """Reorder rising indices into (rows × classes) as layers, and give each layer's width."""
    sizes = np.bincount(cells // n_classes, minlength=n_rows)
    largest_first = np.argsort(-sizes.astype(np.int16), kind="stable")
    starts = (np.cumsum(sizes) - sizes)[largest_first]
    widths = n_rows - np.cumsum(np.bincount(sizes))[:-1]
    layers = [starts[:width] + r for r, width in enumerate(widths)]
    return cells[np.concatenate(layers)], widths
