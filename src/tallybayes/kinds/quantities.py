"""Reading a column as numbers, dates or durations, for the kinds that do."""

import datetime as dt

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.cells import key_of
from tallybayes.data.columns import CellError, Floats, ObjectColumn
from tallybayes.data.frames import Name
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.kinds.base import View


def numbers_in(batch: Batch, name: Name, unit: str | None) -> tuple[Floats, str | None]:
    """Read a numeric column whose unit, if it has one yet, is `unit`.

    A date is as its own clock showed it, in seconds from when that clock showed 1970.
    """
    column = batch.columns[name]
    try:
        values, found = column.numbers()
        if found == "date" and (dates := column.zoned()) is not None:
            values = values + np.nan_to_num(dates.offsets)
        elif unit == "date" and found == "number" and (days := _compact_dates(values)) is not None:
            values, found = days, "date"
        if _clash(unit, found):
            row = int(np.argmax(~np.isnan(values)))
            raise CellError(row, column.take(slice(row, row + 1)).cells()[0])
    except CellError as error:
        raise InputError(
            f"Column {quoted(name)} should hold {unit or 'number'}s, but row "
            f"{batch.numbers[error.row]} has {quoted(error.cell)}.",
            "Convert it (read_table does so for files), or if it means 'unknown' make it None; "
            f"otherwise refit with kinds={{{name!r}: 'categorical'}}.",
            "If that means 'unknown', leave it empty; "
            f"otherwise train with --kind {name}=categorical.",
        ) from None
    return values, unit or found


def _compact_dates(numbers: Floats) -> Floats | None:
    """Read numbers such as 20240131, which a file gives as dates and pandas as integers."""
    distinct, rows = np.unique(numbers, return_inverse=True)
    try:
        days = [key and dt.date.fromisoformat(key) for key in map(key_of, distinct.tolist())]
    except ValueError:
        return None
    return ObjectColumn(days).numbers()[0][rows]


def numbers_for_view(batch: Batch, view: View, unit: str) -> Floats:
    """Read the column of a view that needs quantities in this `unit`."""
    values, found = numbers_in(batch, view.column, None)
    if found == "number" and unit == "date" and (days := _compact_dates(values)) is not None:
        return days
    if found not in (None, unit):
        raise InputError(
            f"Column {quoted(view.column)} holds {found}s, but {view.name} is read from {unit}s.",
            f"Give it {unit}s, or leave {view.name} out of its kind.",
        )
    return values


def check_units(name: Name, ours: str | None, theirs: str | None) -> None:
    if _clash(ours, theirs):
        raise InputError(
            f"Column {quoted(name)} holds {ours}s on one side and {theirs}s on the other.",
            "Give it the same type throughout.",
        )


def _clash(ours: str | None, theirs: str | None) -> bool:
    # 1:30 is as many seconds whether it is a time of day or a duration, and may be read as either.
    return bool(ours and theirs) and ours != theirs and {ours, theirs} != {"time", "duration"}
