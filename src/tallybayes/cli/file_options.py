"""What every command that reads tables shares: its flags and its progress bar."""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from tallybayes.cli.messages import print_note
from tallybayes.notes import Notes

if TYPE_CHECKING:
    from tallybayes.io import ReadOptions, TableStream
    from tallybayes.model import Model

# Listed again here, since importing the reading layer would make --help wait for Arrow.
_FORMATS = ["csv", "tsv", "json", "jsonl", "parquet", "arrow", "xlsx", "arff"]
_FLAGS: dict[str, dict[str, Any]] = {
    "--format": {
        "type": click.Choice(_FORMATS, case_sensitive=False),
        "metavar": "FORMAT",
        "help": f"Format of the input, if it is not recognised: {', '.join(_FORMATS)}.",
    },
    "--delimiter": {
        "metavar": "CHAR",
        "help": "What separates cells: a character, or comma, semicolon, tab, bar, space or none.",
    },
    "--encoding": {"metavar": "NAME", "help": "Encoding of the input, such as windows-1250."},
    "--decimal": {"metavar": "MARK", "help": "Decimal mark: point or comma."},
    "--date-order": {
        "type": click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
        "help": "How to read a date like 01/02/03.",
    },
    "--sheet": {"metavar": "NAME", "help": "Sheet of a workbook, by name or by number from 1."},
    "--no-header": {
        "is_flag": True,
        "help": "The first row is data. Columns are called column1, column2 and so on.",
    },
    "--skip-lines": {
        "type": click.IntRange(min=0),
        "metavar": "N",
        "help": "How many lines come before the header.",
    },
    "--na-values": {
        "multiple": True,
        "metavar": "A,B",
        "help": "What marks a missing value in any column, in place of a lone ?.",
    },
    "--rename": {
        "type": (str, str),
        "multiple": True,
        "metavar": "OLD NEW",
        "help": "Read the file's column OLD under the name NEW. Repeat for more.",
    },
    "--skip-bad-rows": {
        "is_flag": True,
        "help": "Leave out and count rows that cannot be read, instead of stopping.",
    },
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading flags to a command, which gets them as one argument, `read`."""

    @functools.wraps(command)
    def with_options(*arguments: Any, **given: Any) -> Any:
        from tallybayes.io import ReadOptions

        names = [flag.removeprefix("--").replace("-", "_") for flag in _FLAGS]
        flags = {name: given.pop(name) for name in names}
        flags["header"] = not flags.pop("no_header")
        flags["rename"] = dict(flags["rename"])
        lists = flags["na_values"]
        flags["na_values"] = [value for each in lists for value in each.split(",")] or None
        return command(*arguments, read=ReadOptions(**flags), **given)

    for flag, settings in reversed(_FLAGS.items()):
        click.option(flag, **settings)(with_options)
    return with_options


def open_files(
    files: Sequence["str | os.PathLike[str]"],
    read: "ReadOptions",
    jobs: int = 1,
    bar: bool = True,
    model: "Model | None" = None,
) -> "TableStream":
    """Open a command's files as one table, with a progress bar if standard error is a terminal.

    Files that are read for a `model` fall back on how its training files were written.
    """
    from tallybayes.io import open_tables
    from tallybayes.io.inputs import options_for_model

    if model is not None:
        read = options_for_model(model, read)
    return open_tables(files, dataclasses.replace(read, jobs=jobs), Notes(print_note), bar)
