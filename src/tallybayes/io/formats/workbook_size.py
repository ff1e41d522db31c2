"""Measuring an xlsx file before it is loaded.

The loader holds a sheet as a full rectangle, with a copy of a shared string in every cell
that uses it, and ends the process if memory runs out. A file of a few kilobytes can do that.
"""

import re
import zipfile
from collections.abc import Iterator

from tallybayes.errors import InputError
from tallybayes.io import limits

# The reference of a row or cell that has content.
_REFERENCE = re.compile(rb"""r\s*=\s*["']([A-Za-z]{0,9})(\d{1,18})["'][^<>]*+(?<!/)>""")
_SHARED_USE = re.compile(rb"""t=["']s["'][^<>]*+>\s*<(?:\w+:)?v>(\d{1,18})<""")
_SHARED_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")
_SHARED_COUNT = re.compile(rb"""uniqueCount\s*=\s*["'](\d{1,20})""")
_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_TEXT_FORMULA = re.compile(rb't="str"><f[^<]*</f><v')  # Its result may well be empty.
_SHORT_STRING = 200  # Bytes. Copies of shorter strings are bounded by the limit on cells.


def check_workbook(archive: zipfile.ZipFile, label: str) -> bool:
    """Refuse a workbook that is past a limit, and tell whether any formula lacks its result."""
    members = archive.infolist()
    size = sum(member.file_size for member in members)
    _check_bytes(size, label)
    lengths: list[int] = []
    for member in members:
        if member.filename.lower().endswith("sharedstrings.xml"):
            lengths = _string_lengths(_pieces(archive, member, label), label)
    uncalculated = False
    longest = max(lengths, default=0)
    for member in members:
        columns, rows = 1, 1
        is_sheet = "sheets/" in member.filename.lower() and not member.filename.endswith(".bin")
        # Every part is read, since that is what proves the size that it declares.
        for piece in _pieces(archive, member, label, is_xml=is_sheet):
            if not is_sheet:
                continue
            if references := _REFERENCE.findall(piece):
                letters, digits = map(set, zip(*references, strict=True))
                columns = max(columns, *map(_column_number, letters))
                rows = max(rows, *map(int, digits))
            _check_cells(columns, rows, label)
            if longest > _SHORT_STRING:
                used = map(int, _SHARED_USE.findall(piece))
                size += sum(lengths[index] for index in used if index < len(lengths))
                _check_bytes(size, label)
            uncalculated |= bool(_UNCALCULATED.search(_TEXT_FORMULA.sub(b"", piece)))
    return uncalculated


def _pieces(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, label: str, is_xml: bool = True
) -> Iterator[bytes]:
    """Unpack a part a little at a time, cutting XML only after a cell, row or string."""
    held = b""
    with archive.open(member) as part:
        while block := part.read(limits.MIB):
            held += block
            end = len(held)
            if is_xml:
                last = max(held.rfind(tag) for tag in (b"c>", b"row>", b"si>", b'"/>'))
                end = 0 if last < 0 else held.index(b">", last) + 1
            if len(held) - end > limits.ROW_BYTES:
                raise limits.row_too_long(label)
            yield held[:end]
            held = held[end:]
    yield held


def _string_lengths(pieces: Iterator[bytes], label: str) -> list[int]:
    """Measure each shared string, with its markup."""
    lengths = [0]
    for piece in pieces:
        if declared := _SHARED_COUNT.search(piece, 0, 2000):
            _check_cells(1, int(declared[1]), label)
        first, *rest = map(len, _SHARED_END.split(piece))
        lengths[-1] += first
        lengths += rest
        _check_cells(1, len(lengths), label)
    lengths[0] = max(lengths[0] - 200, 0)  # Roughly the XML before the first string.
    return lengths


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + letter - ord("A") + 1
    return number


def _check_bytes(size: int, label: str) -> None:
    if size > limits.WORKBOOK_BYTES:
        raise InputError(
            f"{label} unpacks to more than {limits.WORKBOOK_BYTES // limits.MIB:,} MiB, "
            "which is the limit for a workbook.",
            "Save the sheet as CSV, which may be of any size.",
        )


def _check_cells(columns: int, rows: int, label: str) -> None:
    if columns * rows > limits.SHEET_CELLS:
        raise InputError(
            f"{label} has a sheet of {rows:,} rows by {columns:,} columns, "
            f"and the limit is {limits.SHEET_CELLS:,} cells.",
            "Delete any stray cell far from the table, or save the sheet as CSV.",
        )
