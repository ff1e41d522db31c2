"""Data lakes: folders of tables, whose subfolders named key=value each give a column.

The folders mean what they do to `pyarrow.dataset`. That module would import pandas, and would not
read an untidy CSV, so it is the one reader of files that opens each.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePath
from urllib.parse import unquote

import pyarrow as pa

from tallybayes.data import arrays
from tallybayes.data.names import fold
from tallybayes.display import counted, printable
from tallybayes.errors import InputError
from tallybayes.io.formats.byte_stream import suffixes
from tallybayes.io.formats.folder import entries_of
from tallybayes.io.formats.registry import EXTENSIONS
from tallybayes.notes import Notes

_KEY_VALUE = re.compile(r"([^=]+)=(.*)")
_NULL = "__HIVE_DEFAULT_PARTITION__"
# month=01 is a number, but zip=01234 is a code.
_WHOLE_NUMBER = re.compile(r"0\d?|-?[1-9]\d{0,17}", re.ASCII)
# These formats keep old files until they are vacuumed, so only their log says which rows exist.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}

Partition = Mapping[str, str | int | None]


@dataclass(frozen=True)
class Part:
    """A path to read, and the values that its folders give to all its rows.

    If the partition is `optional`, it is read only where a model or a flag asks for its columns.
    `folder` is the one that it was found in, unless it was given by name.
    """

    path: str
    partition: Partition = field(default_factory=dict)
    optional: bool = False
    folder: str | None = None

    def __fspath__(self) -> str:
        return self.path

    def cells(self, key: str, n_rows: int) -> pa.Array:
        value = self.partition[key]
        if value is None:
            return pa.nulls(n_rows)
        one = arrays.integers([value]) if isinstance(value, int) else arrays.strings([value])
        return pa.repeat(one[0], n_rows)


def parts_of(paths: Iterable[str | os.PathLike[str]], notes: Notes) -> list[Part]:
    """Put its files in the place of each folder of tables, and find every file's partition."""
    given = list(paths)
    if all(isinstance(path, Part) for path in given):
        return [path for path in given if isinstance(path, Part)]
    found: list[tuple[str, dict[str, str | None]]] = []
    folders: list[str | None] = []
    in_folders: set[str] = set()
    for path in [os.fspath(each) for each in given]:
        if path != "-" and os.path.isdir(path) and (tables := _tables_in(path, notes)):
            for table in tables:
                below = _partition(PurePath(os.path.relpath(table, path)).parts[:-1])
                found.append((table, _partition_ending(path) | below))
                folders.append(path)
                in_folders.update(below)
        else:
            found.append((path, _partition_ending(os.path.dirname(os.path.abspath(path)))))
            folders.append(None)
    keys = dict.fromkeys(key for _, partition in found for key in partition)
    # A folder that all the files share, such as seed=1, is as likely not to be a partition.
    optional = not in_folders and all(partition == found[0][1] for _, partition in found)
    columns = {key: _typed([partition.get(key) for _, partition in found]) for key in keys}
    return [
        Part(path, {key: values[i] for key, values in columns.items()}, optional, folders[i])
        for i, (path, _) in enumerate(found)
    ]


def spellings_of_partitions(parts: Sequence[Part]) -> dict[str, list[str | None]]:
    """Give each file's value, for the partitions that spell some value in more than one way."""
    found = {}
    for key in parts[0].partition:
        cells = [part.partition[key] for part in parts]
        values = [cell.strip() if isinstance(cell, str) else None for cell in cells]
        spellings = set(filter(None, values))
        if len(set(map(fold, spellings))) < len(spellings):
            found[key] = values
    return found


def _partition(folders: Iterable[str]) -> dict[str, str | None]:
    pairs = filter(None, map(_KEY_VALUE.fullmatch, folders))
    return {unquote(pair[1]): None if pair[2] == _NULL else unquote(pair[2]) for pair in pairs}


def _partition_ending(folder: str) -> dict[str, str | None]:
    """Read the folders named key=value with which a path ends."""
    upwards = takewhile(_KEY_VALUE.fullmatch, reversed(PurePath(os.path.abspath(folder)).parts))
    return _partition(reversed(list(upwards)))


def _typed(values: Sequence[str | None]) -> Sequence[str | int | None]:
    if all(value is None or _WHOLE_NUMBER.fullmatch(value) for value in values):
        return [None if value is None else int(value) for value in values]
    return values


def _tables_in(folder: str, notes: Notes) -> list[str]:
    """List a folder's tables, or none if it is rather a folder of texts."""
    files = list(_files_in(folder))
    tables = [path for path in files if _is_table(path)]
    if 2 * len(tables) < len(files):
        return []
    for log, name in _LOGS.items():
        if os.path.isdir(os.path.join(folder, log)):
            raise _has_a_log(folder, name)
    if len(tables) < len(files):
        other = os.path.relpath(min(set(files).difference(tables)), folder)
        notes.add(
            f"Read only the tables in {printable(folder)}, and skipped "
            f"{counted(len(files) - len(tables), 'file')} such as {printable(other)}."
        )
    return [path for path in tables if os.path.getsize(path)]  # Spark leaves empty ones.


def _files_in(folder: str) -> Iterator[str]:
    for entry in entries_of(folder):
        if entry.name.endswith(".metadata.json") and os.path.basename(folder) == "metadata":
            raise _has_a_log(os.path.dirname(folder), "Iceberg")
        if entry.name.startswith("_") and "=" not in entry.name:
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _files_in(entry.path)
        elif entry.is_file():
            yield entry.path


def _is_table(path: str) -> bool:
    extension = suffixes(path)[0]
    if extension == ".json":  # Elsewhere these may be documents to classify.
        return "=" in os.path.basename(os.path.dirname(path)) or "part-" in os.path.basename(path)
    if extension:
        return extension in EXTENSIONS
    try:
        with open(path, "rb") as file:  # Hive and Athena give their files no extension.
            return file.read(4) == b"PAR1"
    except OSError:
        return False  # Whichever reader gets it will say why.


def _has_a_log(folder: str, name: str) -> InputError:
    return InputError(
        f"{printable(folder)} is a table in the {name} format, whose files may hold deleted rows.",
        "Export it as Parquet, or pass fit a Polars or DuckDB scan of it.",
    )
