"""Telling this filter's verdicts from headers that only look like them.

A sender can write any header. So whenever the filter tags a message as spam, it adds a hash of the
body's tokens to a file beside the store. The store itself would not do, since filtering may not
wait for a learner.
"""

import contextlib
import os
from array import array

from tallybayes.kernel import loops
from tallybayes.mail.headers import Message
from tallybayes.mail.message_tokens import Ids


def is_tagged(message: Message, verdict: str) -> bool:
    """Say whether the header holds this verdict, whoever wrote it."""
    header, word = message.data[: message.body_start], verdict.encode()
    # The bogofilter stand-in's field may have any name.
    return b"X-Tallybayes: " + word in header or b": %s, tests=bogofilter" % word.title() in header


class SpamLog:
    """The messages that the filter of one store has tagged as spam."""

    def __init__(self, store_path: str) -> None:
        self._path = os.path.realpath(store_path) + "-tagged"
        self._hashes: set[int] | None = None

    def add(self, ids: Ids) -> None:
        # Mail must be delivered even if the store's folder is read-only or full.
        with contextlib.suppress(OSError), open(self._path, "ab", opener=_private) as file:
            file.write(_hash(ids).tobytes())

    def holds(self, message: Message, ids: Ids) -> bool:
        """Say whether the message bears a verdict of spam that this filter gave."""
        if self._hashes is None:
            hashes = array("q")
            with contextlib.suppress(FileNotFoundError), open(self._path, "rb") as file:
                data = file.read()
                hashes.frombytes(data[: len(data) - len(data) % hashes.itemsize])
            self._hashes = set(hashes)
        return bool(self._hashes) and _hash(ids)[0] in self._hashes and is_tagged(message, "spam")


def _hash(ids: Ids) -> "array[int]":
    """Hash the body alone, since delivery goes on adding to the header."""
    hashes = array("q", [0])
    loops.hash_strings([ids[1]], hashes)
    return hashes


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
