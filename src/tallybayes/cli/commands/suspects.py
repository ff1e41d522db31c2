"""The suspects command."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from tallybayes.cli.file_options import open_files, reading_options
from tallybayes.cli.flags import (
    files_argument,
    group_option,
    json_option,
    model_argument,
    model_target_option,
    weight_option,
)
from tallybayes.cli.output import print_result

if TYPE_CHECKING:
    from tallybayes.io import ReadOptions

_MOST_IN_JSON = 100_000


@click.command()
@model_argument
@files_argument
@model_target_option
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"How many rows to list: 20 by default, or {_MOST_IN_JSON:,} with --json.",
)
@group_option
@weight_option
@json_option
@reading_options
def suspects(
    model_path: str,
    files: tuple[str, ...],
    target: str | None,
    limit: int | None,
    group: str | None,
    weight: str | None,
    as_json: bool,
    read: "ReadOptions",
) -> None:
    """List the training rows whose labels are likeliest to be wrong.

    FILE holds rows that the model has learnt. Each is scored as if it had been left out, and they
    are ranked by the evidence against their labels. The table numbers rows from 1, as explain --row
    does; --json gives positions from 0.
    """
    from tallybayes.evaluation.suspects import SHOWN, rank
    from tallybayes.io.inputs import model_examples
    from tallybayes.model import file

    model = file.load(model_path)
    limit = limit or (_MOST_IN_JSON if as_json else SHOWN)
    with open_files(files, read, model=model) as tables:
        group = group and tables.match(group)
        examples = model_examples(tables, model, target, weight, also=group)
        examples.group_by(group)
        result = rank(model, examples, limit, shown=0 if as_json else limit)
    print_result(replace(result, rows=tables.with_bad_rows(result.rows)), as_json)
