"""Reaching the model inside an estimator, which the layers below the estimators cannot import."""

import contextlib
from collections.abc import Iterator
from typing import Any

from tallybayes.data.batches import WidthError
from tallybayes.errors import InputError
from tallybayes.model.model import Model


class ModelHolder:
    """What every part of an estimator builds on: its model, once it is fitted."""

    _model: Model
    n_jobs: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    @property
    def _fitted(self) -> Model:
        try:
            return self._model
        except AttributeError:
            from sklearn.exceptions import NotFittedError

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


def is_fitted(estimator: Any) -> bool:
    return isinstance(estimator, ModelHolder) and estimator.__sklearn_is_fitted__()


def as_model(fitted: Any) -> Model:
    """Give the Model inside a fitted estimator, or pass one through."""
    if isinstance(fitted, Model):
        return fitted
    if not is_fitted(fitted):
        raise InputError(
            f"This {type(fitted).__name__} is not a fitted tallybayes model.",
            "Pass a NaiveBayes or NaiveBayesCV after fit, or the result of load.",
        )
    model: Model = fitted._model
    return model
