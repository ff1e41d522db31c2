"""Scores for predicted probabilities, gathered batch by batch in flat memory."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.data.labels import Label, indices_in, union
from tallybayes.evaluation.ranking import Curve, Ranking
from tallybayes.formulas import map_class

SCORES_EXPLAINED = (
    "(Log-loss is the error of the probabilities: 0 is perfect. AUC is how well they rank the "
    "rows: 0.5 is chance, and 1 is perfect.)"
)
LEAST_PROBABILITY = 1e-15  # Without a floor, one impossible row makes the log-loss infinite.
_BINS = 10
_EXACT_CELLS = 2_000_000  # Rows × classes that are ranked exactly. More are ranked coarsely.
_COARSE_ROWS = 100_000  # Once they are, waiting for more rows than this would only take memory.


@dataclass(frozen=True)
class Bin:
    """The `rows` whose likeliest class had a probability between `low` and `high`.

    `confidence` is the mean of that probability, and `accuracy` how often the class was right.
    """

    low: float
    high: float
    rows: float
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class Metrics:
    """How good some predictions were. Every figure counts a row as often as its weight.

    Attributes
    ----------
    rows : float
    classes : list
    accuracy : float
        The share of rows that were decided rightly: by their likeliest class, unless a threshold
        or costs were given.
    balanced_accuracy : float
        The mean of that share over the classes that occur.
    log_loss : float
        The mean of −ln P(true class), with probabilities floored at 1e-15.
    auc : float or None
        The area under the ROC curve: for each class that occurs against the rest, averaged.
        None if only one occurs. In cross-validation, the mean over the folds.
    calibration_error : float
        The difference between confidence and accuracy in `reliability`, averaged over rows.
    confusion_matrix : list of list of float
        Rows by true class, then by decided class, in the order of `classes`. A row that reaches
        no class's threshold, where all have one, is in no column and counts as wrong.
    reliability : list of Bin
        Those of ten equal bins of confidence that hold any rows.
    precision, recall, f1 : dict of class to float
        Of the rows predicted to be in a class, the share that are; of the rows in it, the share
        predicted to be; and the harmonic mean of the two. A share of no rows is 0.
    support : dict of class to float
        The rows of each class.
    average_precision : float or None
        The area under the precision-recall curve of the positive class, if there is one.
    cost : float or None
        The mean cost of a row's decision, if costs were given.
    """

    rows: float
    classes: list[Label]
    accuracy: float
    balanced_accuracy: float
    log_loss: float
    auc: float | None
    calibration_error: float
    confusion_matrix: list[list[float]]
    reliability: list[Bin]
    precision: dict[Label, float]
    recall: dict[Label, float]
    f1: dict[Label, float]
    _: KW_ONLY
    support: dict[Label, float]
    average_precision: float | None = None
    cost: float | None = None


def commonest_mistakes(metrics: Metrics, most: int) -> list[tuple[int, int, float]]:
    """The indices of each one's true class and decided class, and its rows."""
    matrix = np.array(metrics.confusion_matrix)
    np.fill_diagonal(matrix, 0)
    cells = np.argsort(-matrix, axis=None, kind="stable")[:most].tolist()
    return [(*divmod(cell, len(matrix)), matrix.flat[cell]) for cell in cells if matrix.flat[cell]]


def _binned(confidence: Floats, correct: Array, weights: Floats) -> Floats:
    """Each bin's rows, summed confidence, and rows that were right."""
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(np.intp)
    return np.array([np.bincount(bins, weights * x, _BINS) for x in (1, confidence, correct)])


def _calibration_error(bins: Floats) -> float:
    rows, confidence, right = bins
    return float(np.abs(confidence - right).sum() / rows.sum())


def calibration_error(confidence: Floats, correct: Array) -> float:
    """`Metrics.calibration_error`, from each row's top probability and whether it was right."""
    return _calibration_error(_binned(confidence, correct, np.ones(len(confidence))))


