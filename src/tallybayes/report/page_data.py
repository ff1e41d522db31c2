"""A model as JSON: the terms that scoring.js and cards.js read, and the fields of controls.js."""

import base64
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from tallybayes.data import vocabulary
from tallybayes.data.columns import Array, Floats
from tallybayes.data.cycles import CYCLES, Cycle
from tallybayes.data.frames import Name
from tallybayes.data.times import DAY_SECONDS
from tallybayes.display import counted
from tallybayes.inspection import profiles
from tallybayes.inspection.profiles import strongest_words, word_unit
from tallybayes.inspection.value_labels import format_exactly, title
from tallybayes.kinds.base import Key
from tallybayes.model.scorer import Scorer
from tallybayes.report import word_tables
from tallybayes.report.privacy import Privacy
from tallybayes.report.ranking import ColumnRanking, shown_apart
from tallybayes.report.word_tables import character_tables
from tallybayes.terms import (
    Axis,
    Categories,
    Combinations,
    Intervals,
    Linear,
    Lookup,
    Normal,
    Shape,
    Tokens,
    intervals_of,
    unit_of,
    unsupported,
)

_COMMONEST_VALUES = 200
_STRONGEST_VALUES = 50
_CHARTED = 12  # This many of the commonest codes or combinations, and as many of the strongest.
_WORDS = 10
_VIEW_NAMES: dict[str | None, str] = {"codes": "exact values", "recurring": "seen before"}

Json = dict[str, Any]
_SLIDER_STOPS = 61
_ARROW_STEPS = 20  # An arrow key takes at least this many presses to cross the usual range.


