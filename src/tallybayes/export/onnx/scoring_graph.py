"""A model as one ONNX file: its inputs, the sum of its terms, and then the softmax.

Each term is a tensor shaped (rows, 1, classes).
"""

import datetime as dt
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tallybayes.atomic import replacing
from tallybayes.data import zones
from tallybayes.data.cells import key_of, number_of
from tallybayes.data.columns import Array
from tallybayes.data.cycles import Cycle
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label, class_array
from tallybayes.data.vocabulary import synonyms
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.export.exportable import (
    Exportable,
    exported_shapes,
    of_several_places,
    with_widened,
)
from tallybayes.export.onnx.graph import Graph, StepFunction, evaluate
from tallybayes.model import Model
from tallybayes.notes import Notes
from tallybayes.terms import (
    Axis,
    Categories,
    Combinations,
    Intervals,
    Lookup,
    Normal,
    Tokens,
    unit_of,
    unsupported,
)

# The outputs' names, and ONNX's for no input.
_RESERVED = ("label", "probabilities", "classes", "")
_BOOLEANS = {"false": 0.0, "true": 1.0}

_MISSING = 0  # The index of a missing value on any axis. Category or bin i has the index i + 1.


@dataclass(frozen=True)
class Input:
    """A column's input. `holds` is "string", or else what its doubles stand for.

    `name` is the input's, and `zone` that of the clock which its dates are read on.
    """

    name: str
    holds: str
    zone: str | None = None

    @property
    def dtype(self) -> type:
        return str if self.holds == "string" else float


def _inputs_of(model: Model, notes: Notes) -> dict[Name, Input]:
    """An input for each column that is used, under its own name where ONNX allows that."""
    # Even the prior alone needs an input, to give the number of rows.
    columns = model.settings.needed or model.settings.scored[:1]
    taken = {*_RESERVED, *map(str, columns)}
    inputs, several = {}, of_several_places(model)
    for column in columns:
        name = str(column)
        if name in _RESERVED:
            while name in taken:
                name = f"input_{name}"
            notes.add(f"An ONNX input cannot be named {quoted(column)}, so it is {quoted(name)}.")
        holds, clock = _holds(model, column), model.layout.clocks.get(column)
        if column in several:
            holds = "local date"
            notes.add(
                f"The dates of {quoted(column)} came from several time zones, and each is read on "
                "its own clock. So its ONNX input is in local time: add each date's offset to UTC."
            )
        inputs[column] = Input(name, holds, clock.zone if clock else None)
    return inputs


def _holds(model: Model, column: Name) -> str:
    shape = model.scorer.describe_column(column)
    match shape:
        case Lookup(axes=[Categories() as axis]):
            return _category_type(axis)
        case Lookup() | Normal():
            return unit_of(shape) or "number"
        case Tokens():
            return "string"
    raise unsupported(shape, "scored in ONNX")


def _category_type(axis: Categories) -> str:
    """A model keeps its categories as text, so their type is told from how they are written."""
    keys = axis.labels()
    for holds in ("boolean", "number", "date"):
        if keys and None not in _as_doubles(keys, holds):
            return holds
    return "string"


def _as_doubles(keys: Iterable[str], holds: str) -> list[float | None]:
    """The double that stands for each category exactly, or None where there is none."""
    return [_as_double(key, holds) for key in keys]


def _as_double(key: str, holds: str) -> float | None:
    if holds == "boolean":
        return _BOOLEANS.get(key)
    try:
        value = dt.datetime.fromisoformat(key) if holds == "date" else float(key)
    except ValueError:
        return None
    # "007" is not the number 7, and no double is 2**53 + 1.
    return number_of(value)[0] if key_of(value) == key else None


