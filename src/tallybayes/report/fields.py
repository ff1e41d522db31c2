"""How each column is entered in the page's what-if panel, as JSON for controls.js."""

import math
from typing import Any

import numpy as np

from tallybayes.data.columns import Floats
from tallybayes.inspection import profiles
from tallybayes.inspection.ranges import format_exactly
from tallybayes.report.labels import shown_apart
from tallybayes.terms import Lookup, Normal, intervals_of, unit_of

Json = dict[str, Any]
_SLIDER_STOPS = 61
_ARROW_STEPS = 20  # An arrow key takes at least this many presses to cross the usual range.
_DAY = 86400


def category_field(levels: profiles.Levels, n_commonest: int) -> Json:
    """A choice among a column's categories, whose cell is an index into them."""
    notes = []
    if len(levels.values) < levels.n_values:
        notes.append(
            f"The {n_commonest} commonest of {levels.n_values:,} values, "
            f"and the {len(levels.values) - n_commonest} strongest of the rest."
        )
    return {
        "input": "choice",
        "labels": shown_apart(levels.values),
        "cells": list(range(len(levels.values))),
        "sorted": True,
        "typical": 0 if levels.values else None,
        "notes": notes,
    }


def has_two_values(shape: Lookup | Normal) -> bool:
    axis = intervals_of(shape)
    return axis is not None and len(axis.points) == 2 and bool(np.isfinite(axis.points).all())


def quantity_field(shape: Lookup | Normal, scores_time_of_day: bool) -> Json:
    """An input for a number, date, time or duration, or a choice if it has had only two values."""
    points, rows = profiles.distribution(shape)
    unit = unit_of(shape)
    if has_two_values(shape):
        return {
            "input": "choice",
            "labels": format_exactly(points, unit),
            "cells": points.tolist(),
            "typical": float(points[rows.argmax()]),
            "zone": _zone(points, unit),
            "notes": [],
        }
    # One of the input's units is `scale` of the model's.
    field: Json = {"input": "number", "scale": 1, "unit": "", "step": "any", "notes": []}
    if not len(points):
        return field | {"stops": [], "typical": None}

    low, high = profiles.usual_range(points, rows)
    # Half by rows and half by values, or a column that is mostly zero would have few stops.
    blend = rows / rows.sum() + 1 / len(rows)
    stops = profiles.quantiles(points, blend, np.linspace(0, 1, _SLIDER_STOPS))
    values = np.append(profiles.quantiles(points, rows, 0.5), stops)
    if unit == "date":
        whole_days = high - low > 60 * _DAY or not (points % _DAY).any()
        whole_days = whole_days and not scores_time_of_day
        field["input"] = "date" if whole_days else "datetime-local"
        field["zone"] = _zone(points, unit)
        tidy = (values - values % (_DAY if whole_days else 1)).tolist()
    elif unit == "time":
        field["input"] = "time"
        tidy = np.floor(values).tolist()
    else:
        if unit == "duration":
            field["unit"], field["scale"] = profiles.time_unit(max(-low, high))
        half_range = (high / 2 - low / 2) / field["scale"]
        is_whole = not (points / field["scale"] % 1).any()
        field["step"] = _step(half_range, is_whole)
        tidy = (values / field["scale"]).tolist()
        if not is_whole:  # A whole number may be a code, which rounding would change.
            tidy = [_rounded(x, half_range) for x in tidy]
    return field | {"range": [low, high], "typical": tidy[0], "stops": sorted(set(tidy))}


def text_field() -> Json:
    return {"input": "text", "notes": []}


def _zone(points: Floats, unit: str | None) -> str | None:
    if unit == "date" and (points % _DAY).any():
        return "Times are in UTC if the data gave a zone."
    return None


def _step(half_range: float, is_whole: bool) -> float:
    """The power of ten that an arrow key adds.

    >>> _step(0.5, is_whole=False), _step(3, is_whole=True), _step(40_000, is_whole=True)
    (0.01, 1, 1000)
    """
    if not half_range > 0:
        return 1
    exponent = math.floor(math.log10(half_range) + math.log10(2 / _ARROW_STEPS))
    step: float = 10 ** (max(exponent, 0) if is_whole else exponent)
    return step


def _rounded(x: float, half_range: float) -> float:
    """Drop digits that mean nothing over such a range, unless there are few already.

    >>> _rounded(7688.0, 1e5), _rounded(171.23456, 15), _rounded(51.507351, 0.02)
    (7688.0, 171.2, 51.5074)
    """
    if float(f"{x:.4g}") == x or not half_range > 0:
        return x
    return round(x, 2 - math.floor(math.log10(half_range)))
