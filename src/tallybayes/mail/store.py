"""What the filter has learnt.

`messages` is the record: each message's digest, label and token ids. `counts` and `totals` are
sums of it, and `claims` says who gave each label and when.

A token's id is a hash, so nothing depends on the order of learning. Counts are kept in 65,536
rows, by the first two bytes of the id: one message reads a few hundred rows at any size of store,
and a bulk run reads them all far faster than it could a row per token.
"""

import io
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence

from tallybayes.mail.cutoffs import ENOUGH_HAM, Cutoffs, GivenCutoffs, SavedCutoffs, chosen_cutoffs
from tallybayes.mail.database import FORMAT, Database, default_path, format_of
from tallybayes.mail.identity import Digests
from tallybayes.mail.message_scorer import MessageScorer
from tallybayes.mail.message_tokens import ID_SIZE, Ids

LABELS = ("spam", "ham")

_BUCKETS, ENTRY_SIZE = 2**16, 11
_MANY_IDS = 30_000  # From here on, reading every row costs less than picking them.

# A message as the store holds it: a digest, a label and token ids.
Record = tuple[bytes, str, bytes]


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
            return read_totals(db) if db else (0, 0)

    def count_tokens(self) -> int:
        with self.reading() as db:
            if db is None:
                return 0
            (size,) = db.execute("SELECT total(length(entries)) FROM counts").fetchone()
            return int(size) // ENTRY_SIZE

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
                buckets = buckets_of([section for ids in messages for section in ids])
            scorer = MessageScorer(read_table(db, buckets), *read_totals(db))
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
        return self.scorer(messages).verdicts(messages, self.cutoffs(given), ENOUGH_HAM)

    def saved_cutoffs(self) -> SavedCutoffs | None:
        with self.reading() as db:
            return read_cutoffs(db) if db else None

    def save_cutoffs(self, cutoffs: SavedCutoffs) -> None:
        with self.writing() as db:
            write_cutoffs(db, cutoffs)

    def labels(self, messages: Iterable[Digests]) -> list[str | None]:
        """Give the label that each message was learnt under, if it was."""
        with self.reading() as db:
            found = [find_records(db, digests) if db else [] for digests in messages]
        return [records[0][1] if records else None for records in found]

    def drop_scorer(self) -> None:
        """Forget the cached counts, since SQLite does not report a connection's own changes."""
        self._cached_scorer = None
        self._buckets_read = 0


def read_counts(db: sqlite3.Connection) -> tuple[bytes, int, int]:
    """Give the whole table of counts, and the numbers of spam and of ham."""
    return read_table(db, range(_BUCKETS)), *read_totals(db)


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


def find_records(db: sqlite3.Connection, digests: Digests) -> list[Record]:
    """Give a message's records. One under an older digest is the closer match, so is first."""
    query = "SELECT digest, label, ids FROM messages WHERE digest = ?"
    return [record for digest in reversed(digests) for record in db.execute(query, (digest,))]


def read_totals(db: sqlite3.Connection) -> tuple[int, int]:
    spam, ham = db.execute("SELECT spam, ham FROM totals").fetchone() or (-1, -1)
    if min(spam, ham) < 0:
        raise ValueError("its totals are missing or negative")
    return spam, ham


def buckets_of(id_strings: list[bytes]) -> Sequence[int]:
    """List the rows of counts to read for these ids, in order."""
    if sum(map(len, id_strings)) > _MANY_IDS * ID_SIZE:
        return range(_BUCKETS)
    ids = b"".join(id_strings)
    return sorted({a << 8 | b for a, b in zip(ids[::ID_SIZE], ids[1::ID_SIZE], strict=True)})


def read_table(db: sqlite3.Connection, buckets: Sequence[int]) -> bytes:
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
