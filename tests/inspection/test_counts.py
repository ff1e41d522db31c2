"""The figures of a tuned model's tables and explanations, against counts made by pandas."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


@pytest.fixture(scope="module")
def tuned():
    random = np.random.default_rng(0)
    yes = random.random(1500) < 0.3
    X = pd.DataFrame(
        {
            "shop": [f"s{i}" for i in random.geometric(np.where(yes, 0.1, 0.2))],
            "debt": np.round(random.exponential(1 + yes), 2) * (random.random(1500) < 0.7),
            "note": np.where(random.random(1500) < 0.2 + 0.5 * yes, "paid late", "paid in time"),
        }
    )
    X.loc[::10, "debt"] = np.nan
    y = np.where(yes, "yes", "no")
    kinds = {"note": "text", "shop": "categorical"}
    model = NaiveBayesCV(p="classes", kinds=kinds, pairs=[("shop", "debt")], missing="ignore")
    return model.fit(X, y), X, y


@pytest.mark.parametrize("column", ["shop", "debt"])
def test_a_tuned_tables_probabilities_are_the_shares_of_its_counts(tuned, column):
    model, X, y = tuned
    table = model.tables()[column]
    counts, shares = pd.DataFrame(table.counts).T, pd.DataFrame(table.probabilities).T
    assert counts.sum().to_dict() == X[column].groupby(y).count().to_dict()
    assert np.allclose(shares, counts / counts.sum())
    printed = np.array([row[1:5] for row in table.cells()[1:]])
    printed = np.char.replace(printed, ",", "").astype(float)
    assert np.allclose(printed[:, 2:], printed[:, :2] / printed[:, :2].sum(axis=0), atol=1e-4)


def test_a_tables_factors_are_those_of_the_score(tuned):
    model, *_ = tuned
    factors = model.tables()["shop"].factors["s1"]
    term = model.explain({"shop": "s1"}).terms[0]
    assert factors["yes"] / factors["no"] == pytest.approx(term.factors["yes"] / term.factors["no"])


def test_explain_gives_the_counts_behind_a_tuned_models_factors(tuned):
    model, X, y = tuned
    explanation = model.explain({"shop": "s2", "debt": 0, "note": "late"})
    terms = {term.column: term for term in explanation.terms}
    for column, rows in ("shop", X["shop"] == "s2"), ("debt", X["debt"] == 0):
        assert terms[column].counts == rows.groupby(y).sum().to_dict()
        assert terms[column].totals == X[column].groupby(y).count().to_dict()
    assert terms["note"].counts == model.tables()["note"].counts["late"]
    shop = terms["shop"]
    assert f"{shop.counts['yes']:.0f} of {shop.totals['yes']:.0f}" in str(explanation)


def test_a_float32_is_written_as_it_was_typed():
    X = pa.table({"unemp": pa.array([4.3, 4.3, 9.1, 9.1], pa.float32())})
    model = NaiveBayes(kinds="gaussian").fit(X, list("aabb"))
    assert model.predict_table(X, reasons=1)["reason_1"][0].as_py().startswith("unemp = 4.3 (")
    assert model.explain(X.slice(0, 1)).terms[0].value == "4.3"
