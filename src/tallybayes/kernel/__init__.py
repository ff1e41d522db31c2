"""The hot loops: compiled if possible, otherwise their Python twin.

Nothing here imports numpy, so that filtering one message starts quickly.
"""

import os

from tallybayes.errors import TallybayesWarning
from tallybayes.kernel import alphabet
from tallybayes.kernel.codes import MISSING, UNSEEN

TYPE_CHECKING = False  # Importing `typing` would add a tenth to the mail filter's start-up.
if TYPE_CHECKING or os.environ.get("TALLYBAYES_KERNEL") == "python":
    from tallybayes.kernel import twin as loops
else:
    try:
        import tallybayes.kernel._compiled as loops

        loops.set_alphabet(alphabet.describe, alphabet.describe_for_families, alphabet.fold)
    except ImportError:
        import warnings

        from tallybayes.kernel import twin as loops

        warnings.warn(
            "tallybayes was installed without its compiled kernel, so it is much slower. "
            "Install a C compiler and reinstall, or set TALLYBAYES_KERNEL=python to hide this.",
            TallybayesWarning,
            stacklevel=2,
        )

KERNEL = "python" if loops.__name__.endswith("twin") else "compiled"

__all__ = ["KERNEL", "MISSING", "UNSEEN", "loops"]
