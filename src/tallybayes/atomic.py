"""Writing a file so that a crash leaves the old one or the new one, whole."""

import contextlib
import glob
import os
import stat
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
    target, hidden = os.path.realpath(path), _hidden_beside(path)
    stem = f"{hidden}.{os.urandom(4).hex()}"
    temporary, lock = f"{stem}.tmp", f"{stem}.lock"
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # Renaming over a device or a pipe, such as /dev/null, would destroy it.
            with open(path, "wb") as file:
                yield file
            return
        _remove_abandoned(hidden)
        with _holding(lock):
            with open(temporary, "xb", opener=lambda p, flags: os.open(p, flags, mode)) as file:
                if os.path.exists(target):
                    os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, target)
    except OSError as error:
        ours = (None, path, temporary, lock, os.path.dirname(target))
        if isinstance(error, InputError) or error.filename not in ours:
            raise
        raise _unwritable(path, error) from error
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)


@contextlib.contextmanager
def scratch_folder(path: str | os.PathLike[str]) -> Iterator[str]:
    """Give a private folder beside `path`. After a crash, the next writer there removes it."""
    stem = f"{_hidden_beside(path)}.{os.urandom(4).hex()}"
    with _holding(f"{stem}.lock"):
        os.mkdir(f"{stem}.tmp", 0o700)
        try:
            yield f"{stem}.tmp"
        finally:
            _remove(f"{stem}.tmp")


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        import shutil

        shutil.rmtree(path, ignore_errors=True)
    else:
        os.unlink(path)


@contextlib.contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Make other processes that would update `path` wait. A crash releases the lock."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(_holding(f"{_hidden_beside(path)}.lock"))
        except OSError as error:
            raise _unwritable(path, error) from error
        yield


def _hidden_beside(path: str | os.PathLike[str]) -> str:
    folder, name = os.path.split(os.path.realpath(path))
    return os.path.join(folder, f".{name[:100]}")


@contextlib.contextmanager
def _holding(lock: str, wait: bool = True) -> Iterator[None]:
    """Hold a lock whose file is removed afterwards. If not to `wait`, raise TimeoutError."""
    from filelock import FileLock

    os.stat(os.path.dirname(lock))  # filelock would create a folder whose name was mistyped.
    with FileLock(lock, blocking=wait):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                os.unlink(lock)


def _remove_abandoned(hidden: str) -> None:
    """Remove the temporary files of writers that were killed, whose locks are therefore free."""
    found = glob.glob(f"{glob.escape(hidden)}.{'[0-9a-f]' * 8}.*")
    stems = {stem for stem, suffix in map(os.path.splitext, found) if suffix in (".tmp", ".lock")}
    for stem in stems:
        with contextlib.suppress(OSError), _holding(f"{stem}.lock", wait=False):
            _remove(f"{stem}.tmp")


def _unwritable(path: str | os.PathLike[str], error: OSError) -> OutputError:
    return OutputError(
        f"Cannot write {os.fspath(path)}: {error.strerror or error}.",
        "Name a file in a folder that exists, is writable and has room.",
    )
