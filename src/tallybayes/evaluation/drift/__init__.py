"""Drift: how new rows differ from those that a model learnt, read from the shapes of its terms."""

from tallybayes.evaluation.drift.column_drift import DriftNotes, drift
from tallybayes.evaluation.drift.results import ClassShare, ColumnDrift, Drift, Move

__all__ = ["ClassShare", "ColumnDrift", "Drift", "DriftNotes", "Move", "drift"]
