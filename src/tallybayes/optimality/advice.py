"""Comparing models on the same rows, with paired intervals, and recommending one.

Materially better is a log-loss that is lower beyond chance and by 4% (3% for tuning), and by 1% of
the baseline's; or an AUC surely 0.02 higher; or an accuracy surely higher by the tolerance. Against
the baseline, that 1% is enough and AUC does not count. The plain model is advised only if the
intervals rule out a log-loss lower by a tenth, or by 4% of the baseline's if that is more.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.evaluation.metrics import LEAST_PROBABILITY
from tallybayes.evaluation.ranking import curve_of
from tallybayes.formulas import map_class
from tallybayes.optimality.cross_validation import Predictions, Split
from tallybayes.optimality.excess_error import Z, accuracy_gain
from tallybayes.optimality.measurements import (
    BASELINE,
    PLAIN,
    TUNED,
    Advice,
    Gain,
    Interval,
    Performance,
)
from tallybayes.optimality.rows import FEWEST_TO_COMPARE

# A gain is material if it is beyond chance and this large. Tuning is worth a smaller gain in
# log-loss than leaving naive Bayes is, since the model stays as readable and as quick.
_WORTH_TUNING = 0.03
_WORTH_LEAVING = 0.04
_MATERIAL_AUC = 0.02
# Of the baseline's log-loss. Between nearly perfect models, a large share of their own is nothing.
_LEAST_SHARE = 0.01
# The plain model is enough only if the intervals rule out a gain of the larger of these shares:
_RULED_OUT_OF_PLAIN, _RULED_OUT_OF_BASELINE = 0.1, 0.04


class RowScores:
    """A model's results row by row, which is what pairs them with another's."""

    def __init__(self, name: str, classes: Array, probabilities: Floats, labels: Array) -> None:
        self.name = name
        self.classes = classes
        self.right = classes == labels
        given = probabilities[np.arange(len(labels)), labels]
        self.losses = -np.log(np.maximum(given, LEAST_PROBABILITY))
        self.log_loss = float(self.losses.mean())
        self.auc, self.auc_influence = _auc(probabilities, labels)

    def gain_over(self, other: "RowScores") -> Gain:
        saved = other.losses - self.losses
        log_loss = float(saved.mean())
        auc = self.auc - other.auc
        accuracy, accuracy_interval = accuracy_gain(other.right, self.right)
        return Gain(
            model=self.name,
            over=other.name,
            log_loss=log_loss,
            log_loss_interval=_interval(log_loss, (saved - log_loss) / len(saved)),
            auc=auc,
            auc_interval=_interval(auc, self.auc_influence - other.auc_influence),
            accuracy=accuracy,
            accuracy_interval=accuracy_interval,
        )


def _interval(estimate: float, influence: Floats) -> Interval:
    """The interval of an estimate whose error is a sum of each row's `influence`."""
    margin = Z * math.sqrt(influence @ influence)
    return estimate - margin, estimate + margin


def _auc(probabilities: Floats, labels: Array) -> tuple[float, Floats]:
    """The mean AUC of each class against the rest, and each row's influence on it (DeLong)."""
    areas, influence = [], np.zeros(len(labels))
    for c in np.unique(labels):
        inside = labels == c
        curve = curve_of(probabilities[:, c], inside)
        if (area := curve.auc()) is None:
            return 0.5, influence
        areas.append(area)
        sizes = np.where(inside, inside.sum(), (~inside).sum())
        influence += (curve.placements(probabilities[:, c], inside) - area) / sizes
    return float(np.mean(areas)), influence / len(areas)


def _baseline(labels: Array, n_classes: int) -> RowScores:
    """The model that gives every row the classes' shares among these very rows.

    A fold's training shares would be too easy to beat: they fall as its held-out shares rise.
    """
    shares = np.bincount(labels, minlength=n_classes) / len(labels)
    probabilities = np.tile(shares, (len(labels), 1))
    return RowScores(BASELINE, map_class(probabilities), probabilities, labels)


@dataclass(frozen=True)
class _Standard:
    """What counts as doing materially better, on data with this baseline."""

    baseline: RowScores
    tolerance: float

    def saves_loss(self, model: RowScores, other: RowScores, share: float) -> bool:
        gain = model.gain_over(other)
        least = max(share * other.log_loss, _LEAST_SHARE * self.baseline.log_loss)
        return gain.log_loss_interval[0] > 0 and gain.log_loss >= least

    def is_more_accurate(self, model: RowScores, other: RowScores) -> bool:
        return model.gain_over(other).accuracy_interval[0] > self.tolerance

    def beats(self, model: RowScores, other: RowScores, share: float = _WORTH_LEAVING) -> bool:
        ranks_better = model.gain_over(other).auc_interval[0] > _MATERIAL_AUC
        return (
            ranks_better
            or self.saves_loss(model, other, share)
            or self.is_more_accurate(model, other)
        )

    def beats_baseline(self, model: RowScores) -> bool:
        # Not by AUC: with 15 rows of a rare class, pure noise often passes that test.
        baseline = self.baseline
        return self.saves_loss(model, baseline, 0) or self.is_more_accurate(model, baseline)

    def might_beat(self, model: RowScores, plain: RowScores) -> bool:
        ruled_out = max(
            _RULED_OUT_OF_PLAIN * plain.log_loss, _RULED_OUT_OF_BASELINE * self.baseline.log_loss
        )
        return model.gain_over(plain).log_loss_interval[1] > ruled_out


def advise(
    predictions: Mapping[str, Predictions], labels: Array, split: Split, tolerance: float
) -> Advice:
    """Choose among the plain model, the tuned one and the other learners in `predictions`."""
    compared = split.compared
    scores = {
        name: RowScores(name, each.classes[compared], each.probabilities, labels[compared])
        for name, each in predictions.items()
    }
    baseline = _baseline(labels[compared], int(labels.max()) + 1)
    plain, tuned = scores[PLAIN], scores[TUNED]
    ranked = sorted(scores.values(), key=lambda each: each.log_loss)
    others = [each for each in ranked if each.name not in (PLAIN, TUNED)]
    better_of_ours = min(plain, tuned, key=lambda each: each.log_loss)

    standard = _Standard(baseline, tolerance)
    beats_baseline = any(map(standard.beats_baseline, ranked))
    over_plain = [each for each in others if standard.beats(each, plain)]
    winners = [each for each in over_plain if standard.beats(each, tuned)]
    best = ranked[0]
    if len(labels) < FEWEST_TO_COMPARE or not beats_baseline:
        recommendation = "more rows"
    elif winners:
        recommendation, best = "other", winners[0]
    elif standard.beats(tuned, plain, _WORTH_TUNING) or (over_plain and tuned is better_of_ours):
        recommendation, best = "tuned", tuned
    elif over_plain or any(standard.might_beat(each, plain) for each in ranked):
        recommendation = "more rows"
    else:
        recommendation = "plain"

    gains = [best.gain_over(baseline), tuned.gain_over(plain)]
    gains += [each.gain_over(better_of_ours) for each in others]
    return Advice(
        recommendation=recommendation,
        best_model=best.name,
        beats_baseline=beats_baseline,
        plain_agreement=float((plain.classes == best.classes).mean()),
        n_compared=len(compared),
        models=tuple(
            Performance(each.name, each.log_loss, each.auc, float(each.right.mean()))
            for each in (baseline, plain, tuned, *others)
        ),
        gains=tuple(gains),
    )
