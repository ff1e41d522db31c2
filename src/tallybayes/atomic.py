"""Writing a file so that a crash leaves the old one or the new one, whole."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterator
from typing import BinaryIO

from tallybayes.errors import InputError


class OutputError(InputError, OSError):
    """A file could not be written."""


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], mode: int = 0o666) -> Iterator[BinaryIO]:
    """Write to a temporary file that takes the place of `path` if the block succeeds.

    A file that is replaced keeps its permissions; a new one gets `mode`, less the umask.
    """
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # Renaming over a device or a pipe, such as /dev/null, would destroy it.
            with open(path, "wb") as file:
                yield file
            return
        with open(temporary, "xb", opener=lambda p, flags: os.open(p, flags, mode)) as file:
            if os.path.exists(target):
                os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        if isinstance(error, InputError) or error.filename not in (None, temporary, path):
            raise
        raise OutputError(
            f"Cannot write {os.fspath(path)}: {error.strerror or error}.",
            "Name a file in a folder that exists, is writable and has room.",
        ) from error
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)


@contextlib.contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Make other processes that would update `path` wait. A crash releases the lock."""
    if sys.platform == "win32":
        import msvcrt

        # Windows cannot replace an open file, so the lock is held on one beside it.
        with open(f"{os.fspath(path)}.lock", "ab") as beside:
            while True:
                with contextlib.suppress(OSError):
                    msvcrt.locking(beside.fileno(), msvcrt.LK_LOCK, 1)
                    break
            yield
        return

    import fcntl

    while True:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # Whoever held the lock may have renamed a new file into place meanwhile.
            if os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                yield
                return
