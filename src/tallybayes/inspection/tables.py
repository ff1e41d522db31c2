"""What a model has learnt, as frequency and probability tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tallybayes.data.cells import format_number
from tallybayes.data.columns import Array, Floats
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label
from tallybayes.display import amount, counted, distinct_labels, grid, listing, printable, quoted
from tallybayes.inspection.blocks import (
    TABLE_WIDTH,
    Block,
    CellGrid,
    Cells,
    PlainLines,
    Prose,
    Result,
    Section,
)
from tallybayes.inspection.value_labels import (
    is_one_value_each,
    range_labels,
    readable_combinations,
    span,
)
from tallybayes.kinds.base import Key, Kind, Summary, View
from tallybayes.kinds.pairs.options import Pair
from tallybayes.model.model import Model
from tallybayes.model.plan import GIVEN
from tallybayes.model.scorer import Scorer
from tallybayes.terms import Intervals, Lookup, Tokens, intervals_of, is_joint, unit_of

ByClass = dict[Label, float]
_PRINTED_BINS = 12
_NOTEBOOK_ROWS = 30
_OPEN_TABLES = 8
_CLASSES_OF_A_VALUE = 3
_A_VIEW = "a view, which is a second way to read its column"
_A_PAIR = "a pair adds what its two columns say together and not apart"
_RECURRING = "this recognises rows like those learnt, such as a known payee's"


@dataclass(frozen=True)
class ColumnTable(Result):
    """One column, view or pair.

    Attributes
    ----------
    column
        Its name, or two names for a pair.
    kind, reason : str
        Its kind, and why it has that kind.
    options : dict
        The kind's options that differ from their defaults.
    weight : float
        What its log factors are multiplied by.
    counts, probabilities : dict of value to dict of class to float
        The frequency table, and P(value | class): the m-estimate from those counts or, if there
        are `factors`, just their shares of each class. The value None is a missing one.
    factors : dict of value to dict of class to float
        Where the model smooths by more than the m-estimate: what it multiplies each class's score
        by, with its weight. A value that says nothing has 1 for every class.
    n_values : int
        How many values, words or bins there are, shown or not.
    statistics : dict of str to dict of class to float
        A Gaussian column's count, mean and std.
    unit : str or None
        "number", "date", "time" or "duration". Dates are seconds from 1970, times of day are
        seconds from midnight, and durations are seconds.
    """

    column: Name
    kind: str
    reason: str
    options: dict[str, Any] = field(default_factory=dict)
    weight: float = 1.0
    # A notebook saves the repr beside the HTML, and these would make it megabytes long.
    counts: dict[str | None, ByClass] = field(default_factory=dict, repr=False)
    probabilities: dict[str | None, ByClass] = field(default_factory=dict, repr=False)
    factors: dict[str | None, ByClass] = field(default_factory=dict, repr=False, kw_only=True)
    n_values: int = 0
    statistics: dict[str, ByClass] = field(default_factory=dict)
    unit: str | None = None
    _notes: tuple[str, ...] = field(default=(), repr=False)
    # The table to print, where bins are joined or renamed to be read more easily.
    _printed: "ColumnTable | None" = field(default=None, repr=False, compare=False)
    _lists_every_class: bool = field(default=False, repr=False, compare=False)

    @property
    def heading(self) -> str:
        names = self.column if isinstance(self.column, tuple) else [self.column]
        details = [f"{name}={_short(value)}" for name, value in self.options.items()]
        if self.weight != 1:
            details.append(f"weight={_short(self.weight)}")
        kind = "ignored" if self.kind == "ignore" else self.kind
        if details:
            kind += f" ({', '.join(details)})"
        return printable(f"{' × '.join(map(str, names))}: {kind}, because {self.reason}")

    def cells(self) -> Cells:
        """The table as rows of text, headings first; empty if there is nothing to show."""
        if self._printed is not None:
            return self._printed.cells()
        if not self._is_too_wide():
            return self._classes_across()
        if self.statistics:
            return [list(row) for row in zip(*self._statistics_cells(), strict=True)]
        return self._classes_down()

    def _is_too_wide(self) -> bool:
        n_classes = len(next(iter((self.statistics or self.counts).values()), ()))
        if n_classes <= 2:
            return False
        return len(grid(self._classes_across()).partition("\n")[0]) > TABLE_WIDTH

    def _value_labels(self) -> list[str]:
        return distinct_labels(["(missing)" if v is None else v for v in self.counts], 48)

    def _classes_down(self) -> Cells:
        """A row for each value and class. Unless all are asked for, only its commonest classes."""
        classes = list(next(iter(self.counts.values())))
        names = dict(zip(classes, distinct_labels(classes, 24), strict=True))
        rows = [["", "class", "count", "P(·|class)", "×"]]
        for label, (value, counts) in zip(self._value_labels(), self.counts.items(), strict=True):
            listed, rest = classes, []
            if not self._lists_every_class:
                ranked = sorted(filter(counts.get, classes), key=counts.__getitem__, reverse=True)
                listed, rest = ranked[:_CLASSES_OF_A_VALUE], ranked[_CLASSES_OF_A_VALUE:]
            lines = []
            for c in listed:
                probability = _probability(self.probabilities[value][c])
                factor = f"{self.factors[value][c]:.3g}" if self.factors else ""
                lines.append([names[c], amount(counts[c]), probability, factor])
            if rest:
                others = counted(len(rest), "more class", "more classes")
                lines.append([others, amount(sum(counts[c] for c in rest)), "", ""])
            first, *later = lines or [["any", "0", "", ""]]
            rows += [[label, *first], *(["", *line] for line in later)]
        return rows if self.factors else [row[:-1] for row in rows]

    def _classes_across(self) -> Cells:
        if self.statistics:
            return self._statistics_cells()
        if not self.counts:
            return []
        names = distinct_labels(next(iter(self.counts.values())), 24)
        rows = [["", *names, *(f"P(·|{name})" for name in names)]]
        if self.factors:
            rows[0] += [f"× for {name}" for name in names]
        for label, (value, counts) in zip(self._value_labels(), self.counts.items(), strict=True):
            probabilities = map(_probability, self.probabilities[value].values())
            factors = (f"{x:.3g}" for x in self.factors.get(value, {}).values())
            rows.append([label, *map(amount, counts.values()), *probabilities, *factors])
        return rows

    def _statistics_cells(self) -> Cells:
        rows = [["", *distinct_labels(next(iter(self.statistics.values())), 24)]]
        deviation_unit = "duration" if self.unit in ("date", "time") else self.unit
        units = {"mean": self.unit, "std": deviation_unit}
        for name, row in self.statistics.items():
            rows.append([name, *(format_number(x, units.get(name)) for x in row.values())])
        return rows

    @property
    def footnote(self) -> str:
        """What a reader of the printed table should know, such as what it leaves out."""
        if self._printed is not None:
            return self._printed.footnote
        notes = list(self._notes)
        if not (self.statistics or self._lists_every_class) and self._is_too_wide():
            notes.append("each value's commonest classes; --limit 0 or tables(None) lists all")
        return "; ".join(notes)

    def _section(self, is_open: bool = True, html_rows: int | None = None) -> Section:
        footnote = f"({self.footnote})" if self.footnote else ""
        left = 2 if not self.statistics and (self._printed or self)._is_too_wide() else 1
        body = CellGrid(self.cells(), left, footnote=footnote, html_rows=html_rows)
        return Section(self.heading, [body], is_open=is_open)

    def _blocks(self) -> list[Block]:
        return [self._section()]


@dataclass(frozen=True)
class Tables(Result):
    """A model's tables. `tables["outlook"]` is that column's `ColumnTable`; `print` shows all.

    Attributes
    ----------
    target : str or None
    classes : list
    class_counts, priors, class_bias : dict of class to float
    settings : dict
        m, p, priors and missing.
    tuning : dict or None
        How the settings were chosen, if they were tuned.
    columns : dict of name to ColumnTable
    pairs : list of ColumnTable
    views : tuple of ColumnTable
        Further terms of columns. The `kind` of each is its view, such as "weekday".
    """

    target: str | None
    classes: list[Label]
    class_counts: ByClass
    priors: ByClass
    class_bias: ByClass
    settings: dict[str, Any]
    tuning: Mapping[str, Any] | None
    columns: dict[Name, ColumnTable]
    pairs: list[ColumnTable]
    views: tuple[ColumnTable, ...]

    def __getitem__(self, column: Name) -> ColumnTable:
        if column not in self.columns:
            raise KeyError(f"There is no column {quoted(column)}, only {listing(self.columns)}.")
        return self.columns[column]

    @property
    def heading(self) -> str:
        settings = {
            **self.settings,
            "m": "k (add-one)" if self.settings["m"] is None else self.settings["m"],
        }
        if all(table.kind in ("text", "ignore") for table in self.columns.values()):
            settings = {"priors": settings["priors"]}  # The others are not for text.
        rows = counted(sum(self.class_counts.values()), "row")
        classes = counted(len(self.classes), "class", "classes")
        target = "" if self.target is None else f" of {self.target}"
        lines = [
            f"{rows}, {classes}{target}",
            ", ".join(f"{name} = {_short(value)}" for name, value in settings.items()),
        ]
        if self.tuning:
            lines += self.tuning.get("notes", ())
        return "\n".join(map(printable, lines))

    def cells(self) -> Cells:
        rows = [["class", "rows", "prior", "bias"]]
        for c, n in self.class_counts.items():
            prior, bias = f"{self.priors[c]:.4f}", f"{self.class_bias[c]:+.3f}"
            rows.append([printable(c), amount(n), prior, bias])
        if any(self.class_bias.values()):
            return rows
        return [row[:-1] for row in rows]

    def _in_order(self) -> list[ColumnTable]:
        """Each column and then its views, and lastly the terms of several columns."""
        tables = []
        for name, table in self.columns.items():
            tables += [table, *(view for view in self.views if view.column == name)]
        joint = [view for view in self.views if view.column not in self.columns]
        return [*tables, *self.pairs, *joint]

    def _blocks(self) -> list[Block]:
        tables = self._in_order()
        sections = [table._section(len(tables) <= _OPEN_TABLES, _NOTEBOOK_ROWS) for table in tables]
        rows, settings, *tuning = self.heading.split("\n")
        head: list[Block] = [PlainLines([rows, settings]), Prose(" ".join(tuning))]
        return [*head, CellGrid(self.cells()), *sections]


def _probability(p: float) -> str:
    return f"{p:.1e}" if 0 < p < 0.001 else f"{p:.4f}"


def _short(value: Any) -> str:
    if isinstance(value, tuple) and any(isinstance(item, tuple) for item in value):
        return "…"  # A table of fitted numbers would swamp the heading.
    return f"{value:.4g}" if isinstance(value, float) else printable(value, 200)


def why_unused(model: Model, name: Name) -> str:
    reason = model.reasons[name]
    return "it was set to be ignored" if reason == GIVEN else reason


def _readable_bins(every_bin: Summary, axis: Intervals, most: int) -> Summary:
    """Join neighbouring bins into at most `most` ranges, named by the values that they hold."""
    names = [value for value in every_bin.values if value is not None]

    def name_rows(firsts: Array) -> list[str]:
        if axis.cycle:
            lasts = np.append(firsts[1:], len(names)) - 1
            return [span(names[a], names[b]) for a, b in zip(firsts, lasts, strict=True)]
        return range_labels(axis.edges[firsts[1:] - 1], axis.unit, axis.points)

    counts, probabilities = every_bin.counts, every_bin.probabilities
    return Summary.of_bins(counts, probabilities, len(names), most, name_rows, every_bin.notes)


def _readable(scorer: Scorer, key: Key, summary: Summary, most_bins: int | None) -> Summary | None:
    """A term's table as it is printed, if that differs from its summary."""
    shape = scorer.describe(key)
    if isinstance(shape, Lookup) and is_joint(shape):
        return replace(summary, values=[*readable_combinations(scorer, shape, summary.values)])
    if (axis := intervals_of(shape)) and summary.values:
        most = len(axis) if most_bins is None else most_bins
        if most < len(axis) or is_one_value_each(axis.edges, axis.points):
            return _readable_bins(scorer.terms(key).summary(None), axis, most)
    return None


