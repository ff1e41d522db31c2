"""Recognising a file that a model has learnt, under any name."""

import hashlib
import os
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

from tallybayes.data.names import fold

if TYPE_CHECKING:
    from tallybayes.io.lake import Part
    from tallybayes.model import Model

_MOST_HASHED = 2**24  # Of a larger file only a checksum is hashed, which takes half as long.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def fingerprint(
    part: "Part", model: "Model", sheet: str | int | None, target: str | None
) -> str | None:
    """Hash a file or a folder of texts, with whatever else decides the rows that a model gets.

    A pipe has no fingerprint.
    """
    root, digest = Path(part), hashlib.sha256()
    if part.path == "-" or not (root.is_file() or root.is_dir()):
        return None
    sheet = model.conventions.told.get("sheet") if sheet is None else sheet
    if root.is_dir():
        for path in sorted(filter(Path.is_file, root.rglob("[!.]*"))):
            digest.update(os.fsencode(path.relative_to(root).as_posix()) + _digested(path))
    else:
        digest.update(_digested(root))
        with root.open("rb") as file:
            if sheet is not None and file.read(4) in _WORKBOOKS:
                digest.update(ascii(str(sheet).casefold()).encode())
    # Two partitions may hold the very same bytes.
    columns = (*model.layout.names, model.target)
    partition = {key: str(value) for key, value in part.partition.items() if key in columns}
    is_other = target and model.target and fold(target) != fold(model.target)
    for detail in filter(None, [partition, is_other and target]):
        digest.update(ascii(detail).encode())
    return digest.hexdigest()[:16]


def _digested(path: Path) -> bytes:
    """Give a file's size, and its bytes or their checksum."""
    size, checksum = path.stat().st_size, 0
    if size <= _MOST_HASHED:
        return b"%d%s" % (size, path.read_bytes())
    with path.open("rb") as file:
        while block := file.read(2**18):
            checksum = zlib.crc32(block, checksum)
    return b"%d %d" % (size, checksum)
