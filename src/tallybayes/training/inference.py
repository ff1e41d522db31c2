"""Giving a kind to each column that lacks one, and edges to each pair."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.codes import first_rows, n_distinct
from tallybayes.data.frames import Name
from tallybayes.data.labels import labels_of
from tallybayes.display import quoted
from tallybayes.kinds.base import Kind
from tallybayes.kinds.defaults import HOLDS_NUMBERS, default_kind, tuned_kind_of_strings
from tallybayes.kinds.pairs.edges import with_edges
from tallybayes.kinds.quantities import numbers_in
from tallybayes.kinds.registry import as_kind
from tallybayes.model import Plan
from tallybayes.notes import Notes
from tallybayes.threads import ONE_BLAS_THREAD
from tallybayes.training.advice import note_quantity_target
from tallybayes.training.regression import fit_terms
from tallybayes.training.running_numbers import running_numbers
from tallybayes.training.sample import Sample

HEAD_ROWS = 10_000
# Data with fewer distinct rows than that would otherwise be held whole while we look for more.
_MOST_ROWS = 250_000
# Classes × columns of numbers, each of which counts on a grid of up to 8 kB.
_MOST_GRIDS, _ROWS_A_CLASS, _LARGEST = 4000, 20, 1e50

# For each column that is to be judged, the rows to judge it by, as `first_distinct` gives them.
Head = Mapping[Name, Batch]


def infer(plan: Plan, head: Head, notes: Notes, tentative: bool = False) -> Plan:
    """Decide the kinds of the columns in `head`, and cut the pairs' numeric sides.

    With `tentative`, strings are left for `settle` to decide, on a sample of all the rows.
    """
    settings = plan.settings
    # A column that the user has paired, or given a p, is not meant as text.
    spoken_for = {*settings.paired, *settings.given_p}
    names = [name for name in settings.undecided if name in head]
    if tentative:
        names = [n for n in names if n in spoken_for or head[n].columns[n].type != "string"]
    decided = {name: default_kind(head[name], name, notes) for name in names}
    plan = _deciding(plan, decided, notes)
    if not (head and plan.settings.lacks_edges):
        return plan
    pairs = tuple(with_edges(pair, plan.settings.kinds, head) for pair in settings.pairs)
    return dataclasses.replace(plan, settings=dataclasses.replace(plan.settings, pairs=pairs))


def settle(plan: Plan, sample: Sample, notes: Notes) -> Plan:
    """Decide from tuning's sample what the head left open: late columns, strings and time."""
    rows = sample.batch
    if rows is None:
        return plan
    note_quantity_target(labels_of(rows)[0], len(rows), notes)
    if late := [
        n for n in with_values(rows, plan.settings.undecided) if rows.columns[n].type != "string"
    ]:
        in_order = rows.take(np.argsort(rows.numbers))
        head = {name: first_distinct([from_first_value(in_order, name)]) for name in late}
        plan = infer(plan, head, notes)
    first = dataclasses.replace(rows, weights=sample.times).take(slice(HEAD_ROWS))
    is_alone = len(plan.settings.learnt) == 1
    with ONE_BLAS_THREAD:
        decided = {
            name: tuned_kind_of_strings(
                _with_value(first, rows, name), name, is_alone, fit_terms, notes
            )
            for name in with_values(rows, plan.settings.undecided)
        }
        plan = _deciding(plan, decided | _without_bins(plan, rows), notes)
        dates = [n for n in plan.settings.reading("quantity") if rows.columns[n].type == "date"]
        running = running_numbers(sample, _inferred_numbers(plan), dates, notes)
    return _deciding(plan, running, notes)


def _inferred_numbers(plan: Plan) -> list[Name]:
    """The numeric columns of which the user has said nothing."""
    paired = plan.settings.paired
    return [n for n, reason in plan.reasons.items() if reason == HOLDS_NUMBERS and n not in paired]


def _with_value(first: Batch, every: Batch, name: Name) -> Batch:
    return first if with_values(first, [name]) else from_first_value(every, name)


def _without_bins(plan: Plan, rows: Batch) -> dict[Name, tuple[Kind, str]]:
    """Make inferred numbers Gaussian if thousands of classes would fill memory with empty bins."""
    n_classes = len(labels_of(rows)[0])
    names = _inferred_numbers(plan)
    if n_classes * len(names) <= _MOST_GRIDS or len(rows) >= _ROWS_A_CLASS * n_classes:
        return {}
    usable = [n for n in names if not (np.abs(numbers_in(rows, n, None)[0]) > _LARGEST).any()]
    reason = f"{HOLDS_NUMBERS}, and the classes have too few rows each to fill bins"
    return dict.fromkeys(usable, (as_kind("gaussian"), reason))


def _deciding(plan: Plan, decided: Mapping[Name, tuple[Kind, str]], notes: Notes) -> Plan:
    for name, (kind, reason) in decided.items():
        if kind.reads == "nothing":
            notes.add(
                f"Column {quoted(name)} is ignored: {reason}. To use it, give it a kind.",
                topic=("ignored", name),
            )
    kinds = {name: kind for name, (kind, _) in decided.items()}
    return plan.deciding(kinds, {name: reason for name, (_, reason) in decided.items()})


def with_values(batch: Batch, names: Iterable[Name]) -> list[Name]:
    """Those of these columns that have a value somewhere in the batch."""
    return [name for name in names if name in batch.columns and batch.columns[name].type != "empty"]


def from_first_value(batch: Batch, name: Name) -> Batch:
    return batch.take(slice(int(np.argmax(batch.columns[name].present())), None))


def first_distinct(batches: Iterable[Batch]) -> Batch:
    """Pool the leading rows into at most HEAD_ROWS distinct ones, each with its total weight."""
    pieces, hashes = [], np.zeros(0, np.uint64)
    for piece in _growing(batches):
        pieces.append(piece)
        hashes = np.append(hashes, piece.hashes())
        if len(hashes) >= HEAD_ROWS and n_distinct(hashes) >= HEAD_ROWS:
            break
    distinct, indices = np.unique(hashes, return_inverse=True)
    firsts = first_rows(indices, len(distinct))
    chosen = np.argsort(firsts)[:HEAD_ROWS]
    rows = Batch.concatenate(pieces)
    read = firsts[chosen[-1]] + 1 if len(chosen) == HEAD_ROWS else len(rows)
    weights = np.bincount(indices[:read], rows.row_weights()[:read], len(firsts))[chosen]
    return dataclasses.replace(rows.take(firsts[chosen]), weights=weights.astype(np.float64))


def _growing(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Cut the first _MOST_ROWS rows into pieces that double in size."""
    done = 0
    for batch in batches:
        start = 0
        while start < len(batch):
            size = min(max(HEAD_ROWS + 500, done), len(batch) - start, _MOST_ROWS - done)
            yield batch.take(slice(start, start + size))
            start, done = start + size, done + size
            if done == _MOST_ROWS:
                return
