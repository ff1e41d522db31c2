"""The store's SQLite file: its tables and formats, transactions, and what to say when it fails."""

import contextlib
import os
import sqlite3
import sys
import time
from _thread import RLock  # The same as threading's, without the wait to import it.
from collections.abc import Iterator

from tallybayes.errors import InputError

# Format 2 kept no sources, but ham that has been in Junk was put right by the user.
_OLD_RESCUES = (
    "SELECT digest FROM messages JOIN claims USING (digest)"
    " WHERE label = 'ham' AND filed IS NULL AND digest IN (SELECT digest FROM imap_junked)"
)
MARK_OLD_RESCUES = (
    f"UPDATE imap_junked SET by_filter = 0 WHERE digest IN ({_OLD_RESCUES})",
    f"UPDATE claims SET source = 'move', filed = 'ham' WHERE digest IN ({_OLD_RESCUES})",
)

# What each format adds to the one before. A store is upgraded when it is first written to.
_SCHEMAS = {
    1: (
        "CREATE TABLE messages"
        " (digest BLOB NOT NULL UNIQUE, label TEXT NOT NULL, ids BLOB NOT NULL)",
        "CREATE TABLE counts (bucket INTEGER PRIMARY KEY, entries BLOB NOT NULL)",
        "CREATE TABLE totals (spam INTEGER NOT NULL, ham INTEGER NOT NULL)",
        "INSERT INTO totals VALUES (0, 0)",
    ),
    2: (
        "CREATE TABLE cutoffs"
        " (spam REAL NOT NULL, ham REAL NOT NULL, n_spam INTEGER NOT NULL, n_ham INTEGER NOT NULL)",
        "CREATE TABLE imap_folders (id INTEGER PRIMARY KEY, account TEXT NOT NULL,"
        " name TEXT NOT NULL, uidvalidity INTEGER NOT NULL, UNIQUE (account, name))",
        "CREATE TABLE imap_messages (folder INTEGER NOT NULL, uid INTEGER NOT NULL,"
        " state TEXT NOT NULL, digest BLOB NOT NULL, ids BLOB, PRIMARY KEY (folder, uid))",
        "CREATE TABLE imap_junked (account TEXT NOT NULL, digest BLOB NOT NULL,"
        " by_filter INTEGER NOT NULL, PRIMARY KEY (account, digest)) WITHOUT ROWID",
    ),
    3: (
        # A `Claim` and a `Filing` for each message, learnt or not. The label is in `messages`.
        "CREATE TABLE claims (digest BLOB PRIMARY KEY, source TEXT, time REAL NOT NULL, filed TEXT,"
        " folder BLOB, filed_at REAL NOT NULL DEFAULT 0, has_moved INTEGER NOT NULL DEFAULT 0,"
        " copy_folder BLOB) WITHOUT ROWID",
        "INSERT INTO claims (digest, source, time)"
        " SELECT digest, 'folder', strftime('%s', 'now') FROM messages",
        *MARK_OLD_RESCUES,
        "ALTER TABLE cutoffs ADD COLUMN n_doubtful_ham INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE imap_folders ADD COLUMN uidnext INTEGER",
        "ALTER TABLE imap_messages ADD COLUMN mark TEXT",
        "CREATE INDEX imap_digests ON imap_messages (digest)",
        "CREATE INDEX imap_junked_digests ON imap_junked (digest)",
    ),
}
FORMAT = max(_SCHEMAS)

_APPLICATION_ID = int.from_bytes(b"TbMl")
_LOCK_TIMEOUT = 120  # Seconds to wait for another learner's batch.


class StoreError(InputError):
    """The store cannot be read or written."""


def default_path() -> str:
    """Give `$TALLYBAYES_DB`, or else a file in the user's data folder."""
    if path := os.environ.get("TALLYBAYES_DB"):
        return path
    if sys.platform in ("win32", "darwin"):
        import platformdirs

        folder = platformdirs.user_data_dir("tallybayes", appauthor=False)
    else:  # Importing platformdirs would make filtering a third slower.
        home = os.environ.get("XDG_DATA_HOME", "").strip() or os.path.expanduser("~/.local/share")
        folder = os.path.join(home, "tallybayes")
    return os.path.join(folder, "mail.db")


def format_of(db: sqlite3.Connection) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    return version


