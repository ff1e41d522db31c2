"""The audit command."""

import dataclasses
from typing import TYPE_CHECKING

import click

from tallybayes.cli.file_options import open_files, reading_options
from tallybayes.cli.flags import (
    files_argument,
    group_option,
    json_option,
    target_option,
    weight_option,
)
from tallybayes.cli.output import print_result
from tallybayes.cli.settings import Choices, settings_options
from tallybayes.display import listing
from tallybayes.errors import InputError

if TYPE_CHECKING:
    from tallybayes.io import ReadOptions
    from tallybayes.model import Model
    from tallybayes.training import Parameters


@click.command()
@files_argument
@target_option
@click.option(
    "--tolerance",
    type=float,
    default=0.01,
    metavar="SHARE",
    help="The excess error that you would not mind. The default, 0.01, is one point of accuracy.",
)
@click.option("--tuned", is_flag=True, help="Audit what train would make, tuning in each fold.")
@click.option(
    "--model",
    "model_path",
    metavar="MODEL",
    type=click.Path(),
    help="Audit this model's columns and settings.",
)
@click.option("--details", is_flag=True, help="Add the verdict on optimality, with its bounds.")
@settings_options
@group_option
@weight_option
@json_option
@reading_options
def audit(
    files: tuple[str, ...],
    target: str | None,
    tolerance: float,
    tuned: bool,
    model_path: str | None,
    details: bool,
    choices: Choices,
    group: str | None,
    weight: str | None,
    as_json: bool,
    read: "ReadOptions",
) -> None:
    """Advise on plain or tuned naive Bayes, or another learner.

    It compares them on the same folds, and explains the result. It also judges whether any
    classifier at all could beat one model: the plain one, unless given --tuned or --model.
    """
    from tallybayes.io.inputs import model_examples
    from tallybayes.model import file
    from tallybayes.optimality.data_audit import audit_examples

    given = [flag for flag in choices.given() if flag != "--seed"]
    if tuned:
        given.append("--tuned")
    if model_path and given:
        raise InputError(f"--model brings its own settings, so {given[0]} clashes.", "Drop one.")
    if tuned and choices.plain:
        raise InputError("--tuned and --plain clash.", "Drop one.")
    if not tuned and (searching := [f for f in given if f in ("--pairs", "--max-samples")]):
        raise InputError(
            f"{searching[0]} is for tuning, and the audited model is plain.", "Add --tuned."
        )
    model = file.load(model_path) if model_path else None
    with open_files(files, read, model=model) as tables:
        group = group and tables.match(group)
        if model:
            examples = model_examples(tables, model, target, weight, also=group)
            audited: Model | Parameters = model
        elif target is None:
            raise InputError(
                "audit needs to know which column to predict.",
                f"Give --target one of {listing(tables.names, 30)}.",
            )
        else:
            examples = choices.examples(
                tables, target, weight, {group: "categorical"} if group else {}
            )
            audited = dataclasses.replace(choices, plain=not tuned).parameters(tables)
        examples.group_by(group)
        result = audit_examples(examples, audited, tables.notes, tolerance, choices.seed or 0)
    print_result(result.details() if details and not as_json else result, as_json)
