"""Real tables on which a tuned model was once confidently wrong."""

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayesCV, TallybayesWarning, evaluate
from tests.support import shared_data


def split(name):
    table = pd.read_csv(shared_data(f"practical/{name}.csv.gz"))
    order = np.random.default_rng(0).permutation(len(table))
    return table.iloc[order[: 2 * len(table) // 3]], table.iloc[order[2 * len(table) // 3 :]]


def test_a_question_that_gives_three_columns_is_not_answered_by_the_others():
    table = pd.concat(split("churn_telco"))
    question = {"contract": "Month-to-month", "tenure": 2, "internet_service": "Fiber optic"}
    alike = table[(table[list(question)] == pd.Series(question)).all(axis=1)]
    assert (alike["churn"] == "Yes").mean() > 0.6
    assert NaiveBayesCV().fit(table, "churn").predict_proba_one(question)["Yes"] > 0.5


def test_new_blanks_in_a_column_that_had_eleven_do_little_harm_and_get_a_note():
    train, test = split("churn_telco")
    model = NaiveBayesCV().fit(train, "churn")
    kept = np.random.default_rng(1).random(len(test)) > 0.3
    blanked = test.assign(total_charges=test["total_charges"].where(kept))
    assert evaluate(model, blanked, "churn").auc > evaluate(model, test, "churn").auc - 0.01
    with pytest.warns(TallybayesWarning, match="blank in 'total_charges'"):
        model.predict(blanked)


@pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")
def test_with_many_copies_the_estimate_and_the_confidence_hold_for_unseen_rows():
    train, test = split("wine_quality")
    seen = set(train.itertuples(index=False))
    unseen = test[[row not in seen for row in test.itertuples(index=False)]]
    model = NaiveBayesCV().fit(train, "quality")
    accuracy = evaluate(model, unseen, "quality").accuracy
    assert model.predict_proba(unseen).max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)
    estimate = evaluate(NaiveBayesCV(), train, "quality", folds=3).accuracy
    assert estimate == pytest.approx(accuracy, abs=0.03)
