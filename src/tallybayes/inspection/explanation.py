"""One row's score, itemised as a textbook would."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label
from tallybayes.display import amount, distinct_labels, printable
from tallybayes.formulas import map_class
from tallybayes.inspection.blocks import Block, CellGrid, PlainLines, Result
from tallybayes.inspection.counts_behind import CountsBehind, counts_behind
from tallybayes.inspection.tables import why_unused
from tallybayes.inspection.value_labels import column_labels, readable_combinations
from tallybayes.kinds.base import Factor, Fractions, Key, Skip
from tallybayes.kinds.estimates import fractions
from tallybayes.model.model import Model
from tallybayes.model.scorer import Scorer
from tallybayes.notes import Notes
from tallybayes.terms import Lookup, Tokens

_SHOWN_CLASSES = 6
_SHOWN_TERMS = 40
_SHOWN_SKIPPED = 12
_WORKED_TERMS = 10  # With more, the product does not fit on a line.
_WORKED_CLASSES = 3  # With more, only the predicted class's m-estimates are written out.
_NO_EFFECT = 1e-3  # Factors that differ less than this move no probability by 0.0003.
_LARGEST_LOG = 709  # The exponential of anything more overflows.
_NO_COLUMN = Key.of(None)  # For the prior and the class bias.


@dataclass(frozen=True)
class Term:
    """One factor of a score.

    Attributes
    ----------
    column
        The column's name, two names for a pair, or None for the prior and the class bias.
    value : str or None
        The value or word; None for a missing value that counts as a value.
    log_factors : dict of class to float
        What this adds to each class's log score, with any weight and repeats included.
    fractions : dict of class to str, or None
        The factor for one occurrence, such as "3/9", where it is a ratio of whole counts.
    count : float
        How often a word occurs.
    estimates : dict of class to str, or None
        The m-estimate behind that factor, such as "(4 + 3·½)/(5 + 3)", for whole counts.
    view : str or None
        How the column is seen, such as "weekday". The value is then a phrase, such as "a Friday".
    counts, totals : dict of class to float, or None
        In a tuned or weighted model: each class's count of the value, and of all values.
    span : str or None
        The narrow range around a number that those counts are for.
    """

    column: Name
    value: str | None
    log_factors: dict[Label, float]
    fractions: dict[Label, str] | None = None
    count: float = 1
    estimates: dict[Label, str] | None = None
    view: str | None = None
    counts: dict[Label, float] | None = None
    totals: dict[Label, float] | None = None
    span: str | None = None

    @property
    def factors(self) -> dict[Label, float]:
        return {label: math.exp(min(log, _LARGEST_LOG)) for label, log in self.log_factors.items()}

    @property
    def label(self) -> str:
        """The column and value, for people."""
        return _labels([self])[0]

    @property
    def _spread(self) -> float:
        """The most that this moves the log odds between any two classes."""
        low, high = min(self.log_factors.values()), max(self.log_factors.values())
        return 0.0 if low == high else high - low

    def _formatted(self, label: Label) -> str:
        """The factor for one class, as a fraction if it is one."""
        if self.fractions is None:
            return _from_log(self.log_factors[label])
        fraction = self.fractions[label]
        return fraction if self.count == 1 else f"({fraction})^{amount(self.count)}"

    def _written_out(self, label: Label) -> str:
        if self.estimates is None:
            return self._formatted(label)
        if self.count == 1:
            return f"{self.estimates[label]} = {self._formatted(label)}"
        return f"({self.estimates[label]})^{amount(self.count)} = {self._formatted(label)}"


def column_names(terms: list[Term], limit: int, joiner: str) -> list[str]:
    """Name the column or pair of each term."""
    groups = [term.column if isinstance(term.column, tuple) else (term.column,) for term in terms]
    labels = column_labels(groups, limit)
    return [joiner.join(labels[name] for name in group) for group in groups]


def _labels(terms: list[Term]) -> list[str]:
    labels = []
    for term, column in zip(terms, column_names(terms, 30, " × "), strict=True):
        limit = 80 if isinstance(term.column, tuple) else 40
        value = "(missing)" if term.value is None else printable(term.value, limit)
        times = "" if term.count == 1 else f" ×{amount(round(term.count, 3))}"
        verb = "is" if term.view else "="
        labels.append(value if term.column is None else f"{column} {verb} {value}{times}")
    return labels


@dataclass(frozen=True)
class Skipped:
    """A value or column that did not affect the score, and why."""

    column: Name
    value: str | None
    reason: str


@dataclass(frozen=True)
class Explanation(Result):
    """How a model scored one row. `print` it for the worked calculation.

    Attributes
    ----------
    classes : list
    prior : Term
    terms : list of Term
    skipped : list of Skipped
    log_scores : dict of class to float
        The sum of the prior's and the terms' `log_factors`.
    probabilities : dict of class to float
        The scores divided by their sum; or the prior, if every score is zero.
    prediction
    weights : dict of column to float
        The power to which a column's factors were raised, where it is not 1.
    """

    classes: list[Label]
    prior: Term
    terms: list[Term]
    skipped: list[Skipped]
    log_scores: dict[Label, float]
    probabilities: dict[Label, float]
    prediction: Label
    weights: dict[Name, float]
    _has_ngrams: bool = field(repr=False)

    def _blocks(self) -> list[Block]:
        classes, terms = self._shown_classes(), self._shown_terms()
        blocks: list[Block] = [CellGrid(self._cells(classes, terms), totals=4)]
        if 0 < len(terms) <= _WORKED_TERMS:
            blocks.append(PlainLines([self._multiplication(c, terms) for c in classes]))
        if with_counts := [term for term in terms if term.counts and not term.fractions]:
            blocks.append(CellGrid(self._count_cells(classes, with_counts)))
        return [*blocks, PlainLines(self._remarks(len(classes)))]

    def _shown_classes(self) -> list[Label]:
        likeliest = sorted(self.classes, key=lambda c: -self.probabilities[c])[:_SHOWN_CLASSES]
        return [label for label in self.classes if label in likeliest]

    def _shown_terms(self) -> list[Term]:
        """The terms to print. Those left out are multiplied together, so the product holds."""
        shown = [term for term in self.terms if term._spread >= _NO_EFFECT]
        neutral = [term for term in self.terms if term._spread < _NO_EFFECT]
        if len(shown) > _SHOWN_TERMS:
            shown.sort(key=lambda term: -term._spread)
            weaker = shown[_SHOWN_TERMS - 1 :]
            shown[_SHOWN_TERMS - 1 :] = [self._together(weaker, f"{len(weaker):,} weaker terms")]
        if len(neutral) == 1:
            value = "1 term that changes nothing"
            shown.append(replace(neutral[0], column=None, value=value, counts=None))
        elif neutral:
            shown.append(self._together(neutral, f"{len(neutral):,} terms that change nothing"))
        return shown

    def _together(self, terms: list[Term], value: str) -> Term:
        logs = {c: math.fsum(term.log_factors[c] for term in terms) for c in self.classes}
        return Term(None, value, logs)

    def _cells(self, classes: list[Label], terms: list[Term]) -> list[list[str]]:
        worked = classes if len(classes) <= _WORKED_CLASSES else [self.prediction]
        rows = [["", *distinct_labels(classes, 24)]]
        for term, label in zip(terms, _labels(terms), strict=True):
            cells = [term._written_out(c) if c in worked else term._formatted(c) for c in classes]
            rows.append([label, *cells])
        return [
            *rows,
            ["product", *map(self._together(terms, "product")._formatted, classes)],
            ["× prior", *map(self.prior._formatted, classes)],
            ["= score", *(_from_log(self.log_scores[c]) for c in classes)],
            ["probability", *(f"{self.probabilities[c]:.4f}" for c in classes)],
        ]

    def _count_cells(self, classes: list[Label], terms: list[Term]) -> list[list[str]]:
        rows = [["counted in training", *distinct_labels(classes, 24)]]
        counted = [replace(term, value=term.span or term.value, count=1) for term in terms]
        for term, label in zip(terms, _labels(counted), strict=True):
            assert term.counts is not None
            assert term.totals is not None
            shares = (f"{amount(term.counts[c])} of {amount(term.totals[c])}" for c in classes)
            rows.append([label, *shares])
        return rows

    def _multiplication(self, label: Label, terms: list[Term]) -> str:
        """One class's calculation, on a line."""
        factors = " · ".join(term._formatted(label) for term in terms)
        product = self._together(terms, "product")._formatted(label)
        prior, score = self.prior._formatted(label), _from_log(self.log_scores[label])
        return f"{printable(label)}: {factors} = {product}, × {prior} = {score}"

    def _remarks(self, shown_classes: int) -> list[str]:
        """Say what was skipped, and the result."""
        grouped: dict[str, list[str]] = {}
        names = column_labels([(item.column,) for item in self.skipped], 30)
        for item in self.skipped:
            value = "" if item.value is None else f" = {printable(item.value, 40)}"
            grouped.setdefault(item.reason, []).append(names[item.column] + value)
        lines = []
        for reason, items in grouped.items():
            n_more = len(items) - _SHOWN_SKIPPED
            suffix = f" and {n_more:,} more" if n_more > 0 else ""
            lines.append(f"Skipped ({reason}): {', '.join(items[:_SHOWN_SKIPPED])}{suffix}")
        if self.weights:
            lines.append("Each factor is a smoothed estimate, to the power of its column's weight.")
        if self._has_ngrams:
            lines.append("A word's factor includes its share of the n-grams that overlap it.")
        if shown_classes < len(self.classes):
            lines.append(f"These are the {shown_classes} likeliest of {len(self.classes)} classes.")
        if max(self.log_scores.values()) == -math.inf:
            lines.append("Every class scores zero, so the prior decides.")
        best = self.probabilities[self.prediction]
        if list(self.probabilities.values()).count(best) > 1:
            lines.append("It is a tie, which goes to the class that sorts first.")
        return [*lines, f"Prediction: {printable(self.prediction)}, with probability {best:.4f}"]


