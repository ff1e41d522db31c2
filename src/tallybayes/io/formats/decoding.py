"""Text in any encoding, with any line ends, as blocks of UTF-8 with line feeds."""

import codecs
import re
from collections.abc import Callable, Iterator

import numpy as np

from tallybayes.charsets import guess_encoding
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.io import source
from tallybayes.io.formats.unpacking import Bytes
from tallybayes.io.options import ReadOptions

OnGuess = Callable[[str, str], None]  # Takes the encoding that was chosen, and a note that says so.

_WIDE = ("utf-16", "utf-32")
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x19]")
_ASCII = bytes(range(128))
_WORD_PAST_ASCII = re.compile(r'[^\s,;|"]{0,20}[^\x00-\x7f][^\s,;|"]{0,20}')


class NotText(InputError):
    """The bytes are not text in any encoding."""


class _Decoder:
    """Turns the successive blocks of one file into UTF-8.

    Text that is valid as UTF-8 is taken as such, since asking chardet costs 0.2 s at start-up.
    """

    def __init__(self, data: Bytes, options: ReadOptions, on_guess: OnGuess) -> None:
        self._label = data.label
        self._remembered = options.remembered
        self._on_guess = on_guess
        self._encoding = options.encoding
        if self._encoding is None or codecs.lookup(self._encoding).name in _WIDE:
            self._encoding = self._wide_encoding(data.head) or self._encoding
        self._decoder = codecs.getincrementaldecoder(self._encoding or "utf-8")()

    def _wide_encoding(self, head: bytes) -> str | None:
        """Ask about a start that no 8-bit text has: it is UTF-16, UTF-32 or no text at all."""
        has_mark = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if not has_mark and len(_CONTROLS.findall(head)) <= max(3, len(head) / 20):
            return None
        encoding = guess_encoding(head)
        if encoding is None or not encoding.startswith(_WIDE):
            raise NotText(
                f"{self._label} is not text, nor a table in a known format.",
                "Give CSV, TSV, JSON, Parquet, Arrow, ARFF or a workbook.",
            )
        return encoding

    def decode(self, block: bytes, final: bool, line: int) -> bytes:
        """Recode a block that starts on the given line."""
        if self._encoding is None:
            block = self._decoder.getstate()[0] + block
            self._decoder.reset()
            if block.isascii():
                return block
        try:
            text = self._decoder.decode(block, final)
        except UnicodeError as error:
            if self._encoding:
                raise self._invalid(error, line) from None
            self._encoding = self._other_encoding(block)
            self._decoder = codecs.getincrementaldecoder(self._encoding)()
            return self.decode(block, final, line)
        if self._encoding is None and not text.isascii():
            self._encoding = "utf-8"
        return text.encode(errors="replace")

    def _other_encoding(self, block: bytes) -> str:
        """Choose the encoding of a block that is not UTF-8: that of training, or else a guess."""
        told: str | None = self._remembered.told.get("encoding")
        if told and not codecs.lookup(told).name.startswith("utf"):
            return told
        # chardet reads only so far, so start at the first line that is not ASCII.
        first_other = len(block) - len(block.lstrip(_ASCII))
        sample = block[block.rfind(b"\n", 0, first_other) + 1 :]
        encoding = self._remembered.found.get("encoding") or guess_encoding(sample)
        if encoding is None or encoding.startswith("utf"):
            return "utf-8"  # Decoding will fail, and name the line.
        self._on_guess(encoding, self._guess_note(encoding, sample))
        return encoding

    def _guess_note(self, encoding: str, sample: bytes) -> str:
        """Show a word as it was read, since on a few accents the guess is often wrong."""
        name = re.sub(r"^cp(?=125\d$)", "Windows-", encoding)
        word = _WORD_PAST_ASCII.search(sample.decode(encoding, "replace"))
        example = f", giving {quoted(word[0])}" if word else ""
        when = ", made in training" if "encoding" in self._remembered.found else ""
        hint = "" if encoding == "cp1252" else " windows-1252 for Western European text"
        return (
            f"{self._label} has text that is not UTF-8, which was read as {name}{example}. "
            f"That is a guess{when}. If it is wrong, save the file as UTF-8 or name its "
            f"encoding (--encoding{hint})."
        )

    def _invalid(self, error: UnicodeError, line: int) -> InputError:
        if isinstance(error, UnicodeDecodeError):
            before = error.object[: error.start].decode(error.encoding, "replace")
            line += count_lines(_line_feeds(before.encode()))
        return InputError(
            f"{self._label}, line {line:,} is not valid {self._encoding}.",
            "Name the file's encoding with encoding=, or save all of it as UTF-8.",
            "Name the file's encoding with --encoding, or save all of it as UTF-8.",
        )


def text_blocks(data: Bytes, options: ReadOptions, on_guess: OnGuess) -> Iterator[bytes]:
    """Yield the input as UTF-8, in blocks that may end anywhere between two characters."""
    decoder = _Decoder(data, options, on_guess)
    line = 1
    started = final = False
    returns = b""  # Those that end a block, which may be the start of a line end.
    while not final:
        raw = data.read_lines(source.BLOCK_BYTES)
        final = len(raw) < source.BLOCK_BYTES
        block = returns + decoder.decode(raw, final, line)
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
