"""The vectors of texts that have been encoded, since tuning, counting and each fold need them."""

import contextlib
import hashlib
import os
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import sqlite3

_RECENT = 10_000  # Texts that are kept when no work has asked for all to be.
_MEMORY_KIB = 32 * 1024  # The rest spill to a temporary file, which SQLite deletes.


class VectorCache:
    """Vectors as bytes, under a hash of the encoder and the text."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._keepers = 0
        # By process, since a connection must be neither used nor closed after a fork.
        self._databases: dict[int, sqlite3.Connection] = {}

    @property
    def _database(self) -> "sqlite3.Connection":
        if os.getpid() not in self._databases:
            import sqlite3

            database = sqlite3.connect("", check_same_thread=False, isolation_level=None)
            database.execute(f"PRAGMA cache_size = -{_MEMORY_KIB}")
            database.execute("PRAGMA journal_mode = OFF")
            database.execute("CREATE TABLE vectors (key BLOB UNIQUE, vector BLOB)")
            self._databases[os.getpid()] = database
        return self._databases[os.getpid()]

    def get(self, digest: str, texts: Sequence[str]) -> list[bytes | None]:
        query = "SELECT vector FROM vectors WHERE key = ?"
        with self._lock:
            database = self._database
            rows = [database.execute(query, [_key(digest, text)]).fetchone() for text in texts]
        return [row and row[0] for row in rows]

    def put(self, digest: str, texts: Sequence[str], vectors: Sequence[bytes]) -> None:
        rows = [(_key(digest, text), vector) for text, vector in zip(texts, vectors, strict=True)]
        with self._lock:
            self._database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            self._trim()

    @contextlib.contextmanager
    def keeping_all(self) -> Iterator[None]:
        """Forget no text during the block, so that none is encoded twice."""
        with self._lock:
            self._keepers += 1
        try:
            yield
        finally:
            with self._lock:
                self._keepers -= 1
                self._trim()

    def _trim(self) -> None:
        if not self._keepers and os.getpid() in self._databases:
            self._database.execute(
                "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [_RECENT]
            )


def _key(digest: str, text: str) -> bytes:
    return hashlib.sha256((digest + text).encode()).digest()[:16]


ENCODED = VectorCache()
