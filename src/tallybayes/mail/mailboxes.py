"""Mailboxes on disk: single messages, mboxes, Maildirs and folders, compressed or not."""

import contextlib
import importlib
import os
import re
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator

from tallybayes.display import counted
from tallybayes.errors import InputError
from tallybayes.mail.headers import BYTE_ORDER_MARK, NAME, Message, is_marked_deleted
from tallybayes.notes import Notes

Found = namedtuple("Found", ["source", "data", "mailbox"], defaults=[None])
Found.__doc__ = "Where a message was found, its bytes, and the folder or mbox that it came with."

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any, TypeVar

    Item = TypeVar("Item")
    # A path, one whole message as bytes, an open binary file, or a message found earlier.
    Source = str | os.PathLike[str] | bytes | IO[bytes] | Found
    Sources = Source | Iterable[Source]

_CHUNK = 1 << 16  # Most files are one message, and room for a megabyte is slow to get.
_LONGEST_SEPARATOR = 1024
# Hidden files, servers' and clients' indexes, and the messages that MH has deleted.
_NOT_MESSAGES = r"\.|dovecot|cyrus\.|courierimap|maildir(?:folder|size)|.*\.msf$|[,#]\d+$"
_TRASHED = r"[:;!]2,[A-Z]*T[A-Za-z]*$"  # A Maildir file's flags, with T among them.
_SEEN = r"[:;!]2,[A-Z]*S[A-Za-z]*$"
_READ_FIELD = rb"(?m)^(?:Status: *O?R|X-Mozilla-Status: *\w{3}[13579BDFbdf])"
# Writers do not always quote `From ` in a body, so a separator has to look like one: a
# timestamp, or else a lone word after an empty line, and then a header field.
_TIMESTAMP = rb"(?:\d:\d\d:\d\d|[A-Z][a-z][a-z] {1,2}(?:\d\d?|\d{4}) \d\d:\d\d)"
_SEPARATOR = (
    rb"\nFrom (?:.{0,300}%s.{0,60}|(?:(?<=\n\nFrom )|(?<=\n\r\nFrom ))\S{0,300} ?\r?)"
    rb"\n(?=>From |%s:)" % (_TIMESTAMP, NAME)
)

# The standard library's module for each signature. Servers compress a Maildir file by file.
_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_PACKED = (
    rb"(?s)\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|PK\x03\x04|\x28\xb5\x2f\xfd|Dovecot-LZ4|.{257}ustar *\0"
)
_OTHER_FORMATS = (b"!BDN", b"\xd0\xcf\x11\xe0", b"SQLite format 3\0")  # Outlook's, and a store.
_DBOX = rb"[12] [ -~]{1,100}\n\x01\x02"


class _NotMailError(InputError):
    """A file is in some other format. In a folder of messages it is skipped."""


def find_messages(sources: "Sources", notes: Notes, skip_deleted: bool = True) -> Iterator[Found]:
    """Give every message of the sources, having first checked that all the paths exist."""
    several: Any = [sources] if _is_single(sources) else sources
    if isinstance(several, list | tuple):
        for source in several:
            if isinstance(source, str | os.PathLike):
                _check(os.fspath(source))
    for source in several:
        if isinstance(source, bytes):
            yield Found("-", source)
        elif isinstance(source, Found):
            yield source
        elif isinstance(source, str | os.PathLike):
            yield from in_path(os.fspath(source), notes, skip_deleted=skip_deleted)
        elif hasattr(source, "read") and source.read(0) == b"":
            yield from _in_stream("-", source, notes, skip_deleted)
        else:
            raise InputError(
                f"Cannot read mail from an object of type {type(source).__name__}.",
                "Give a path, a file opened with 'rb', or a message as bytes, "
                "which as_bytes() makes of an EmailMessage.",
            )


def _is_single(sources: object) -> bool:
    # A file would iterate over its lines, and an EmailMessage over the names of its fields.
    return (
        isinstance(sources, str | bytes | bytearray | Found)
        or not isinstance(sources, Iterable)
        or hasattr(sources, "read")
        or hasattr(sources, "as_bytes")
    )


def in_path(
    path: str, notes: Notes, mbox: bool = True, skip_deleted: bool = True
) -> Iterator[Found]:
    """Give the messages of a file or folder. Unless `mbox`, every file is one message."""
    try:
        if not os.path.isdir(path):
            yield from _in_file(path, notes, mbox, skip_deleted)
            return
        maildir = _maildir_parts(path)
        for file in _files(path, maildir, notes):
            try:
                for found in _in_file(file, notes, mbox and not maildir, skip_deleted):
                    yield Found(found.source, found.data, found.mailbox or path)
            except FileNotFoundError:
                notes.add(
                    f"{file} was moved or deleted while its folder was read, and was skipped."
                )
            except _NotMailError as error:
                notes.add(f"{error.problem} It was skipped.")
    except OSError as error:
        raise _unreadable(error.filename or path, error) from error


def _check(path: str) -> None:
    if "\n" in path and not os.path.exists(path):
        raise InputError("A str is taken for a path.", "Give the message itself as bytes.")
    try:
        os.stat(path)
    except OSError as error:
        raise _unreadable(path, error) from error


def _unreadable(path: str, error: OSError) -> InputError:
    return InputError(
        f"Cannot read {path}: {error.strerror or error}.",
        "Name a message, an mbox, a Maildir or a folder of messages that you may read.",
    )


def _maildir_parts(path: str) -> list[str]:
    """Give `cur` and `new`. Copying may drop an empty one, but any folder may have a `new`."""
    parts = [part for name in ("cur", "new") if os.path.isdir(part := os.path.join(path, name))]
    if len(parts) == 1 and any(name.isdigit() for name in os.listdir(path)):
        return []  # An MH folder, whose messages are numbered.
    return parts


