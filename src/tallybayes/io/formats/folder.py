"""A folder of text files, with a subfolder for each class."""

import os
from collections.abc import Iterator
from contextlib import ExitStack

from tallybayes.data import arrays
from tallybayes.display import counted, printable
from tallybayes.errors import InputError
from tallybayes.io import limits
from tallybayes.io.formats.byte_stream import Bytes
from tallybayes.io.formats.text_blocks import NotText, TextBlocks
from tallybayes.io.options import ReadOptions
from tallybayes.io.table_file import Chunk, FileDialect, Request, TableFile
from tallybayes.notes import Notes

_CLUTTER = {"Thumbs.db", "desktop.ini", "__MACOSX", "_SUCCESS"}


def entries_of(path: str) -> list[os.DirEntry[str]]:
    """List a folder by name, without what is hidden or is left there by other programs."""
    try:
        with os.scandir(path) as found:
            kept = (e for e in found if not e.name.startswith(".") and e.name not in _CLUTTER)
            return sorted(kept, key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(
            f"Cannot read {printable(path)}: {error.strerror}.", "Check its permissions."
        ) from error


class TextFolder(TableFile):
    """One row a file, with columns text and label, and on request file.

    A folder without subfolders has no labels, which will do for predicting.
    """

    extras = ("file",)

    def __init__(self, path: str, options: ReadOptions, notes: Notes) -> None:
        super().__init__(printable(path), options, notes)
        self._path = path
        self._done = 0
        self.dialect = FileDialect(typed=True, mark=options.decimal)
        self._guesses = Notes()  # Of encodings, to be told in one note.
        entries = entries_of(path)
        self._files = [
            (entry.name, file) for entry in entries if entry.is_dir() for file in self._walk(entry)
        ]
        loose = [entry.path for entry in entries if entry.is_file()]
        self.names = ["text", "label"] if self._files else ["text"]
        if self._files and loose:
            self.notes.add(
                f"Skipped {counted(len(loose), 'file')} in {self.label} outside any subfolder."
            )
        self._files = self._files or [("", file) for file in loose]
        if not self._files:
            raise InputError(
                f"The folder {self.label} has nothing to read.",
                "Give it tables, or a subfolder of text files for each class.",
            )

    def _walk(self, folder: os.DirEntry[str]) -> Iterator[str]:
        for entry in entries_of(folder.path):
            if entry.is_dir(follow_symlinks=False):
                yield from self._walk(entry)
            elif entry.is_file():
                yield entry.path

    def progress(self) -> float | None:
        return self._done / len(self._files)

    def _text(self, file: str) -> str | None:
        with ExitStack() as stack:
            data = Bytes(file, stack)
            text = b""
            try:
                for block in TextBlocks(data, self.options, self._guesses):
                    if len(text := text + block) > limits.ROW_BYTES:
                        raise InputError(
                            f"{data.label} is over {limits.ROW_BYTES // limits.MIB} MiB, "
                            "which is the limit for one document.",
                            "Split or remove it.",
                        )
            except NotText:
                self.bad_row(printable(self._short(file)), "is not text", "Remove that file")
                return None
        return text.decode()

    def _short(self, file: str) -> str:
        return os.path.relpath(file, self._path)

    def report(self) -> None:
        if guesses := [note.text for note in self._guesses]:
            message, *others = guesses
            if others:
                message += f" The same goes for {counted(len(others), 'more file')}."
            self.notes.add(message)
        super().report()

    def read(self, request: Request) -> Chunk | None:
        if self._done == len(self._files):
            return None
        rows: list[dict[str, str]] = []
        skipped, size = [], 0
        while self._done < len(self._files) and size < 2 * limits.BLOCK_BYTES:
            label, file = self._files[self._done]
            self._done += 1
            if (text := self._text(file)) is None:
                skipped.append(len(rows))
            else:
                rows.append({"text": text, "label": label, "file": self._short(file)})
                size += len(text) + len(file)
        columns = {name: arrays.strings([row[name] for row in rows]) for name in request.names}
        return Chunk(self, columns, len(rows), lambda row: printable(rows[row]["file"]), skipped)
