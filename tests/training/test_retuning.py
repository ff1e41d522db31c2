"""Retuning on the latest rows, and the note that asks for it."""

import copy
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from tallybayes import NaiveBayes, NaiveBayesCV, TallybayesWarning, evaluate, load, merge
from tallybayes.data.examples import FrameExamples
from tallybayes.notes import Notes
from tallybayes.training.held_out import left_out_scores
from tests.released.models import MODELS, TRAINING
from tests.released.recordings import RECORDED
from tests.support import run, shared_data
from tests.training.tables import mixed

OUTGROWN = "as when it was tuned.*retune"


@pytest.fixture(scope="module")
def grown():
    """A model that was tuned on 30 rows and has learnt 2,000, with those rows."""
    X, y = mixed(2000)
    model = NaiveBayesCV().fit(X[:30], y[:30])
    with pytest.warns(TallybayesWarning, match=OUTGROWN):
        model.partial_fit(X[30:], y[30:])
    return model, X, y


def test_retuning_on_the_latest_batch_is_as_good_as_tuning_on_all(grown):
    model, X, y = copy.deepcopy(grown)
    test, tally = mixed(3000, seed=1), grown[0]._model.tally
    afresh = NaiveBayesCV(pairs=list(model.best_params_["pairs"] or [])).fit(X, y)
    before, best = (evaluate(each, *test).log_loss for each in (model, afresh))
    model.retune(X[-800:], y[-800:])
    assert evaluate(model, *test).log_loss < 1.1 * best < before
    assert model._model.tally == tally
    again = NaiveBayes(**model.best_params_).fit(X, y)
    assert again.predict_proba(X) == pytest.approx(model.predict_proba(X))
    with warnings.catch_warnings(action="error"):
        model.partial_fit(X[:100], y[:100])


def test_a_failed_call_leaves_the_model_as_it_was(grown):
    model, X, y = grown
    before = model.best_params_, model.predict_proba(X).tolist(), dict(model._model.tuning)
    for rows, labels, problem in [
        (X[:100].assign(colour="mauve"), y[:100], "has not learnt them"),
        (X[y != "mid"], y[y != "mid"], "none has the class 'mid'"),
        (X[:15], y[:15], "too few"),
        (X[:100].drop(columns="age"), y[:100], "no column 'age'"),
    ]:
        with pytest.raises(ValueError, match=problem):
            model.retune(rows, labels)
    assert before == (model.best_params_, model.predict_proba(X).tolist(), model._model.tuning)


@pytest.mark.parametrize("estimator", [NaiveBayes, NaiveBayesCV])
def test_given_settings_stay(estimator):
    X, y = mixed(300)
    model = estimator(m=7, priors="uniform").fit(X, y).retune(X, y)
    settings = model._model.settings
    assert (settings.m, settings.priors) == (7, "uniform")
    assert set(settings.column_weights.values()) != {1}


def test_a_retuned_model_still_merges_with_its_shards():
    """Its pair and its view are of no use for these labels, but they are still counted."""
    X, y = mixed(400)
    X["day"] = pd.date_range("2024-01-01", periods=400)
    first = NaiveBayesCV().fit(X, np.where(X["day"].dt.day_of_week > 4, "top", y))
    assert first._model.settings.views
    assert first.best_params_["pairs"]
    shuffled = np.roll(y, 1)
    model, shard = (NaiveBayes(**first.best_params_).fit(X, shuffled) for _ in range(2))
    with pytest.warns(TallybayesWarning, match="scoring settings"):
        assert merge(model.retune(X, shuffled), shard).class_count_.sum() == 800


def test_the_commands(tmp_path):
    X, y = mixed(600)
    path, few, more = tmp_path / "m.tally", tmp_path / "few.csv", tmp_path / "more.csv"
    X.assign(y=y)[:40].to_csv(few, index=False)
    X.assign(y=y)[40:].to_csv(more, index=False)
    NaiveBayesCV().fit(pd.read_csv(few), "y").save(path)
    expected = load(path)
    assert "--retune" in run("learn", path, more).stderr

    expected.save(path)
    printed = run("learn", path, "-", "--retune", input=more.read_text("utf-8")).stderr
    assert "retuned" in printed
    assert "--retune" not in printed
    with warnings.catch_warnings(action="ignore"):
        expected.partial_fit(X[40:], y[40:]).retune(X[40:], y[40:])
    assert load(path).predict_proba(X) == pytest.approx(expected.predict_proba(X), abs=1e-3)


