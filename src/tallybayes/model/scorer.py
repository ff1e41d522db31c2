"""The one scoring path: a row's score in a class is its log prior plus one term per column."""

import math
from functools import cached_property

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Floats
from tallybayes.data.frames import Name
from tallybayes.data.labels import by_class
from tallybayes.kernel import loops
from tallybayes.kinds.base import Scoring, Terms
from tallybayes.kinds.registry import definition_of
from tallybayes.model.remarks import Remarks
from tallybayes.model.settings import Settings
from tallybayes.model.tally import Parts, Tally, columns_of
from tallybayes.terms import Shape, Tokens


class Scorer:
    """Log tables read from a tally under some settings, each built when first needed."""

    def __init__(self, tally: Tally, settings: Settings) -> None:
        self.tally = tally
        self.settings = settings
        self._terms: dict[Name, Terms] = {}
        self._weights: dict[Name, float] = {}

    @cached_property
    def plan(self) -> Parts:
        return self.settings.plan

    def terms(self, name: Name) -> Terms:
        """The terms of a column, or of a pair by its key in the plan."""
        if name not in self._terms:
            terms = definition_of(self.plan[name]).terms
            self._terms[name] = terms(self.tally.parts[name], self.scoring(name))
        return self._terms[name]

    def describe(self, name: Name) -> Shape:
        """The shape of that term, for everything that shows or exports it."""
        return self.terms(name).describe()

    def scoring(self, name: Name) -> Scoring:
        return self.settings.scoring(name, self.plan[name], self.tally.class_counts)

    def weight(self, name: Name) -> float:
        if name not in self._weights:
            self._weights[name] = self.scoring(name).weight
        return self._weights[name]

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
            for shape in map(self.describe, self.settings.reading("text")):
                assert isinstance(shape, Tokens)
                shares += shape.totals
        else:
            shares = np.array(by_class(priors, self.tally.classes), np.float64)
        return shares if shares.any() else rows

    @property
    def bias(self) -> Floats:
        return np.array([b or 0.0 for b in by_class(self.settings.class_bias, self.tally.classes)])

    @cached_property
    def start(self) -> Floats:
        """Each class's score before any column: its log prior plus its bias."""
        counts = self.prior_counts.tolist()
        total = math.fsum(counts)
        logs = np.array([math.log(n / total) if n / total else -math.inf for n in counts])
        return logs + self.bias if self.settings.class_bias else logs

    def joint(self, batch: Batch, scores: Floats) -> Remarks:
        """Fill scores (rows × classes) with log P(class) + Σ log P(value | class).

        That sum is the naive assumption: within a class, the columns are independent.
        """
        remarks = Remarks()
        # Broadcasting a short row takes twice as long.
        scores[:] = self.start[None].repeat(len(scores), axis=0)
        for name in self.plan:
            remarks.skip(name, self.add_term(name, scores, batch))
        return remarks

    def add_term(self, name: Name, scores: Floats, batch: Batch) -> list[str]:
        """Add one term to each row's scores, and name any unseen values that it skipped."""
        if not self.weight(name):  # The batch need not have its columns.
            return []
        unknown = self.unknown_rows(name, batch)
        if unknown is None:
            return self.terms(name).add_to(scores, batch)
        before = scores[unknown]
        unseen = self.terms(name).add_to(scores, batch)
        scores[unknown] = before
        return unseen

    def unknown_rows(self, name: Name, batch: Batch) -> Array | None:
        """Which rows leave out a column of this term, if it would otherwise count as blank."""
        if not (self.settings.missing_is_value and self.settings.absent_is_unknown):
            return None
        masks = [batch.columns[column].absent() for column in columns_of(name)]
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
