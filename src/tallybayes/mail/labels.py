"""Who gave a message its label and when, and whose word holds when they differ.

Commands, folders, IMAP runs and backups all make a `Claim`, and `prevails` alone judges it.
"""

from collections import namedtuple

# The sources of a label.
VERDICT = "verdict"  # The filter's own, as bogofilter's -u learns it.
FOLDER = "folder"  # Inferred from where the message lies.
MOVE = "move"
MARK = "mark"  # A mail client's junk or not-junk keyword.
COMMAND = "command"

# None is the source of a message that has been seen but has never had a label.
RANKS = {None: -1, VERDICT: 0, FOLDER: 1, MOVE: 2, MARK: 2, COMMAND: 2}

Claim = namedtuple("Claim", ["label", "source", "time"], defaults=[None])
Claim.__doc__ = """A label, its source, and its time in seconds since 1970.

The label is None for a message that is to stay unlearnt. The time is None for a claim made now.
"""

Filing = namedtuple("Filing", ["label", "folder", "time", "has_moved", "copy_folder"])
Filing.__doc__ = """The kind of folder in which a message was last found, which folder, and when.

`has_moved` says that it was in the other kind before, and `copy_folder` is a folder of that kind
which is known to hold a second copy. Folders are given by a hash of their paths.
"""
NOT_FILED = Filing(None, None, 0.0, False, None)


def prevails(new: Claim, held: Claim) -> bool:
    """Say whether a claim replaces the one that is held.

    What the user did beats what a folder implies, which beats the filter's own verdict. Between
    equals the newer wins, except that the filter never overrules itself.

    >>> prevails(Claim("ham", FOLDER), held=Claim("spam", COMMAND, 100.0))
    False
    >>> prevails(Claim("ham", MOVE, 200.0), held=Claim("spam", COMMAND, 100.0))
    True
    """
    if RANKS[new.source] != RANKS[held.source]:
        return RANKS[new.source] > RANKS[held.source]
    # A claim made now is the newer even if the clock has been set back.
    return new.source != VERDICT and (new.time is None or new.time >= held.time)


def refiled(filing: Filing, label: str, folder: bytes | None, now: float) -> Filing:
    """Give a message's filing once it has been found in a folder of spam or of ham."""
    if filing.label == label:
        return filing
    return Filing(label, folder, now, filing.label is not None, None)
