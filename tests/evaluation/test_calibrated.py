"""`Evaluation.calibrated`, on counts that can be checked by hand."""

import numpy as np
import pytest

from benchmarks.verdicts import WORLDS
from tallybayes import NaiveBayes, evaluate, plot
from tallybayes.optimality import audit

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


def table(counts):
    """Rows, labels and weights, from {value: {label: rows}}."""
    cells = [([value], label, n) for value, row in counts.items() for label, n in row.items()]
    return tuple(map(list, zip(*cells, strict=True)))


def judged(learnt, tested):
    return evaluate(NaiveBayes(m=0).fit(*table(learnt)), *table(tested))


def test_a_rare_event_is_judged_on_its_own_scale():
    result = judged({"u": {"default": 70, "paid": 14_930}}, {"u": {"default": 342, "paid": 14_658}})
    assert result.calibration_error < 0.02
    assert result.calibrated is False
    said = "In 15,000 rows, it expected 70 to be 'default', and 342 were."
    assert result.calibration.grounds == said
    assert f"be trusted? No. {said}" in " ".join(str(result).split())
    ax = plot.reliability(result)
    assert (ax.get_title().strip()[-2:], ax.texts[0].get_text()) == ("No", said)


@pytest.mark.parametrize(
    ("expected", "observed", "rows", "verdict"),
    [
        (100, 115, 5000, True),  # Within chance.
        (100, 50, 5000, False),
        (100, 200, 5000, False),
        (20_000, 21_000, 1_000_000, True),  # Far beyond chance, but a twentieth.
        (5, 9, 100_000, None),  # Many rows, but few cases.
        (5, 40, 100_000, False),
        (10, 10, 20, None),
        (20, 0, 1000, None),  # Two customers of ten rows each would have made it up.
        (100, 0, 1000, False),
    ],
)
def test_a_gap_must_be_real_and_matter(expected, observed, rows, verdict):
    learnt, tested = ({"u": {"a": n, "b": rows - n}} for n in (expected, observed))
    assert judged(learnt, tested).calibrated is verdict


def test_errors_that_cancel_overall_show_in_the_tenths():
    learnt = {"u": {"a": 10, "b": 990}, "v": {"a": 190, "b": 810}}
    result = judged(learnt, {value: {"a": 100, "b": 900} for value in "uv"})
    curve = result.calibration.classes[0]
    assert (result.calibrated, curve.overall.off) == (False, False)
    counts = [(each.expected, each.observed) for each in curve.tenths]
    assert np.allclose(counts, [(10, 100), (190, 100)])


def test_many_classes_that_are_each_too_rare_are_judged_by_their_answers():
    def rows(right):
        return {f"v{c}": {c: right, (c + 1) % 100: 20 - right} for c in range(100)}

    assert judged(rows(18), rows(18)).calibrated is True
    assert "Too rare to judge" in judged(rows(18), rows(18)).calibration.grounds
    assert (
        "expected 200 wrong answers, and gave 400" in judged(rows(18), rows(16)).calibration.grounds
    )


def test_a_few_stray_labels_do_not_condemn_a_model():
    learnt = {"u": {"a": 500, "b": 500}}
    assert judged(learnt, {"u": {"a": 500, "b": 500, "typo": 3}}).calibrated is True
    assert judged(learnt, {"u": {"a": 500, "b": 500, "new": 60}}).calibrated is False


def test_the_audit_agrees_with_evaluate():
    random = np.random.default_rng(0)
    y = random.random(3000) < 0.04
    x = np.where(random.random(3000) < np.where(y, 0.6, 0.1), "high", "low")
    for copies, verdict, word in (1, True, "good"), (3, False, "poor"):
        X = np.column_stack([x] * copies)
        assert evaluate(NaiveBayes(), X, y).calibrated is verdict
        assert audit(X, y).calibration == word


@pytest.mark.parametrize("name", ["ten classes", "survey weights", "groups of five rows"])
def test_simulated_verdicts_are_right_in_both_directions(name):
    world = WORLDS[name]
    # At 5%, more than three false alarms in 20 come once in 60 seeds.
    assert world.false_alarms(200, 20) <= 3 / 20
    assert world.caught(2, 2) == world.caught(0.5, 2) == 1


def test_named_groups_that_go_as_one_are_no_evidence_of_a_gap():
    # Ten sites, each at 2% or 30%. The other sites' rate is far from each one's own.
    random = np.random.default_rng(0)
    site = np.arange(5000) % 10
    y = random.random(5000) < np.where(site % 2, 0.3, 0.02)
    assert evaluate(NaiveBayes(), random.normal(size=(5000, 1)), y, groups=site).calibrated is None
