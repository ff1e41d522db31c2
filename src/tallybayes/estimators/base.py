"""What NaiveBayes and NaiveBayesCV share: everything but the choice of settings."""

import contextlib
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from tallybayes.data.batches import WidthError
from tallybayes.data.columns import Array, Floats
from tallybayes.data.frames import Frame, Name
from tallybayes.data.labels import (
    Label,
    check_one_type,
    class_array,
    declared_labels,
    indices_in,
    labels_of,
    union,
)
from tallybayes.errors import InputError
from tallybayes.formulas import map_class
from tallybayes.inspection import explanation, tables
from tallybayes.inspection.contributions import Contributions, contributions
from tallybayes.inspection.importance import importances
from tallybayes.kinds.base import Kind
from tallybayes.model import Model, decisions, file, single_rows
from tallybayes.model.decisions import Policy
from tallybayes.model.model import Score
from tallybayes.model.remarks import Remarks
from tallybayes.model.scorer import Scorer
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
from tallybayes.validation import check_number

if TYPE_CHECKING:
    from tallybayes.export.scorecard import Scorecard


class _FeatureNames:
    """The names of the columns in training. Unlike a property it can be assigned, as shap does."""

    def __get__(self, estimator: "BaseNaiveBayes | None", _: type) -> Any:
        if estimator is None:
            return self
        layout = estimator._fitted.layout
        if not layout.named or not all(isinstance(name, str) for name in layout.names):
            raise AttributeError("feature_names_in_ needs columns that are named by strings.")
        return np.array(layout.names, dtype=object)


class BaseNaiveBayes(ClassifierMixin, BaseEstimator, Trainable):  # type: ignore[misc]
    def _training_arguments(self) -> dict[str, Any]:
        return {name: x for name, x in self.get_params(deep=False).items() if name != "n_jobs"}

    def _source(self, X: Any, y: Any, sample_weight: Any, notes: Notes) -> Source:
        """More labelled rows for the fitted model."""
        _warn_of_column_vector(y)
        examples = self._fitted.examples(X, y, sample_weight, notes)
        return LocalSource(examples, thread_count(self.n_jobs))

    @property
    def _fitted(self) -> Model:
        try:
            return self._model
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} has learnt nothing yet. Call fit first."
            ) from None

    @contextlib.contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except WidthError as error:
            problem = error.problem.replace("the model", type(self).__name__)
            raise WidthError(problem, error.fix) from None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        # A sparse matrix is read as word counts, and as nothing else.
        tags.input_tags.sparse = only_kind(self.kinds) in (None, "text")
        return tags

    # Learning ---------------------------------------------------------------------------------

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
            says so. That column is not a feature. Tuning otherwise looks for groups by itself.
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

    def retune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the smoothing, weights and biases again, for all that has been learnt by now.

        Give rows that the model has learnt, such as the latest batch, with all the common classes
        among them. Each is scored as if left out of the whole tally, so no older rows are needed.
        The counts stay, and so do the m, p, missing, priors and options that you gave. Every weight
        is fitted again, so keep a column out by its kind: ``set_params(kinds={column: "ignore"})``
        beforehand drops its counts, and every pair and view that reads it.
        """
        notes = Notes(warn)
        with self._named_in_errors():
            source = self._source(X, y, sample_weight, notes)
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

    # Predicting -------------------------------------------------------------------------------

    def _score(self, X: Any, how: Score) -> Floats:
        remarks = Remarks(Notes(warn))
        with self._named_in_errors():
            scores = self._fitted.score(X, remarks, how, thread_count(self.n_jobs))
        remarks.report()
        return self._for_all_classes(scores, 0 if how is Scorer.probabilities else -np.inf)

    def _for_all_classes(self, values: Floats, otherwise: float) -> Floats:
        """Add a column for each class that was declared, but has no row yet."""
        if not self._model.declared:
            return values
        classes = self._model.all_classes
        wider = np.full((*values.shape[:-1], len(classes)), otherwise, np.float64)
        wider[..., indices_in(classes, self._model.classes)] = values
        return wider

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
            probabilities, found = decisions.measured(self._model, X, least, remarks, jobs)
        remarks.report()
        chosen, decided = policy.choose(self._for_all_classes(probabilities, 0))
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

    def to_sql(
        self,
        table: str,
        dialect: str = "duckdb",
        *,
        keep: Sequence[str] | str | None = (),
        threshold: Any = None,
        costs: Any = None,
        min_probability: float | None = None,
    ) -> str:
        """Write a SELECT that scores `table` inside a database, carrying the `keep` columns.

        Its column ``prediction`` is what `decide` gives under the last three arguments.
        """
        from tallybayes.export.sql import to_sql

        return to_sql(
            self._fitted,
            table,
            dialect,
            keep=keep,
            threshold=threshold,
            costs=costs,
            min_probability=min_probability,
        )

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write an ONNX file with an input for each column, giving label and probabilities."""
        from tallybayes.export.onnx import to_onnx

        to_onnx(self._fitted, path)

    def scorecard(
        self, points: float = 600, odds: float = 50, pdo: float = 20, positive: Label = None
    ) -> "Scorecard":
        """Give a model of two classes as whole points for each bin or value.

        Fit ``NaiveBayesCV(bins=6, pairs=0)``, since a card holds no text, pairs or soft bins.

        Parameters
        ----------
        points, odds : float
            A score of `points` means `odds` to one against the positive class.
        pdo : float
            The points that double those odds.
        positive : label, optional
            The class that low scores mean; by default the rarer.
        """
        from tallybayes.export.scorecard import Scorecard

        return Scorecard(self._fitted, points, odds, pdo, positive)

    # Showing the work -------------------------------------------------------------------------

    def explain(self, row: Any) -> explanation.Explanation:
        """Itemise the score of one row, given as for `predict_proba_one`."""
        return explanation.explain(self._fitted, row)

    def contributions(self, X: Any) -> Contributions:
        """Itemise every row's log score by column; the parts add up to the joint log score."""
        with self._named_in_errors():
            return contributions(self._fitted, X)

    def tables(self, limit: int | None = 1000) -> tables.Tables:
        """Give the frequency and probability tables, with up to `limit` rows each (None: all)."""
        if limit is not None:
            check_number("limit", limit, whole=True)
        return tables.tables(self._fitted, limit)

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return class_array(self._fitted.all_classes)

    @property
    def class_count_(self) -> Floats:
        """The weight of rows learnt in each class."""
        return self._for_all_classes(self._fitted.tally.class_counts.copy(), 0)

    @property
    def feature_importances_(self) -> Floats:
        """How far each column alone moves the probabilities, as shares that add up to one.

        Shaped (n_features_in_,). What a pair adds is split between its columns. All are zero
        if no column moves anything.
        """
        return importances(self._fitted)

    @property
    def kinds_(self) -> dict[Name, Kind | str]:
        """Each column's kind, in a form that `kinds=` accepts."""
        return {name: kind.shorthand for name, kind in self._fitted.settings.kinds.items()}

    @property
    def kind_reasons_(self) -> dict[Name, str]:
        """Why each column has its kind."""
        return dict(self._fitted.reasons)

    @property
    def n_features_in_(self) -> int:
        parts = self._fitted.tally.parts.values()
        widths = [part.width for part in parts if part.width]
        return widths[0] if widths else len(self._model.layout.names)

    feature_names_in_ = _FeatureNames()


def _warn_of_column_vector(y: Any) -> None:
    if getattr(y, "shape", ())[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. It was flattened."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