def to_onnx(model: Model, path: str | os.PathLike[str], notes: Notes) -> list[Input]:
    """Write a model to an ONNX file, and give that file's inputs."""
    shapes = exported_shapes(model, "ONNX")
    inputs = _inputs_of(model, notes)
    if not inputs:
        raise InputError(
            "The model uses no column, so an ONNX model would have no input.",
            "Every row gets the prior. Train on columns that bear on the label.",
        )
    _check_names([*inputs, *model.classes])
    _note_empty_strings(shapes, notes)
    graph = Graph({each.name: each.dtype for each in inputs.values()})

    priors = graph.constant(model.scorer.start)
    terms = _write_terms(graph, shapes, {name: _local(graph, x) for name, x in inputs.items()})
    if not terms:
        terms = [_zero_term(graph, next(iter(inputs.values())).name)]
    # In the Scorer's order, so that the sums round alike and ties fall the same way.
    scores = priors
    for term in terms:
        scores = graph.apply("Add", scores, term)
    scores = _fall_back_to_prior(graph, graph.apply("Flatten", scores), priors)

    labels = _labels(model.classes)
    probabilities = graph.apply("Softmax", scores)
    best = graph.apply("ArgMax", probabilities, axis=1, keepdims=0)
    label = graph.apply("Gather", graph.constant(labels), best)
    graph.output("label", label, labels.dtype, ["rows"])
    graph.output("probabilities", probabilities, float, ["rows", len(labels)])
    graph.output("classes", graph.constant(labels), labels.dtype, [len(labels)])

    metadata = {
        "classes": json.dumps(labels.tolist()),
        "inputs": json.dumps({each.name: each.holds for each in inputs.values()}),
    }
    data = graph.finish(metadata).SerializeToString()
    with replacing(path) as file:
        file.write(data)
    return list(inputs.values())


def _check_names(names: Sequence[object]) -> None:
    for name in names:
        try:
            str(name).encode()
        except UnicodeEncodeError:
            raise InputError(
                f"{quoted(name)} is not valid Unicode, so it cannot be a name in ONNX.",
                "Rename that column or class, and train again.",
            ) from None


def _note_empty_strings(shapes: Sequence[Exportable], notes: Notes) -> None:
    axes = [axis for shape in shapes if isinstance(shape, Lookup) for axis in shape.axes]
    learnt = [axis for axis in axes if isinstance(axis, Categories) and "" in axis.labels()]
    if columns := dict.fromkeys(axis.column for axis in learnt):
        notes.add(
            f"The model has learnt the empty string as a value of {listing(columns)}. "
            "In ONNX it stays that value there, and does not mean missing."
        )


def _local(graph: Graph, source: Input) -> Input:
    """An input with its dates moved from UTC to the clock of their zone."""
    if source.zone is None:
        return source
    instants, offsets = zones.changes(source.zone)
    (offset,) = evaluate(graph, [StepFunction(source.name, (*instants,), (*offsets,))]).values()
    return Input(graph.apply("Add", source.name, graph.as_doubles(offset)), source.holds)


def _zero_term(graph: Graph, x: str) -> str:
    """A term that adds nothing, but gives the scores a row for each row of the input `x`."""
    return graph.apply("Expand", graph.constant(0.0), graph.apply("Shape", x))


def _fall_back_to_prior(graph: Graph, scores: str, priors: str) -> str:
    """Give the prior to rows that are impossible in every class."""
    best = graph.apply("ReduceMax", scores, axes=[1])
    possible = graph.apply("Greater", best, graph.constant(-sys.float_info.max))
    return graph.apply("Where", possible, scores, priors)


def _labels(classes: Sequence[Label]) -> Array:
    """The classes in their own type if ONNX has it, and otherwise as text."""
    labels = class_array(classes)
    if labels.dtype.kind in "bif":
        return labels
    return np.array([key_of(label) for label in classes], object)


def _write_terms(
    graph: Graph, shapes: Sequence[Exportable], inputs: Mapping[Name, Input]
) -> list[str]:
    axes = [axis for shape in shapes if isinstance(shape, Lookup) for axis in shape.axes]
    axes += [axis for s in shapes if isinstance(s, Combinations) for axis in s.axes.values()]
    indices = _indices(graph, axes, inputs)
    return [_term(graph, shape, indices, inputs) for shape in shapes]


def _term(
    graph: Graph, shape: Exportable, indices: Mapping[Axis, str], inputs: Mapping[Name, Input]
) -> str:
    if isinstance(shape, Normal):
        return _normal(graph, shape, inputs[shape.column].name)
    if isinstance(shape, Combinations):
        return _combination(graph, shape, indices)
    row = indices[shape.axes[-1]]
    for axis, stride in zip(shape.axes[:-1], shape.strides, strict=False):
        offset = graph.apply("Mul", indices[axis], graph.constant(np.int64(stride)))
        row = graph.apply("Add", offset, row)
    return graph.apply("Gather", graph.constant(shape.flat_logs), row)


