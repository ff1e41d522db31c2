"""The base of NaiveBayes and NaiveBayesCV, with their methods that learn."""

import os
import warnings
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning

from tallybayes.data.labels import (
    Label,
    check_one_type,
    declared_labels,
    union,
)
from tallybayes.estimators.inspection import InspectionMixin
from tallybayes.estimators.prediction import PredictionMixin
from tallybayes.model import file, single_rows
from tallybayes.notes import Notes, warn
from tallybayes.threads import thread_count
from tallybayes.training import LocalSource, Source, train, updates
from tallybayes.training.descriptions import (
    add_descriptions,
    checked_descriptions,
    train_on_descriptions,
)
from tallybayes.training.parameters import Trainable, examples_for, only_kind
from tallybayes.training.unlabelled import add_guesses


class BaseNaiveBayes(PredictionMixin, InspectionMixin, BaseEstimator, Trainable):  # type: ignore[misc]
    def _training_arguments(self) -> dict[str, Any]:
        return {name: x for name, x in self.get_params(deep=False).items() if name != "n_jobs"}

    def _source(
        self, X: Any, y: Any, sample_weight: Any, notes: Notes, groups: Any = None
    ) -> Source:
        """More labelled rows for the fitted model."""
        _warn_of_column_vector(y)
        examples = self._fitted.examples(X, y, sample_weight, notes)
        examples.group_by(groups)
        return LocalSource(examples, thread_count(self.n_jobs))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        # A sparse matrix is read as word counts, and as nothing else.
        tags.input_tags.sparse = only_kind(self.kinds) in (None, "text")
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        unlabelled: Any = None,
        descriptions: Any = None,
    ) -> Self:
        """Learn from labelled rows, forgetting any learnt before.

        Parameters
        ----------
        X
            A pandas, Polars or Arrow frame, a 2-D array, a list of dicts, a list of strings, a
            sparse matrix of word counts; or a stream: a pyarrow dataset or RecordBatchReader, a
            Polars LazyFrame, a DuckDB relation, a database cursor, or an iterable of frames.
        y : array-like of shape (n_rows,) or str
            The labels, or the name of the column of X that holds them.
        sample_weight : array-like of shape (n_rows,) or str, optional
            How many times each row counts, or the name of the column that says so.
        groups : array-like of shape (n_rows,) or str, optional
            Which rows belong together, such as each one's customer, or the name of the column that
            says so. That column is not a feature, and the report keeps out what only one or two
            groups had. Tuning otherwise looks for groups by itself.
        unlabelled : optional
            More rows like X, whose texts are counted under guessed classes. This helps where
            labels are few and classes are topics. The guesses cannot be unlearnt.
        descriptions : dict of class to str, optional
            Some classes in words. Each counts as one more row of its class, which need have no
            other.
        """
        _warn_of_column_vector(y)
        notes = Notes(warn)
        parameters = self._parameters()
        described = {} if descriptions is None else checked_descriptions(descriptions)
        if described and (rowless := train_on_descriptions(X, described, parameters, notes)):
            self._model = rowless
            return self
        examples = examples_for(parameters, X, y, sample_weight, notes)
        examples.group_by(groups)
        source: Source = LocalSource(examples, thread_count(self.n_jobs))
        if unlabelled is not None:
            source = source.rereadable()
        model = train(source, parameters, notes)
        if unlabelled is not None:
            add_guesses(model, source, unlabelled, notes)
        if described:
            add_descriptions(model, described, notes)
        self._model = model
        self.__dict__.pop("feature_names_in_", None)  # Any that were assigned are out of date.
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows, keeping the kinds and settings. The first call is `fit`.

        New classes, values and words may arrive at any time. To keep the columns of
        `predict_proba` in place meanwhile, list all the `classes`. Each has probability 0 until it
        has a row.
        """
        declared = [] if classes is None else declared_labels(classes)
        if hasattr(self, "_model"):
            check_one_type([*self._model.classes, *declared] if declared else [])
            notes = Notes(warn)
            with self._named_in_errors():
                updates.learn(self._model, self._source(X, y, sample_weight, notes), notes)
        else:
            self.fit(X, y, sample_weight)
        self._model.declared = union(self._model.declared, declared)
        return self

    def learn_one(self, row: Any, label: Label) -> Self:
        """Learn one row, given as for `predict_proba_one`."""
        if hasattr(self, "_model"):
            updates.learn_one(self._model, row, label, warn)
            return self
        return self.fit(single_rows.as_table(row), [label])

    def retune(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose the smoothing, weights and biases again, for all that has been learnt by now.

        Give rows that the model has learnt, such as the latest batch, with all the common classes
        among them. Each is scored as if left out of the whole tally, so no older rows are needed.
        The counts stay, and so do the m, p, missing, priors and options that you gave. Every weight
        is fitted again, so keep a column out by its kind: ``set_params(kinds={column: "ignore"})``
        beforehand drops its counts, and every pair and view that reads it.

        `groups` is as for `fit`. A column that named the groups there is used again.
        """
        notes = Notes(warn)
        with self._named_in_errors():
            groups = updates.groups_to_retune_by(self._fitted, groups)
            source = self._source(X, y, sample_weight, notes, groups)
            updates.retune(self._fitted, source, notes, self.kinds)
        return self

    def unlearn(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Subtract rows that were learnt, leaving the model as if it had never seen them.

        A count that would fall below zero is refused, and nothing changes. A tally cannot tell
        whether these very rows were learnt, only whether their values were.
        """
        notes = Notes(warn)
        updates.unlearn(self._fitted, self._source(X, y, sample_weight, notes), notes)
        return self

    def decay(self, factor: float) -> Self:
        """Multiply every count by `factor`, so that the rows learnt next outweigh the old ones.

        It is as if each row so far had had that weight, except that words which have faded to a
        hundredth of an occurrence are dropped. The factor is above 0, and at most 1.
        """
        self._fitted.decay(factor)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file for `tallybayes.load`, replacing any old one whole."""
        file.save(self._fitted, path)


def _warn_of_column_vector(y: Any) -> None:
    if getattr(y, "shape", ())[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. It was flattened."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
