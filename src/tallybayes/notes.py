"""Notes: what was skipped, assumed or left out, and is worth telling the user.

Work that may have something to say is given a `Notes` to add to. Whoever makes that object decides
what becomes of them: a public function warns, a command prints, and a server sends them back.
"""

import contextlib
import os
import sys
import warnings
from collections import namedtuple
from collections.abc import Callable, Hashable, Iterator

from tallybayes.errors import TallybayesWarning


# Importing typing, for its NamedTuple, would make filtering a message 7% slower.
class Note(namedtuple("Note", ["text", "flags", "category"])):
    """`flags` is the same as `text`, with any advice in the command line's terms."""

    text: str
    flags: str
    category: type[Warning]


Show = Callable[[Note], None]


class Notes:
    """The notes of one piece of work, in order. Each is passed to `show` as it is added.

    Only the first on a topic is kept, so a second pass or another fold repeats nothing.

    >>> notes = Notes()
    >>> for n_rows in (80, 81):
    ...     notes.add(f"Column 'id' differs in all {n_rows} rows.", topic=("distinct", "id"))
    >>> [note.text for note in notes]
    ["Column 'id' differs in all 80 rows."]
    """

    def __init__(self, show: Show | None = None) -> None:
        self._show = show
        self._by_topic: dict[Hashable, Note] = {}

    def add(
        self,
        text: str,
        *,
        flags: str | None = None,
        topic: Hashable = None,
        category: type[Warning] = TallybayesWarning,
    ) -> None:
        """Add a note. Give a `topic` if its figures may differ when the work is repeated."""
        note = Note(text, flags or text, category)
        if self._by_topic.setdefault(topic or text, note) is note and self._show:
            self._show(note)

    def __iter__(self) -> Iterator[Note]:
        return iter(self._by_topic.values())


def warn(note: Note) -> None:
    """Give a note as a warning that points at the line that called into the package."""
    # A function under a context manager's decorator is called from contextlib.
    package = os.path.dirname(__file__) + os.sep, contextlib.__file__
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(note.text, note.category, stacklevel=level)
