"""A DataFrame as a source for training.

Rows are drawn by a hash of their content, so no result depends on the partitioning.
"""

import dataclasses
import functools
import operator
from collections.abc import Iterator

import numpy as np
from pyspark.sql import Column, functions, types

from tallybayes.data.batches import Batch
from tallybayes.data.columns import EXACT_INTEGERS
from tallybayes.data.examples import FrameExamples
from tallybayes.data.frames import Name
from tallybayes.errors import InputError
from tallybayes.kinds.defaults import OPENING_LENGTH
from tallybayes.kinds.identifiers import number_the_rows
from tallybayes.model import Model, Plan
from tallybayes.model.merge import merge
from tallybayes.model.tally import Tally
from tallybayes.notes import Notes
from tallybayes.spark.frame import Reader, Rows, blank_row, check_types
from tallybayes.spark.tree import Batches, fold
from tallybayes.training import LocalSource, Source
from tallybayes.training.inference import HEAD_ROWS, Head, with_values
from tallybayes.training.parameters import Parameters, new_respeller
from tallybayes.training.sample import Sample

# Spark's count of distinct rows has a relative error of 5%, so this is five deviations spare.
_COUNT_MARGIN = 1.25
_DRAWN = int(HEAD_ROWS * _COUNT_MARGIN)


class SparkSource(Source):
    """Each task samples or counts its partition as one machine would, and the results are added."""

    def __init__(self, rows: Rows, parameters: Parameters, notes: Notes) -> None:
        columns = FrameExamples(blank_row(rows.names), rows.target, rows.weight, Notes())
        columns.group_by(rows.group)
        self.layout, self.target, self.group = columns.layout, columns.target, columns.group
        self._rows, self._notes = rows, notes
        self._respellings = Notes()  # These go to the executors, where nobody would see them.
        self._respeller = new_respeller(parameters, self, self._respellings)

    def head(self, plan: Plan) -> Head:
        """Draw from all partitions. A column is left undecided only if it has no value at all.

        The draw also settles which spelling of a value every task will use.
        """
        rows, undecided = self._rows, plan.settings.undecided
        check_types(rows.frame, rows.names, plan.settings.learnt)
        if not plan.settings.to_infer and self._respeller.labels is None:
            return {}
        if rows.weight is not None:
            rows = rows.where(~rows[rows.weight].try_cast("double").eqNullSafe(0))
        strings = [name for name in undecided if isinstance(rows.type_of(name), types.StringType)]
        rows = rows.replacing({name: _abridged(rows[name]) for name in strings})
        drawn, n_rows = _draw(rows, plan)
        if drawn is None:
            return {}
        drawn = self._respeller.respelt(drawn)
        for note in self._respellings:
            self._notes.add(note.text)
        if self._respeller.labels is not None:
            self._rows = dataclasses.replace(self._rows, respeller=self._respeller)
        head = dict.fromkeys(plan.settings.to_infer, drawn)
        if n_rows > len(drawn):
            head |= _unbroken_runs(rows, plan, drawn, n_rows)
            seen = with_values(drawn, undecided)
            head |= _rows_with_values(rows, plan, [name for name in undecided if name not in seen])
        return head

    def sample(self, plan: Plan, size: int, seed: int) -> Sample:
        return _sample(self._rows, plan, size, seed)

    def count(self, plan: Plan, notes: Notes, counted: Tally | None = None) -> Model:
        frame, read = self._rows.reading(plan.settings)
        # Merging joins the spellings of values too rare to have been drawn.
        add = functools.partial(merge, notes=Notes(), exact=self._rows.respeller is None)
        total = fold(frame, functools.partial(_count_partition, read, plan), add)
        if total is None:
            return Model(plan)
        return Model(plan.with_clocks(total.layout.clocks), total.tally)


def _sample(rows: Rows, plan: Plan, size: int, seed: int) -> Sample:
    frame, read = rows.reading(plan.settings)
    draw = functools.partial(_sample_partition, read, plan, size, seed)
    return fold(frame, draw, _merge_samples) or Sample(size, seed)


