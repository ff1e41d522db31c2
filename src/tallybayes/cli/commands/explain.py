"""The explain command."""

import os
from typing import TYPE_CHECKING, Any

import click

from tallybayes.cli.file_options import open_files, reading_options
from tallybayes.cli.flags import json_option, model_argument
from tallybayes.cli.messages import print_note
from tallybayes.cli.output import print_result
from tallybayes.display import counted, listing, quoted
from tallybayes.errors import InputError
from tallybayes.notes import Notes

if TYPE_CHECKING:
    from tallybayes.data.frames import Frame
    from tallybayes.io import ReadOptions
    from tallybayes.model import Model


@click.command()
@model_argument
@click.argument("cells", metavar="COLUMN=VALUE... | FILE...", nargs=-1, required=True)
@click.option(
    "--row",
    type=click.IntRange(min=1),
    metavar="N",
    help="The row of FILE; 1 is the first under its header.",
)
@json_option
@reading_options
def explain(
    model_path: str, cells: tuple[str, ...], row: int | None, as_json: bool, read: "ReadOptions"
) -> None:
    """Work out one row's probabilities, factor by factor.

    Give its values as COLUMN=VALUE, or a FILE and --row. A column that you leave out is
    unknown, and COLUMN= is a blank.
    """
    from tallybayes.inspection import explanation
    from tallybayes.model import file

    model = file.load(model_path)
    if row is None:
        given = _typed_row(model, cells, read)
    elif any("=" in cell and not os.path.exists(cell) for cell in cells):
        raise InputError("--row goes with a FILE.", "Give either that, or COLUMN=VALUE pairs.")
    else:
        given = _file_row(model, cells, row, read)
    print_result(explanation.explain(model, given, Notes(print_note)), as_json)


def _cells_at(frame: "Frame", row: int, names: list[Any]) -> dict[Any, Any]:
    return {name: frame.column(name).take(slice(row, row + 1)).cells()[0] for name in names}


def _file_row(
    model: "Model", files: tuple[str, ...], row: int, read: "ReadOptions"
) -> dict[Any, Any]:
    """Find a row by its number from 1. Bad rows count, as they do in the output of predict."""
    from tallybayes.io.inputs import expectations, frame_of

    names, done = model.settings.needed, 0
    with open_files(files, read, bar=False, model=model) as tables:
        for batch in map(tables.align, tables.batches(expectations(model, names))):
            if row - 1 in tables.bad_rows:
                raise InputError(f"Row {row:,} is a bad row, and was skipped.", "Mend it first.")
            if row <= done + batch.num_rows:
                return _cells_at(frame_of(batch, names), row - done - 1, names)
            done += batch.num_rows
    raise InputError(
        f"The table in {listing(files)} has only {counted(done, 'row')}.", "Give a smaller --row."
    )


def _typed_row(model: "Model", cells: tuple[str, ...], read: "ReadOptions") -> dict[Any, Any]:
    """Read COLUMN=VALUE pairs by the same rules as the cells of a file."""
    from tallybayes.io import read_cells
    from tallybayes.io.inputs import expectations, frame_of, options_for_model

    scored, first = model.settings.scored, cells[0]
    if len(scored) == len(cells) == 1 and "=" not in first and not os.path.exists(first):
        values = {str(scored[0]): first}  # For a model of one column, the value alone will do.
    else:
        values = dict(_name_and_value(cell, model) for cell in cells)
    names = [name for name in scored if str(name) in values]
    options = options_for_model(model, read)
    batch = read_cells(values, expectations(model, names), options, Notes(print_note))
    return _cells_at(frame_of(batch, names), 0, names)


def _name_and_value(cell: str, model: "Model") -> tuple[str, str]:
    from tallybayes.io.names import absent_columns, match_names

    if "=" not in cell:
        is_file = os.path.exists(cell) or cell == "-"
        fix = "Say which row with --row N." if is_file else "Write COLUMN=VALUE, quoting spaces."
        raise InputError(f"{quoted(cell)} is not a column and its value.", fix)
    columns = [str(name) for name in model.layout.names]
    # A name or a value may itself hold "=", so try each one.
    splits = {cell[:i]: cell[i + 1 :] for i, sign in enumerate(cell) if sign == "="}
    found = match_names(splits, columns)
    if not found:
        raise absent_columns([cell.partition("=")[0]], columns, "The model")
    typed_name = next(iter(found))
    return found[typed_name], splits[typed_name]