def _from_log(log: float) -> str:
    """Write exp(log), even where it is too small for a float.

    >>> _from_log(math.log(0.00529)), _from_log(-2000 * math.log(10)), _from_log(-math.inf)
    ('0.0053', '1.00e-2000', '0')
    """
    if log == -math.inf:
        return "0"
    if math.log(0.001) <= log < math.log(1000):
        return f"{math.exp(log):.4f}"
    exponent, fraction = divmod(round(log / math.log(10), 9), 1)
    mantissa, carry = f"{10**fraction:.2e}".split("e")
    return f"{mantissa}e{int(exponent) + int(carry):+03d}"


def _term(classes: list[Label], key: Key, factor: Factor) -> Term:
    def by_class(values: list[Any] | None) -> Any:
        return None if values is None else dict(zip(classes, values, strict=True))

    written = factor.fractions or Fractions(None, None)
    return Term(
        key.subject,
        factor.value,
        by_class(factor.logs.tolist()),
        by_class(written.ratios),
        factor.times,
        by_class(written.estimates),
        key.title,
    )


def _with_counts(term: Term, behind: CountsBehind | None) -> Term:
    if behind is None:
        return term
    counts, totals = (
        dict(zip(term.log_factors, each.tolist(), strict=True))
        for each in (behind.counts, behind.totals)
    )
    return replace(term, counts=counts, totals=totals, span=behind.span)


