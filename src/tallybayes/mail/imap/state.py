"""What the store remembers of an account, so that a run fetches only what is new.

`imap_messages` has a row for each message dealt with, under its folder and UID. When a message
leaves, or its folder is renumbered, the row stays until the end of the run under a negative UID, so
that the message can be recognised where it turns up. `imap_junked` has the digest of each message
that has ever been in Junk.
"""

import enum
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tallybayes.mail.database import Database
from tallybayes.mail.identity import Digests
from tallybayes.mail.imap.folder_commands import FolderStatus

_PAGE_SIZE = 500
_OF_ACCOUNT = "folder IN (SELECT id FROM imap_folders WHERE account = ?)"


class MessageState(enum.StrEnum):
    LEARNT_SPAM = "learnt spam"  # In Junk, whatever a correction has made of it since.
    OWN_VERDICT = "own verdict"  # In Junk because the filter put it there.
    LEARNT_HAM = "learnt ham"
    STAYS = "stays"  # Unread, and not to be scored.
    UNDECIDED = "undecided"  # Unread in the inbox. Its token ids are kept, to score it again.
    MOVING = "moving"  # Written before a move begins, and removed when it has ended.
    RETURNING = "returning"  # Copied out of Junk, which may be the first half of a move.
    COPY = "copy"  # Read, but a copy of something that is not ham.
    EXCLUDED = "excluded"  # In Trash, Sent or Drafts.
    PASSED_OVER = "passed over"  # Too old to fetch, so its digest is unknown.
    MARKED_JUNK = "marked junk"  # Only in stores of format 2, which did not keep marks.


IN_JUNK = frozenset({MessageState.LEARNT_SPAM, MessageState.OWN_VERDICT})
OUTSIDE_JUNK = frozenset(MessageState) - IN_JUNK - {MessageState.EXCLUDED}


class Entry(NamedTuple):
    """A row of `imap_messages`. `mark` is the label that the message's keywords gave it."""

    uid: int
    state: MessageState
    digest: bytes
    mark: str | None = None


class FolderState:
    """The entries of one folder, and its UIDVALIDITY and UIDNEXT when it was last read."""

    def __init__(self, store: Database, account: str, name: str) -> None:
        self._store = store
        with store.writing() as db:
            db.execute(
                "INSERT OR IGNORE INTO imap_folders VALUES (NULL, ?, ?, 0, NULL)", (account, name)
            )
            self.id, self.uidvalidity, self.uidnext = db.execute(
                "SELECT id, uidvalidity, uidnext FROM imap_folders WHERE account = ? AND name = ?",
                (account, name),
            ).fetchone()

    def entries(self) -> dict[int, Entry]:
        query = "SELECT uid, state, digest, mark FROM imap_messages WHERE folder = ? AND uid > 0"
        with self._store.writing() as db:
            return {row[0]: Entry(*row) for row in db.execute(query, (self.id,))}

    def digests(self, states: frozenset[MessageState]) -> set[bytes]:
        return {entry.digest for entry in self.entries().values() if entry.state in states}

    def keep_only(self, uidvalidity: int, uids: set[int]) -> None:
        """Note the messages that have left, which is all of them if the folder is renumbered."""
        with self._store.writing() as db:
            if uidvalidity != self.uidvalidity:
                uids, self.uidvalidity, self.uidnext = set(), uidvalidity, None
                query = "UPDATE imap_folders SET uidvalidity = ?, uidnext = NULL WHERE id = ?"
                db.execute(query, (uidvalidity, self.id))
            query = "SELECT uid FROM imap_messages WHERE folder = ? AND uid > 0"
            gone = [(self.id, uid) for (uid,) in db.execute(query, (self.id,)) if uid not in uids]
            query = "UPDATE imap_messages SET uid = -rowid WHERE folder = ? AND uid = ?"
            db.executemany(query, gone)

    def save_uidnext(self, status: FolderStatus) -> None:
        with self._store.writing() as db:
            query = "UPDATE imap_folders SET uidnext = ? WHERE id = ?"
            db.execute(query, (status.uidnext, self.id))

    def undecided(self) -> Iterator[list[tuple[Entry, bytes]]]:
        """Give the undecided messages with their token ids, a page at a time."""
        query = (
            "SELECT uid, state, digest, mark, ids FROM imap_messages"
            " WHERE folder = ? AND state = ? AND uid > ? ORDER BY uid LIMIT ?"
        )
        last = 0
        while True:
            with self._store.writing() as db:
                parameters = self.id, MessageState.UNDECIDED, last, _PAGE_SIZE
                rows = db.execute(query, parameters).fetchall()
            if not rows:
                return
            yield [(Entry(*row[:-1]), row[-1]) for row in rows]
            last = rows[-1][0]

    def write(self, db: sqlite3.Connection, entry: Entry, ids: bytes | None = None) -> None:
        row = self.id, entry.uid, entry.state, entry.digest, ids, entry.mark
        db.execute("REPLACE INTO imap_messages VALUES (?, ?, ?, ?, ?, ?)", row)

    def update(self, entries: Iterable[Entry]) -> None:
        """Save entries in a transaction of their own. Only the undecided keep their token ids."""
        query = (
            "INSERT INTO imap_messages VALUES (?1, ?2, ?3, ?4, NULL, ?5) ON CONFLICT (folder, uid)"
            " DO UPDATE SET state = ?3, mark = ?5, ids = CASE WHEN ?3 = 'undecided' THEN ids END"
        )
        with self._store.writing() as db:
            db.executemany(query, [(self.id, *entry) for entry in entries])

    def forget(self, uids: Iterable[int]) -> None:
        rows = [(self.id, uid) for uid in uids]
        with self._store.writing() as db:
            db.executemany("DELETE FROM imap_messages WHERE folder = ? AND uid = ?", rows)


