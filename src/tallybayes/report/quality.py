"""How good a model is on labelled rows, in plain words.

The audit trains its models on those rows, which may be far fewer than this model learnt from. Its
advice is given only as far as it holds for this model.
"""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes.data.examples import Examples
from tallybayes.data.labels import Label
from tallybayes.data.replay import rereadable
from tallybayes.display import amount
from tallybayes.errors import InputError
from tallybayes.evaluation.assessment import assess
from tallybayes.evaluation.calibration import EventCounts
from tallybayes.evaluation.metrics import commonest_mistakes
from tallybayes.evaluation.result import Evaluation
from tallybayes.evaluation.thresholds import Threshold
from tallybayes.evaluation.totals import EvaluationOptions
from tallybayes.inspection.odds import percent
from tallybayes.kinds.registry import as_kind
from tallybayes.model import Model
from tallybayes.notes import Notes
from tallybayes.optimality.data_audit import audit_examples
from tallybayes.optimality.findings import Audit
from tallybayes.report.ranking import shown_apart

# That nothing did better says little if the others had under this share of the model's own rows.
_FAIR_SHARE = 0.2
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
class Tenth:
    """Some rows' counts, and where their `expected` and `observed` rates lie along a bar."""

    counts: EventCounts
    expected: float
    observed: float


@dataclass(frozen=True)
class Quality:
    """The findings, and their wording. `learnt` is how many rows the model learnt from."""

    evaluation: Evaluation
    audit: Audit | None
    learnt: float
    positive: Label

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
        """How well the positive class is found, if the rows hold both it and others."""
        result = self.evaluation
        if self.positive is None or not result.gains:
            return None
        c = result.classes.index(result.positive)
        matrix = np.array(result.confusion_matrix)
        positives, flagged, caught = map(float, (matrix[c].sum(), matrix[:, c].sum(), matrix[c, c]))
        return Flagging(self.labels[c], result.rows, positives, flagged, caught, result.gains)

    @property
    def tenths(self) -> list[Tenth]:
        """The rows behind the verdict on calibration, by the chance that they were given."""
        calibration = self.evaluation.calibration
        if calibration.calibrated is None:
            return []
        tenths: list[EventCounts] = []
        for each in calibration.deciding.tenths:
            # Several tenths may all be written "<0.1%".
            if tenths and percent(tenths[-1].low) == percent(each.high):
                last = tenths.pop()
                sums = (
                    last.rows + each.rows,
                    last.expected + each.expected,
                    last.observed + each.observed,
                )
                each = EventCounts(last.low, each.high, *sums, off=last.off or each.off)
            tenths.append(each)
        longest = max(max(each.expected, each.observed) / each.rows for each in tenths) or 1
        return [
            Tenth(each, each.expected / each.rows / longest, each.observed / each.rows / longest)
            for each in tenths
        ]

    @property
    def event(self) -> str:
        """What `tenths` are the chances of."""
        label = self.evaluation.calibration.deciding.label
        return "a right answer" if label is None else shown_apart([label], 30)[0]

    @property
    def mistakes(self) -> list[tuple[str, str, float]]:
        """The commonest: the true class, the predicted one, and how many rows."""
        labels, found = self.labels, commonest_mistakes(self.evaluation, _MISTAKES)
        return [(labels[true], labels[predicted], rows) for true, predicted, rows in found]

    @property
    def advice(self) -> tuple[str, str] | None:
        """Whether another model could do better than this one, and why, if that can be told."""
        audit = self.audit
        if audit is None or audit.recommendation == "more rows":
            return None
        by_tuning = audit.recommendation == "tuned" and audit.audited != "tuned"
        if not by_tuning and audit.recommendation != "other":
            if audit.n_rows < _FAIR_SHARE * self.learnt:
                return None
            return (
                "No, not by much",
                "Other kinds of model were tried, and none was clearly better.",
            )
        other = "A tuned version of this model" if by_tuning else "Another kind of model"
        least_loss = min(each.log_loss for each in audit.models)
        if self.evaluation.held_out is not False and self.evaluation.log_loss < least_loss:
            return "Perhaps", (
                f"{other} won when both learnt from the test rows alone. But this one learnt from "
                "other rows, and does better still."
            )
        by_name = {each.model: each for each in audit.models}
        best, ours = by_name[audit.best_model], by_name[audit.audited]
        return (
            "Yes, by tuning" if by_tuning else "Yes",
            f"{other} gave clearly better chances when both learnt from these rows, with "
            f"{1 - best.log_loss / ours.log_loss:.0%} less error in them. It was right on "
            f"{percent(best.accuracy)} of the rows, against {percent(ours.accuracy)}.",
        )


def quality_of(
    model: Model, examples: Examples, audit: bool, positive: Label, notes: Notes
) -> Quality:
    """Measure a model. `positive` is the class to flag, if there is one."""
    learnt = float((model.tally.unweighted or model.tally).class_counts.sum())
    options = EvaluationOptions(positive)
    if not audit:
        return Quality(assess(model, examples, options, notes), None, learnt, positive)
    # The rows are read once, for the columns that are scored, so the audit must ask for no others.
    unused = dict.fromkeys(model.settings.undecided, as_kind("ignore"))
    audited = replace(model, plan=model.plan.deciding(unused, {}))
    rows = rereadable(examples)
    evaluation = assess(model, rows, options, notes, columns=model.settings.scored)
    try:
        return Quality(evaluation, audit_examples(rows, audited, notes), learnt, positive)
    except InputError as error:  # Too few rows or classes; the rest of the page still stands.
        notes.add(f"The report has no advice on other models. {error.problem}")
        return Quality(evaluation, None, learnt, positive)
