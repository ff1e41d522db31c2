"""Choosing a class by costs or thresholds, and declining to choose."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.cells import key_of
from tallybayes.data.columns import Array, Floats
from tallybayes.data.labels import Label
from tallybayes.display import listing, quoted
from tallybayes.encoder.cache import ENCODED
from tallybayes.errors import InputError
from tallybayes.formulas import map_class
from tallybayes.model.familiarity import Familiarity
from tallybayes.model.model import Model
from tallybayes.model.remarks import Remarks
from tallybayes.model.scorer import Scorer
from tallybayes.validation import check_number

# Expected costs this close, relative to their size, differ only by the rounding of their sums.
TIED_COSTS = 1e-12
_IMPLIED_FAMILIARITY = 0.01


@dataclass(frozen=True)
class Policy:
    """How probabilities become decisions.

    The candidates for a row are the classes that reach their thresholds or, if none does, the
    classes that have no threshold. The candidate of least expected cost is chosen, and without
    costs the likeliest. The row is left undecided if it has no candidate, or if the chosen class
    is less likely than `min_probability`.

    Attributes
    ----------
    costs : ndarray of shape (n_classes, n_classes) or None
        By true class, then predicted class.
    min_probability : float
    thresholds : dict of int to float
        By the index of the class.
    """

    costs: Floats | None
    min_probability: float
    thresholds: Mapping[int, float]

    @classmethod
    def parse(
        cls,
        classes: Sequence[Label],
        costs: Any = None,
        min_probability: Any = None,
        threshold: Any = None,
    ) -> "Policy":
        """Check the arguments of `decide`, and line them up with the classes."""
        if min_probability is not None:
            _check_probability("min_probability", min_probability)
        return cls(
            None if costs is None else _cost_matrix(costs, classes),
            float(min_probability or 0),
            {} if threshold is None else _thresholds(threshold, classes),
        )

    def choose(self, probabilities: Floats) -> tuple[Array, Array]:
        """Give the index of each row's class, and whether the row is decided."""
        decided: Any
        if self.costs is None and not self.thresholds:
            chosen = map_class(probabilities)
            decided = np.ones(len(chosen), bool)
        else:
            candidates = self._candidates(probabilities)
            decided = candidates.any(axis=1)
            if self.costs is not None:
                expected = np.where(candidates, probabilities @ self.costs, np.inf)
                least = expected.min(axis=1, keepdims=True)
                # Ties go to the likelier class, so that even costs give `predict`.
                candidates = expected <= least + TIED_COSTS * np.abs(least)
            chosen = map_class(np.where(candidates, probabilities, -1))
        if self.min_probability:
            decided &= probabilities[np.arange(len(chosen)), chosen] >= self.min_probability
        return chosen, decided

    def _candidates(self, probabilities: Floats) -> Array:
        thresholds = np.full(probabilities.shape[1], np.inf)
        thresholds[list(self.thresholds)] = list(self.thresholds.values())
        reached = probabilities >= thresholds
        return np.where(reached.any(axis=1, keepdims=True), reached, np.isinf(thresholds))


def probabilities_and_familiarity(
    model: Model, X: Any, min_familiarity: float, remarks: Remarks, jobs: int
) -> tuple[Floats, Floats | None]:
    """Read X once for both. Familiarity is measured only if there is a `min_familiarity`."""
    if not min_familiarity:
        return model.score(X, remarks, jobs=jobs), None
    measure, by_start = _familiarity_in(model), {-1: np.zeros(0)}

    def score(scorer: Scorer, batch: Batch, scores: Floats) -> Remarks:
        with ENCODED.keeping_all():
            by_start[batch.numbers[0]] = measure.of(scorer, batch)
            return scorer.probabilities(batch, scores)

    probabilities = model.score(X, remarks, score, jobs)
    return probabilities, np.concatenate([by_start[start] for start in sorted(by_start)])


def familiarity(model: Model, batches: Iterable[Batch]) -> Floats:
    measure = _familiarity_in(model)
    return np.concatenate([np.zeros(0), *(measure.of(model.scorer, batch) for batch in batches)])


def least_familiarity(model: Model, policy: Policy, given: Any) -> float:
    """Check `min_familiarity`. Whoever holds back the doubtful wants the unfamiliar held too."""
    if given is None:
        return _IMPLIED_FAMILIARITY if policy.min_probability and model.plan.familiarity else 0.0
    _check_probability("min_familiarity", given)
    if given:
        _familiarity_in(model)
    return float(given)


def _familiarity_in(model: Model) -> Familiarity:
    if model.plan.familiarity is None:
        raise InputError(
            "This model cannot measure familiarity, which needs a text or vector column that it "
            "uses, and tuning by this release on at least 20 different rows.",
            "Fit NaiveBayesCV to such rows, or call retune.",
            "Train on such rows, without --plain.",
        )
    return model.plan.familiarity


def index_of(label: Label, classes: Sequence[Label]) -> int:
    """Find a class that a user named, by value or as it is printed."""
    for name_of in (key_of, str):
        names = [name_of(each) for each in classes]
        if name_of(label) in names:
            return names.index(name_of(label))
    raise InputError(f"The model has no class {quoted(label)}.", f"Choose from {listing(classes)}.")


def _check_probability(name: str, value: Any) -> None:
    check_number(name, value)
    if value > 1:
        raise InputError(f"{name} is {value}.", "Give a number from 0 to 1, such as 0.8 for 80%.")


def _thresholds(threshold: Any, classes: Sequence[Label]) -> dict[int, float]:
    if not hasattr(threshold, "items"):
        raise InputError(
            f"threshold is {quoted(threshold)}, which names no class.",
            f"Give {{class: probability}}, such as {{{quoted(classes[-1])}: 0.3}}.",
        )
    thresholds = {}
    for label, probability in threshold.items():
        _check_probability(f"The threshold for {quoted(label)}", probability)
        thresholds[index_of(label, classes)] = float(probability)
    return thresholds


def _cost_matrix(costs: Any, classes: Sequence[Label]) -> Floats:
    indices = {key_of(label): c for c, label in enumerate(classes)}

    def index(label: Label) -> int:
        return indices[key_of(label)] if key_of(label) in indices else index_of(label, classes)

    matrix = 1 - np.eye(len(classes))
    for true, row in _costs_by_class(costs, classes).items():
        if not hasattr(row, "items"):
            raise InputError(
                f"costs[{quoted(true)}] is {quoted(row)}.", "Give {true: {predicted: cost}}."
            )
        for predicted, cost in row.items():
            name = f"The cost of predicting {quoted(predicted)} for {quoted(true)}"
            check_number(name, cost, -math.inf)
            matrix[index(true), index(predicted)] = cost
    return matrix


def _costs_by_class(costs: Any, classes: Sequence[Label]) -> Mapping[Label, Any]:
    """Read a dict, a pandas frame or a matrix as {true: {predicted: cost}}."""
    if isinstance(costs, Mapping):
        return costs
    if hasattr(costs, "iterrows"):
        return dict(costs.iterrows())
    n, square = len(classes), np.asarray(costs, dtype=object)
    if square.shape != (n, n):
        raise InputError(
            f"costs is neither a dict nor a {n} × {n} matrix.",
            f"Give {{true: {{predicted: cost}}}}, or rows and columns for {listing(classes)}.",
        )
    return {
        true: dict(zip(classes, row, strict=True))
        for true, row in zip(classes, square, strict=True)
    }
