"""A model of two classes as a points scorecard."""

from tallybayes.export.scorecard.card import Scorecard

__all__ = ["Scorecard"]
