"""Numbers, dates and times that a person would choose as an edge."""

import math
from collections.abc import Iterator
from decimal import Decimal

import numpy as np

_CLOCK_STEPS = (86400, 6 * 3600, 3600, 900, 300, 60, 15)  # In seconds.


def roundest(low: float, high: float, unit: str | None) -> float:
    """The roundest number above `low` and at most `high`.

    >>> roundest(23.0, 27.0, "number"), roundest(0.29, 0.33, "number")
    (25.0, 0.3)
    """
    return next((x for x in _rounded_down(float(high), low, unit) if low < x <= high), high)


def _rounded_down(x: float, low: float, unit: str | None) -> Iterator[float]:
    """x rounded down, more and more finely."""
    if unit == "date":
        for period in "YM":
            start = np.datetime64(math.floor(x), "s").astype(f"datetime64[{period}]")
            yield float(start.astype("datetime64[s]").astype(np.int64))
    if unit != "number":
        yield from (x // step * step for step in _CLOCK_STEPS)
    yield 0.0
    # In decimal, so that an edge is the very float that a person gets by typing it.
    exact = Decimal(repr(x))
    first = Decimal(repr(float(max(abs(x), abs(low))))).adjusted()
    for power in range(first, first - 15, -1):
        for step in (Decimal(5).scaleb(power), Decimal(1).scaleb(power)):
            yield float(math.floor(exact / step) * step)
