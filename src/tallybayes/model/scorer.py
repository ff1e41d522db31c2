"""The one scoring path: a row's score in a class is its log prior plus one term per column."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Floats
from tallybayes.data.frames import Name
from tallybayes.data.labels import by_class
from tallybayes.kernel import loops
from tallybayes.kinds.base import Key, Scoring, Terms
from tallybayes.kinds.quantities import numbers_in
from tallybayes.kinds.registry import Parts, definition_of
from tallybayes.model.remarks import Remarks
from tallybayes.model.settings import Settings
from tallybayes.model.tally import Tally
from tallybayes.terms import Lookup, Shape, Tokens

_BLOCK_ROWS = 4096


class Scorer:
    """Log tables read from a tally under some settings, each built when first needed.

    `head_start` is added to the bias of each class, for those that are known by their descriptions.
    """

    def __init__(self, tally: Tally, settings: Settings, head_start: Floats | None = None) -> None:
        self._head_start = head_start
        self.tally = tally
        self.settings = settings
        self._terms: dict[Key, Terms] = {}
        self._scorings: dict[Key, Scoring] = {}

    @cached_property
    def parts(self) -> Parts:
        return self.settings.parts

    def after_counting(self) -> "Scorer":
        """A scorer for the same tally, once that has counted more rows in place."""
        scorer = Scorer(self.tally, self.settings)
        scorer.parts, scorer._scorings = self.parts, self._scorings
        return scorer

    def terms(self, key: Key) -> Terms:
        """The fitted term of a column, a view or a pair."""
        if key not in self._terms:
            terms = definition_of(self.parts[key]).terms
            self._terms[key] = terms(self.tally.parts[key], self.scoring(key))
        return self._terms[key]

    def describe(self, key: Key) -> Shape:
        """The shape of that term, for everything that shows or exports it."""
        shape = self.terms(key).describe()
        for name, limits in self._limits(key).items():
            assert isinstance(shape, Lookup)
            shape = shape.within(name, *limits)
        return shape

    @cached_property
    def _ranges(self) -> dict[Name, tuple[float, float]]:
        """The range that was learnt, in each column that takes a value beyond it as unseen."""
        kinds: Mapping[Name, Any] = self.settings.kinds
        ranges = {}
        for name in (name for name in kinds if not kinds[name].extrapolates):
            least, most = self.tally.of(name).extent
            if math.isfinite(most):
                ranges[name] = least if kinds[name].beyond == "both_unseen" else -math.inf, most
        return ranges

    def _limits(self, key: Key) -> dict[Name, tuple[float, float]]:
        """A view has none: a later date still has its weekday and its season."""
        return {n: self._ranges[n] for n in key.columns if n in self._ranges and not key.view}

    def rows_beyond(self, key: Key, batch: Batch) -> Array | None:
        """Which rows lie beyond all that this term has learnt, if it skips those and any do."""
        masks = []
        for name, (least, most) in self._limits(key).items():
            values = numbers_in(batch, name, None)[0]
            masks.append((values < least) | (values > most))
        return np.logical_or.reduce(masks) if any(mask.any() for mask in masks) else None

    def describe_column(self, name: Name) -> Shape:
        return self.describe(Key.of(name))

    def scoring(self, key: Key) -> Scoring:
        if key not in self._scorings:
            rows = self.tally.class_counts
            self._scorings[key] = self.settings.scoring(key, self.parts[key], rows)
        return self._scorings[key]

    def weight(self, key: Key) -> float:
        return self.scoring(key).weight

    @property
    def prior_counts(self) -> Floats:
        """What the classes' priors are proportional to."""
        priors, rows = self.settings.priors, self.tally.class_counts
        if priors == "rows":
            return rows
        if priors == "uniform":
            return np.ones(len(rows))
        if isinstance(priors, str):
            shares = np.zeros(len(rows))
            for shape in map(self.describe_column, self.settings.reading("text")):
                assert isinstance(shape, Tokens)
                shares += shape.totals
        else:
            shares = np.array(by_class(priors, self.tally.classes), np.float64)
        return shares if shares.any() else rows

    @property
    def bias(self) -> Floats:
        given = np.array([b or 0.0 for b in by_class(self.settings.class_bias, self.tally.classes)])
        return given if self._head_start is None else given + self._head_start

    @cached_property
    def start(self) -> Floats:
        """Each class's score before any column: its log prior plus its bias."""
        counts = self.prior_counts.tolist()
        total = math.fsum(counts)
        logs = np.array([math.log(n / total) if n / total else -math.inf for n in counts])
        has_bias = self.settings.class_bias or self._head_start is not None
        return logs + self.bias if has_bias else logs

    def joint(self, batch: Batch, scores: Floats) -> Remarks:
        """Fill scores (rows × classes) with log P(class) + Σ log P(value | class).

        That sum is the naive assumption: within a class, the columns are independent.
        """
        remarks = Remarks()
        # Broadcasting one short row takes several times as long as copying blocks of them.
        block = self.start[None].repeat(min(len(scores), _BLOCK_ROWS), axis=0)
        for first in range(0, len(scores), _BLOCK_ROWS):
            scores[first : first + _BLOCK_ROWS] = block[: len(scores) - first]
        for key in self.parts:
            remarks.skip(key.column, self.add_term(key, scores, batch))
        return remarks

    def add_term(self, key: Key, scores: Floats, batch: Batch) -> list[str]:
        """Add one term to each row's scores, and name any unseen values that it skipped."""
        if not self.weight(key):  # The batch need not have its columns.
            return []
        found = self.unknown_rows(key, batch), self.rows_beyond(key, batch)
        masks = [mask for mask in found if mask is not None]
        if not masks:
            return self.terms(key).add_to(scores, batch)
        skipped = np.logical_or.reduce(masks)
        before = scores[skipped]
        unseen = self.terms(key).add_to(scores, batch)
        scores[skipped] = before
        return unseen

    def unknown_rows(self, key: Key, batch: Batch) -> Array | None:
        """Which rows leave out a column of this term, if it would otherwise count as blank."""
        if not (self.settings.missing_is_value and self.settings.absent_is_unknown):
            return None
        masks = [batch.columns[column].absent() for column in key.columns]
        found = [mask for mask in masks if mask is not None]
        return np.logical_or.reduce(found) if found else None

    def fall_back_to_prior(self, scores: Floats, remarks: Remarks) -> None:
        """Give the prior to rows that are impossible in every class."""
        if scores.min(initial=0) == -np.inf:
            impossible = np.isneginf(scores).all(axis=1)
            scores[impossible] = self.start
            remarks.impossible += int(impossible.sum())

    def probabilities(self, batch: Batch, scores: Floats) -> Remarks:
        """Fill scores with P(class | row), by Bayes' rule (`formulas.bayes_rule_from_logs`)."""
        remarks = self.joint(batch, scores)
        self.fall_back_to_prior(scores, remarks)
        loops.softmax(scores)
        return remarks

    def log_probabilities(self, batch: Batch, scores: Floats) -> Remarks:
        """Bayes' rule without leaving logarithms, so that nothing underflows."""
        remarks = self.joint(batch, scores)
        self.fall_back_to_prior(scores, remarks)
        scores -= scores.max(axis=1, keepdims=True)
        scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
        return remarks
