"""The classifier that chooses its own settings."""

from typing import Any

from tallybayes.estimators.base import BaseNaiveBayes
from tallybayes.training import TunedParameters


class NaiveBayesCV(BaseNaiveBayes):
    """Naive Bayes with its smoothing, weights, text options and pairs chosen by leave-one-out.

    The result is still a tally and a sum of readable terms. Learning, unlearning and merging
    keep the settings; only `fit` and `retune` choose them.

    Parameters
    ----------
    m, p, missing
        "auto" to choose, or as for `NaiveBayes` to hold fixed.
    priors : {"rows", "uniform", "words"} or dict of class to float
        Tuning uses the rows' own priors. These replace them afterwards.
    kinds : kind or dict of column to kind, optional
        As for `NaiveBayes`. A kind given by name still has its options tuned; one given as an
        object, such as ``Text(ngrams=2)``, is left alone.
    pairs : "auto", int, or list of (column, column) or Pair
        Choose terms for pairs of columns; choose at most this many (0 for none); or use these.
        Their weights are always fitted.
    bins : int, optional
        Give each number at most this many hard bins with round edges, and no views, as a
        `scorecard` needs. ``Numeric(bins=4)`` or ``Numeric(edges=...)`` overrides it for a column.
    max_samples : int
        Tune on at most this many distinct rows. Every row is counted.
    random_state : int
        Seeds the choice of those rows.
    encoder : str or path, optional
        A pretrained model, on Hugging Face or in a local folder, whose embedding of each text is
        scored beside its words. It needs the extra ``encoder``, and is downloaded on first use.
    n_jobs : int, optional
        Threads for counting, tuning and predicting; -1 for one per core.

    Attributes
    ----------
    best_params_ : dict
    classes_, class_count_ : ndarray of shape (n_classes,)
    kinds_, kind_reasons_ : dict
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)

    Examples
    --------
    Neither column says anything alone, so plain naive Bayes cannot learn this rule.

    >>> rows = [{"a": a, "b": b} for a in "xy" for b in "xy"] * 25
    >>> model = NaiveBayesCV().fit(rows, [row["a"] == row["b"] for row in rows])
    >>> model.predict(rows[:4]).tolist()
    [True, False, False, True]
    >>> [str(pair) for pair in model.best_params_["pairs"]]
    ['a × b']
    """

    def __init__(
        self,
        *,
        m: float | str | None = "auto",
        p: Any = "auto",
        priors: Any = "rows",
        kinds: Any = None,
        missing: str = "auto",
        pairs: Any = "auto",
        bins: int | None = None,
        max_samples: int = 50_000,
        random_state: Any = 0,
        encoder: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.m = m
        self.p = p
        self.priors = priors
        self.kinds = kinds
        self.missing = missing
        self.pairs = pairs
        self.bins = bins
        self.max_samples = max_samples
        self.random_state = random_state
        self.encoder = encoder
        self.n_jobs = n_jobs

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An earlier release's pickle lacks the parameters that have been added since.
        super().__setstate__(vars(NaiveBayesCV()) | state)

    def _parameters(self) -> TunedParameters:
        return TunedParameters(**self._training_arguments())

    @property
    def best_params_(self) -> dict[str, Any]:
        """Everything chosen: ``NaiveBayes(**best_params_).fit(X, y)`` is the same model."""
        return self._fitted.settings.parameters()
