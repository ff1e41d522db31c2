"""Opening a file of mail, compressed or not, and refusing formats that are not mail as text."""

import contextlib
import importlib
import re
from collections.abc import Iterator

from tallybayes.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO

# The standard library's module for each signature. Servers compress a Maildir file by file.
_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_PACKED = (
    rb"(?s)\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|PK\x03\x04|\x28\xb5\x2f\xfd|Dovecot-LZ4|.{257}ustar *\0"
)
_OTHER_FORMATS = (b"!BDN", b"\xd0\xcf\x11\xe0", b"SQLite format 3\0")  # Outlook's, and a store.
_DBOX = rb"[12] [ -~]{1,100}\n\x01\x02"


class NotMailError(InputError):
    """A file is in some other format. In a folder of messages it is skipped."""


@contextlib.contextmanager
def open_mail_file(path: str) -> "Iterator[IO[bytes]]":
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
            raise NotMailError(
                f"{path} is compressed, and is damaged or cut short.", "Use another copy."
            ) from error


def checked_text(name: str, data: bytes) -> bytes:
    """Give back the start of a file or stream, if it may be mail."""
    if re.match(_PACKED, data):
        raise NotMailError(f"{name} is compressed, or is an archive.", "Unpack it first.")
    if data.startswith(_OTHER_FORMATS):
        raise NotMailError(f"{name} is not mail as text.", "Export it as an mbox or .eml files.")
    if re.match(_DBOX, data):
        raise dbox_error(name)
    return data


def dbox_error(name: str) -> InputError:
    return InputError(
        f"{name} is in Dovecot's dbox format, where only its index says which messages are where.",
        "Read the account through the server, with `tallybayes mail imap`.",
    )
