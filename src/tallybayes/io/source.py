"""What every file format provides: names, and chunks of cells as they were written."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import pyarrow as pa

from tallybayes.data.conventions import FileConventions
from tallybayes.display import counted
from tallybayes.errors import InputError
from tallybayes.io.options import ReadOptions
from tallybayes.notes import Notes

T = TypeVar("T")

BLOCK_BYTES = 4 * 2**20
CHUNK_ROWS = 65_536
CHUNK_CELLS = 400_000  # For formats whose cells pass through Python objects.
SAMPLE_ROWS = 10_000  # How many rows settle a column's type, or a JSON file's names.
SAMPLE_BYTES = 48 * 2**20  # The most that is held back to find those rows.


@dataclass
class Chunk:
    """Consecutive rows of one source.

    `locate` names a row's position in the file, such as "line 12". `skipped` has one entry for
    each bad row left out: the number of this chunk's rows that came before it. `reparse` gives
    the columns again as text, if some were parsed as numbers.
    """

    source: "Source"
    columns: dict[str, pa.Array]
    rows: int
    locate: Callable[[int], str]
    skipped: Sequence[int] = ()
    reparse: Callable[[], dict[str, pa.Array]] | None = None

    def place(self, row: int) -> str:
        return ", ".join(filter(None, [self.source.label, self.locate(row)]))


class Source(ABC):
    """One table in one format, which can be read once.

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
    delimiter : str or None
        That of delimited text, which hints at the decimal mark.
    mark : str or None
        The decimal mark, where it is settled for the whole file.
    settled : FileConventions
        What has been worked out so far about how the file is written.
    sample : list of sequence of str
        The first cells of each column under a header, as evidence of its conventions.
    extras : sequence of str
        Columns that are not among `names`, and are read only if asked for.
    aligned : bool
        Whether results will be laid beside the rows, so that one of bare separators counts.
    as_written : set of str
        Columns whose numbers are wanted as text, digit for digit.
    plain_numbers : dict
        Columns that the format may parse as these types, where that is faster for it.
    plain_mark : str
        The decimal mark of those columns.
    """

    names: list[str]
    extras: Sequence[str] = ()
    typed = False
    formats_numbers = False
    headerless = False
    sparse = False
    aligned = False
    plain_mark = "."
    delimiter: str | None = None
    weight_column: str | None = None

    def __init__(self, label: str, options: ReadOptions, notes: Notes) -> None:
        self.label = label
        self.options = options
        self.notes = notes
        self.mark = options.decimal
        self.settled = FileConventions()
        self.as_written: set[str] = set()
        self.sample: list[Sequence[str]] = []
        self.plain_numbers: dict[str, pa.DataType] = {}
        self._left_out: dict[str, tuple[int, str]] = {}

    @abstractmethod
    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        """Yield all the rows of the named columns."""

    def progress(self) -> float | None:
        """Give the fraction read, where that can be known."""
        return None

    def propose_numbers(self, names: Sequence[str]) -> None:  # noqa: B027
        """Allow any of these columns that looks like plain numbers to be parsed so at once."""

    def later_header(self, names: Sequence[str]) -> int | None:
        """Give the number of a line, below the one taken as the header, with all these names."""
        return None

    @property
    def sample_mark(self) -> str | None:
        """The decimal mark that the sample's columns of numbers prove, if they agree."""
        return None

    def note_encoding(self, encoding: str, message: str) -> None:
        """Record the encoding that was guessed, and tell the user."""
        self.settled.found["encoding"] = encoding
        self.notes.add(message)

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


def locator(unit: str, numbers: Sequence[int]) -> Callable[[int], str]:
    """Make the `locate` of a chunk whose rows have these numbers."""
    return lambda row: f"{unit} {numbers[row]:,}"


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
