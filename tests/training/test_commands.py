"""Tuning and evaluation from the command line."""

import json

import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, Numeric, Text, evaluate, load
from tests.support import WEATHER, run
from tests.training.tables import mixed

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds train.csv, test.csv, and the model that train makes by default."""
    folder = tmp_path_factory.mktemp("tuning")
    for seed, name in enumerate(["train.csv", "test.csv"]):
        X, y = mixed(500, seed)
        X.assign(y=y).to_csv(folder / name, index=False)
    run("train", "train.csv", "--target", "y", "-o", "m.tally", cwd=folder)
    return folder


def test_train_tunes_as_the_library_does(folder):
    model = load(folder / "m.tally")
    assert type(model) is NaiveBayesCV
    assert model.best_params_ == NaiveBayesCV().fit(*mixed(500)).best_params_


def test_standard_input_sorted_by_class_gives_the_same_model(folder):
    header, *lines = (folder / "train.csv").read_text("utf-8").splitlines(keepends=True)
    text = header + "".join(sorted(lines, key=lambda line: line[-4:]))
    run("train", "-", "--target", "y", "-o", "piped.tally", input=text, cwd=folder)
    assert load(folder / "piped.tally").best_params_ == load(folder / "m.tally").best_params_


def test_show_gives_everything_that_was_chosen(folder):
    best = load(folder / "m.tally").best_params_
    shown = json.loads(run("show", "m.tally", "--json", cwd=folder).stdout)
    assert shown["settings"] == {name: best[name] for name in ("m", "p", "priors", "missing")}
    assert shown["class_bias"] == best["class_bias"]
    assert {name: c["weight"] for name, c in shown["columns"].items()} == best["column_weights"]
    assert [pair["weight"] for pair in shown["pairs"]] == [pair.weight for pair in best["pairs"]]
    for name in ("age", "note"):
        kind = best["kinds"][name]
        assert type(kind)(**shown["columns"][name]["options"]) == kind
    text = run("show", "m.tally", cwd=folder).stdout
    for expected in ("leaving out 500", "left × right", "bias", "smoothing", "weight"):
        assert expected in text


def test_flags_are_held_fixed_and_the_rest_is_tuned(folder):
    kinds = ["--kind", "note=text(ngrams=2, alpha=0.5)", "--kind", "age=numeric(bins=4)"]
    flags = ["--m", 2, "--missing", "ignore", "--pairs", 0, "--priors", "low=.5,mid=.3,top=.2"]
    run("train", "train.csv", "-t", "y", "-o", "f.tally", *flags, *kinds, cwd=folder)
    expected = NaiveBayesCV(
        m=2,
        missing="ignore",
        pairs=0,
        priors={"low": 0.5, "mid": 0.3, "top": 0.2},
        kinds={"note": Text(ngrams=2, alpha=0.5), "age": Numeric(bins=4)},
    )
    assert load(folder / "f.tally").best_params_ == expected.fit(*mixed(500)).best_params_


def test_two_rows_train_a_modest_model_with_a_note(tmp_path):
    result = run("train", "-", "-t", "y", "-o", tmp_path / "m.tally", input="x,y\nu,a\nv,b\n")
    assert "cautious defaults" in result.stderr
    chance = load(tmp_path / "m.tally").predict_proba_one({"x": "u"})["a"]
    assert chance == pytest.approx((1 + 4 / 2) / (1 + 4))


def same_scores(printed, expected):
    for ours, theirs in ((printed, expected), (printed["baseline"], expected.baseline)):
        for name in ("accuracy", "balanced_accuracy", "log_loss", "auc", "calibration_error"):
            assert ours[name] == pytest.approx(getattr(theirs, name))
        assert ours["confusion_matrix"] == theirs.confusion_matrix


def test_evaluate_tests_a_saved_model(folder):
    result = run("evaluate", "test.csv", "--model", "m.tally", "--json", cwd=folder)
    same_scores(json.loads(result.stdout), evaluate(load(folder / "m.tally"), *mixed(500, 1)))
    seen = run("evaluate", "train.csv", "--model", "m.tally", cwd=folder)
    assert "not held out" in seen.stdout
    assert "majority-class baseline" in seen.stdout


@pytest.mark.parametrize(("flags", "model"), [([], NaiveBayesCV()), (["--plain"], NaiveBayes())])
def test_evaluate_cross_validates_what_train_would_make(folder, flags, model):
    text = (folder / "train.csv").read_text("utf-8")
    result = run("evaluate", "-", "-t", "y", "--folds", 2, "--json", *flags, input=text)
    same_scores(json.loads(result.stdout), evaluate(model, *mixed(500), folds=2))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--target one of"),
        (["--model", "m.tally", "--m", 0], "--m clashes"),
        (["-t", "play", "--plain", "--pairs", 3], "--pairs clashes"),
        (["-t", "play", "--pairs", "some"], "auto or a number"),
        (["-t", "play", "--kind", "temp=text(grams=2)"], "no option 'grams'"),
        (["-t", "play", "--priors", "yes=0.5,no=half"], "CLASS=0.9"),
    ],
)
def test_mistakes_are_named(flags, message):
    assert message in run("evaluate", WEATHER, *flags, status=1).stderr
