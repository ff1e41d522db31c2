"""Adding a model's predictions to a DataFrame."""

import dataclasses
import datetime as dt
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, types
from pyspark.sql.pandas.types import from_arrow_type

from tallybayes.data.columns import Floats
from tallybayes.data.frames import frames_of
from tallybayes.data.labels import Label
from tallybayes.errors import InputError
from tallybayes.export.names import NameRules, database_names
from tallybayes.formulas import map_class
from tallybayes.model import Model, as_model, file
from tallybayes.notes import Notes, warn
from tallybayes.spark.frame import blank_row, check_types, numbered
from tallybayes.spark.tree import Batches, in_partition


def predict(model: Any, dataframe: DataFrame) -> DataFrame:
    """Score every row of a Spark DataFrame, lazily and without a shuffle.

    Parameters
    ----------
    model : NaiveBayes or NaiveBayesCV
        Fitted anywhere. What it learns after this call does not affect the result.
    dataframe : pyspark.sql.DataFrame
        Has the model's columns, in any order, and any others. It may be a stream.

    Returns
    -------
    pyspark.sql.DataFrame
        The same rows and columns, then ``prediction``, and ``p_<class>`` for each class.
    """
    fitted, frame, names = as_model(model), numbered(dataframe), dataframe.columns
    needed = fitted.scorer.settings.needed  # A model that holds no rows has no scorer.
    fitted.layout.pick(next(frames_of(blank_row(names))), needed, Notes(warn))
    check_types(frame, names, needed)

    labels = _as_arrow(fitted.classes)
    added = [from_arrow_type(labels.type, prefer_timestamp_ntz=True)]
    added += [types.DoubleType()] * len(fitted.classes)
    fields = [types.StructField(f"c{i}", each) for i, each in enumerate(added, len(names))]
    score = functools.partial(_score, file.dumps(fitted), names, labels)
    scored = frame.mapInArrow(score, types.StructType([*frame.schema, *fields]))
    return scored.toDF(*database_names(names, fitted.classes, NameRules(), Notes(warn)))


def _as_arrow(classes: Sequence[Label]) -> pa.Array:
    """The classes in their own type. Among times, a date is its midnight."""
    times = [label for label in classes if isinstance(label, dt.datetime)]
    if not times:
        return pa.array(classes)
    moments = [c if c in times else dt.datetime.combine(c, dt.time()) for c in classes]
    return pa.array(moments, pa.timestamp("us", "UTC" if times[0].tzinfo else None))


@functools.lru_cache(maxsize=1)
def _loaded(data: bytes) -> Model:
    """A worker outlives its task, so it builds the log tables once for all its partitions."""
    return file.loads(data)


def _score(
    data: bytes, names: list[str], labels: pa.Array, batches: Batches
) -> Iterator[pa.RecordBatch]:
    model, done = _loaded(data), 0
    for batch in batches:
        try:
            scores = _probabilities(model, _in_utc(batch, names), done)
        except InputError as error:
            raise in_partition(error) from None
        probabilities = map(pa.array, np.ascontiguousarray(scores.T))
        columns = [*batch.columns, labels.take(map_class(scores)), *probabilities]
        yield pa.RecordBatch.from_arrays(columns, [f"c{i}" for i in range(len(columns))])
        done += batch.num_rows


def _in_utc(batch: pa.RecordBatch, names: list[str]) -> pa.RecordBatch:
    """Spark gives every timestamp the session's zone, but the model knows its own clock."""
    columns = [
        column.cast(pa.timestamp(column.type.unit, "UTC"))
        if pa.types.is_timestamp(column.type) and column.type.tz
        else column
        for column in batch.columns
    ]
    return pa.RecordBatch.from_arrays(columns, names)


def _probabilities(model: Model, rows: pa.RecordBatch, done: int) -> Floats:
    """Score rows that follow `done` others. No warning is given, since none would be seen."""
    scores = np.empty((rows.num_rows, len(model.classes)))
    for batch in model.batches(rows, Notes()):
        first, stop = batch.numbers[0], batch.numbers[-1] + 1
        renumbered = dataclasses.replace(batch, numbers=range(done + first, done + stop))
        model.scorer.probabilities(renumbered, scores[first:stop])
    return scores