class Database:
    """A file that is opened when first needed, and created when first written to."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._immutable = False
        self._opened_as: tuple[int, ...] = ()
        self._lock = RLock()

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def exists(self) -> bool:
        with self.reading() as db:
            return db is not None

    def create(self) -> None:
        """Make an empty store, or bring one up to the current format."""
        with self.writing():
            pass

    def copy_to(self, path: str) -> None:
        with self.reading() as db:
            if db:
                with contextlib.closing(sqlite3.connect(path)) as copy:
                    db.backup(copy)

    def shrink(self) -> None:
        """Give the file's unused pages back to the disk."""
        with self._lock, self._translating_errors():
            self._connect().execute("VACUUM")
            self._connect().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        """Give a consistent view of the store as it is now, or None if there is none yet."""
        with self._lock, self._translating_errors():
            if self._connection and self._is_stale():
                self.close()
            if not self._connection and not self._signature():
                yield None
                return
            db = self._connect()
            db.execute("BEGIN")
            with db:
                yield db if self._has_tables(db) else None
            if self._immutable and self._signature() != self._opened_as:
                raise StoreError(
                    f"The mail store {self.path} changed while it was read.",
                    "Try again. A reader that may write in its folder never meets this.",
                )

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Give a transaction on a store of the current format."""
        with self._lock, self._translating_errors():
            if not self.exists():
                self._create()
            db = self._connect()
            db.execute("BEGIN IMMEDIATE")
            with db:
                self._upgrade(db)
                yield db

    def _upgrade(self, db: sqlite3.Connection) -> None:
        current = format_of(db) if self._has_tables(db) else 0
        for version in range(current + 1, FORMAT + 1):
            for statement in _SCHEMAS[version]:
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {version}")

    def _connect(self) -> sqlite3.Connection:
        if not self._connection:
            path = os.path.realpath(self.path)
            uri = "file:" + path.replace("%", "%25").replace("?", "%3F").replace("#", "%23")
            # SQLite cannot make its lock files in a read-only folder. Unless a learner has made
            # them, it reads there only on the promise that the file will not change.
            self._immutable = not (os.access(os.path.dirname(path), os.W_OK) or self._has_log())
            self._opened_as = self._signature()
            uri += "?mode=ro&immutable=1" if self._immutable else "?mode=rw"
            self._connection = sqlite3.connect(
                uri, timeout=_LOCK_TIMEOUT, isolation_level=None, check_same_thread=False, uri=True
            )
        return self._connection

    def _is_stale(self) -> bool:
        """Say whether the file has changed in a way that the connection would not notice."""
        return self._signature() != self._opened_as or (self._immutable and self._has_log())

    def _signature(self) -> tuple[int, ...]:
        """Identify the file, and its version too if it is open as immutable."""
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return ()
        if self._immutable:
            return status.st_ino, status.st_size, status.st_mtime_ns
        return (status.st_ino,)

    def _has_log(self) -> bool:
        return os.path.exists(os.path.realpath(self.path) + "-wal")

    def _create(self) -> None:
        os.makedirs(os.path.dirname(os.path.abspath(self.path)), mode=0o700, exist_ok=True)
        if not self._connection:  # Closing a second handle would drop SQLite's locks.
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        if os.path.isfile(self.path):
            os.chmod(self.path, 0o600)
        # With a write-ahead log, readers never wait for a learner. Turning it on fails at once,
        # without waiting, if another process is doing the same.
        deadline = time.monotonic() + _LOCK_TIMEOUT
        while True:
            try:
                self._connect().execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if "BUSY" not in error.sqlite_errorname or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _has_tables(self, db: sqlite3.Connection) -> bool:
        (application,) = db.execute("PRAGMA application_id").fetchone()
        version = format_of(db)
        if application == _APPLICATION_ID and version > FORMAT:
            raise StoreError(
                f"The mail store {self.path} has format {version}, and this release reads "
                f"up to {FORMAT}.",
                "Upgrade tallybayes.",
            )
        if application == _APPLICATION_ID:
            return True
        # SQLite takes a file of one byte for an empty database.
        if db.execute("SELECT 1 FROM sqlite_master").fetchone() or os.path.getsize(self.path) == 1:
            raise StoreError(f"{self.path} is not a tallybayes mail store.", "Name another file.")
        return False

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        # The kernel refuses tables that are out of order, and counts that would go negative.
        except (OSError, sqlite3.DatabaseError, ValueError, IndexError, TypeError) as error:
            missing_table = getattr(error, "sqlite_errorname", "") == "SQLITE_ERROR"
            if isinstance(error, OSError | sqlite3.OperationalError) and not missing_table:
                cause = getattr(error, "strerror", None) or error
                raise StoreError(
                    f"Cannot use the mail store {self.path}: {cause}.",
                    "Check that it is a file that you may write, on a disk with room, "
                    "and that no other program keeps it locked.",
                ) from error
            raise StoreError(
                f"The mail store {self.path} is damaged, or is not a store: {error}.",
                "Move it aside, then import a backup or learn your folders again.",
            ) from error
