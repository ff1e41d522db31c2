"""A model's terms in SQL: from each shape, an expression for each class."""

from collections.abc import Mapping, Sequence
from typing import assert_never

import numpy as np

from tallybayes.data.clocks import Clock
from tallybayes.data.columns import Array, Floats
from tallybayes.data.cycles import Cycle
from tallybayes.data.frames import Name
from tallybayes.export.exportable import Exportable
from tallybayes.export.sql import cell_expressions as cells
from tallybayes.export.sql.query import Step, number
from tallybayes.terms import Axis, Categories, Combinations, Intervals, Lookup, Normal

# Stands for log 0, since some databases have no infinity. No sum of true terms comes near it,
# and no sum of these overflows.
IMPOSSIBLE = -1e200
# A distance, in deviations, too small to matter. PostgreSQL raises an error if a square underflows.
_NEGLIGIBLE = 1e-100


def log_constant(x: float) -> str:
    return number(max(x, IMPOSSIBLE))


class TermSteps:
    """The steps that add some terms to the scores: read cells, find indices, and sum.

    `source` is the step that reads the user's table, and `inputs` are its columns that these need.
    """

    def __init__(
        self, source: Step, shapes: Sequence[Exportable], clocks: Mapping[Name, Clock]
    ) -> None:
        query = source.query
        self.inputs: list[str] = []
        self.has_impossible = False
        self._query, self._writer, self._source = query, query.writer, source
        self._cells, self._indices, self._scores = Step(query), Step(query), Step(query)
        self._clocks, self._local = clocks, Step(query)
        self._terms = [self._write(shape) for shape in shapes]

    def add_to(self, scores: list[str], carried: list[str], earlier: list[str]) -> list[str]:
        """Append the steps to the query, and give the names of the new scores.

        The `carried` columns pass through. `earlier` are the columns that `scores` refer to.
        """
        if self._local.columns:
            self._query.add_step("local", self._local, [*carried, *earlier, *self.inputs])
        if self._terms:
            self._query.add_step("cells", self._cells, [*carried, *earlier])
            self._query.add_step("indices", self._indices, [*carried, *earlier])
        # In the Scorer's order, so that the sums round alike and ties fall the same way.
        for c, terms in enumerate(zip(scores, *self._terms, strict=True)):
            self._scores.add(f"score{c}", "\n      + ".join(terms))
        self._query.add_step("scores", self._scores, carried)
        return self._scores.results

    def _write(self, shape: Exportable) -> list[str]:
        """Give an expression for the term in each class."""
        match shape:
            case Lookup(axes=[Categories() as axis]):  # The category is a key, so needs no index.
                return self._by_category(shape, axis)
            case Lookup():
                *outer, last = map(self._axis_index, shape.axes)
                offsets = map("{} * {}".format, outer, shape.strides)
                index = self._add_index(" + ".join([*offsets, last]))
                return self._by_index(index, shape.flat_logs)
            case Combinations():
                return self._by_combination(shape)
            case Normal():
                return self._normal(shape)
        assert_never(shape)

    def _by_category(self, shape: Lookup, axis: Categories) -> list[str]:
        key, ids = self._category(axis)
        key = self._add_index(key)
        rows = {literal: shape.logs[i + 1] for literal, i in ids.items()}
        terms = self._by_key(key, rows, len(shape.missing_logs))
        if shape.missing_logs.any():
            return self._unless_null(key, terms, shape.missing_logs)
        return terms

    def _by_combination(self, shape: Combinations) -> list[str]:
        hashes = [self._at_index(axis, shape.value_hashes(n)) for n, axis in shape.axes.items()]
        rows = dict(zip(map(str, shape.hashes.tolist()), shape.logs, strict=True))
        return self._by_key(self._add_index(" + ".join(hashes)), rows, shape.logs.shape[1])

    def _axis_index(self, axis: Axis) -> str:
        """0 for a missing value, i + 1 for category or bin i, and the next for an unseen value."""
        if isinstance(axis, Intervals):
            x = self._quantity(axis.column, axis.unit, axis.cycle)
            return cells.bin_index(self._writer, x, axis.edges.tolist())
        return self._at_index(axis, np.arange(len(axis) + 2))

    def _at_index(self, axis: Categories, numbers: Array) -> str:
        """The one of some whole numbers that stands at the cell's index."""
        key, ids = self._category(axis)
        rows = {literal: [str(numbers[i + 1])] for literal, i in ids.items()}
        (found,) = self._indices.look_up(key, rows, [str(numbers[-1])])
        return f"CASE WHEN {key} IS NULL THEN {numbers[0]} ELSE {found} END"

    def _normal(self, shape: Normal) -> list[str]:
        x = self._quantity(shape.column, shape.unit)
        x = self._add_index(cells.clipped(self._writer, x, shape.low, shape.high))
        terms = [self._curve(x, *curve) for curve in shape.curves.T.tolist()]
        return self._unless_null(x, terms, shape.missing_logs)

    def _curve(self, x: str, mean: float, steepness: float, peak: float) -> str:
        top = self._constant(peak)
        if not steepness:
            return top
        distance = f"{x} - {self._writer.exact(mean)}".replace("- -", "+ ")
        return (
            f"CASE WHEN ABS({distance}) < {number(_NEGLIGIBLE / steepness)} THEN {top} "
            f"ELSE {top} - POWER(({distance}) * {number(steepness)}, 2) END"
        )

    def _category(self, axis: Categories) -> tuple[str, dict[str, int]]:
        """The cell as a category, and the id of each literal that it may equal."""
        if axis.of_numbers:
            sql, ids = cells.code(self._writer, self._read(axis.column, axis.unit), axis.vocabulary)
        else:
            cell = self._add_input(self._writer.column(axis.column))
            sql, ids = cells.category(self._cells, cell, axis.vocabulary)
        return self._cells.add_once("cell", sql), ids

    def _quantity(self, column: Name, unit: str | None, cycle: Cycle | None = None) -> str:
        x = self._read(column, unit)
        return self._cells.add_once("cell", x if cycle is None else cells.position_in(cycle, x))

    def _read(self, column: Name, unit: str | None) -> str:
        cell = self._writer.column(column)
        if unit == "time":
            text = self._add_input(cells.clock_text(self._writer, cell))
            return cells.clock_seconds(self._writer, text)
        # Straight from the table: MySQL copies a TIMESTAMP between steps as local time, and so
        # confuses the two hours that share a time when the clocks go back.
        writer, clock = self._writer, self._clocks.get(column)
        x = self._add_input(cells.quantity(writer, cell, unit, clock))
        if clock and clock.zone:
            flag = writer.fill(f"CASE WHEN {writer.dialect.is_utc} THEN 1 ELSE 0 END", cell)
            local = cells.in_zone(writer, x, self._add_input(flag), clock.zone)
            x = self._local.add_once("local", local)
        return x

    def _add_input(self, sql: str) -> str:
        name = self._source.add_once("input", sql)
        self.inputs.append(name)
        return name

    def _add_index(self, sql: str) -> str:
        return self._indices.add_once("index", sql)

    def _constant(self, log: float) -> str:
        if log < IMPOSSIBLE:
            self.has_impossible = True
        return log_constant(log)

    def _by_index(self, index: str, logs: Floats) -> list[str]:
        rows = {str(i): logs[i] for i in np.flatnonzero(logs.any(axis=1))}
        return self._by_key(index, rows, logs.shape[1])

    def _by_key(self, key: str, rows: Mapping[str, Floats], n_classes: int) -> list[str]:
        constants = {
            literal: [self._constant(log) for log in row.tolist()]
            for literal, row in rows.items()
            if row.any()
        }
        if constants:
            # One double among them makes PostgreSQL read them all as doubles, once.
            first = next(iter(constants))
            constants[first] = [self._writer.double(x) for x in constants[first]]
        return self._scores.look_up(key, constants, ["0"] * n_classes)

    def _unless_null(self, x: str, terms: list[str], missing_logs: Floats) -> list[str]:
        return [
            f"CASE WHEN {x} IS NULL THEN {self._constant(log)} ELSE {term} END"
            for log, term in zip(missing_logs.tolist(), terms, strict=True)
        ]
