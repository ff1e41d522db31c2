"""What the store remembers of an account, so that a run fetches only what is new.

`imap_messages` has a row for each message dealt with, under its folder and UID. `imap_junked`
has the digest of each message that has ever been in Junk, and outlives any renumbering.
"""

import enum
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tallybayes.mail.database import Database

_PAGE_SIZE = 500


class MessageState(enum.StrEnum):
    LEARNT_SPAM = "learnt spam"
    LEARNT_HAM = "learnt ham"
    OWN_VERDICT = "own verdict"  # In Junk because the filter put it there.
    STAYS = "stays"  # Unread in the inbox, and not to be scored again.
    UNDECIDED = "undecided"  # Unread in the inbox. Its token ids are kept, to score it again.
    MOVING = "moving"  # Written before a move begins, and removed when it has ended.
    MARKED_JUNK = "marked junk"  # Read, but marked as junk by the user's mail client.


_JUNKED_STATES = (MessageState.LEARNT_SPAM, MessageState.OWN_VERDICT, MessageState.MOVING)


class Entry(NamedTuple):
    """A row of `imap_messages`, without its folder."""

    uid: int
    state: MessageState
    digest: bytes
    ids: bytes | None = None


class FolderState:
    """The entries of one folder."""

    def __init__(self, store: Database, account: str, name: str) -> None:
        self._store = store
        self._account = account
        with store.writing() as db:
            db.execute("INSERT OR IGNORE INTO imap_folders VALUES (NULL, ?, ?, 0)", (account, name))
            query = "SELECT id, uidvalidity FROM imap_folders WHERE account = ? AND name = ?"
            self._id, self.uidvalidity = db.execute(query, (account, name)).fetchone()

    def keep_only(self, uidvalidity: int, uids: set[int]) -> None:
        """Forget the messages that have left, which is all of them if the folder is renumbered."""
        with self._store.writing() as db:
            if uidvalidity != self.uidvalidity:
                uids = set()
                query = "UPDATE imap_folders SET uidvalidity = ? WHERE id = ?"
                db.execute(query, (uidvalidity, self._id))
            known = db.execute("SELECT uid FROM imap_messages WHERE folder = ?", (self._id,))
            gone = [(self._id, uid) for (uid,) in known if uid not in uids]
            db.executemany("DELETE FROM imap_messages WHERE folder = ? AND uid = ?", gone)
        self.uidvalidity = uidvalidity

    def digests(self, *states: MessageState) -> dict[int, bytes]:
        """Give the digest, by UID, of each message in any of these states."""
        query = "SELECT uid, digest FROM imap_messages WHERE folder = ? AND state = ?"
        with self._store.writing() as db:
            return dict(row for state in states for row in db.execute(query, (self._id, state)))

    def excluding(self, uids: set[int], *states: MessageState) -> set[int]:
        """Give those of the UIDs that are in none of these states."""
        return uids - self.digests(*states).keys()

    def undecided(self) -> Iterator[list[Entry]]:
        """Give the undecided messages, a page at a time."""
        query = (
            "SELECT uid, state, digest, ids FROM imap_messages"
            " WHERE folder = ? AND state = ? AND uid > ? ORDER BY uid LIMIT ?"
        )
        last = 0
        while True:
            with self._store.writing() as db:
                rows = db.execute(
                    query, (self._id, MessageState.UNDECIDED, last, _PAGE_SIZE)
                ).fetchall()
            if not rows:
                return
            yield [Entry(*row) for row in rows]
            last = rows[-1][0]

    def record(self, entries: Iterable[Entry]) -> None:
        """Save entries, and in the same transaction note those that are in Junk or bound for it."""
        with self._store.writing() as db:
            for entry in entries:
                db.execute("REPLACE INTO imap_messages VALUES (?, ?, ?, ?, ?)", (self._id, *entry))
                if entry.state in _JUNKED_STATES:
                    row = self._account, entry.digest, entry.state != MessageState.LEARNT_SPAM
                    db.execute("REPLACE INTO imap_junked VALUES (?, ?, ?)", row)

    def forget(self, uids: Iterable[int]) -> None:
        rows = [(self._id, uid) for uid in uids]
        with self._store.writing() as db:
            db.executemany("DELETE FROM imap_messages WHERE folder = ? AND uid = ?", rows)


class JunkHistory:
    """The messages that have been in an account's Junk, and who put each there."""

    def __init__(self, store: Database, account: str) -> None:
        self._store = store
        self._account = account

    def ever_in_junk(self, digests: Iterable[bytes]) -> set[bytes]:
        """Pick out the messages that have been in this account's Junk."""
        query = "SELECT 1 FROM imap_junked WHERE account = ? AND digest = ?"
        with self._store.writing() as db:
            return {d for d in digests if db.execute(query, (self._account, d)).fetchone()}

    def moved_by_filter(self, digests: list[bytes]) -> set[bytes]:
        """Pick out the messages that the filter put in Junk, in any account.

        One account can go by several names, such as `Me@host` and `me@imap.host`.
        """
        parameters = ", ".join(["?"] * len(digests))
        query = f"SELECT digest FROM imap_junked WHERE by_filter AND digest IN ({parameters})"
        with self._store.writing() as db:
            return {digest for (digest,) in db.execute(query, digests)}

    def forget(self, digests: Iterable[bytes]) -> None:
        rows = [(self._account, digest) for digest in digests]
        with self._store.writing() as db:
            db.executemany("DELETE FROM imap_junked WHERE account = ? AND digest = ?", rows)