class AccountHistory:
    """Where an account's messages have been, as seen from inside one transaction."""

    def __init__(self, db: sqlite3.Connection, account: str) -> None:
        self._db = db
        self._account = account

    def copies(self, digests: Digests) -> list[Entry]:
        """Give a message's entries in all folders. Those of copies that have left come first."""
        query = "SELECT uid, state, digest, mark FROM imap_messages"
        query += f" WHERE digest = ? AND +{_OF_ACCOUNT}"  # The plus makes SQLite go by digest.
        rows = [row for d in digests for row in self._db.execute(query, (d, self._account))]
        return sorted((Entry(*row) for row in rows), key=lambda entry: entry.uid)

    def departures(self, state: MessageState) -> set[bytes]:
        query = f"SELECT digest FROM imap_messages WHERE {_OF_ACCOUNT} AND uid < 0 AND state = ?"
        return {digest for (digest,) in self._db.execute(query, (self._account, state))}

    def forget_departures(self, digests: Digests | None = None) -> None:
        """Forget the copies of a message that have left their folders, or those of all messages."""
        query = "DELETE FROM imap_messages WHERE uid < 0 AND "
        if digests is None:
            self._db.execute(query + _OF_ACCOUNT, (self._account,))
        for digest in digests or ():
            self._db.execute(f"{query} digest = ? AND +{_OF_ACCOUNT}", (digest, self._account))

    def note_removed_folders(self, names: set[str]) -> None:
        """Take the messages of every folder but these to have left."""
        query = "SELECT id, name FROM imap_folders WHERE account = ?"
        for id, name in self._db.execute(query, (self._account,)).fetchall():
            if name not in names:
                self._db.execute("UPDATE imap_messages SET uid = -rowid WHERE folder = ?", (id,))

    def has_been_in_junk(self, digests: Digests) -> bool:
        query = "SELECT 1 FROM imap_junked WHERE account = ? AND digest = ?"
        return any(self._db.execute(query, (self._account, d)).fetchone() for d in digests)

    def was_moved_by_filter(self, digests: Digests) -> bool:
        """Look in every account, since one can go by names such as `Me@host` and `me@imap.host`."""
        query = "SELECT 1 FROM imap_junked WHERE by_filter AND digest = ?"
        return any(self._db.execute(query, (digest,)).fetchone() for digest in digests)

    def add_to_junk(self, digest: bytes, by_filter: bool) -> None:
        row = self._account, digest, by_filter
        self._db.execute("REPLACE INTO imap_junked VALUES (?, ?, ?)", row)

    def note_rescue(self, digests: Digests) -> None:
        """From now on, the message is in Junk only if the user puts it there."""
        for digest in digests:
            self._db.execute("UPDATE imap_junked SET by_filter = 0 WHERE digest = ?", (digest,))

    def remove_from_junk(self, digest: bytes) -> None:
        query = "DELETE FROM imap_junked WHERE account = ? AND digest = ?"
        self._db.execute(query, (self._account, digest))
