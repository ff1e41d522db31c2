"""A request's body: its rows, under the model's names, and its options."""

from collections.abc import Collection, Mapping
from typing import Any

import orjson

from tallybayes.data.frames import Name
from tallybayes.data.names import similar_names
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError

Row = dict[Any, Any]

_SHAPE = 'Send {"rows": [{"COLUMN": VALUE, ...}, ...]}.'


class Refusal(InputError):
    """An error that is answered with this HTTP status. Any other InputError gets 422."""

    def __init__(self, status: int, problem: str, fix: str) -> None:
        super().__init__(problem, fix)
        self.status = status


def parsed(body: bytes, known_options: Collection[str]) -> tuple[list[Row], dict[str, Any]]:
    """Give the rows, and the options that are not null."""
    try:
        content = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise Refusal(400, f"The body is not JSON in UTF-8: {error}.", _SHAPE) from None
    if not isinstance(content, dict) or not isinstance(content.get("rows"), list):
        raise InputError('The body has no list called "rows".', _SHAPE)
    rows = content.pop("rows")
    if unknown := [name for name in content if name not in known_options]:
        fix = f"Choose from {listing(known_options)}." if known_options else "Send only the rows."
        raise InputError(f"There is no option {listing(unknown)}.", fix)
    return rows, {name: value for name, value in content.items() if value is not None}


def with_columns(rows: list[Row], columns: Mapping[str, Name]) -> list[Row]:
    """Take these columns from each row. JSON's keys are strings, and a model's names need not be.

    The library takes a key that is left out for an unknown value. Between programs it is more
    likely a slip, which would lower every answer's quality in silence.
    """
    picked = []
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f"Row {number} is {quoted(row)}, not an object.", _SHAPE)
        try:
            picked.append({name: row[key] for key, name in columns.items()})
        except KeyError:
            absent = [key for key in columns if key not in row]
            near = similar_names(absent[0], [key for key in row if key not in columns], 0.6)
            hint = f" The nearest it has: {listing(near)}." if near else ""
            raise InputError(
                f"Row {number} has no column {listing(absent)}.{hint}",
                "Give every column, with null for a blank.",
            ) from None
        if nested := [key for key in columns if isinstance(row[key], dict)]:
            raise InputError(
                f"Row {number} has an object in {listing(nested)}.", "Give each column one value."
            )
    return picked
