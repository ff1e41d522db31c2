"""The model: a tally plus a few settings. It knows nothing of scikit-learn."""

from tallybayes.model import file
from tallybayes.model.model import Model, as_model
from tallybayes.model.plan import Plan
from tallybayes.model.settings import Settings

__all__ = ["Model", "Plan", "Settings", "as_model", "file"]
