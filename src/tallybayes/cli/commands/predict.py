"""The predict command."""

import sys
from typing import TYPE_CHECKING

import click

from tallybayes.cli.file_options import open_files, reading_options
from tallybayes.cli.flags import (
    cost_option,
    files_argument,
    jobs_option,
    json_option,
    min_probability_option,
    model_argument,
    threshold_option,
)
from tallybayes.cli.messages import print_note
from tallybayes.cli.output import check_output
from tallybayes.display import counted
from tallybayes.errors import InputError
from tallybayes.notes import Notes

if TYPE_CHECKING:
    from tallybayes.io import ReadOptions


@click.command()
@model_argument
@files_argument
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    type=click.Path(allow_dash=True),
    help="Write here, as CSV, xlsx, Parquet or JSON Lines by extension.",
)
@click.option(
    "--keep", multiple=True, metavar="COLUMN", help="Carry an input column along. Repeat for more."
)
@threshold_option
@cost_option
@min_probability_option
@click.option(
    "--min-familiarity",
    type=float,
    metavar="F",
    help="Leave the prediction empty if a text is less typical than all but this share of the "
    "training texts.  [default: 0.01 with --min-probability, else 0]",
)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="K",
    help="In place of every p_CLASS, write the K likeliest: class_1, probability_1 and so on.",
)
@click.option(
    "--reasons",
    "n_reasons",
    type=click.IntRange(0, 1000),
    metavar="K",
    help="Add each row's K strongest reasons, as reason_1 and so on.",
)
@click.option(
    "--reasons-for",
    metavar="CLASS",
    help="Give the reasons for this class, whatever is predicted: 3, or as many as --reasons.",
)
@click.option("--raw", is_flag=True, help="Leave cells that a spreadsheet would run as formulas.")
@jobs_option
@json_option
@reading_options
def predict(
    model_path: str,
    files: tuple[str, ...],
    output: str | None,
    keep: tuple[str, ...],
    threshold: dict[str, float] | None,
    costs: dict[str, dict[str, float]] | None,
    min_probability: float | None,
    min_familiarity: float | None,
    top: int | None,
    n_reasons: int | None,
    reasons_for: str | None,
    raw: bool,
    jobs: int,
    as_json: bool,
    read: "ReadOptions",
) -> None:
    """Predict each row's class, with a probability for every class.

    Writes CSV to standard output: a row for each input row, in order, with the columns
    prediction and p_CLASS. The prediction is the likeliest class, unless --threshold or --cost
    chooses another.
    """
    import pyarrow as pa

    from tallybayes.evaluation.drift import DriftNotes
    from tallybayes.export.predictions import PredictionColumns
    from tallybayes.io import table_writer
    from tallybayes.io.inputs import expectations, frame_of
    from tallybayes.model import file
    from tallybayes.model.decisions import Policy
    from tallybayes.threads import thread_count

    output = None if output == "-" else output
    check_output(output, [model_path, *files])
    if as_json and output is not None:
        raise InputError("--json is for standard output.", "Drop it, and end -o's name in .json.")
    model, jobs = file.load(model_path), thread_count(jobs)
    expect = expectations(model, model.settings.needed)
    policy = Policy.parse(model.classes, costs, min_probability, threshold)
    predictions = PredictionColumns(
        model, policy, Notes(print_note), top, n_reasons, reasons_for, min_familiarity
    )
    kept = list(dict.fromkeys(keep))
    names = predictions.names(kept)
    drift = DriftNotes(model)
    bar = output is not None or not sys.stdout.isatty()
    with (
        open_files(files, read, jobs, bar, model) as tables,
        table_writer(output, raw, as_json, tables.untyped(kept)) as writer,
    ):
        for batch in tables.batches(expect, kept):
            # An empty batch is written too, since it gives the header.
            for start in range(0, max(batch.num_rows, 1), predictions.most_rows):
                piece = batch.slice(start, predictions.most_rows)
                results = predictions.columns(frame_of(piece, model.layout.names), jobs)
                columns = [*piece.columns[len(expect) :], *results]
                writer.write(tables.align(pa.RecordBatch.from_arrays(columns, names), start))
            drift.add(frame_of(batch, model.layout.names))
    if predictions.n_unfamiliar:
        predictions.remarks.notes.add(
            f"Left {counted(predictions.n_unfamiliar, 'row')} undecided as unfamiliar, at "
            f"--min-familiarity {predictions.min_familiarity:g}."
        )
    predictions.report()
    drift.report(predictions.remarks.notes)
