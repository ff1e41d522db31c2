"""Scoring one or more models on labelled rows, beside a baseline that ignores the columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array
from tallybayes.data.examples import Examples
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label, indices_in, labels_of, union
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.evaluation.calibration import judge
from tallybayes.evaluation.dispersion import Dispersion
from tallybayes.evaluation.fold_scores import WithinFolds
from tallybayes.evaluation.interval import SampleSize, wilson_interval
from tallybayes.evaluation.metrics import MetricTotals
from tallybayes.evaluation.result import Evaluation
from tallybayes.evaluation.segments import SegmentTotals
from tallybayes.evaluation.thresholds import coverage_table, gains_curve, threshold_table
from tallybayes.inspection.odds import default_class
from tallybayes.model import Model
from tallybayes.model.decisions import Policy, index_of
from tallybayes.model.remarks import Remarks
from tallybayes.notes import Notes
from tallybayes.training.groups import GroupedSample, Groups
from tallybayes.training.splits import RowValues

_SCORES_AT_ONCE = 2**19


@dataclass(frozen=True)
class EvaluationOptions:
    """What is asked beyond the usual scores, as `evaluate` takes it."""

    positive: Label = None
    costs: Any = None
    threshold: Any = None
    by: RowValues | None = None

    @classmethod
    def parse(
        cls, examples: Examples, positive: Label, costs: Any, threshold: Any, by: Any
    ) -> "EvaluationOptions":
        values = None if by is None else RowValues.parse("by", by, examples)
        return cls(positive, costs, threshold, values)

    @property
    def columns(self) -> list[Name]:
        """The columns that must be read for it, whether or not the model needs them."""
        return [] if self.by is None else self.by.columns


def groups_of_related_rows(grouped: GroupedSample) -> Groups | None:
    """The groups, unless each is just one row whose weight is no count of rows."""
    alone = grouped.n_groups == grouped.sample.times.sum()
    return None if alone and not grouped.joins_rows else grouped.groups


class EvaluationTotals:
    """Running totals for an `Evaluation`."""

    def __init__(self, classes: Sequence[Label], options: EvaluationOptions, notes: Notes) -> None:
        self.overall = MetricTotals(classes)
        # A baseline ranks no rows. Pooled folds would rank them by their slightly unequal shares.
        self._baseline = MetricTotals(classes, ranked=False)
        self.remarks = Remarks(notes)
        self._notes = notes
        self._sample_size = SampleSize()
        self._dispersion = Dispersion()
        self._within = WithinFolds()
        self._n_classes, self._undecided = len(classes), 0.0
        self._policy = Policy.parse(classes, options.costs, threshold=options.threshold)
        self._positive: int | None = None
        if options.positive is not None:
            self._positive = index_of(options.positive, classes)
        elif len(self._policy.thresholds) == 1:
            (self._positive,) = self._policy.thresholds
        self._segments = None
        if options.by is not None:
            either = [0, 1] if len(classes) == 2 else []
            candidates = either if self._positive is None else [self._positive]
            self._segments = SegmentTotals(options.by, candidates)

    def test(
        self, model: Model, batches: Iterable[Batch], groups: Groups | None, fold: int | None = None
    ) -> None:
        """Score all of one model's test rows, which are not independent within `groups`."""
        # A model that is tested alone has all the totals to itself.
        own = self.overall if fold is None else MetricTotals(self.overall.classes)
        for batch in batches:
            for piece in batch.split(max(64, _SCORES_AT_ONCE // len(self.overall.classes))):
                self._add(model, piece, groups.of(piece) if groups else None, own)
        if own.rows:
            self._within.add(fold or 0, own, set(own.indices_of(model.classes).tolist()))
        if self._segments:
            self._segments.end_model()

    def _add(self, model: Model, batch: Batch, groups: Array | None, own: MetricTotals) -> None:
        labels, codes = labels_of(batch)
        truth, weights = self.overall.indices_of(labels)[codes], batch.row_weights()
        known = self.overall.indices_of(model.classes)
        scores = np.empty((len(batch), len(known)))
        self.remarks.add(model.scorer.probabilities(batch, scores))
        probabilities = np.zeros((len(batch), len(self.overall.classes)))
        probabilities[:, known] = scores
        chosen, decided = self._policy.choose(probabilities[:, : self._n_classes])
        chosen = np.where(decided, chosen, -1)
        self._undecided += float(weights @ ~decided)

        self.overall.add(probabilities, truth, weights, chosen)
        if own is not self.overall:
            own.add(probabilities, truth, weights, chosen)
        self._sample_size.add(chosen == truth, weights, groups)
        self._dispersion.add(probabilities, truth, weights, groups)
        if self._segments:
            self._segments.add(batch, probabilities, truth, chosen)

        self._baseline.indices_of(labels)
        probabilities[:, known] = model.tally.class_counts / model.tally.class_counts.sum()
        self._baseline.add(probabilities, truth, weights)

    def result(self, held_out: bool | None, split: str | None = None) -> Evaluation:
        """Read the totals. `split` names the folds, if there were any."""
        if not self.overall.rows:
            raise InputError(
                "There are no rows to score: the data is empty, or every weight is zero.",
                "Give at least one labelled row of positive weight.",
            )
        # The classes that a model lacked were appended as they came.
        classes = union([], self.overall.classes)
        ours, baseline = self.overall.metrics(classes), self._baseline.metrics(classes)
        if (auc := self._auc()) is not None:
            ours, baseline = replace(ours, auc=auc), replace(baseline, auc=0.5)
        calibration = judge(self.overall, self._dispersion, classes)
        positive = self._positive_class()
        unlearnt = set(np.flatnonzero(self.overall.support).tolist()) - self._within.learnt
        fold_scores = self._within.table() if split else None
        result = Evaluation(
            **vars(ours),
            baseline=baseline,
            folds=len(fold_scores) if fold_scores else None,
            held_out=held_out,
            split=split,
            fold_scores=fold_scores,
            unlearnt=union([], [self.overall.classes[c] for c in unlearnt]),
            decided_by=self._decided_by(),
            accuracy_interval=wilson_interval(ours.accuracy, self._sample_size.effective()),
            calibrated=calibration.calibrated,
            calibration=calibration,
            coverage=coverage_table(self.overall.confidence_curve()),
            segments=self._segments.table(positive, self._dispersion) if self._segments else None,
        )
        if positive is not None:
            result = self._with_thresholds(result, positive)
        return self._with_costs(result)

    def _auc(self) -> float | None:
        # Where no fold holds both sides, as in leave-one-out, the pooled rows are all there is.
        areas = [self._within.auc.get(c, self.overall.curve(c).auc()) for c in self._within.learnt]
        known = [area for area in areas if area is not None]
        return float(np.mean(known)) if known else None

    def _decided_by(self) -> str:
        given = {"threshold": self._policy.thresholds, "costs": self._policy.costs is not None}
        return " and ".join(name for name, rule in given.items() if rule) or "probability"

    def _positive_class(self) -> int | None:
        """The index of the class that was named, or else of the rarer of two."""
        classes = self.overall.classes
        if self._positive is not None or len(classes) != 2:
            return self._positive
        order = indices_in(classes, union([], classes))
        return int(order[default_class(self.overall.support[order])])

    def _with_thresholds(self, result: Evaluation, c: int) -> Evaluation:
        positive = result.classes[index_of(self.overall.classes[c], result.classes)]
        if not self.overall.support[c]:
            if self._positive is not None:
                self._notes.add(
                    f"No row is of the class {quoted(positive)}, so there are no thresholds."
                )
            return replace(result, positive=positive)
        curve, within = self.overall.curve(c), self._within
        prevalence = within.prevalence.get(c, float(curve.precision[-1]))
        return replace(
            result,
            positive=positive,
            average_precision=within.average_precision.get(c, curve.average_precision()),
            thresholds=threshold_table(curve),
            gains=gains_curve(curve),
            baseline=replace(result.baseline, average_precision=prevalence),
        )

    def _with_costs(self, result: Evaluation) -> Evaluation:
        if self._policy.costs is None:
            return result
        # A row costs 1 if it got no answer, or if the model lacks its class.
        lacking = len(self.overall.classes) - self._n_classes
        costs = np.pad(self._policy.costs, [(0, lacking), (0, 0)], constant_values=1)
        decided = self.overall.confusion[:, : self._n_classes]
        total = (decided * costs).sum() + self._undecided
        if_constant = self.overall.support @ costs
        answer = self.overall.classes[int(if_constant.argmin())]
        return replace(
            result,
            cost=float(total / result.rows),
            constant_answer=result.classes[index_of(answer, result.classes)],
            baseline=replace(result.baseline, cost=float(if_constant.min() / result.rows)),
        )
