"""A worked example that needs no files."""

import csv
import textwrap
from importlib import resources
from typing import TYPE_CHECKING, Any

import click

from tallybayes.notes import Notes

if TYPE_CHECKING:
    from tallybayes.model import Model

_MESSAGES = {
    "Win a free prize now": "spam",
    "Cheap pills, free delivery": "spam",
    "Claim your free cash prize": "spam",
    "Are we still meeting for lunch?": "ham",
    "Notes from the meeting are attached": "ham",
    "Can you call me after lunch?": "ham",
}
_NEW_MESSAGES = ["Free prize inside", "Lunch after the meeting?", "Call now to claim cash"]


def _heading(title: str, text: str) -> None:
    click.secho(title, bold=True)
    click.echo(f"{textwrap.fill(text, 79)}\n")


def _trained(X: Any, y: Any, m: float | None = None) -> "Model":
    from tallybayes.data.examples import FrameExamples
    from tallybayes.training import LocalSource, PlainParameters, train

    notes = Notes()
    return train(LocalSource(FrameExamples(X, y, None, notes)), PlainParameters(m=m), notes)


@click.command()
def demo() -> None:
    """Work through the textbook weather example, then sort a few messages."""
    from tallybayes.display import grid
    from tallybayes.inspection.explanation import explain
    from tallybayes.inspection.tables import tables

    table = resources.files("tallybayes.cli").joinpath("weather.csv").read_text("utf-8")
    days = list(csv.DictReader(table.splitlines()))
    unsmoothed = _trained(days, "play", m=0)
    _heading("1. Count", "Do we play? Here are fourteen days. Training just counts them by class.")
    click.echo(grid([list(days[0]), *(list(day.values()) for day in days)], left=5) + "\n")
    for name, column in tables(unsmoothed, None).columns.items():
        header, *rows = column.cells()
        click.echo(grid([[name, *header[1:]], *rows]) + "\n")

    day = {"outlook": "sunny", "temp": "cool", "humidity": "high", "windy": "true"}
    _heading(
        "2. Multiply",
        "A new day is sunny, cool, humid and windy. For each class, multiply the share of its "
        "days that had each value (m = 0, so no smoothing), then its prior.",
    )
    click.echo(f"{explain(unsmoothed, day, Notes())}\n")

    day["outlook"] = "overcast"
    _heading(
        "3. A zero count",
        "Make that day overcast. No overcast day was a 'no', so one zero wipes out all the other "
        "evidence, and the model is certain after only fourteen days.",
    )
    click.echo(f"{explain(unsmoothed, day, Notes())}\n")

    _heading(
        "4. The m-estimate",
        "Add m imagined days to each class, spread evenly over a column's k values: "
        "(n_c + m·p) / (n + m), with p = 1/k. With m = 1, overcast in 'no' becomes "
        "(0 + 1/3) / (5 + 1) = 1/18.",
    )
    click.echo(f"{explain(_trained(days, 'play', m=1), day, Notes())}\n")

    _heading(
        "5. Text",
        "Each word is a factor: (its count in the class + 1) / (the class's words + the size of "
        "the vocabulary). Learn six messages, then sort three new ones.",
    )
    click.echo(grid([[label, text] for text, label in _MESSAGES.items()], left=2) + "\n")
    spam_filter = _trained(list(_MESSAGES), list(_MESSAGES.values()))
    results = [explain(spam_filter, text, Notes()) for text in _NEW_MESSAGES]
    click.echo(f"{_NEW_MESSAGES[0]!r}\n{results[0]}\n")
    verdicts = [
        [text, result.prediction, f"{result.probabilities['spam']:.4f}"]
        for text, result in zip(_NEW_MESSAGES, results, strict=True)
    ]
    click.echo(grid([["message", "class", "P(spam)"], *verdicts], left=2))
    click.echo("\nNow your own data: tallybayes train FILE --target COLUMN -o model.tally")
    click.echo("That tunes the model. For the numbers above, add --plain, and --m 0 or --m 1.")
