"""ARFF, Weka's format: a header that declares each column's type, then dense or sparse rows."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from tallybayes.data import arrays
from tallybayes.display import counted, quoted
from tallybayes.errors import InputError
from tallybayes.io import limits
from tallybayes.io.formats.byte_stream import Bytes, can_reread
from tallybayes.io.formats.text_blocks import TextBlocks
from tallybayes.io.names import distinct_names
from tallybayes.io.options import ReadOptions
from tallybayes.io.table_file import Chunk, FileDialect, Request, TableFile, locator, take
from tallybayes.io.values import dates
from tallybayes.notes import Notes

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_TOKEN = re.compile(rf"""{_QUOTED}|[{{}},]|%.*|\d++(?= +['"])|[^\s{{}},%'"][^\t{{}},%]*+|['"]""")
_WORD = re.compile(rf"""{_QUOTED}|[^\s'"]++""")
_SPECIAL = re.compile(r"""['"{}%\t]""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|[a-z]+)(.*)", re.IGNORECASE)
_SPARSE_INDEX = re.compile(r"(\d{1,9})(?: +(.+))?", re.ASCII)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "DDD": "%j", "EEEE": "%A", "EEE": "%a", "E": "%a", "a": "%p"},
    **{"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "m": "%M", "ss": "%S", "s": "%S"},
    **{"SSS": "%f", "S": "%f", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z", "z": "%Z"},
}

Value = float | str | datetime | None
_MAY_BE_WEIGHT = re.compile(r"\{\s*[^\s{},]+\s*\}")
Line = tuple[int, str]


class ArffError(Exception):
    """What is wrong with a line, as words that can follow "line 12"."""


@dataclass(frozen=True)
class Attribute:
    """A declared column. `type` is "numeric", "nominal", "string" or "date"."""

    name: str
    type: str
    levels: dict[str, None] | None = None
    date_format: str | None = None

    @property
    def zero(self) -> Value:
        """What a sparse row means by leaving this attribute out."""
        if self.levels:
            return next(iter(self.levels))
        if self.type == "date":
            return datetime(1970, 1, 1)
        return 0.0 if self.type == "numeric" else None

    def value(self, token: str) -> Value:
        if token in ("?", ""):
            return None
        text = _unquoted(token)
        try:
            if self.type == "numeric":
                return _number(text)
            if self.type == "date":
                return self._date(text)
        except (ValueError, OverflowError, re.error):
            raise self._bad_value(text, f"is not a {self.type} value") from None
        if self.levels is not None and text not in self.levels:
            raise self._bad_value(text, "is not among its declared values")
        return text

    def _date(self, text: str) -> datetime:
        if self.date_format is None:
            moment = None if dates.needs_order(text) else dates.parse_date(text, "ymd")
            if moment is None:
                raise ValueError(text)
            return moment
        return datetime.strptime(text, self.date_format)

    def _bad_value(self, text: str, reason: str) -> ArffError:
        return ArffError(f"has {quoted(text)} for {quoted(self.name)}, which {reason}")


_WEIGHTS = Attribute("", "numeric")


def _number(text: str) -> float:
    if "_" in text:
        raise ValueError(text)  # Python alone reads 1_0 as ten.
    return float(text)


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if len(token) == 1 or token[-1] != token[0]:
        raise ArffError("has a quote that is never closed")
    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", _unescaped, token[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPES.get(code, code)


def _tokens(line: str) -> list[str]:
    return [token.rstrip() for token in _TOKEN.findall(line) if token[0] != "%"]


def _values(tokens: list[str]) -> list[str]:
    """Drop the commas, leaving an empty value between two that are adjacent."""
    values = []
    for before, token in zip([",", *tokens], tokens, strict=False):
        if token in ("{", "}"):
            raise ArffError("has a brace out of place")
        if token != "," or before == ",":
            values.append("" if token == "," else token)
    return values


def parse_attribute(line: str) -> Attribute:
    found = _ATTRIBUTE.fullmatch(line)
    if not found:
        raise ArffError("is not of the form @attribute NAME TYPE")
    name, kind, rest = _unquoted(found[1]), found[2].lower(), _tokens(found[3])
    name = name.encode(errors="replace").decode()
    if kind == "{":
        if rest[-1:] != ["}"]:
            raise ArffError("has a list of values that is never closed")
        tokens = [token for token in _values(rest[:-1]) if token]
        if len(tokens) == 1:  # {a b c} is three values.
            tokens = _WORD.findall(tokens[0]) + tokens
        levels = dict.fromkeys(map(_unquoted, tokens))
        return Attribute(name, "nominal", levels=levels)
    if kind in ("numeric", "real", "integer"):
        return Attribute(name, "numeric")
    if kind == "string":
        return Attribute(name, "string")
    if kind == "date":
        return Attribute(name, "date", date_format=_strptime(_unquoted(rest[0])) if rest else None)
    raise ArffError(f"declares the type {quoted(kind)}, not numeric, string, date or a list")


def _strptime(java_format: str) -> str:
    def translate(part: re.Match[str]) -> str:
        if not part[1]:
            return (part[0].strip("'") or "'").replace("%", "%%")
        if part[0] not in _JAVA_FIELDS:
            raise ArffError(f"has a date format with the unknown field {quoted(part[0])}")
        return _JAVA_FIELDS[part[0]]

    return re.sub(r"([A-Za-z])\1*|'[^']*'|%", translate, java_format)


def split_weight(line: str) -> tuple[list[str], float | None]:
    """Give the tokens of a row, and the weight in braces at its end, if there is one."""
    tokens = _tokens(line)
    if len(tokens) < 4 or (tokens[-3], tokens[-1]) != ("{", "}"):
        return tokens, None
    try:
        return tokens[: -4 if tokens[-4] == "," else -3], _number(tokens[-2])
    except ValueError:
        raise ArffError(f"has the weight {quoted(tokens[-2])}, which is not a number") from None


def parse_row(
    line: str, attributes: list[Attribute], zeros: list[Value]
) -> tuple[list[Value], float | None]:
    """Read a row and its weight. `zeros` has each attribute's `zero`."""
    weight = None
    if _SPECIAL.search(line):
        tokens, weight = split_weight(line)
        if tokens[:1] == ["{"] and tokens[-1] == "}":
            return _sparse(tokens[1:-1], attributes, zeros), weight
        cells = _values(tokens)
    else:
        cells = [cell.strip() for cell in line.split(",")]
    if len(cells) == len(attributes) + 1 and not cells[-1]:
        cells.pop()
    if len(cells) < len(attributes):  # To Weka, a space separates values as a comma does.
        cells = [word for cell in cells for word in _WORD.findall(cell) or [""]]
    if len(cells) != len(attributes):
        raise ArffError(f"has {counted(len(cells), 'value')} for {len(attributes):,} attributes")
    return list(map(Attribute.value, attributes, cells)), weight


def _sparse(tokens: list[str], attributes: list[Attribute], zeros: list[Value]) -> list[Value]:
    row = zeros.copy()
    values = _values(tokens)
    words = _WORD.findall(values[0]) if len(values) == 1 else []
    if len(words) > 2 and len(words) % 2 == 0:
        values = words  # Spaces alone may separate the entries.
    entries = iter(values)
    for entry in entries:
        found = _SPARSE_INDEX.fullmatch(entry)
        token = found and (found[2] or next(entries, None))
        if not found or not token or int(found[1]) >= len(attributes):
            raise ArffError(f"has {quoted(entry)} where an attribute's index and value should be")
        row[int(found[1])] = attributes[int(found[1])].value(token)
    return row


def _lines(data: Bytes, blocks: TextBlocks) -> Iterator[Line]:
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
    return take(lines, count, lambda line: len(line[1]), 2 * limits.BLOCK_BYTES)


def _has_weight(line: Line) -> bool:
    if line[1][0] != "@" and _MAY_BE_WEIGHT.search(line[1]):
        with suppress(ArffError):
            return split_weight(line[1])[1] is not None
    return False


class Arff(TableFile):
    """An ARFF file. Any row weights become the extra column `weight_column`."""

    def __init__(self, data: Bytes, options: ReadOptions, notes: Notes) -> None:
        super().__init__(data.label, options, notes)
        self._data = data
        self.dialect = FileDialect(typed=True, mark=options.decimal)
        self._text_blocks = TextBlocks(data, options, notes)
        self._lines = _lines(data, self._text_blocks)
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

    def found(self) -> dict[str, str]:
        return self._text_blocks.found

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
                blocks = TextBlocks(again, self.options, Notes())
                return any(map(_has_weight, _lines(again, blocks)))
        head = _take(self._lines, limits.SAMPLE_ROWS)
        self._lines = chain(head, self._lines)
        return any(map(_has_weight, head))

    def read(self, request: Request) -> Chunk | None:
        positions = {name: i for i, name in enumerate([*self.names, *self.extras])}
        attributes = [*self._attributes, _WEIGHTS]
        lines = _take(self._lines, limits.CHUNK_CELLS // len(attributes) + 1)
        if not lines:
            return None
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
        for name in request.names:
            i = positions[name]
            columns[name] = _cells(attributes[i], [row[i] for row in rows])
        return Chunk(self, columns, len(rows), locator("line", numbers), skipped)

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
