"""What a caller can specify about how files and their columns are read."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from tallybayes.data.conventions import FileConventions
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.kernel import loops

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "arrow", "xlsx", "arff")
DATE_ORDERS = ("dmy", "mdy", "ymd")
NO_DELIMITER = "\x1f"  # Stands in for one in a file of a single column.
POSITION_OPTIONS = ("delimiter", "sheet", "header", "skip_lines")  # These find the table.
_REMEMBERED = (*POSITION_OPTIONS, "encoding", "decimal", "date_order", "na_values")
_CHARACTER_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "bar": "|",
    "pipe": "|",
    "space": " ",
    "none": NO_DELIMITER,
    "point": ".",
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read files. Whatever is left as None is worked out from each file.

    `read_table` describes the options, but for two that are set when reading for a model:
    `remembered`, how its training files were written, and `model_columns`, its columns' names.
    """

    format: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | int | None = None
    header: bool = True
    skip_lines: int | None = None
    na_values: Sequence[str] | None = None
    skip_bad_rows: bool = False
    rename: Mapping[str, str] = field(default_factory=dict)
    jobs: int = 1
    remembered: FileConventions = field(default_factory=FileConventions)
    model_columns: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("delimiter", "decimal"):
            given = getattr(self, name)
            object.__setattr__(self, name, _CHARACTER_NAMES.get(given, given))
        if self.na_values is not None:
            object.__setattr__(self, "na_values", _missing_markers(self.na_values))
        object.__setattr__(self, "jobs", max(self.jobs, 1))
        _check_choice("format", self.format, FORMATS)
        _check_choice("decimal mark", self.decimal, (".", ","))
        _check_choice("date order", self.date_order, DATE_ORDERS)
        _check_delimiter(self.delimiter)
        _check_encoding(self.encoding)
        if self.skip_lines is not None and self.skip_lines < 0:
            raise InputError(f"Cannot skip {self.skip_lines} lines.", "Give zero or more.")

    def told(self) -> dict[str, Any]:
        """Give the options that were set and that say how the files are written."""
        defaults = ReadOptions()
        given = {name: getattr(self, name) for name in _REMEMBERED}
        return {name: value for name, value in given.items() if value != getattr(defaults, name)}


def _missing_markers(given: Any) -> tuple[str, ...]:
    if isinstance(given, Mapping):  # As pandas takes it, with markers for each column.
        raise InputError("na_values cannot differ by column.", "Give one list for all of them.")
    values = [given] if isinstance(given, str | int | float) else given
    return tuple(str(value).strip() for value in values)


def _check_choice(what: str, given: str | None, choices: Sequence[str]) -> None:
    if given is not None and given not in choices:
        raise InputError(f"{quoted(given)} is not a {what}.", f"Use one of {listing(choices)}.")


def _check_delimiter(given: str | None) -> None:
    if given is not None and (len(given) != 1 or not given.isascii() or given in '"\r\n\0'):
        raise InputError(
            f"{quoted(given)} cannot be the delimiter.",
            "Give one ASCII character, or comma, semicolon, tab, bar, space or none.",
        )


def _check_encoding(given: str | None) -> None:
    try:
        if given is not None:
            codecs.getincrementaldecoder(given)
            "a".encode(given)  # Refuses codecs that are not for text, such as hex.
    except (LookupError, ValueError):
        raise InputError(
            f"{quoted(given)} is not a known encoding.",
            "Use a name such as utf-8, utf-16, windows-1252 or shift-jis.",
        ) from None


@dataclass(frozen=True)
class Expect:
    """How one column must be read.

    Parameters
    ----------
    type : str
        "auto" takes the type from the file. "number" gives float64, "date" timestamps and
        "duration" durations, both in microseconds; "time" gives times of day as they were
        written; "quantity" is whichever of those four fits best. "category" gives each value's
        key as a string, and "text" strings or lists of words. "vector" gives lists of numbers.
    known : Vocabulary, optional
        For a category, the keys that values written in other ways are matched to.
    position : (int, int), optional
        For a column of a model, its index and how many the model has.
    any_spelling : bool
        Whether a value matches a known key in another letter case, spacing or Unicode form too.
    """

    type: Literal[
        "auto", "number", "date", "time", "duration", "quantity", "category", "text", "vector"
    ]
    known: loops.Vocabulary | None = None
    position: tuple[int, int] | None = None
    any_spelling: bool = True
