"""The commands that add and subtract: learn, unlearn and merge."""

import contextlib
import dataclasses
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from tallybayes.cli.file_options import open_files, reading_options
from tallybayes.cli.fingerprints import fingerprint, fingerprint_in, record_of, refuse_rewritten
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
    from tallybayes.io.lake import Part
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
@click.option(
    "--group",
    metavar="COLUMN",
    help="With --retune, the column that names groups of rows.  [default: as in training]",
)
@click.option("--again", is_flag=True, help="Count even a file that the model has learnt before.")
@_update_options
def learn(**arguments: Any) -> None:
    """Add labelled rows to a model, keeping its settings unless you retune.

    A file that it has already learnt is skipped, so a job can be run again, and a folder can be
    given whole when only some of its files are new.
    """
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
    group: str | None = None,
    again: bool = False,
) -> None:
    """Add the files' rows to a saved model, or subtract them."""
    from tallybayes.data.labels import indices_in
    from tallybayes.io.inputs import model_examples
    from tallybayes.io.lake import parts_of
    from tallybayes.model import file
    from tallybayes.threads import thread_count
    from tallybayes.training import LocalSource, updates

    jobs, notes = thread_count(jobs), Notes(print_note)
    with _locked_if_present(model_path):
        model = file.load(model_path)
        parts = parts_of(files, notes)
        hashes = [fingerprint(part, model, read.sheet, target) for part in parts]
        new = parts if subtract or again else _not_yet_learnt(model, parts, hashes, notes)
        if not new and not retune:
            print_summary(f"Learnt no rows, and left {model_path} as it was", model)
            return
        if new:
            model.decay(decay)
        rows_before, classes_before = model.tally.class_counts.sum(), model.classes
        with open_files(new or parts, read, jobs, model=model) as tables:
            group = updates.groups_to_retune_by(model, group) if retune else None
            group = group and tables.match(group)
            examples = model_examples(tables, model, target, weight, also=group)
            examples.group_by(group)
            source = LocalSource(examples, jobs)
            if subtract:
                updates.unlearn(model, source, notes)
            elif new:
                updates.learn(model, source, notes, and_retune=retune)
                model.conventions = model.conventions.merged(tables.conventions())
            else:
                updates.retune(model, source, notes)
        model.adopt(dataclasses.replace(model.plan, target=model.target or source.target))
        _record_files(model, parts, hashes, subtract, again)
        file.save(model, model_path)
    old = set(indices_in(model.classes, classes_before).tolist())
    if added := [label for c, label in enumerate(model.classes) if c not in old]:
        notes.add(
            f"New to the model: the class {listing(added)}. If that is a slip, unlearn these rows."
        )
    rows = counted(abs(model.tally.class_counts.sum() - rows_before), "row")
    if subtract:
        done = f"Unlearnt {rows}"
    else:
        done = f"Learnt {rows}, and retuned on them" if retune else f"Learnt {rows}"
    print_summary(f"{done}. Updated {model_path}", model)


def _not_yet_learnt(
    model: "Model", parts: list["Part"], hashes: list[str | None], notes: Notes
) -> list["Part"]:
    refuse_rewritten(model, parts, hashes)
    learnt, new, skipped = set(map(fingerprint_in, model.files)), [], []
    for part, its_hash in zip(parts, hashes, strict=True):
        if its_hash in learnt:
            skipped.append(part.path)
        else:
            new.append(part)
            learnt.update(filter(None, [its_hash]))
    if skipped:
        notes.add(
            f"Skipped {counted(len(skipped), 'file')} that the model has already learnt: "
            f"{listing(skipped, 3)}. To count such rows twice, pass --again."
        )
    return new


def _record_files(
    model: "Model", parts: list["Part"], hashes: list[str | None], subtract: bool, again: bool
) -> None:
    """Keep a record in the model for each time that it counts a file."""
    records = defaultdict(list)
    for record in model.files:
        records[fingerprint_in(record)].append(record)
    for part, its_hash in zip(parts, hashes, strict=True):
        if its_hash is None:
            continue
        times = len(records[its_hash])
        times = times - 1 if subtract else times + 1 if again else max(times, 1)
        records[its_hash] = [record_of(part, its_hash)] * times  # It may have moved.
    model.files = [record for each in records.values() for record in each]


@contextlib.contextmanager
def _locked_if_present(path: str) -> Iterator[None]:
    """Keep other commands from changing the model at `path`, if there is one yet."""
    from tallybayes.atomic import locked

    with locked(path) if os.path.isfile(path) else contextlib.nullcontext():
        yield
