"""The IMAP commands that list a folder, add keywords and move messages."""

import imaplib
from dataclasses import dataclass
from typing import Any

from tallybayes.mail.imap.connection import refuses_only_this
from tallybayes.mail.imap.fetch import chunks
from tallybayes.mail.imap.folders import Folder
from tallybayes.notes import Notes

# Our own keywords. They move with a message, so every store that filters the account sees them.
MOVED_BY_FILTER, KEEP = b"$TallybayesMoved", b"$TallybayesKeep"

# Those that begin with a dollar are registered with IANA. Thunderbird's are Junk and NonJunk.
_JUNK_MARKS = b"$junk", b"junk"
_NOT_JUNK_MARKS = b"$notjunk", b"notjunk", b"nonjunk", b"$nonjunk"
_SEARCH_COUNT = 50_000  # imaplib refuses a reply of over a megabyte.


@dataclass(frozen=True)
class FolderStatus:
    """What changes when mail arrives in a folder or leaves it."""

    uidvalidity: int
    uidnext: int | None
    size: int


@dataclass(frozen=True)
class FolderListing:
    """A folder's UIDs at one moment, without those that are marked as deleted.

    `marks` has the label that a mail client's keywords give a message. The last two sets hold the
    messages with our own keywords.
    """

    folder: Folder
    status: FolderStatus
    read: set[int]
    unread: set[int]
    marks: dict[int, str]
    moved_by_filter: set[int]
    to_keep: set[int]

    @property
    def uids(self) -> set[int]:
        return self.read | self.unread


def open_folder(client: Any, folder: Folder) -> FolderStatus:
    return _status(client.select_folder(folder.encoded, readonly=True))


def _status(reply: dict[bytes, Any]) -> FolderStatus:
    return FolderStatus(reply[b"UIDVALIDITY"], reply.get(b"UIDNEXT"), reply[b"EXISTS"])


def reopen_folder(client: Any, listing: FolderListing, writable: bool = False) -> dict[bytes, Any]:
    """Open a folder that was listed earlier, if its UIDs still mean the same messages."""
    reply: dict[bytes, Any] = client.select_folder(listing.folder.encoded, readonly=not writable)
    if _status(reply).uidvalidity != listing.status.uidvalidity:
        raise imaplib.IMAP4.abort(f"the server renumbered {listing.folder.name}")
    return reply


def list_folder(client: Any, folder: Folder) -> FolderListing:
    reply = client.select_folder(folder.encoded, readonly=True)
    status = _status(reply)
    in_use = {flag.lower(): flag for flag in reply.get(b"FLAGS", ())}

    def search(criteria: str) -> set[int]:
        uids: set[int] = set()
        for first in range(1, status.size + 1, _SEARCH_COUNT):
            last = first + _SEARCH_COUNT - 1
            numbers = f"{first}:{last if last < status.size else '*'}"
            uids.update(client.search(f"{numbers} UNDELETED {criteria}".rstrip()))
        return uids

    def with_any(*keywords: bytes) -> set[int]:
        found = [in_use[keyword.lower()] for keyword in keywords if keyword.lower() in in_use]
        return {uid for keyword in found for uid in search(f"KEYWORD {keyword.decode()}")}

    uids, unread = search(""), search("UNSEEN")
    junk, not_junk = with_any(*_JUNK_MARKS), with_any(*_NOT_JUNK_MARKS)
    # Both marks together count as neither, as their registration asks.
    marks = {uid: "spam" if uid in junk else "ham" for uid in junk ^ not_junk}
    ours = with_any(MOVED_BY_FILTER), with_any(KEEP)
    return FolderListing(folder, status, uids - unread, unread, marks, *ours)


def add_keyword(client: Any, listing: FolderListing, uids: set[int], keyword: bytes) -> None:
    """Add a keyword if the server keeps them. Without it, only this store knows the history."""
    if not uids:
        return
    try:
        kept = reopen_folder(client, listing, writable=True).get(b"PERMANENTFLAGS", [keyword])
        if keyword in kept or rb"\*" in kept:
            for some in chunks(sorted(uids)):
                client.add_flags(some, [keyword], silent=True)
    except imaplib.IMAP4.error as error:
        if not refuses_only_this(error):
            raise


def move(client: Any, uids: list[int], destination: Folder, notes: Notes) -> bool:
    """Move messages. Wherever this is cut short, each is in one folder or in both.

    Give False if the server stopped because another client had just taken one of them.
    """
    try:
        if client.has_capability("MOVE"):
            client.move(uids, destination.encoded)
        else:
            client.copy(uids, destination.encoded)
            remove_copies(client, uids, notes)
    except imaplib.IMAP4.error as error:
        if "[EXPUNGEISSUED]" not in str(error):
            raise
        return False
    return True


def remove_copies(client: Any, uids: list[int], notes: Notes) -> None:
    """Remove messages that are known to be in another folder too."""
    client.add_flags(uids, [rb"\Deleted"], silent=True)
    if client.has_capability("UIDPLUS"):
        client.uid_expunge(uids)
    else:
        # A plain EXPUNGE would also take whatever the user has marked as deleted.
        notes.add(
            "This server has neither MOVE nor UIDPLUS, so spam is copied to Junk and marked as "
            "deleted in the inbox, for your mail client to expunge."
        )
