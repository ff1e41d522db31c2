"""The result of an audit: its measurements, and the same as sentences and tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tallybayes.data.cells import key_of
from tallybayes.display import counted, printable
from tallybayes.evaluation.metrics import SCORES_EXPLAINED
from tallybayes.inspection.blocks import (
    Block,
    CellGrid,
    Cells,
    Folded,
    Prose,
    Result,
    Section,
    as_text,
)
from tallybayes.optimality import sentences
from tallybayes.optimality.measurements import Gain, Measurements
from tallybayes.optimality.sentences import in_points, pair_name

_SHOWN = 5
_NEXT_TO_NO_LOSS = 0.001


@dataclass(frozen=True, repr=False)
class Audit(Measurements, Result):
    """Which model to use on some data, and why. Print it for that in words.

    It has every attribute of `Advice` and of `Measurements`, and:

    Attributes
    ----------
    advice : str
        The recommendation and its grounds, in one sentence.
    answers : dict of str to str
        Each question that `details` asks, with its answer in plain words.
    """

    advice: str = ""
    answers: dict[str, str] = field(default_factory=dict)

    def details(self) -> str:
        """The printed text, followed by the verdict on optimality with all its figures."""
        details = _details(self, self.answers)
        return as_text([*_summary(self), *details, *map(Prose, self.caveats)])

    def _blocks(self) -> list[Block]:
        details = Folded("Details", _details(self, self.answers))
        return [*_summary(self), details, *map(Prose, self.caveats)]

    def __repr__(self) -> str:
        low, high = self.excess_error_interval
        excess = f"excess error {low:.4f} to {high:.4f}"
        return f"<Audit: advice {self.recommendation}; {self.verdict}; {excess}>"


def _section(heading: str, text: str = "", tables: Sequence[Cells] = ()) -> Section:
    return Section(heading, [Prose(text), *map(CellGrid, tables)], indented=True)


def _summary(audit: Measurements) -> list[Section]:
    """The advice, the comparison that it rests on, and what explains it."""
    models = [["", "log-loss", "AUC", "accuracy"]]
    for each in audit.models:
        models.append(
            [each.model, f"{each.log_loss:.4f}", f"{each.auc:.3f}", f"{each.accuracy:.1%}"]
        )
    gains = [["gains, with 99% intervals", "log-loss, %", "AUC, points", "accuracy, points"]]
    gains += [_gain_cells(gain, audit) for gain in audit.gains]
    comparison: list[Block] = [CellGrid(models), CellGrid(gains), Prose(SCORES_EXPLAINED)]
    sections = [
        _section(f"Advice: {audit.recommendation}", sentences.advice(audit)),
        Section(f"On {counted(audit.n_compared, 'row')}, out of fold", comparison, indented=True),
    ]
    why = f"{sentences.explanation(audit)} {sentences.verdict(audit)}".strip()
    if why and audit.beats_baseline:
        sections.append(_section("Why", why))
    return sections


def _gain_cells(gain: Gain, audit: Measurements) -> list[str]:
    def cell(estimate: float, interval: tuple[float, float], unit: float = 1) -> str:
        low, high = interval
        return f"{100 * estimate / unit:z.1f} ± {100 * (high - low) / 2 / unit:.1f}"

    # A share of a loss that is next to nothing can run to millions of percent.
    loss = sentences.log_loss_of(gain.over, audit)
    if loss < _NEXT_TO_NO_LOSS and gain.log_loss > -_NEXT_TO_NO_LOSS:
        saved = "none to save"
    elif gain.log_loss < -loss:
        saved = "over twice the loss"
    else:
        saved = cell(gain.log_loss, gain.log_loss_interval, loss)
    return [
        f"{gain.model} over {gain.over}",
        saved,
        cell(gain.auc, gain.auc_interval),
        cell(gain.accuracy, gain.accuracy_interval),
    ]


def _details(audit: Measurements, answers: dict[str, str]) -> list[Section]:
    """The verdict on the audited model, and each question with its answer and figures."""
    tables = _detailed_tables(audit)
    questions = [_section(q, answer, tables.get(q, [])) for q, answer in answers.items()]
    return [_section(_headline(audit)), *questions]


def _headline(audit: Measurements) -> str:
    reason = f" ({audit.reason})" if audit.reason else ""
    columns = counted(len(audit.columns), "column")
    return (
        f"Verdict: {audit.verdict}{reason}, on {counted(audit.n_rows, 'row')} with "
        f"{counted(audit.n_combinations, 'combination')} of {columns}."
    )


def _detailed_tables(audit: Measurements) -> dict[str, list[Cells]]:
    """The numbers that stand beneath each question."""
    dependent = [each for each in audit.dependence if each.significant]
    pairs = [
        [pair_name(each.first, each.second), f"{each.bits:.3f}", f"{each.share:.0%}"]
        for each in dependent[:_SHOWN]
    ]
    accuracy = [
        ["out of fold", "%", "interval"],
        ["model's accuracy", in_points(audit.accuracy), ""],
        [f"{audit.challenger}'s accuracy", in_points(audit.challenger_accuracy), ""],
        ["its gain", in_points(audit.challenger_gain), _span(audit.challenger_gain_interval)],
        ["excess error", in_points(audit.excess_error), _span(audit.excess_error_interval)],
    ]
    condition = []
    if audit.condition_2 is not None:
        shares = audit.condition_2.holds, audit.condition_2.fails, audit.condition_2.unknown
        condition.append(["share of rows", *(f"{share:.1%}" for share in shares)])
    worst = [
        [
            _values(each.values),
            f"{each.rows:,}",
            f"{printable(each.predicted, 20)} ({each.predicted_share:.0%})",
            f"{printable(each.best, 20)} ({each.best_share:.0%})",
            in_points(each.excess_error),
        ]
        for each in audit.worst_combinations[:_SHOWN]
    ]
    tables = {
        sentences.DEPENDENCE: [[["pair", "bits", "of the most possible"], *pairs]],
        sentences.ACCURACY: [
            accuracy,
            [
                ["Condition 2 (it picks the likeliest class)", "holds", "fails", "cannot be told"],
                *condition,
            ],
            [["worst combinations", "rows", "predicted", "commonest", "points"], *worst],
        ],
    }
    return {question: [t for t in some if len(t) > 1] for question, some in tables.items()}


def _span(interval: tuple[float, float]) -> str:
    return " to ".join(map(in_points, interval))


def _values(values: dict[Any, Any]) -> str:
    cells = []
    for name, value in values.items():
        label = f"[{name}]" if isinstance(name, int) else name
        cells.append(f"{label}={'(missing)' if value is None else key_of(value)}")
    return printable(", ".join(cells), 72)
