"""With no flags, `evaluate`, the audit and `suspects` go by the groups that tuning finds."""

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, evaluate, suspects
from tallybayes.optimality import audit

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


def orders(signal, n=150, each=6):
    """Customers whose details and label repeat in every order. Only `score` says anything."""
    random = np.random.default_rng(0)
    y = np.arange(n) % 2
    details = {name: random.normal(size=n) for name in ("age", "income", "debt")}
    X = pd.DataFrame(details | {"score": random.normal(signal * y)}).loc[np.repeat(range(n), each)]
    return X.assign(amount=random.normal(size=n * each)).reset_index(drop=True), np.repeat(y, each)


def payments():
    random = np.random.default_rng(0)
    payee = random.integers(120, size=1200)
    X = pd.DataFrame({"payee": [f"shop{i}" for i in payee], "price": random.random(120)[payee]})
    return X, random.integers(6, size=120)[payee]


def test_the_headline_is_for_new_customers():
    result = evaluate(NaiveBayesCV(), *orders(signal=0), folds=3)
    assert (result.split, result.grouped_by[:2]) == ("groups", ["age", "income"])
    assert result.accuracy < 0.65 < 0.95 < result.familiar.accuracy
    assert "These scores are for new groups" in " ".join(str(result).split())


def test_known_payees_are_scored_as_rows_seen_before():
    result = evaluate(NaiveBayesCV(), *payments(), folds=3)
    assert result.accuracy < 0.35 < 0.95 < result.familiar.accuracy


@pytest.mark.parametrize("named", [False, True])
def test_the_audit_finds_nothing_in_customers_that_only_repeat(named):
    result = audit(*orders(signal=0), groups=np.arange(900) // 6 if named else None)
    assert (result.n_rows, result.beats_baseline) == (150, False)
    assert "left out 750 rows" in result.caveats[0]


def test_a_customers_rows_do_not_vouch_for_each_other():
    X, y = orders(signal=6)
    y[:6] = 1
    assert sorted(suspects(NaiveBayesCV().fit(X, y), X, y, limit=6).rows) == list(range(6))


@pytest.mark.parametrize("estimator", [NaiveBayes, NaiveBayesCV])
def test_a_row_that_its_own_payee_contradicts_is_suspect(estimator):
    X, y = payments()
    y[:3] = (y[:3] + 1) % 6
    assert sorted(suspects(estimator().fit(X, y), X, y, limit=3).rows) == [0, 1, 2]
