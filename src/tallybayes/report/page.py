"""Putting the page together.

A large model starts with 24 controls, 12 charts and the 4 likeliest classes, and buttons or a
search bring up the rest. The confusion matrix is left out above 40 classes. Besides words, the file
grows by about 11 bytes for each class in each bin, code, shown value or cell of a pair.
"""

import base64
import hashlib
import os
from importlib import resources
from typing import Any

import numpy as np

from tallybayes import atomic
from tallybayes.data.columns import Floats
from tallybayes.data.examples import Examples
from tallybayes.display import amount, counted, printable
from tallybayes.errors import InputError
from tallybayes.extras import require
from tallybayes.formulas import bayes_rule_from_logs
from tallybayes.inspection.odds import percent
from tallybayes.model import Model, as_model
from tallybayes.notes import Notes, warn
from tallybayes.report import quality
from tallybayes.report.page_data import PageData
from tallybayes.report.ranking import ColumnRanking, shown_apart
from tallybayes.report.word_tables import MOST_BYTES

_SCRIPTS = (
    "scoring.js",
    "alphabet.js",
    "tokeniser.js",
    "words.js",
    "drawing.js",
    "controls.js",
    "whatif.js",
    "cards.js",
    "threshold.js",
)
_SAME_SHARE = 1e-3  # A smaller relative change would not show in a percentage.


def write(
    model: Any,
    path: str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    audit: bool = True,
) -> None:
    """Write a model's report, which holds values and words from its training data.

    Parameters
    ----------
    model : NaiveBayes or NaiveBayesCV
        A fitted model.
    path : path
        The HTML file to write.
    X, y, sample_weight : optional
        Labelled rows, as for `fit`, on which to measure the model. Rows that it has not learnt
        give honest figures.
    audit : bool
        With labelled rows, also ask whether another model could do better. That is the slow part.
    """
    fitted = as_model(model)
    if X is None and y is not None:
        raise InputError("There are labels but no rows.", "Give both X and y, or neither.")
    notes = Notes(warn)
    examples = (
        None if X is None else fitted.examples(X, y, sample_weight, notes, any_label_type=True)
    )
    write_page(fitted, path, examples, audit, notes)


def write_page(
    model: Model, path: str | os.PathLike[str], examples: Examples | None, audit: bool, notes: Notes
) -> None:
    jinja2 = require("jinja2", "plot")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"amount": amount, "counted": counted, "percent": percent}
    script = "\n".join(map(_asset, _SCRIPTS))
    page = environment.from_string(_asset("page.html")).render(
        **_contents(model),
        quality=None if examples is None else quality.measured(model, examples, audit, notes),
        style=_asset("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic.replacing(path) as file:
        file.write(page.encode())


def _asset(name: str) -> str:
    return resources.files("tallybayes.report").joinpath(name).read_text(encoding="utf-8")


def _contents(model: Model) -> dict[str, Any]:
    ranking = ColumnRanking(model)
    data, names = PageData(model.scorer, ranking), ranking.names
    counts, labels = model.tally.class_counts, shown_apart(model.classes)
    commonest_first = (-counts).argsort(kind="stable")
    ignored = {name: why for name in names if (why := ranking.why_ignored(name))}
    used = [name for name in ranking.columns if name not in ignored]
    return {
        "target": None if model.target is None else shown_apart([model.target])[0],
        "rows": counts.sum(),
        "classes": [(labels[c], counts[c] / counts.sum(), None) for c in commonest_first],
        "columns": [(names[name], ranking.share(name), ranking.note(name)) for name in used],
        "ignored": [(names[name], printable(why)) for name, why in ignored.items()],
        "left_out": [names[name] for name in data.left_out],
        "is_matrix": model.layout.form == "counts",
        "most_megabytes": MOST_BYTES // 1_000_000,
        "shifted": _is_shifted(model.scorer.start, counts),
        "n_pairs": len(ranking.pairs),
        "tables": data.json(),
    }


def _is_shifted(start: Floats, class_counts: Floats) -> bool:
    """Whether the priors or biases start the classes away from their shares of the rows."""
    shares = class_counts / class_counts.sum()
    return not np.allclose(bayes_rule_from_logs(start.tolist()), shares, rtol=_SAME_SHARE, atol=0)
