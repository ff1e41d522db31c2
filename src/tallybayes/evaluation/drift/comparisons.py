"""What the comparisons of new values with training counts have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Floats
from tallybayes.evaluation.drift.results import MISSING_VALUES, Move
from tallybayes.evaluation.drift.stability import Shift

MOST_MOVES = 3
_LARGE = 0.2  # A common rule of thumb. Moving a normal curve by 0.45 deviations reaches it.


@dataclass(frozen=True)
class Change:
    """What a comparison found. Most fields are as in `ColumnDrift`, and a view has only two.

    `training_range` is the least and the greatest training value of a column in bins, formatted.
    `large` is the least index that counts as drift.
    """

    shift: Shift
    moves: list[Move]
    missing: float = 0.0
    training_missing: float | None = None
    unseen: float | None = None
    training_range: tuple[str, str] | None = None
    large: float = _LARGE

    def is_drift(self, level: float) -> bool:
        """Whether it is both real and large. Few rows fail the first, and many the second."""
        return self.shift.p_value < level and self.shift.psi - self.shift.chance >= self.large


class Comparison(ABC):
    """Running counts of one column's new values."""

    @abstractmethod
    def add(self, batch: Batch) -> None: ...

    @abstractmethod
    def change(self) -> Change:
        """Compare what was added, which is at least one row, with training."""


def equal_runs(counts: Floats, n_runs: float) -> Array:
    """Where to cut some counts into at most `n_runs` of about equal sum: each run's first index."""
    if len(counts) <= n_runs or not counts.any():
        return np.arange(len(counts))
    middles = (np.cumsum(counts) - counts / 2) / counts.sum()
    runs = np.minimum(np.floor(middles * n_runs), n_runs - 1)
    return np.flatnonzero(np.diff(runs, prepend=-1))


def change_of_rows(
    shift: Shift, names: list[str], training: Floats, new: Floats, unseen: float
) -> Change:
    """Finish a comparison of rows in groups with these names, and a last one for missing values."""
    return Change(
        shift,
        moves=largest_moves([*names, MISSING_VALUES], training, new),
        missing=float(new[-1] / new.sum()),
        training_missing=float(training[-1] / training.sum()),
        unseen=float(unseen / new.sum()),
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
