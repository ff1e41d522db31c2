"""What the exports share: which terms to write, and which numbers match a category."""

import math
from typing import TypeVar

import numpy as np

from tallybayes.data.cells import float32_key
from tallybayes.data.clocks import Clock
from tallybayes.data.frames import Name
from tallybayes.display import listing
from tallybayes.errors import InputError
from tallybayes.model import Model
from tallybayes.terms import Combinations, Lookup, Normal, Tokens, unsupported

Exportable = Lookup | Combinations | Normal
T = TypeVar("T")


def exported_shapes(model: Model, target: str) -> list[Exportable]:
    """The terms that can change a score, in the order in which the Scorer adds them.

    `target` names the format, for the error that a text column gets.
    """
    scorer = model.scorer
    shapes, texts = [], []
    for key in scorer.parts:
        if not scorer.weight(key):
            continue
        shape = scorer.describe(key)
        if isinstance(shape, Tokens):
            texts.append(shape.column)
        elif isinstance(shape, Combinations) and len(shape.axes) < len(shape.columns):
            texts += [name for name in shape.columns if name not in (*shape.axes, *texts)]
        elif not isinstance(shape, Exportable):
            raise unsupported(shape, f"scored in {target}")
        elif not _is_zero(shape):
            shapes.append(shape)
    if texts:
        noun = "column" if len(texts) == 1 else "columns"
        raise InputError(
            f"The text {noun} {listing(texts)} cannot be scored in {target}, which cannot split "
            "words as the tokeniser does, so the probabilities would differ.",
            f"Fit with kinds={{{texts[0]!r}: 'ignore'}}, or score with tallybayes.spark.predict.",
            f"Train with --kind {texts[0]}=ignore, or score with tallybayes predict.",
        )
    return shapes


def with_widened(codes: dict[float, T]) -> dict[float, T]:
    """Add the doubles that these codes become by way of float32, which the library matches too.

    >>> with_widened({0.1: "a", 7.0: "b"})
    {0.10000000149011612: 'a', 0.1: 'a', 7.0: 'b'}
    """
    widened = {}
    for code, value in codes.items():
        if math.isfinite(code) and not code.is_integer():
            double = float(np.float32(code))
            if float32_key(repr(double)) == repr(code):
                widened[double] = value
    return widened | codes


def _is_zero(shape: Exportable) -> bool:
    if isinstance(shape, Lookup | Combinations):
        return not shape.logs.any()
    _, steepnesses, peaks = shape.curves
    return not steepnesses.any() and not peaks.any() and not shape.missing_logs.any()


def of_several_places(model: Model) -> list[Name]:
    """The columns whose dates fit no one zone, so that a moment in UTC cannot give their clock."""
    clocks = model.layout.clocks
    return [name for name in model.settings.needed if clocks.get(name) == Clock()]
