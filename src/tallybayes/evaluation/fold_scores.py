"""Each fold's own scores, and ranking scores that compare rows only within a fold.

Two folds' models differ in their class shares, so ranking their rows together measures that too:
five sites whose rates ran from 5% to 85% gave a pooled AUC of 0.35, where each alone gave 0.62.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from tallybayes.display import amount
from tallybayes.evaluation.metrics import MetricTotals
from tallybayes.evaluation.records import Records, shown
from tallybayes.inspection.blocks import Cells

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class FoldScore:
    """The scores of one `fold`, counted from 1, as `Metrics` defines them."""

    fold: int
    rows: float
    accuracy: float
    log_loss: float
    auc: float | None


class FoldScores(Records[FoldScore]):
    """A list of `FoldScore`."""

    row_type = FoldScore

    def cells(self) -> Cells:
        cells = [["fold", "rows", "accuracy", "log-loss", "AUC"]]
        for each in self:
            scores = f"{each.accuracy:.2%}", f"{each.log_loss:.4f}", shown(each.auc, ".4f")
            cells.append([str(each.fold), amount(each.rows), *scores])
        return cells


class Means(Generic[Key]):
    """For each key, the mean of its scores, weighted by the rows behind them."""

    def __init__(self) -> None:
        self._totals: defaultdict[Key, float] = defaultdict(float)
        self._rows: defaultdict[Key, float] = defaultdict(float)

    def add(self, key: Key, score: float | None, rows: float) -> None:
        if score is not None:
            self._totals[key] += score * rows
            self._rows[key] += rows

    def get(self, key: Key, default: float | None = None) -> float | None:
        return self._totals[key] / self._rows[key] if key in self._rows else default

    def rows(self) -> dict[Key, float]:
        return dict(self._rows)


class WithinFolds:
    """Gathers the scores of each model on its own test rows. Classes go by their index."""

    def __init__(self) -> None:
        self.auc: Means[int] = Means()
        self.average_precision: Means[int] = Means()
        self.prevalence: Means[int] = Means()
        self.learnt: set[int] = set()  # Classes that a model knew when it was tested on them.
        self._accuracy: Means[int] = Means()
        self._log_loss: Means[int] = Means()
        self._fold_auc: Means[int] = Means()

    def add(self, fold: int, totals: MetricTotals, known: Collection[int]) -> None:
        """Take in one model's test. It is ranked only on the classes that were `known` to it."""
        rows, areas = totals.rows, []
        for c in np.flatnonzero(totals.support).tolist():
            if c in known:
                self.learnt.add(c)
                curve = totals.curve(c)
                if (area := curve.auc()) is not None:
                    areas.append(area)
                    self.auc.add(c, area, rows)
                    self.average_precision.add(c, curve.average_precision(), rows)
                    self.prevalence.add(c, float(curve.precision[-1]), rows)
        self._accuracy.add(fold, totals.accuracy, rows)
        self._log_loss.add(fold, totals.log_loss, rows)
        self._fold_auc.add(fold, float(np.mean(areas)) if areas else None, rows)

    def table(self) -> FoldScores:
        return FoldScores(
            FoldScore(
                fold=fold + 1,
                rows=rows,
                accuracy=self._accuracy.get(fold) or 0.0,
                log_loss=self._log_loss.get(fold) or 0.0,
                auc=self._fold_auc.get(fold),
            )
            for fold, rows in self._accuracy.rows().items()
        )
