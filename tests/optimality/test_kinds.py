"""The audit reads each column as the model in question does."""

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayesCV
from tallybayes.optimality import audit

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


def surnames(n=300):
    """No name repeats, and its ending gives the class."""
    random = np.random.default_rng(0)
    syllables = [c + v for c in "bdgklmnrst" for v in "aeiou"]
    y = random.integers(2, size=n)
    names = ["".join(random.choice(syllables, 3)) + ["sson", "ovich"][c] for c in y]
    return pd.DataFrame({"surname": names, "floor": random.integers(3, size=n)}), y


def test_a_tuned_model_is_audited_with_the_column_that_only_tuning_uses():
    assert audit(*surnames(), NaiveBayesCV()).accuracy > 0.98


def test_a_plain_model_is_compared_with_a_tuned_one_that_uses_that_column():
    result = audit(*surnames())
    assert result.accuracy < 0.65
    assert result.recommendation == "tuned"
