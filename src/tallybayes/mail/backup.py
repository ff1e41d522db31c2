"""Backups, as JSON Lines: a heading, a line for each message, and a checksum of all before it.

Counts are sums of the messages, so they need no lines. Format 2 adds a line for tuned cut-offs,
and one for each message that has been in an IMAP account's Junk, without which the filter would
learn its own verdicts. Stores that hold the same, learnt in any order, give the same bytes.
"""

import base64
import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from typing import Any, BinaryIO

from tallybayes.atomic import replacing
from tallybayes.errors import InputError
from tallybayes.mail.cutoffs import SavedCutoffs
from tallybayes.mail.database import FORMAT, format_of
from tallybayes.mail.message_tokens import ID_SIZE
from tallybayes.mail.store import (
    LABELS,
    Changes,
    NewRecord,
    Store,
    read_cutoffs,
    read_records,
    write_cutoffs,
)

File = str | os.PathLike[str] | BinaryIO

_KIND = "tallybayes mail backup"


def export_backup(store: Store, file: File) -> int:
    if not store.exists():  # An empty backup might replace a good one.
        raise _no_store(store)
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

    def write(fields: dict[str, object]) -> None:
        line = json.dumps(fields).encode()
        checksum.update(line)
        file.write(line + b"\n")

    write({"kind": _KIND, "format": FORMAT})
    count = 0
    with store.reading() as db:
        if db is None:
            raise _no_store(store)
        for digest, label, ids in read_records(db):
            write({"digest": digest.hex(), "label": label, "ids": base64.b64encode(ids).decode()})
            count += 1
        for fields in _format_2_lines(db):
            write(fields)
    write({"sha256": checksum.hexdigest()})
    return count


def _no_store(store: Store) -> InputError:
    return InputError(f"There is no mail store at {store.path}.", "Name the one to back up (--db).")


def _format_2_lines(db: sqlite3.Connection) -> Iterator[dict[str, object]]:
    if format_of(db) == 1:
        return
    if cutoffs := read_cutoffs(db):
        yield {"cutoffs": cutoffs._asdict()}
    query = "SELECT account, digest, by_filter FROM imap_junked ORDER BY account, digest"
    for account, digest, by_filter in db.execute(query):
        yield {"account": account, "junked": digest.hex(), "by_filter": bool(by_filter)}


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
    # A fault, even on the last line, undoes the transaction.
    with store.changing() as changes:
        return _add_lines(changes, heading, file, name)


def _add_lines(
    changes: Changes, heading: bytes, file: BinaryIO, name: str
) -> list[tuple[str | None, str]]:
    checksum = hashlib.sha256(heading.rstrip())
    labels: list[tuple[str | None, str]] = []
    fault = "is cut short"
    for number, line in enumerate(file, 2):
        try:
            fields = json.loads(line)
            if "sha256" in fields:
                if fields["sha256"] == checksum.hexdigest() and not file.read().strip():
                    return labels
                fault = "has been altered since it was written"
                break
            record = _read_line(changes.db, fields)
        except (ValueError, KeyError, TypeError, sqlite3.IntegrityError, sqlite3.ProgrammingError):
            fault = f"is damaged at line {number}"
            break
        checksum.update(line.rstrip())
        if record:
            labels.append((changes.learn(record), record[1]))
    raise InputError(f"{name} {fault}, so nothing was imported.", "Use another copy.")


def _read_line(db: sqlite3.Connection, fields: dict[str, Any]) -> NewRecord | None:
    """Give the message that a line holds, or save whatever else it holds."""
    if "cutoffs" in fields:
        write_cutoffs(db, SavedCutoffs(**fields["cutoffs"]))
        return None
    if "junked" in fields:
        row = fields["account"], bytes.fromhex(fields["junked"]), fields["by_filter"]
        db.execute("REPLACE INTO imap_junked VALUES (?, ?, ?)", row)
        return None
    ids = base64.b64decode(fields["ids"], validate=True)
    if fields["label"] not in LABELS or len(ids) % ID_SIZE:
        raise ValueError("the record is malformed")
    return (bytes.fromhex(fields["digest"]),), fields["label"], ids
