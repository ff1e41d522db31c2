"""How well a model predicts: on test rows, or by cross-validation."""

from tallybayes.evaluation.folds import Folds, assign_folds
from tallybayes.evaluation.metrics import Bin, Metrics, Scorecard, calibration_error, measure
from tallybayes.evaluation.testing import Evaluation, assess, cross_validate, evaluate

__all__ = [
    "Bin",
    "Evaluation",
    "Folds",
    "Metrics",
    "Scorecard",
    "assess",
    "assign_folds",
    "calibration_error",
    "cross_validate",
    "evaluate",
    "measure",
]
