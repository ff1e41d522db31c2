"""Finding the table among the first rows of a sheet or text file: its header and columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from tallybayes.display import counted, quoted
from tallybayes.errors import InputError, note
from tallybayes.io import limits
from tallybayes.io.formats.splitting import Row, Splitter
from tallybayes.io.names import distinct_names
from tallybayes.io.options import NO_DELIMITER, ReadOptions
from tallybayes.io.source import empty_file
from tallybayes.io.values.cells import MISSING_MARKERS

LAYOUT_ROWS = 1000
TITLE_ROWS = 50
_SHORT_ROW_FIT = 0.9  # Enough to make a table, and to lose to a delimiter that fits exactly.
_FIGURE = re.compile(r"\s*[-+]?\d[\d.,/: -]*")


@dataclass(frozen=True)
class TablePosition:
    """Where a table is.

    Attributes
    ----------
    start : int
        How many rows come before the data.
    positions : dict
        Each column's name, and its index in a row. Every other cell must be empty.
    header : list of str
        The header's cells, trimmed, by which to know it if it is repeated; or else empty.
    """

    start: int
    positions: dict[str, int]
    header: list[str]

    @property
    def keeps_blank_rows(self) -> bool:
        """Whether an empty row is a record, as it well may be when there are few columns."""
        return len(self.positions) <= 2


def filled(cells: Sequence[str]) -> int:
    return len(cells) - list(map(str.strip, cells)).count("")


def trimmed(cells: Sequence[str]) -> list[str]:
    """Drop the spaces around cells, and the empty cells at the end."""
    kept = [cell.strip().lstrip("\ufeff") for cell in cells]
    while kept and not kept[-1]:
        kept.pop()
    return kept


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if any(row.cells))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_delimiter(text: str, likely: str, titled: bool) -> str:
    """Choose the delimiter that fits the most rows. `titled` allows rows above the header."""
    best, best_score = NO_DELIMITER, (0.0, False)
    # A comma is the likeliest to be part of the cells, so it loses a tie.
    for delimiter in "\t;|,":
        if delimiter in text:
            rows = list(islice(Splitter(text, delimiter), 2 * TITLE_ROWS))
            score = (_fit(rows, titled), delimiter == likely)
            if score[0] and score > best_score:
                best, best_score = delimiter, score
    return best


def _fit(rows: Sequence[Row], titled: bool) -> float:
    """Give the share of rows that are as wide as their header."""
    start = (titled and _find_header(rows)) or 0
    table = [row for row in rows[start:] if any(row.cells)]
    if not table or len(header := table[0].cells) < 2:
        return 0.0
    width = len(trimmed(header))
    fitting = 0.0
    for _, cells, fault in table:
        if fault:
            continue
        if len(cells) == len(header) or len(trimmed(cells)) <= width <= len(cells):
            fitting += 1
        elif 1 < len(cells) < width and not _is_prose(cells):
            fitting += _SHORT_ROW_FIT
    titles = sum(any(row.cells) for row in rows[:start])
    under_a_name = titles == start == 1 and header[1].startswith(" ")
    if titles and (fitting < 0.8 * len(table) or under_a_name):
        return 0.0  # More likely one column of prose.
    return fitting / (len(table) + titles)


def _is_prose(cells: Sequence[str]) -> bool:
    return cells[1].startswith(" ") and not any(map(_FIGURE.fullmatch, cells))


def _find_header(rows: Sequence[Row]) -> int | None:
    """Give the index of the first row that is not blank, nor a title above a fuller row."""
    counts = [filled(row.cells) for row in rows[: 2 * TITLE_ROWS]]
    used = [i for i, count in enumerate(counts) if count]
    if not used:
        return None
    width = usual_width(_below_preamble(rows))
    full = max((counts[i] for i in used if len(rows[i].cells) == width), default=1)
    first_full = next((i for i in used if counts[i] == full), 0)

    def is_in_preamble(i: int) -> bool:
        """Know "Author:,Jo" from a header as wide by the blank row that ends such rows."""
        below = (rows[j].cells for j in range(i + 1, len(counts)))
        after = next((c for c in below if not "".join(c[:1]).rstrip().endswith(":")), None)
        return after is not None and not filled(after)

    def is_title(i: int) -> bool:
        cells = rows[i].cells
        set_apart = 0 in counts[i:first_full]
        if len(cells) != width and (set_apart or cells[0].startswith("#")):
            return True
        if len(cells) > width and _is_above_names(rows, i):
            return True
        if full == len(cells) == filled(cells[1:]) + 1 and not cells[0] and not set_apart:
            return False  # pandas gives its index no name.
        labelled = cells[0].rstrip().endswith(":")
        if counts[i] >= full:
            return labelled and is_in_preamble(i)
        dated = any(map(_FIGURE.fullmatch, cells))
        return counts[i] * 2 <= full or set_apart or labelled or dated

    found = next((i for i in used[:TITLE_ROWS] if not is_title(i)), used[0])
    if found == used[0] or _could_be_header(rows, found):
        return found
    return max((i for i in used if i < found), key=counts.__getitem__)


def _below_preamble(rows: Sequence[Row]) -> Sequence[Row]:
    """Leave out a few narrow rows that a blank line sets apart, lest they outvote ragged ones."""
    blanks = [i for i, row in enumerate(rows[:TITLE_ROWS]) if not any(row.cells)]
    for blank in blanks:
        above, below = rows[:blank], rows[blank + 1 :]
        widest = max((len(row.cells) for row in above), default=0)
        wider = sum(len(row.cells) > widest for row in below[:TITLE_ROWS])
        if widest and wider > len(above):
            return below
    return rows


def _is_above_names(rows: Sequence[Row], index: int) -> bool:
    """Tell a title with commas from the header of short rows, by the row of words under it."""
    names, *below = [row.cells for row in rows[index + 1 : index + 20]] or [[]]
    if len(below) < 2 or len(names) != len(below[0]) or any(map(_FIGURE.fullmatch, names)):
        return False
    has_words = (cell.strip() not in ("", *MISSING_MARKERS) for cell in names)
    return all(has_words) and any(_holds_figures(rows[index + 2 :], i) for i in range(len(names)))


def _could_be_header(rows: Sequence[Row], index: int) -> bool:
    cells, below = rows[index].cells, rows[index + 1 : index + 100]
    figures = sum(1 for cell in cells if _FIGURE.fullmatch(cell))
    under_names = filled(rows[index - 1].cells) > 1
    if not below or figures == filled(cells) or (figures and under_names):
        return False
    recurring = {
        i
        for row in below
        if row.cells != cells
        for i, (cell, other) in enumerate(zip(cells, row.cells, strict=False))
        if cell.strip() and cell == other
    }
    # A column may be named for one of its values, as smoker is.
    return not recurring or (not under_names and len(recurring) * 2 < filled(cells))


def find_layout(rows: Sequence[Row], label: str, options: ReadOptions, unit: str) -> TablePosition:
    """Find the header among the first rows, and name the columns."""
    start = next((i for i, row in enumerate(rows) if filled(row.cells)), None)
    if start is None and options.skip_lines:
        raise InputError(
            f"{label} has nothing after its first {counted(options.skip_lines, unit)}.",
            "Give a smaller skip_lines.",
            "Give a smaller --skip-lines.",
        )
    if start is None:
        raise empty_file(label)
    limits.check_columns(label, max(len(row.cells) for row in rows[: start + 2]))
    if not options.header:
        return _without_header(rows, start)
    if options.skip_lines is None:
        start = _find_header(rows) or start
        _note_doubts(rows, start, label, unit)
    cells, body = rows[start].cells, rows[start + 1 :]
    if _has_row_names(cells, body):
        cells = ["", *cells]
        note(f"The header of {label} is a name short, so the first column must number rows.")
    # Blank names become what pandas makes them, so that a model fits either reading.
    named = {
        i: cell.strip() or f"Unnamed: {i}"
        for i, cell in enumerate(cells)
        if cell.strip() or _is_used(body, i)
    }
    names = distinct_names(list(named.values()), label)
    # In a single column, nothing tells either of these from a value.
    if len(names) > 1 and body and _is_rule(body[0]):
        start += 1
    elif len(names) > 1 and _has_units(body):
        start += 1
        note(f"Skipped {unit} {rows[start].line} of {label}, which gives the columns' units.")
    # Names as short as a and b could well be a row of values too.
    header = trimmed(cells) if any(len(cell.strip()) > 2 for cell in cells) else []
    return TablePosition(start + 1, dict(zip(names, named, strict=True)), header)


def _without_header(rows: Sequence[Row], start: int) -> TablePosition:
    width = usual_width(rows)
    if not _is_used(rows, width - 1):
        width -= 1
    return TablePosition(start, {f"column{i + 1}": i for i in range(max(width, 1))}, [])


def _is_used(rows: Sequence[Row], position: int) -> bool:
    return any(position < len(row.cells) and row.cells[position].strip() for row in rows)


def _has_row_names(header: list[str], body: Sequence[Row]) -> bool:
    """Recognise R's tables, which number their rows in a column that the header leaves out."""
    rows = [row.cells for row in body if row.cells]
    return (
        len(rows) > 1
        and all(len(cells) == len(header) + 1 for cells in rows)
        and all(cells[0] == str(i) for i, cells in enumerate(rows, 1))
        and _is_used(body, len(header))
    )


