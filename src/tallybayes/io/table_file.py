"""What every file format provides, in two phases.

Opening a file works out how it is written, as a `FileDialect`. After that, each `Request` is
answered with the next `Chunk` of cells.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import TypeVar

import pyarrow as pa

from tallybayes.display import counted
from tallybayes.errors import InputError
from tallybayes.io.options import ReadOptions
from tallybayes.io.values import numbers
from tallybayes.notes import Notes

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class FileDialect:
    """How a file is written, as far as its start shows.

    Attributes
    ----------
    typed : bool
        Whether the format declares its types, so that a string is never a number.
    formats_numbers : bool
        Whether it writes stored numbers out as text itself, with `mark` or else a point.
    headerless : bool
        Whether there is no header, so that the names only number the columns.
    sparse : bool
        Whether rows may leave columns out, so that one can be asked for without being named.
    quotes_strings : bool
        Whether every string is in quotes, as R writes them, so that a bare NA is a missing value.
    delimiter : str or None
        That of delimited text, which hints at the decimal mark.
    mark : str or None
        The decimal mark, where it is settled for the whole file.
    sample : sequence of sequence of str
        The first cells of each column under a header, as evidence of its conventions.
    """

    typed: bool = False
    formats_numbers: bool = False
    headerless: bool = False
    sparse: bool = False
    quotes_strings: bool = False
    delimiter: str | None = None
    mark: str | None = None
    sample: Sequence[Sequence[str]] = ()

    @cached_property
    def sample_mark(self) -> str | None:
        """The decimal mark that the sample's columns of numbers prove, if they agree."""
        return numbers.common_mark(self.sample)


@dataclass(frozen=True)
class Request:
    """What is wanted of a file's next rows.

    Attributes
    ----------
    names : sequence of str
        The columns, which are the same in every request to one file.
    as_written : collection of str
        Those whose numbers are wanted as text, digit for digit.
    numbers, mark : mapping of str to Arrow type, str
        Those that may be parsed as these types with this decimal mark, where that is faster.
    undecided : collection of str
        Those whose type is yet to be inferred. Parsing would lose how they are written, so they
        come as text unless the file sees that all the rows that settle a type are alike.
    first, last : bool
        Whether no rows came before these, and whether no file follows this one. The rows that
        settle a type may span files.
    aligned : bool
        Whether results will be laid beside the rows, so that one of bare separators counts.
    """

    names: Sequence[str]
    as_written: Collection[str] = ()
    numbers: Mapping[str, pa.DataType] = field(default_factory=dict)
    mark: str = "."
    undecided: Collection[str] = ()
    first: bool = False
    last: bool = False
    aligned: bool = False


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of one file.

    `locate` names a row's position in the file, such as "line 12". `skipped` has one entry for
    each bad row left out: the number of this chunk's rows that came before it. `mark` is the
    decimal mark of any numbers that were parsed from delimited text.
    """

    file: "TableFile"
    columns: dict[str, pa.Array]
    rows: int
    locate: Callable[[int], str]
    skipped: Sequence[int] = ()
    mark: str | None = None

    def place(self, row: int) -> str:
        return ", ".join(filter(None, [self.file.label, self.locate(row)]))


class TableFile(ABC):
    """One table in one format, which can be read once.

    `extras` are columns that are not among `names`, and are read only if asked for.
    `partition_keys` are those of them that the file's folders give and that it does not hold.
    """

    names: list[str]
    dialect: FileDialect
    extras: Sequence[str] = ()
    partition_keys: Sequence[str] = ()
    weight_column: str | None = None
    _listed_keys: Sequence[str] = ()

    def __init__(self, label: str, options: ReadOptions, notes: Notes) -> None:
        self.label = label
        self.options = options
        self.notes = notes
        self._left_out: dict[str, tuple[int, str]] = {}

    @abstractmethod
    def read(self, request: Request) -> Chunk | None:
        """Give the next rows, or None at the end."""

    def add_partition(self, keys: Iterable[str], optional: bool) -> None:
        """Offer the columns that the file's folders give, unless it has them itself."""
        self.partition_keys = [key for key in keys if key not in self.names]
        self.extras = [*self.extras, *self.partition_keys]
        self._listed_keys = () if optional else self.partition_keys

    @property
    def columns(self) -> list[str]:
        """Those that are read by default: its own, and then those of its partition."""
        return [*self.names, *self._listed_keys]

    def progress(self) -> float | None:
        """Give the fraction read, where that can be known."""
        return None

    def found(self) -> dict[str, str]:
        """Give the delimiter and any encoding that was guessed, for a model to remember."""
        return {}

    def plain_type(self, name: str) -> pa.DataType | None:
        """Give the type of a column of text whose first cells are plain numbers."""
        return None

    def holds_strings(self, name: str) -> bool:
        """Tell whether the file itself says that a column's text is text, even if it is digits."""
        return self.dialect.typed

    def later_header(self, names: Sequence[str]) -> int | None:
        """Give the number of a line, below the one taken as the header, with all these names."""
        return None

    def bad_row(self, where: str, problem: str, fix: str = "Mend that row") -> None:
        """Refuse a row that cannot be read, or count it if such rows are to be skipped."""
        if not self.options.skip_bad_rows:
            raise InputError(
                f"{self.label}, {where} {problem}.",
                f"{fix}, or pass skip_bad_rows=True.",
                f"{fix}, or pass --skip-bad-rows.",
            )
        self.leave_out("bad row", f"{where}, which {problem}")

    def leave_out(self, what: str, where: str, rows: int = 1) -> None:
        """Count rows that were skipped, for `report`."""
        count, earliest = self._left_out.get(what, (0, where))
        self._left_out[what] = (count + rows, earliest)

    def report(self) -> None:
        """Say what was left out."""
        for what, (count, where) in self._left_out.items():
            at = "at" if count == 1 else "the first at"
            self.notes.add(f"Skipped {counted(count, what)} in {self.label}, {at} {where}.")


def locator(unit: str, positions: Sequence[int]) -> Callable[[int], str]:
    """Make the `locate` of a chunk whose rows are at these positions."""
    return lambda row: f"{unit} {positions[row]:,}"


def take(items: Iterator[T], count: int, size_of: Callable[[T], int], most: int) -> list[T]:
    """Take `count` items, or stop sooner once their sizes add up to more than `most`."""
    taken, size = [], 0
    for item in islice(items, count):
        taken.append(item)
        size += size_of(item)
        if size > most:
            break
    return taken


def empty_file(label: str) -> InputError:
    return InputError(f"{label} is empty.", "Give a file with a header and rows.")
