"""How much of a file is held at once, and the sizes past which it is refused."""

from tallybayes.errors import InputError

MIB = 2**20
BLOCK_BYTES = 4 * MIB
CHUNK_ROWS = 65_536
CHUNK_CELLS = 400_000  # For formats whose cells pass through Python objects.
SAMPLE_ROWS = 10_000  # How many rows settle a column's type, or a JSON file's names.
SAMPLE_BYTES = 48 * MIB  # The most that is held back to find those rows.

ROW_BYTES = 32 * MIB  # One row, record or document, and so also one cell.
COLUMNS = 100_000
NESTING = 32
WORKBOOK_BYTES = 1024 * MIB  # Unpacked.
SHEET_CELLS = 25_000_000  # The rectangle around a sheet's values, which is held whole.


def row_too_long(place: str) -> InputError:
    return InputError(
        f"{place} starts a row of more than {ROW_BYTES // MIB} MiB, which is the limit.",
        "Look there for a quote or bracket that is never closed, or shorten the cell.",
    )


def check_columns(label: str, count: int) -> None:
    if count > COLUMNS:
        raise InputError(
            f"{label} has more than {COLUMNS:,} columns, which is the limit.",
            "Check that each row is on a line of its own. Give word counts as one column of text.",
        )