def _filled(table: ColumnTable, summary: Summary, scorer: Scorer, key: Key) -> ColumnTable:
    classes = scorer.tally.classes

    def by_value(rows: Floats) -> dict[str | None, ByClass]:
        return {v: _by_class(classes, row) for v, row in zip(summary.values, rows, strict=True)}

    table = replace(
        table,
        counts=by_value(summary.counts),
        probabilities=by_value(summary.probabilities),
        n_values=summary.n_values,
        statistics={name: _by_class(classes, row) for name, row in summary.statistics.items()},
        _notes=(*table._notes, *summary.notes),
    )
    shape = scorer.describe(key)
    if not isinstance(shape, Lookup) or is_joint(shape) or not summary.values:
        return table
    totals = shape.value_counts.sum(axis=0) + (None in summary.values) * shape.missing_counts
    if _is_m_estimate(summary, totals, scorer.scoring(key).m):
        return table
    # Only the ratios of these estimates mean anything: they need not add up to 1, nor be near the
    # counts' shares.
    overall = summary.probabilities @ (totals / totals.sum())[:, None]
    factors = np.divide(
        summary.probabilities, overall, np.ones_like(summary.counts), where=overall > 0
    )
    note = "× is what a class's score is multiplied by, after smoothing and weighting"
    return replace(
        table,
        probabilities=by_value(summary.counts / np.where(totals > 0, totals, 1)),
        factors=by_value(factors**table.weight),
        _notes=(*table._notes, note),
    )


