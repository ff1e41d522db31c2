"""The rows under audit: held in memory, one for each unit of weight, with their values numbered."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tallybayes.data import vocabulary as words
from tallybayes.data.batches import Batch, Layout
from tallybayes.data.codes import factorise, mix
from tallybayes.data.columns import Array
from tallybayes.data.examples import DerivedExamples, Examples, FrameExamples
from tallybayes.data.frames import Frame, Name, column_of
from tallybayes.data.labels import class_array, indices_in, labels_of, union
from tallybayes.display import counted, quoted
from tallybayes.errors import InputError
from tallybayes.kinds.quantities import numbers_in
from tallybayes.model import Model, Plan
from tallybayes.model.settings import Settings
from tallybayes.notes import Notes
from tallybayes.training import LocalSource, Parameters, PlainParameters, Source, TunedParameters
from tallybayes.training.groups import Groups
from tallybayes.training.inference import infer
from tallybayes.training.pipeline import kinds_and_sample
from tallybayes.training.splits import find_groups_among

MOST_ROWS = 1_000_000
FOLDS = 5
FEWEST_TO_COMPARE = 50  # With fewer rows, the paired intervals' normal approximation fails.


@dataclass(frozen=True)
class CodedColumn:
    """A column as whole numbers, with 0 where it is missing.

    Numbers are coded by rank, and categories commonest first.
    """

    codes: Array
    ordered: bool


@dataclass(frozen=True)
class AuditRows:
    """Labelled rows, and a `model` that has learnt them all and so knows their kinds.

    `labels` are indices into the model's classes. `n_offered` is more than the length if there
    were too many rows to keep. `n_related` were left out, as others of their `groups` were kept.
    `tuned` has the kinds that tuning would give, which may read a column that `model` ignores.
    """

    batch: Batch
    labels: Array
    model: Model
    n_offered: int
    tuned: Settings
    groups: Groups | None = None
    n_related: int = 0

    @classmethod
    def read(
        cls,
        examples: Examples,
        audited: Model | Parameters,
        random: np.random.Generator,
        notes: Notes,
    ) -> "AuditRows":
        """`audited` is a model that lends its plan, or parameters to train by."""
        asked = audited.plan if isinstance(audited, Model) else audited.plan(LocalSource(examples))
        batch, n_offered = _drawn(examples.batches(asked.layout, asked.settings.learnt), random)
        names, codes = labels_of(batch)
        classes = union([], names)
        if len(classes) < 2:
            raise InputError(
                f"Every row has the label {quoted(classes[0])}, so there is nothing to audit.",
                "Give rows of at least two classes.",
            )
        labels = indices_in(classes, names)[codes].astype(np.intp)
        batch = replace(batch, labels=column_of(class_array(classes)[labels]))
        source = LocalSource(_HeldExamples(examples, batch))
        if isinstance(audited, Model):
            model = source.count(asked, notes)
        else:
            model = source.count(_with_kinds(asked, source, audited, notes), notes)
        if not model.settings.scored:
            raise InputError(
                "Every column is ignored or empty, so there is nothing to audit.",
                "Give a column a kind, as in kinds={column: 'categorical'}.",
                "Give a column a kind, as in --kind COLUMN=categorical.",
            )
        tuned = model.settings
        if isinstance(audited, PlainParameters):
            tuned = _with_kinds(asked, source, TunedParameters(), Notes()).settings
        rows = cls(batch, labels, model, n_offered, tuned)
        groups = find_groups_among([batch]).groups
        return rows if groups is None else rows._one_of_each(groups, random)

    def _one_of_each(self, groups: Groups, random: np.random.Generator) -> "AuditRows":
        """Keep a random row of each group, since the intervals take rows for independent draws."""
        keys = groups.of(self.batch)
        order = np.arange(len(self)) if groups.of_equal_rows else random.permutation(len(self))
        if groups.of_equal_rows:
            keys = keys + self.labels.astype(np.uint64)
        kept = np.sort(order[np.unique(keys[order], return_index=True)[1]])
        model = self.source(kept).count(self.model.plan, Notes())
        if len(kept) < FOLDS or len(model.classes) < 2:
            raise InputError(
                f"The rows are in {counted(len(kept), 'group')}, too few to audit.",
                f"Give at least {FOLDS} groups, with two classes among them.",
            )
        return replace(
            self,
            batch=self.batch.take(kept),
            labels=indices_in(model.classes, self.model.classes)[self.labels[kept]].astype(np.intp),
            model=model,
            groups=groups,
            n_related=len(self) - len(kept),
        )

    def __len__(self) -> int:
        return len(self.batch)

    @property
    def columns(self) -> list[Name]:
        return self.model.settings.scored

    @property
    def texts(self) -> list[Name]:
        return self.model.settings.reading("text")

    @property
    def vectors(self) -> list[Name]:
        return self.model.settings.reading("vector")

    @cached_property
    def coded(self) -> dict[Name, CodedColumn]:
        """The columns other than texts and vectors."""
        return {n: self._code(n) for n in self.model.settings.reading("category", "quantity")}

    def _code(self, name: Name) -> CodedColumn:
        if self.model.settings.kinds[name].reads == "category":
            ids = self.batch.columns[name].ids(words.Vocabulary(), add=True)
            ranks = np.argsort(np.argsort(-np.bincount(ids[ids >= 0]), kind="stable"))
            return CodedColumn(np.append(ranks + 1, 0).astype(np.int32)[ids], ordered=False)
        values = numbers_in(self.batch, name, None)[0]
        present = ~np.isnan(values)
        codes = np.zeros(len(self), np.int32)
        codes[present] = factorise(values[present])[1] + 1
        return CodedColumn(codes, ordered=True)

    @cached_property
    def combinations(self) -> Array:
        """Number the distinct rows of raw values. Bins would hide what the model loses by them."""
        hashes = np.zeros(len(self), np.uint64)
        for name in self.columns:
            coded = self.coded.get(name)
            values = coded.codes.astype(np.uint64) if coded else self.batch.columns[name].hashes()
            hashes = mix(mix(hashes) + values)
        return np.unique(hashes, return_inverse=True)[1]

    def frame(self, rows: Array) -> Frame:
        layout, columns = self.model.layout, self.batch.columns
        return Frame(layout.form, list(layout.names), len(rows), lambda n: columns[n].take(rows))

    def source(self, rows: Array) -> Source:
        labels = class_array(self.model.classes)[self.labels[rows]]
        return LocalSource(FrameExamples(self.frame(rows), labels, None, Notes()))


class _HeldExamples(DerivedExamples):
    def __init__(self, original: Examples, batch: Batch) -> None:
        super().__init__(original)
        self._batch = batch

    def batches(self, layout: Layout, needed: Collection[Name], jobs: int = 1) -> Iterator[Batch]:
        yield replace(self._batch, columns={name: self._batch.columns[name] for name in needed})


def _with_kinds(asked: Plan, source: Source, parameters: Parameters, notes: Notes) -> Plan:
    """Decide the kinds as training would."""
    if isinstance(parameters, TunedParameters):
        return kinds_and_sample(source, asked, parameters, notes)[0]
    return infer(asked, source.head(asked), notes)


def _drawn(batches: Iterable[Batch], random: np.random.Generator) -> tuple[Batch, int]:
    """Repeat each row by its weight, keeping a random share if that makes too many."""
    held: list[tuple[Batch, Array]] = []
    share, n_offered = 1.0, 0
    for batch in batches:
        times = _times_seen(batch)
        n_offered += int(times.sum(dtype=np.float64))
        held.append(_thinned(batch, times, share, random))
        while (n_held := sum(times.sum(dtype=np.float64) for _, times in held)) > MOST_ROWS:
            # Well below the limit, so that a long stream is not thinned at every batch.
            kept = 0.75 * MOST_ROWS / n_held
            held = [_thinned(*each, kept, random) for each in held]
            share *= kept
    if n_offered < FOLDS:
        raise InputError(
            f"The data has {counted(n_offered, 'labelled row')}, too few to audit.",
            f"Give at least {FOLDS}, one for each fold.",
        )
    whole = Batch.concatenate([batch for batch, _ in held])
    rows = np.repeat(np.arange(len(whole)), np.concatenate([times for _, times in held]))
    return replace(whole.take(rows), weights=None), n_offered


def _thinned(
    batch: Batch, times: Array, share: float, random: np.random.Generator
) -> tuple[Batch, Array]:
    """Keep a random share of the times that each row was seen, and drop rows left with none."""
    if share == 1:
        return batch, times
    times = random.binomial(times, share)
    return batch.take(np.flatnonzero(times)), times[times > 0]


def _times_seen(batch: Batch) -> Array:
    weights = batch.row_weights()
    unusable = (weights % 1 != 0) | (weights > 2**53)
    if unusable.any():
        row = int(np.argmax(unusable))
        raise InputError(
            f"Row {batch.numbers[row]} has the weight {weights[row]:g}, but the audit reads a "
            "weight as how often the row was seen.",
            "Give whole numbers below 2^53, or no weights.",
        )
    return weights.astype(np.int64)