def _items(scorer: Scorer, key: Key, row: Batch) -> Iterator[Factor | Skip]:
    """What one term makes of a row."""
    if scorer.weight(key) and scorer.unknown_rows(key, row) is not None:
        yield Skip(None, "not given")
        return
    if scorer.weight(key) and scorer.rows_beyond(key, row) is not None:
        yield Skip(None, "beyond all that were learnt")
        return
    for item in scorer.terms(key).explain(row):
        if not scorer.weight(key):  # Such a column may not have been read, so it is not "missing".
            yield Skip(item.value, "its weight is zero")
        elif isinstance(item, Skip):
            yield item
        elif key.is_pair and isinstance(table := scorer.describe(key), Lookup):
            (value,) = readable_combinations(scorer, table, [item.value])
            yield replace(item, value=value)
        else:
            yield item


def _itemised(model: Model, row: Batch) -> tuple[list[Term], list[Skipped]]:
    """A row's terms, the class bias among them, and what was skipped."""
    scorer = model.scorer
    terms, skipped = [], []
    acting: set[Name] = set()  # Through a view or a pair, whatever their own terms do.
    # Otherwise the factors are written as fractions of their counts.
    is_weighted = model.tuning is not None or any(scorer.weight(key) != 1 for key in scorer.parts)
    for key in scorer.parts:
        behind = None
        if is_weighted and scorer.weight(key):
            behind = counts_behind(scorer, scorer.describe(key), row)
        for item in _items(scorer, key, row):
            if isinstance(item, Factor):
                term = _term(model.classes, key, item)
                terms.append(_with_counts(term, behind(item.value)) if behind else term)
                if key.view:
                    acting.update(key.columns)
                elif key.is_pair:
                    acting.update(name for name in key.columns if not scorer.weight(Key.of(name)))
            elif key.is_own:  # Its views and pairs would only say the same.
                skipped.append(Skipped(key.column, item.value, item.reason))
    skipped = [item for item in skipped if item.column not in acting]
    for name in model.layout.names:
        if Key.of(name) not in scorer.parts:
            skipped.append(Skipped(name, None, f"not used: {why_unused(model, name)}"))
    if scorer.bias.any():
        terms.append(_term(model.classes, _NO_COLUMN, Factor("class bias", scorer.bias)))
    return terms, skipped


def _prior(model: Model) -> Term:
    scorer, counts = model.scorer, model.scorer.prior_counts
    shares = fractions(counts, np.full(len(counts), counts.sum()), 0, 0)
    return _term(model.classes, _NO_COLUMN, Factor("prior", scorer.start - scorer.bias, shares))


def explain(model: Model, row: Any, notes: Notes) -> Explanation:
    scorer, classes, batch = model.scorer, model.classes, model.row_batch(row, notes)
    terms, skipped = _itemised(model, batch)
    log_scores, probabilities = np.empty((2, 1, len(classes)))
    scorer.joint(batch, log_scores)
    scorer.probabilities(batch, probabilities)
    return Explanation(
        list(classes),
        _prior(model),
        terms,
        skipped,
        log_scores=dict(zip(classes, log_scores[0].tolist(), strict=True)),
        probabilities=dict(zip(classes, probabilities[0].tolist(), strict=True)),
        prediction=classes[int(map_class(probabilities[0]))],
        weights={name: w for name, w in model.settings.column_weights.items() if w != 1},
        _has_ngrams=_has_ngrams(model),
    )


def _has_ngrams(model: Model) -> bool:
    """Whether any text is scored by more than its words."""
    for name in model.settings.reading("text"):
        shape = model.scorer.describe_column(name)
        if isinstance(shape, Tokens) and shape.tokenising and len(shape.tokenising.families) > 1:
            return True
    return False