class PageData:
    """The page's fields, one for each column that can be entered, and the terms that read them.

    `left_out` lists the text columns whose words could not be put in the page. `embedded`
    lists the vectors and the texts with an encoder, which cannot be typed into it.
    """

    def __init__(self, scorer: Scorer, ranking: ColumnRanking, privacy: Privacy) -> None:
        self._scorer, self._ranking, self._privacy = scorer, ranking, privacy
        self._shapes = {key: privacy.term(key) for key in ranking.terms}
        self._levels: dict[Name, profiles.Levels] = {}
        self._tokens: dict[Name, Array] = {}
        self._packed: dict[Name, Json] = {}
        self.left_out: list[Name] = []
        self.embedded = [shape.columns[0] for shape in self._shapes.values() if _is_embedded(shape)]
        self._pack_texts()
        self._columns = [name for name in ranking.columns if self._has_field(name)]
        for key in ranking.recurring:
            if privacy.all_values and set(key.columns) <= set(self._columns):
                self._shapes[key] = scorer.describe(key)

    def _pack_texts(self) -> None:
        room = word_tables.MOST_BYTES
        for key, shape in self._shapes.items():
            if isinstance(shape, Tokens):
                kept = self._tokens[shape.column] = self._privacy.tokens(key)
                if shape.column in self.embedded:
                    continue
                if packed := word_tables.packed_tables(shape, kept, room):
                    self._packed[shape.column] = packed
                    room -= word_tables.size_of(packed)
                else:
                    self.left_out.append(shape.column)

    def _has_field(self, name: Name) -> bool:
        return name in self._packed or not isinstance(
            self._scorer.describe_column(name), Tokens | Linear
        )

    def json(self, default_class: int) -> Json:
        scorer = self._scorer
        return {
            "classes": shown_apart(scorer.tally.classes),
            "defaultClass": default_class,
            "start": _floats(scorer.start),
            "absentIsUnknown": scorer.settings.absent_is_unknown,
            "fields": [self._field(name) for name in self._columns],
            "terms": list(map(self._term, self._shapes, self._shapes.values())),
            "alphabet": word_tables.deflated_json(character_tables()) if self._packed else None,
        }

    def _values(self, name: Name) -> profiles.Levels:
        """The categories of a column that the page offers."""
        if name not in self._levels:
            shape = self._privacy.term(Key.of(name))
            assert isinstance(shape, Lookup)
            limits = _COMMONEST_VALUES, _STRONGEST_VALUES
            self._levels[name] = profiles.levels(self._scorer, shape, *limits)
        return self._levels[name]

    def _field(self, name: Name) -> Json:
        match self._scorer.describe_column(name):
            case Lookup(axes=[Categories() as axis]):
                field = _category_field(self._values(name))
                if n_rare := len(axis) - self._values(name).n_values:
                    field["notes"].append(f"Not listed: {counted(n_rare, 'rare value')}.")
            case Lookup() | Normal():
                held = self._privacy.term(Key.of(name))
                assert isinstance(held, Lookup | Normal)
                field = _quantity_field(held, self._scores_time_of_day(name))
            case Tokens():
                field = {"input": "text", "notes": []}
            case shape:
                raise unsupported(shape, "entered in the report")
        if note := self._ranking.note(name):
            field["notes"].append(note)
        scores_blank = any(_scores_blank(each, name) for each in self._shapes.values())
        offers_blank = scores_blank and self._scorer.settings.absent_is_unknown
        return field | {"name": self._ranking.names[name], "offersBlank": offers_blank}

    def _scores_time_of_day(self, name: Name) -> bool:
        axes = filter(None, map(intervals_of, self._shapes.values()))
        return any(axis.column == name and axis.cycle == CYCLES["time_of_day"] for axis in axes)

    def _term(self, key: Key, shape: Shape) -> Json:
        names = self._ranking.names
        entered = [name for name in shape.columns if name in self._columns]
        return {
            "name": title(key._replace(view=_VIEW_NAMES.get(key.view, key.view)), names),
            "fields": [self._columns.index(name) for name in entered],
            "chart": self._chart(shape),
            **self._scoring(shape),
        }

    def _scoring(self, shape: Shape) -> Json:
        match shape:
            case Lookup():
                return self._offered(shape)
            case Combinations():
                return self._combinations(shape)
            case Normal():
                curves = {"curves": _floats(shape.curves), "low": shape.low, "high": shape.high}
                return {"shape": "normal", "blank": _floats(shape.missing_logs), **curves}
            case Linear():
                return {"shape": "vector"}
            case Tokens():
                return {"shape": "tokens", "packed": self._packed.get(shape.column)}
        raise unsupported(shape, "shown in the report")

    def _offered(self, shape: Lookup) -> Json:
        """A table of terms, cut down to the values that the page offers."""
        indices = [self._indices(axis) for axis in shape.axes]
        axes = [
            {"size": len(kept), **_reading(axis)}
            for axis, kept in zip(shape.axes, indices, strict=True)
        ]
        return {"shape": "table", "axes": axes, "logs": _floats(shape.logs[np.ix_(*indices)])}

    def _combinations(self, shape: Combinations) -> Json:
        """Each axis has the hashes of the values that the page offers. A text has none."""
        axes: dict[Name, Json | None] = dict.fromkeys(shape.columns)
        for name, axis in shape.axes.items():
            hashes = shape.value_hashes(name)[self._indices(axis)]
            axes[name] = {"size": len(hashes), "hashes": _floats(hashes), **_reading(axis)}
        table = {"hashes": _floats(shape.hashes), "logs": _floats(shape.logs)}
        return {"shape": "combinations", "axes": list(axes.values()), **table}

    def _indices(self, axis: Axis) -> Array:
        """The index on an axis of a blank, then of each value offered; -1 for one never seen."""
        if isinstance(axis, Intervals):
            return np.arange(len(axis) + 1)
        if axis.of_numbers:  # Any number can be typed, so the last is for one never seen.
            return np.arange(len(axis) + 2)
        ids = vocabulary.number(axis.vocabulary, self._values(axis.column).values, add=False)
        return np.append(0, np.where(ids < 0, -1, ids + 1))

    def _chart(self, shape: Shape) -> Json | None:
        match shape:
            case Combinations():
                return None
            case Lookup(axes=[Categories(of_numbers=True)]):
                return _bars(profiles.levels(self._scorer, shape, _CHARTED, _CHARTED), "value")
            case Lookup(axes=[Categories(column=column)]):
                return _bars(self._values(column), "value") | _blank(shape)
            case Lookup(axes=[Intervals(cycle=Cycle()) as axis]):
                if len(axis) > _CHARTED:
                    return {"type": "cycle"}
                rows = shape.value_counts.sum(axis=1)
                levels = profiles.Levels(axis.labels(), shape.value_logs, rows, len(rows))
                return _bars(levels, "value") | {"inOrder": True}
            case Lookup(axes=[Intervals() as axis]) if _has_two_values(shape):
                labels, rows = format_exactly(axis.points, axis.unit), axis.point_counts.sum(1)
                levels = profiles.Levels(labels, shape.logs_at(axis.points), rows, len(rows))
                return _bars(levels, "value") | _blank(shape)
            case Lookup(axes=[Intervals()]) | Normal():
                return {"type": "curve", "marksValues": isinstance(shape, Lookup)} | _blank(shape)
            case Lookup():
                levels = profiles.levels(self._scorer, shape, _CHARTED, _CHARTED)
                return _bars(levels, "combination")
            case Linear():
                return _bars(profiles.average_vectors(self._scorer, shape), "average vector")
            case Tokens():
                strongest = strongest_words(
                    shape, self._scorer.start, _WORDS, self._tokens[shape.column]
                )
                return {
                    "type": "words",
                    "words": list(map(_word_list, strongest)),
                    "unit": word_unit(shape),
                }
        raise unsupported(shape, "shown in the report")


