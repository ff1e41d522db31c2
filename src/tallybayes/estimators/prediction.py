"""The estimators' methods that predict."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from tallybayes.data.columns import Array, Floats
from tallybayes.data.frames import Frame
from tallybayes.data.labels import (
    Label,
    class_array,
    indices_in,
    labels_of,
)
from tallybayes.errors import InputError
from tallybayes.formulas import map_class
from tallybayes.model import decisions
from tallybayes.model.decisions import Policy
from tallybayes.model.holder import ModelHolder
from tallybayes.model.model import Score
from tallybayes.model.remarks import Remarks
from tallybayes.model.scorer import Scorer
from tallybayes.notes import Notes, warn
from tallybayes.threads import thread_count


class PredictionMixin(ClassifierMixin, ModelHolder):  # type: ignore[misc]
    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return class_array(self._fitted.all_classes)

    def _score(self, X: Any, how: Score) -> Floats:
        remarks = Remarks(Notes(warn))
        with self._named_in_errors():
            scores = self._fitted.score(X, remarks, how, thread_count(self.n_jobs))
        remarks.report()
        return self._model.for_all_classes(scores, 0 if how is Scorer.probabilities else -np.inf)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of rows that are predicted rightly. The arguments are as for `fit`."""
        model, right, total = self._fitted, 0.0, 0.0
        # scikit-learn would know neither a column's name nor a label in another letter case.
        if not any(isinstance(each, str) for each in (y, sample_weight, *model.classes[:1])):
            return float(super().score(X, y, sample_weight))
        examples = model.examples(X, y, sample_weight, Notes(warn))
        for batch in examples.batches(model.layout, model.settings.needed):
            rows = Frame("frame", list(model.layout.names), len(batch), batch.columns.__getitem__)
            labels, codes = labels_of(batch)
            truths = indices_in(model.all_classes, labels)[codes]
            right += batch.row_weights() @ (map_class(self.predict_proba(rows)) == truths)
            total += batch.row_weights().sum()
        if not total:
            raise InputError("There are no rows to score.", "Give at least one that has a weight.")
        return float(right / total)

    def predict(self, X: Any) -> Array:
        """Give each row's likeliest (MAP) class, shaped (n_rows,)."""
        return np.asarray(self.classes_[map_class(self.predict_proba(X))])

    def predict_proba(self, X: Any) -> Floats:
        """Give P(class | row), shaped (n_rows, n_classes), in the order of `classes_`."""
        return self._score(X, Scorer.probabilities)

    def predict_log_proba(self, X: Any) -> Floats:
        """Give log P(class | row), which stays exact where the probability would underflow."""
        return self._score(X, Scorer.log_probabilities)

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """Give log P(class) + Σ log P(value | class), shaped (n_rows, n_classes)."""
        return self._score(X, Scorer.joint)

    def predict_proba_one(self, row: Any) -> dict[Label, float]:
        """Give {class: probability} for one row.

        The row is a dict, a sequence with a cell for each column, or a string if the model has
        one column. A key that a dict leaves out is unknown, unless `missing` is "value".
        """
        model = self._fitted
        found = model.probabilities_one(row, warn)
        return dict.fromkeys(model.all_classes, 0.0) | found if model.declared else found

    def familiarity(self, X: Any) -> Floats:
        """Give the share of held-out training rows that were less typical than each row.

        Shaped (n_rows,). Of new rows like those, 5% fall below 0.05, and one on another subject is
        near 0. The model must be tuned, with a text or vector column.
        """
        with self._named_in_errors():
            return decisions.familiarity(self._fitted, self._model.batches(X, Notes(warn)))

    def decide(
        self,
        X: Any,
        costs: Any = None,
        min_probability: float | None = None,
        *,
        threshold: Any = None,
        min_familiarity: float | None = None,
    ) -> Array:
        """Give each row's class by costs or thresholds, shaped (n_rows,).

        Parameters
        ----------
        X
            Rows, as for `predict`.
        costs : dict of dict, or array-like of shape (n_classes, n_classes), optional
            ``costs[true][predicted]``. In a dict, a mistake that is not named costs 1 and a
            right answer 0. A matrix follows `classes_`, with a row for each true class.
        min_probability : float, optional
            Give None where the chosen class is less likely than this.
        threshold : dict of class to float, optional
            Choose that class from that probability up, and never below it.
        min_familiarity : float, optional
            Give None where a row's `familiarity` is below this. With `min_probability` the
            default is 0.01, if the model can measure it, and otherwise 0.
        """
        policy = Policy.parse(self._fitted.all_classes, costs, min_probability, threshold)
        least = decisions.least_familiarity(self._model, policy, min_familiarity)
        remarks, jobs = Remarks(Notes(warn)), thread_count(self.n_jobs)
        with self._named_in_errors():
            probabilities, found = decisions.probabilities_and_familiarity(
                self._model, X, least, remarks, jobs
            )
        remarks.report()
        chosen, decided = policy.choose(self._model.for_all_classes(probabilities, 0))
        if found is not None:
            decided &= found >= least
        labels: Array = self.classes_[chosen]
        if min_probability is not None or min_familiarity is not None or not decided.all():
            labels = labels.astype(object)
            labels[~decided] = None
        return labels

    def predict_table(
        self,
        X: Any,
        *,
        threshold: Any = None,
        costs: Any = None,
        min_probability: float | None = None,
        min_familiarity: float | None = None,
        top: int | None = None,
        reasons: int | None = None,
        reasons_for: Label = None,
    ) -> Any:
        """Give what the predict command writes, as a pyarrow Table with a row for each of X's.

        Parameters
        ----------
        X, threshold, costs, min_probability, min_familiarity
            As for `decide`, which gives the column ``prediction``.
        top : int, optional
            Give only this many likeliest classes, as ``class_1``, ``probability_1`` and so on.
            Otherwise there is a column ``p_CLASS`` for every class.
        reasons : int, optional
            Add this many strongest reasons for the prediction, as ``reason_1`` and so on.
        reasons_for : label, optional
            Give the reasons for this class in every row; three of them by default.
        """
        from tallybayes.export.predictions import PredictionColumns

        policy = Policy.parse(self._fitted.classes, costs, min_probability, threshold)
        predictions = PredictionColumns(
            self._model, policy, Notes(warn), top, reasons, reasons_for, min_familiarity
        )
        with self._named_in_errors():
            return predictions.table(X, thread_count(self.n_jobs))
