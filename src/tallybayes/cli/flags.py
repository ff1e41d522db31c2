"""Arguments and flags that several commands share."""

import click

model_argument = click.argument("model_path", metavar="MODEL", type=click.Path())
files_argument = click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(allow_dash=True)
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
jobs_option = click.option(
    "--jobs", "-j", type=int, default=1, metavar="N", help="Threads to use; -1 for one per core."
)
target_option = click.option("--target", "-t", metavar="COLUMN", help="The column to predict.")
model_target_option = click.option(
    "--target", "-t", metavar="COLUMN", help="The labels' column, if not named as in training."
)
weight_option = click.option(
    "--weight", metavar="COLUMN", help="A column that says how many times each row counts."
)
model_output_option = click.option(
    "--output", "-o", required=True, metavar="MODEL", type=click.Path(), help="The model to write."
)


def _nested_costs(
    _context: click.Context, _parameter: click.Parameter, costs: tuple[tuple[str, str, float], ...]
) -> dict[str, dict[str, float]] | None:
    nested: dict[str, dict[str, float]] = {}
    for true, predicted, cost in costs:
        nested.setdefault(true, {})[predicted] = cost
    return nested or None


# These three give a command the arguments of `decide`, under the same names.
cost_option = click.option(
    "--cost",
    "costs",
    type=(str, str, float),
    multiple=True,
    callback=_nested_costs,
    metavar="TRUE PREDICTED N",
    help="What it costs to predict PREDICTED for a row that is TRUE. Other mistakes cost 1.",
)
threshold_option = click.option(
    "--threshold",
    type=(str, float),
    multiple=True,
    callback=lambda _context, _parameter, pairs: dict(pairs) or None,
    metavar="CLASS P",
    help="Predict CLASS from this probability up, and never below it.",
)
min_probability_option = click.option(
    "--min-probability",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="Leave the prediction empty if the chosen class is less likely than this.",
)
group_option = click.option(
    "--group",
    metavar="COLUMN",
    help="Rows with the same value here, such as one customer's, belong together, and are left out "
    "together. The column is not a feature.  [default: found from the data]",
)
