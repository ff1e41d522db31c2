"""The sql command."""

import sys

import click

from tallybayes.cli.flags import (
    cost_option,
    min_probability_option,
    model_argument,
    threshold_option,
)
from tallybayes.cli.messages import print_note
from tallybayes.cli.output import check_output
from tallybayes.display import listing, printable
from tallybayes.notes import Notes


@click.command()
@model_argument
@click.option(
    "--table", required=True, metavar="NAME", help="The table or view to score, or SCHEMA.NAME."
)
@click.option(
    "--dialect",
    default="duckdb",
    show_default=True,
    metavar="D",
    help="duckdb, mysql, postgres, spark or sqlite; or, not tested on their databases, bigquery, "
    "databricks, redshift, snowflake or trino.",
)
@click.option("--keep", multiple=True, metavar="COLUMN", help="Carry an input column along.")
@threshold_option
@cost_option
@min_probability_option
@click.option(
    "--output", "-o", metavar="FILE", type=click.Path(allow_dash=True), help="Write here."
)
def sql(
    model_path: str,
    table: str,
    dialect: str,
    keep: tuple[str, ...],
    threshold: dict[str, float] | None,
    costs: dict[str, dict[str, float]] | None,
    min_probability: float | None,
    output: str | None,
) -> None:
    """Write a model as one SELECT, to score a table inside its database.

    The query returns the columns prediction and p_CLASS for each row. Text columns cannot be
    exported.
    """
    from tallybayes.atomic import replacing
    from tallybayes.export.sql import to_sql
    from tallybayes.model import file
    from tallybayes.model.decisions import Policy

    output = None if output == "-" else output
    check_output(output, [model_path])
    model, notes = file.load(model_path), Notes(print_note)
    policy = Policy.parse(model.classes, costs, min_probability, threshold)
    query = to_sql(model, table, dialect, keep, policy, notes) + "\n"
    kinds = model.settings.kinds
    if quantities := [name for name in model.settings.needed if kinds[name].reads == "quantity"]:
        notes.add(
            f"The table must hold real numbers, dates or times in {listing(quantities, 12)}. "
            "The query does not read text such as $5, 10% or 31/01/2024, as predict does."
        )
    if output is not None:
        with replacing(output) as written:
            written.write(query.encode())
    elif sys.stdout.isatty():
        # Strings give control characters by number, but SQL has no such way for names.
        click.echo("\n".join(map(_for_terminal, query.split("\n"))), nl=False)
    else:
        # As bytes, since a value that the locale cannot encode must not change.
        click.echo(query.encode(), nl=False)


def _for_terminal(line: str) -> str:
    return "".join(printable(c) if c < " " or "\x7f" <= c <= "\x9f" else c for c in line)