def test_retuning_mends_the_calibration_of_a_model_tuned_on_two_texts_a_class():
    rows = pd.read_json(shared_data("short-text/banking77.jsonl.xz"), lines=True)
    rows = rows[["text", "label"]].sample(7000, random_state=0)
    train, test = rows[:5000], rows[5000:]
    few = train.groupby("label").head(2)
    model = NaiveBayesCV().fit(few, "label")
    with pytest.warns(TallybayesWarning, match=OUTGROWN):
        model.partial_fit(train.drop(few.index), "label")
    assert evaluate(model.retune(train[-2000:], "label"), test, "label").calibration_error < 0.05


def test_left_out_scores_are_those_of_a_model_without_the_row():
    X, y = mixed(60)
    X = X[["colour", "left", "right", "note"]]
    priors = {"low": 0.5, "mid": 0.3, "top": 0.2}
    estimator = NaiveBayes(
        m=2, priors=priors, column_weights={"note": 0.5}, pairs=[("left", "right")]
    )
    model = estimator.fit(X, y)._model
    (batch,) = FrameExamples(X, y, None, Notes()).batches(model.layout, model.settings.scored)
    scores = softmax(left_out_scores(model, batch), axis=1)
    for row in range(5):
        without = copy.deepcopy(estimator).unlearn(X[row : row + 1], y[row : row + 1])
        assert scores[row] == pytest.approx(without.predict_proba(X[row : row + 1])[0], abs=1e-5)


@pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")
@pytest.mark.parametrize("name", MODELS)
def test_any_released_model_can_be_retuned_and_saved(name, tmp_path):
    path, case = RECORDED / "models" / f"{name}.tally", MODELS[name]
    model = load(path).retune(*case.rows(TRAINING))
    model.save(tmp_path / "retuned.tally")
    again = load(tmp_path / "retuned.tally")
    assert again._model.tally == load(path)._model.tally
    refitted = NaiveBayes(**again.best_params_).fit(*case.rows(TRAINING))
    rows = case.test_rows()
    assert refitted.predict_proba(rows) == pytest.approx(model.predict_proba(rows))


@pytest.mark.parametrize("estimator", [NaiveBayes, NaiveBayesCV])
def test_a_column_that_is_ignored_before_retuning_has_no_say(estimator, tmp_path):
    X, y = mixed(400)
    model = estimator(pairs=[("colour", "size"), ("left", "right")]).fit(X, y)
    other = X.assign(colour=X["colour"].to_numpy()[::-1])
    before = model.predict_proba(X)
    assert not np.allclose(before, model.predict_proba(other))
    model.set_params(kinds={"colour": "ignore"})
    with pytest.raises(ValueError, match="has not learnt"):
        model.retune(*mixed(400, 1))
    assert np.array_equal(model.predict_proba(X), before)

    model.retune(X, y).save(tmp_path / "m.tally")
    for each in model, load(tmp_path / "m.tally").retune(X, y):
        assert np.array_equal(
            each.predict_proba(other), each.predict_proba(X.drop(columns="colour"))
        )
        assert [pair.column for pair in each.tables().pairs] == [("left", "right")]
    with pytest.raises(ValueError, match="learnt as numeric, so retuning cannot make it gaussian"):
        model.set_params(kinds={"age": "gaussian"}).retune(X, y)


def test_after_decay_the_error_names_it_and_its_advice_works():
    X, y = mixed(200)
    model = NaiveBayesCV().fit(X, y).decay(0.5)
    with pytest.raises(ValueError, match="faded since by decay"):
        model.retune(X, y)
    assert model.retune(X, y, 0.5).class_count_.sum() == 100


def test_retuning_on_far_fewer_rows_than_before_gets_a_note():
    X, y = mixed(1200, 0)
    model = NaiveBayesCV().fit(X, y)
    with pytest.warns(TallybayesWarning, match="retuned on 400 rows, but was last tuned on 1,200"):
        model.retune(X[:400], y[:400])
