"""The inputs of an ONNX model, and the numbers that stand for categories there."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass

from tallybayes.data.cells import key_of, number_of
from tallybayes.data.frames import Name
from tallybayes.display import quoted
from tallybayes.errors import note
from tallybayes.model import Model
from tallybayes.terms import Categories, Lookup, Normal, Tokens, unit_of, unsupported

_RESERVED = ("label", "probabilities", "")  # The outputs' names, and ONNX's for no input.
_BOOLEANS = {"false": 0.0, "true": 1.0}


@dataclass(frozen=True)
class Input:
    """A column's input. `holds` is "string", or else what its doubles stand for."""

    name: str
    holds: str

    @property
    def dtype(self) -> type:
        return str if self.holds == "string" else float


def inputs_of(model: Model) -> dict[Name, Input]:
    """An input for each column that is used, under its own name where ONNX allows that."""
    # Even the prior alone needs an input, to give the number of rows.
    columns = model.settings.needed or model.settings.scored[:1]
    taken = {*_RESERVED, *map(str, columns)}
    inputs = {}
    for column in columns:
        name = str(column)
        if name in _RESERVED:
            while name in taken:
                name = f"input_{name}"
            note(f"An ONNX input cannot be named {quoted(column)}, so it is {quoted(name)}.")
        inputs[column] = Input(name, _holds(model, column))
    return inputs


def _holds(model: Model, column: Name) -> str:
    shape = model.scorer.describe(column)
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
        if keys and None not in as_doubles(keys, holds):
            return holds
    return "string"


def as_doubles(keys: Iterable[str], holds: str) -> list[float | None]:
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
