"""The weights of a growing list of terms, and the class biases, fitted together."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.kinds.leave_one_out import HeldOut, Margins, TermWeights
from tallybayes.threads import map_in_threads
from tallybayes.training.competitors import Competitors, Design, Shard
from tallybayes.training.weights import Penalty, fit_weights, z_scores

Item = TypeVar("Item")

FIXED = 1e12  # A penalty that holds a weight at its centre.
_BIAS_PENALTY = 2.0
_MOST_BIASES = 100


@dataclass
class Weight:
    """One weight to fit, for a `term`, with a `penalty` for straying from `centre`.

    Each of the `parts` that the term stands for gets the fitted `value` times its own factor.
    Penalties are in rows' worth of curvature.
    """

    term: Margins
    parts: dict[Any, float]
    centre: float
    penalty: float
    value: float


class Regression:
    """Fits `weights`, and a `bias` for each of the `biased` classes, to the `held` rows.

    `expected` lists the terms that are to come, each with a guess at its weight.
    """

    def __init__(
        self, held: HeldOut, expected: Sequence[tuple[Margins, float]], n_biases: int = _MOST_BIASES
    ) -> None:
        self.held = held
        self.weights: list[Weight] = []
        sizes = np.bincount(held.classes, held.weights, held.n_classes)
        largest = np.sort(np.argsort(-sizes, kind="stable")[:n_biases])
        self.biased: list[int] = largest[sizes[largest] > 0].tolist()
        self.bias = np.zeros(len(self.biased))
        self.competitors = self._draw(expected)

    def _draw(self, terms: Sequence[tuple[Margins, float]]) -> Competitors:
        """Find the competitors that matter when the terms have these weights."""
        start = self.held.log_priors.astype(np.float32)
        start[self.biased] += self.bias

        def scores_of(run: slice) -> Array:
            scores = np.tile(start, (run.stop - run.start, 1))
            for term, value in terms:
                scores += np.float32(value) * term.table.take(term.rows[run], axis=0)
            return scores

        return Competitors(self.held, scores_of)

    def _design(self) -> Design:
        return self.competitors.design([weight.term for weight in self.weights], self.biased)

    def _penalty(self) -> Penalty:
        n_biases = len(self.bias)
        centres = [weight.centre for weight in self.weights] + [0.0] * n_biases
        strengths = [weight.penalty for weight in self.weights] + [_BIAS_PENALTY] * n_biases
        return Penalty(np.array(centres), np.array(strengths))

    def fit(self) -> None:
        if self.competitors.sampled:
            self.competitors = self._draw([(w.term, w.value) for w in self.weights if w.value])
        start = np.append([weight.value for weight in self.weights], self.bias)
        self._fit = fit_weights(
            self.competitors, self._design(), self._penalty(), start, n_signed=len(self.bias)
        )
        values, self.bias = np.split(self._fit.weights, [len(self.weights)])
        for weight, value in zip(self.weights, values.tolist(), strict=True):
            weight.value = max(value, 0.0)

    def z_scores(self, terms: Mapping[Item, Margins]) -> dict[Item, float]:
        """How surely each further term would lower the loss of the latest fit."""
        scores = z_scores(self.competitors, self._fit, list(terms.values())).tolist()
        return dict(zip(terms, scores, strict=True))

    def frozen(self) -> "Regression":
        """A regression that starts from this one's scores, and can only add terms to them."""
        scores = np.zeros((len(self.held), self.held.n_classes))
        scores[:, self.biased] = self.bias
        for weight in self.weights:
            scores += weight.value * weight.term.dense()
        settled = Margins.of(scores, self.held.classes)
        regression = Regression(self.held, [(settled, 1.0)], n_biases=0)
        regression.weights = [Weight(settled, {}, centre=1, penalty=FIXED, value=1)]
        return regression

    def values(self) -> dict[Any, float]:
        """The fitted weight of every part."""
        return {
            part: weight.value * factor
            for weight in self.weights
            for part, factor in weight.parts.items()
        }


def identical(terms: Mapping[Item, Margins], jobs: int) -> dict[Item, list[Item]]:
    """Group the terms that say the same of every row, under the key of the first."""
    groups: dict[bytes, list[Item]] = {}
    for key, digest in zip(terms, map_in_threads(_digest, list(terms.values()), jobs), strict=True):
        groups.setdefault(digest, []).append(key)
    return {keys[0]: keys for keys in groups.values()}


def _digest(term: Margins) -> bytes:
    mixed: Floats = term.table @ np.sqrt(np.arange(2, term.table.shape[1] + 2))
    return hashlib.sha256((np.round(mixed, 4) + 0.0).take(term.rows).data).digest()


def shared_among(parts: Sequence[Item], weight: float = 1.0) -> dict[Item, float]:
    """Split a weight among identical terms, so that copying a column changes no prediction."""
    return dict.fromkeys(parts, weight / len(parts))


def fit_terms(
    held: HeldOut, terms: Sequence[Array], centres: Floats, strengths: Floats, start: Floats
) -> TermWeights:
    """Weigh one column's terms on their own, so that its kind can choose its options."""
    rows = np.arange(len(held), dtype=np.int32)
    competitors = Competitors(held, lambda run: _weighted_scores(held, terms, start, run))
    design = competitors.design([Margins(term, rows) for term in terms])
    fit = fit_weights(competitors, design, Penalty(centres, strengths), start)
    weights = fit.weights.clip(0)

    # Fits that sampled different competitors can be compared only by the loss over them all.
    def losses_of(shard: Shard) -> Array:
        scores = _weighted_scores(held, terms, weights, shard.run)
        scores -= scores.max(axis=1, keepdims=True)
        own = scores[np.arange(len(scores)), held.classes[shard.run]]
        return np.asarray(np.log(np.exp(scores).sum(axis=1)) - own)

    losses = np.concatenate(competitors.map(losses_of))
    return TermWeights(weights, float(np.average(losses, weights=held.weights)))


def _weighted_scores(held: HeldOut, terms: Sequence[Array], weights: Floats, run: slice) -> Array:
    scores = np.tile(held.log_priors.astype(np.float32), (run.stop - run.start, 1))
    for term, weight in zip(terms, weights.tolist(), strict=True):
        if weight:
            scores += weight * term[run]
    return scores
