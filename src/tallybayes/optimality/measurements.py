"""What an audit of data measures, as plain data."""

from dataclasses import dataclass
from typing import Any

from tallybayes.data.frames import Name
from tallybayes.data.labels import Label
from tallybayes.evaluation.calibration import Calibration

Interval = tuple[float, float]

# The names of the models that are compared.
BASELINE, PLAIN, TUNED = "baseline", "plain", "tuned"
LOOKUP, FOREST, BOOSTING, LINEAR = "lookup table", "forest", "boosted model", "linear model"


@dataclass(frozen=True)
class Performance:
    """One model's results out of fold. `auc` is the mean over classes, each against the rest."""

    model: str
    log_loss: float
    auc: float
    accuracy: float


@dataclass(frozen=True)
class Gain:
    """How far `model` did better than `over` on the same rows, with paired 99% intervals.

    Each is positive if it did better, so `log_loss` is the loss that it saved.
    """

    model: str
    over: str
    log_loss: float
    log_loss_interval: Interval
    auc: float
    auc_interval: Interval
    accuracy: float
    accuracy_interval: Interval


@dataclass(frozen=True)
class Dependence:
    """How far two columns depend on each other once the class is known.

    Attributes
    ----------
    first, second
        The columns' names.
    bits : float
        Their conditional mutual information, less what chance alone would give; at least 0.
    share : float
        `bits` over the most that it could be: 1 when one column repeats the other.
    significant : bool
        Whether it is beyond chance at the 1% level, allowing for the number of pairs.
    """

    first: Name
    second: Name
    bits: float
    share: float
    significant: bool


@dataclass(frozen=True)
class Shares:
    """The shares of rows where Condition 2 holds, fails, and cannot be told. They sum to 1."""

    holds: float
    fails: float
    unknown: float


@dataclass(frozen=True)
class Combination:
    """A combination of values in which the model predicts the wrong class.

    Attributes
    ----------
    values : dict
        Each column's value; None where it is missing.
    rows : int
        How many rows have these values.
    predicted, best
        The model's class, and the commonest one.
    predicted_share, best_share : float
        Their shares of those rows.
    excess_error : float
        What predicting `best` here would add to the accuracy over all rows.
    """

    values: dict[Name, Any]
    rows: int
    predicted: Label
    predicted_share: float
    best: Label
    best_share: float
    excess_error: float


@dataclass(frozen=True)
class Advice:
    """Which model to use, and the comparison that says so.

    Attributes
    ----------
    recommendation : {"plain", "tuned", "other", "more rows"}
        The textbook model is enough; tuning does materially better; another learner does
        materially better than both; or these rows cannot tell, or no model beats the baseline.
    best_model : str
        The one that is recommended under "tuned" and "other"; otherwise that of least log-loss.
    beats_baseline : bool
        Whether any model does materially better than always giving the classes' shares.
    plain_agreement : float
        The share of rows on which the plain model decides as `best_model` does.
    models : tuple of Performance
        Of the baseline, the plain and tuned models, and the other learners.
    gains : tuple of Gain
        Of `best_model` over the baseline, of tuned over plain, and of each other learner over
        the better of those two.
    n_compared : int
        The held-out rows behind those figures.
    """

    recommendation: str
    best_model: str
    beats_baseline: bool
    plain_agreement: float
    n_compared: int
    models: tuple[Performance, ...]
    gains: tuple[Gain, ...]


@dataclass(frozen=True, repr=False)
class Measurements(Advice):
    """The figures of an `Audit`: its `Advice`, and what it found of one model.

    Errors, gains and accuracies are shares of rows: 0.01 is one point.

    Attributes
    ----------
    audited : {"plain", "tuned"}
        The sort of model that was passed, which these figures are about.
    verdict : {"optimal", "not optimal", "undecided"}
        Whether `excess_error_interval` lies below `tolerance`, above it, or across it.
    reason : {"too few rows", "too few repeated combinations", None}
        Why the verdict is undecided, if it is.
    excess_error, excess_error_interval
        The model's error less that of the best possible classifier on `columns`, and a 95%
        interval. The point estimate tends low.
    challenger : {"lookup table", "forest", "boosted model"}
    accuracy, challenger_accuracy : float
        Both out of fold.
    challenger_gain, challenger_gain_interval
        The challenger's accuracy less the model's, and a 99% interval.
    n_rows, n_combinations : int
        The rows audited, and how many are distinct, labels aside.
    columns : list
        The columns that the model reads.
    condition_2 : Shares or None
        None unless some combination repeats often enough to tell.
    worst_combinations : list of Combination
        Up to ten where Condition 2 fails, the costliest first.
    dependence : list of Dependence
        Every pair of columns compared, the most dependent first.
    suggested_pairs : list of (column, column)
        What to add to `pairs=`; empty if the model is optimal, or the pairs did not help.
    suggested_pairs_gain : float or None
        The accuracy that they added. They were chosen on the same rows, so it tends high.
    calibration : {"good", "poor", "undecided"}
        As `Evaluation.calibrated` is True, False or None.
    calibration_counts : Calibration
        The expected and observed counts behind that.
    calibration_error, calibration_noise : float
        The mean difference between confidence and accuracy, and what perfect probabilities would
        stay under 95% of the time on so many rows.
    confidence : float
        The mean probability given to the predicted class.
    caveats : list of str
        What the audit had to leave out or assume.
    """

    verdict: str
    reason: str | None
    tolerance: float
    excess_error: float
    excess_error_interval: Interval
    accuracy: float
    challenger: str
    challenger_accuracy: float
    challenger_gain: float
    challenger_gain_interval: Interval
    n_rows: int
    n_combinations: int
    columns: list[Name]
    condition_2: Shares | None
    worst_combinations: list[Combination]
    dependence: list[Dependence]
    suggested_pairs: list[tuple[Name, Name]]
    suggested_pairs_gain: float | None
    calibration: str
    calibration_counts: Calibration
    calibration_error: float
    calibration_noise: float
    confidence: float
    caveats: list[str]
    audited: str
