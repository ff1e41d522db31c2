"""Optional dependencies, and what to say when one is absent."""

from importlib import import_module
from types import ModuleType

from tallybayes.errors import InputError


class MissingExtraError(InputError, ImportError):
    """A feature needs a package that is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional module, or say how to install the extra that brings it."""
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise  # The package is there but broken, and its own message says how.
        raise MissingExtraError(
            f"This needs {package}, which is not installed.",
            f'In your clone of tallybayes, run: pip install ".[{extra}]"',
        ) from None
