"""The commands that add and subtract: learn, unlearn and merge."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from tallybayes.cli.file_options import open_files, reading_options
from tallybayes.cli.fingerprints import fingerprints
from tallybayes.cli.flags import (
    files_argument,
    jobs_option,
    model_argument,
    model_output_option,
    model_target_option,
    weight_option,
)
from tallybayes.cli.messages import print_note
from tallybayes.cli.output import check_output, print_summary
from tallybayes.display import counted, listing
from tallybayes.notes import Notes

if TYPE_CHECKING:
    from tallybayes.io import ReadOptions
    from tallybayes.model import Model


def _update_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the arguments and flags of `_update_model` to a command."""
    for add in (
        reading_options,
        jobs_option,
        weight_option,
        model_target_option,
        files_argument,
        model_argument,
    ):
        command = add(command)
    return command


@click.command()
@click.option(
    "--decay",
    type=float,
    default=1.0,
    metavar="FACTOR",
    help="First multiply the old counts by this, above 0 and at most 1, so that old rows fade.",
)
@click.option(
    "--retune",
    is_flag=True,
    help="Then choose the smoothing and weights again, on these rows against all the counts.",
)
@_update_options
def learn(**arguments: Any) -> None:
    """Add labelled rows to a model, keeping its settings unless you retune."""
    _update_model(**arguments, subtract=False)


@click.command()
@_update_options
def unlearn(**arguments: Any) -> None:
    """Subtract rows that a model has learnt.

    A count that would fall below zero is refused, and the model is left as it was.
    """
    _update_model(**arguments, subtract=True)


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True, type=click.Path())
@model_output_option
def merge(models: tuple[str, ...], output: str) -> None:
    """Add models into one, as if trained on all their rows.

    They must count alike, which train --like ensures. Settings come from the first.
    """
    from tallybayes.model import file
    from tallybayes.model.merge import merge as merge_models
    from tallybayes.training.advice import note_outgrown

    check_output(output, ())
    notes = Notes(print_note)
    with _locked_if_present(output):
        merged = merge_models(map(file.load, models), notes, models)
        file.save(merged, output)
    note_outgrown(merged, notes)
    print_summary(f"Wrote {output}", merged)


def _update_model(
    model_path: str,
    files: tuple[str, ...],
    target: str | None,
    weight: str | None,
    jobs: int,
    read: "ReadOptions",
    *,
    subtract: bool,
    decay: float = 1.0,
    retune: bool = False,
) -> None:
    """Add the files' rows to a saved model, or subtract them."""
    from tallybayes.data.labels import indices_in
    from tallybayes.io.inputs import model_examples
    from tallybayes.model import file
    from tallybayes.threads import thread_count
    from tallybayes.training import LocalSource, updates

    jobs, notes = thread_count(jobs), Notes(print_note)
    with _locked_if_present(model_path):
        model = file.load(model_path)
        model.decay(decay)
        rows_before, classes_before = model.tally.class_counts.sum(), model.classes
        with open_files(files, read, jobs, model=model) as tables:
            source = LocalSource(model_examples(tables, model, target, weight), jobs)
            if subtract:
                updates.unlearn(model, source, notes)
            else:
                updates.learn(model, source, notes, and_retune=retune)
                model.conventions = model.conventions.merged(tables.conventions())
        model.adopt(dataclasses.replace(model.plan, target=model.target or source.target))
        repeated = _record_files(model, files, subtract)
        file.save(model, model_path)
    if repeated:
        notes.add(
            f"The model had already learnt {listing(repeated)}, and now counts those rows again. "
            "If that is a slip, unlearn them once."
        )
    old = set(indices_in(model.classes, classes_before).tolist())
    if new := [label for c, label in enumerate(model.classes) if c not in old]:
        notes.add(
            f"New to the model: the class {listing(new)}. If that is a slip, unlearn these rows."
        )
    rows = counted(abs(model.tally.class_counts.sum() - rows_before), "row")
    if subtract:
        done = f"Unlearnt {rows}"
    else:
        done = f"Learnt {rows}, and retuned on them" if retune else f"Learnt {rows}"
    print_summary(f"{done}. Updated {model_path}", model)


def _record_files(model: "Model", files: tuple[str, ...], subtract: bool) -> list[str]:
    """Keep the model's record of its files, and name those that it has now learnt again."""
    repeated = []
    for path, fingerprint in fingerprints(files):
        if subtract:
            if fingerprint in model.files:
                model.files.remove(fingerprint)
        else:
            if fingerprint in model.files:
                repeated.append(path)
            model.files.append(fingerprint)
    return repeated


@contextlib.contextmanager
def _locked_if_present(path: str) -> Iterator[None]:
    """Keep other commands from changing the model at `path`, if there is one yet."""
    from tallybayes.atomic import locked

    with locked(path) if os.path.isfile(path) else contextlib.nullcontext():
        yield
