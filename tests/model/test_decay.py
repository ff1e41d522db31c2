"""Ageing: decay is a weight on the rows so far, and the commands remember their files."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayes, Text, load
from tallybayes.errors import InputError
from tests.support import WEATHER, run

KINDS = {"colour": "categorical", "size": "numeric", "mass": "gaussian", "note": Text(alpha=0.5)}
OPTIONS = {
    "kinds": KINDS,
    "pairs": [("colour", "shape")],
    "missing": "value",
    "m": 2,
    "p": "pooled",
}


def rows(n_rows, seed):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=n_rows)
    X = pd.DataFrame(
        {
            "colour": random.choice(np.array(["red", "blue", None]), n_rows),
            "shape": np.array([*"abcd"])[y + random.integers(2, size=n_rows)],
            "size": y + random.integers(6, size=n_rows),
            "mass": random.normal(y, 1),
            "note": [f"w{c} w{random.integers(40)}" for c in y],
        }
    )
    return X, y


@pytest.mark.parametrize("factor", [1, 0.5, 0.3])
def test_decay_is_a_weight_on_the_old_rows(factor):
    (X, y), (new_X, new_y) = rows(200, 0), rows(100, 1)
    aged = NaiveBayes(**OPTIONS).fit(X, y)
    aged.predict_proba_one(X.iloc[0].to_dict())  # Fills the caches that decay must clear.
    aged.decay(factor)
    weighted = NaiveBayes(**OPTIONS).fit(X, y, factor)
    row = new_X.iloc[0].to_dict()
    assert aged.predict_proba_one(row) == pytest.approx(weighted.predict_proba_one(row))
    for model in (aged, weighted):
        model.partial_fit(new_X, new_y)
    assert pickle.loads(pickle.dumps(aged)).predict_proba(X) == pytest.approx(
        weighted.predict_proba(X)
    )


def test_old_rows_are_unlearnt_at_their_present_weight():
    (X, y), (new_X, new_y) = rows(200, 0), rows(100, 1)
    model = NaiveBayes(**OPTIONS).fit(X, y).decay(0.3).partial_fit(new_X, new_y)
    with pytest.raises(InputError, match="Cannot unlearn"):
        model.unlearn(X, y)
    alone = NaiveBayes(**OPTIONS).fit(new_X, new_y)
    assert model.unlearn(X, y, 0.3).predict_proba(X) == pytest.approx(alone.predict_proba(X))


def test_faded_words_are_dropped():
    model = NaiveBayes().fit(
        ["cheap rare", "cheap " * 999, "team " * 1000], ["spam", "spam", "ham"]
    )
    model.decay(0.005)
    # Two words are left, each counted 5 times: P(cheap) is 6/7 in spam, and 1/7 in ham.
    assert model.predict_proba_one("cheap rare")["spam"] == pytest.approx(12 / 13)


@pytest.mark.filterwarnings("ignore::tallybayes.UnseenValueWarning")
def test_a_class_that_never_returns_fades_away():
    X, y = rows(60, 0)
    model = NaiveBayes(**OPTIONS).fit(X.assign(colour="green", size=99), y)
    for _ in range(40):
        model.decay(1e-10).partial_fit(X[y < 2], y[y < 2])
    recent = NaiveBayes(**OPTIONS).fit(X[y < 2], y[y < 2])
    assert pickle.loads(pickle.dumps(model)).predict_proba(X) == pytest.approx(
        recent.predict_proba(X), abs=1e-6
    )


def test_forgetting_wins_on_a_drifting_stream():
    random, right = np.random.default_rng(0), {1: [], 0.5: []}
    X = random.normal(size=(21, 300, 2))
    # The boundary between the classes turns by half a circle in all.
    angles = np.linspace(0, np.pi, len(X))
    y = [part @ [np.cos(angle), np.sin(angle)] > 0 for part, angle in zip(X, angles, strict=True)]
    for factor, scores in right.items():
        model = NaiveBayes().fit(X[0], y[0])
        for part, labels in zip(X[1:], y[1:], strict=True):
            scores.append(model.score(part, labels))
            model.decay(factor).partial_fit(part, labels)
    # Never forgetting lags by 45° on average, which costs a quarter of the rows.
    assert np.mean(right[1]) < 0.8 < 0.85 < np.mean(right[0.5])


@pytest.mark.parametrize("factor", [0, -1, 1.5, np.nan, "0.5", None, True, 1e-200])
def test_a_bad_factor_changes_nothing(factor):
    model = NaiveBayes().fit(*rows(30, 0))
    before = pickle.dumps(model)
    with pytest.raises(InputError, match=r"decay factor|leave nothing"):
        model.decay(factor)
    assert pickle.dumps(model) == before


def test_learn_decays_first_and_knows_its_files(tmp_path):
    saved, copy, other = (tmp_path / name for name in ("m.tally", "copy.csv", "other.csv"))
    shutil.copy(WEATHER, copy)
    pd.read_csv(WEATHER)[:4].to_csv(other, index=False)
    run("train", WEATHER, "-t", "play", "--plain", "-o", saved)

    notes = run("learn", saved, other, "--decay", "0.5").stderr
    assert "Learnt 4 rows" in notes
    assert "already" not in notes
    assert load(saved).class_count_.tolist() == [5 / 2 + 2, 9 / 2 + 2]

    run("unlearn", saved, other)
    notes = run("learn", saved, other, copy).stderr
    assert "already learnt" in notes
    assert "Learnt 4 rows" in notes
    assert "other.csv" not in notes
