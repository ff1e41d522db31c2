"""The evaluate command."""

from typing import TYPE_CHECKING, Any

import click

from tallybayes.cli.file_options import open_files, reading_options
from tallybayes.cli.flags import (
    cost_option,
    files_argument,
    group_option,
    jobs_option,
    json_option,
    target_option,
    threshold_option,
    weight_option,
)
from tallybayes.cli.output import print_result
from tallybayes.cli.settings import Choices, settings_options
from tallybayes.display import listing
from tallybayes.errors import InputError

if TYPE_CHECKING:
    from tallybayes.io import ReadOptions


@click.command()
@files_argument
@target_option
@click.option(
    "--model", "model_path", metavar="MODEL", type=click.Path(), help="Test this saved model."
)
@click.option(
    "--folds",
    type=click.IntRange(min=2),
    metavar="K",
    help="Folds of cross-validation.  [default: 5]",
)
@group_option
@click.option(
    "--time",
    metavar="COLUMN",
    help="Order the rows by these dates, numbers or periods, and test each period on a model of "
    "its past.",
)
@click.option(
    "--positive",
    metavar="CLASS",
    help="The class to give thresholds and segments for.  [default: the rarer of two]",
)
@click.option(
    "--by",
    metavar="COLUMN",
    help="Score the rows of each value here apart. It need not be a feature.",
)
@threshold_option
@cost_option
@settings_options
@weight_option
@jobs_option
@json_option
@reading_options
def evaluate(
    files: tuple[str, ...],
    target: str | None,
    model_path: str | None,
    folds: int | None,
    group: str | None,
    time: str | None,
    positive: str | None,
    by: str | None,
    threshold: dict[str, float] | None,
    costs: Any,
    choices: Choices,
    weight: str | None,
    jobs: int,
    as_json: bool,
    read: "ReadOptions",
) -> None:
    """Measure a model beside a baseline, and tabulate its thresholds.

    With --model, test a saved model on the labelled rows of FILE. Otherwise cross-validate
    what train would make of them, tuning each fold without its test rows. Where rows come in
    groups, or a date runs through them, it shows how that changes the scores.
    """
    from tallybayes.evaluation.assessment import assess
    from tallybayes.evaluation.cross_validation import FOLDS, cross_validate
    from tallybayes.evaluation.totals import EvaluationOptions
    from tallybayes.io.inputs import model_examples
    from tallybayes.model import file
    from tallybayes.threads import thread_count

    jobs = thread_count(jobs)
    fold_flags = {"--folds": folds, "--group": group, "--time": time}
    given = choices.given() + [flag for flag, value in fold_flags.items() if value is not None]
    if model_path and given:
        raise InputError(f"--model is tested as it was saved, so {given[0]} clashes.", "Drop one.")
    model = file.load(model_path) if model_path else None
    with open_files(files, read, jobs, model=model) as tables:
        by = None if by is None else tables.match(by)
        if model:
            needed = model.settings.needed
            examples = model_examples(tables, model, target, weight, needed, also=by)
            options = EvaluationOptions.parse(examples, positive, costs, threshold, by)
            result = assess(model, examples, options, tables.notes, jobs)
        elif target is None:
            raise InputError(
                "evaluate needs a column to predict, or a model to test.",
                f"Give --model, or --target one of {listing(tables.names, 30)}.",
            )
        else:
            also_read = {} if by is None else {by: "undecided"}
            if group is not None:
                group = tables.match(group)
                also_read[group] = "categorical"
            if time is not None:
                time = tables.match(time)
                also_read[time] = "undecided"
            examples = choices.examples(tables, target, weight, also_read)
            options = EvaluationOptions.parse(examples, positive, costs, threshold, by)
            parameters, folds, seed = choices.parameters(tables), folds or FOLDS, choices.seed or 0
            result = cross_validate(
                parameters, examples, options, tables.notes, folds, seed, jobs, group, time
            )
    print_result(result, as_json)