def _is_embedded(shape: Shape) -> bool:
    return isinstance(shape, Linear) or (isinstance(shape, Tokens) and shape.embedding is not None)


def _floats(numbers: Floats) -> Json:
    # Decimal digits would take twice the room, and JSON has no -inf for a zero count.
    return {"float64": base64.b64encode(numbers.astype("<f8").tobytes()).decode()}


def _reading(axis: Axis) -> Json:
    """How the page finds a cell's index on an axis, unless the cell is that index."""
    if isinstance(axis, Intervals):
        return {"edges": _floats(axis.edges), "cycle": asdict(axis.cycle) if axis.cycle else None}
    if axis.of_numbers:
        return {"codes": _floats(np.array(axis.labels(), np.float64))}
    return {}


def _scores_blank(shape: Shape, name: Name) -> bool:
    if name not in shape.columns or isinstance(shape, Tokens | Linear | Combinations):
        return False
    if isinstance(shape, Lookup):
        return bool(shape.logs.take(0, shape.columns.index(name)).any())
    return bool(shape.missing_logs.any())


def _blank(shape: Lookup | Normal) -> Json:
    if not shape.missing_logs.any():
        return {}
    return {"blank": {"logs": _floats(shape.missing_logs), "rows": shape.missing_counts.sum()}}


def _word_list(words: list[profiles.Word]) -> list[Json]:
    labels = shown_apart(each.word for each in words)
    return [
        {"label": label, "move": each.move, "count": each.count}
        for label, each in zip(labels, words, strict=True)
    ]


def _bars(levels: profiles.Levels, noun: str) -> Json:
    return {
        "type": "bars",
        "noun": noun,
        "labels": shown_apart(levels.values),
        "logs": _floats(levels.logs),
        "rows": levels.rows.tolist(),
        "count": levels.n_values,
    }


def _category_field(levels: profiles.Levels) -> Json:
    """A choice among a column's categories, whose cell is an index into them."""
    notes = []
    if len(levels.values) < levels.n_values:
        notes.append(
            f"The {_COMMONEST_VALUES} commonest of {levels.n_values:,} values, "
            f"and the {len(levels.values) - _COMMONEST_VALUES} strongest of the rest."
        )
    return {
        "input": "choice",
        "labels": shown_apart(levels.values),
        "cells": list(range(len(levels.values))),
        "sorted": True,
        "typical": 0 if levels.values else None,
        "notes": notes,
    }


def _has_two_values(shape: Lookup | Normal) -> bool:
    axis = intervals_of(shape)
    return axis is not None and len(axis.points) == 2 and bool(np.isfinite(axis.points).all())


def _quantity_field(shape: Lookup | Normal, scores_time_of_day: bool) -> Json:
    """An input for a number, date, time or duration, or a choice if it has had only two values."""
    points, rows = profiles.distribution(shape)
    unit = unit_of(shape)
    if _has_two_values(shape):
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
        whole_days = high - low > 60 * DAY_SECONDS or not (points % DAY_SECONDS).any()
        whole_days = whole_days and not scores_time_of_day
        field["input"] = "date" if whole_days else "datetime-local"
        field["zone"] = _zone(points, unit)
        tidy = (values - values % (DAY_SECONDS if whole_days else 1)).tolist()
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


def _zone(points: Floats, unit: str | None) -> str | None:
    if unit == "date" and (points % DAY_SECONDS).any():
        return "Times are those of the clock where it happened."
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
