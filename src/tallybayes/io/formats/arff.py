"""ARFF files, whose header declares the type of each column."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from tallybayes.data import arrays
from tallybayes.errors import InputError
from tallybayes.io import limits, source
from tallybayes.io.formats.arff_syntax import (
    ArffError,
    Attribute,
    Value,
    parse_attribute,
    parse_row,
    split_weight,
)
from tallybayes.io.formats.decoding import text_blocks
from tallybayes.io.formats.unpacking import Bytes, can_reread
from tallybayes.io.names import distinct_names
from tallybayes.io.options import ReadOptions
from tallybayes.io.source import Chunk, Source, locator
from tallybayes.io.values import dates
from tallybayes.notes import Notes

_MAY_BE_WEIGHT = re.compile(r"\{\s*[^\s{},]+\s*\}")
_WEIGHTS = Attribute("", "numeric")
Line = tuple[int, str]


def _lines(data: Bytes, blocks: Iterator[bytes]) -> Iterator[Line]:
    """Yield each line that is not blank or a comment, with its number."""
    held, number = b"", 0
    for block in chain(blocks, [b"\n"]):
        *lines, held = (held + block).split(b"\n")
        for line in lines:
            number += 1
            if (text := line.decode().strip()) and text[0] != "%":
                yield number, text
        if len(held) > limits.ROW_BYTES:
            raise limits.row_too_long(f"{data.label}, line {number + 1:,}")


def _take(lines: Iterator[Line], count: int) -> list[Line]:
    return source.take(lines, count, lambda line: len(line[1]), 2 * source.BLOCK_BYTES)


def _has_weight(line: Line) -> bool:
    if line[1][0] != "@" and _MAY_BE_WEIGHT.search(line[1]):
        with suppress(ArffError):
            return split_weight(line[1])[1] is not None
    return False


class Arff(Source):
    """An ARFF file. Any row weights become the extra column `weight_column`."""

    typed = True

    def __init__(self, data: Bytes, options: ReadOptions, notes: Notes) -> None:
        super().__init__(data.label, options, notes)
        self._data = data
        self._lines = _lines(data, text_blocks(data, options, self.note_encoding))
        self._attributes = self._read_header()
        self._zeros = [attribute.zero for attribute in self._attributes]
        self.names = distinct_names(
            [each.name for each in self._attributes], self.label, self.notes
        )
        if self._is_weighted():
            self.weight_column = "weight"
            while self.weight_column in self.names:
                self.weight_column = f"row {self.weight_column}"
            self.extras = [self.weight_column]

    def progress(self) -> float | None:
        return self._data.progress()

    def _read_header(self) -> list[Attribute]:
        attributes: list[Attribute] = []
        for number, line in self._lines:
            keyword = line[:10].lower()
            try:
                if keyword.startswith("@data") and attributes:
                    return attributes
                if not keyword.startswith("@relation"):
                    attributes.append(parse_attribute(self._whole_declaration(line)))
            except ArffError as error:
                raise InputError(
                    f"{self.label}, line {number:,} {error}.", "Mend the ARFF header."
                ) from None
            limits.check_columns(self.label, len(attributes))
        raise InputError(f"{self.label} has no @data line.", "Check that the file is complete.")

    def _whole_declaration(self, line: str) -> str:
        """Join the lines of a list of values that runs over several."""
        parts = [line]
        if "{" in line and "}" not in line and line.endswith((",", "{")):
            for _, more in islice(self._lines, limits.COLUMNS):
                parts.append(more)
                if "}" in more or more[0] == "@":
                    break
        return " ".join(parts)

    def _is_weighted(self) -> bool:
        """Look for a row with a weight, which in a pipe must be among the first."""
        if can_reread(self._data.path):
            with ExitStack() as stack:
                again = Bytes(self._data.path, stack)
                blocks = text_blocks(again, self.options, on_guess=lambda *_: None)
                return any(map(_has_weight, _lines(again, blocks)))
        head = _take(self._lines, source.SAMPLE_ROWS)
        self._lines = chain(head, self._lines)
        return any(map(_has_weight, head))

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        positions = {name: i for i, name in enumerate([*self.names, *self.extras])}
        attributes = [*self._attributes, _WEIGHTS]
        while lines := _take(self._lines, source.CHUNK_CELLS // len(attributes) + 1):
            rows: list[list[Value]] = []
            numbers, skipped = [], []
            for number, line in lines:
                try:
                    rows.append(self._row(number, line))
                    numbers.append(number)
                except ArffError as error:
                    self.bad_row(f"line {number:,}", str(error))
                    skipped.append(len(rows))
            columns = {}
            for name in names:
                i = positions[name]
                columns[name] = _cells(attributes[i], [row[i] for row in rows])
            yield Chunk(self, columns, len(rows), locator("line", numbers), skipped)

    def _row(self, number: int, line: str) -> list[Value]:
        values, weight = parse_row(line, self._attributes, self._zeros)
        if weight is not None and not self.weight_column:
            raise InputError(
                f"{self.label}, line {number:,} has a weight, but the first rows had none.",
                "Save the input to a file, which can be searched for weights beforehand.",
            )
        values.append(1.0 if weight is None else weight)
        return values


def _cells(attribute: Attribute, values: list[Any]) -> pa.Array:
    if attribute.type == "numeric":
        numbers = np.array(values, np.float64)
        return arrays.from_numpy(numbers, ~np.isnan(numbers))
    if attribute.type == "date":
        return dates.timestamps(values)
    cells = arrays.strings(values)
    return cells.dictionary_encode() if attribute.type == "nominal" else cells