def _is_rule(row: Row) -> bool:
    """Recognise the line of dashes that Markdown and database shells put under a header."""
    cells = [cell.strip() for cell in row.cells if cell.strip()]
    if len(cells) == 1 < len(row.cells):
        return False
    return all(re.fullmatch(r"[-+:]{2,}", cell) for cell in cells) and "---" in "|".join(cells)


def _has_units(body: Sequence[Row]) -> bool:
    """Recognise a row with nothing but words like kg or (EUR), all above columns of numbers."""
    if len(body) < 4 or body[0].fault:
        return False
    units = {i: cell.strip() for i, cell in enumerate(body[0].cells) if cell.strip()}
    if set(units.values()) != {"-"} or len(units) in (1, len(body[0].cells)):
        units = {i: cell for i, cell in units.items() if cell not in MISSING_MARKERS}
    if any(re.match(r"\W*\d|\W*inf", cell, re.IGNORECASE) for cell in units.values()):
        return False
    bare = {i for i, cell in units.items() if cell[0] + cell[-1] not in ("()", "[]")}
    if not units or (len(units) == 1 and bare and len(body[0].cells) < 3):
        return False
    over_figures = {i for i in units if _holds_figures(body[1:20], i)}
    return bool(over_figures) and bare <= over_figures


def _holds_figures(rows: Sequence[Row], position: int) -> bool:
    cells = {row.cells[position].strip() for row in rows if position < len(row.cells)}
    values = cells - MISSING_MARKERS - {""}
    return bool(values) and all(map(_FIGURE.fullmatch, values))


