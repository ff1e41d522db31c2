"""The estimators' methods and attributes that show a fitted model, or write it in another form."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tallybayes.data.columns import Floats
from tallybayes.data.frames import Name
from tallybayes.data.labels import (
    Label,
)
from tallybayes.inspection import explanation, tables
from tallybayes.inspection.contributions import Contributions, contributions
from tallybayes.inspection.importance import importances
from tallybayes.kinds.base import Kind
from tallybayes.model.decisions import Policy
from tallybayes.model.holder import ModelHolder
from tallybayes.notes import Notes, warn
from tallybayes.validation import check_number

if TYPE_CHECKING:
    from tallybayes.export.scorecard import Scorecard


class _FeatureNames:
    """The names of the columns in training. Unlike a property it can be assigned, as shap does."""

    def __get__(self, estimator: ModelHolder | None, _: type) -> Any:
        if estimator is None:
            return self
        layout = estimator._fitted.layout
        if not layout.named or not all(isinstance(name, str) for name in layout.names):
            raise AttributeError("feature_names_in_ needs columns that are named by strings.")
        return np.array(layout.names, dtype=object)


class InspectionMixin(ModelHolder):
    def explain(self, row: Any) -> explanation.Explanation:
        """Itemise the score of one row, given as for `predict_proba_one`."""
        return explanation.explain(self._fitted, row, Notes(warn))

    def contributions(self, X: Any) -> Contributions:
        """Itemise every row's log score by column; the parts add up to the joint log score."""
        with self._named_in_errors():
            return contributions(self._fitted, X, Notes(warn))

    def tables(self, limit: int | None = 1000) -> tables.Tables:
        """Give the frequency and probability tables, with up to `limit` rows each (None: all)."""
        if limit is not None:
            check_number("limit", limit, whole=True)
        return tables.tables(self._fitted, limit)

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

        Parameters
        ----------
        table : str
            A table or view, such as "sales.customers", with the columns named as in training.
        dialect : str
            "duckdb", "mysql", "postgres", "spark" or "sqlite", which are tested on those databases;
            or "bigquery", "databricks", "redshift", "snowflake" or "trino", which are not.
        threshold, costs, min_probability : optional
            As for `decide`. The column ``prediction`` is NULL where that gives None.
        """
        from tallybayes.export.sql import to_sql

        policy = Policy.parse(self._fitted.classes, costs, min_probability, threshold)
        return to_sql(self._model, table, dialect, keep, policy, Notes(warn))

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write an ONNX file with an input for each column, giving label and probabilities."""
        from tallybayes.export.onnx import to_onnx

        to_onnx(self._fitted, path, Notes(warn))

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

    @property
    def class_count_(self) -> Floats:
        """The weight of rows learnt in each class."""
        return self._fitted.for_all_classes(self._model.tally.class_counts.copy(), 0)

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
