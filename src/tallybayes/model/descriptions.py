"""Classes described in words. Each description is counted as one imagined row of its class."""

from collections.abc import Mapping

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Column, Floats, ObjectColumn
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label, by_class
from tallybayes.model.settings import Settings
from tallybayes.model.tally import Tally


def tally_of(descriptions: Mapping[Label, str], settings: Settings) -> Tally:
    """The imagined rows: each has its description in every text column, and is blank elsewhere."""
    n, labels = len(descriptions), ObjectColumn(list(descriptions))
    columns: dict[Name, Column] = dict.fromkeys(settings.scored, ObjectColumn([None] * n))
    columns |= dict.fromkeys(settings.reading("text"), ObjectColumn(list(descriptions.values())))
    tally = Tally()
    tally.count(Batch(columns, range(n), labels, np.full(n, _weight(settings))), settings.parts)
    return tally


def head_start(
    descriptions: Mapping[Label, str], tally: Tally, settings: Settings
) -> Floats | None:
    """A bias for the classes that have little but a description, which fades as they gain rows.

    Such a class is n times smaller than the others. That makes its prior n times smaller, and a
    text of its own about n times less likely again, since it has met so few words. Neither says
    that it is rare. With 40 rows in banking77's other classes, making up for both took those with
    none from 10% right to over 50%, and cost the others a point.
    """
    if not descriptions:
        return None
    rows = tally.class_counts
    described = np.array([text is not None for text in by_class(descriptions, tally.classes)])
    imagined_share = described * np.minimum(_weight(settings) / rows, 1)
    handicap = np.log(np.maximum(rows.mean() / rows, 1)) * (2 if settings.priors == "rows" else 1)
    return np.asarray(np.square(imagined_share) * handicap)


def _weight(settings: Settings) -> float:
    """That of one row, which is not 1 where rows are copied or weighted."""
    return float(settings.kinds[settings.reading("text")[0]].options.get("unit", 1))
