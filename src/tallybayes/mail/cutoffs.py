"""The two cut-offs that turn a probability into a verdict, and which pair applies."""

from collections import namedtuple

from tallybayes.errors import InputError

# The spam cut-off and the ham cut-off.
Cutoffs = tuple[float, float]
# The same as the caller gave them. None stands for the tuned one, or else the default.
GivenCutoffs = tuple[float | None, float | None]

SavedCutoffs = namedtuple(
    "SavedCutoffs", ["spam_cutoff", "ham_cutoff", "n_spam", "n_ham", "n_doubtful_ham"], defaults=[0]
)
SavedCutoffs.__doc__ = """Tuned cut-offs, how many messages they were fitted to, and how many of
that ham looked more like spam."""

SPAM_CUTOFF, HAM_CUTOFF = 0.99, 0.1

# After 1,000 spam, 59 in 1,000 ham were called spam with 3 ham learnt, and at most 2 from 20 up.
ENOUGH_HAM = 20
# Whoever lowers the spam cut-off still gets the verdicts that a small store has always given them.
# The filter moves and learns nothing on those.
_FEWEST_HAM = 10


def ham_needed(given: GivenCutoffs) -> int:
    """Give how much ham must have been learnt before anything is called spam."""
    return _FEWEST_HAM if (given[0] or 1) < SPAM_CUTOFF else ENOUGH_HAM


def verdict(probability: float, spam_cutoff: float, ham_cutoff: float) -> str:
    """Give "spam" from the spam cut-off up, "ham" up to the ham cut-off, else "unsure"."""
    if probability >= spam_cutoff:
        return "spam"
    if probability <= ham_cutoff:
        return "ham"
    return "unsure"


def chosen_cutoffs(given: GivenCutoffs, saved: SavedCutoffs | None) -> Cutoffs:
    """Fill in the cut-offs that were not given, without crossing one that was.

    >>> chosen_cutoffs((0.3, None), SavedCutoffs(0.95, 0.4, 1000, 1000))
    (0.3, 0.3)
    """
    spam_cutoff, ham_cutoff = given
    if spam_cutoff is None:
        spam_cutoff = max(saved.spam_cutoff, ham_cutoff or 0) if saved else SPAM_CUTOFF
    if ham_cutoff is None:
        ham_cutoff = min(saved.ham_cutoff, spam_cutoff) if saved else HAM_CUTOFF
    return float(spam_cutoff), float(ham_cutoff)


def check_cutoffs(given: GivenCutoffs) -> None:
    spam_cutoff, ham_cutoff = chosen_cutoffs(given, None)
    if not 0 <= ham_cutoff <= spam_cutoff <= 1:
        raise InputError(
            f"The ham cut-off is {ham_cutoff} and the spam cut-off is {spam_cutoff}.",
            "Both must be between 0 and 1, and the ham cut-off must not be the higher.",
        )
