"""The onnx command."""

import click

from tallybayes.cli.flags import model_argument
from tallybayes.cli.messages import print_note
from tallybayes.cli.output import check_output
from tallybayes.display import printable
from tallybayes.notes import Notes

_INPUT_TYPES = {
    "string": 'string, with "" for missing',
    "number": "double, with NaN for missing",
    "boolean": "double: 1 for true, 0 for false, NaN for missing",
    "date": "double: seconds from 1970 in UTC, NaN for missing",
    "local date": "double: seconds from 1970 on the date's own clock, NaN for missing",
    "time": "double: seconds from midnight, NaN for missing",
    "duration": "double: seconds, NaN for missing",
}


@click.command()
@model_argument
@click.option(
    "--output", "-o", required=True, metavar="FILE", type=click.Path(), help="Write here."
)
def onnx(model_path: str, output: str) -> None:
    """Write a model as an ONNX file, to score rows in any language.

    Lists the inputs: one for each column, shaped (rows, 1). The outputs are label,
    probabilities, and the classes that those are of. Text columns cannot be exported.
    """
    from tallybayes.export.onnx import to_onnx
    from tallybayes.model import file

    check_output(output, [model_path])
    inputs = to_onnx(file.load(model_path), output, Notes(print_note))
    names = [printable(each.name) for each in inputs]
    width = max(map(len, names))
    for name, each in zip(names, inputs, strict=True):
        click.echo(f"{name:<{width}}  {_INPUT_TYPES[each.holds]}")
