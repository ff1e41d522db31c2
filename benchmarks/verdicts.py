"""How often `calibrated` and `suspects` raise a false alarm, and how often they catch a fault."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from benchmarks.timing import chosen, report
from tallybayes import NaiveBayes, NaiveBayesCV, TallybayesWarning, evaluate, suspects

_TRIALS = {100: 200, 1000: 100, 10_000: 40, 100_000: 10}
_CATCHING_TRIALS = 40
_SUSPECT_TRIALS = {100: 5, 1000: 1, 10_000: 1, 100_000: 1}
_CASES = 100


@dataclass(frozen=True)
class World:
    """Rows whose class depends on one column of `n_values`. Class 0 is about `share` of them.

    A row comes `repeats` times, with the same label but another `amount`. `weights` are "none",
    "fractional", "survey" or "balanced", which gives class 0 half of all the weight.
    """

    share: float = 0.02
    n_classes: int = 2
    n_values: int = 10
    repeats: int = 1
    weights: str = "none"

    @cached_property
    def chances(self) -> np.ndarray:
        """P(class | value), shaped (n_values, n_classes)."""
        risk = np.random.default_rng(0).normal(0, 0.5, (self.n_values, self.n_classes))
        first = self.share * np.exp(risk[:, :1]) / np.exp(risk[:, 0]).mean()
        return np.hstack([first, (1 - first) * softmax(3 * risk[:, 1:], axis=1)])

    @cached_property
    def class_weights(self) -> np.ndarray:
        first = (1 - self.share) / self.share + 0.01 if self.weights == "balanced" else 1
        return np.append(first, np.ones(self.n_classes - 1))

    @cached_property
    def model(self) -> NaiveBayes:
        """A model that gives the true probabilities. Its other columns say nothing."""
        values, labels, signs = np.indices((self.n_values, self.n_classes, 2)).reshape(3, -1)
        X = {"value": values} | dict.fromkeys(["income", "score", "amount"], 2.0 * signs - 1)
        kinds = dict.fromkeys(X, "gaussian") | {"value": "categorical"}
        weights = 1e6 * (self.chances * self.class_weights)[values, labels]
        return NaiveBayes(m=0, kinds=kinds).fit(X, labels, weights)

    def rows(self, n_rows: int, change: float, random: np.random.Generator) -> tuple[Any, ...]:
        """X, y and the weights, with the rate of class 0 multiplied by `change`."""
        n = n_rows // self.repeats
        values = random.integers(self.n_values, size=n)
        chances = self.chances[values]
        first = change * chances[:, :1]
        chances = np.hstack([first, chances[:, 1:] * (1 - first) / (1 - chances[:, :1])])
        y = (random.random((n, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        X = {"value": values, "income": random.normal(size=n), "score": random.normal(size=n)}
        X = {name: np.repeat(column, self.repeats) for name, column in X.items()}
        X["amount"], y = random.normal(size=n * self.repeats), np.repeat(y, self.repeats)
        return X, y, self.weights_of(y, random)

    def weights_of(self, y: np.ndarray, random: np.random.Generator) -> np.ndarray | None:
        uneven = random.lognormal(0, 0.5, len(y))
        return {
            "none": None,
            "fractional": uneven,
            "survey": np.rint(1000 * uneven),
            "balanced": self.class_weights[y],
        }[self.weights]

    def verdicts(self, n_rows: int, change: float, trials: int) -> list[bool | None]:
        random = np.random.default_rng(n_rows)
        draws = (self.rows(n_rows, change, random) for _ in range(trials))
        return [evaluate(self.model, *rows).calibrated for rows in draws]

    def false_alarms(self, n_rows: int, trials: int) -> float:
        return self.verdicts(n_rows, 1, trials).count(False) / trials

    def caught(self, change: float, trials: int) -> float:
        """With 100 cases expected, each of which may be a group of rows."""
        n_rows = round(_CASES / self.share) * self.repeats
        return self.verdicts(n_rows, change, trials).count(False) / trials

    def labelled(self, n_rows: int, apart: float, random: np.random.Generator) -> tuple[Any, ...]:
        """Rows for `suspects`, whose classes' means are `apart` deviations from each other."""
        X, y, weights = self.rows(n_rows, 1, random)
        noise = np.repeat(
            random.normal(size=(len(y) // self.repeats, self.n_classes)), self.repeats, 0
        )
        measures = noise + apart / np.sqrt(2) * np.eye(self.n_classes)[y]
        return X | {f"x{c}": x for c, x in enumerate(measures.T)}, y, weights

    def wrongly_suspect(self, n_rows: int, trials: int) -> float:
        """The share of right labels that are suspect, where classes overlap at their worst."""
        random, shares = np.random.default_rng(n_rows), []
        for _ in range(trials):
            rows = self.labelled(n_rows, 1.8, random)
            found = suspects(NaiveBayesCV(pairs=0, max_samples=5000).fit(*rows), *rows, limit=1)
            shares.append(found.n_suspect / found.n_rows)
        return float(np.mean(shares))

    def wrong_labels_found(self, change: float, seed: int = 0) -> tuple[float, float]:
        """Mislabel rows of well-parted classes, so as to multiply the rate of class 0.

        Gives the share of them that are suspect, and their share of the head of the ranking.
        """
        random = np.random.default_rng(seed)
        X, y, weights = self.labelled(round(_CASES / self.share) * self.repeats, 6, random)
        labels = y[:: self.repeats].copy()
        n_wrong = round(abs(change - 1) * (labels == 0).sum())
        chosen = random.choice(np.flatnonzero((labels == 0) == (change < 1)), n_wrong, False)
        labels[chosen] = 1 if change < 1 else 0
        given = np.repeat(labels, self.repeats)
        found = suspects(
            NaiveBayesCV(pairs=0, max_samples=5000).fit(X, given, weights), X, given, weights
        )
        wrong = (given != y)[found.rows]
        return wrong[: found.n_suspect].sum() / wrong.sum(), wrong[: wrong.sum()].mean()


WORLDS = {
    "a class of 20%": World(share=0.2),
    "a class of 2%": World(),
    "a class of 0.2%": World(share=0.002),
    "ten classes": World(n_classes=10),
    "1,000 values": World(n_values=1000),
    "fractional weights": World(weights="fractional"),
    "survey weights": World(weights="survey"),
    "class weights": World(weights="balanced"),
    "groups of five rows": World(share=0.05, repeats=5),
}


def calibration() -> None:
    for name, world in WORLDS.items():
        alarms = [100 * world.false_alarms(*each) for each in _TRIALS.items()]
        by_size = ", ".join(f"{n:,} rows {x:.1f}" for n, x in zip(_TRIALS, alarms, strict=True))
        report(
            f"{name}: false alarms",
            np.average(alarms, weights=[*_TRIALS.values()]),
            by_size,
            unit="%",
        )
        for change, verb in (2, "doubled"), (0.5, "halved"):
            report(
                f"{name}: {verb}, caught", 100 * world.caught(change, _CATCHING_TRIALS), unit="%"
            )


def wrong_labels() -> None:
    for name, world in WORLDS.items():
        alarms = [100 * world.wrongly_suspect(*each) for each in _SUSPECT_TRIALS.items()]
        report(f"{name}: right labels suspect, at the worst size", max(alarms), unit="%")
        for change, verb in (1.05, "raised by 5%"), (2, "doubled"), (0.5, "halved"):
            suspect, first = world.wrong_labels_found(change)
            report(f"{name}: {verb}, ranked first", 100 * first, f"{suspect:.0%} suspect", unit="%")


def main() -> None:
    warnings.simplefilter("ignore", TallybayesWarning)
    for part in chosen(calibration, wrong_labels):
        part()


if __name__ == "__main__":
    main()
