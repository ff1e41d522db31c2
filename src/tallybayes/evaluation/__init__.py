"""How well a model predicts: on test rows, or by cross-validation."""

from tallybayes.evaluation.folds import Folds
from tallybayes.evaluation.metrics import Bin, Metrics, Scorecard, calibration_error
from tallybayes.evaluation.testing import Evaluation, assess, cross_validate, evaluate

__all__ = [
    "Bin",
    "Evaluation",
    "Folds",
    "Metrics",
    "Scorecard",
    "assess",
    "calibration_error",
    "cross_validate",
    "evaluate",
]
