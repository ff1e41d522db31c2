"""Figures of a prediction, a model and its quality. Each takes and returns matplotlib axes."""

from tallybayes.plot.evaluation_figures import (
    confusion_matrix,
    coverage,
    dependence_map,
    gains,
    precision_recall,
    reliability,
)
from tallybayes.plot.prediction import waterfall
from tallybayes.plot.term_figures import evidence_curve, nomogram, top_words

__all__ = [
    "confusion_matrix",
    "coverage",
    "dependence_map",
    "evidence_curve",
    "gains",
    "nomogram",
    "precision_recall",
    "reliability",
    "top_words",
    "waterfall",
]
