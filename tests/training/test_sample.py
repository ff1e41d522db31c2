"""The bounded sample, tuning from partitions, and reading a stream twice."""

import functools
import pickle
import tempfile

import numpy as np
import pytest

from tallybayes import NaiveBayesCV
from tallybayes.data.examples import FrameExamples
from tallybayes.data.replay import rereadable
from tallybayes.notes import Notes
from tallybayes.training import LocalSource, TunedParameters, train
from tallybayes.training.sample import Sample
from tests.training.tables import mixed

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


def sample_of(size, X, y):
    sample, examples = Sample(size, 0), FrameExamples(X, y, None, Notes())
    for batch in examples.batches(examples.layout, list(X)):
        for piece in batch.split(50):
            sample.add(piece)
    return pickle.loads(pickle.dumps(sample))


def merged(first, second):
    first.merge(second)
    return first


def test_samples_of_partitions_tune_as_the_whole_does():
    X, y = mixed(900)
    partitions = np.array_split(np.argsort(y), 4)

    class Partitioned(LocalSource):
        def rereadable(self):
            return Partitioned(rereadable(self._examples))

        def sample(self, plan, size, seed):
            return functools.reduce(merged, (sample_of(size, X.iloc[p], y[p]) for p in partitions))

    source = Partitioned(FrameExamples(X, y, None, Notes()))
    model = train(source, TunedParameters(max_samples=300), Notes())
    assert model.settings.parameters() == NaiveBayesCV(max_samples=300).fit(X, y).best_params_


def test_a_sample_is_bounded_and_keeps_a_rare_class_whole():
    X, y = mixed(3000, shares=(0.7, 0.29, 0.01))
    sample = sample_of(200, X, y)
    assert (len(sample.batch), sample.complete) == (200, False)
    assert set(np.flatnonzero(y == "top")) <= set(sample.batch.numbers)
    assert sample.totals == {label: (y == label).sum() for label in set(y)}


def test_copies_of_a_row_are_pooled():
    X, y = mixed(30)
    rows = np.tile(np.arange(30), 20)
    sample = sample_of(30, X.iloc[rows], y[rows])
    assert sample.complete
    assert sample.batch.weights.tolist() == [20] * 30


def chunks(X, y):
    return (X.assign(y=y)[i : i + 100] for i in range(0, len(y), 100))


def test_a_long_stream_is_spooled_and_leaves_nothing_behind(monkeypatch, tmp_path):
    monkeypatch.setattr("tallybayes.data.replay._IN_MEMORY", 1000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    X, y = mixed(500)
    streamed, whole = NaiveBayesCV().fit(chunks(X, y), "y"), NaiveBayesCV().fit(X, y)
    assert streamed.best_params_["pairs"]
    assert streamed.predict_proba(X) == pytest.approx(whole.predict_proba(X))
    assert not list(tmp_path.iterdir())


def test_a_spool_that_cannot_be_written_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("tallybayes.data.replay._IN_MEMORY", 1000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    X, y = mixed(500)
    with pytest.raises(ValueError, match="TMPDIR"):
        NaiveBayesCV().fit(chunks(X, y), "y")
