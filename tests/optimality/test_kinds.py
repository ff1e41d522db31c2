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


@pytest.mark.parametrize("model", [None, NaiveBayesCV()])
def test_that_column_is_used_where_each_surname_has_several_rows(model):
    X, y = surnames()
    customers = np.repeat(np.arange(len(y)), 5)
    X = X.iloc[customers].assign(amount=np.random.default_rng(0).random(len(customers)))
    result = audit(X, y[customers], model, groups=customers)
    assert result.recommendation == "tuned"
    assert {each.model: each.accuracy for each in result.models}["tuned"] > 0.98
