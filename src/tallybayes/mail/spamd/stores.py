"""Which store judges a user's mail, and which learns from it."""

import functools
import hashlib
import os
import re
from collections.abc import Callable

from tallybayes.mail.cutoffs import ENOUGH_HAM
from tallybayes.mail.mail_filter import MailFilter
from tallybayes.mail.store import Store

_MOST_OPEN = 32  # Each may hold its counts in memory.


class Stores:
    """A shared store and, if there is a `folder`, one in it for each user.

    `open_filter` opens the store at a path, or the shared one for None.
    """

    def __init__(self, open_filter: Callable[[str | None], MailFilter], folder: str | None) -> None:
        self._open, self._folder = open_filter, folder
        self._shared = open_filter(None)
        self._kept_open = functools.lru_cache(_MOST_OPEN)(lambda p: (Store(p), open_filter(p)))

    def for_judging(self, user: str) -> MailFilter:
        path = self._path_of(user)
        if path and os.path.exists(path):
            store, own = self._kept_open(path)
            if min(store.totals()) >= ENOUGH_HAM:  # And as much spam.
                return own
        return self._shared

    def for_learning(self, user: str) -> MailFilter:
        """Open a connection of its own, so that judging never waits for it. Close it after use."""
        return self._open(self._path_of(user))

    def close(self) -> None:
        self._shared.close()
        self._kept_open.cache_clear()

    def _path_of(self, user: str) -> str | None:
        return os.path.join(self._folder, file_name(user)) if self._folder and user else None


def file_name(user: str) -> str:
    """Name a user's store. The hash tells users apart, and the rest is only for people.

    >>> file_name("Ann@example.org")[:16], file_name("../etc")[:7]
    ('ann@example_org-', '___etc-')
    """
    user = user.lower()  # A sender chooses the letter case of a recipient's address.
    digest = hashlib.sha256(user.encode(errors="surrogateescape")).hexdigest()
    return f"{re.sub('[^a-z0-9@]', '_', user[:64])}-{digest[:16]}.db"
