"""Checking where a command will write, and printing its result."""

import dataclasses
import json
import math
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

from tallybayes.display import counted, printable
from tallybayes.errors import InputError

if TYPE_CHECKING:
    from tallybayes.model import Model


def check_output(output: str | None, inputs: Iterable[str]) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input."""
    if output is None:
        return
    folder = os.path.dirname(os.path.realpath(output))
    if os.path.isdir(output) or not os.path.isdir(folder):
        cause = "it is a folder" if os.path.isdir(output) else "its folder does not exist"
        raise InputError(
            f"Cannot write {output}: {cause}.", "Give -o a file in an existing folder."
        )
    if os.path.isfile(output):
        for path in inputs:
            if os.path.exists(path) and (os.path.samefile(path, output) or _holds(path, output)):
                raise InputError(
                    f"Writing {output} would replace an input.", "Give -o another name."
                )


def _holds(folder: str, output: str) -> bool:
    """Whether an output is a file that reading this folder takes in, as it does not a model."""
    inside = os.path.realpath(output).startswith(os.path.join(os.path.realpath(folder), ""))
    return inside and not output.endswith((".tally", ".html"))


def print_summary(action: str, model: "Model", details: str = "") -> None:
    """Say on standard error what was done to a model, and how much it now holds."""
    rows = counted(model.tally.class_counts.sum(), "row")
    classes = counted(len(model.classes), "class", "classes")
    click.echo(printable(f"{action}: {rows} in {classes}.{details}"), err=True)


def print_result(result: object, as_json: bool) -> None:
    """Print a result's text, or its attributes as JSON."""
    click.echo(json.dumps(_plain(result), indent=2) if as_json else str(result))


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        names = [f.name for f in dataclasses.fields(value) if not f.name.startswith("_")]
        return {name: _plain(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        simple = str | int | float | None
        return {k if isinstance(k, simple) else str(k): _plain(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None  # JSON has no infinity, which is the logarithm of a zero count.
    return value if isinstance(value, str | int | float | None) else str(value)