def _files(path: str, maildir: list[str], notes: Notes) -> list[str]:
    """List a folder's messages. Folders inside it are left alone, since one may be Junk."""
    skipped = re.compile(_NOT_MESSAGES).match
    entries = [e for folder in maildir or [path] for e in os.scandir(folder) if not skipped(e.name)]
    inner = sorted(entry.path for entry in entries if entry.is_dir())
    files = sorted(entry.path for entry in entries if entry.is_file())
    # A client that moves a message may leave the old copy behind, in the folder that was wrong.
    kept = [file for file in files if not re.search(_TRASHED, file[-40:])]
    _note_deleted(len(files) - len(kept), path, notes)
    if os.path.join(path, "dbox-Mails") in inner:
        raise _dbox_error(path)
    if inner:
        notes.add(f"Folders inside {path}, such as {inner[0]}, were not read. Name those you want.")
    elif not files:
        notes.add(f"{path} holds no messages.")
    return kept


def _in_file(path: str, notes: Notes, mbox: bool, skip_deleted: bool) -> Iterator[Found]:
    with _opened(path) as file:
        if mbox:
            yield from _in_stream(path, file, notes, skip_deleted)
        else:
            yield Found(path, _checked_text(path, file.read()))


@contextlib.contextmanager
def _opened(path: str) -> "Iterator[IO[bytes]]":
    with open(path, "rb") as file:
        start = file.peek(8)
        module = next((name for key, name in _COMPRESSORS.items() if start.startswith(key)), None)
        if module is None:
            yield file
            return
        import lzma
        import zlib

        try:
            with importlib.import_module(module).open(file) as unpacked:
                yield unpacked
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise _NotMailError(
                f"{path} is compressed, and is damaged or cut short.", "Use another copy."
            ) from error


def _checked_text(name: str, data: bytes) -> bytes:
    """Give back the start of a file or stream, if it may be mail."""
    if re.match(_PACKED, data):
        raise _NotMailError(f"{name} is compressed, or is an archive.", "Unpack it first.")
    if data.startswith(_OTHER_FORMATS):
        raise _NotMailError(f"{name} is not mail as text.", "Export it as an mbox or .eml files.")
    if re.match(_DBOX, data):
        raise _dbox_error(name)
    return data


def _dbox_error(name: str) -> InputError:
    return InputError(
        f"{name} is in Dovecot's dbox format, where only its index says which messages are where.",
        "Read the account through the server, with `tallybayes mail imap`.",
    )


def _in_stream(name: str, file: "IO[bytes]", notes: Notes, skip_deleted: bool) -> Iterator[Found]:
    """Read one message, or an mbox. Its messages are `name:1`, `name:2`…"""
    data = _checked_text(name, file.read(_CHUNK) or b"")
    start = data.removeprefix(BYTE_ORDER_MARK).lstrip(b"\r\n")
    if not start.startswith(b"From "):
        yield Found(name, data + (file.read() or b""))
        return
    deleted = 0
    for source, message in _in_mbox(name, start, file):
        # A message that is piped in alone was chosen by the user, whatever its flags.
        if skip_deleted and source != "-" and is_marked_deleted(message):
            deleted += 1
        else:
            yield Found(source, message, None if source == name else name)
    _note_deleted(deleted, name, notes)


def _in_mbox(name: str, start: bytes, file: "IO[bytes]") -> Iterator[tuple[str, bytes]]:
    """Split an mbox, whose `start` has been read already, a piece at a time."""
    is_old_mac = re.match(rb"[^\r\n]*\r[^\r\n]", start)  # Whose lines end in CR alone.
    buffer = bytearray(start.replace(b"\r", b"\n") if is_old_mac else start)
    separator = re.compile(_SEPARATOR)
    searched = number = 0
    while True:
        while found := separator.search(buffer, searched):
            number += 1
            yield f"{name}:{number}", bytes(buffer[: found.start() + 1])
            del buffer[: found.start() + 1]
            searched = 0
        searched = max(0, len(buffer) - _LONGEST_SEPARATOR)
        if not (data := file.read(_CHUNK) or b""):
            break
        buffer += data.replace(b"\r", b"\n") if is_old_mac else data
    yield f"{name}:{number + 1}" if number else name, bytes(buffer)


def _note_deleted(count: int, name: str, notes: Notes) -> None:
    if count:
        place = "the input" if name == "-" else name
        notes.add(f"Skipped {counted(count, 'message')} marked as deleted in {place}.")


def is_unread(found: Found, message: Message) -> bool:
    """Say whether a Maildir's file name, or else a client's field, shows no sign of reading."""
    folder, name = os.path.split(found.source)
    if os.path.basename(folder) in ("cur", "new"):
        return not re.search(_SEEN, name)
    return not re.search(_READ_FIELD, message.data[: message.body_start])


def in_batches(messages: Iterable[Found]) -> Iterator[list[Found]]:
    """Group messages by the few megabytes, over which the cost of a look in the store is shared."""
    return batches(messages, lambda found: len(found.data), 1 << 22)


def batches(
    items: "Iterable[Item]", size_of: "Callable[[Item], int]", size: int
) -> "Iterator[list[Item]]":
    """Give lists of about `size` bytes. Even an empty item takes up some room.

    >>> [len(batch) for batch in batches([b"x" * 900] * 5, len, 2000)]
    [2, 2, 1]
    """
    batch, room = [], size
    for item in items:
        batch.append(item)
        room -= size_of(item) + 100
        if room <= 0:
            yield batch
            batch, room = [], size
    if batch:
        yield batch
