"""The scorecard command."""

import click

from tallybayes.cli.flags import json_option, model_argument
from tallybayes.cli.output import check_output, print_result
from tallybayes.display import printable
from tallybayes.errors import InputError


@click.command()
@model_argument
@click.option(
    "--output", "-o", metavar="FILE", type=click.Path(), help="Write xlsx or CSV, by extension."
)
@click.option("--points", default=600.0, metavar="N", help="The score at --odds.  [default: 600]")
@click.option(
    "--odds", default=50.0, metavar="N", help="To one, against the positive class.  [default: 50]"
)
@click.option("--pdo", default=20.0, metavar="N", help="Points to double the odds.  [default: 20]")
@click.option(
    "--positive", metavar="CLASS", help="The class that low scores mean.  [default: the rarer]"
)
@json_option
def scorecard(
    model_path: str,
    output: str | None,
    points: float,
    odds: float,
    pdo: float,
    positive: str | None,
    as_json: bool,
) -> None:
    """Show a model of two classes as whole points for each bin or value.

    Train it with --bins 6 --pairs 0. A workbook has a second sheet that scores one applicant.
    """
    from tallybayes.export.scorecard import Scorecard
    from tallybayes.model import file

    check_output(output, [model_path])
    if as_json and output is not None:
        raise InputError("--json is for standard output, so -o clashes.", "Drop one.")
    card = Scorecard(file.load(model_path), points, odds, pdo, positive)
    if output is None:
        print_result(card, as_json)
    else:
        card.save(output)
        click.echo(printable(f"Wrote {output}. Its base is {card.base} points."), err=True)
