"""A model's terms in ONNX: from each shape, a tensor shaped (rows, 1, classes)."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from tallybayes.data.cycles import Cycle
from tallybayes.data.frames import Name
from tallybayes.data.vocabulary import synonyms
from tallybayes.export.onnx import search
from tallybayes.export.onnx.graph import Graph
from tallybayes.export.onnx.inputs import Input, as_doubles
from tallybayes.export.shapes import Exportable, with_widened
from tallybayes.terms import Axis, Categories, Intervals, Lookup, Normal

_MISSING = 0  # The index of a missing value on any axis. Category or bin i has the index i + 1.


def write_terms(
    graph: Graph, shapes: Sequence[Exportable], inputs: Mapping[Name, Input]
) -> list[str]:
    axes = [axis for shape in shapes if isinstance(shape, Lookup) for axis in shape.axes]
    indices = _indices(graph, axes, inputs)
    return [_term(graph, shape, indices, inputs) for shape in shapes]


def _term(
    graph: Graph, shape: Exportable, indices: Mapping[Axis, str], inputs: Mapping[Name, Input]
) -> str:
    if isinstance(shape, Normal):
        return _normal(graph, shape, inputs[shape.column].name)
    row = indices[shape.axes[-1]]
    for axis, stride in zip(shape.axes[:-1], shape.strides, strict=False):
        offset = graph.apply("Mul", indices[axis], graph.constant(np.int64(stride)))
        row = graph.apply("Add", offset, row)
    return graph.apply("Gather", graph.constant(shape.flat_logs), row)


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
    functions: dict[Axis, search.StepFunction] = {}
    for axis in axes:
        source = inputs[axis.column]
        if isinstance(axis, Intervals):
            x = source.name if axis.cycle is None else _position(graph, axis.cycle, source.name)
            functions[axis] = _bin_function(axis, x)
        elif source.holds == "string":
            indices[axis] = _string_index(graph, axis, source.name)
        else:
            functions[axis] = _code_function(axis, source)
    found = search.evaluate(graph, list(functions.values()))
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
    period = graph.constant(float(cycle.period))
    shifted = graph.apply("Add", seconds, graph.constant(float(cycle.offset)))
    turns = graph.apply("Floor", graph.apply("Div", shifted, period))
    return graph.apply("Sub", shifted, graph.apply("Mul", turns, period))


def _bin_function(axis: Intervals, x: str) -> search.StepFunction:
    edges = (-math.inf, *axis.edges.tolist())
    return search.StepFunction(x, edges, tuple(range(len(axis) + 1)))


def _code_function(axis: Categories, source: Input) -> search.StepFunction:
    """Give each category a step of its own, which ends at the very next double."""
    unseen = len(axis) + 1
    codes = as_doubles(axis.labels(), source.holds)
    known = with_widened({code: i + 1 for i, code in enumerate(codes) if code is not None})
    ends = [math.nextafter(code, math.inf) for code in known]
    steps = dict.fromkeys([-math.inf, *ends], unseen) | known
    edges = tuple(sorted(steps))
    return search.StepFunction(source.name, edges, (_MISSING, *(steps[edge] for edge in edges)))
