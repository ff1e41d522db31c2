"""The hot loops: compiled if possible, otherwise their Python twin, which documents them.

Nothing here imports numpy, so that filtering one message starts quickly.
"""

import os

from tallybayes.errors import note
from tallybayes.kernel import alphabet

MISSING, UNSEEN = -1, -2

TYPE_CHECKING = False  # Importing `typing` would add a tenth to the mail filter's start-up.
if TYPE_CHECKING:
    from typing import Any

    from tallybayes.kernel import twin as loops
elif os.environ.get("TALLYBAYES_KERNEL") == "python":
    from tallybayes.kernel import twin as loops
else:
    try:
        import tallybayes.kernel._compiled as loops

        loops.set_alphabet(alphabet.describe, alphabet.fold)
    except ImportError:
        from tallybayes.kernel import twin as loops

        note(
            "tallybayes was installed without its compiled kernel, so it is much slower. "
            "Install a C compiler and reinstall, or set TALLYBAYES_KERNEL=python to hide this."
        )

KERNEL = "python" if loops.__name__.endswith("twin") else "compiled"

__all__ = ["KERNEL", "MISSING", "UNSEEN", "loops", "m_estimate"]


def m_estimate(n_c: "Any", n: "Any", m: "Any", p: "Any") -> "Any":
    """Estimate a probability from `n_c` cases in `n`, plus `m` imagined ones at the rate `p`.

    Works alike on floats, fractions and arrays.

    >>> m_estimate(3, 5, m=3, p=1 / 3)
    0.5
    """
    return (n_c + m * p) / (n + m)
