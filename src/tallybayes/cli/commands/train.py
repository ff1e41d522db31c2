"""The train command."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from tallybayes.cli.file_options import open_files, reading_options
from tallybayes.cli.fingerprints import fingerprint, record_of
from tallybayes.cli.flags import (
    files_argument,
    jobs_option,
    model_output_option,
    target_option,
    weight_option,
)
from tallybayes.cli.output import check_output, print_summary
from tallybayes.cli.settings import Choices, settings_options
from tallybayes.display import counted, listing
from tallybayes.errors import InputError

if TYPE_CHECKING:
    from tallybayes.data.frames import Frame
    from tallybayes.io import ReadOptions, TableStream
    from tallybayes.model import Model
    from tallybayes.training import Source


@click.command()
@files_argument
@target_option
@model_output_option
@click.option(
    "--like",
    metavar="MODEL",
    type=click.Path(),
    help="Copy this model's target, kinds and settings, so that the two can be merged.",
)
@click.option(
    "--unlabelled",
    metavar="FILE",
    type=click.Path(),
    multiple=True,
    help="Also count these rows' texts, under guessed classes. It helps where labels are few.",
)
@click.option(
    "--group",
    metavar="COLUMN",
    help="Rows with the same value here, such as one customer's, belong together. The model is "
    "tuned for new groups, and the column is not a feature.",
)
@click.option(
    "--descriptions",
    metavar="FILE",
    type=click.Path(),
    help="A table of label and text, which describes classes in words. Each counts as a row.",
)
@settings_options
@weight_option
@jobs_option
@reading_options
def train(
    files: tuple[str, ...],
    target: str | None,
    output: str,
    like: str | None,
    unlabelled: tuple[str, ...],
    group: str | None,
    descriptions: str | None,
    choices: Choices,
    weight: str | None,
    jobs: int,
    read: "ReadOptions",
) -> None:
    """Learn a model from labelled rows.

    FILE is a table (CSV, Parquet, xlsx, JSON Lines and others), a folder of tables, a folder with
    a subfolder of texts for each class, or - for standard input. Settings that no flag gives
    are tuned.
    """
    from tallybayes import training
    from tallybayes.io.descriptions import read_descriptions, typed_like
    from tallybayes.model import file
    from tallybayes.threads import thread_count
    from tallybayes.training.descriptions import add_descriptions

    check_output(output, [*files, *unlabelled, *filter(None, [descriptions])])
    if like and (unlabelled or descriptions):
        flag = "--unlabelled" if unlabelled else "--descriptions"
        raise InputError(f"--like only counts, so {flag} clashes.", "Drop one.")
    if like and (given := choices.given() + ["--group"] * bool(group)):
        raise InputError(f"--like copies every setting, so {given[0]} clashes.", "Drop one.")
    jobs = thread_count(jobs)
    original = file.load(like) if like else None
    n_guesses = 0
    with open_files(files, read, jobs, model=original) as tables:
        if original:
            model = _trained_like(original, tables, target, weight, jobs)
        elif target is None:
            raise InputError(
                "train needs to know which column to predict.",
                f"Give --target one of {listing(tables.names, 30)}.",
            )
        else:
            parameters = choices.parameters(tables)
            described = (
                read_descriptions(descriptions, target, tables.notes) if descriptions else {}
            )
            group = group and tables.match(group)
            examples = choices.examples(
                tables, target, weight, {group: "categorical"} if group else {}
            )
            examples.group_by(group)
            source: Source = training.LocalSource(examples, jobs)
            if unlabelled:
                source = source.rereadable()
            model = training.train(source, parameters, tables.notes)
            if unlabelled:
                from tallybayes.training.unlabelled import add_guesses

                texts = _texts_in(unlabelled, read, jobs, model)
                n_guesses = add_guesses(model, source, texts, tables.notes)
            if described:
                add_descriptions(model, typed_like(described, model.classes), tables.notes)
    model.conventions = model.conventions.merged(tables.conventions())
    hashes = (fingerprint(part, model, read.sheet, model.target) for part in tables.parts)
    model.files = [record_of(p, h) for p, h in zip(tables.parts, hashes, strict=True) if h]
    file.save(model, output)
    kinds = Counter(kind.name for kind in model.settings.kinds.values())
    columns = ", ".join(f"{n:,} {name.replace('ignore', 'ignored')}" for name, n in kinds.items())
    print_summary(f"Wrote {output}", model, f" Columns: {columns}.")
    if n_guesses:
        guessed = counted(n_guesses, "unlabelled row")
        click.echo(f"It also counts the text of {guessed}, under guessed classes.", err=True)
    if not like and model.tuning and model.tuning["rows"]:
        click.echo("Its settings were tuned; --plain gives the textbook classifier.", err=True)


def _trained_like(
    original: "Model", tables: "TableStream", target: str | None, weight: str | None, jobs: int
) -> "Model":
    """Count the files' rows into a new model with the original's kinds and settings."""
    from tallybayes.io.inputs import model_examples
    from tallybayes.training import LocalSource
    from tallybayes.training.advice import note_outgrown
    from tallybayes.training.pipeline import count
    from tallybayes.training.unlabelled import without_guesses

    examples = model_examples(tables, original, target, weight)
    plan = dataclasses.replace(without_guesses(original.plan), target=examples.target)
    model = count(LocalSource(examples, jobs), plan, tables.notes)
    model.conventions = original.conventions
    note_outgrown(model, tables.notes)
    return model


def _texts_in(
    files: tuple[str, ...], read: "ReadOptions", jobs: int, model: "Model"
) -> Iterator["Frame"]:
    """Read the model's text columns from some files."""
    from tallybayes.io.inputs import model_frames

    with open_files(files, read, jobs, model=model) as tables:
        yield from model_frames(tables, model, model.settings.reading("text"))
