"""A folder of text files, with a subfolder for each class."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from tallybayes.data import arrays
from tallybayes.display import counted, printable
from tallybayes.errors import InputError
from tallybayes.io import limits, source
from tallybayes.io.formats.decoding import NotText, text_blocks
from tallybayes.io.formats.unpacking import Bytes, suffixes
from tallybayes.io.options import ReadOptions
from tallybayes.io.source import Chunk, Source
from tallybayes.notes import Notes

_CLUTTER = {"Thumbs.db", "desktop.ini", "__MACOSX", "_SUCCESS"}
_TABLES = {".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".ods", ".arff", ".jsonl"}


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER


class Folder(Source):
    """One row a file, with columns text and label, and on request file.

    A folder without subfolders has no labels, which will do for predicting.
    """

    typed = True
    extras = ("file",)

    def __init__(self, path: str, options: ReadOptions, notes: Notes) -> None:
        super().__init__(printable(path), options, notes)
        self._path = path
        self._done = 0
        self._guesses: list[str] = []
        entries = self._entries(path)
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
        if all(suffixes(file)[0] in _TABLES for _, file in self._files):
            raise InputError(
                f"The folder {self.label} has no text files.",
                "Give it a subfolder of text files for each class. "
                "To read tables that are in it, name the files themselves.",
            )

    def _entries(self, path: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(path) as found:
                return sorted((e for e in found if not _is_clutter(e.name)), key=lambda e: e.name)
        except OSError as error:
            raise InputError(
                f"Cannot read {printable(path)}: {error.strerror}.", "Check its permissions."
            ) from error

    def _walk(self, folder: os.DirEntry[str]) -> Iterator[str]:
        for entry in self._entries(folder.path):
            if entry.is_dir(follow_symlinks=False):
                yield from self._walk(entry)
            elif entry.is_file():
                yield entry.path

    def progress(self) -> float | None:
        return self._done / len(self._files)

    def note_encoding(self, encoding: str, message: str) -> None:
        self._guesses.append(message)

    def _text(self, file: str) -> str | None:
        with ExitStack() as stack:
            data = Bytes(file, stack)
            text = b""
            try:
                for block in text_blocks(data, self.options, self.note_encoding):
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

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        while self._done < len(self._files):
            yield self._next_chunk(names)
        if self._guesses:
            message, *others = self._guesses
            if others:
                message += f" The same goes for {counted(len(others), 'more file')}."
            self.notes.add(message)

    def _next_chunk(self, names: Sequence[str]) -> Chunk:
        rows: list[dict[str, str]] = []
        skipped, size = [], 0
        while self._done < len(self._files) and size < 2 * source.BLOCK_BYTES:
            label, file = self._files[self._done]
            self._done += 1
            if (text := self._text(file)) is None:
                skipped.append(len(rows))
            else:
                rows.append({"text": text, "label": label, "file": self._short(file)})
                size += len(text) + len(file)
        columns = {name: arrays.strings([row[name] for row in rows]) for name in names}
        return Chunk(self, columns, len(rows), lambda row: printable(rows[row]["file"]), skipped)
