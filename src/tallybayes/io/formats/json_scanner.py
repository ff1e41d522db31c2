"""The values in JSON text, one at a time, each with its line.

The standard library parses each value. ijson would also stream them, but it refuses the NaN that
Python writes for a missing number, and cannot give a bad record's line or go on after it.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.io import limits

_BETWEEN = re.compile(r"(?:[\s,\x1e\ufeff]++|(?://|#|```)[^\n]*+\n)*+")


class JsonNumber(str):
    """A number as it was written, which may have more digits than a float holds."""

    __slots__ = ()


def _constant(name: str) -> JsonNumber | None:
    """Read NaN as null, since Python writes it for a missing value in a column of any type."""
    return None if name == "NaN" else JsonNumber(name)


class JsonValue(NamedTuple):
    """A value of `size` characters that starts on `line`, or else what is wrong there."""

    line: int
    size: int
    content: Any
    fault: str | None = None


class JsonScanner:
    """Yields the values in a text: those at its top level, or those in its outer array."""

    def __init__(self, label: str, blocks: Iterator[bytes], line: int = 1) -> None:
        self._label = label
        self._blocks = blocks
        self._decoder = json.JSONDecoder(
            parse_float=JsonNumber, parse_int=JsonNumber, parse_constant=_constant
        )
        self._text = ""
        self._at = 0
        self._line = line
        self._in_array = False

    def __iter__(self) -> Iterator[JsonValue]:
        while mark := self._next_mark():
            if mark == ("]" if self._in_array else "["):
                self._in_array = not self._in_array
                self._advance(self._at + 1)
            else:
                yield self._value()
        if self._in_array:
            raise self._broken("is where the file ends, but its array is not closed")

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        if len(self._text) - self._at > limits.ROW_BYTES:
            raise limits.row_too_long(f"{self._label}, line {self._line:,}")
        block = next(self._blocks, None)
        if block is not None:
            self._text, self._at = self._text[self._at :] + block.decode(), 0
        return block is not None

    def _next_mark(self) -> str:
        while True:
            between = _BETWEEN.match(self._text, self._at)
            self._advance(between.end() if between else self._at)
            mark = self._text[self._at : self._at + 1]
            if mark not in ("", "/", "#", "`") or self._text.find("\n", self._at) >= 0:
                return mark
            if not self._read_more():
                return "" if self._text[self._at :] == "```" else mark

    def _value(self) -> JsonValue:
        while True:
            try:
                content, end = self._decoder.raw_decode(self._text, self._at)
            except RecursionError:
                raise too_deep(self._label, self._line) from None
            except json.JSONDecodeError as error:
                # With no line end after it, the fault may be only that the block ends there.
                if self._text.find("\n", error.pos) < 0 and self._read_more():
                    continue
                return self._skip_line(f"is not valid JSON ({error.msg.removesuffix(' at')})")
            if end < len(self._text) or isinstance(content, dict) or not self._read_more():
                value = JsonValue(self._line, end - self._at, content)
                self._advance(end)
                return value

    def _skip_line(self, fault: str) -> JsonValue:
        if self._in_array:
            raise self._broken(f"starts a record that {fault}")
        value = JsonValue(self._line, 0, None, fault)
        self._advance(self._text.find("\n", self._at) + 1 or len(self._text))
        return value

    def _broken(self, problem: str) -> InputError:
        return InputError(
            f"{self._label}, line {self._line:,} {problem}.", "Mend it, or export the file again."
        )


def too_deep(label: str, line: int) -> InputError:
    return InputError(
        f"{label}, line {line:,} is nested more than {limits.NESTING} deep, which is the limit.",
        "Flatten the records.",
    )


def rows_within(whole: dict[str, Any]) -> tuple[str, list[Any]] | None:
    """Give a description of where an object keeps its rows, and those rows, if it has any.

    >>> rows_within({"x": ["a", "b"], "y": ["c", "d"]})
    ('the keys', [{'x': 'a', 'y': 'c'}, {'x': 'b', 'y': 'd'}])
    """
    lists = [key for key, part in whole.items() if _is_list_of(part, dict)]
    if len(lists) == 1 and len(whole) <= 5:
        return f"the list under {quoted(lists[0])}", whole[lists[0]]
    if _is_list_of(whole.get("columns"), str) and _is_list_of(whole.get("data"), list):
        names, rows = whole["columns"], whole["data"]
        if all(len(row) == len(names) for row in rows):
            return "the list under 'data'", [dict(zip(names, row, strict=True)) for row in rows]
    if columns := _columns(list(whole.values())):
        rows = [dict(zip(whole, row, strict=True)) for row in zip(*columns, strict=True)]
        return "the keys", rows
    return None


def _is_list_of(part: Any, kind: type) -> bool:
    return isinstance(part, list) and bool(part) and all(isinstance(item, kind) for item in part)


def _columns(parts: list[Any]) -> list[Any] | None:
    """Recognise lists of one length, and the objects keyed by row number that pandas writes."""
    if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        numbered = parts and parts[0] and all(map(str.isdigit, parts[0]))
        return [[part[row] for row in parts[0]] for part in parts] if numbered else None
    alike = all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts)
    return parts if alike and len(parts) > 1 and parts[0] else None
