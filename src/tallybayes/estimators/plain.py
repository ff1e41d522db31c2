"""The textbook classifier."""

from typing import Any

from tallybayes.estimators.base import BaseNaiveBayes
from tallybayes.training import PlainParameters


class NaiveBayes(BaseNaiveBayes):
    """Naive Bayes for raw tables and text, with no search over settings.

    Parameters
    ----------
    m : float, optional
        Equivalent sample size in the m-estimate (n_c + m·p) / (n + m), for categorical and
        numeric columns. None means the column's number of values, which is add-one smoothing;
        0 gives plain relative frequencies.
    p : {"uniform", "pooled", "classes"} or dict of column to dict of value to float
        The prior estimate of a value: 1/k, its frequency over all classes, or your own.
        "classes" imagines the m rows for each value instead, so that a rare one says little.
    priors : {"rows", "uniform", "words"} or dict of class to float
        Each class's share of the rows (MAP), equal shares (maximum likelihood), its share of
        the words, or your own for every class.
    kinds : kind or dict of column to kind, optional
        Overrides inference. A kind is "categorical", "numeric", "gaussian", "text", "ignore",
        or a `Numeric` or `Text` with options.
    missing : {"ignore", "blank", "value"}
        "ignore" passes over a missing value. "blank" counts it as one more value, but passes over
        a key that a dict to be scored leaves out. "value" counts that too.
    column_weights : dict of column to float, optional
        Multiplies a column's log factors; 1 for columns not named.
    class_bias : dict of class to float, optional
        Added to a class's log score; 0 for classes not named.
    pairs : list of (column, column) or Pair, optional
        Adds a term for each pair of columns, which corrects for their dependence.
    recurring : list of columns or Recurring, optional
        Adds a term for rows that agree with learnt ones in all these columns.
    n_jobs : int, optional
        Threads; -1 for one per core.

    Attributes
    ----------
    classes_, class_count_ : ndarray of shape (n_classes,)
    kinds_, kind_reasons_ : dict
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    >>> rows = [{"colour": "red", "size": "S"}, {"colour": "red"}, {"colour": "blue", "size": "L"}]
    >>> model = NaiveBayes().fit(rows, ["A", "A", "B"])
    >>> model.predict([{"colour": "red", "size": None}]).tolist()
    ['A']
    """

    recurring: Any = None  # An estimator that was pickled in format 2 has no such parameter.

    def __init__(
        self,
        *,
        m: float | None = None,
        p: Any = "uniform",
        priors: Any = "rows",
        kinds: Any = None,
        missing: str = "ignore",
        column_weights: Any = None,
        class_bias: Any = None,
        pairs: Any = None,
        recurring: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.m = m
        self.p = p
        self.priors = priors
        self.kinds = kinds
        self.missing = missing
        self.column_weights = column_weights
        self.class_bias = class_bias
        self.pairs = pairs
        self.recurring = recurring
        self.n_jobs = n_jobs

    def _parameters(self) -> PlainParameters:
        return PlainParameters(**self._training_arguments())
