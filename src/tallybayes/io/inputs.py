"""Files as a model's input: which columns to read, and as what."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tallybayes.data import arrays
from tallybayes.data.arrow import ArrowColumn
from tallybayes.data.batches import Examples
from tallybayes.data.cells import key_of
from tallybayes.data.frames import Frame, Name
from tallybayes.data.vocabulary import Vocabulary, keys_of, number
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.io.options import Expect, ReadOptions
from tallybayes.io.stream import TableStream
from tallybayes.io.values.categories import WATCHED_ROWS, Lookalikes
from tallybayes.kinds.base import Counts, Kind
from tallybayes.model import Model


def _expect(kind: Kind | None, counts: Counts | None = None) -> Expect:
    """Say how to read a column of this kind, given what has been counted in it so far."""
    match kind.reads if kind else "undecided":
        case "category":
            return Expect("category", counts.categories if counts is not None else None)
        case "text":
            return Expect("text")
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
        str(name): replace(_expect(kinds[name], parts.get(name)), position=positions[name])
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
    return _examples(tables, tables.names, expect | {target: Expect("category")}, target, weight)


def model_examples(
    tables: TableStream,
    model: Model,
    target: str | None,
    weight: str | None,
    names: Iterable[Name] | None = None,
) -> Examples:
    """Labelled rows for an existing model, read by its kinds and classes.

    The files must have the columns in `names`, by default all that the model learns from.
    """
    target = target or model.target
    if target is None:
        raise InputError("The model does not record its target column.", "Name it with --target.")
    check_not_features(map(str, model.settings.learnt), target, weight)
    classes = Vocabulary()
    number(classes, [str(key_of(label)) for label in model.classes], add=True)
    expect = expectations(model, model.settings.learnt if names is None else names)
    expect[target] = Expect("category", classes)
    return _examples(tables, model.layout.names, expect, target, weight)


def check_not_features(features: Iterable[str], target: str, weight: str | None) -> None:
    """Refuse a feature that is also named as the target or the weight."""
    roles = {target: "target", weight: "weight"}
    for name in features:
        if name in roles:
            raise InputError(
                f"Column {quoted(name)} is the {roles[name]}, so it cannot be a feature too.",
                f"Give --{roles[name]} another column, or leave this one out of the settings.",
            )


def note_lookalikes(model: Model) -> None:
    """Report values that differ only in form. The readers watch just a file's first rows."""
    columns: dict[Any, Sequence[str | None]] = {
        name: keys_of(counts.categories)
        for name, counts in model.tally.parts.items()
        if counts.categories is not None and len(counts.categories) <= WATCHED_ROWS
    }
    columns[model.target] = [key_of(label) for label in model.classes]
    for name, values in columns.items():
        Lookalikes(str(name), WATCHED_ROWS).watch(arrays.strings(values))


def _examples(
    tables: TableStream,
    names: Sequence[Name],
    expect: dict[str, Expect],
    target: str,
    weight: str | None,
) -> Examples:
    """Make examples whose layout has all of `names`, though only those in `expect` are read."""
    weight = weight or tables.weight_column
    if weight == target:
        raise InputError("The target cannot be the weight too.", "Give --weight another column.")
    names = [*names, target]
    if weight:
        names.append(weight)
        expect = expect | {weight: Expect("number")}
    distinct = list(dict.fromkeys(names))
    frames = (frame_of(batch, distinct) for batch in tables.batches(expect))
    return Examples(frames, target, weight, from_file=True)
