"""How often the audit's 95% interval holds the true excess error, on known distributions.

The truth is the mean excess of the audit's five fold models, worked out from the distribution.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from benchmarks.timing import report
from tallybayes.data.examples import FrameExamples
from tallybayes.formulas import map_class
from tallybayes.model import Model
from tallybayes.model.remarks import Remarks
from tallybayes.notes import Notes
from tallybayes.optimality import challengers, excess_error
from tallybayes.optimality.cross_validation import Split, predictor_of, recounted
from tallybayes.optimality.rows import AuditRows
from tallybayes.training import PlainParameters

# A trial with a forest takes over ten times as long as one with a lookup table.
_TRIALS, _SLOW_SHARE = 100, 10


@dataclass(frozen=True)
class Distribution:
    """Example i is the row points[i], and joint[i, c] is its probability together with class c."""

    points: np.ndarray
    joint: np.ndarray

    def draw(self, n_rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        drawn = random.choice(self.joint.size, n_rows, p=self.joint.ravel())
        examples, labels = np.divmod(drawn, self.joint.shape[1])
        return self.points[examples], labels

    def excess(self, model: Model) -> float:
        predicted = np.array(model.classes)[map_class(model.score(self.points, Remarks()))]
        chosen = self.joint[np.arange(len(self.joint)), predicted]
        return float((self.joint.max(axis=1) - chosen).sum())


class Trial(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    challenger: str
    interval: tuple[float, float]
    truth: float


def _bits(n: int) -> np.ndarray:
    return np.array(list(itertools.product((0, 1), repeat=n)))


def _two_classes(points: np.ndarray, p: np.ndarray) -> Distribution:
    return Distribution(points, np.column_stack([1 - p, p]) / len(points))


def concept(f: Callable[[np.ndarray], object], n_bits: int, flipped: float = 0.1) -> Distribution:
    """Fair bits, labelled by `f`, with a share of the labels flipped."""
    points = _bits(n_bits)
    return _two_classes(points, np.array([1 - flipped if f(x) else flipped for x in points]))


def copies(copied: float, other: float) -> Distribution:
    """Balanced classes; three copies of a column that is right so often, and one other column."""
    points = _bits(2)
    agrees = points[:, :, None] == np.arange(2)
    accuracies = np.array([[copied], [other]])
    joint = np.where(agrees, accuracies, 1 - accuracies).prod(axis=1) / 2
    return Distribution(points[:, [0, 0, 0, 1]], joint)


def random_table(n_bits: int, n_classes: int, concentration: float) -> Distribution:
    """A joint table drawn from a Dirichlet distribution: the more concentrated, the flatter."""
    cells = np.random.default_rng(0).dirichlet(np.full(n_classes << n_bits, concentration))
    return Distribution(_bits(n_bits), cells.reshape(-1, n_classes))


def numbers(log_odds: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Distribution:
    """Two numeric columns, on so many points that few rows repeat."""
    points = np.random.default_rng(0).normal(size=(50_000, 2))
    return _two_classes(points, expit(log_odds(*points.T)))


def settings() -> Iterator[tuple[str, Distribution, tuple[int, ...]]]:
    usual = 30, 300, 3000
    yield "AND of 3 of 5", concept(lambda x: x[:3].all(), 5), (30, 1000, 20_000)
    yield "AND of 4 of 5", concept(lambda x: x[:4].all(), 5), (30, 1000, 20_000)
    yield "XOR, 2 irrelevant bits", concept(lambda x: x[0] != x[1], 4), usual
    yield "XOR without noise", concept(lambda x: x[0] != x[1], 2, flipped=0), (100, 1000)
    yield "3 of 7 without noise", concept(lambda x: x.sum() >= 3, 7, flipped=0), (300, 3000)
    yield "parity of 10 bits", concept(lambda x: x.sum() % 2, 10), (300,)
    yield "coin flips", concept(any, 3, flipped=0.5), usual
    yield "copies, 90% and 70%", copies(0.9, 0.7), (100, 3000)
    yield "copies, 80% and 90%", copies(0.8, 0.9), (100, 3000)
    yield "copies, 80% and 81%", copies(0.8, 0.81), (100, 3000)
    yield "random table, 3 classes", random_table(3, 3, 1), usual
    yield "random table, 8 classes", random_table(4, 8, 0.3), (1000,)
    yield "nearly flat table", random_table(4, 2, 50), (300, 3000)
    yield "two numbers, added", numbers(lambda a, b: a + b), (300,)
    yield "two numbers, multiplied", numbers(lambda a, b: 8 * a * b), (300, 5000)


def trial(distribution: Distribution, n_rows: int, seed: int) -> Trial:
    """Take the audit's steps to its interval on a fresh sample, but do not tune for its advice."""
    random = np.random.default_rng([n_rows, seed])
    X, y = distribution.draw(n_rows, random)
    while len(set(y)) < 2:  # One class alone cannot be audited.
        X, y = distribution.draw(n_rows, random)
    random, examples = np.random.default_rng(seed), FrameExamples(X, y, None, Notes())
    rows = AuditRows.read(examples, PlainParameters(), random, Notes())
    split = Split(rows, random)
    models = [recounted(rows, fold.training) for fold in split.folds]
    ours = split.predict(split.folds, [predictor_of(model, rows) for model in models])
    name = challengers.choose(rows)
    theirs = challengers.challenge(name, rows, split, ours, ours, int(random.integers(2**31)))
    right = (each.classes == rows.labels for each in (ours, theirs))
    interval = excess_error.interval(rows.combinations, rows.labels, *right)
    truth = float(np.mean([distribution.excess(model) for model in models]))
    return Trial(X, y, name, interval, truth)


def main(trials: int = _TRIALS) -> None:
    covered = []
    for name, distribution, sizes in settings():
        for n_rows in sizes:
            runs = [trial(distribution, n_rows, 0)]
            quick = runs[0].challenger == "lookup table"
            seeds = range(1, trials if quick else trials // _SLOW_SHARE)
            runs += [trial(distribution, n_rows, seed) for seed in seeds]
            truth = np.array([run.truth for run in runs])
            low, high = np.transpose([run.interval for run in runs])
            covered.append((low <= truth) & (truth <= high))
            detail = (
                f"{len(runs)} trials, {(truth < low).sum()} below and {(truth > high).sum()} "
                f"above; mean truth {truth.mean():.3f} in {low.mean():.3f} to {high.mean():.3f}"
            )
            report(f"{name}, {n_rows:,} rows", 100 * covered[-1].mean(), detail, unit="%")
    every = np.concatenate(covered)
    detail = f"{len(every):,} trials in {len(covered)} settings"
    report("coverage of the audit's interval", 100 * every.mean(), detail, unit="%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=_TRIALS, help="per setting")
    main(parser.parse_args().trials)
