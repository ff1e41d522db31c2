"""The model: a tally plus a few settings."""

from tallybayes.model import file
from tallybayes.model.holder import as_model
from tallybayes.model.model import Model
from tallybayes.model.plan import Plan
from tallybayes.model.settings import Settings

__all__ = ["Model", "Plan", "Settings", "as_model", "file"]
