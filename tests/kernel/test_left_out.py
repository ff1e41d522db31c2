"""The compiled loops of tuning give what their twins give, and refuse indices out of range."""

import numpy as np
import pytest

from tallybayes.kernel import KERNEL, loops, twin
from tallybayes.kinds.estimates import lift
from tests.support import unavailable

DOUBLE, SINGLE = 1e-13, 1e-6  # A few roundings in each precision.
each_seed = pytest.mark.parametrize("seed", range(8))


@pytest.fixture(autouse=True, scope="module")
def _compiled():
    if KERNEL != "compiled":
        unavailable("needs the compiled kernel")


def written_by_both(name, shape, dtype, *arguments):
    """What each kernel's function writes to its first argument."""
    outputs = np.full((2, *shape), np.nan, dtype)
    for kernel, out in zip((loops, twin), outputs, strict=True):
        getattr(kernel, name)(out, *arguments)
    assert not np.isnan(outputs).any()
    return outputs


def some_groups(rng, counts):
    """A group for each count above zero, which leaves out all of it or half."""
    values, classes = np.ascontiguousarray(counts.nonzero(), np.int32)
    return values, classes, counts[values, classes] * rng.choice([0.5, 1], len(values))


@each_seed
def test_sharing(seed):
    positions = np.sort(np.random.default_rng(seed).normal(0, 3**seed / 9, 7 * seed))
    ours, expected = written_by_both("fill_sharing", (len(positions),) * 2, float, positions)
    np.testing.assert_allclose(ours, expected, rtol=DOUBLE)


@each_seed
def test_rows_are_grouped_by_value_and_stratum(seed):
    rng, n = np.random.default_rng(seed), 10 * seed
    values, strata = rng.integers(0, 9, n, np.int32), rng.integers(0, 3, n, np.int32)
    keys, expected = np.unique(3 * values + strata, return_inverse=True)
    for kernel in (loops, twin):
        groups, members = np.empty((2, n), np.int32)
        assert kernel.group_rows(values, 9, strata, 3, groups, members) == len(keys)
        assert groups.tolist() == expected.tolist()
        assert groups[members[: len(keys)]].tolist() == list(range(len(keys)))


@each_seed
def test_left_out_lifts_are_the_lifts_of_the_counts_that_remain(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(0.7, (12, 2 + seed)) * (1.0 if seed % 2 else 0.3)
    groups = some_groups(rng, counts)
    m = rng.choice([0.0, 4.0], len(groups[0]))
    expected = []
    for value, c, amount, its_m in zip(*groups, m, strict=True):
        rest = counts.copy()
        rest[value, c] -= amount
        expected.append(lift(rest[value], rest.sum(axis=0) / rest.sum(), its_m))
    arguments = counts, counts.sum(axis=0), groups, m
    for lifts in written_by_both("left_out_lifts", np.shape(expected), float, *arguments):
        np.testing.assert_allclose(lifts, expected, rtol=DOUBLE)


def some_pair(rng, n_classes):
    table = rng.poisson(1, (4, 5, n_classes)).astype(float)
    table[..., -1] = 0
    return table.reshape(20, n_classes), table.sum(1), table.sum(0), table.sum((0, 1))


@each_seed
def test_pairs(seed):
    rng = np.random.default_rng(seed)
    counts = some_pair(rng, 2 + seed)
    logs, expected = written_by_both("pair_logs", counts[0].shape, float, counts, 0.5)
    np.testing.assert_allclose(logs, expected, atol=DOUBLE)
    groups = some_groups(rng, counts[0])
    shape = len(groups[0]), 2 + seed
    margins = written_by_both("pair_margins", shape, np.float32, logs, counts, groups, 0.5)
    np.testing.assert_allclose(*margins, atol=SINGLE)


def test_margins_are_gathered_by_row_and_class():
    table = np.float32([[1, 2], [3, 4]])
    arguments = table, np.int32([1, 1, 0]), np.int32([2, 0, 1]), np.int32([1, 0, 1])
    for margins in written_by_both("gather_margins", (3,), np.float32, *arguments):
        assert margins.tolist() == [2, 3, 4]


@pytest.mark.parametrize("outside", [-1, 20])
def test_indices_out_of_range_are_refused(outside):
    good, bad, one = np.int32([0]), np.int32([outside]), np.ones(1)
    pair = some_pair(np.random.default_rng(0), 2)
    table, single = pair[0], np.zeros((1, 2), np.float32)
    calls = [
        (loops.pair_logs, table[1:].copy(), pair, 0.5),
        (loops.fill_sharing, np.zeros((1, 2)), one),
    ]
    for first, second in ((good, bad), (bad, good)):
        calls += [
            (loops.group_rows, first, 20, second, 2, good.copy(), good.copy()),
            (loops.left_out_lifts, np.zeros((1, 2)), table, pair[3], (first, second, one), one),
            (loops.pair_margins, single, table, pair, (first, second, one), 0.5),
        ]
    for function, *arguments in calls:
        with pytest.raises(ValueError, match="wrong type, shape or contents"):
            function(*arguments)
    for indices in (bad, good, good), (good, bad, good), (good, good, bad):
        with pytest.raises(IndexError, match="an index is out of range"):
            loops.gather_margins(np.zeros(1, np.float32), single, *indices)
