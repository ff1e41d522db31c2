"""Figures of a prediction, a model and its quality. Each takes and returns matplotlib axes."""

from tallybayes.plot.learnt import evidence_curve, nomogram, top_words
from tallybayes.plot.prediction import waterfall
from tallybayes.plot.quality import confusion_matrix, dependence_map, reliability

__all__ = [
    "confusion_matrix",
    "dependence_map",
    "evidence_curve",
    "nomogram",
    "reliability",
    "top_words",
    "waterfall",
]
