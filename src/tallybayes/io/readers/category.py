"""Column readers that give each cell as the key of a category."""

import pyarrow as pa
import pyarrow.compute as pc

from tallybayes.data import arrays
from tallybayes.data.names import fold
from tallybayes.data.spellings import contrasted
from tallybayes.display import quoted
from tallybayes.io.options import ReadOptions
from tallybayes.io.readers.column import Reader, UpcomingCells
from tallybayes.io.table_file import Chunk
from tallybayes.io.values import dates, numbers
from tallybayes.io.values.categories import (
    KnownValues,
    equal_fractions,
    is_fraction,
    new_key,
    typed_key,
)
from tallybayes.io.values.cell_text import (
    as_strings,
    format_cell,
    rewritten,
    simplified,
    tidy,
    without_missing,
)
from tallybayes.notes import Notes

_MOST_COMPARED = 50_000


class CategoryReader(Reader):
    """Reads a column as the keys of its values, for a model that knows none yet."""

    def __init__(
        self, name: str, options: ReadOptions, notes: Notes, lookahead: UpcomingCells
    ) -> None:
        super().__init__(name, options, notes, lookahead)
        self._typed: bool | None = None
        self._has_codes = False
        self._mark: str | None = None

    def read(self, cells: pa.Array, chunk: Chunk) -> pa.Array:
        self._mark = self._mark or chunk.file.dialect.mark
        cells = tidy(self._written(cells), self._na_values)
        if cells.null_count == len(cells):
            return cells
        if not chunk.file.dialect.typed and self._is_typed(chunk):
            if self._has_codes:
                cells = without_missing(cells)
            else:
                cells = rewritten(cells, lambda text: new_key(text, True, self._mark))
        return cells

    def _written(self, cells: pa.Array) -> pa.Array:
        if pa.types.is_float32(cells.type):
            # As a category it keeps its short form: 1.2, not 1.2000000476837158.
            cells = cells.cast(pa.string()).cast(pa.float64())
        return as_strings(self._without_sentinels(simplified(cells)))

    def _is_typed(self, chunk: Chunk) -> bool:
        """Tell whether the column's first values are all numbers or booleans."""
        if self._typed is None:
            distinct = without_missing(self._sample()).unique().drop_null()
            values = distinct.to_pylist()
            if not self._mark and chunk.file.dialect.delimiter != "," and "," in "".join(values):
                self._mark = numbers.number_forms(distinct).mark() or chunk.file.dialect.sample_mark
            self._typed = bool(values) and all(typed_key(value, self._mark) for value in values)
            self._has_codes = self._typed and self._finds_codes(values)
        return self._typed

    def _finds_codes(self, first_values: list[str]) -> bool:
        """Search the column for codes, such as 1.1 and 1.10, that are equal as numbers."""
        if not any(is_fraction(value, self._mark) for value in first_values):
            return False
        values = set(first_values)
        for cells in self._lookahead.whole_column(self.name):
            values.update(tidy(cells, self._na_values).unique().drop_null().to_pylist())
            if len(values) > _MOST_COMPARED:
                break
        if pair := equal_fractions(values, self._mark):
            self._notes.add(
                f"Column {quoted(self.name)} has both {quoted(pair[0])} and {quoted(pair[1])}, "
                "so its values were taken as written, and not as numbers."
            )
        return pair is not None


class MatchingReader(CategoryReader):
    """Reads a column as the keys that a model knows, however the file writes them."""

    def __init__(
        self,
        name: str,
        options: ReadOptions,
        notes: Notes,
        lookahead: UpcomingCells,
        known: KnownValues,
        is_label: bool,
        any_spelling: bool,
    ) -> None:
        super().__init__(name, options, notes, lookahead)
        self._known = known
        self._seeks_codes = is_label
        self._any_spelling = any_spelling
        self._matched_loosely: dict[str, str] = {}
        if self._na_values is None and "?" in known:
            self._na_values = ()  # The model was fitted on a frame, where that is a value.

    def read(self, cells: pa.Array, chunk: Chunk) -> pa.Array:
        written = self._written(cells)
        trimmed = tidy(written, self._na_values)
        known = self._known.holds(written)
        wanted = arrays.present(trimmed)
        if chunk.file.dialect.typed and not self._na_values:
            wanted = wanted | known  # Here an empty string is not a missing value.
        # What is known stays as written, lest trimming turn " a" into an equally known "a".
        cells = arrays.only(written, wanted)
        if not (unknown := wanted & ~known).any():
            return cells
        keys = self._matched(arrays.only(trimmed, unknown), trimmed, chunk)
        return pc.if_else(arrays.from_numpy(unknown), keys, cells)

    def _matched(self, unknown: pa.Array, column: pa.Array, chunk: Chunk) -> pa.Array:
        """Give the keys of the cells of `column` that the model does not know as written."""
        known, mark = self._known, chunk.file.dialect.mark
        if known.dated:
            values = column.unique().drop_null().to_pylist()
            order = self._conventions(chunk).date_order(values, column, chunk)
            unknown = rewritten(
                unknown, lambda text: format_cell(dates.parse_date(text, order)) or text
            )
        if self._seeks_codes and not chunk.file.dialect.typed:
            # A new class 1.10 must not be learnt as the known class 1.1.
            self._seeks_codes = False
            values = column.unique().drop_null().to_pylist()
            self._has_codes = not known.has_codes and self._finds_codes(values)
        return rewritten(unknown, lambda text: self._key(text, mark))

    def _key(self, text: str, mark: str | None) -> str | None:
        if is_fraction(text, mark) and (self._has_codes or self._known.has_codes):
            return text
        key = self._known.match(text, mark)
        if key is None:
            return new_key(text, self._known.typed, mark)
        if text != key.strip() and fold(text) == fold(key) and not typed_key(key):
            if not self._any_spelling:
                return text
            self._matched_loosely.setdefault(text, key)
        return key

    def report(self) -> None:
        if pairs := list(self._matched_loosely.items()):
            self._notes.add(
                f"Column {quoted(self.name)} has values that differ from known ones only in letter "
                f"case, spacing or Unicode form, and were read as those: {contrasted(pairs, 'as')}."
            )
