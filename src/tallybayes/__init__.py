"""Naive Bayes for raw tables, text and mail.

Names are imported when first used, since scikit-learn takes longer to load than most of
our commands take to run.
"""

from tallybayes.moved import keep_old_paths

__version__ = "0.3.0"

keep_old_paths()

_HOMES = {
    "NaiveBayes": "estimators.plain",
    "NaiveBayesCV": "estimators.cv",
    "Numeric": "kinds.numeric.options",
    "Pair": "kinds.pairs.options",
    "Recurring": "kinds.recurring",
    "ProductClassifier": "estimators.product",
    "TallybayesWarning": "errors",
    "Text": "kinds.text.options",
    "UnseenValueWarning": "errors",
    "Vector": "kinds.vector.options",
    "drift": "evaluation.drift",
    "evaluate": "evaluation.assessment",
    "load": "estimators.stored",
    "merge": "estimators.stored",
    "read_table": "io",
    "suspects": "evaluation.suspects",
}
_MODULES = ("mail", "optimality", "plot", "report", "spark")

__all__ = [
    "NaiveBayes",
    "NaiveBayesCV",
    "Numeric",
    "Pair",
    "ProductClassifier",
    "Recurring",
    "TallybayesWarning",
    "Text",
    "UnseenValueWarning",
    "Vector",
    "drift",
    "evaluate",
    "load",
    "merge",
    "read_table",
    "suspects",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tallybayes.errors import TallybayesWarning, UnseenValueWarning
    from tallybayes.estimators.cv import NaiveBayesCV
    from tallybayes.estimators.plain import NaiveBayes
    from tallybayes.estimators.product import ProductClassifier
    from tallybayes.estimators.stored import load, merge
    from tallybayes.evaluation.assessment import evaluate
    from tallybayes.evaluation.drift import drift
    from tallybayes.evaluation.suspects import suspects
    from tallybayes.io import read_table
    from tallybayes.kinds.numeric.options import Numeric
    from tallybayes.kinds.pairs.options import Pair
    from tallybayes.kinds.recurring import Recurring
    from tallybayes.kinds.text.options import Text
    from tallybayes.kinds.vector.options import Vector
else:

    def __getattr__(name):
        from importlib import import_module

        if name in _MODULES:
            return import_module(f"tallybayes.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'tallybayes' has no attribute {name!r}")
        return getattr(import_module(f"tallybayes.{_HOMES[name]}"), name)

    def __dir__():
        return [*__all__, "__version__"]
