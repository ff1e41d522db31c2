"""What the commands that change a saved model share."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from tallybayes.cli.fingerprints import fingerprints
from tallybayes.cli.flags import (
    files_argument,
    jobs_option,
    model_argument,
    model_target_option,
    weight_option,
)
from tallybayes.cli.output import print_summary
from tallybayes.cli.reading import open_files, reading_options
from tallybayes.display import counted, listing
from tallybayes.errors import note

if TYPE_CHECKING:
    from tallybayes.io import ReadOptions
    from tallybayes.model import Model


def update_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the arguments and flags of `update_model` to a command."""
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


def update_model(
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
    from tallybayes.model import Model, file
    from tallybayes.model.advice import note_outgrown
    from tallybayes.threads import thread_count
    from tallybayes.tuning import learn_and_retune

    jobs = thread_count(jobs)
    with locked_if_present(model_path):
        model = file.load(model_path)
        model.decay(decay)
        rows_before, classes_before = model.tally.class_counts.sum(), model.classes
        with open_files(files, read, jobs, model=model) as tables:
            examples = model_examples(tables, model, target, weight)
            if subtract:
                model.unlearn(examples, jobs)
            else:
                learn = learn_and_retune if retune else Model.learn
                learn(model, examples, jobs)
                model.conventions = model.conventions.merged(tables.conventions())
        model.target = model.target or examples.target
        repeated = _record_files(model, files, subtract)
        file.save(model, model_path)
    if repeated:
        note(
            f"The model had already learnt {listing(repeated)}, and now counts those rows again. "
            "If that is a slip, unlearn them once."
        )
    old = set(indices_in(model.classes, classes_before).tolist())
    if new := [label for c, label in enumerate(model.classes) if c not in old]:
        note(f"New to the model: the class {listing(new)}. If that is a slip, unlearn these rows.")
    rows = counted(abs(model.tally.class_counts.sum() - rows_before), "row")
    if subtract:
        done = f"Unlearnt {rows}"
    else:
        done = f"Learnt {rows}, and retuned on them" if retune else f"Learnt {rows}"
        note_outgrown(model.tuning, model.tally)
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
def locked_if_present(path: str) -> Iterator[None]:
    """Keep other commands from changing the model at `path`, if there is one yet."""
    from tallybayes.atomic import locked

    with locked(path) if os.path.isfile(path) else contextlib.nullcontext():
        yield
