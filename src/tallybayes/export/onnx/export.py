"""A whole model as one ONNX file: the sum of its terms, and then the softmax."""

import json
import os
import sys
from collections.abc import Sequence

import numpy as np

from tallybayes.atomic import replacing
from tallybayes.data.cells import key_of
from tallybayes.data.columns import Array
from tallybayes.data.labels import Label, class_array
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError, note
from tallybayes.export.onnx.graph import Graph
from tallybayes.export.onnx.inputs import Input, inputs_of
from tallybayes.export.onnx.terms import write_terms
from tallybayes.export.shapes import Exportable, exported_shapes
from tallybayes.model import Model
from tallybayes.terms import Categories, Lookup


def to_onnx(model: Model, path: str | os.PathLike[str]) -> list[Input]:
    """Write a model to an ONNX file, and give that file's inputs."""
    shapes = exported_shapes(model, "ONNX")
    inputs = inputs_of(model)
    if not inputs:
        raise InputError(
            "The model uses no column, so an ONNX model would have no input.",
            "Every row gets the prior. Train on columns that bear on the label.",
        )
    _check_names([*inputs, *model.classes])
    _note_empty_strings(shapes)
    graph = Graph({each.name: each.dtype for each in inputs.values()})

    priors = graph.constant(model.scorer.start)
    terms = write_terms(graph, shapes, inputs)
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


def _note_empty_strings(shapes: Sequence[Exportable]) -> None:
    axes = [axis for shape in shapes if isinstance(shape, Lookup) for axis in shape.axes]
    learnt = [axis for axis in axes if isinstance(axis, Categories) and "" in axis.labels()]
    if columns := dict.fromkeys(axis.column for axis in learnt):
        note(
            f"The model has learnt the empty string as a value of {listing(columns)}. "
            "In ONNX it stays that value there, and does not mean missing."
        )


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
