"""Old paths of classes that have moved, by which pickled estimators name them."""

import sys
from types import ModuleType

# For each module that is gone, where each of its classes is now.
MOVED = {
    "tallybayes.kinds.options": {
        "Categorical": "tallybayes.kinds.categorical.Categorical",
        "Gaussian": "tallybayes.kinds.gaussian.Gaussian",
        "Ignore": "tallybayes.kinds.unused.Ignore",
        "Numeric": "tallybayes.kinds.numeric.options.Numeric",
        "Pair": "tallybayes.kinds.pairs.options.Pair",
        "Text": "tallybayes.kinds.text.options.Text",
        "Undecided": "tallybayes.kinds.unused.Undecided",
    },
    "tallybayes.kinds.gaussian.counts": {"Gaussian": "tallybayes.kinds.gaussian.Gaussian"},
}


class _OldModule(ModuleType):
    """Stands in for a module that is gone, and imports nothing until a class is asked for."""

    def __getattr__(self, name: str) -> object:
        paths = MOVED[self.__name__]
        if name not in paths:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        from pkgutil import resolve_name

        return resolve_name(paths[name])


def keep_old_paths() -> None:
    for name in MOVED:
        sys.modules[name] = _OldModule(name)
