"""Class labels: finding them in a batch, and matching them between tallies."""

import datetime as dt
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.cells import key_of, type_of
from tallybayes.data.codes import EARLY_ROWS, first_rows
from tallybayes.data.columns import Array, Ids
from tallybayes.data.frames import column_of
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError

Label = Any
MAX_CLASSES = 10_000
_BANDS = "Naive Bayes predicts classes: group the numbers into bands, or choose another target."


def labels_of(batch: Batch) -> tuple[list[Label], Ids]:
    """Give a batch's distinct labels, and each row's index among them."""
    assert batch.labels is not None
    vocabulary, codes = batch.labels.numbered()
    rows = first_rows(codes[:EARLY_ROWS], len(vocabulary))
    if (rows < 0).any():
        rows = first_rows(codes, len(vocabulary))
    labels = [_plain(label) for label in batch.labels.take(rows).cells()]
    for row, label in zip(rows, labels, strict=True):
        if type_of(label) == "number" and not float(label).is_integer():
            raise InputError(
                f"The target is continuous: row {batch.numbers[row]} has the label {label}.",
                f"{_BANDS} If these are classes, make them strings.",
            )
        if not isinstance(label, str | int | float | dt.date):
            raise InputError(
                f"Unknown label type: row {batch.numbers[row]} has the label {quoted(label)}.",
                "Use strings, whole numbers, booleans or dates.",
            )
    if len(labels) > max(20, len(batch) // 100):
        refuse_continuous_text(labels)
    return labels, codes


def declared_labels(classes: Any) -> list[Label]:
    """Check the classes that a user lists ahead of their rows."""
    is_list = isinstance(classes, Iterable) and not isinstance(classes, str | bytes)
    column = column_of(classes) if is_list else None
    if column is None or not column.present().all():
        raise InputError(f"classes is {quoted(classes)}.", "Give a list of labels, none missing.")
    labels, _ = labels_of(Batch({}, range(len(column)), column))
    check_one_type(labels)
    return labels


def _plain(label: Any) -> Label:
    if isinstance(label, np.generic):
        return label.item()
    return key_of(label) if isinstance(label, bytes) else label


def refuse_continuous_text(labels: Sequence[Label]) -> None:
    """Refuse many different labels if they are measurements, written as strings."""
    number = re.compile(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?")
    if all(isinstance(label, str) and number.fullmatch(label) for label in labels):
        fractional = [label for label in labels if not float(label).is_integer()]
        # Measurements do not come as both 1.1 and 1.10, as the numbers of sections do.
        if fractional and len(set(map(float, fractional))) == len(fractional):
            raise InputError(
                f"The target is continuous: it holds {listing(fractional, 3)}.", _BANDS
            )


def check_one_type(labels: Sequence[Label]) -> None:
    examples = {type_of(label): label for label in labels}
    if len(examples) > 1:
        raise InputError(
            f"The labels mix types, such as {listing(examples.values())}.",
            "Give them all one type.",
        )


def union(old: Sequence[Label], new: Sequence[Label]) -> list[Label]:
    """Sort two sets of labels into one.

    Mixed types all become strings, since a file's labels may seem numbers until a word comes.

    >>> union([10], [2]), union([10, 2], ["none"])
    ([2, 10], ['10', '2', 'none'])
    """
    labels = [*new, *old]
    if len({type_of(label) for label in labels}) > 1:
        labels = [key_of(label) for label in labels]
    classes = list({key_of(label): label for label in labels}.values())
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The target has more than {MAX_CLASSES:,} different labels.",
            "Check that it is the right column; if it is a measurement, group it into bands.",
        )
    return sorted(classes, key=_rank)


def _rank(label: Label) -> Any:
    # Dates and times, with zones or without, can be compared only as text.
    return key_of(label) if type_of(label) == "date" else label


def indices_in(classes: Sequence[Label], labels: Sequence[Label]) -> Ids:
    """Find each label among the classes, by value; -1 where it is not one of them."""
    index = {key_of(label): i for i, label in enumerate(classes)}
    return np.array([index.get(key_of(label), -1) for label in labels], dtype=np.int32)


def by_class(mapping: Mapping[Any, Any], classes: Sequence[Label]) -> list[Any]:
    """Line a user's {class: value} up with the classes; None where a class is not named."""
    keyed = {key_of(label): value for label, value in mapping.items()}
    return [keyed.get(key_of(label), keyed.get(str(label))) for label in classes]


def class_array(classes: Sequence[Label]) -> Array:
    """Put labels in an array that gives each back in its own type."""
    numeric = all(isinstance(label, int | float) and abs(label) < 2**63 for label in classes)
    return np.array(classes, dtype=None if numeric else object)
