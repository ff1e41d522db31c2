"""A numeric column's options."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from tallybayes.data.cells import number_of, offset_of
from tallybayes.data.columns import Floats
from tallybayes.data.cycles import CYCLES
from tallybayes.data.frames import Name
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.kinds.base import Kind, View
from tallybayes.kinds.numeric.bin_sharing import bin_positions, default_smoothing, sharing
from tallybayes.kinds.numeric.views import CodesView, CycleView
from tallybayes.validation import check_choice, check_number

_VIEWS: dict[str, type[View]] = {**dict.fromkeys(CYCLES, CycleView), "codes": CodesView}

_MOST_BINS = 1024
FEW_ROWS = 2000  # Up to so many rows, there are fewer soft bins by default.


@dataclass(frozen=True, repr=False)
class Numeric(Kind):
    """Numbers, dates or durations, scored by bins.

    Parameters
    ----------
    bins : int, optional
        How many bins at most. By default 10 hard ones, or 64 soft ones (256 above 2,000 rows).
    strategy : {"soft", "probit", "width", "quantile"}
        Soft bins are quantile bins that share counts with their neighbours. With "probit" they
        share less at both ends of the range. The others are hard bins of equal width or frequency.
    smoothing : float, optional
        How far soft bins share, as a fraction of the column's range of ranks. By default 1/√n,
        or 0 for a column of two values.
    gaussian : float
        From 0 to 1, the share of the column's log factor that comes from a normal curve for each
        class instead of from the bins' counts. The curves have one width.
    monotone : {"increasing", "decreasing"}, optional
        Make the second of two classes never less likely, or never more, as the number grows.
    weekday, time_of_day, day_of_month, time_of_year : float or bool
        The weight of a further term for that part of a date. With 0 there is none.
    codes : float or bool
        The weight of a further term in which each number is a category, like a postcode.
    edges : list of numbers or dates, optional
        Where hard bins meet, in place of `bins` and `strategy`. A bin includes its lower edge, so
        [25, 40] makes under 25, 25 to under 40, and 40 or more.
    beyond : {"last", "unseen", "both_unseen"}
        Whether a value above all that were learnt is scored by the last bin, or adds nothing to
        the column's own term and its pairs. With "both_unseen", nor does one below them all.
        Tuning gives every date "unseen", and a number that runs with time "both_unseen".
    """

    name = "numeric"
    reads = "quantity"

    bins: int | None = None
    strategy: str = "soft"
    smoothing: float | None = None
    gaussian: float = 0.0
    monotone: str | None = None
    weekday: float = 0.0
    time_of_day: float = 0.0
    time_of_year: float = 0.0
    codes: float = 0.0
    edges: Sequence[Any] | None = None
    beyond: str = "last"
    day_of_month: float = 0.0

    def __post_init__(self) -> None:
        check_choice("Numeric's strategy", self.strategy, "soft", "probit", "width", "quantile")
        check_choice("Numeric's beyond", self.beyond, "last", "unseen", "both_unseen")
        if self.smoothing is not None:
            check_number("Numeric's smoothing", self.smoothing)
        check_number("Numeric's gaussian", self.gaussian)
        if self.gaussian > 1:
            raise InputError(f"Numeric's gaussian is {self.gaussian}.", "Give at most 1.")
        if self.bins is not None:
            check_number("Numeric's bins", self.bins, 1, whole=True)
            if self.bins > _MOST_BINS:
                raise InputError(f"Numeric's bins is {self.bins}.", "Ask for at most 1,024.")
        if self.edges is not None:
            object.__setattr__(self, "edges", _checked_edges(self.edges))
            if clashing := sorted(self.options.keys() & {"bins", "strategy", "smoothing"}):
                raise InputError(
                    f"Numeric's edges fix its bins, so it cannot also have {listing(clashing)}.",
                    "Leave out one or the other.",
                )
        for view in _VIEWS:
            if isinstance(getattr(self, view), bool):
                object.__setattr__(self, view, float(getattr(self, view)))
            check_number(f"Numeric's {view}", getattr(self, view))
        if self.monotone is not None:
            check_choice("Numeric's monotone", self.monotone, "increasing", "decreasing")
            if self._view_weights:
                raise InputError(
                    f"A monotone column cannot also have {listing(self._view_weights)}, whose term "
                    "goes up and down as the number grows.",
                    "Leave out one or the other.",
                )

    @property
    def _view_weights(self) -> dict[str, float]:
        return {view: getattr(self, view) for view in _VIEWS if getattr(self, view)}

    @property
    def counting(self) -> Kind:
        views: dict[str, Any] = dict.fromkeys(self._view_weights, 1.0)
        return Numeric(edges=self.edges, **views)

    def views_of(self, column: Name) -> list[View]:
        return [_VIEWS[view](column, view, weight) for view, weight in self._view_weights.items()]

    def for_rows(self, n_rows: float, unit: float) -> Kind:
        if unit == 1 or not self.is_soft:
            return self
        return replace(self, smoothing=round(float(n_rows) ** -0.5, 3))

    @property
    def direction(self) -> int:
        return {None: 0, "increasing": 1, "decreasing": -1}[self.monotone]

    @property
    def extrapolates(self) -> bool:
        return self.beyond == "last"

    @property
    def is_soft(self) -> bool:
        return self.edges is None and self.strategy in ("soft", "probit")

    def kernel(self, weights: Floats) -> Floats:
        """How soft bins with so many rows share their counts."""
        smoothing = default_smoothing(weights) if self.smoothing is None else self.smoothing
        return sharing(bin_positions(weights, self.strategy == "probit"), smoothing)

    def bin_count(self, n_rows: float) -> int:
        """How many bins to draw at most."""
        if self.bins is not None:
            return self.bins
        if not self.is_soft:
            return 10
        return 256 if n_rows > FEW_ROWS else 64


def _checked_edges(given: Any) -> tuple[float, ...]:
    """Read edges as a column's cells are read. The ends need none, so infinities are dropped."""
    try:
        cells = [given] if isinstance(given, str) else list(given)
        edges = [number_of(cell)[0] + float(np.nan_to_num(offset_of(cell))) for cell in cells]
    except (TypeError, ValueError):
        edges = [math.nan]
    if any(map(math.isnan, edges)) or any(low >= high for low, high in pairwise(edges)):
        raise InputError(
            f"Numeric's edges are {quoted(given)}.",
            "Give a list of numbers or dates that rise, such as [25, 40].",
        )
    if len(edges) >= _MOST_BINS:
        raise InputError(f"Numeric has {len(edges):,} edges.", "Give at most 1,023.")
    return tuple(filter(math.isfinite, edges))
