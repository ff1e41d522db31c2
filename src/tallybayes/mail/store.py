"""What the filter has learnt.

`messages` is the record: each message's digest, label and token ids. `counts` and `totals` are
sums of it, and `claims` says who gave each label and when.

A token's id is a hash, so nothing depends on the order of learning. Counts are
kept in 65,536 rows, by the first two bytes of the id: one message reads a few hundred rows at
any size of store, and a bulk run reads them all far faster than it could a row per token.
"""

import contextlib
import io
import os
import sqlite3
import time
from collections import namedtuple
from collections.abc import Iterable, Iterator, Sequence

from tallybayes.kernel import loops
from tallybayes.mail.cutoffs import Cutoffs, GivenCutoffs, SavedCutoffs, chosen_cutoffs, ham_needed
from tallybayes.mail.database import FORMAT, Database, default_path, format_of
from tallybayes.mail.identity import Digests
from tallybayes.mail.labels import FOLDER, LABELS, NOT_FILED, VERDICT, Claim, Filing, prevails
from tallybayes.mail.message_scorer import MessageScorer
from tallybayes.mail.message_tokens import ID_SIZE, Ids

# Bytes of token ids worth one transaction: about 5,000 messages. Each large one rewrites every row
# of counts, which is the largest cost of learning.
COMMIT_SIZE = 1 << 24

_BUCKETS, _ENTRY_SIZE = 2**16, 11
_MANY_IDS = 30_000  # From here on, reading every row costs less than picking them.
_BUCKETS_AT_ONCE = 1 << 13  # Rewriting rows takes memory for several copies of them.
_ROWS_AT_ONCE = 256
_FLUSH_SIZE = 2 * COMMIT_SIZE  # Bytes of token ids that may wait to be counted.

# A message as the store holds it: a digest, a label and token ids.
Record = tuple[bytes, str, bytes]

Held = namedtuple("Held", ["digests", "records", "claim", "filing"])
Held.__doc__ = "All that the store has on a message, under any of its digests."


class Store(Database):
    """The messages learnt, the counts of their tokens, and the cut-offs tuned to them."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        super().__init__(os.path.expanduser(os.fspath(path) if path else default_path()))
        self._cached_scorer: tuple[int, MessageScorer] | None = None
        self._buckets_read = 0

    def close(self) -> None:
        with self._lock:
            super().close()
            self._cached_scorer = None

    def format(self) -> int:
        with self.reading() as db:
            return format_of(db) if db else FORMAT

    def totals(self) -> tuple[int, int]:
        """Count the spam and the ham."""
        with self.reading() as db:
            return _totals(db) if db else (0, 0)

    def count_tokens(self) -> int:
        with self.reading() as db:
            if db is None:
                return 0
            (size,) = db.execute("SELECT total(length(entries)) FROM counts").fetchone()
            return int(size) // _ENTRY_SIZE

    def check(self) -> None:
        """Read the whole file, and raise if SQLite finds it damaged."""
        with self.reading() as db:
            if db and db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise ValueError("some of its pages are malformed")

    def scorer(self, messages: list[Ids]) -> MessageScorer:
        """Give a scorer that knows at least these messages' tokens, as the store stands now."""
        with self.reading() as db:
            if db is None:
                return MessageScorer(b"", 0, 0)
            (version,) = db.execute("PRAGMA data_version").fetchone()
            if self._cached_scorer and self._cached_scorer[0] == version:
                return self._cached_scorer[1]
            # One message reads its own rows. A run of them soon does better to read all, once.
            buckets: Sequence[int] = range(_BUCKETS)
            if self._buckets_read <= _MANY_IDS // 2:
                buckets = _buckets([section for ids in messages for section in ids])
            scorer = MessageScorer(_read_table(db, buckets), *_totals(db))
            if len(buckets) == _BUCKETS:
                self._cached_scorer = version, scorer
                self._buckets_read = 0
            else:
                self._cached_scorer = None
                self._buckets_read += len(buckets)
            return scorer

    def cutoffs(self, given: GivenCutoffs) -> Cutoffs:
        """Give the cut-offs to use: those given, or else the tuned, or else the defaults."""
        return chosen_cutoffs(given, self.saved_cutoffs())

    def verdicts(self, messages: list[Ids], given: GivenCutoffs) -> list[tuple[str, float]]:
        """Give each message's verdict and its probability of being spam."""
        return self.scorer(messages).verdicts(messages, self.cutoffs(given), ham_needed(given))

    def saved_cutoffs(self) -> SavedCutoffs | None:
        with self.reading() as db:
            return read_cutoffs(db) if db else None

    def save_cutoffs(self, cutoffs: SavedCutoffs) -> None:
        with self.writing() as db:
            write_cutoffs(db, cutoffs)

    def labels(self, messages: Iterable[Digests]) -> list[str | None]:
        """Give the label that each message was learnt under, if it was."""
        with self.reading() as db:
            found = [_find(db, digests) if db else [] for digests in messages]
        return [records[0][1] if records else None for records in found]

    def expire(self, before: float) -> int:
        """Forget the messages whose labels were inferred before this time, and count them.

        Their claims stay, so that a folder that still holds them has no news.
        """
        query = "SELECT digest FROM messages JOIN claims USING (digest)"
        query += " WHERE source IN (?, ?) AND time <= ?"
        with self.changing() as changes:
            old = changes.db.execute(query, (FOLDER, VERDICT, before)).fetchall()
            for digests in old:
                changes.replace(_find(changes.db, digests), None)
        self.shrink()
        return len(old)

    @contextlib.contextmanager
    def changing(self) -> Iterator["Changes"]:
        with self.writing() as db:
            self._cached_scorer = None
            self._buckets_read = 0
            changes = Changes(db)
            yield changes
            changes.flush()