def _sample_partition(
    read: Reader, plan: Plan, size: int, seed: int, batches: Batches
) -> Sample | None:
    sample = LocalSource(read(batches)).sample(plan, size, seed)
    return None if sample.batch is None else sample


def _merge_samples(samples: Iterator[Sample]) -> Sample:
    merged = next(samples)
    for sample in samples:
        merged.merge(sample)
    return merged


def _count_partition(read: Reader, plan: Plan, batches: Batches) -> Model | None:
    model = LocalSource(read(batches)).count(plan, Notes())
    return model if model.classes else None


def _unbroken_runs(rows: Rows, plan: Plan, drawn: Batch, n_rows: int) -> dict[Name, Batch]:
    """A sample of row numbers skips most of them, so judge such columns by an unbroken run."""
    runs = {}
    for name in plan.settings.undecided:
        start = _middle_row_number(drawn, name, n_rows)
        if start is None:
            continue
        run, _ = _draw(rows.where(rows[name].between(start, start + HEAD_ROWS - 1)), plan)
        if run is not None:
            runs[name] = run
    return runs


def _rows_with_values(rows: Rows, plan: Plan, blank: list[Name]) -> dict[Name, Batch]:
    """Look again for the columns whose few values the first draw missed. Each turn finds some."""
    found: dict[Name, Batch] = {}
    while waiting := [name for name in blank if name not in found]:
        some = functools.reduce(operator.or_, (_has_value(rows, name) for name in waiting))
        drawn, _ = _draw(rows.where(some), plan)
        if drawn is None or not (seen := with_values(drawn, waiting)):
            break
        found |= dict.fromkeys(seen, drawn)
    return found


def _draw(rows: Rows, plan: Plan) -> tuple[Batch | None, int]:
    """Give up to HEAD_ROWS distinct rows, and about how many there were to draw from.

    The second is more than the first's length if any row was left out.
    """
    # Thinning in the JVM sends Python one sample's worth of rows, not one for each partition.
    hashed = functions.xxhash64(*(_hashable(rows, n) for n in [*plan.settings.learnt, rows.target]))
    ((n_rows,),) = rows.frame.select(functions.approx_count_distinct(hashed)).collect()
    if not n_rows:
        return None, 0
    thinned = rows
    if n_rows > _DRAWN:
        thinned = rows.where(hashed < 2**64 * _DRAWN // n_rows - 2**63)
    try:
        sample = _sample(thinned, plan, HEAD_ROWS, 0)
    except InputError:
        if thinned is not rows:  # The row's number is wrong. Meet the mistake again, in place.
            _sample(rows, plan, 1, 0)
        raise
    if thinned is rows and sample.complete:
        return sample.batch, len(sample.batch or ())
    return sample.batch, max(n_rows, HEAD_ROWS + 1)


def _abridged(text: Column) -> Column:
    """Put a hash in place of a long string's tail, so that a sample of documents is small."""
    is_long = functions.length(text.substr(1, OPENING_LENGTH + 1)) > OPENING_LENGTH
    opening, hashed = text.substr(1, OPENING_LENGTH), functions.xxhash64(text).cast("string")
    return functions.when(is_long, functions.concat(opening, hashed)).otherwise(text)


def _hashable(rows: Rows, name: Name) -> Column:
    type_name = rows.type_of(name).simpleString()
    if "map<" in type_name or "variant" in type_name:
        return rows[name].cast("string")
    return rows[name]


def _has_value(rows: Rows, name: Name) -> Column:
    present = rows[name].isNotNull()
    if isinstance(rows.type_of(name), types.DoubleType | types.FloatType):
        present &= ~functions.isnan(rows[name])
    return present


def _middle_row_number(sample: Batch, name: Name, n_rows: int) -> int | None:
    """If a column could be numbering `n_rows` rows, give a value from which a run should follow."""
    if sample.columns[name].type != "number":
        return None
    values = sample.columns[name].numbers()[0]
    values = values[np.abs(values) < EXACT_INTEGERS]  # Which leaves out the missing ones too.
    if not number_the_rows(values, _COUNT_MARGIN * n_rows):
        return None
    return int(np.median(values)) - HEAD_ROWS // 2
