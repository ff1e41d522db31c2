"""How often `drift` raises a false alarm, and how often it catches a changed class rate."""

import sys
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.timing import report
from tallybayes import NaiveBayes, TallybayesWarning, drift

_SIZES = 100, 1000, 10_000, 100_000
_CASES = 100
_GROUP = 5
_KINDS = {"flag": "categorical", "score": "numeric", "plan": "categorical", "shop": "categorical"}


@dataclass(frozen=True)
class Setting:
    """`rate` is that of the rarer class, and `shops` the number of values in one column."""

    rate: float = 0.3
    shops: int = 10
    weights: str | None = None
    copies: int = 1


SETTINGS = {
    "plain": Setting(),
    "a class of 1%": Setting(rate=0.01),
    "1,000 values": Setting(shops=1000),
    "class weights": Setting(rate=0.05, weights="class"),
    "survey weights": Setting(weights="survey"),
    "groups": Setting(copies=_GROUP),
}


def rows(random, n, setting, factor=1.0):
    """Three in four cases come from a flag, on which `factor` acts to multiply the class's rate."""
    rate, n = setting.rate, n // setting.copies
    others = rate / 4
    flag = random.random(n) < (factor * rate - others) / (0.8 - others)
    score = random.normal(size=n)
    X = pd.DataFrame(
        {
            "flag": flag,
            "score": score,
            "plan": random.choice(3, n, p=[0.7, 0.29, 0.01]),
            "shop": random.integers(setting.shops, size=n),
        }
    )
    y = random.random(n) < np.where(flag, 0.8, others * (1 + np.tanh(score)))
    copies = np.repeat(np.arange(n), setting.copies)
    return X.iloc[copies], y[copies]


def weights_of(random, X, y, setting):
    if setting.weights == "class":
        return len(y) / 2 / np.bincount(y)[y.astype(int)]
    if setting.weights == "survey":
        return 1000 * random.lognormal(size=len(y)) * np.where(X["plan"] == 1, 3, 1)
    return None


def alarms(setting, n, runs, factor=1.0, seed=0):
    """The share of runs with drift, each between `n` training rows and as many new ones."""
    random, raised = np.random.default_rng(seed), 0
    for _ in range(runs):
        X, y = rows(random, n, setting)
        with warnings.catch_warnings(action="ignore", category=TallybayesWarning):
            model = NaiveBayes(kinds=_KINDS).fit(X, y, weights_of(random, X, y, setting))
        raised += bool(drift(model, rows(random, n, setting, factor)[0]).drifted)
    return raised / runs


def alarms_by_weak_columns(runs, factor, training_rows):
    """As `alarms`, where only six correlated numbers show the class, with an AUC of 0.9."""
    random, raised = np.random.default_rng(0), 0

    def draw(n, rate):
        y = random.random(n) < rate
        return random.normal(size=(n, 6)) + random.normal(0, 0.5, (n, 1)) + 1.17 * y[:, None], y

    for _ in range(runs):
        model = NaiveBayes().fit(*draw(training_rows, 0.05))
        raised += bool(drift(model, draw(round(_CASES / 0.05), 0.05 * factor)[0]).drifted)
    return raised / runs


def with_expected_cases(setting):
    """The rows in which a hundred independent cases are expected."""
    return round(_CASES / setting.rate) * setting.copies


def main(runs=200):
    for name, setting in SETTINGS.items():
        for n in _SIZES:
            share = alarms(setting, n, runs if n < max(_SIZES) else runs // 4)
            report(f"false alarms, {name}, {n:,} rows", 100 * share, unit="%")
        for change, factor in ("doubled", 2), ("halved", 0.5):
            share = alarms(setting, with_expected_cases(setting), runs, factor)
            report(f"caught, {name}, rate {change}", 100 * share, unit="%")
    for n in 2000, 20_000:
        for change, factor in ("unchanged", 1), ("doubled", 2), ("halved", 0.5):
            share = alarms_by_weak_columns(runs, factor, n)
            report(f"weak columns, {n:,} rows learnt, rate {change}", 100 * share, unit="%")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
