"""Models that a release saved or pickled do what they did, and so do plain ones made today."""

import datetime as dt
import pickle

import numpy as np
import pytest
from sklearn.base import clone

from tallybayes import NaiveBayes, NaiveBayesCV, load, merge
from tests.released import models
from tests.released.models import CASES, PLAIN, PRODUCT, TRAINING, TUNED
from tests.released.recordings import FORMATS, RELEASED, assert_matches, recording

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")

EXPECTED = {format: recording(f"{format}/models") for format in FORMATS}


def each_recorded(names):
    found = [(f, name) for f in FORMATS for name in names if f"{name} predictions" in EXPECTED[f]]
    return pytest.mark.parametrize(("format", "name"), found)


def saved(format, name):
    return load(RELEASED / format / "models" / f"{name}.tally")


def pickled(format, name):
    return pickle.loads((RELEASED / format / "models" / f"{name}.pickle").read_bytes())


def assert_predicts_as_recorded(model, format, name):
    assert_matches(models.predictions(model, CASES[name]), EXPECTED[format][f"{name} predictions"])


@pytest.mark.parametrize("opened", [saved, pickled])
@each_recorded(CASES)
class TestReleasedModel:
    def test_predicts_what_it_did(self, format, name, opened):
        model = opened(format, name)
        assert type(model) is (NaiveBayesCV if name in TUNED else NaiveBayes)
        assert_predicts_as_recorded(model, format, name)

    def test_explains_the_same_scores(self, format, name, opened):
        parts = opened(format, name).contributions(CASES[name].test_rows())
        expected = EXPECTED[format][f"{name} predictions"]["predict_joint_log_proba"]
        assert_matches(parts.baseline + parts.values.sum(axis=1), expected)

    def test_merges_unlearns_and_learns(self, format, name, opened):
        found = models.updates(opened(format, name), CASES[name])
        assert_matches(found, EXPECTED[format][f"{name} updates"])

    def test_can_be_cloned_saved_and_pickled_again(self, format, name, opened, tmp_path):
        model = opened(format, name)
        assert clone(model).get_params() == model.get_params()
        model.save(tmp_path / "again.tally")
        assert_predicts_as_recorded(load(tmp_path / "again.tally"), format, name)
        assert_predicts_as_recorded(pickle.loads(pickle.dumps(model)), format, name)


# Guessing the classes of unlabelled rows may improve.
@each_recorded([name for name, case in CASES.items() if not case.unlabelled])
def test_the_same_settings_and_rows_give_a_model_that_merges_with_the_released_one(format, name):
    case, old = CASES[name], saved(format, name)
    model = case.fit(NaiveBayes(**old.best_params_) if name in TUNED else None)
    assert_predicts_as_recorded(model, format, name)
    merged = merge(old, model).predict_proba(case.test_rows())
    assert_matches(merged, EXPECTED[format][f"{name} updates"]["merged"])


@each_recorded(PLAIN)
def test_an_unfitted_plain_pickle_keeps_its_parameters(format, name):
    assert pickled(format, "unfitted")[name].get_params() == PLAIN[name].estimator.get_params()


@each_recorded(["pairs", "text-token-weights", "weekday", "tuned-mixed", "tuned-views"])
def test_an_unfitted_pickle_learns_as_a_new_estimator_does(format, name):
    # Tuning may improve, so this is not compared with the recording.
    case = CASES[name]
    old, new = case.fit(pickled(format, "unfitted")[name]), case.fit()
    assert np.array_equal(old.predict_proba(case.test_rows()), new.predict_proba(case.test_rows()))


@pytest.mark.parametrize("format", FORMATS)
def test_a_pickled_product_predicts_what_it_did(format):
    found = pickled(format, "product").predict_proba(PRODUCT.test_rows())
    assert_matches(found, EXPECTED[format]["product"])


@pytest.mark.parametrize("format", FORMATS)
def test_an_unfitted_product_learns_the_same_numbers(format):
    product = pickled(format, "unfitted")["product"].fit(*PRODUCT.rows(TRAINING))
    assert_matches(product.predict_proba(PRODUCT.test_rows()), EXPECTED[format]["product"])


@pytest.mark.parametrize("opened", [saved, pickled])
@each_recorded(["tuned-table"])
def test_a_released_tuned_model_takes_a_later_date_as_unseen(format, name, opened):
    model = opened(format, name)
    days = dt.date(1900, 1, 1), dt.date(2100, 1, 1)
    earlier, later = (model.contributions([{"joined": day}])["joined"] for day in days)
    assert np.ptp(earlier) > 0
    assert not later.any()
