"""The shapes of a fitted term.

A row's score in a class is the log prior plus one term for each column and pair. Whatever kind
made a term, `Terms.describe` gives it one of the shapes here, and inspection, plots, the
report and the exports work from those alone.

`logs` are what a term adds to the scores, with its weight included, and `counts` are training
rows. Classes are on the last axis of both. A value never seen in training adds nothing.
"""

from tallybayes.display import listing
from tallybayes.errors import InputError
from tallybayes.terms.parametric import Linear, Normal
from tallybayes.terms.tables import Axis, Categories, Combinations, Intervals, Lookup, value_hashes
from tallybayes.terms.tokens import Credits, Tokenising, Tokens, TokenTable

__all__ = [
    "Axis",
    "Categories",
    "Combinations",
    "Credits",
    "Intervals",
    "Linear",
    "Lookup",
    "Normal",
    "Shape",
    "TokenTable",
    "Tokenising",
    "Tokens",
    "intervals_of",
    "is_joint",
    "unit_of",
    "unsupported",
    "value_hashes",
]

Shape = Lookup | Combinations | Normal | Linear | Tokens


def intervals_of(shape: Shape) -> Intervals | None:
    """The axis of a term that is one column's bins, or None for any other term."""
    match shape:
        case Lookup(axes=[Intervals() as axis]):
            return axis
    return None


def unit_of(shape: Shape) -> str | None:
    """The unit of the one quantity that a term reads, if it reads one."""
    if isinstance(shape, Normal):
        return shape.unit
    axis = intervals_of(shape)
    return None if axis is None else axis.unit


def is_joint(shape: Shape) -> bool:
    """Whether a term reads several columns."""
    return len(shape.columns) > 1


def unsupported(shape: Shape, work: str) -> InputError:
    """The error for a term that some `work`, such as "scored in SQL", has no way to handle."""
    name = shape.columns[0]
    return InputError(
        f"The term of {listing(shape.columns)} cannot be {work}.",
        f"Fit with kinds={{{name!r}: 'ignore'}} to do without it.",
        f"Train with --kind {name}=ignore to do without it.",
    )
