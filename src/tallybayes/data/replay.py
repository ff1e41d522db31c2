"""Reading labelled rows more than once, in flat memory."""

import contextlib
import dataclasses
import pickle
import tempfile
import weakref
from collections.abc import Collection, Iterator
from typing import IO

import numpy as np

from tallybayes.data.batches import Batch, Layout
from tallybayes.data.examples import DerivedExamples, Examples
from tallybayes.data.frames import Name
from tallybayes.errors import InputError

_IN_MEMORY = 2**24  # Bytes of a stream that are held before a file is opened for them.


def rereadable(examples: Examples) -> Examples:
    """Let examples be read again. A later pass may ask only for columns that the first did."""
    return examples if examples.rereadable else _Recorded(examples)


class _Recorded(DerivedExamples):
    """Keeps the batches of the first pass: a stream's in a temporary file, a frame's as views."""

    def __init__(self, original: Examples) -> None:
        super().__init__(original)
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, _discard, self._spool)
        self._kept: list[Batch | int] | None = None

    def batches(self, layout: Layout, needed: Collection[Name], jobs: int = 1) -> Iterator[Batch]:
        if self._kept is None:
            batches = self._original.batches(layout, needed, jobs)
            self._kept = [self._write(batch) if self.n_rows is None else batch for batch in batches]
        for batch in map(self._recall, self._kept):
            yield dataclasses.replace(batch, columns={name: batch.columns[name] for name in needed})

    def _write(self, batch: Batch) -> int:
        start = self._spool.tell()
        try:
            # A slice of an Arrow array would be pickled with the whole of its parent.
            pickle.dump(batch.take(np.arange(len(batch))), self._spool, pickle.HIGHEST_PROTOCOL)
            self._spool.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep a copy of the input for a second pass: {error.strerror or error}.",
                "Point TMPDIR at a folder with room, or use NaiveBayes, which reads once.",
                "Point TMPDIR at a folder with room, give a file by name, or use --plain.",
            ) from None
        return start

    def _recall(self, item: Batch | int) -> Batch:
        if isinstance(item, Batch):
            return item
        # The spool has no name, so these are bytes that this process wrote.
        self._spool.seek(item)
        batch: Batch = pickle.load(self._spool)
        return batch


def _discard(spool: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # On a full disk, closing fails as writing did.
        spool.close()
