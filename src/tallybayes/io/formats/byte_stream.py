"""The bytes of a file or of standard input, with any compression undone."""

import os
import re
import stat
import sys
import zlib
from contextlib import ExitStack
from typing import IO, Any, cast

import pyarrow as pa

from tallybayes.display import printable
from tallybayes.errors import InputError

_HEAD_BYTES = 4096
_COMPRESSION = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)
COMPRESSED_SUFFIXES = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd"}


def suffixes(path: str) -> tuple[str, str | None]:
    """Split a file's name into the extension of its format, and its compression.

    >>> suffixes("Rows.CSV.gz")
    ('.csv', 'gzip')
    """
    stem, last = os.path.splitext(path.lower())
    if last in COMPRESSED_SUFFIXES:
        return os.path.splitext(stem)[1], COMPRESSED_SUFFIXES[last]
    return last, None


def can_reread(path: str) -> bool:
    return path != "-" and (os.path.isfile(path) or os.path.isdir(path))


class _Peeked:
    """A stream whose first bytes can be looked at, even if it is a pipe."""

    closed = False

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.head = self._unread = stream.read(_HEAD_BYTES)

    def read(self, size: int) -> bytes:
        given, self._unread = self._unread[:size], self._unread[size:]
        return given + self._stream.read(size - len(given))

    def close(self) -> None:
        """Leave the stream to its owner."""


class Bytes:
    """An open input. `head` is its first bytes, unpacked; `stack` will close it."""

    def __init__(self, path: str, stack: ExitStack) -> None:
        self.path = path
        self.label = "standard input" if path == "-" else printable(path)
        self._stack = stack
        self._size = 0
        self._compression: str | None = None
        self._faults: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error)
        try:
            self._file = self._open()
            self._stream = _Peeked(self._file)
            if found := _COMPRESSION.match(self._stream.head):
                self._compression = found.lastgroup
                self._stream = _Peeked(self._unpacker(self._stream))
        except self._faults as error:
            raise self._unreadable(error) from error
        self.head = self._stream.head

    def _open(self) -> IO[bytes]:
        if self.path == "-":
            if sys.stdin is None:
                raise OSError("it is closed")
            return sys.stdin.buffer
        file = self._stack.enter_context(open(self.path, "rb"))  # noqa: SIM115
        status = os.fstat(file.fileno())
        self._size = status.st_size if stat.S_ISREG(status.st_mode) else 0
        return file

    def _unpacker(self, packed: Any) -> IO[bytes]:
        if self._compression == "xz":  # The one that Arrow lacks.
            import lzma

            self._faults += (lzma.LZMAError,)
            return lzma.LZMAFile(packed)
        if self._compression == "gzip":  # Arrow refuses the zeros that pad some of these files.
            import gzip

            return cast(IO[bytes], gzip.GzipFile(fileobj=packed, mode="rb"))
        unpacked = pa.CompressedInputStream(pa.PythonFile(packed, "r"), self._compression)
        return cast(IO[bytes], self._stack.enter_context(unpacked))

    def _unreadable(self, error: Exception) -> InputError:
        if self._compression:
            return InputError(
                f"{self.label} is a damaged or incomplete {self._compression} file: {error}.",
                "Copy or compress it again.",
            )
        reason = getattr(error, "strerror", None) or error
        fix = "Check the file's name and permissions."
        hint = " Only explain takes values as COLUMN=VALUE." if "=" in self.label else ""
        return InputError(f"Cannot read {self.label}: {reason}.", fix, fix + hint)

    def read(self, size: int) -> bytes:
        try:
            return self._stream.read(size)
        except self._faults as error:
            raise self._unreadable(error) from error

    def read_lines(self, size: int) -> bytes:
        """Read at least `size` bytes, and on to the line's end if that is near and easily found.

        It spares the caller a copy of every block, to join it to the start of its first line.
        """
        if self._size and not self._compression and (at := self._file.tell()) > _HEAD_BYTES:
            self._file.seek(at + size)
            size += len(self._file.readline(size // 64))
            self._file.seek(at)
        return self.read(size)

    def progress(self) -> float | None:
        return min(self._file.tell() / self._size, 1.0) if self._size else None

    def seekable(self) -> IO[bytes]:
        """Give the whole input as a real file, for formats that keep their index at the end."""
        if self._size and not self._compression:
            self._file.seek(0)
            return self._file
        import tempfile

        copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        while block := self.read(2**20):
            copy.write(block)
        copy.seek(0)
        return copy
