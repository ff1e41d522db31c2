"""The formats, and which of them reads a path: by its content first, and then by its name."""

import os
import re
from contextlib import ExitStack

from tallybayes.errors import InputError
from tallybayes.io.formats.byte_stream import Bytes, suffixes
from tallybayes.io.options import ReadOptions
from tallybayes.io.table_file import TableFile, empty_file
from tallybayes.notes import Notes

_SIGNATURES = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "xlsx",
    b"\xd0\xcf\x11\xe0": "xlsx",
}
EXTENSIONS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "xlsx"),
    ".arff": "arff",
}


def _detect(data: Bytes) -> str:
    for signature, name in _SIGNATURES.items():
        if data.head.startswith(signature):
            return name
    named = EXTENSIONS.get(suffixes(data.path)[0], "csv")
    # Only ASCII matters here, which in UTF-16 and UTF-32 is what is left without the zeros.
    text = data.head.replace(b"\0", b"").decode("ascii", "ignore").lstrip()
    if re.match(r'(?:\[\s*)?\{\s*"(?:[^"\\]|\\.)*"\s*:', text):
        return "jsonl" if named == "jsonl" else "json"
    if re.match(r"(?:%[^\r\n]*+\s*+)*+@relation\b", text, re.IGNORECASE):
        return "arff"
    if re.match(r"<(?:!doctype|html|\?xml|table)\b", text, re.IGNORECASE):
        raise InputError(
            f"{data.label} is a web page or XML, not a table.",
            "If it was downloaded, check the link; otherwise save it as CSV or xlsx.",
        )
    return "csv" if named == "xlsx" else named  # Many an export is CSV in all but name.


def open_file(path: str, options: ReadOptions, notes: Notes, stack: ExitStack) -> TableFile:
    """Open a file or folder and read its header. Each format is imported when it is met."""
    if path != "-" and os.path.isdir(path):
        from tallybayes.io.formats.folder import TextFolder

        return TextFolder(path, options, notes)
    data = Bytes(path, stack)
    if not data.head:
        raise empty_file(data.label)
    match options.format or _detect(data):
        case "parquet":
            from tallybayes.io.formats.columnar import Parquet

            return Parquet(data, options, notes)
        case "arrow":
            from tallybayes.io.formats.columnar import Arrow

            return Arrow(data, options, notes)
        case "json" | "jsonl" as name:
            from tallybayes.io.formats.json_records import JsonRecords

            return JsonRecords(data, options, notes, may_be_wrapped=name == "json")
        case "xlsx":
            from tallybayes.io.formats.workbook import Sheet

            return Sheet(data, options, notes)
        case "arff":
            from tallybayes.io.formats.arff import Arff

            return Arff(data, options, notes)
        case name:
            from tallybayes.io.formats.delimited import Delimited

            return Delimited(data, options, notes, likely="\t" if name == "tsv" else "")
