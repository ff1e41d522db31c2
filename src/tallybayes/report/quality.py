"""How good a model is on labelled rows, in plain words.

The percentages can be trusted if confidence and accuracy differ by less than 5 points on average,
and roughly if the excess may be luck. Under 100 rows are too few to tell.

The audit retrains its models on the given rows, which may be far fewer than this model learnt from.
So where it advises another learner, but this model's log-loss is lower still, the page says
"Perhaps".
"""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes.data.examples import Examples
from tallybayes.data.replay import rereadable
from tallybayes.display import amount
from tallybayes.errors import InputError
from tallybayes.evaluation.assessment import assess
from tallybayes.evaluation.result import Evaluation
from tallybayes.evaluation.thresholds import Threshold
from tallybayes.kinds.registry import as_kind
from tallybayes.model import Model
from tallybayes.notes import Notes
from tallybayes.optimality.data_audit import audit_examples
from tallybayes.optimality.findings import Audit
from tallybayes.report.ranking import shown_apart

_FEWEST_ROWS = 100  # With fewer, the bins of confidence hold a handful of rows each.
_TOLERABLE_ERROR = 0.05
_MISTAKES = 5


@dataclass(frozen=True)
class Flagging:
    """Of some `rows`, how many are `positives`, are `flagged` as predicted, and are both."""

    label: str
    rows: float
    positives: float
    flagged: float
    caught: float
    cuts: list[Threshold]

    @property
    def slider(self) -> dict[str, Any]:
        """What threshold.js needs. It starts at one half, or else at the class's own share."""
        first = sum(cut.threshold >= 0.5 for cut in self.cuts) - 1
        if first < 0:
            share = self.positives / self.rows
            first = sum(cut.flagged < share for cut in self.cuts)
        cuts = [asdict(cut) for cut in self.cuts]
        return {"rows": self.rows, "positives": self.positives, "cuts": cuts, "first": first}

    @property
    def curve(self) -> str:
        """The gains curve as SVG points, in a square of side 100."""
        points = [f"{100 * cut.flagged:.2f},{100 * (1 - cut.recall):.2f}" for cut in self.cuts]
        return " ".join(["0,100", *points])


@dataclass(frozen=True)
class Quality:
    """The findings, and their wording. `obstacle` is why an audit that was wanted is absent."""

    evaluation: Evaluation
    audit: Audit | None
    obstacle: str | None

    @property
    def labels(self) -> list[str]:
        return shown_apart(self.evaluation.classes)

    @property
    def short_labels(self) -> list[str]:
        return shown_apart(self.evaluation.classes, 30)

    @property
    def matrix_width(self) -> float:
        """About how many ems wide the confusion matrix is, by which it is scaled to fit paper."""
        figures = map(amount, np.max(self.evaluation.confusion_matrix, axis=0))
        names = max(map(len, self.short_labels))
        return 0.65 * max(names, 12) + sum(max(0.6 * len(figure), 1.5) + 0.8 for figure in figures)

    @cached_property
    def flagging(self) -> Flagging | None:
        """How well the rarer of two classes is found, if the rows hold both."""
        result = self.evaluation
        if len(result.classes) != 2 or not result.gains:
            return None
        c = result.classes.index(result.positive)
        matrix = np.array(result.confusion_matrix)
        positives, flagged, caught = map(float, (matrix[c].sum(), matrix[:, c].sum(), matrix[c, c]))
        return Flagging(self.labels[c], result.rows, positives, flagged, caught, result.gains)

    @property
    def trust(self) -> str:
        """Say whether the probabilities mean what they say."""
        result, bins = self.evaluation, self.evaluation.reliability
        if result.rows < _FEWEST_ROWS:
            return "Too few rows to tell"
        if result.calibration_error < _TOLERABLE_ERROR:
            return "Yes"
        # Each bin's standard error, which is about the error that chance alone leaves there.
        noise = sum(math.sqrt(b.rows * b.confidence * max(0, 1 - b.confidence)) for b in bins)
        if result.calibration_error - noise / result.rows < _TOLERABLE_ERROR:
            return "Roughly"
        overconfidence = sum(b.rows * (b.confidence - b.accuracy) for b in bins)
        return "No, it is too sure" if overconfidence > 0 else "No, it is too cautious"

    @property
    def mistakes(self) -> list[tuple[str, str, float]]:
        """The commonest: the true class, the predicted one, and how many rows."""
        matrix, labels = np.array(self.evaluation.confusion_matrix), self.labels
        np.fill_diagonal(matrix, 0)
        worst = np.argsort(-matrix, axis=None, kind="stable")[:_MISTAKES].tolist()
        cells = [divmod(cell, len(labels)) for cell in worst if matrix.flat[cell]]
        return [(labels[t], labels[p], matrix[t, p]) for t, p in cells]

    @property
    def verdict(self) -> str:
        """Whether another model could do better, in a few words. The audit's advice says why."""
        assert self.audit is not None
        if self.audit.recommendation == "more rows":
            return "Too few rows to tell" if self.audit.beats_baseline else "None was found to help"
        if self.audit.recommendation == "other":
            return "Perhaps" if self.beats_retrained else "Yes"
        if self.audit.recommendation == "tuned":
            return "No, it is already tuned" if self.audit.audited == "tuned" else "Yes, by tuning"
        return "No, not by much"

    @property
    def beats_retrained(self) -> bool:
        """Whether this model did better than the audit's, which learnt from the test rows alone."""
        assert self.audit is not None
        least_loss = min(each.log_loss for each in self.audit.models)
        return self.evaluation.held_out is not False and self.evaluation.log_loss < least_loss


def measured(model: Model, examples: Examples, audit: bool, notes: Notes) -> Quality:
    if not audit:
        return Quality(assess(model, examples, notes), None, None)
    # The rows are read once, for the columns that are scored, so the audit must ask for no others.
    unused = dict.fromkeys(model.settings.undecided, as_kind("ignore"))
    audited = replace(model, plan=model.plan.deciding(unused, {}))
    rows = rereadable(examples)
    evaluation = assess(model, rows, notes, columns=model.settings.scored)
    try:
        return Quality(evaluation, audit_examples(rows, audited, notes), None)
    except InputError as error:  # Too few rows or classes; the rest of the page still stands.
        notes.add(f"The report has no advice on other models. {error.problem}")
        return Quality(evaluation, None, error.problem)
