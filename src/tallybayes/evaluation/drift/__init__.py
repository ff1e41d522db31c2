"""Drift: how new rows differ from those that a model learnt, read from the shapes of its terms."""

from tallybayes.evaluation.drift.column_drift import DriftNotes, drift
from tallybayes.evaluation.drift.results import ColumnDrift, Drift, Move

__all__ = ["ColumnDrift", "Drift", "DriftNotes", "Move", "drift"]
