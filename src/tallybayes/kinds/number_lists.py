"""Reading a column as vectors, with errors that name the row."""

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, CellError, Floats
from tallybayes.data.frames import Name
from tallybayes.display import counted, quoted
from tallybayes.errors import InputError

ROWS_AT_ONCE = 2048
_MOST_WIDTH = 4096  # The scatter then takes 128 MiB.
_LARGEST = 1e100  # Squares of anything less, summed and weighted, cannot overflow.


def vectors_in(batch: Batch, name: Name, width: int) -> tuple[Array, Floats]:
    """The rows that have a vector, and those vectors. A `width` of 0 means their commonest."""
    try:
        rows, lengths, values = batch.columns[name].number_lists()
    except CellError as error:
        raise _refusal(batch, name, error.row, quoted(error.cell)) from None
    if not len(rows):
        return rows, np.empty((0, 0))
    width = width or max(1, int(np.bincount(lengths).argmax()))
    if (lengths != width).any():
        i = int((lengths != width).argmax())
        found = f"{counted(int(lengths[i]), 'number')}, where others have {width:,}"
        raise _refusal(batch, name, rows[i], found)
    if width > _MOST_WIDTH:
        raise InputError(
            f"The vectors of column {quoted(name)} have {width:,} numbers, and the most "
            f"is {_MOST_WIDTH:,}.",
            "Shorten them first, as by PCA.",
        )
    usable = np.abs(values) < _LARGEST
    if not usable.all():
        i = int(usable.argmin())
        raise _refusal(batch, name, rows[i // width], f"{values[i]} among its numbers")
    return rows, values.reshape(-1, width)


def _refusal(batch: Batch, name: Name, row: int, found: str) -> InputError:
    return InputError(
        f"Column {quoted(name)} holds vectors, but row {batch.numbers[row]} has {found}.",
        "Give each row the same number of finite numbers, or leave its whole cell missing. To "
        "do without the column, give it the kind 'ignore'.",
    )
