"""What the comparison of one term finds, and the steps that all comparisons share."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Floats
from tallybayes.evaluation.drift.results import MISSING_VALUES, Move
from tallybayes.evaluation.drift.stability import Shift, shift_of_counts

MOST_MOVES = 3
_LARGE_PSI = 0.2  # A common rule of thumb. Moving a normal curve by 0.45 deviations reaches it.
SINGLE_PRECISION = 1e-6  # Relative. Storing a number in 32 bits moves it by less.
_FREQUENT_COUNT = 20  # Rarer values are pooled: their training counts are mostly luck.
_FREQUENT_SHARE = 0.05  # In a small training set, this is frequent too.


@dataclass(frozen=True)
class Rates:
    """The share of each class that one term predicts, `then` in training and `now`.

    A table also has the rates in each of its `cells`, and their `variances` over the rows.
    """

    then: Floats
    now: Floats
    p_values: Floats
    cells: Floats | None = None
    variances: Floats | float = 0.0


@dataclass(frozen=True)
class DesignEffects:
    """How many rows count as one independent row, in training and among the new rows."""

    training: float = 1.0
    new: float = 1.0


@dataclass(frozen=True)
class Change:
    """How one term's rows have changed. Most fields are as in `ColumnDrift`."""

    shift: Shift
    moves: list[Move]
    rates: Rates | None = None
    missing: float = 0.0
    training_missing: float | None = None
    unseen: float | None = None
    large_psi: float = _LARGE_PSI

    @classmethod
    def of_groups(
        cls, names: list[str], counts: Floats, design: DesignEffects, starts: Array | None = None
    ) -> "Change":
        """Compare the rows in named groups of values, and in a last one for missing values.

        `counts` has a row for training and one for the new rows. With `starts`, the groups are
        tested in runs that start there.
        """
        training, new = counts if starts is None else np.add.reduceat(counts, starts, axis=1)
        training_missing, missing = (counts[:, -1] / counts.sum(axis=1)).tolist()
        return cls(
            shift_of_counts(training / design.training, new / design.new),
            largest_moves([*names, MISSING_VALUES], *counts),
            missing=missing,
            training_missing=training_missing,
        )


class Comparison(Protocol):
    """Running counts of the new values that one term reads."""

    def add(self, batch: Batch) -> None: ...

    def change(self, design: DesignEffects) -> Change:
        """Compare what was added, which is at least one row, with training."""


def frequent_values(counts: Floats) -> Array:
    least = min(_FREQUENT_COUNT, _FREQUENT_SHARE * counts.sum())
    return np.flatnonzero((counts > 1) & (counts >= least))


def with_rare_and_unseen(
    training: Floats, new: Floats, frequent: Array, seen_once: Array
) -> tuple[Floats, Floats]:
    """Give both sides' counts of the frequent values, of all rare ones, and of unseen ones.

    Both end with the unseen values. Fresh rows bring those about as often as training had values
    that only one row has (Good and Turing), so up to that many count as unseen there too.
    """
    rare = np.ones(len(training), bool)
    rare[frequent] = rare[-1] = False
    unseen = min(training[rare & seen_once].sum(), new[-1] / (new.sum() or 1) * training.sum())
    return (
        np.append(training[frequent], [max(training[rare].sum() - unseen, 0), unseen]),
        np.append(new[frequent], [new[rare].sum(), new[-1]]),
    )


def largest_moves(names: list[str], training: Floats, new: Floats) -> list[Move]:
    """The groups whose shares moved most.

    The change in a share's square root counts too, so that a rare value which has become common
    is not hidden by chance in a common one.
    """
    before, after = training / training.sum(), new / new.sum()
    sizes = np.abs(np.sqrt(after) - np.sqrt(before)) * np.abs(after - before)
    largest = np.argsort(-sizes, kind="stable")[:MOST_MOVES]
    return [Move(names[i], float(before[i]), float(after[i])) for i in largest if sizes[i] > 0]
