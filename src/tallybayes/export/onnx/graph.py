"""An ONNX graph under construction, and a search among edges, for which ONNX has no operator."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# The oldest versions that have all our operators for doubles, so that old runtimes will do.
_OPSETS = {"": 13, "ai.onnx.ml": 2}
_IR_VERSION = 7


class Graph:
    """Methods take and give the names of tensors. Only inputs and outputs get chosen names."""

    def __init__(self, inputs: Mapping[str, type]) -> None:
        self._inputs = [_declared(name, dtype, ["rows", 1]) for name, dtype in inputs.items()]
        self._outputs: list[onnx.ValueInfoProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._nodes: list[onnx.NodeProto] = []
        numbered = (f"t{i}" for i in itertools.count())
        self._names = (name for name in numbered if name not in inputs)

    def constant(self, value: Any) -> str:
        name = next(self._names)
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def apply(self, operator: str, *operands: str, **attributes: Any) -> str:
        name = next(self._names)
        self._nodes.append(helper.make_node(operator, operands, [name], **attributes))
        return name

    def as_doubles(self, tensor: str) -> str:
        return self.apply("Cast", tensor, to=onnx.TensorProto.DOUBLE)

    def split(self, matrix: str, n_columns: int) -> list[str]:
        names = list(itertools.islice(self._names, n_columns))
        self._nodes.append(helper.make_node("Split", [matrix], names, axis=1))
        return names

    def output(self, name: str, tensor: str, dtype: Any, shape: list[str | int]) -> None:
        self._nodes.append(helper.make_node("Identity", [tensor], [name]))
        self._outputs.append(_declared(name, dtype, shape))

    def finish(self, metadata: dict[str, str]) -> onnx.ModelProto:
        graph = helper.make_graph(
            self._nodes, "tallybayes", self._inputs, self._outputs, self._constants
        )
        domains = {node.domain for node in self._nodes}
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(name, _OPSETS[name]) for name in sorted(domains)],
            ir_version=_IR_VERSION,
            producer_name="tallybayes",
        )
        helper.set_model_props(model, metadata)
        return model


def _declared(name: str, dtype: Any, shape: list[str | int]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)


@dataclass(frozen=True)
class StepFunction:
    """Maps a number in the tensor `x` to `results[i]`, where it has reached i of the `edges`.

    NaN reaches none.
    """

    x: str
    edges: tuple[float, ...]
    results: tuple[int, ...]


def evaluate(graph: Graph, functions: Sequence[StepFunction]) -> dict[StepFunction, str]:
    """Give each function's results, shaped (rows, 1).

    A runtime spends more on starting an operator than on one row's arithmetic, so functions
    that need equally many comparisons are searched side by side.
    """
    by_depth = defaultdict(list)
    for function in dict.fromkeys(functions):  # Pairs often cut a column at the same edges.
        by_depth[len(function.edges).bit_length()].append(function)
    tensors: dict[StepFunction, str] = {}
    for depth, group in by_depth.items():
        tensors.update(zip(group, _binary_search(graph, group, depth), strict=True))
    return tensors


def _binary_search(graph: Graph, functions: Sequence[StepFunction], depth: int) -> list[str]:
    # Each function has a row of equal width. NaN pads it, since no number reaches that.
    width = 2**depth
    edges = np.full((len(functions), width), np.nan)
    results = np.zeros((len(functions), width), np.int64)
    for row, function in enumerate(functions):
        edges[row, 1 : len(function.edges) + 1] = function.edges
        results[row, : len(function.results)] = function.results

    all_edges = graph.constant(edges.ravel())
    x = graph.apply("Concat", *(function.x for function in functions), axis=1)
    position = graph.constant(np.arange(len(functions), dtype=np.int64) * width)
    for level in reversed(range(depth)):
        further = graph.apply("Add", position, graph.constant(np.int64(2**level)))
        reached = graph.apply("GreaterOrEqual", x, graph.apply("Gather", all_edges, further))
        position = graph.apply("Where", reached, further, position)
    found = graph.apply("Gather", graph.constant(results.ravel()), position)
    return graph.split(found, len(functions))
