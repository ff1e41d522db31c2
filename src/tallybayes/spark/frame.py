"""A DataFrame's labelled rows, under names that Spark cannot mistake for syntax."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from tallybayes.data.examples import Examples, FrameExamples
from tallybayes.data.frames import Name
from tallybayes.data.spellings import BatchRespeller, RespeltExamples
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.model.settings import Settings
from tallybayes.notes import Notes
from tallybayes.spark.tree import Batches

Reader = Callable[[Batches], Examples]


def numbered(dataframe: Any) -> DataFrame:
    """Rename the columns by position, since mapInArrow reads a dot or backtick as syntax."""
    if not isinstance(dataframe, DataFrame):
        raise InputError(
            f"The data is a {type(dataframe).__module__}.{type(dataframe).__name__}, "
            "not a Spark DataFrame.",
            "Pass a pyspark.sql.DataFrame, or use the estimator's own methods.",
        )
    return dataframe.toDF(*(f"c{i}" for i in range(len(dataframe.columns))))


def blank_row(names: Sequence[str]) -> pa.RecordBatch:
    """One row of missing values, on which the driver can check names before any job is run."""
    return pa.RecordBatch.from_arrays([pa.nulls(1)] * len(names), list(names))


def check_types(frame: DataFrame, names: Sequence[str], used: Collection[Name]) -> None:
    for name, field in zip(names, frame.schema, strict=True):
        if name in used and isinstance(field.dataType, types.UserDefinedType):
            raise InputError(
                f"Column {quoted(name)} holds the type {field.dataType.simpleString()}, "
                "which cannot be read as categories, numbers or text.",
                "Drop it, and pass the raw columns: they need no encoding or assembling.",
            )


@dataclass(frozen=True)
class Rows:
    """Labelled rows. `frame` has its columns numbered, and `names` are the user's for them."""

    frame: DataFrame
    names: list[str]
    target: str
    weight: str | None
    group: str | None = None
    respeller: BatchRespeller | None = None  # Each task has a copy of its own.

    def __getitem__(self, name: Name) -> Column:
        return functions.col(self._alias(name))

    def _alias(self, name: Name) -> str:
        return f"c{self.names.index(str(name))}"

    def type_of(self, name: Name) -> types.DataType:
        return self.frame.schema[self._alias(name)].dataType

    def where(self, condition: Column) -> "Rows":
        return replace(self, frame=self.frame.where(condition))

    def replacing(self, columns: Mapping[Name, Column]) -> "Rows":
        aliased = {self._alias(name): column for name, column in columns.items()}
        # Spark Connect refuses an empty mapping.
        return replace(self, frame=self.frame.withColumns(aliased)) if aliased else self

    def reading(self, settings: Settings) -> tuple[DataFrame, Reader]:
        """Select only what is learnt from, and say how an executor is to read it."""
        names = [*map(str, settings.learnt), self.target]
        if self.weight is not None:
            names.append(self.weight)
        if self.group is not None and self.group not in names:
            names.append(self.group)
        columns = []
        for name in names:
            measured = name in settings.kinds and settings.kinds[name].reads == "quantity"
            # Python would convert decimals one cell at a time.
            decimal = isinstance(self.type_of(name), types.DecimalType)
            columns.append(self[name].cast("double") if measured and decimal else self[name])
        read = partial(_read, names, self.target, self.weight, self.group, self.respeller)
        return numbered(self.frame.select(columns)), read


def _read(
    names: list[str],
    target: str,
    weight: str | None,
    group: str | None,
    respeller: BatchRespeller | None,
    batches: Batches,
) -> Examples:
    # Notes are made on the driver, from what the tasks send back.
    examples = FrameExamples(
        (batch.rename_columns(names) for batch in batches), target, weight, Notes()
    )
    examples.group_by(group)
    return examples if respeller is None else RespeltExamples(examples, respeller)
