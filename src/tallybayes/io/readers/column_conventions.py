"""A column's decimal mark, order of day and month, and century: settled by evidence or asking."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from tallybayes.data import arrays
from tallybayes.data.arrow import iso_dates
from tallybayes.data.conventions import Convention, FileConventions
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.io.options import NO_DELIMITER
from tallybayes.io.table_file import Chunk, TableFile
from tallybayes.io.values import dates, numbers
from tallybayes.io.values.cell_text import tidy

_MARK_NAMES = {".": "point", ",": "comma"}
_DOUBTFUL_YEARS = range(27, 70)  # As two digits, these are common in either century.
_NEAR_FUTURE = 5  # Years.


class ColumnConventions:
    """Reads the numbers and dates of one column of one file, all in the same way.

    `whole_column` yields the column's cells afresh, as far as they can be had. It is called
    only when the cells at hand leave a doubt. The evidence, strongest first, is an option,
    the column's own cells, the columns beside it, and a model's training files.
    """

    def __init__(
        self, name: str, file: TableFile, whole_column: Callable[[], Iterator[pa.Array]]
    ) -> None:
        self.file = file
        self.mark = file.dialect.mark
        self.found = FileConventions()  # What is certain enough for a model to remember.
        self._dialect = file.dialect
        self._name = name
        self._whole_column = whole_column
        self._assumed_mark = False  # Nothing in this file proves it, so a later cell may refute it.
        self._met_serial = False
        self._middle_year = file.options.remembered.middle_year.get(name)
        self._order: str | None = None
        self._proofs: dict[str, str] = {}  # For each order, a date that can be read in no other.

    def read_numbers(self, cells: pa.Array, chunk: Chunk) -> pa.Array:
        """Give int64 or float64, null where a cell is not a number."""
        values = self._numbers(cells, chunk)
        # JSON and workbooks store numbers with a point, however their authors write them.
        is_evidence = self._dialect.delimiter or self._dialect.mark or self.mark == ","
        if self.mark and is_evidence and not self._assumed_mark:
            self.found.decimal[self._name] = self.mark
        return values

    def take_parsed(self, values: pa.Array, mark: str) -> None:
        """Note the mark of numbers that came parsed from the file's text."""
        if self.mark is None and values.type == pa.float64():
            self.mark = self.found.decimal[self._name] = mark

    def _numbers(self, cells: pa.Array, chunk: Chunk) -> pa.Array:
        if (plain := self._plain(cells)) is not None:
            return plain
        found = numbers.number_forms(cells)
        if given := self.file.options.decimal:
            return arrays.only(found.values(given), found.point if given == "." else found.comma)
        proven = found.mark()
        if self._assumed_mark and proven not in (None, self.mark):
            against = found.comma & ~found.point if proven == "," else found.point & ~found.comma
            raise self._doubtful_number(cells, arrays.first(against), chunk)
        self.mark = self.mark or proven
        if self.mark is None and (doubtful := found.doubtful()).any():
            self.mark = self._settle_mark(found, cells, arrays.first(doubtful), chunk)
        return found.values(self.mark or ".")

    def _plain(self, cells: pa.Array) -> pa.Array | None:
        """Read cells that need no patterns and leave no doubt of the mark, or else give None."""
        has_point = bool((arrays.bytes_of(cells)[1] == ord(".")).any())
        if self.mark == ",":
            if has_point:
                return None
            return numbers.plain_numbers(pc.replace_substring(cells, ",", "."))
        plain = numbers.plain_numbers(cells)
        if plain is not None and has_point and self.mark is None:
            if not numbers.proves_point(cell.as_py() or "" for cell in cells.slice(0, 1000)):
                return None
            self.mark = "."
        return plain

    def _settle_mark(
        self, found: numbers.NumberForms, cells: pa.Array, row: int, chunk: Chunk
    ) -> str:
        """Choose the mark for a cell such as 1.234, at `row`, when no cell at hand proves it."""
        delimiter, beside = self._dialect.delimiter, self._dialect.sample_mark
        has_comma = found.doubtful(",").any()
        remembered = None if self._dialect.formats_numbers else self._remembered("decimal")
        if self._has_new_delimiter() and delimiter == (";" if has_comma else ","):
            # The file is not written as those were, and its delimiter goes with the cell's mark.
            remembered = "," if has_comma and remembered else None
        if not has_comma and delimiter != ";" and "," not in (beside, remembered):
            self._assumed_mark = not beside
            return "."
        for later in self._tidy_column():
            if mark := numbers.number_forms(later).mark():
                return mark
        if mark := self._indirect_evidence("decimal", beside, remembered):
            self._assumed_mark = not beside
            if remembered and (mark != remembered or (not beside and self._has_new_delimiter())):
                self.file.notes.add(
                    f"{self._holds(cells, row, chunk)}, which was read with a decimal "
                    f"{_MARK_NAMES[mark]}, but this file is not written as the training files "
                    "were. If that is wrong, name the decimal mark (--decimal)."
                )
            return mark
        if delimiter != ",":
            raise self._doubtful_number(cells, row, chunk)
        self.file.notes.add(
            f"{self._holds(cells, row, chunk)}, whose comma was taken to separate thousands. "
            "If it is a decimal comma, say so (--decimal comma)."
        )
        return "."

    def _remembered(self, convention: Convention) -> str | None:
        return self.file.options.remembered.of_column(convention, self._name)

    def _indirect_evidence(
        self, convention: Convention, beside: str | None, remembered: str | None
    ) -> str | None:
        """Trust the columns beside this one first, unless in training they differed from it."""
        if remembered and self.file.options.remembered.of_table(convention) is None:
            return remembered
        return beside or remembered

    def _has_new_delimiter(self) -> bool:
        delimiters = {self._dialect.delimiter, self.file.options.remembered.found.get("delimiter")}
        return len(delimiters - {None, NO_DELIMITER}) > 1

    def _doubtful_number(self, cells: pa.Array, row: int, chunk: Chunk) -> InputError:
        return InputError(
            f"{self._holds(cells, row, chunk)}, and the column does not settle whether its "
            "decimal mark is a point or a comma.",
            "Pass decimal='.' or decimal=','.",
            "Pass --decimal point or --decimal comma.",
        )

    def read_dates(self, cells: pa.Array, chunk: Chunk) -> pa.Array:
        """Give `dates.timestamps`, null where a cell is not a date."""
        if (plain := iso_dates(cells)) is not None:
            return plain

        days, times = dates.days_and_times(cells)

        def parse(values: list[str]) -> pa.Array:
            order = self.date_order(values, days, chunk)
            found = {text: dates.parse_date(text, order) for text in values}
            found |= self._in_their_century(_with_short_years(found), order)
            return dates.timestamps(found[text] or self._serial_date(text) for text in values)

        return dates.at_times(arrays.by_value(days, parse), times)

    def _in_their_century(self, days: dict[str, datetime], order: str) -> dict[str, datetime]:
        """Place years of two digits so that the column's dates lie as close together as can be."""
        years = {day.year for day in days.values()}
        if self._middle_year is None and any(year % 100 in _DOUBTFUL_YEARS for year in years):
            self._middle_year = self._settle_century(days, order)
        if self._middle_year is None:
            if years:
                self.found.middle_year.setdefault(self._name, dates.middle_year(years))
            return days
        self.found.middle_year[self._name] = self._middle_year
        return {text: dates.in_century_near(day, self._middle_year) for text, day in days.items()}

    def _settle_century(self, at_hand: dict[str, datetime], order: str) -> int:
        texts = {text for later in self._tidy_column() for text in _distinct_days(later)}
        days = at_hand | _with_short_years({text: dates.parse_date(text, order) for text in texts})
        middle = dates.middle_year(day.year for day in days.values())
        years = {dates.in_century_near(day, middle).year for day in days.values()}
        if min(years) < 1950 or max(years) > datetime.now().year + _NEAR_FUTURE:
            self.file.notes.add(
                f"In {self.file.label}, column {quoted(self._name)} has years of two digits, which "
                f"were read as from {min(years)} to {max(years)}. If that is the wrong century, "
                "write the years in full."
            )
        return middle

    def _serial_date(self, text: str) -> datetime | None:
        moment = dates.parse_serial(text)
        if moment and not self._met_serial:
            self._met_serial = True
            self.file.notes.add(
                f"In {self.file.label}, column {quoted(self._name)} has numbers for dates, which "
                f"were read as a spreadsheet counts days: {text} is {moment.date()}."
            )
        return moment

    def date_order(self, values: list[str], cells: pa.Array, chunk: Chunk) -> str:
        """Give the order in which to read `values`, which are among `cells`."""
        order = self.file.options.date_order or self._settle_order(values, cells, chunk)
        if order:
            self.found.date_order[self._name] = order
        return order or "dmy"

    def _settle_order(self, values: list[str], cells: pa.Array, chunk: Chunk) -> str | None:
        """Give the order, or None if it makes no difference to any date so far."""
        remembered = self._remembered("date_order")
        if not self._proofs and remembered == "ymd" and dates.all_fit(values, "ymd"):
            return "ymd"  # No cell can prove it, and 24-01-05 would seem to prove dmy.
        if not self._proofs and not remembered and dates.may_start_with_year(values):
            raise InputError(
                f"{self._holds(cells, arrays.first(arrays.present(cells)), chunk)}, "
                "and its dates may well start with the year.",
                "Pass date_order='ymd', or else 'dmy' or 'mdy'.",
                "Pass --date-order ymd, or else dmy or mdy.",
            )
        self._proofs = dates.proofs_of_order(values) | self._proofs
        doubtful = None if self._proofs else next(filter(dates.needs_order, values), None)
        if doubtful and not self._order:
            found = (dates.proofs_of_order(_distinct_days(later)) for later in self._tidy_column())
            self._proofs = next(filter(None, found), {})
            if not self._proofs:
                self._order = self._order_from_elsewhere(doubtful, cells, chunk)
        self._adopt_proven_order()
        return self._order

    def _adopt_proven_order(self) -> None:
        """Take the order that the cells prove, unless that contradicts how others were read."""
        if len(self._proofs) > 1:
            raise _no_order(
                f"In {self.file.label}, column {quoted(self._name)} has the day first in "
                f"{quoted(self._proofs['dmy'])} but the month first in "
                f"{quoted(self._proofs['mdy'])}."
            )
        for order, proof in self._proofs.items():
            if self._order not in (None, order):
                raise _no_order(
                    f"In {self.file.label}, column {quoted(self._name)} has {quoted(proof)}, "
                    f"but its earlier dates were read in the order {self._order}."
                )
            self._order = order

    def _order_from_elsewhere(self, doubtful: str, cells: pa.Array, chunk: Chunk) -> str:
        proofs = dates.proofs_of_order(
            cell.strip() for column in self._dialect.sample for cell in set(column)
        )
        beside = next(iter(proofs)) if len(proofs) == 1 else None
        order = self._indirect_evidence("date_order", beside, self._remembered("date_order"))
        if order is None or order == "ymd":
            row = arrays.first(arrays.among(cells, [doubtful]))
            raise _no_order(
                f"{self._holds(cells, row, chunk)}, and no date in the column settles whether "
                "the day or the month comes first."
            )
        return order

    def _tidy_column(self) -> Iterator[pa.Array]:
        return (tidy(cells, self.file.options.na_values) for cells in self._whole_column())

    def _holds(self, cells: pa.Array, row: int, chunk: Chunk) -> str:
        return (
            f"In {chunk.place(row)}, column {quoted(self._name)} holds {quoted(cells[row].as_py())}"
        )


def _no_order(problem: str) -> InputError:
    return InputError(
        problem,
        "Pass date_order='dmy' or date_order='mdy'.",
        "Pass --date-order dmy or --date-order mdy.",
    )


def _with_short_years(days: Mapping[str, datetime | None]) -> dict[str, datetime]:
    return {text: day for text, day in days.items() if day and dates.has_short_year(text)}


def _distinct_days(cells: pa.Array) -> list[str]:
    return list(dates.days_and_times(cells)[0].unique().drop_null().to_pylist())
