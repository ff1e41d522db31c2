"""The report command."""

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
@click.option("--no-audit", is_flag=True, help="Skip the optimality verdict, the slow part.")
@reading_options
def report(
    model_path: str,
    files: tuple[str, ...],
    output: str,
    target: str | None,
    weight: str | None,
    no_audit: bool,
    read: "ReadOptions",
) -> None:
    """Write one web page that explains a model and lets its reader try it.

    With a labelled FILE, the page also gives accuracy, calibration and the optimality verdict.
    It holds values and words from the training data.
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
    if files:
        # The audit trains models of its own, which may use a column that this one does not.
        names = model.settings.needed if no_audit else model.settings.scored
        with open_files(files, read, model=model) as tables:
            examples = model_examples(tables, model, target, weight, names)
            write_page(model, output, examples, not no_audit, tables.notes)
    else:
        write_page(model, output, None, audit=False, notes=Notes(print_note))
    print_message(f"Wrote {output}, for a web browser. It holds values from the training data.")
