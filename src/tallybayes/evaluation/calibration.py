"""Whether probabilities mean what they say: expected against observed counts.

The counts are compared for each class, overall and by tenths of its risk, and likewise for right
answers. Both are needed. Right answers hide a rare class, and a class's own counts hide false
alarms that its misses happen to balance.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from tallybayes.data.labels import Label, indices_in
from tallybayes.display import counted, distinct_labels, listing, quoted
from tallybayes.evaluation.dispersion import Dispersion
from tallybayes.evaluation.metrics import MetricTotals
from tallybayes.evaluation.ranking import Curve
from tallybayes.inspection.blocks import Block, CellGrid, Cells, Prose, Result
from tallybayes.inspection.odds import default_class, percent

_FALSE_ALARMS = 0.04  # Half is shared among the overall counts, and half among the tenths.
# A gap matters if it changes the odds by this factor, as from 2% to 2.5% or from 50% to 56%,
_MATERIAL_ODDS = 1.25
# and is this share of the class's rows: 0.01% for 0.03% misplaces nothing of a common class.
_MATERIAL_SHARE = 0.02
_MATERIAL_CASES = 5  # One mistyped label is impossible to a model, and no fault of its own.
_ENOUGH_CASES = 50  # A rate that has halved then shows nine times in ten.
_MOST_SHOWN = 10  # Classes in a printed table.


@dataclass(frozen=True)
class EventCounts:
    """Among the `rows` given a probability from `low` to `high`, the `expected` and `observed`.

    `off` is whether those two differ by more than chance, and by enough to matter.
    """

    low: float
    high: float
    rows: float
    expected: float
    observed: float
    off: bool


@dataclass(frozen=True)
class CalibrationCurve:
    """The counts of one class or, if `label` is None, of right answers.

    Attributes
    ----------
    label : label or None
    calibrated : bool or None
        False if any counts are off. Otherwise True, or None if there are too few cases to tell.
    overall : EventCounts
    tenths : list of EventCounts
        From the lowest probabilities up. Rows of equal probability stay together.
    """

    label: Label
    calibrated: bool | None
    overall: EventCounts
    tenths: list[EventCounts]


@dataclass(frozen=True)
class Calibration(Result):
    """Expected against observed counts, and the judgement that follows from them.

    Attributes
    ----------
    calibrated : bool or None
        False if any counts differ by more than chance, and by enough to matter. Otherwise True,
        or None if there are too few rows to tell.
    classes : list of CalibrationCurve
    answers : CalibrationCurve
        For the likeliest class of each row being right.
    """

    calibrated: bool | None
    classes: list[CalibrationCurve]
    answers: CalibrationCurve

    question = "Can its percentages be trusted?"

    @property
    def answer(self) -> str:
        return f"{self.verdict}. {self.grounds}"

    @property
    def verdict(self) -> str:
        return {True: "Yes", False: "No", None: "Too few rows to tell"}[self.calibrated]

    @property
    def deciding(self) -> CalibrationCurve:
        """The curve that is furthest off; else the rarer class of two, or the right answers."""
        classes = self.classes
        if len(classes) == 2:
            classes = [classes[default_class(np.array([c.overall.observed for c in classes]))]]
        curves = [*classes, self.answers]
        wholly = [[c for c in some if c.overall.off] for some in (classes, [self.answers])]
        for off in (*wholly, [c for c in curves if c.calibrated is False]):
            if off:
                return max(off, key=lambda curve: _deviance(_furthest_off(curve)))
        return classes[0] if len(classes) == 1 else self.answers

    @property
    def grounds(self) -> str:
        """The counts behind the verdict, in plain sentences."""
        curve = self.deciding
        counts, label = _furthest_off(curve), quoted(curve.label)
        among = f"In {counted(_rounded(counts.rows), 'row')}"
        if counts is not curve.overall:
            of = "its answer" if curve.label is None else label
            among = f"{among} where it gave {of} {_chances(counts)}"
        if curve.label is None:
            expected, observed = counts.rows - counts.expected, counts.rows - counts.observed
            said = f"it expected {_count(expected)} wrong answers, and gave {_count(observed)}"
        else:
            said = (
                f"it expected {_count(counts.expected)} to be {label}, "
                f"and {_count(counts.observed)} were"
            )
        rare = [each.label for each in self.classes if each.calibrated is None]
        if self.calibrated and rare:
            return f"{among}, {said}. Too rare to judge one by one: {listing(rare, 3)}."
        return f"{among}, {said}."

    def _blocks(self) -> list[Block]:
        return [self.sentences(), *self.grids()]

    def sentences(self) -> Prose:
        return Prose(f"{self.question} {self.answer}")

    def grids(self) -> Iterator[CellGrid]:
        if len(self.classes) > 2:
            yield CellGrid(self._class_cells())
        yield CellGrid(_tenth_cells(self.deciding))

    def _class_cells(self) -> Cells:
        names = distinct_labels((curve.label for curve in self.classes), 24)
        rows = list(zip(names, self.classes, strict=True))
        heading = "class"
        if len(rows) > _MOST_SHOWN:
            rows.sort(key=lambda row: (row[1].calibrated is not False, -_deviance(row[1].overall)))
            heading = "classes furthest off"
        cells = [[heading, "expected", "observed", ""]]
        return cells + [[name, *_count_cells(c.overall)] for name, c in rows[:_MOST_SHOWN]]


def _tenth_cells(curve: CalibrationCurve) -> Cells:
    event = "right answer" if curve.label is None else quoted(curve.label)
    cells = [[f"P({event})", "rows", "expected", "observed", ""]]
    for each in curve.tenths:
        cells.append([_chances(each), _count(each.rows), *_count_cells(each)])
    return cells


def _chances(counts: EventCounts) -> str:
    return " to ".join(dict.fromkeys(map(percent, (counts.low, counts.high))))


def _count_cells(counts: EventCounts) -> list[str]:
    return [_count(counts.expected), _count(counts.observed), "off" if counts.off else ""]


def _rounded(n: float) -> float:
    """Whole from ten up. Weights can make a count as small as they like."""
    return round(n) if n >= 10 else float(f"{max(n, 0):.2g}")


def _count(n: float) -> str:
    return f"{round(_rounded(n), 4):,g}" if n < 10 else f"{round(n):,}"


def _furthest_off(curve: CalibrationCurve) -> EventCounts:
    off = [each for each in curve.tenths if each.off]
    return curve.overall if curve.overall.off or not off else max(off, key=_deviance)


def _deviance(counts: EventCounts) -> float:
    """The binomial deviance, which chance leaves at about the square of a normal deviate.

    Rows of unequal probability vary less than a binomial does, so this errs towards calm.
    """
    rows, expected, observed = counts.rows, counts.expected, counts.observed
    sides = (observed, expected), (rows - observed, rows - expected)
    return 2 * sum(o * math.log(o / max(e, 1e-15 * rows)) for o, e in sides if o > 0)


def judge(
    totals: MetricTotals,
    dispersion: Dispersion | None = None,
    classes: Sequence[Label] | None = None,
) -> Calibration:
    """Judge the rows in some totals, independent and unweighted unless there is a `dispersion`.

    `classes` gives the same classes in another order.
    """
    classes = list(classes or totals.classes)
    units = np.ones(len(classes) + 1) if dispersion is None else dispersion.units()
    n_groups = 0 if dispersion is None else dispersion.n_groups
    # One of two classes is the other's mirror image.
    share = _FALSE_ALARMS / 2 / (2 if len(classes) == 2 else len(classes) + 1)
    test = _Test(
        overall=_critical(share, n_groups),
        tenth=_critical(share / 10, n_groups),
        normal=_critical(share, 0),
        one_class=int(np.count_nonzero(totals.support)) < 2,
    )

    curves = [
        test.curve(label, totals.curve(c), units[c + 1])
        for label, c in zip(classes, indices_in(totals.classes, classes), strict=True)
    ]
    # Right answers are judged on the scale of the rows that the commonest class gets wrong.
    minority = totals.rows - max(each.overall.expected for each in curves)
    answers = test.curve(None, totals.confidence_curve(), units[0], minority)
    verdicts = [each.calibrated for each in (*curves, answers)]
    if False in verdicts:
        return Calibration(False, curves, answers)
    return Calibration(verdicts[0 if len(classes) == 2 else -1], curves, answers)


def segments_off(
    counts: Sequence[tuple[float, float, float]], dispersion: Dispersion, c: int | None
) -> list[bool]:
    """Judge each segment's rows, expected and observed cases: of class `c`, or right answers.

    The segments share the false alarms, so that many of them raise no more than a few do.
    """
    unit = float(dispersion.units()[0 if c is None else c + 1])
    critical = _critical(_FALSE_ALARMS / max(len(counts), 1), dispersion.n_groups)
    return [_is_off(*each, critical * unit, _MATERIAL_CASES * unit) for each in counts]


def _is_off(n: float, expected: float, observed: float, critical: float, least_gap: float) -> bool:
    odds = sorted([observed * (n - expected), expected * (n - observed)])
    matters = odds[1] >= _MATERIAL_ODDS * odds[0] and abs(observed - expected) >= least_gap
    return bool(matters and _deviance(EventCounts(0, 1, n, expected, observed, False)) > critical)


def _critical(share: float, n_groups: int) -> float:
    """The deviance that chance passes so often. A variance from few groups is itself unsure."""
    if not n_groups:
        return NormalDist().inv_cdf(share / 2) ** 2
    from scipy.special import stdtrit

    return float(stdtrit(n_groups - 1, share / 2)) ** 2 if n_groups > 1 else math.inf


@dataclass(frozen=True)
class _Test:
    """The critical deviances: overall, for a tenth, and overall if the groups were many."""

    overall: float
    tenth: float
    normal: float
    one_class: bool  # Whether all the rows are of it.

    def curve(
        self, label: Label, curve: Curve, unit: float, cases: float | None = None
    ) -> CalibrationCurve:
        """Judge one ranking. `cases` sets the scale; by default, its rarer side's expected rows."""
        rows = curve.negatives + curve.positives
        levels = np.array([rows, rows * (curve.lows + curve.highs) / 2, curve.positives])
        if cases is None:
            cases = min(levels[1].sum(), rows.sum() - levels[1].sum())
        # Rows that hold no case cannot show whether cases come in groups, or with more weight.
        fewest = _ENOUGH_CASES if self.one_class or curve.auc() is None else _MATERIAL_CASES
        least_gap = max(_MATERIAL_SHARE * cases, fewest * unit)

        def counts(start: int, stop: int, critical: float) -> EventCounts:
            n, expected, observed = levels[:, start:stop].sum(axis=1).tolist()
            low, high = float(curve.lows[stop - 1]), float(curve.highs[start])
            off = _is_off(n, expected, observed, critical * unit, least_gap)
            return EventCounts(low, high, n, expected, observed, off)

        tenth_of = np.floor(10 * (np.cumsum(rows) - rows / 2) / rows.sum())
        starts = np.unique(tenth_of, return_index=True)[1].tolist()
        bounds = zip(starts, [*starts[1:], len(rows)], strict=True)
        tenths = [counts(start, stop, self.tenth) for start, stop in bounds][::-1]
        overall = counts(0, len(rows), self.overall)
        if any(each.off for each in (overall, *tenths)):
            return CalibrationCurve(label, False, overall, tenths)
        enough = cases / unit * self.normal / self.overall >= _ENOUGH_CASES
        return CalibrationCurve(label, True if enough else None, overall, tenths)
