"""Where each released format's recordings are, and how today's values are compared with them."""

import json
from pathlib import Path

import pytest

RELEASED = Path(__file__).parent
FORMATS = sorted(folder.name for folder in RELEASED.glob("format_*"))
RECORDED = RELEASED / FORMATS[-1]  # The latest release has a model for every case.

# Sums taken in another order, or by another machine's libm, differ in their last digits.
ROUNDING = {"rel": 1e-9, "abs": 1e-12}


def recording(name):
    return json.loads((RELEASED / f"{name}.json").read_text(encoding="utf-8"))


def assert_matches(actual, recorded, where="result"):
    """Compare nested dicts and lists with a recording, allowing floats to differ by rounding."""
    if isinstance(recorded, dict):
        for key, item in recorded.items():
            assert_matches(actual[key], item, f"{where}[{key!r}]")
    elif isinstance(recorded, list):
        assert len(actual) == len(recorded), where
        for index, (ours, theirs) in enumerate(zip(actual, recorded, strict=True)):
            assert_matches(ours, theirs, f"{where}[{index}]")
    elif isinstance(recorded, float):
        assert actual == pytest.approx(recorded, nan_ok=True, **ROUNDING), where
    else:
        assert (type(actual), actual) == (type(recorded), recorded), where
