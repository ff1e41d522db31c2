"""Files as a model's input: which columns to read, and as what."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes.data.arrow import ArrowColumn
from tallybayes.data.batches import Batch, Layout
from tallybayes.data.cells import key_of
from tallybayes.data.columns import ArrayColumn, Column, ObjectColumn
from tallybayes.data.examples import Examples, FrameExamples
from tallybayes.data.frames import Frame, Name
from tallybayes.data.labels import Label, labels_of, refuse_continuous_text
from tallybayes.data.spellings import RespeltExamples
from tallybayes.data.vocabulary import Vocabulary, number
from tallybayes.display import counted, quoted
from tallybayes.errors import InputError
from tallybayes.io.lake import spellings_of_partitions
from tallybayes.io.options import Expect, ReadOptions
from tallybayes.io.stream import TableStream
from tallybayes.kinds.base import Counts, Key, Kind
from tallybayes.kinds.defaults import kind_of_form
from tallybayes.model import Model
from tallybayes.model.spellings import respeller_for
from tallybayes.model.tally import Tally

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # Not 007, which is a code.


def _expect(kind: Kind | None, counts: Counts | None = None) -> Expect:
    """Say how to read a column of this kind, given what has been counted in it so far."""
    match kind.reads if kind else "undecided":
        case "category":
            return Expect("category", counts.categories if counts is not None else None)
        case "text":
            return Expect("text")
        case "vector":
            return Expect("vector")
        case "quantity":
            unit: Any = counts.unit if counts is not None else None
            return Expect(unit or "quantity")
    return Expect("auto")


def options_for_model(model: Model, options: ReadOptions) -> ReadOptions:
    """Let files fall back on how the model's training files were written."""
    na_values = options.na_values
    if na_values is None:
        na_values = model.conventions.told.get("na_values")
    return replace(
        options,
        na_values=na_values,
        remembered=model.conventions,
        model_columns=[str(name) for name in model.layout.names],
    )


def expectations(model: Model, names: Iterable[Name]) -> dict[str, Expect]:
    """How a file's cells must be read for these columns of a model: by its kinds, not afresh."""
    if model.layout.form == "counts":
        raise InputError(
            "This model was trained on a sparse matrix, so it cannot read files.",
            "Use it from Python, or train on the texts themselves.",
        )
    kinds, parts, every = model.settings.kinds, model.tally.parts, model.layout.names
    positions = {name: (i, len(every)) for i, name in enumerate(every)}
    return {
        str(name): replace(_expect(kinds[name], parts.get(Key.of(name))), position=positions[name])
        for name in names
    }


def frame_of(batch: Any, names: Sequence[Name]) -> Frame:
    """View a file's batch under a model's names, which need not be strings."""
    # A column that is also kept as written comes a second time, later.
    positions = {name: i for i, name in reversed(list(enumerate(batch.schema.names)))}
    return Frame(
        "frame",
        list(names),
        batch.num_rows,
        lambda name: ArrowColumn(batch.column(positions[str(name)])),
    )


def model_frames(tables: TableStream, model: Model, names: Iterable[Name]) -> Iterator[Frame]:
    """Read these columns of a model from the files."""
    for batch in tables.batches(expectations(model, names)):
        yield frame_of(batch, model.layout.names)


def new_examples(
    tables: TableStream, target: str, weight: str | None, kinds: Mapping[str, Kind]
) -> Examples:
    """Labelled rows for a new model. Columns with no kind given are typed from the files."""
    weight = tables.match(weight) if weight else None
    target = tables.match(target)
    ignored = {name for name, kind in kinds.items() if kind.reads == "nothing"}
    expect = {name: _expect(kinds.get(name)) for name in tables.names if name not in ignored}
    expect[target] = Expect("category")
    examples = _FileExamples(tables, tables.names, expect, target, weight)
    unless_given = kind_of_form(examples.layout.form)
    every = {name: kinds.get(str(name), unless_given) for name in examples.layout.names}
    return _respelt(examples, tables, every, Tally())