class MetricTotals:
    """Running totals from which `Metrics` are read. Unless `ranked`, they have no AUC or curves."""

    def __init__(self, classes: Sequence[Label], ranked: bool = True) -> None:
        self.classes: list[Label] = []
        self.confusion = np.zeros((0, 0))
        self.support = np.zeros(0)  # The rows of each class.
        self._loss = 0.0
        self._bins = np.zeros((3, _BINS))
        self._ranked = ranked
        self._rankings: list[Ranking] = []  # For each class, by its probability.
        self._confidence = Ranking()  # By the top probability, with a right answer as positive.
        self._unpooled = 0
        self._coarse = False
        self.indices_of(classes)

    @property
    def rows(self) -> float:
        return float(self.support.sum())

    @property
    def accuracy(self) -> float:
        return min(float(self.confusion.trace()) / self.rows, 1.0)

    @property
    def log_loss(self) -> float:
        return self._loss / self.rows

    def indices_of(self, labels: Sequence[Label]) -> Array:
        """Find some different labels among `classes`, appending any that are new."""
        found = indices_in(self.classes, labels)
        new = [label for label, index in zip(labels, found, strict=True) if index < 0]
        if new:
            union([], [*self.classes, *new])  # Refuses too many classes.
            self.classes += new
            if self._ranked:
                rows = self.rows
                self._rankings += [Ranking(earlier=rows) for _ in new]
            self.confusion = np.pad(self.confusion, (0, len(new)))
            self.support = np.pad(self.support, (0, len(new)))
        return indices_in(self.classes, labels)

    def add(
        self,
        probabilities: Floats,
        truth: Array,
        weights: Floats | None = None,
        chosen: Array | None = None,
    ) -> None:
        """Score rows. Columns of `probabilities` and values of `truth` follow `classes`.

        `chosen` is each row's decided class, or -1 for none; by default its likeliest.
        """
        weights = np.ones(len(truth)) if weights is None else weights
        rows, best = np.arange(len(truth)), map_class(probabilities)
        chosen = best if chosen is None else chosen
        np.add.at(self.confusion, (truth, chosen), np.where(chosen < 0, 0, weights))
        np.add.at(self.support, truth, weights)
        given = np.maximum(probabilities[rows, truth], LEAST_PROBABILITY)
        self._loss -= float(weights @ np.log(given))
        confidence, correct = probabilities[rows, best], best == truth
        self._bins += _binned(confidence, correct, weights)
        if not self._ranked:
            return
        self._confidence.add(confidence, correct, weights)
        for c, ranking in enumerate(self._rankings):
            ranking.add(probabilities[:, c], truth == c, weights)
        self._unpooled += len(truth)
        is_full = self._unpooled * len(self.classes) > _EXACT_CELLS
        if is_full or (self._coarse and self._unpooled > _COARSE_ROWS):
            self._unpooled, self._coarse = 0, True
            for ranking in [*self._rankings, self._confidence]:
                ranking.pool(coarse=True)

    def curve(self, c: int) -> Curve:
        """The rows ranked by the probability of the class at index c, whose rows are positive."""
        return self._rankings[c].pool(self._coarse)

    def confidence_curve(self) -> Curve:
        """The rows ranked by their top probability, with those that were right as positive."""
        return self._confidence.pool(self._coarse)

    def metrics(self, classes: list[Label]) -> Metrics:
        """Read the totals, but for the AUC. `classes` gives the same classes in another order."""
        order = indices_in(self.classes, classes)
        confusion = self.confusion[np.ix_(order, order)]
        rows, right = self.rows, confusion.diagonal()
        actual, predicted = self.support[order], confusion.sum(axis=0)

        def by_class(part: Floats, whole: Floats) -> dict[Label, float]:
            shares = part / np.where(whole > 0, whole, 1)
            return dict(zip(classes, shares.tolist(), strict=True))

        return Metrics(
            rows=rows,
            classes=classes,
            accuracy=self.accuracy,
            balanced_accuracy=float(np.mean(right[actual > 0] / actual[actual > 0])),
            log_loss=self.log_loss,
            auc=None,
            calibration_error=_calibration_error(self._bins),
            confusion_matrix=confusion.tolist(),
            reliability=[
                Bin(i / _BINS, (i + 1) / _BINS, n, confidence / n, hits / n)
                for i, (n, confidence, hits) in enumerate(self._bins.T.tolist())
                if n
            ],
            precision=by_class(right, predicted),
            recall=by_class(right, actual),
            f1=by_class(2 * right, actual + predicted),
            support=dict(zip(classes, actual.tolist(), strict=True)),
        )