def note_unsplit_rows(rows: Sequence[Row], label: str) -> None:
    """Point out a single column whose rows seem to have cells. Prose has a space after a comma."""
    lines = [row.cells[0] for row in rows if row.cells and not _FIGURE.fullmatch(row.cells[0])]
    for delimiter in "\t;|,":
        separator = re.compile(re.escape(delimiter) + r"(?! |\d{3}\b)")
        split = sum(len(separator.findall(line)) > 1 for line in lines)
        if len(lines) > 2 and split > len(lines) / 2 and split > 0.4 * len(rows):
            note(
                f"{label} was read as one column, since no line serves as a header for its rows "
                f"split at {quoted(delimiter)}. If it has more, say how many lines come before the "
                "header (--skip-lines) and name the delimiter (--delimiter)."
            )
            return


def _note_doubts(rows: Sequence[Row], start: int, label: str, unit: str) -> None:
    header = rows[start]
    if titles := [row for row in rows[:start] if filled(row.cells)]:
        title = next(cell for cell in titles[0].cells if cell.strip())
        note(
            f"Took {unit} {header.line} of {label} as the header, and skipped "
            f"{counted(len(titles), 'title row')} above it ({quoted(title)}). "
            "If that is wrong, say how many lines to skip (--skip-lines)."
        )
    elif any(re.fullmatch(r"\s*-?\d+[.,]\d+\s*", cell) for cell in header.cells):
        note(
            f"The first row of {label} was taken as its header, but has numbers in it. "
            "If it is data, say that there is no header (--no-header)."
        )