def _is_m_estimate(summary: Summary, totals: Floats, m: float | None) -> bool:
    """Whether each probability is (count + m · p) / (total + m), with one p for each value."""
    m = summary.n_values if m is None else m
    imagined = (summary.probabilities * (totals + m) - summary.counts)[:, totals > 0]
    return bool(np.allclose(imagined, imagined[:, :1], atol=1e-9 * totals.sum()))


def _by_class(classes: list[Label], row: Floats) -> ByClass:
    return dict(zip(classes, row.tolist(), strict=True))


def tables(model: Model, limit: int | None, printed_bins: int = _PRINTED_BINS) -> Tables:
    """Tabulate a model, with at most `limit` rows in a table. With no limit, all is printed."""
    scorer, settings, classes = model.scorer, model.settings, model.classes
    most_bins = None if limit is None else min(limit, printed_bins)
    why_added = GIVEN if model.tuning is None else "it improves the predictions"

    def table(key: Key, empty: ColumnTable) -> ColumnTable:
        summary, shape = scorer.terms(key).summary(limit), scorer.describe(key)
        if len(summary.values) < summary.n_values and not intervals_of(shape):
            chosen = "strongest" if isinstance(shape, Tokens) else "commonest"
            cut = f"the {chosen} {len(summary.values):,} of {summary.n_values:,}"
            summary = replace(summary, notes=[cut, *summary.notes])
        empty = replace(
            empty, weight=scorer.weight(key), unit=unit_of(shape), _lists_every_class=limit is None
        )
        readable = _readable(scorer, key, summary, most_bins)
        printed = None if readable is None else _filled(empty, readable, scorer, key)
        return replace(_filled(empty, summary, scorer, key), _printed=printed)

    def column_table(name: Name, kind: Kind) -> ColumnTable:
        if Key.of(name) not in scorer.parts:
            return ColumnTable(name, kind.name, why_unused(model, name))
        empty = ColumnTable(name, kind.name, model.reasons[name], kind.options)
        return table(Key.of(name), empty)

    def view_table(view: View) -> ColumnTable:
        empty = ColumnTable(view.column, str(view.key.title), why_added, _notes=(_A_VIEW,))
        return table(view.key, empty)

    def pair_table(pair: Pair) -> ColumnTable:
        empty = ColumnTable((pair.first, pair.second), "pair", why_added, _notes=(_A_PAIR,))
        return table(pair.key, empty)

    views = [view_table(view) for view in settings.views]
    if settings.recurring:
        key = settings.recurring.key
        empty = ColumnTable(key.subject, str(key.title), why_added, _notes=(_RECURRING,))
        views.append(table(key, empty))
    parameters = settings.parameters()
    return Tables(
        model.target,
        list(classes),
        _by_class(classes, model.tally.class_counts),
        _by_class(classes, scorer.prior_counts / scorer.prior_counts.sum()),
        _by_class(classes, scorer.bias),
        {name: parameters[name] for name in ("m", "p", "priors", "missing")},
        model.tuning,
        {name: column_table(name, kind) for name, kind in settings.kinds.items()},
        [pair_table(pair) for pair in settings.pairs],
        tuple(views),
    )
