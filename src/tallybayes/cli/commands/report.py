"""The report command."""

from functools import partial
from typing import TYPE_CHECKING

import click

from tallybayes.cli.file_options import open_files, reading_options
from tallybayes.cli.flags import model_argument, weight_option
from tallybayes.cli.messages import print_message, print_note
from tallybayes.cli.output import check_output
from tallybayes.notes import Notes

if TYPE_CHECKING:
    from tallybayes.io import ReadOptions


@click.command()
@model_argument
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(allow_dash=True))
@click.option(
    "--output", "-o", required=True, metavar="PAGE.html", type=click.Path(), help="Write here."
)
@click.option("--target", metavar="COLUMN", help="FILE's label column, if not as in training.")
@weight_option
@click.option("--positive", metavar="CLASS", help="The class to flag.  [default: the rarer of two]")
@click.option("--no-audit", is_flag=True, help="Skip trying other models, the slow part.")
@click.option(
    "--all-values",
    is_flag=True,
    help="Also hold rare words and values, such as names, so that the page scores exactly.",
)
@reading_options
def report(
    model_path: str,
    files: tuple[str, ...],
    output: str,
    target: str | None,
    weight: str | None,
    positive: str | None,
    no_audit: bool,
    all_values: bool,
    read: "ReadOptions",
) -> None:
    """Write one web page that explains a model and lets its reader try it.

    With a labelled FILE, the page also gives accuracy, calibration and whether another model could
    do better. It leaves out the words and values that fewer than three rows had, or fewer than
    three groups if the model knows of any.
    """
    from tallybayes.io.inputs import model_examples
    from tallybayes.model import file
    from tallybayes.report.page import write_page

    if not files and (target or weight):
        raise click.UsageError("--target and --weight describe a FILE, and none was given.")
    if output == "-":
        raise click.UsageError("The page is written to a file. Give -o a name, such as page.html.")
    check_output(output, [model_path, *files])
    model = file.load(model_path)
    write = partial(
        write_page, model, output, audit=not no_audit, positive=positive, all_values=all_values
    )
    if files:
        # The audit trains models of its own, which may use a column that this one does not.
        names = model.settings.needed if no_audit else model.settings.scored
        with open_files(files, read, model=model) as tables:
            examples = model_examples(tables, model, target, weight, names)
            write(examples, tables.notes)
    else:
        write(None, Notes(print_note))
    holds = (
        "It holds rare words and values, such as names. Share it only as you would the data."
        if all_values
        else "It leaves out rare words and values."
    )
    print_message(f"Wrote {output}, for a web browser. {holds}")
