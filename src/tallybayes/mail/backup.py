"""Backups, as JSON Lines: a heading, a line for each message, and a checksum of all before it.

Counts are sums of the messages, so they need no lines. Format 2 adds a line for tuned cut-offs,
and one for each message that has been in an IMAP account's Junk, without which the filter would
learn its own verdicts. Format 3 adds each message's claim and filing, and so has lines for some
messages that are not learnt. Messages come in order of digest.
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
from tallybayes.mail.changes import Changes, changing
from tallybayes.mail.cutoffs import SavedCutoffs
from tallybayes.mail.database import FORMAT, MARK_OLD_RESCUES, format_of
from tallybayes.mail.labels import FOLDER, NOT_FILED, RANKS, Claim, Filing
from tallybayes.mail.message_tokens import ID_SIZE
from tallybayes.mail.store import LABELS, Store, read_cutoffs, read_records, write_cutoffs

File = str | os.PathLike[str] | BinaryIO
# The label that a message had, has now, and has in the backup.
Outcome = tuple[str | None, str | None, str | None]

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

    count = 0
    with store.reading() as db:
        if db is None:
            raise _no_store(store)
        write({"kind": _KIND, "format": format_of(db)})
        for fields in _message_lines(db):
            write(fields)
            count += "ids" in fields
        for fields in _format_2_lines(db):
            write(fields)
    write({"sha256": checksum.hexdigest()})
    return count


def _no_store(store: Store) -> InputError:
    return InputError(f"There is no mail store at {store.path}.", "Name the one to back up (--db).")


def _message_lines(db: sqlite3.Connection) -> Iterator[dict[str, Any]]:
    has_claims = format_of(db) >= 3
    for digest, label, ids in read_records(db):
        fields = {"digest": digest.hex(), "label": label, "ids": base64.b64encode(ids).decode()}
        if has_claims:
            for row in db.execute("SELECT * FROM claims WHERE digest = ?", (digest,)):
                fields |= _claim_fields(*row)
        yield fields
    if has_claims:
        query = "SELECT * FROM claims WHERE digest NOT IN (SELECT digest FROM messages)"
        for row in db.execute(f"{query} ORDER BY digest"):
            yield {"label": None} | _claim_fields(*row)


def _claim_fields(digest: bytes, source: str | None, time: float, *filing: Any) -> dict[str, Any]:
    plain = [value.hex() if isinstance(value, bytes) else value for value in filing]
    return {"digest": digest.hex(), "source": source, "time": time, "filing": plain}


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


def import_backup(store: Store, file: File) -> list[Outcome]:
    """Add a backup's messages, and say what became of each that it has learnt."""
    if not isinstance(file, str | os.PathLike):
        return _import(store, file, "The input")
    try:
        with open(file, "rb") as opened:
            return _import(store, opened, os.fspath(file))
    except OSError as error:
        raise InputError(
            f"Cannot read {os.fspath(file)}: {error.strerror}.", "Name a backup that you may read."
        ) from error


def _import(store: Store, file: BinaryIO, name: str) -> list[Outcome]:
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
    with changing(store) as changes:
        outcomes = _add_lines(changes, heading, file, name)
        for statement in MARK_OLD_RESCUES if version < 3 else ():
            changes.db.execute(statement)
        return outcomes


def _add_lines(changes: Changes, heading: bytes, file: BinaryIO, name: str) -> list[Outcome]:
    checksum = hashlib.sha256(heading.rstrip())
    outcomes: list[Outcome] = []
    fault = "is cut short"
    for number, line in enumerate(file, 2):
        try:
            fields = json.loads(line)
            if "sha256" in fields:
                if fields["sha256"] == checksum.hexdigest() and not file.read().strip():
                    return outcomes
                fault = "has been altered since it was written"
                break
            outcome = _add_line(changes, fields)
        except (ValueError, KeyError, TypeError, sqlite3.IntegrityError, sqlite3.ProgrammingError):
            fault = f"is damaged at line {number}"
            break
        checksum.update(line.rstrip())
        if outcome:
            outcomes.append(outcome)
    raise InputError(f"{name} {fault}, so nothing was imported.", "Use another copy.")


def _add_line(changes: Changes, fields: dict[str, Any]) -> Outcome | None:
    if "cutoffs" in fields:
        write_cutoffs(changes.db, SavedCutoffs(**fields["cutoffs"]))
        return None
    if "junked" in fields:
        row = fields["account"], bytes.fromhex(fields["junked"]), fields["by_filter"]
        changes.db.execute("INSERT OR IGNORE INTO imap_junked VALUES (?, ?, ?)", row)
        return None
    label = fields["label"]
    ids = base64.b64decode(fields["ids"], validate=True) if label else b""
    source = fields.get("source", FOLDER)
    if label not in (*LABELS, None) or len(ids) % ID_SIZE or source not in RANKS:
        raise ValueError("the record is malformed")
    held = changes.held((bytes.fromhex(fields["digest"]),))
    if "time" in fields:
        claim = Claim(label, source, float(fields["time"]))
    else:  # Older backups are undated, so they yield to what the store holds.
        claim = Claim(label, source, 0.0 if held.claim.source else None)
    filing = max(held.filing, _filing(fields), key=lambda filing: filing.time)
    # A message that expired where the backup was made need not expire here.
    is_expired = label is None and RANKS[source] <= RANKS[FOLDER] and held.records
    # The store's own token ids may come from a newer way of reading mail.
    now = changes.claim(held, None if is_expired else claim, None if held.records else ids, filing)
    return (held.claim.label, now, label) if label else None


def _filing(fields: dict[str, Any]) -> Filing:
    label, folder, time, has_moved, copy_folder = fields.get("filing", NOT_FILED)
    folder, copy_folder = (bytes.fromhex(name) if name else None for name in (folder, copy_folder))
    return Filing(label, folder, float(time), has_moved, copy_folder)