class Changes:
    """Messages coming and going in one transaction, whose counts are brought up to date in bulk."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._pending: dict[tuple[int, int], list[bytes]] = {}
        self._size = 0

    def held(self, digests: Digests) -> Held:
        records = _find(self.db, digests)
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
        changes = []
        for (spam, ham), messages in sorted(self._pending.items(), reverse=True):
            changes.append((b"".join(messages), spam, ham))
            steps = spam * len(messages), ham * len(messages)
            self.db.execute("UPDATE totals SET spam = spam + ?, ham = ham + ?", steps)
        self._pending, self._size = {}, 0
        _totals(self.db)  # Refuses to commit if they are wrong.
        buckets = _buckets([ids for ids, _, _ in changes])
        for start in range(0, len(buckets), _BUCKETS_AT_ONCE):
            self._update_counts(buckets[start : start + _BUCKETS_AT_ONCE], changes)

    def _update_counts(self, buckets: Sequence[int], changes: list[tuple[bytes, int, int]]) -> None:
        table = _read_table(self.db, buckets)
        for ids, spam, ham in changes:
            table = loops.count_ids(table, ids, spam, ham, buckets[0], buckets[-1])
        starts = memoryview(loops.index_table(table)).cast("q")
        entries = bytearray(table)  # sqlite3 binds this at once, but looks for an adapter of bytes.
        values: list[int | bytearray] = []
        emptied = []
        for bucket in buckets:
            if row := entries[starts[bucket] * _ENTRY_SIZE : starts[bucket + 1] * _ENTRY_SIZE]:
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


def read_counts(db: sqlite3.Connection) -> tuple[bytes, int, int]:
    """Give the whole table of counts, and the numbers of spam and of ham."""
    return _read_table(db, range(_BUCKETS)), *_totals(db)


def read_records(db: sqlite3.Connection) -> Iterator[Record]:
    """Give every message, in order of digest."""
    for digest, label, ids in db.execute("SELECT digest, label, ids FROM messages ORDER BY digest"):
        # A backup that cannot be imported must not take the place of one that can.
        blobs = isinstance(digest, bytes) and isinstance(ids, bytes)
        if not blobs or label not in LABELS or len(ids) % ID_SIZE:
            raise ValueError("a message's record is malformed")
        yield digest, label, ids


def read_cutoffs(db: sqlite3.Connection) -> SavedCutoffs | None:
    if format_of(db) == 1:
        return None
    row = db.execute("SELECT * FROM cutoffs").fetchone()
    return _checked_cutoffs(SavedCutoffs(*row)) if row else None


def write_cutoffs(db: sqlite3.Connection, cutoffs: SavedCutoffs) -> None:
    db.execute("DELETE FROM cutoffs")
    db.execute("INSERT INTO cutoffs VALUES (?, ?, ?, ?, ?)", _checked_cutoffs(cutoffs))


def _checked_cutoffs(cutoffs: SavedCutoffs) -> SavedCutoffs:
    if not 0 <= cutoffs.ham_cutoff <= cutoffs.spam_cutoff <= 1:
        raise ValueError("its cut-offs are out of range")
    return cutoffs


def _find(db: sqlite3.Connection, digests: Digests) -> list[Record]:
    """Give a message's records. One under an older digest is the closer match, so is first."""
    query = "SELECT digest, label, ids FROM messages WHERE digest = ?"
    return [record for digest in reversed(digests) for record in db.execute(query, (digest,))]


def _totals(db: sqlite3.Connection) -> tuple[int, int]:
    spam, ham = db.execute("SELECT spam, ham FROM totals").fetchone() or (-1, -1)
    if min(spam, ham) < 0:
        raise ValueError("its totals are missing or negative")
    return spam, ham


def _buckets(id_strings: list[bytes]) -> Sequence[int]:
    """List the rows of counts to read for these ids, in order."""
    if sum(map(len, id_strings)) > _MANY_IDS * ID_SIZE:
        return range(_BUCKETS)
    ids = b"".join(id_strings)
    return sorted({a << 8 | b for a, b in zip(ids[::ID_SIZE], ids[1::ID_SIZE], strict=True)})


def _read_table(db: sqlite3.Connection, buckets: Sequence[int]) -> bytes:
    if isinstance(buckets, range):
        wanted = f"BETWEEN {buckets[0]} AND {buckets[-1]}"
    else:
        wanted = f"IN ({','.join(map(str, buckets))})"
    # Joining a list of the rows would hold them all twice.
    table = io.BytesIO()
    for (entries,) in db.execute(
        f"SELECT entries FROM counts WHERE bucket {wanted} ORDER BY bucket"
    ):
        table.write(entries)
    return table.getvalue()
