"""Settings for rows that are too few to tune on.

The plain model is far too sure after a dozen rows, and weights fitted to so few follow chance. So
each value says only as much as its count supports, and d columns count as much as √d would.
"""

import dataclasses
from collections.abc import Collection
from typing import Any

import numpy as np

from tallybayes.data.frames import Name
from tallybayes.kinds.base import Key
from tallybayes.kinds.estimates import rounded
from tallybayes.model.settings import Settings
from tallybayes.model.tally import Tally
from tallybayes.training.sample import Sample
from tallybayes.training.smoothing_search import starting_settings


def modest_settings(
    settings: Settings, sample: Sample, tally: Tally, free_kinds: Collection[Name], free: list[str]
) -> Settings:
    """The tally has counted the sample, except perhaps its texts."""
    rows = sample.batch
    if rows is None or len(tally.classes) < 2:
        return settings
    weights = rows.row_weights()
    unit = rounded(float(weights @ weights / weights.sum())) if sample.whole else 1.0
    settings = starting_settings(settings, [name for name in free if name != "missing"], unit)
    kinds: dict[Name, Any] = dict(settings.kinds)
    # A date may only tell when the rows were collected, which so few of them cannot show.
    dates = [name for name in tally.dates if name in free_kinds]
    sizes = {name: 1.0 for name in settings.scored if name not in dates}
    for name in sizes:
        kind = kinds[name]
        if kind.reads == "text":
            texts = Tally()
            texts.count(rows, {Key.of(name): kind})
            sizes[name] = max(1.0, texts.of(name).observed.sum() / weights.sum())
        elif kind.reads == "vector":
            sizes[name] = max(1, len(rows.columns[name].number_lists()[2]) / len(rows))
        if name in free_kinds:
            kinds[name] = kind.for_rows(weights.sum() / unit, unit).for_length(sizes[name])
    column_weights = {name: rounded((len(sizes) * size) ** -0.5) for name, size in sizes.items()}
    column_weights |= dict.fromkeys(dates, 0.0)
    # The classes' shares are unsure too, so each gets one more row, by Laplace's rule.
    extra = np.log1p(unit / tally.class_counts) if settings.priors == "rows" else np.zeros(0)
    biases = dict(
        zip(tally.classes, np.round(extra - extra.min(initial=np.inf), 4).tolist(), strict=False)
    )
    return dataclasses.replace(
        settings, kinds=kinds, column_weights=column_weights, class_bias=biases
    )
