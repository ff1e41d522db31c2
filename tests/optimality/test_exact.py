"""Audits of concepts and distributions that are known in full."""

import itertools
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallybayes.errors import InputError
from tallybayes.optimality import audit_concept, audit_distribution


def at_least(m):
    return lambda bits: sum(bits) >= m


@pytest.mark.parametrize("n", range(1, 11))
@pytest.mark.parametrize("concept", [all, any, lambda bits: bits[0] and not any(bits[1:3])])
def test_conjunctions_and_disjunctions_are_learnt(concept, n):
    result = audit_concept(concept, n)
    assert (result.verdict, result.wrong, result.tied) == ("optimal", 0, 0)
    assert (result.n_examples, result.bayes_error, result.excess_error) == (2**n, 0, 0)


def test_m_of_n_is_right_up_to_five():
    assert not any(audit_concept(at_least(m), n).wrong for n in range(1, 6) for m in range(n + 2))


@pytest.mark.parametrize(("m", "n", "wrong"), [(2, 6, 6), (3, 7, 21)])
def test_m_of_n_fails_just_below_its_threshold(m, n, wrong):
    result = audit_concept(at_least(m), n)
    assert (result.verdict, result.wrong) == ("not optimal", wrong)
    assert result.excess_error == wrong / 2**n
    assert len({each.example for each in result.counterexamples}) == wrong
    for each in result.counterexamples:
        assert (sum(each.example), each.predicted, each.best) == (m - 1, True, False)
    assert f"{wrong} wrong and 0 tied, of {2**n} examples" in str(result)


@pytest.mark.parametrize("n", [2, 3, 17])
def test_parity_is_tied_everywhere(n):
    result = audit_concept(lambda bits: sum(bits) % 2, n)
    assert (result.verdict, result.wrong, result.tied) == ("tied", 0, 2**n)
    assert (result.excess_error, result.counterexamples) == (0.5, [])


def test_a_million_examples():
    n, m = 20, 7

    def score(ones, levels):
        size = sum(math.comb(n, k) for k in levels)
        on = Fraction(sum(k * math.comb(n, k) for k in levels), n * size)
        return size * on**ones * (1 - on) ** (n - ones)

    says = [score(k, range(m, n + 1)) > score(k, range(m)) for k in range(n + 1)]
    wrong = sum(math.comb(n, k) for k in range(n + 1) if says[k] != (k >= m))
    result = audit_concept(at_least(m), n)
    assert result.wrong == wrong > 100 == len(result.counterexamples)


def test_too_many_attributes_are_refused_before_any_work():
    with pytest.raises(InputError, match=r"limit.*2\^22.*optimality\.audit"):
        audit_concept(pytest.fail, 23)
    with pytest.raises(InputError, match=r"limit.*optimality\.audit"):
        audit_distribution(np.broadcast_to(1, (2,) * 30))


def test_a_concept_must_be_boolean():
    with pytest.raises(InputError, match=r"gives 2 for \(1, 1\)"):
        audit_concept(sum, 2)


def reference(joint):
    """The audit as the definitions read, in fractions."""
    joint = {key: Fraction(n, sum(joint.values())) for key, n in joint.items() if n}
    classes, wrong, tied, bayes, excess = {key[-1] for key in joint}, 0, 0, 0, 0

    def chance(c, j=-1, value=None):
        return sum(p for key, p in joint.items() if key[-1] == c and (j < 0 or key[j] == value))

    for example in {key[:-1] for key in joint}:
        true = {c: joint.get((*example, c), 0) for c in classes}
        scores = {
            c: chance(c) * math.prod(chance(c, j, v) / chance(c) for j, v in enumerate(example))
            for c in classes
        }
        picked = [true[c] for c in classes if scores[c] == max(scores.values())]
        best = max(true.values())
        wrong += best not in picked
        tied += best in picked and len(picked) > 1
        bayes += sum(true.values()) - best
        excess += best - sum(picked) / len(picked)
    return wrong, tied, pytest.approx(float(bayes)), pytest.approx(float(excess))


keys = st.tuples(st.sampled_from(["a", "b", None]), st.booleans(), st.integers(0, 2))
joints = st.dictionaries(st.tuples(keys, st.sampled_from("xyz")), st.integers(0, 3), min_size=1)


@given(joints.filter(lambda joint: any(joint.values())))
def test_any_distribution_agrees_with_the_definitions(nested):
    joint = {(*example, label): n for (example, label), n in nested.items()}
    shares = {key: n / sum(joint.values()) for key, n in joint.items()}
    huge = {key: n * 10**400 for key, n in joint.items()}
    expected = reference(joint)
    for result in map(audit_distribution, (nested, joint, shares, huge)):
        assert (result.wrong, result.tied, result.bayes_error, result.excess_error) == expected


def test_an_array_has_the_class_on_its_last_axis():
    table = np.random.default_rng(0).integers(0, 9, (3, 4, 2, 3))
    result = audit_distribution(table)
    expected = reference({key: int(n) for key, n in np.ndenumerate(table)})
    assert (result.wrong, result.tied, result.bayes_error, result.excess_error) == expected
    costs = [each.excess_error for each in result.counterexamples]
    assert len(costs) == result.wrong > 1
    assert costs == sorted(costs, reverse=True)


@pytest.mark.parametrize(("relevant", "excess"), [(3, 0), (4, 0.05)])
def test_noise_can_break_a_conjunction(relevant, excess):
    joint = {
        (*bits, label): (0.9 if label == all(bits[:relevant]) else 0.1) / 32
        for bits in itertools.product((0, 1), repeat=5)
        for label in (False, True)
    }
    result = audit_distribution(joint)
    assert (result.bayes_error, result.excess_error) == pytest.approx((0.1, excess))


def test_ties_are_decided_exactly():
    def tied(a, b):
        return audit_distribution({("v", "a"): a, ("v", "b"): b}).tied

    assert tied(0.1 + 0.2, 0.3) == tied(Decimal("0.25"), Fraction(1, 4)) == 1
    assert tied(10**30, 10**30 + 1) == 0


@pytest.mark.parametrize(
    ("joint", "message"),
    [
        ({}, "is empty"),
        ({"a": 1}, "has the key 'a'"),
        ({(0, "a"): 1, (0, 0, "b"): 1}, "different lengths"),
        ({(0, "a"): -1}, "holds -1"),
        ({(0, "a"): math.nan}, "holds nan"),
        ({(0, "a"): math.inf}, "holds inf"),
        ({(0, "a"): Decimal("nan")}, "holds NaN"),
        ({(0, "a"): "half"}, "holds 'half'"),
        ({(0, "a"): 0}, "Every probability is 0"),
        ([0.5, 0.5], "shape"),
    ],
)
def test_invalid_distributions_are_refused(joint, message):
    with pytest.raises(InputError, match=message):
        audit_distribution(joint)
