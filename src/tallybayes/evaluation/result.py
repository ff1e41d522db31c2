"""The result of `evaluate`."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from tallybayes.data import arrays
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label
from tallybayes.display import amount, counted, distinct_labels, listing, quoted
from tallybayes.evaluation.calibration import Calibration
from tallybayes.evaluation.fold_scores import FoldScores
from tallybayes.evaluation.metrics import SCORES_EXPLAINED, Metrics, commonest_mistakes
from tallybayes.evaluation.records import shown
from tallybayes.evaluation.segments import Segments
from tallybayes.evaluation.thresholds import Coverages, Thresholds
from tallybayes.inspection.blocks import Block, CellGrid, Cells, PlainLines, Prose, Result, Section

_MOST_SHOWN = 30  # Classes in a printed table.
_LONGEST_NAME = 24
_WIDEST_HEADINGS = 60  # Beyond this many characters, a confusion matrix's columns are numbered.
_SPLITS = {
    "copies": ", with equal rows in one fold",
    "groups": ", with each group in one fold",
    "time": ", each fold tested on what follows its training",
    "groups and time": ", each fold tested on new groups, later than its training",
}
_DECISIONS = {
    "threshold": "the threshold",
    "costs": "least expected cost",
    "threshold and costs": "the threshold, and then least expected cost",
}


@dataclass(frozen=True)
class Evaluation(Metrics, Result):
    """`Metrics` for a model, with the same for a baseline. `print` shows them side by side.

    Attributes
    ----------
    baseline : Metrics
        For always giving the classes' shares in training, and so predicting the commonest.
        Its `cost` is that of `constant_answer`.
    folds : int or None
        How many there were, if this is cross-validation.
    held_out : bool or None
        True for cross-validation, and False if the rows are those that the model learnt.
        Otherwise None: a tally cannot tell whether it has seen some of them.
    split : {"rows", "copies", "groups", "time", "groups and time"} or None
        What the folds were made of. "copies" means groups of equal rows.
    fold_scores : list of FoldScore, or None
        Each fold's own scores.
    familiar : Evaluation or None
        Where the folds are of groups, and so these scores are for new ones: the scores for rows
        whose group the model has seen.
    later : Evaluation or None
        Where a date runs through the rows, and neither groups nor time was given: the scores for
        the latest fifth of them, from a model of the rest.
    grouped_by, ordered_by : list of column, and column or None
        The columns that gave the groups, and the one that gave the time, here or in `later`.
    segments : list of Segment, or None
        The scores for each value of `by`.
    decided_by : {"probability", "threshold", "costs", "threshold and costs"}
        What accuracy, precision, recall and the confusion matrix follow.
    unlearnt : list of label
        Classes that the model had not learnt when it was tested on them, which `auc` leaves out.
    accuracy_interval : tuple of float
        A 95% confidence interval for `accuracy`.
    calibrated : bool or None
        Whether the probabilities can be trusted. False if expected and observed counts differ by
        more than chance, and by enough to matter. None if there are too few rows to tell.
    calibration : Calibration
        Those counts, for each class, overall and by tenths of risk.
    positive : label or None
        The class that `average_precision`, `thresholds` and `gains` are about.
    thresholds : list of Threshold, or None
        The result of flagging 1%, 2%, 5%, 10%, 20% and so on of the rows as positive.
    gains : list of Threshold, or None
        The same in up to 201 steps, for drawing.
    coverage : list of Coverage
        Accuracy against the share of rows answered, by `min_probability`.
    constant_answer : label or None
        With costs, the class that would cost least if it were given for all of these rows.
    """

    baseline: Metrics
    folds: int | None
    held_out: bool | None
    _: KW_ONLY
    accuracy_interval: tuple[float, float]
    calibrated: bool | None
    calibration: Calibration = field(repr=False)
    coverage: Coverages
    split: str | None = None
    fold_scores: FoldScores | None = None
    familiar: "Evaluation | None" = field(default=None, repr=False)
    later: "Evaluation | None" = field(default=None, repr=False)
    grouped_by: list[Name] = field(default_factory=list)
    ordered_by: Name | None = None
    segments: Segments | None = None
    decided_by: str = "probability"
    unlearnt: list[Label] = field(default_factory=list)
    positive: Label = None
    thresholds: Thresholds | None = None
    gains: Thresholds | None = field(default=None, repr=False)
    constant_answer: Label = None

    @property
    def heading(self) -> str:
        rows = counted(self.rows, "row")
        if self.folds:
            how = _SPLITS.get(self.split or "", "")
            return f"{rows}, by {self.folds}-fold cross-validation{how}"
        if self.held_out is False:
            return f"{rows}, which the model learnt from: not held out"
        return f"{rows}; a fair test only if the model has learnt none of them"

    def cells(self) -> Cells:
        """The scores as rows of text, headings first."""
        forms = [
            ("accuracy", "accuracy", ".2%"),
            ("balanced accuracy", "balanced_accuracy", ".2%"),
            ("log-loss", "log_loss", ".4f"),
            ("AUC", "auc", ".4f"),
            ("calibration error", "calibration_error", ".4f"),
        ]
        if self.average_precision is not None:
            forms.append(("average precision", "average_precision", ".4f"))
        cells = [["", "model", "majority-class baseline"]]
        for title, name, form in forms:
            values = getattr(self, name), getattr(self.baseline, name)
            cells.append([title, *(shown(x, form) for x in values)])
        low, high = self.accuracy_interval
        cells.insert(2, ["  95% interval", f"{low:.1%} to {high:.1%}", ""])
        return cells

    def to_arrow(self) -> Any:
        """A table of each class's rows, precision, recall and F1."""
        import pyarrow as pa

        from tallybayes.io.table_writers import label_array

        scores = np.array(self._by_class(), np.float64).T
        columns = [label_array(self.classes), *map(arrays.from_numpy, scores)]
        return pa.table(columns, names=["class", "rows", "precision", "recall", "f1"])

    def _blocks(self) -> Iterator[Block]:
        yield PlainLines([self.heading])
        if self.familiar:
            alike = f", by {listing(self.grouped_by)}" if self.grouped_by else ""
            yield Prose(
                f"The rows come in groups{alike}. These scores are for new groups. A group is a "
                "set of related rows, such as one customer's."
            )
        if self.decided_by in _DECISIONS:
            yield Prose(f"Each row's class is decided by {_DECISIONS[self.decided_by]}.")
        yield CellGrid(self.cells(), footnote=SCORES_EXPLAINED)
        if self.unlearnt:
            yield Prose(
                f"The AUC leaves out {listing(self.unlearnt)}, which the model had not learnt."
            )
        yield self.calibration.sentences()
        if self.familiar:
            rows = counted(self.familiar.rows, "row")
            yield self.familiar._in_brief(f"On {rows} whose group was seen before")
        if self.later:
            yield self.later._in_brief(
                f"The date {quoted(self.ordered_by)} runs through the rows. On the latest "
                f"{amount(self.later.rows)}, after learning the earlier ones"
            )
        if self.calibrated is not None:
            yield Section("Expected and observed", list(self.calibration.grids()))
        if self.segments:
            about = "" if self.positive is None else f", for the class {quoted(self.positive)}"
            yield Section(f"By {self.segments.source}{about}", self.segments.blocks())
        if self.fold_scores and 1 < len(self.fold_scores) <= _MOST_SHOWN:
            yield Section("By fold", [CellGrid(self.fold_scores.cells())])
        if self.cost is not None:
            yield Section("Cost per row", [CellGrid(self._cost_cells())])
        many = len(self.classes) > _MOST_SHOWN
        title = "The classes of lowest F1" if many else "By class"
        yield Section(title, [CellGrid(self._class_cells())])
        if many:
            yield Section("Commonest mistakes", [CellGrid(self._mistake_cells(), left=2)])
        else:
            yield Section("Confusion matrix", [CellGrid(self._confusion_cells())])
        if self.thresholds:
            title = f"Flagging the rows whose P({quoted(self.positive)}) reaches a threshold"
            yield Section(title, [CellGrid(self.thresholds.cells())])
        if len(self.classes) > 2:
            yield Section("Answering only from a probability up", [CellGrid(self.coverage.cells())])

    def _in_brief(self, heading: str) -> Section:
        return Section(
            heading, [CellGrid(self.cells()), self.calibration.sentences()], indented=True
        )

    @property
    def _names(self) -> list[str]:
        return distinct_labels(self.classes, _LONGEST_NAME)

    def _by_class(self) -> list[tuple[float, float, float, float]]:
        """Each class's rows, precision, recall and F1."""
        scores = self.support, self.precision, self.recall, self.f1
        return list(zip(*(each.values() for each in scores), strict=True))

    def _cost_cells(self) -> Cells:
        constant = f"always {quoted(self.constant_answer)}, the best constant answer"
        return [
            ["deciding", "cost"],
            [f"by {_DECISIONS[self.decided_by]}", f"{self.cost:,.4f}"],
            [constant, f"{self.baseline.cost:,.4f}"],
        ]

    def _class_cells(self) -> Cells:
        classes = list(zip(self._names, self._by_class(), strict=True))
        if len(classes) > _MOST_SHOWN:
            occurring = [(name, scores) for name, scores in classes if scores[0]]
            classes = sorted(occurring, key=lambda item: item[1][-1])[:_MOST_SHOWN]
        cells = [["class", "rows", "precision", "recall", "F1"]]
        for name, (rows, precision, recall, f1) in classes:
            cells.append([name, amount(rows), f"{precision:.1%}", f"{recall:.1%}", f"{f1:.3f}"])
        return cells

    def _mistake_cells(self) -> Cells:
        names, cells = self._names, [["true", "predicted", "rows"]]
        for true, predicted, rows in commonest_mistakes(self, _MOST_SHOWN):
            cells.append([names[true], names[predicted], amount(rows)])
        return cells

    def _confusion_cells(self) -> Cells:
        headings = names = self._names
        if sum(map(len, names)) > _WIDEST_HEADINGS:
            headings = [str(i + 1) for i in range(len(names))]
            names = [f"{number:>2} {name}" for number, name in zip(headings, names, strict=True)]
        cells = [["true \\ predicted", *headings]]
        for name, row in zip(names, self.confusion_matrix, strict=True):
            cells.append([name, *map(amount, row)])
        return cells
