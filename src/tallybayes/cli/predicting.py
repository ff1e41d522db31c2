"""The predict command."""

import dataclasses
import sys
from typing import TYPE_CHECKING

import click

from tallybayes.cli.options import check_output, files_argument, jobs_option, model_argument
from tallybayes.cli.reading import reading_options

if TYPE_CHECKING:
    from tallybayes.reading.files import ReadOptions


@click.command()
@model_argument
@files_argument
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    type=click.Path(allow_dash=True),
    help="Write here, as CSV, Parquet or JSON Lines by extension.",
)
@click.option("--keep", multiple=True, metavar="COLUMN", help="Carry an input column along.")
@click.option("--raw", is_flag=True, help="Leave cells that a spreadsheet would run as formulas.")
@jobs_option
@reading_options
def predict(
    model_path: str,
    files: tuple[str, ...],
    output: str | None,
    keep: tuple[str, ...],
    raw: bool,
    jobs: int,
    read: "ReadOptions",
) -> None:
    """Predict each row's class, with a probability for every class.

    Writes CSV to standard output: a row for each input row, in order, with the columns
    prediction and p_CLASS.
    """
    import pyarrow as pa

    from tallybayes.cli.inputs import expectations, frame_of, read_batches
    from tallybayes.model import file
    from tallybayes.model.scorer import Remarks
    from tallybayes.model.threads import thread_count
    from tallybayes.reading.arrays import from_numpy
    from tallybayes.reading.arrow import from_labels
    from tallybayes.reading.cells import key_of
    from tallybayes.reading.files import open_tables, table_writer

    output = None if output == "-" else output
    check_output(output, [model_path, *files])
    model, jobs, remarks = file.load(model_path), thread_count(jobs), Remarks()
    expect = expectations(model, model.settings.scored)
    labels = from_labels(model.classes)
    names = ["prediction", *(f"p_{key_of(label)}" for label in model.classes)]
    kept = [f"input_{name}" if name in names else name for name in dict.fromkeys(keep)]
    with (
        open_tables(files, dataclasses.replace(read, jobs=jobs)) as tables,
        table_writer(output, raw=raw) as writer,
    ):
        bar = output is not None or not sys.stdout.isatty()
        for batch in read_batches(tables, expect, list(dict.fromkeys(keep)), bar):
            scores = model.score(frame_of(batch, model.layout.names), jobs=jobs, remarks=remarks)
            best = labels.take(from_numpy(scores.argmax(axis=1)))
            columns = [*batch.columns[len(expect) :], best, *map(from_numpy, scores.T)]
            writer.write(tables.align(pa.RecordBatch.from_arrays(columns, [*kept, *names])))
    remarks.warn()