def model_examples(
    tables: TableStream,
    model: Model,
    target: str | None,
    weight: str | None,
    names: Iterable[Name] | None = None,
    also: str | None = None,
) -> Examples:
    """Labelled rows for an existing model, read by its kinds and classes.

    The files must have the columns in `names`, by default all that the model learns from.
    The column `also` is read as well, though the model may not know it.
    """
    target = target or model.target
    if target is None:
        raise InputError("The model does not record its target column.", "Name it with --target.")
    check_not_features(map(str, model.settings.learnt), target, weight)
    classes = Vocabulary()
    number(classes, [str(key_of(label)) for label in model.classes], add=True)
    expect = expectations(model, model.settings.learnt if names is None else names)
    expect[target] = Expect("category", classes)
    # Learning is more careful than predicting about which spellings are one value.
    expect = {name: replace(how, any_spelling=False) for name, how in expect.items()}
    offered = list(model.layout.names)
    if also is not None:
        offered.append(also)
        expect.setdefault(also, Expect("auto"))
    examples = _FileExamples(tables, offered, expect, target, weight, model.classes)
    return _respelt(examples, tables, model.settings.kinds, model.tally)


def _respelt(
    examples: Examples, tables: TableStream, kinds: Mapping[Name, Kind], tally: Tally
) -> Examples:
    respeller = respeller_for(kinds, examples.target, tally, tables.notes)
    # A file has one spelling of its partition, so the first rows would not show the commonest.
    if partitions := spellings_of_partitions(tables.parts):
        sizes = np.array([os.path.getsize(part) for part in tables.parts], np.float64)
        columns: dict[Name, Column] = {key: ObjectColumn(v) for key, v in partitions.items()}
        respeller.respelt(Batch(columns, range(len(sizes)), columns.get(examples.target), sizes))
    return RespeltExamples(examples, respeller)


def check_not_features(features: Iterable[str], target: str, weight: str | None) -> None:
    """Refuse a feature that is also named as the target or the weight."""
    roles = {target: "target", weight: "weight"}
    for name in features:
        if name in roles:
            raise InputError(
                f"Column {quoted(name)} is the {roles[name]}, so it cannot be a feature too.",
                f"Give --{roles[name]} another column, or leave this one out of the settings.",
            )


class _FileExamples(FrameExamples):
    """A file's labelled rows. The layout has all of `names`, but only those in `expect` are read.

    Rows without a label are skipped. Labels are whole numbers, or true and false, for as long as
    all of them can be, along with the `classes` of any model that they are for.
    """

    first_row = 1

    def __init__(
        self,
        tables: TableStream,
        names: Sequence[Name],
        expect: dict[str, Expect],
        target: str,
        weight: str | None,
        classes: Sequence[Label] = (),
    ) -> None:
        weight = weight or tables.weight_column
        if weight == target:
            raise InputError(
                "The target cannot be the weight too.", "Give --weight another column."
            )
        self._tables = tables
        self._names = list(dict.fromkeys([*names, target, *([weight] if weight else [])]))
        self._expect = expect | {weight: Expect("number")} if weight else expect
        self._for_new_model = not classes
        self._spellings = {str(key_of(label)) for label in classes}
        self.rereadable = tables.can_reread
        super().__init__(self._read(), target, weight, tables.notes)
        self._unread: Iterator[Frame] | None = self._frames

    def _read(self) -> Iterator[Frame]:
        return (frame_of(batch, self._names) for batch in self._tables.batches(self._expect))

    def batches(self, layout: Layout, needed: Collection[Name], jobs: int = 1) -> Iterator[Batch]:
        frames, self._unread = self._unread or self._read(), None
        n_labelled = n_skipped = 0
        for batch in self._weighted_batches(frames, layout, needed, jobs):
            assert batch.labels is not None
            labelled = np.flatnonzero(batch.labels.present())
            n_labelled += len(labelled)
            n_skipped += len(batch) - len(labelled)
            if len(labelled):
                yield self._typed(batch if len(labelled) == len(batch) else batch.take(labelled))
        if n_skipped:
            self._notes.add(
                f"Skipped {counted(n_skipped, 'row')} with no label in {quoted(self.target)}."
            )
        if self._for_new_model and len(self._spellings) > max(2, n_labelled / 2):
            refuse_continuous_text(sorted(self._spellings))

    def _typed(self, batch: Batch) -> Batch:
        labels, codes = labels_of(batch)
        spellings = [str(key_of(label)) for label in labels]
        self._spellings.update(spellings)
        if self._spellings <= {"true", "false"}:
            values = np.array(spellings) == "true"
        elif all(map(_WHOLE_NUMBER.fullmatch, self._spellings)):
            values = np.array(spellings).astype(np.int64)
        else:
            return batch
        return replace(batch, labels=ArrayColumn(values.take(codes)))