def _combination(graph: Graph, shape: Combinations, indices: Mapping[Axis, str]) -> str:
    total = graph.constant(np.int64(0))
    for name, axis in shape.axes.items():
        hashes = graph.apply("Gather", graph.constant(shape.value_hashes(name)), indices[axis])
        total = graph.apply("Add", total, hashes)
    row = graph.apply(
        "LabelEncoder",
        total,
        domain="ai.onnx.ml",
        keys_int64s=shape.hashes.tolist(),
        values_int64s=list(range(len(shape.hashes))),
        default_int64=len(shape.hashes),
    )
    return graph.apply("Gather", graph.constant(np.pad(shape.logs, [(0, 1), (0, 0)])), row)


def _normal(graph: Graph, shape: Normal, x: str) -> str:
    means, steepnesses, peaks = map(graph.constant, shape.curves)
    x = graph.apply("Unsqueeze", x, graph.constant(np.array([2], np.int64)))
    clipped = graph.apply("Clip", x, graph.constant(shape.low), graph.constant(shape.high))
    distance = graph.apply("Mul", graph.apply("Sub", clipped, means), steepnesses)
    logs = graph.apply("Sub", peaks, graph.apply("Mul", distance, distance))
    present = graph.apply("Equal", x, x)
    return graph.apply("Where", present, logs, graph.constant(shape.missing_logs))


def _indices(graph: Graph, axes: Sequence[Axis], inputs: Mapping[Name, Input]) -> dict[Axis, str]:
    """Each row's index on each axis. An unseen value has the one after the last category's."""
    indices: dict[Axis, str] = {}
    functions: dict[Axis, StepFunction] = {}
    for axis in axes:
        source = inputs[axis.column]
        if isinstance(axis, Intervals):
            x = source.name if axis.cycle is None else _position(graph, axis.cycle, source.name)
            functions[axis] = _bin_function(axis, x)
        elif source.holds == "string":
            indices[axis] = _string_index(graph, axis, source.name)
        else:
            functions[axis] = _code_function(axis, source)
    found = evaluate(graph, list(functions.values()))
    return indices | {axis: found[function] for axis, function in functions.items()}


def _string_index(graph: Graph, axis: Categories, x: str) -> str:
    ids = {key: i for i, key in enumerate(axis.labels())} | synonyms(axis.vocabulary)
    indices = {"": _MISSING} | {key: i + 1 for key, i in ids.items()}
    return graph.apply(
        "LabelEncoder",
        x,
        domain="ai.onnx.ml",
        keys_strings=[key.encode(errors="surrogatepass") for key in indices],
        values_int64s=list(indices.values()),
        default_int64=len(axis) + 1,
    )


def _position(graph: Graph, cycle: Cycle, seconds: str) -> str:
    """What `Cycle.positions` gives."""

    def round_down(x: str, unit: int) -> str:
        size = graph.constant(float(unit))
        return graph.apply("Mul", graph.apply("Floor", graph.apply("Div", x, size)), size)

    x = seconds
    for offset, period, unit in cycle.steps:
        x = graph.apply("Add", x, graph.constant(float(offset)))
        x = round_down(graph.apply("Sub", x, round_down(x, period)), unit)
    return x


def _bin_function(axis: Intervals, x: str) -> StepFunction:
    edges = (-math.inf, *axis.edges.tolist())
    return StepFunction(x, edges, tuple(range(len(axis) + 1)))


def _code_function(axis: Categories, source: Input) -> StepFunction:
    """Give each category a step of its own, which ends at the very next double."""
    unseen = len(axis) + 1
    codes = _as_doubles(axis.labels(), "number" if axis.of_numbers else source.holds)
    known = with_widened({code: i + 1 for i, code in enumerate(codes) if code is not None})
    ends = [math.nextafter(code, math.inf) for code in known]
    steps = dict.fromkeys([-math.inf, *ends], unseen) | known
    edges = tuple(sorted(steps))
    return StepFunction(source.name, edges, (_MISSING, *(steps[edge] for edge in edges)))
