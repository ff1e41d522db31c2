"""From leave-one-out terms to settings: smoothing, weights, views, pairs, and lastly dates."""

import dataclasses
import math
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Ids
from tallybayes.data.frames import Name
from tallybayes.kinds.base import Key
from tallybayes.kinds.estimates import rounded
from tallybayes.kinds.leave_one_out import Margins
from tallybayes.kinds.pairs.candidates import PairCandidates
from tallybayes.kinds.pairs.options import Pair
from tallybayes.model.settings import Settings
from tallybayes.training.held_out import HeldOutTerms
from tallybayes.training.pairs import choose_pairs, pair_weight, threshold
from tallybayes.training.regression import Regression, Weight, identical, shared_among
from tallybayes.training.smoothing_search import TEXT_PENALTY, SmoothingSearch, starting_settings
from tallybayes.training.weights import unit_of

_COLUMN_PENALTY = 5.0  # For straying from the temperature or, for a date, from zero.
_ROWS_A_COLUMN = 5
_MOST_COLUMNS = 200  # Beyond these, the least telling share one weight.
_LEAST_VIEW_SCORE = 2.5  # Each view is one more line for a reader, so it needs clear evidence.


class Tuner:
    """Fits settings to leave-one-out terms. `free` names those of m, p and missing to choose."""

    def __init__(self, left_out: HeldOutTerms, free: Collection[str]) -> None:
        self._left_out, self.held = left_out, left_out.held
        self._free = set(free) if left_out.others or left_out.dates else set()
        # A user's own p may leave missing values no share.
        if not left_out.has_missing or left_out.settings.given_p:
            self._free.discard("missing")
        self._start = starting_settings(left_out.settings, self._free, self.held.unit)
        self._texts = self._terms(left_out.texts, self._start)
        self._with_dates: Regression | None = None
        self._fit_columns()

    def _terms(self, keys: Iterable[Key], settings: Settings) -> dict[Key, Margins]:
        return self._left_out.each(keys, lambda key: self._left_out.margins(key, settings))

    def _fit_columns(self) -> None:
        """Choose the smoothing, and fit a weight for each column, view and given pair."""
        terms = self._terms(self._left_out.others, self._start)
        alike = identical(terms, self.held.jobs)
        terms = {key: terms[key] for key in alike}
        texts = self._text_weights()
        # Many columns are seldom independent, so they start at less than full weight.
        guess = min(1.0, 2 / math.sqrt(len(terms) or 1))
        expected = [(text.term, 1.0) for text in texts] + [(t, guess) for t in terms.values()]
        regression = self._regression = Regression(self.held, expected)

        search = SmoothingSearch(
            regression.competitors,
            lambda settings: self._terms(alike, settings),
            [text.term for text in texts],
            self.held,
        )
        first = search.trial(self._start, terms, np.array([guess] + [1.0] * len(texts)))
        self._settings, terms, scales, _ = search.improve(first, self._free)
        temperature, *text_scales = scales.tolist()
        for text, scale in zip(texts, text_scales, strict=True):
            text.centre = text.value = scale

        # The most telling column has the most negative margins.
        sums = regression.competitors.summed_margins(list(terms.values()))
        by_key = dict(zip(terms, sums, strict=True))
        alike = {key: alike[key] for key in sorted(terms, key=by_key.__getitem__)}
        self._ranked = [key for keys in alike.values() for key in keys]
        regression.weights = texts + self._column_weights(terms, alike, temperature)
        regression.weights += self._given_pairs(of_dates=False)
        regression.fit()
        if regression.competitors.sampled:  # They were drawn for weights that have since moved.
            regression.fit()

    def _has_date(self, columns: Iterable[Name]) -> bool:
        return any(Key.of(name) in self._left_out.dates for name in columns)

    def _given_pairs(self, of_dates: bool) -> list[Weight]:
        pairs = [p for p in self._settings.pairs if self._has_date(p.key.columns) == of_dates]
        return [pair_weight(p, self._left_out.pair_margins(p, self._settings)) for p in pairs]

    def _fit_dates(self) -> Regression:
        """Settle the other terms, and then add those of dates, which a later row will lack."""
        if self._with_dates is None:
            self._with_dates = self._regression
            if self._left_out.dates:
                regression = self._with_dates = self._regression.frozen()
                terms = self._terms(self._left_out.dates, self._settings)
                for first, keys in identical(terms, self.held.jobs).items():
                    regression.weights.append(
                        Weight(terms[first], shared_among(keys), 0, _COLUMN_PENALTY, 0)
                    )
                regression.weights += self._given_pairs(of_dates=True)
                regression.fit()
        return self._with_dates

    def _text_weights(self) -> list[Weight]:
        """A text sums many words, so its scale is its own and it shares no temperature."""
        weights = []
        for first, keys in identical(self._texts, self.held.jobs).items():
            unit = unit_of(self._texts[first].table)
            term = self._texts[first].times(unit)
            weights.append(Weight(term, shared_among(keys, unit), 1, TEXT_PENALTY, 1))
        return weights

    def _column_weights(
        self, terms: dict[Key, Margins], alike: dict[Key, list[Key]], temperature: float
    ) -> list[Weight]:
        """Start each of the ranked `alike` at the temperature."""
        weights = []
        # With few rows for each column, the weights that stray would mostly be fitting chance.
        penalty = _COLUMN_PENALTY * max(1, _ROWS_A_COLUMN * len(alike) / len(self.held))

        def add(term: Margins, parts: dict[Any, float]) -> None:
            weights.append(Weight(term, parts, temperature, penalty, temperature))

        leading, rest = list(alike)[:_MOST_COLUMNS], list(alike)[_MOST_COLUMNS:]
        for first in leading:
            add(terms[first], shared_among(alike[first]))
        if rest:
            summed = np.zeros((len(self.held), self.held.n_classes))
            parts: dict[Any, float] = {}
            for first in rest:
                summed += terms[first].dense()
                parts |= shared_among(alike[first])
            add(Margins.of(summed, self.held.classes), parts)
        return weights

    @property
    def _leading(self) -> list[Key]:
        """The columns that may have views and pairs, the most telling first."""
        return self._left_out.dates + [key for key in self._ranked[:_MOST_COLUMNS] if key.is_own]

    def choose_views(self, sample: Batch, classes: Ids) -> None:
        """Admit the views that pass a score test, and start again with them among the columns."""
        views = self._left_out.count_views(self._leading, sample, classes)
        scores = self._regression.z_scores(self._terms(views, self._start))
        least = max(threshold(len(views)), _LEAST_VIEW_SCORE)
        if admitted := [view for view in views if scores[view] > least]:
            self._left_out.others += admitted
            self._fit_columns()

    def choose_pairs(self, sample: Batch, classes: Ids, most: int) -> None:
        if not most:
            return
        settings, class_counts = self._settings, self._left_out.tally.class_counts
        candidates = PairCandidates(
            [key.column for key in self._leading],
            settings.kinds,
            lambda pair: settings.scoring(pair.key, pair, class_counts),
            sample,
            classes,
            self.held,
        )
        dated = [columns for columns in candidates.combinations if self._has_date(columns)]
        undated = [columns for columns in candidates.combinations if not self._has_date(columns)]
        most -= choose_pairs(self._regression, candidates, undated, most)
        choose_pairs(self._fit_dates(), candidates, dated, most)

    def finish(self) -> Settings:
        """Give the settings, rounded to figures that a person can read."""
        regression, left_out = self._regression, self._left_out
        values = self._fit_dates().values() | regression.values()
        kinds, weights = dict(self._settings.kinds), {}
        for name in self._settings.scored:
            key = Key.of(name)
            weights[name], kinds[name] = rounded(values[key]), left_out.columns[key].kind
        for view in left_out.views:
            option = {str(view.view): rounded(values[view])}
            kinds[view.column] = dataclasses.replace(kinds[view.column], **option)
        pairs = [
            dataclasses.replace(pair, weight=rounded(value))
            for pair, value in values.items()
            if isinstance(pair, Pair)
        ]
        biases = zip(regression.biased, regression.bias.tolist(), strict=True)
        return dataclasses.replace(
            self._settings,
            kinds=kinds,
            column_weights=weights,
            class_bias={left_out.tally.classes[c]: round(bias, 4) + 0.0 for c, bias in biases},
            pairs=tuple(sorted(pairs, key=lambda pair: -pair.weight)),
        )
