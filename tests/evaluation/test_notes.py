"""Notes are data until the caller shows them, so evaluating leaves Python's warnings alone."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tallybayes import NaiveBayes, TallybayesWarning, evaluate


def test_evaluations_in_threads_each_give_their_note_and_silence_no_later_one():
    def run(name):
        random = np.random.default_rng(0)
        X = {name: [f"k{i}" for i in range(3000)], "x": random.normal(size=3000)}
        evaluate(NaiveBayes(), X, random.integers(2, size=3000))

    names = [f"code_{i}" for i in range(8)]
    with pytest.warns(TallybayesWarning) as caught:  # noqa: PT031
        before = warnings.filters[:], warnings._showwarnmsg_impl
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(run, names))
        assert (warnings.filters, warnings._showwarnmsg_impl) == before
    assert sorted(str(each.message).split("'")[1] for each in caught) == names
