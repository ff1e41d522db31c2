"""Inferring kinds once, from rows drawn evenly from all partitions.

A row is drawn by a hash of its content, so the kinds do not depend on the partitioning.
"""

import functools
import operator
from dataclasses import replace

import numpy as np
from pyspark.sql import Column, functions, types

from tallybayes.data.batches import Batch
from tallybayes.data.columns import EXACT_INTEGERS
from tallybayes.data.frames import Name
from tallybayes.errors import InputError
from tallybayes.kinds.identifiers import number_the_rows
from tallybayes.kinds.inference import OPENING_LENGTH, SAMPLE_ROWS
from tallybayes.model import Model
from tallybayes.model.counting import Deciding
from tallybayes.model.settings import Settings
from tallybayes.spark.rows import Rows
from tallybayes.tuning import Sample

# Spark's count of distinct rows has a relative error of 5%, so this is five deviations spare.
_COUNT_MARGIN = 1.25
_DRAWN = int(SAMPLE_ROWS * _COUNT_MARGIN)


def decide(model: Model, rows: Rows, tentative: bool) -> None:
    """Settle a blank model's kinds, and the edges of its pairs, so that all tasks count alike.

    A column stays undecided only if it has no value in any row.
    """
    if not (model.settings.undecided or model.settings.lacks_edges):
        return
    if rows.weight is not None:
        rows = rows.where(~rows[rows.weight].try_cast("double").eqNullSafe(0))
    strings = [n for n in model.settings.undecided if isinstance(rows.type_of(n), types.StringType)]
    rows = rows.replacing({name: _abridged(rows[name]) for name in strings})
    asked = model.emptied()  # Rows are told apart by every column, even one that is then ignored.
    sample, n_rows = _draw(asked, rows)
    if sample is None:
        return
    if n_rows > SAMPLE_ROWS:
        _decide_row_numbers(model, asked, rows, sample, n_rows, tentative)
    _adopt(model, model.settings, sample, tentative)

    # Look again for the columns whose few values the sample missed. Each turn settles some.
    while sample is not None and n_rows > len(sample) and (waiting := model.settings.undecided):
        some = functools.reduce(operator.or_, (_has_value(rows, name) for name in waiting))
        sample, n_rows = _draw(asked, rows.where(some))
        if sample is not None:
            _adopt(model, model.settings, sample, tentative)
        if model.settings.undecided == waiting:
            return


def _decide_row_numbers(
    model: Model, asked: Model, rows: Rows, sample: Batch, n_rows: int, tentative: bool
) -> None:
    """A sample of row numbers skips most of them, so judge such columns by an unbroken run."""
    for name in model.settings.undecided:
        start = _middle_row_number(sample, name, n_rows)
        if start is None:
            continue
        run, _ = _draw(asked, rows.where(rows[name].between(start, start + SAMPLE_ROWS - 1)))
        if run is not None:
            _adopt(model, Settings({name: asked.settings.kinds[name]}), run, tentative)


def _draw(model: Model, rows: Rows) -> tuple[Batch | None, int]:
    """Give up to SAMPLE_ROWS distinct rows, and about how many there were to draw from.

    The second is more than the sample's length if any row was left out.
    """
    # Thinning in the JVM sends Python one sample's worth of rows, not one for each partition.
    hashed = functions.xxhash64(
        *(_hashable(rows, n) for n in [*model.settings.learnt, rows.target])
    )
    ((n_rows,),) = rows.frame.select(functions.approx_count_distinct(hashed)).collect()
    if not n_rows:
        return None, 0
    thinned = rows
    if n_rows > _DRAWN:
        thinned = rows.where(hashed < 2**64 * _DRAWN // n_rows - 2**63)
    try:
        sample = thinned.sample(model, Sample(SAMPLE_ROWS, 0))
    except InputError:
        if thinned is not rows:  # The row's number is wrong. Meet the mistake again, in place.
            rows.sample(model, Sample(1, 0))
        raise
    if thinned is rows and sample.complete:
        return sample.batch, len(sample.batch or ())
    return sample.batch, max(n_rows, SAMPLE_ROWS + 1)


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
    return int(np.median(values)) - SAMPLE_ROWS // 2


def _adopt(model: Model, settings: Settings, sample: Batch, tentative: bool) -> None:
    """Decide, as one machine would from these rows, whatever `settings` leaves open."""
    stream = Deciding([sample], settings, tentative)
    next(iter(stream))
    pairs = stream.settings.pairs or model.settings.pairs
    model.settings = replace(model.settings.deciding(stream.settings.kinds), pairs=pairs)
    model.reasons |= stream.reasons
