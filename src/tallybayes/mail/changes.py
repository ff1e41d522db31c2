"""Changing what the store has learnt. Filtering never imports this."""

import contextlib
import sqlite3
import time
from collections import namedtuple
from collections.abc import Iterator, Sequence

from tallybayes.kernel import loops
from tallybayes.mail.identity import Digests
from tallybayes.mail.labels import FOLDER, NOT_FILED, VERDICT, Claim, Filing, prevails
from tallybayes.mail.store import (
    ENTRY_SIZE,
    Record,
    Store,
    buckets_of,
    find_records,
    read_table,
    read_totals,
)

# Bytes of token ids worth one transaction: about 5,000 messages. Each large one rewrites every row
# of counts, which is the largest cost of learning.
COMMIT_SIZE = 1 << 24

_BUCKETS_AT_ONCE = 1 << 13  # Rewriting rows takes memory for several copies of them.
_ROWS_AT_ONCE = 256
_FLUSH_SIZE = 2 * COMMIT_SIZE  # Bytes of token ids that may wait to be counted.

# The token ids of messages, by what each adds to the spam and to the ham.
_Pending = dict[tuple[int, int], list[bytes]]

Held = namedtuple("Held", ["digests", "records", "claim", "filing"])
Held.__doc__ = "All that the store has on a message, under any of its digests."


@contextlib.contextmanager
def changing(store: Store) -> Iterator["Changes"]:
    """Give a transaction, at the end of which the counts are brought up to date."""
    with store.writing() as db:
        store.drop_scorer()
        changes = Changes(db)
        yield changes
        changes.flush()


def expire(store: Store, before: float) -> int:
    """Forget the messages whose labels were inferred before this time, and count them.

    Their claims stay, so that a folder that still holds them has no news.
    """
    query = "SELECT digest FROM messages JOIN claims USING (digest)"
    query += " WHERE source IN (?, ?) AND time <= ?"
    with changing(store) as changes:
        old = changes.db.execute(query, (FOLDER, VERDICT, before)).fetchall()
        for digests in old:
            changes.replace(find_records(changes.db, digests), None)
    store.shrink()
    return len(old)


class Changes:
    """Messages coming and going in one transaction, whose counts are brought up to date in bulk."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._pending: _Pending = {}
        self._size = 0

    def held(self, digests: Digests) -> Held:
        records = find_records(self.db, digests)
        label = records[0][1] if records else None
        for digest in reversed(digests):
            row = self.db.execute("SELECT * FROM claims WHERE digest = ?", (digest,)).fetchone()
            if row:
                return Held(digests, records, Claim(label, *row[1:3]), Filing(*row[3:]))
        return Held(digests, records, Claim(label, None, 0.0), NOT_FILED)

    def claim(
        self, held: Held, new: Claim | None, ids: bytes | None, filing: Filing | None = None
    ) -> str | None:
        """Give a message the new label if that claim prevails, and give the label that it has now.

        `ids` replace its token ids, and `filing` its filing, whichever label it ends up with.
        """
        claim: Claim = held.claim
        # A second folder that agrees does not make the label any younger.
        is_repeat = new and new.source == FOLDER and new[:2] == claim[:2]
        if new and not is_repeat and prevails(new, claim):
            claim = Claim(new.label, new.source, time.time()) if new.time is None else new
        digest, filing = held.digests[0], filing or held.filing
        if ids is None and held.records:
            ids = held.records[0][2]
        self.replace(held.records, (digest, claim.label, ids or b"") if claim.label else None)
        if (claim, filing) != (held.claim, held.filing) or len(held.digests) > 1:
            self._delete_claims(held.digests[1:])
            row = digest, claim.source, claim.time, *filing
            self.db.execute("REPLACE INTO claims VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        label: str | None = claim.label
        return label

    def forget(self, held: Held) -> None:
        """Leave the store as if it had never met the message."""
        self.replace(held.records, None)
        self._delete_claims(held.digests)

    def replace(self, old: list[Record], new: Record | None) -> None:
        if old == [new]:
            return
        for record in old:
            self.db.execute("DELETE FROM messages WHERE digest = ?", record[:1])
            self._count(record, -1)
        if new:
            self.db.execute("INSERT INTO messages VALUES (?, ?, ?)", new)
            self._count(new, +1)

    def _delete_claims(self, digests: Digests) -> None:
        for digest in digests:
            self.db.execute("DELETE FROM claims WHERE digest = ?", (digest,))

    def _count(self, record: Record, step: int) -> None:
        _, label, ids = record
        steps = (step, 0) if label == "spam" else (0, step)
        self._pending.setdefault(steps, []).append(ids)
        self._size += len(ids)
        if self._size > _FLUSH_SIZE:
            self.flush()

    def flush(self) -> None:
        """Bring the counts and the totals up to date."""
        # Additions go first, because a message may have come and gone again.
        changes = dict(sorted(self._pending.items(), reverse=True))
        for (spam, ham), messages in changes.items():
            steps = spam * len(messages), ham * len(messages)
            self.db.execute("UPDATE totals SET spam = spam + ?, ham = ham + ?", steps)
        self._pending, self._size = {}, 0
        read_totals(self.db)  # Refuses to commit if they are wrong.
        buckets = buckets_of([ids for messages in changes.values() for ids in messages])
        for start in range(0, len(buckets), _BUCKETS_AT_ONCE):
            self._update_counts(buckets[start : start + _BUCKETS_AT_ONCE], changes)

    def _update_counts(self, buckets: Sequence[int], changes: _Pending) -> None:
        table = read_table(self.db, buckets)
        for (spam, ham), messages in changes.items():
            table = loops.count_ids(table, messages, spam, ham, buckets[0], buckets[-1])
        starts = memoryview(loops.index_table(table)).cast("q")
        entries = bytearray(table)  # sqlite3 binds this at once, but looks for an adapter of bytes.
        values: list[int | bytearray] = []
        emptied = []
        for bucket in buckets:
            if row := entries[starts[bucket] * ENTRY_SIZE : starts[bucket + 1] * ENTRY_SIZE]:
                values += bucket, row
            else:
                emptied.append((bucket,))
        # Much of a statement's cost is in starting it, so each takes many rows.
        for start in range(0, len(values), 2 * _ROWS_AT_ONCE):
            some = values[start : start + 2 * _ROWS_AT_ONCE]
            self.db.execute(
                "REPLACE INTO counts VALUES (?, ?)" + ", (?, ?)" * (len(some) // 2 - 1), some
            )
        self.db.executemany("DELETE FROM counts WHERE bucket = ?", emptied)
