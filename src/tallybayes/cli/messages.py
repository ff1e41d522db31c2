"""Notes and errors on standard error. The mail commands use this too, so it imports little."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator

from tallybayes.display import printable
from tallybayes.errors import InputError
from tallybayes.notes import Note


class UsageError(InputError):
    """The arguments of a mail command make no sense."""


def print_message(text: str) -> None:
    """Write to standard error, escaping control characters.

    Having nowhere to write must not fail the command, which may be delivering mail.
    """
    if sys.stderr is None or sys.stderr.closed:
        return
    lines = [printable(line) for line in text.split("\n")]
    try:
        print(*lines, sep="\n", file=sys.stderr, flush=True)
    except OSError:
        discard_output(sys.stderr.fileno())


def print_note(note: Note) -> None:
    print_message(f"Note: {note.flags}")


def print_error(error: BaseException) -> None:
    """Report an exception without a traceback, giving any advice in terms of flags."""
    if isinstance(error, InputError):
        text = f"{error.problem} {error.flags}".strip()
    elif isinstance(error, OSError):
        text = f"{error.filename or 'Input or output failed'}: {error.strerror or error}."
    else:
        text = f"{type(error).__name__}: {error}"
    print_message(f"Error: {text}")


def discard_output(descriptor: int) -> None:
    """Silence a stream that has failed, or what it still buffers fails again as Python exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


@contextlib.contextmanager
def notes_on_stderr() -> Iterator[None]:
    """Print each distinct warning from another library once, as a note."""
    printed: set[str] = set()

    def print_warning(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in printed:
            printed.add(str(message))
            print_message(f"Note: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = print_warning
        yield
