"""From a DataFrame to an ordinary fitted estimator.

1. Infer: pick about 10,000 distinct rows from all partitions by a hash of their content, and on
   the driver settle from those the spellings, and whichever kinds and edges were not given. A
   column that looks like row numbers, or has no value in the sample, gets a second look.
2. Tune, for `NaiveBayesCV`: each partition gives at most `max_samples` rows, again by hash. These
   are merged into one sample of that size, and the driver tunes on it.
3. Count: each task counts its partition through `mapInArrow`, and gives one tally.
4. Merge: tasks add the tallies, 32 or more each, and one last task adds their sums.
"""

from typing import TYPE_CHECKING, TypeVar

from pyspark.sql import DataFrame

from tallybayes.data.batches import check_names
from tallybayes.errors import InputError
from tallybayes.notes import Notes, warn
from tallybayes.spark.frame import Rows, numbered

if TYPE_CHECKING:
    from tallybayes.estimators.base import BaseNaiveBayes

Estimator = TypeVar("Estimator", bound="BaseNaiveBayes")


def fit(
    estimator: Estimator,
    dataframe: DataFrame,
    target: str,
    sample_weight: str | None = None,
    *,
    groups: str | None = None,
) -> Estimator:
    """Learn from a Spark DataFrame what `estimator.fit` would learn from all its rows.

    Parameters
    ----------
    estimator : NaiveBayes or NaiveBayesCV
        Gives the parameters. It is not changed.
    dataframe : pyspark.sql.DataFrame
        Raw columns. It is read more than once, so cache it if it is costly to compute.
    target : str
        The column of labels.
    sample_weight : str, optional
        The column that says how many times each row counts.
    groups : str, optional
        The column that says which rows belong together, as for `NaiveBayesCV.fit`.

    Returns
    -------
    NaiveBayes or NaiveBayesCV
        A fitted copy of `estimator`, which no longer needs Spark.
    """
    # Executors import this package too, and need none of these.
    from sklearn.base import clone

    from tallybayes.spark.source import SparkSource
    from tallybayes.training import train
    from tallybayes.training.parameters import parameters_in

    parameters, notes = parameters_in(estimator, "fit"), Notes(warn)
    rows = _labelled(dataframe, target, sample_weight, groups)
    model = train(SparkSource(rows, parameters, notes), parameters, notes)
    fitted: Estimator = clone(estimator)
    fitted._model = model
    return fitted


def _labelled(dataframe: DataFrame, target: str, weight: str | None, group: str | None) -> Rows:
    frame = numbered(dataframe)
    if frame.isStreaming:
        raise InputError(
            "A streaming DataFrame has no end, so it cannot be fitted.",
            "Fit each batch inside foreachBatch, and merge the models.",
        )
    roles = {"target": target}
    if weight is not None:
        roles["sample_weight"] = weight
    if group is not None:
        roles["groups"] = group
    for role, name in roles.items():
        if not isinstance(name, str):
            raise InputError(f"{role} is a {type(name).__name__}.", "Give the name of a column.")
    check_names(roles.values(), dataframe.columns)
    return Rows(frame, dataframe.columns, target, weight, group)
