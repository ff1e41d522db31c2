"""Condition 2, its volume, and the count of concepts."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from tallybayes import NaiveBayes
from tallybayes.errors import InputError
from tallybayes.optimality import (
    audit_concept,
    copied_attribute,
    count_optimal_concepts,
    is_optimal,
    optimal_volume,
)
from tallybayes.optimality.theory import random_points


@pytest.mark.parametrize(
    ("p", "r", "s", "holds"),
    [
        (0.6, 0.3, 0.2, True),
        (0.6, 0.2, 0.3, False),
        (0.4, 0.2, 0.3, True),
        (0.4, 0.3, 0.2, False),
        (0.5, 0.9, 0.1, True),
        (0.5, 0.1, 0.9, True),
        (0, 0.5, 0.5, True),
        (1, 0.5, 0.5, True),
        (1, 2.5, 1.5, True),
        (Fraction(1, 2) + Fraction(1, 10**30), 0.1, 0.9, False),
    ],
)
def test_condition_2(p, r, s, holds):
    assert is_optimal(p, r, s) is holds


def test_arrays_broadcast():
    holds = is_optimal(np.array([[0.2], [0.8]]), [0.1, 0.5, 0.9], 0.5)
    assert holds.tolist() == [[True, True, False], [False, True, True]]


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ((1.5, 0, 0), "p holds 1.5"),
        ((0.5, [1, -2], 0), "r holds -2"),
        ((0.5, 0, np.nan), "s holds nan"),
        (("high", 0, 0), "p holds 'high'"),
        ((None, 0, 0), "p holds None"),
        (([0.1, 0.2], [1, 2, 3], 0), "shapes"),
    ],
)
def test_invalid_points_are_refused(point, message):
    with pytest.raises(InputError, match=message):
        is_optimal(*point)


def test_the_volume_is_one_half():
    share, (low, high) = optimal_volume(200_000, 1)
    assert low < 0.5 < high
    assert low < share < high
    assert high - low == pytest.approx(2 * 1.96 * (0.25 / 200_000) ** 0.5, rel=1e-3)


def test_the_volume_is_drawn_from_its_seed():
    assert optimal_volume(5000, 1) == optimal_volume(5000, 1) != optimal_volume(5000, 2)
    assert optimal_volume(1, 0).share in (0, 1)
    with pytest.raises(InputError, match="samples"):
        optimal_volume(0)


def test_random_points_come_from_probability_tables():
    p, r, s = random_points(3, np.random.default_rng(0))
    tables = np.random.default_rng(0).dirichlet(np.ones(16), 3).reshape(3, 2, 2, 2, 2)
    for i, table in enumerate(tables):
        evidence = table[:, 0, 0, 0].sum()
        scores = [t[0].sum() * t[:, 0].sum() * t[:, :, 0].sum() / t.sum() ** 2 for t in table]
        assert [p[i], r[i], s[i]] == pytest.approx(np.array([table.flat[0], *scores]) / evidence)


def test_a_tables_own_p_agrees_more_often_than_half():
    assert is_optimal(*random_points(10_000, np.random.default_rng(0))).mean() > 0.6


@pytest.mark.parametrize(
    ("a", "strictly", "with_ties"), [(1, 4, 4), (2, 14, 16), (3, 104, 160), (4, 922, 1656)]
)
def test_counts_of_concepts(a, strictly, with_ties):
    assert count_optimal_concepts(a) == strictly
    assert count_optimal_concepts(a, ties=True) == with_ties


def test_auditing_each_concept_gives_the_same_counts():
    examples = list(itertools.product((0, 1), repeat=3))
    tables = (dict(zip(examples, t, strict=True)) for t in itertools.product((0, 1), repeat=8))
    verdicts = [audit_concept(table.get, 3).verdict for table in tables]
    assert (verdicts.count("optimal"), verdicts.count("tied")) == (104, 160 - 104)


@pytest.mark.parametrize("a", [0, 2.5, 5])
def test_counting_refuses_what_it_cannot_do(a):
    with pytest.raises(InputError):
        count_optimal_concepts(a)


def test_the_right_class_with_the_wrong_probability():
    expected = 51**115 / (51**115 + 49**115)
    assert round(expected, 2) == 0.99
    assert copied_attribute(0.51, 115) == (0.51, pytest.approx(expected), True)

    X, y = np.repeat([["u"], ["v"], ["u"], ["v"]], 115, axis=1), [1, 1, 0, 0]
    model = NaiveBayes(m=0).fit(X, y, sample_weight=[51, 49, 49, 51])
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(expected)


def test_a_million_copies_do_not_underflow():
    assert copied_attribute(0.49, 10**6) == (0.49, 0, True)
