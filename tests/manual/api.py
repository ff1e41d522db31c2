"""Write docs/api.md from the signatures and docstrings: python -m tests.manual.api"""

import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

from tallybayes import NaiveBayesCV
from tallybayes.mail import ImapFilter, MailFilter
from tallybayes.optimality import Audit, ExactAudit
from tests.support import ROOT

PAGE = ROOT / "docs" / "api.md"
HEAD = """\
<!-- Written by `python -m tests.manual.api`. Change the docstrings, not this page. -->
# API reference

Only these names are public, and they keep working in later releases. Each links to the file with
its full docstring, which `help()` also shows. Bad input raises `ValueError`, with the place, the
cause and the fix.
"""
MODULES = ["", ".optimality", ".mail", ".plot", ".report", ".spark"]
RESULTS = [
    "inspection.explanation:Explanation",
    "inspection.explanation:Term",
    "inspection.tables:Tables",
    "inspection.tables:ColumnTable",
    "inspection.contributions:Contributions",
    "export.scorecard.card:Scorecard",
    "evaluation.metrics:Metrics",
    "evaluation.result:Evaluation",
    "evaluation.calibration:Calibration",
    "evaluation.calibration:CalibrationCurve",
    "evaluation.calibration:EventCounts",
    "evaluation.fold_scores:FoldScore",
    "evaluation.segments:Segment",
    "evaluation.suspects:Suspects",
    "evaluation.drift.results:Drift",
    "evaluation.drift.results:ColumnDrift",
    "evaluation.drift.results:ClassShare",
    "optimality.measurements:Advice",
    "optimality.measurements:Measurements",
    "optimality.exact:ExactAudit",
]


def link(name, thing):
    path = Path(inspect.getsourcefile(inspect.unwrap(thing)))
    return f"[`{name}`](../src/{path.as_posix().rpartition('/src/')[2]})"


def quoted(names):
    return ", ".join(f"`{name}`" for name in names)


def parameters(thing):
    """The signature without `self` or types. A warning or a result is not for users to make."""
    if inspect.isclass(thing) and issubclass(thing, (Warning, Audit, ExactAudit)):
        return ""
    plain = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(plain))


def summary(thing):
    return " ".join((inspect.getdoc(thing) or "As in scikit-learn.").split("\n\n")[0].split())


def entry(name, thing):
    if isinstance(thing, property):
        return f"- {link(name, thing.fget)}: {summary(thing)}"
    if not callable(thing):  # An attribute with a descriptor of its own.
        return f"- {link(name, type(thing))}: {summary(thing)}"
    return f"- {link(name + parameters(thing), thing)}: {summary(thing)}"


def members(cls):
    """The public methods and properties, but for those that scikit-learn adds."""
    found = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("tallybayes"):
            found |= vars(base)
    return {name: thing for name, thing in found.items() if not name.startswith(("_", "set_"))}


def module_section(module):
    lines = [f"## {module.__name__}", ""]
    for name in module.__all__:
        thing = getattr(module, name)
        lines.append(entry(name, thing))
        if thing in (MailFilter, ImapFilter):
            lines.append(f"  It has {quoted(members(thing))}.")
    return lines


def methods_section():
    about = "`NaiveBayes` and `NaiveBayesCV` share all of these but `best_params_`."
    entries = [entry(name, thing) for name, thing in members(NaiveBayesCV).items()]
    return ["### Methods and attributes", "", about, "", *entries]


def results_section():
    about = (
        "`--json` uses the same names. An `Evaluation` has those of `Metrics` too, and an `Audit` "
        "has those of `Advice` and `Measurements`."
    )
    lines = ["## Results", "", about, ""]
    for path in RESULTS:
        cls = pkgutil.resolve_name(f"tallybayes.{path}")
        names = [name for name in inspect.get_annotations(cls) if not name.startswith("_")]
        lines.append(f"- {link(cls.__name__, cls)}: {quoted(names)}")
    return lines


def page():
    main, *others = (module_section(import_module(f"tallybayes{name}")) for name in MODULES)
    sections = [main, methods_section(), *others, results_section()]
    return "\n".join([HEAD, *("\n".join(lines) + "\n" for lines in sections)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
