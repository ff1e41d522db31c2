"""Choosing settings by leave-one-out."""

from tallybayes.tuning.sample import Sample
from tallybayes.tuning.search import Search, fit, parameters_of

__all__ = ["Sample", "Search", "fit", "parameters_of"]
