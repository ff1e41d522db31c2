"""Text in any encoding, with any line ends, as blocks of UTF-8 with line feeds."""

import codecs
import re
from collections.abc import Iterator

import numpy as np

from tallybayes.charsets import find_encoding
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.io import limits
from tallybayes.io.formats.byte_stream import Bytes
from tallybayes.io.options import ReadOptions
from tallybayes.notes import Notes

_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
_WORD_PAST_ASCII = re.compile(r'[^\s,;|"]{0,20}[^\x00-\x7f][^\s,;|"]{0,20}')
# An accented letter within a word, a typographic quote or dash, and the signs £ and €.
_WESTERN_UTF8 = re.compile(
    rb"\xc3[\x80-\xbf](?:[a-z]|(?<=[a-z]..))|\xe2\x80[\x93-\xa6]|\xc2\xa3\d|\xe2\x82\xac"
)


class NotText(InputError):
    """The bytes are not text in any encoding."""


class TextBlocks:
    """An input as UTF-8, in blocks that may end anywhere between two characters.

    Unless it is given, the encoding is that of the first block that is not plain ASCII, however
    far down. If it had to be guessed, `found` has it from then on.
    """

    def __init__(self, data: Bytes, options: ReadOptions, notes: Notes) -> None:
        self.found: dict[str, str] = {}
        self._data = data
        self._options = options
        self._notes = notes

    def __iter__(self) -> Iterator[bytes]:
        data, options = self._data, self._options
        encoding = options.encoding
        if encoding and codecs.lookup(encoding).name in ("utf-16", "utf-32") and b"\0" in data.head:
            # These names leave the byte order open.
            encoding = find_encoding(data.head) or encoding
        decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
        line = 1
        started = final = False
        returns = b""  # Those that end a block, which may be the start of a line end.
        while not final:
            block = data.read_lines(limits.BLOCK_BYTES)
            final = len(block) < limits.BLOCK_BYTES
            if decoder is None and (
                not block.isascii() or (not started and _CONTROL.search(data.head))
            ):
                # The block may end within a character, which would count against UTF-8.
                block += data.read(3)
                whole = block[: codecs.utf_8_decode(block, "ignore", final)[1]]
                encoding = self._encoding(whole)
                decoder = codecs.getincrementaldecoder(encoding)()
            if self.found:
                _refuse_utf8(block, data.label, line)
            if decoder:
                try:
                    block = decoder.decode(block, final).encode(errors="replace")
                except UnicodeError as error:
                    raise _invalid(error, data.label, line, encoding) from None
            block = returns + block
            while not started and block.startswith(codecs.BOM_UTF8):
                block = block.removeprefix(codecs.BOM_UTF8)
            if not block:
                continue
            started = True
            if b"\r" in block:
                whole = block if final else block.removesuffix(b"\r").removesuffix(b"\r")
                block, returns = _line_feeds(whole), block[len(whole) :]
            line += count_lines(block)
            # DOS programs end a file with Ctrl-Z.
            yield block.removesuffix(b"\x1a") if final else block

    def _encoding(self, block: bytes) -> str:
        label, options = self._data.label, self._options
        told = options.remembered.told.get("encoding")
        guessed = options.remembered.found.get("encoding")
        # Training's UTF-16 would fit almost any bytes, and a file in it shows that by itself.
        told = None if told and codecs.lookup(told).name.startswith("utf") else told
        encoding = find_encoding(block, told, guessed)
        if encoding is None:
            raise NotText(
                f"{label} is not text, nor a table in a known format.",
                "Give CSV, TSV, JSON, Parquet, Arrow, ARFF or a workbook.",
            )
        if encoding.startswith("utf") or encoding == told:
            return encoding
        # Show a word as it was read, since on a few accents the guess is often wrong.
        name = re.sub(r"^cp(?=125\d$)", "Windows-", encoding)
        line = next((line for line in block.splitlines() if not line.isascii()), b"")
        word = _WORD_PAST_ASCII.search(line.decode(encoding, "replace"))
        example = f", giving {quoted(word[0])}" if word else ""
        when = ", made in training" if encoding == guessed else ""
        hint = "windows-1250 for Central" if encoding == "cp1252" else "windows-1252 for Western"
        self.found = {"encoding": encoding}
        self._notes.add(
            f"{label} has text that is not UTF-8, which was read as {name}{example}. "
            f"That is a guess{when}. If it is wrong, save the file as UTF-8 or name its "
            f"encoding (--encoding {hint} European text)."
        )
        return encoding


def _refuse_utf8(block: bytes, label: str, line: int) -> None:
    """Refuse a line of UTF-8 in a file of another encoding, which would make MÃ¼nchen of it."""
    for found in _WESTERN_UTF8.finditer(block):
        start = block.rfind(b"\n", 0, found.start()) + 1
        text = block[start : found.end() + 200].partition(b"\n")[0]
        if "\ufffd" not in codecs.utf_8_decode(text, "replace")[0]:
            raise InputError(
                f"{label} mixes encodings: line {line + count_lines(block[:start]):,} is UTF-8, "
                "and other lines are not.",
                "Save all of it as UTF-8, or name one encoding with encoding=.",
                "Save all of it as UTF-8, or name one encoding with --encoding.",
            )


def _invalid(error: UnicodeError, label: str, line: int, encoding: str | None) -> InputError:
    if isinstance(error, UnicodeDecodeError):
        before = error.object[: error.start].decode(error.encoding, "replace")
        line += count_lines(_line_feeds(before.encode()))
    return InputError(
        f"{label}, line {line:,} is not valid {encoding}.",
        "Name the file's encoding with encoding=, or save all of it as UTF-8.",
        "Name the file's encoding with --encoding, or save all of it as UTF-8.",
    )


def count_lines(block: bytes) -> int:
    # Several times as fast as bytes.count, which would be a fifth of the cost of a CSV.
    data, step = np.frombuffer(block, np.uint8), 2**17
    pieces = (data[start : start + step] for start in range(0, len(data), step))
    return sum(int(np.count_nonzero(piece == ord("\n"))) for piece in pieces)


def _line_feeds(block: bytes) -> bytes:
    data = np.frombuffer(block, np.uint8)
    returns = data == ord("\r")
    if np.count_nonzero(returns) == np.count_nonzero(returns[:-1] & (data[1:] == ord("\n"))):
        return block.replace(b"\r", b"")  # Much faster than replacing the pair.
    # On Windows, a program that writes CRLF to a file opened as text doubles the return.
    return block.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
