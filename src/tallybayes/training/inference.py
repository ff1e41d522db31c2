"""Giving a kind to each column that lacks one, and edges to each pair."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.frames import Name
from tallybayes.data.labels import labels_of
from tallybayes.display import quoted
from tallybayes.kinds.base import Kind
from tallybayes.kinds.defaults import Tentative, default_kind
from tallybayes.kinds.pairs.edges import with_edges
from tallybayes.model import Plan
from tallybayes.notes import Notes
from tallybayes.threads import ONE_BLAS_THREAD
from tallybayes.training.regression import fit_terms
from tallybayes.training.sample import Sample

HEAD_ROWS = 10_000
# Data with fewer distinct rows than that would otherwise be held whole while we look for more.
_MOST_ROWS = 250_000

# For each column that is to be judged, the rows to judge it by, as `first_distinct` gives them.
Head = Mapping[Name, Batch]


def infer(plan: Plan, head: Head, notes: Notes, tentative: bool = False) -> Plan:
    """Decide the kinds of the columns in `head`, and cut the pairs' numeric sides.

    With `tentative`, short strings that seldom repeat are left for `settle` to decide.
    """
    settings = plan.settings
    # A column that the user has paired, or given a p, is not meant as text.
    spoken_for = {*settings.paired, *settings.given_p}
    decided = {
        name: default_kind(head[name], name, tentative and name not in spoken_for, notes)
        for name in settings.undecided
        if name in head
    }
    plan = _deciding(plan, decided, notes)
    if not (head and plan.settings.lacks_edges):
        return plan
    pairs = tuple(with_edges(pair, plan.settings.kinds, head) for pair in settings.pairs)
    return dataclasses.replace(plan, settings=dataclasses.replace(plan.settings, pairs=pairs))


def settle(plan: Plan, sample: Sample, notes: Notes) -> Plan:
    """Decide from tuning's sample what the head left open: late columns, and short strings."""
    rows = sample.batch
    if rows is None:
        return plan
    if late := with_values(rows, plan.settings.undecided):
        in_order = rows.take(np.argsort(rows.numbers))
        head = {name: first_distinct([from_first_value(in_order, name)]) for name in late}
        plan = infer(plan, head, notes, tentative=True)
    decided = {}
    for name, kind in plan.settings.kinds.items():
        if isinstance(kind, Tentative):
            with ONE_BLAS_THREAD:
                decided[name] = kind.settled(name, rows, labels_of(rows)[1], fit_terms, notes)
    return _deciding(plan, decided, notes)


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
        if len(hashes) >= HEAD_ROWS and len(np.unique(hashes)) >= HEAD_ROWS:
            break
    _, firsts, indices = np.unique(hashes, return_index=True, return_inverse=True)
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
