"""Recognising a file that a model has learnt, under any name, and a folder that has been rewritten.

`Model.files` has a record for each time that a file was counted. It is the file's fingerprint, then
hashes of the folder that holds it and of the folder that was given, with spaces between them.
"""

import hashlib
import os
import zlib
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from tallybayes.data.names import fold
from tallybayes.display import counted, printable
from tallybayes.errors import InputError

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


def record_of(part: "Part", its_hash: str) -> str:
    return " ".join([its_hash, *_places(part)])


def fingerprint_in(record: str) -> str:
    return record.partition(" ")[0]


def _places(part: "Part") -> list[str]:
    holder = os.path.dirname(os.path.abspath(part))
    paths = (os.fsencode(os.path.realpath(path)) for path in (holder, part.folder or holder))
    return [hashlib.sha256(path).hexdigest()[:8] for path in paths]


def refuse_rewritten(model: "Model", parts: list["Part"], hashes: list[str | None]) -> None:
    """Refuse a folder whose new files may hold the rows of learnt ones that are gone.

    It may lose whole subfolders, as to retention, if the new files lie as deep as some that remain.
    """
    learnt, present = set(map(fingerprint_in, model.files)), set(hashes)
    gone = (record for record in set(model.files) if fingerprint_in(record) not in present)
    losses = Counter(place for record in gone for place in set(record.split()[1:]))
    found = [(part, its_hash in learnt) for part, its_hash in zip(parts, hashes, strict=True)]
    depths = {(part.folder, len(Path(part).parts)) for part, is_learnt in found if is_learnt}
    for part, is_learnt in found:
        if is_learnt or part.folder is None:
            continue
        holder, given = _places(part)
        is_beside_learnt = (part.folder, len(Path(part).parts)) in depths
        if n_lost := losses[holder] or (0 if is_beside_learnt else losses[given]):
            raise InputError(
                f"{printable(part.folder)} has lost {counted(n_lost, 'file')} that the model "
                f"learnt. If it was compacted or rewritten, {printable(part.path)} has those rows "
                "again, and they would count twice. Nothing was changed.",
                "Train again, or name only the files or subfolders whose rows are new.",
            )


def _digested(path: Path) -> bytes:
    """Give a file's size, and its bytes or their checksum."""
    size, checksum = path.stat().st_size, 0
    if size <= _MOST_HASHED:
        return b"%d%s" % (size, path.read_bytes())
    with path.open("rb") as file:
        while block := file.read(2**18):
            checksum = zlib.crc32(block, checksum)
    return b"%d %d" % (size, checksum)
