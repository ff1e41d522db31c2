"""Backups, as JSON Lines: a heading, a line for each message, and a checksum of all before it.

Counts are sums of the messages, so they need no lines. Stores that have learnt the same
messages, in any order, give the same bytes.
"""

import base64
import hashlib
import json
import os
from collections.abc import Iterator
from typing import BinaryIO

from tallybayes.atomic import replacing
from tallybayes.errors import InputError
from tallybayes.mail.store import FORMAT, LABELS, Record, Store
from tallybayes.mail.tokenising import ID_SIZE

File = str | os.PathLike[str] | BinaryIO

_KIND = "tallybayes mail backup"


def export_backup(store: Store, file: File) -> int:
    if not store.exists():  # An empty backup might replace a good one.
        raise InputError(
            f"There is no mail store at {store.path}.", "Name the one to back up (--db)."
        )
    if isinstance(file, str | os.PathLike):
        if os.path.realpath(file) == os.path.realpath(store.path):
            raise InputError(f"{os.fspath(file)} is the store itself.", "Name another file.")
        if _holds_something_else(file):
            raise InputError(
                f"{os.fspath(file)} exists and is not a mail backup, so it was left alone.",
                "Name another file for the backup. The store to back up goes after --db.",
            )
        with replacing(file, mode=0o600) as opened:
            return export_backup(store, opened)
    checksum = hashlib.sha256()

    def write(**fields: object) -> None:
        line = json.dumps(fields).encode() + b"\n"
        checksum.update(line.rstrip())
        file.write(line)

    write(kind=_KIND, format=FORMAT)
    count = 0
    for digest, label, ids in store.records():
        write(digest=digest.hex(), label=label, ids=base64.b64encode(ids).decode())
        count += 1
    write(sha256=checksum.hexdigest())
    return count


def _holds_something_else(path: str | os.PathLike[str]) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        start = file.read(200)
    return bool(start) and _KIND.encode() not in start


def import_backup(store: Store, file: File) -> list[tuple[str | None, str]]:
    """Add a backup's messages, and give the label that each had before and has now."""
    if not isinstance(file, str | os.PathLike):
        return _import(store, file, "The input")
    try:
        with open(file, "rb") as opened:
            return _import(store, opened, os.fspath(file))
    except OSError as error:
        raise InputError(
            f"Cannot read {os.fspath(file)}: {error.strerror}.", "Name a backup that you may read."
        ) from error


def _import(store: Store, file: BinaryIO, name: str) -> list[tuple[str | None, str]]:
    heading = file.readline(200).removeprefix(b"\xef\xbb\xbf")
    try:
        fields = json.loads(heading)
        version = int(fields["format"]) if fields["kind"] == _KIND else None
    except (ValueError, KeyError, TypeError, OverflowError):
        version = None
    if version is None:
        raise InputError(f"{name} is not a mail backup.", "Give what `mail export` wrote.")
    if version > FORMAT:
        raise InputError(
            f"{name} has format {version}, and this release reads up to {FORMAT}.",
            "Upgrade tallybayes.",
        )
    labels = []

    def records() -> Iterator[Record]:
        for record in _records(heading, file, name):
            labels.append(record[1])
            yield record

    return list(zip(store.add(records()), labels, strict=True))


def _records(heading: bytes, file: BinaryIO, name: str) -> Iterator[Record]:
    """Read the messages. A fault, even on the last line, undoes the store's transaction."""
    checksum = hashlib.sha256(heading.rstrip())
    fault = "is cut short"
    for number, line in enumerate(file, 2):
        try:
            fields = json.loads(line)
            if "sha256" in fields:
                if fields["sha256"] == checksum.hexdigest() and not file.read().strip():
                    return
                fault = "has been altered since it was written"
                break
            digest, label = bytes.fromhex(fields["digest"]), fields["label"]
            ids = base64.b64decode(fields["ids"], validate=True)
            if label not in LABELS or len(ids) % ID_SIZE:
                raise ValueError
        except (ValueError, KeyError, TypeError):
            fault = f"is damaged at line {number}"
            break
        checksum.update(line.rstrip())
        yield digest, label, ids
    raise InputError(f"{name} {fault}, so nothing was imported.", "Use another copy.")
