"""A scorecard as a workbook: its table, and a sheet whose formulas score one applicant."""

import io
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import pyarrow as pa
import xlsxwriter

from tallybayes.export.scorecard.columns import CardColumn, ends_after_training
from tallybayes.io.xlsx_writer import write_text
from tallybayes.terms import Intervals

_DAY = 86400  # A spreadsheet counts dates, times and durations in days.
_YEAR_1970 = 25569
_LEAST_DIFFERENCE = 1e-12  # Relative: 4 ms in a date, which some programs keep only to 1 ms.
_FORMATS = {"date": "yyyy-mm-dd hh:mm", "time": "hh:mm:ss", "duration": "[h]:mm:ss"}


class Scale(NamedTuple):
    base: int
    points: float
    odds: float
    pdo: float
    positive: str


def write_workbook(
    file: IO[bytes],
    table: pa.Table,
    columns: Sequence[CardColumn],
    scale: Scale,
    sentences: Sequence[str],
) -> None:
    """Write the card's `table`, whose lines are those of its `columns`, in order."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        card, applicant = book.add_worksheet("Scorecard"), book.add_worksheet("Applicant")
        _write_table(book, card, table)
        applicant.write_row(0, 0, ["column", "value", "points", "bin", "line"], _bold(book))
        applicant.set_column("A:B", 26)
        applicant.set_column("D:D", 26)
        first = 2
        for row, column in enumerate(columns, 2):
            _write_column(book, card, applicant, column, row, first)
            first += len(column.lines)
        _write_total(book, applicant, scale, len(columns) + 2, sentences)
    file.write(content.getvalue())


def _bold(book: Any) -> Any:
    return book.add_format({"bold": True})


def _write_table(book: Any, sheet: Any, table: pa.Table) -> None:
    sheet.write_row(0, 0, [*table.column_names, "from"], _bold(book))
    sheet.freeze_panes(1, 0)
    sheet.set_column("A:B", 26)
    sheet.set_column("D:D", None, book.add_format({"num_format": "0.0%"}))
    sheet.set_column("E:E", None, book.add_format({"num_format": "0.000"}))
    sheet.set_column("G:G", 17, book.add_format({"num_format": "0.000"}))
    sheet.set_column("H:H", 17)
    for row, line in enumerate(table.to_pylist(), 1):
        for i, cell in enumerate(line.values()):
            if isinstance(cell, str):
                write_text(sheet, row, i, cell, line["column"])
            elif cell is not None:
                sheet.write_number(row, i, cell)


def _write_column(
    book: Any, card: Any, applicant: Any, column: CardColumn, row: int, first: int
) -> None:
    """Write the applicant's `row` for a column whose lines start at row `first` of the card."""
    last = first + len(column.lines) - column.has_blanks - 1
    cell, line = f"B{row}", f"E{row}"
    if axis := column.intervals:
        number_format = _FORMATS.get(axis.unit or "", "General")
        edges = _spreadsheet_edges(axis)
        card.write_column(first, 7, edges, book.add_format({"num_format": number_format}))
        # A number that was typed as text still counts, and any other text is an error.
        number = f"IF(ISTEXT({cell}),VALUE({cell}),{cell}+0)"
        reached = f"SUMPRODUCT(--(Scorecard!H{first + 1}:H{last}<={number}))" if len(edges) else 0
        found = f"{first}+{reached}"
    else:
        number_format, values = "@", f"Scorecard!$B${first}:$B${last}"
        text = f'{cell}&""'
        if {each.bin for each in column.lines} & {"true", "false"}:
            # A spreadsheet writes TRUE in its own language, or as 1.
            text = f'IF(ISTEXT({cell}),{cell},IF({cell},"true","false"))'
        found = _line_of_value(text, values)
        choices = {"validate": "list", "source": f"={values}", "show_error": False}
        applicant.data_validation(cell, choices)
    write_text(applicant, row - 1, 0, str(column.name), column.name)
    style = book.add_format({"num_format": number_format, "bg_color": "#FFF8DC", "border": 1})
    applicant.write_blank(cell, None, style)
    blank = last + 1 if column.has_blanks else 0
    _write_formula(applicant, line, f'IF(TRIM({cell})="",{blank},{found})')
    _write_formula(applicant, f"C{row}", f"IF({line}=0,0,INDEX(Scorecard!F:F,{line}))")
    _write_formula(applicant, f"D{row}", f'IF({line}=0,"(no line)",INDEX(Scorecard!B:B,{line}))')


def _spreadsheet_edges(axis: Intervals) -> list[float]:
    edges = axis.edges / (1 if axis.unit == "number" else _DAY)
    edges += _YEAR_1970 if axis.unit == "date" else 0
    if ends_after_training(axis):
        edges[-1] += abs(edges[-1]) * _LEAST_DIFFERENCE
    return [*edges.tolist()]


def _line_of_value(text: str, values: str) -> str:
    """A formula for the row of the same value, or else of the only one spelt like it, or 0.

    MATCH and VLOOKUP would take * and ? for wildcards, and could not tell Aa from aa.
    """
    same, alike = f"EXACT({values},{text})", f"EXACT(LOWER(TRIM({values})),LOWER(TRIM({text})))"
    otherwise = f"IF(SUMPRODUCT(--{alike})=1,SUMPRODUCT({alike}*ROW({values})),0)"
    return f"IF(SUMPRODUCT(--{same})=1,SUMPRODUCT({same}*ROW({values})),{otherwise})"


def _write_total(book: Any, sheet: Any, scale: Scale, row: int, sentences: Sequence[str]) -> None:
    sheet.write_row(f"A{row}", ["base", None, scale.base])
    sheet.write_string(f"A{row + 1}", "score", _bold(book))
    _write_formula(sheet, f"C{row + 1}", f"SUM(C2:C{row})", _bold(book))
    sheet.write_string(f"A{row + 2}", f"probability of {scale.positive}")
    odds = f"{float(scale.odds)}*2^((C{row + 1}-({float(scale.points)}))/{float(scale.pdo)})"
    _write_formula(sheet, f"C{row + 2}", f"1/(1+{odds})", book.add_format({"num_format": "0.0%"}))
    for i, sentence in enumerate(["Fill in the shaded cells.", *sentences], row + 4):
        sheet.write_string(f"A{i}", sentence)


def _write_formula(sheet: Any, cell: str, formula: str, style: Any = None) -> None:
    # XlsxWriter would store 0 as the result, which LibreOffice shows without recalculating.
    sheet.write_formula(cell, f"={formula}", style, "")
