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
from tallybayes.data.labels import Label
from tallybayes.display import amount, counted, printable
from tallybayes.errors import InputError
from tallybayes.extras import require
from tallybayes.formulas import bayes_rule_from_logs
from tallybayes.inspection.odds import default_class, percent
from tallybayes.model import Model, as_model
from tallybayes.model.decisions import index_of
from tallybayes.notes import Notes, warn
from tallybayes.report.page_data import PageData
from tallybayes.report.privacy import Privacy
from tallybayes.report.quality import quality_of
from tallybayes.report.ranking import WHOLE, ColumnRanking, shown_apart
from tallybayes.report.word_tables import MOST_BYTES

_SCRIPTS = (
    "scoring.js",
    "alphabet.js",
    "tokeniser.js",
    "words.js",
    "recurring.js",
    "drawing.js",
    "controls.js",
    "whatif.js",
    "cards.js",
    "threshold.js",
    "restore.js",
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
    positive: Label = None,
    all_values: bool = False,
) -> None:
    """Write one web page that explains a model and lets its reader try it.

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
    positive : label, optional
        The class that the page opens on, and that its threshold flags. By default, of two classes,
        the one that was rarer in training.
    all_values : bool
        Also hold the rare words and values, such as names, that are otherwise left out.
        The page then scores exactly as the model does, and is as private as the data itself.
    """
    fitted = as_model(model)
    if X is None and y is not None:
        raise InputError("There are labels but no rows.", "Give both X and y, or neither.")
    notes = Notes(warn)
    examples = (
        None if X is None else fitted.examples(X, y, sample_weight, notes, any_label_type=True)
    )
    write_page(fitted, path, examples, notes, audit=audit, positive=positive, all_values=all_values)


def write_page(
    model: Model,
    path: str | os.PathLike[str],
    examples: Examples | None,
    notes: Notes,
    *,
    audit: bool,
    positive: Label,
    all_values: bool,
) -> None:
    jinja2 = require("jinja2", "plot")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"amount": amount, "counted": counted, "percent": percent}
    focus = default_class(model.tally.class_counts)
    if positive is not None:
        focus = index_of(positive, model.classes)
    if positive is not None or len(model.classes) == 2:
        positive = model.classes[focus]
    script = "\n".join(map(_asset, _SCRIPTS))
    page = environment.from_string(_asset("page.html")).render(
        **_contents(model, focus, all_values),
        quality=None if examples is None else quality_of(model, examples, audit, positive, notes),
        style=_asset("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic.replacing(path) as file:
        file.write(page.encode())


def _asset(name: str) -> str:
    return resources.files("tallybayes.report").joinpath(name).read_text(encoding="utf-8")


def _contents(model: Model, focus: int, all_values: bool) -> dict[str, Any]:
    ranking, privacy = ColumnRanking(model), Privacy(model, all_values)
    data, names = PageData(model.scorer, ranking, privacy), ranking.whole_names
    tables = data.json(focus)
    counts, labels = model.tally.class_counts, shown_apart(model.classes)
    commonest_first = (-counts).argsort(kind="stable")
    ignored = {name: why for name in names if (why := ranking.why_ignored(name))}
    used = [name for name in ranking.columns if name not in ignored]
    return {
        "target": None if model.target is None else shown_apart([model.target], WHOLE)[0],
        "rows": counts.sum(),
        "classes": [(labels[c], counts[c] / counts.sum(), None) for c in commonest_first],
        "columns": [(names[name], ranking.share(name), ranking.note(name)) for name in used],
        "ignored": [(names[name], printable(why)) for name, why in ignored.items()],
        "left_out": [names[name] for name in data.left_out],
        "embedded": [names[name] for name in data.embedded],
        "is_matrix": model.layout.form == "counts",
        "most_megabytes": MOST_BYTES // 1_000_000,
        "shifted": _is_shifted(model.scorer.start, counts),
        "n_pairs": len(ranking.pairs),
        "tables": tables,
        "leading": [ranking.names[name] for name in used[:3]],
        "all_values": all_values,
        "least": "three rows or groups" if privacy.knows_groups else "three rows",
        "withheld": [ranking.names[name] for name in used if name in privacy.withheld],
        "forgets_rows": bool(ranking.recurring) and not all_values,
    }


def _is_shifted(start: Floats, class_counts: Floats) -> bool:
    """Whether the priors or biases start the classes away from their shares of the rows."""
    shares = class_counts / class_counts.sum()
    return not np.allclose(bayes_rule_from_logs(start.tolist()), shares, rtol=_SAME_SHARE, atol=0)
