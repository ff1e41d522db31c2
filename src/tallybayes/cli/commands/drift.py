"""The drift command."""

import sys
from typing import TYPE_CHECKING

import click

from tallybayes.cli.file_options import open_files, reading_options
from tallybayes.cli.flags import files_argument, json_option, model_argument
from tallybayes.cli.output import print_result

if TYPE_CHECKING:
    from tallybayes.io import ReadOptions

_DRIFTED = 3  # Statuses 1 and 2 are for errors, which a pipeline must be able to tell apart.


@click.command()
@model_argument
@files_argument
@click.option("--fail", is_flag=True, help=f"Exit with status {_DRIFTED} if any column drifted.")
@json_option
@reading_options
def drift(
    model_path: str, files: tuple[str, ...], fail: bool, as_json: bool, read: "ReadOptions"
) -> None:
    """Compare new rows with those that a model learnt.

    Lists the columns by the effect of their change on predictions, and says what moved most in
    those whose change is both real and large. FILE needs no labels.
    """
    from tallybayes.evaluation.drift.column_drift import columns_to_compare, compare
    from tallybayes.io.inputs import model_frames
    from tallybayes.model import file

    model = file.load(model_path)
    with open_files(files, read, model=model) as tables:
        names = columns_to_compare(model, tables.names)
        result = compare(model, model_frames(tables, model, names), names, tables.notes)
    print_result(result, as_json)
    if fail and result.drifted:
        sys.exit(_DRIFTED)
