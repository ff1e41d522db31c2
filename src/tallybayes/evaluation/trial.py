"""Scoring one or more models on labelled rows, beside a baseline that ignores the columns."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Floats
from tallybayes.data.labels import Label, labels_of, union
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.evaluation.calibration import Dispersion, judge
from tallybayes.evaluation.interval import SampleSize, wilson_interval
from tallybayes.evaluation.metrics import Scorecard
from tallybayes.evaluation.result import Evaluation
from tallybayes.evaluation.thresholds import coverage_table, gains_curve, threshold_table
from tallybayes.formulas import map_class
from tallybayes.inspection.odds import default_class
from tallybayes.model import Model
from tallybayes.model.decisions import Policy, index_of
from tallybayes.model.remarks import Remarks
from tallybayes.notes import Notes
from tallybayes.training.copies import has_copies, scored_columns

_SCORES_AT_ONCE = 2**19


class _Costs:
    """What a policy's decisions have cost, and what each constant answer would have."""

    def __init__(self, policy: Policy, matrix: Floats) -> None:
        self._policy = policy
        # The last row is for any class that the model lacks, where every answer is a mistake.
        self._matrix = np.vstack([matrix, np.ones(len(matrix))])
        self._rows = np.zeros(len(self._matrix))
        self.total = 0.0

    def add(self, probabilities: Floats, truth: Array, weights: Floats) -> None:
        n_classes = self._matrix.shape[1]
        chosen, _ = self._policy.choose(probabilities[:, :n_classes])
        truth = np.minimum(truth, n_classes)
        self.total += float(weights @ self._matrix[truth, chosen])
        self._rows += np.bincount(truth, weights, n_classes + 1)

    @property
    def constant_totals(self) -> Floats:
        return np.asarray(self._rows @ self._matrix)


class Trial:
    """Running totals for an `Evaluation`. `positive` and `costs` are as for `evaluate`."""

    def __init__(self, classes: Sequence[Label], positive: Label, costs: Any, notes: Notes) -> None:
        self.scorecard = Scorecard(classes)
        # A baseline ranks no rows. Pooled folds would rank them by their slightly unequal shares.
        self._baseline = Scorecard(classes, ranked=False)
        self.remarks = Remarks(notes)
        self._notes = notes
        self._sample_size = SampleSize()
        self._dispersion = Dispersion()
        self._has_copies: bool | None = None
        self._positive = None if positive is None else classes[index_of(positive, classes)]
        policy = Policy.parse(classes, costs)
        self._costs = None if policy.costs is None else _Costs(policy, policy.costs)

    def add(self, model: Model, batch: Batch, groups: Array | None = None) -> None:
        """Score a batch. `groups` holds a hash of each row's group, if they have groups."""
        if groups is None:
            groups = self._groups_of_copies(model, batch)
        size = max(64, _SCORES_AT_ONCE // len(self.scorecard.classes))
        for start in range(0, len(batch), size):
            rows = slice(start, start + size)
            self._add(model, batch.take(rows), None if groups is None else groups[rows])

    def _groups_of_copies(self, model: Model, batch: Batch) -> Array | None:
        """A hash of each row, if the first batch shows that equal rows are copies of one.

        Fractional weights are not taken for counts of rows, so they make no copies.
        """
        if self._has_copies is None:
            whole_weights = not (batch.row_weights() % 1).any()
            self._has_copies = whole_weights and has_copies(batch, model.settings)
        return scored_columns(batch, model.settings).hashes() if self._has_copies else None

    def _add(self, model: Model, batch: Batch, groups: Array | None) -> None:
        labels, codes = labels_of(batch)
        truth, weights = self.scorecard.indices_of(labels)[codes], batch.row_weights()
        known = self.scorecard.indices_of(model.classes)
        scores = np.empty((len(batch), len(known)))
        self.remarks.add(model.scorer.probabilities(batch, scores))
        probabilities = np.zeros((len(batch), len(self.scorecard.classes)))
        probabilities[:, known] = scores

        self.scorecard.add(probabilities, truth, weights)
        self._sample_size.add(map_class(probabilities) == truth, weights, groups)
        self._dispersion.add(probabilities, truth, weights, groups)
        if self._costs:
            self._costs.add(probabilities, truth, weights)

        self._baseline.indices_of(labels)
        probabilities[:, known] = model.tally.class_counts / model.tally.class_counts.sum()
        self._baseline.add(probabilities, truth, weights)

    def result(self, held_out: bool | None) -> Evaluation:
        if not self.scorecard.rows:
            raise InputError(
                "There are no rows to score: the data is empty, or every weight is zero.",
                "Give at least one labelled row of positive weight.",
            )
        # The classes that a model lacked were appended as they came.
        classes = union([], self.scorecard.classes)
        ours, baseline = self.scorecard.metrics(classes), self._baseline.metrics(classes)
        if ours.auc is not None:
            baseline = dataclasses.replace(baseline, auc=0.5)
        calibration = judge(self.scorecard, self._dispersion, classes)
        result = Evaluation(
            **vars(ours),
            baseline=baseline,
            folds=None,
            held_out=held_out,
            accuracy_interval=wilson_interval(ours.accuracy, self._sample_size.effective()),
            calibrated=calibration.calibrated,
            calibration=calibration,
            coverage=coverage_table(self.scorecard.confidence_curve()),
        )
        return self._with_costs(self._with_thresholds(result))

    def _with_thresholds(self, result: Evaluation) -> Evaluation:
        rows = np.sum(result.confusion_matrix, axis=1)
        if self._positive is not None:
            c = index_of(self._positive, result.classes)
        elif len(rows) == 2:
            c = default_class(rows)
        else:
            return result
        positive = result.classes[c]
        if not rows[c]:
            if self._positive is not None:
                self._notes.add(
                    f"No row is of the class {quoted(positive)}, so there are no thresholds."
                )
            return dataclasses.replace(result, positive=positive)
        curve, prevalence = self.scorecard.curve(positive), float(rows[c] / rows.sum())
        return dataclasses.replace(
            result,
            positive=positive,
            average_precision=curve.average_precision(),
            thresholds=threshold_table(curve),
            gains=gains_curve(curve),
            baseline=dataclasses.replace(result.baseline, average_precision=prevalence),
        )

    def _with_costs(self, result: Evaluation) -> Evaluation:
        if self._costs is None:
            return result
        totals = self._costs.constant_totals
        answer = self.scorecard.classes[int(totals.argmin())]
        return dataclasses.replace(
            result,
            cost=self._costs.total / result.rows,
            constant_answer=result.classes[index_of(answer, result.classes)],
            baseline=dataclasses.replace(result.baseline, cost=float(totals.min() / result.rows)),
        )
