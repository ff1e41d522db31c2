"""Choosing m and missing, which all columns share. Each trial gets its own best temperature."""

import dataclasses
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.kinds.base import Key
from tallybayes.kinds.estimates import USUAL_M
from tallybayes.kinds.leave_one_out import HeldOut, Margins
from tallybayes.model.settings import Settings
from tallybayes.training.competitors import Competitors, Shard
from tallybayes.training.weights import Penalty, fit_weights

TEXT_PENALTY = 0.1
_TEMPERATURE_PENALTY = 0.5


class _Gain(NamedTuple):
    """By how much a change must lower the loss: a share of it, and an amount of its sum."""

    share: float
    amount: float


_LARGER_M = _Gain(1e-4, 0.5)
_SMALLER_M = _Gain(1e-4, 1.0)
# Below 1, m makes a value seen once nearly decisive.
_M_BELOW_ONE = _Gain(0.02, 1.0)
_MISSING_AS_VALUE = _Gain(0.0, 2.0)

# The steps of m, in observations.
_UP = [(m, _LARGER_M) for m in (10, 30, 100, 300)]
_DOWN = [(1, _SMALLER_M), (0.3, _M_BELOW_ONE), (0.1, _M_BELOW_ONE)]


class SmoothingTrial(NamedTuple):
    """Some settings, the columns' terms under them, and the mean loss at the best `scales`.

    The first scale is the temperature, which all those columns share. Each text has another.
    """

    settings: Settings
    terms: dict[Key, Margins]
    scales: Floats
    loss: float


def starting_settings(settings: Settings, free: Collection[str], unit: float) -> Settings:
    start: dict[str, Any] = {"m": USUAL_M * unit, "p": "classes", "missing": "value"}
    return dataclasses.replace(settings, column_weights={}, **{name: start[name] for name in free})


class SmoothingSearch:
    """`terms_under` gives the columns' terms for some settings. `texts` are the texts' terms."""

    def __init__(
        self,
        competitors: Competitors,
        terms_under: Callable[[Settings], dict[Key, Margins]],
        texts: list[Margins],
        held: HeldOut,
    ) -> None:
        self._competitors, self._terms_under = competitors, terms_under
        self._texts, self._unit = competitors.design(texts), held.unit
        strengths = np.array([_TEMPERATURE_PENALTY] + [TEXT_PENALTY] * len(texts))
        self._penalty = Penalty(np.ones(len(strengths)), strengths)

    def trial(self, settings: Settings, terms: dict[Key, Margins], start: Floats) -> SmoothingTrial:
        def with_summed_terms(shard: Shard, texts: Array) -> Array:
            summed = np.zeros(len(shard), np.float32)
            for matrix in shard.designs(list(terms.values())):
                summed += matrix.sum(axis=0)
            return np.vstack([summed, texts])

        design = self._competitors.map(with_summed_terms, self._texts)
        fit = fit_weights(self._competitors, design, self._penalty, start)
        return SmoothingTrial(settings, terms, fit.weights, fit.loss)

    def improve(self, start: SmoothingTrial, free: Collection[str]) -> SmoothingTrial:
        """Change each of the `free` settings for as long as that lowers the loss enough."""
        best = self._walk_m(start) if "m" in free else start
        if "missing" in free:
            skipping = self._changed(best, missing="ignore")
            if not self._beats(best, skipping, _MISSING_AS_VALUE):
                best = skipping
        return best

    def _walk_m(self, start: SmoothingTrial) -> SmoothingTrial:
        """Go up from the usual m or, if the first step does not help, down."""
        best = start
        for steps in (_UP, _DOWN):
            for m, gain in steps:
                tried = self._changed(best, m=float(f"{m * self._unit:.3g}"))
                if not self._beats(tried, best, gain):
                    break
                best = tried
            if best is not start:
                break
        return best

    def _changed(self, trial: SmoothingTrial, **changes: Any) -> SmoothingTrial:
        settings = dataclasses.replace(trial.settings, **changes)
        return self.trial(settings, self._terms_under(settings), trial.scales)

    def _beats(self, tried: SmoothingTrial, best: SmoothingTrial, gain: _Gain) -> bool:
        least = max(gain.share * best.loss, gain.amount / self._competitors.total_weight)
        return best.loss - tried.loss > least
