"""Pairs of columns that would win back the audited model's accuracy, if added by hand.

They are tried as `pairs=` takes them: at a weight of 1, with every other setting as it is. Tuning
(`training/pairs.py`) asks what is left for pairs once the columns' weights are fitted. Of three
copies of a column it shares the weight out and needs no pair, where a plain model needs two.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tallybayes.data.columns import Array
from tallybayes.data.frames import Name
from tallybayes.data.labels import indices_in
from tallybayes.formulas import map_class
from tallybayes.kinds.base import Key
from tallybayes.kinds.pairs.options import Pair
from tallybayes.model import Model
from tallybayes.model.remarks import Remarks
from tallybayes.model.scorer import Scorer
from tallybayes.model.tally import Tally
from tallybayes.notes import Notes
from tallybayes.optimality import dependence
from tallybayes.optimality.cross_validation import Fold
from tallybayes.optimality.measurements import Dependence
from tallybayes.optimality.rows import AuditRows
from tallybayes.training.inference import infer

Names = tuple[Name, Name]
Subset = tuple[Names, ...]

_TRIED = 5
_MOST_VALUES = 256
_COST_OF_A_PAIR = 0.001  # The accuracy that a pair must add to be suggested.


def ranked(found: Sequence[Dependence], columns: dependence.Columns, labels: Array) -> list[Names]:
    """Order the dependent pairs by how far the class changes their dependence.

    I(A; B | class) − I(A; B) is positive where two columns tell more together than apart, and
    negative where the model counts their evidence twice. Two copies of an irrelevant column are as
    dependent as can be, yet score 0, and cost nothing.
    """
    bits = {(each.first, each.second): each.bits for each in found if each.significant}
    if len(bits) < 2:
        return list(bits)
    pooled = dependence.pairwise(columns, np.zeros_like(labels))
    unconditional = {(each.first, each.second): each.bits for each in pooled}
    return sorted(bits, key=lambda pair: -round(abs(bits[pair] - unconditional[pair]), 9))


def suggest(
    pairs: Sequence[Names], rows: AuditRows, folds: list[Fold], models: Sequence[Model]
) -> tuple[list[Names], float | None]:
    """Try the first few pairs out of fold. Give those that help, and what they add together."""
    tried = tuple(itertools.islice(_addable(pairs, rows, models), _TRIED))
    if not tried:
        return [], None
    n_right: Counter[Subset] = Counter()
    for model, fold in zip(models, folds, strict=True):
        n_right.update(_right_with_each_subset(tried, model, rows, fold))

    def gain(added: Subset) -> float:
        return (n_right[added] - n_right[()]) / len(rows)

    def net_gain(added: Subset) -> float:
        return gain(added) - _COST_OF_A_PAIR * len(added)

    # Adding one at a time would stop short: among three copies, one pair may change no decision.
    best = max((tried[:n] for n in range(len(tried) + 1)), key=net_gain)
    for pair in best[:-1]:
        best = max(tuple(other for other in best if other != pair), best, key=net_gain)
    return list(best), gain(best) if best else None


def _right_with_each_subset(
    pairs: Subset, model: Model, rows: AuditRows, fold: Fold
) -> Counter[Subset]:
    """Count the held-out rows that a fold's model gets right with each subset of `pairs` added.

    A pair only adds a term to the score, so the columns need not be counted or scored again.
    """
    paired, keys = _count_pairs(pairs, model, rows, fold.training)
    subsets = [each for n in range(len(pairs) + 1) for each in itertools.combinations(pairs, n)]
    labels = indices_in(model.classes, rows.model.classes)[rows.labels[fold.held_out]]
    n_right: Counter[Subset] = Counter()
    for batch in model.batches(rows.frame(fold.held_out), Notes(), names=rows.columns):
        scores = np.empty((len(batch), len(model.classes)))
        model.scorer.joint(batch, scores)
        terms = {pair: np.zeros_like(scores) for pair in pairs}
        for pair, key in zip(pairs, keys, strict=True):
            paired.add_term(key, terms[pair], batch)
        truth = labels[np.asarray(batch.numbers)]
        for subset in subsets:
            total = scores + sum(terms[pair] for pair in subset)
            model.scorer.fall_back_to_prior(total, Remarks())
            n_right[subset] += int((map_class(total) == truth).sum())
    return n_right


def _count_pairs(
    pairs: Subset, model: Model, rows: AuditRows, training: Array
) -> tuple[Scorer, list[Key]]:
    """Count these pairs alone, as `model` would. Give their scorer, and each one's key in it."""
    settings = replace(model.settings, pairs=tuple(Pair(*names) for names in pairs), recurring=None)
    plan, source = replace(model.plan, settings=settings), rows.source(training)
    settings = infer(plan, source.head(plan), Notes()).settings  # This gives the pairs their edges.
    tally = Tally()
    tally.count(rows.batch.take(training), {pair.key: pair for pair in settings.pairs})
    return Scorer(tally, settings), [pair.key for pair in settings.pairs]


def _addable(pairs: Sequence[Names], rows: AuditRows, models: Sequence[Model]) -> Iterator[Names]:
    """Skip pairs that would close a loop, and so correct for one link twice."""
    linked = {name: {name} for name in rows.model.layout.names}

    def link(first: Name, second: Name) -> None:
        joined = linked[first] | linked[second]
        linked.update(dict.fromkeys(joined, joined))

    usable = {
        name
        for name, column in rows.coded.items()
        if column.ordered or column.codes.max() <= _MOST_VALUES
    }
    for model in models:
        usable &= set(model.settings.reading("category", "quantity"))
        for pair in model.settings.pairs:
            link(pair.first, pair.second)
    for first, second in pairs:
        if first in usable and second in usable and second not in linked[first]:
            link(first, second)
            yield first, second
