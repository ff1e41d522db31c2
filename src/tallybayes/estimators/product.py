"""Meta-classification: multiplying the class probabilities of any classifiers."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Bunch, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from tallybayes.data.batches import WidthError, wrong_width
from tallybayes.data.columns import Array, Floats
from tallybayes.data.labels import Label, check_one_type, class_array, indices_in, union
from tallybayes.display import counted, quoted
from tallybayes.errors import InputError
from tallybayes.estimators.base import BaseNaiveBayes
from tallybayes.formulas import map_class
from tallybayes.notes import Notes, warn


class ProductClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Multiply several classifiers' probabilities, class by class, and renormalise.

    A member that has never seen a class has no opinion on it. Where every class is given zero
    by some member, the classes with the fewest zeros share the probability.

    Parameters
    ----------
    estimators : list of (str, estimator)
        Classifiers with `predict_proba`. Each is given all of X, so choose its columns with a
        pipeline or with ``kinds``. Wrap one that is already fitted in FrozenEstimator.
    shared_prior : bool, default False
        Count the prior once, not once for each member. Naive Bayes models on disjoint columns
        then multiply to exactly the model on all of them. A tallybayes member's prior is its
        own; any other's is taken to be the classes' share of y. The first member's is kept.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    estimators_ : list of fitted estimators
    named_estimators_ : Bunch
    """

    def __init__(self, estimators: list[tuple[str, Any]], *, shared_prior: bool = False) -> None:
        self.estimators = estimators
        self.shared_prior = shared_prior

    def _members(self) -> dict[str, Any]:
        try:
            return dict(self.estimators)
        except (TypeError, ValueError):
            return {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters: dict[str, Any] = super().get_params(deep=False)
        if not deep:
            return parameters
        for name, member in self._members().items():
            parameters[name] = member
            parameters |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        self.estimators = parameters.pop("estimators", self.estimators)
        if parameters.keys() & self._members().keys():
            self.estimators = [(name, parameters.pop(name, old)) for name, old in self.estimators]
        super().set_params(**parameters)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        member_tags = [get_tags(member).input_tags for member in self._members().values()]
        for name in ("allow_nan", "string", "sparse"):
            setattr(tags.input_tags, name, all(getattr(each, name) for each in member_tags))
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a clone of each member on the same rows."""
        members = self._members()
        if not members or len(members) != len(self.estimators):
            raise InputError(
                "estimators is not a list of members with different names.",
                "Give [(name, classifier), ...].",
            )
        for name, member in members.items():
            if not hasattr(member, "predict_proba"):
                raise InputError(f"{quoted(name)} has no predict_proba.", "Use a member that has.")
            if isinstance(member, BaseNaiveBayes) and member.__sklearn_is_fitted__():
                Notes(warn).add(
                    f"{quoted(name)} is fitted again, on all of X. To keep what it has learnt, "
                    "wrap it in sklearn.frozen.FrozenEstimator."
                )
        if isinstance(y, str):
            raise InputError(f"y is {quoted(y)}.", "Give the labels, and take them out of X.")
        y = column_or_1d(y, warn=True)
        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        fitted = [clone(member).fit(X, y, **weighted) for member in members.values()]
        check_classification_targets(y)

        every = [c for member in fitted for c in np.asarray(member.classes_).tolist()]
        check_one_type(every)
        classes = union([], every)
        self._log_shares = _log_shares(classes, y, sample_weight)
        self.classes_ = class_array(classes)
        self.estimators_ = fitted
        self.named_estimators_ = Bunch(**dict(zip(members, fitted, strict=True)))
        return self

    @property
    def n_features_in_(self) -> int:
        return int(self.estimators_[0].n_features_in_)

    def _log_prior(self, member: Any) -> Floats:
        """A member's prior over all classes, with y's shares for those that it does not know."""
        member = _unwrapped(member)
        prior: Floats = self._log_shares.copy()
        if isinstance(member, BaseNaiveBayes):
            counts = member._fitted.scorer.prior_counts
            indices = indices_in(self.classes_.tolist(), member._fitted.classes)
            prior[indices] = np.log(counts / counts.sum() * np.exp(prior[indices]).sum())
        return prior

    def predict_log_proba(self, X: Any) -> Floats:
        """Give log P(class | row), shaped (n_rows, n_classes)."""
        check_is_fitted(self)
        width = getattr(self, "n_features_in_", None)
        if isinstance(X, np.ndarray) and X.ndim == 2 and width and X.shape[1] != width:
            problem = wrong_width(X.shape[1], width, type(self).__name__)
            raise WidthError(problem, "Give the same columns as in training.")
        scores: Any = 0.0
        zeros: Any = 0
        for number, member in enumerate(self.estimators_):
            indices = indices_in(self.classes_.tolist(), np.asarray(member.classes_).tolist())
            with np.errstate(divide="ignore"):
                if hasattr(member, "predict_log_proba"):
                    own = member.predict_log_proba(X)
                else:
                    own = np.log(member.predict_proba(X))
                prior = self._log_prior(member)
            # No opinion is the prior if that is divided out, and otherwise an even share.
            neutral = prior if self.shared_prior else np.full(len(prior), -np.log(len(prior)))
            logs = np.tile(neutral, (len(own), 1))
            logs[:, indices] = own + np.logaddexp.reduce(neutral[indices])
            impossible = np.isneginf(logs)
            if self.shared_prior and number > 0:
                logs -= np.where(np.isneginf(prior), 0, prior)
            scores += np.where(impossible, 0, logs)
            zeros += impossible
        fewest = zeros.min(axis=1, keepdims=True)
        if fewest.any():
            Notes(warn).add(
                f"In {counted(int((fewest > 0).sum()), 'row')} every class was given zero by "
                "some member, so the classes with the fewest zeros share the probability."
            )
        scores[zeros > fewest] = -np.inf
        scores -= scores.max(axis=1, keepdims=True)
        result: Floats = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
        return result

    def predict_proba(self, X: Any) -> Floats:
        """Give P(class | row), shaped (n_rows, n_classes), in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        """Give each row's likeliest class."""
        best = map_class(self.predict_proba(X))
        return self.classes_[best]  # type: ignore[no-any-return]


def _log_shares(classes: list[Label], y: Array, sample_weight: Any) -> Floats:
    """The logarithm of each class's share of the rows."""
    labels, codes = np.unique(y, return_inverse=True)
    weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
    indices = indices_in(classes, labels.tolist())
    known = indices >= 0
    rows = np.zeros(len(classes))
    rows[indices[known]] = np.bincount(codes, weights)[known]
    # A class that only a frozen member knows is taken to be as rare as the rarest.
    rows[rows == 0] = rows[rows > 0].min()
    shares: Floats = rows / rows.sum()
    return np.log(shares)


def _unwrapped(member: Any) -> Any:
    """The classifier at the end of a pipeline, inside a FrozenEstimator, or chosen by a search."""
    if type(member).__name__ == "FrozenEstimator":
        return _unwrapped(member.estimator)
    if hasattr(member, "steps"):
        return _unwrapped(member.steps[-1][1])
    if hasattr(member, "best_estimator_"):
        return _unwrapped(member.best_estimator_)
    return member
