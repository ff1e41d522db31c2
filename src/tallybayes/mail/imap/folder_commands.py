"""The IMAP commands that list, fetch and move a folder's messages. Only a move changes a flag."""

import imaplib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tallybayes.mail.headers import Message
from tallybayes.mail.identity import Digests, digests
from tallybayes.mail.imap.large_messages import without_attachments
from tallybayes.mail.message_tokens import Ids, token_ids
from tallybayes.notes import Notes

_PREFIX = 256 * 1024  # Bytes fetched of every message. They hold all that its digest covers.
_START = b"BODY[]<0>"  # Where a reply has them.
_FETCH_COUNT = 50
_SEARCH_COUNT = 50_000  # imaplib refuses a reply of over a megabyte.


@dataclass(frozen=True)
class FolderStatus:
    """What changes when mail arrives in a folder or leaves it."""

    uidvalidity: int
    uidnext: int | None
    size: int


@dataclass(frozen=True)
class FolderListing:
    """A folder's UIDs at one moment, without those that are marked as deleted."""

    name: str
    status: FolderStatus
    read: set[int]
    unread: set[int]

    @property
    def uids(self) -> set[int]:
        return self.read | self.unread


@dataclass(frozen=True)
class Fetched:
    """A message's UID, lower-case flags, first bytes, digests and token ids."""

    uid: int
    flags: frozenset[bytes]
    start: Message
    digests: Digests
    ids: Ids

    @property
    def digest(self) -> bytes:
        return self.digests[0]


def open_folder(client: Any, name: str, writable: bool = False) -> FolderStatus:
    reply = client.select_folder(name, readonly=not writable)
    return FolderStatus(reply[b"UIDVALIDITY"], reply.get(b"UIDNEXT"), reply[b"EXISTS"])


def reopen_folder(client: Any, listing: FolderListing, writable: bool = False) -> None:
    """Open a folder that was listed earlier, if its UIDs still mean the same messages."""
    if open_folder(client, listing.name, writable).uidvalidity != listing.status.uidvalidity:
        raise imaplib.IMAP4.abort(f"the server renumbered {listing.name}")


def list_folder(client: Any, name: str) -> FolderListing:
    status = open_folder(client, name)
    uids: set[int] = set()
    unread: set[int] = set()
    for first in range(1, status.size + 1, _SEARCH_COUNT):
        last = first + _SEARCH_COUNT - 1
        numbers = f"{first}:{last if last < status.size else '*'}"
        uids.update(client.search(f"{numbers} UNDELETED"))
        unread.update(client.search(f"{numbers} UNDELETED UNSEEN"))
    return FolderListing(name, status, uids - unread, unread)


def fetch_batches(client: Any, uids: Iterable[int], notes: Notes) -> Iterator[list[Fetched]]:
    """Fetch and tokenise messages of the open folder, leaving out any that have gone."""
    ordered = sorted(uids)
    for first in range(0, len(ordered), _FETCH_COUNT):
        replies = _fetch_starts(client, ordered[first : first + _FETCH_COUNT], notes)
        yield [
            _fetched(client, uid, reply)
            for uid, reply in replies.items()
            if isinstance(reply.get(_START), bytes)
        ]


def _fetched(client: Any, uid: int, reply: dict[bytes, Any]) -> Fetched:
    data = reply[_START]
    start = scored = Message(data)
    if len(data) >= _PREFIX:
        scored = Message(without_attachments(client, uid, data))
    return Fetched(uid, _flags(reply), start, digests(start), token_ids(scored))


def _flags(reply: dict[bytes, Any]) -> frozenset[bytes]:
    # IMAPClient turns a keyword made of digits into a number.
    return frozenset(flag.lower() for flag in reply.get(b"FLAGS", ()) if isinstance(flag, bytes))


def _fetch_starts(client: Any, uids: list[int], notes: Notes) -> dict[int, dict[bytes, Any]]:
    """Fetch what can be. A server fails the whole command over one message that it cannot read."""
    try:
        replies: dict[int, dict[bytes, Any]]
        replies = client.fetch(uids, ["FLAGS", f"BODY.PEEK[]<0.{_PREFIX}>"])
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error as error:
        replies = {}
        if len(uids) == 1:
            notes.add(f"The server would not send the message with UID {uids[0]}: {error}")
        else:
            for uid in uids:
                replies |= _fetch_starts(client, [uid], notes)
    return replies


def move(client: Any, uids: list[int], destination: str, notes: Notes) -> bool:
    """Move messages. Wherever this is cut short, each is in one folder or in both.

    Give False if the server stopped because another client had just taken one of them.
    """
    try:
        if client.has_capability("MOVE"):
            client.move(uids, destination)
        else:
            client.copy(uids, destination)
            remove_originals(client, uids, notes)
    except imaplib.IMAP4.error as error:
        if "[EXPUNGEISSUED]" not in str(error):
            raise
        return False
    return True


def remove_originals(client: Any, uids: list[int], notes: Notes) -> None:
    """Finish moving messages whose copies are known to have arrived."""
    client.add_flags(uids, [rb"\Deleted"], silent=True)
    if client.has_capability("UIDPLUS"):
        client.uid_expunge(uids)
    else:
        # A plain EXPUNGE would also take whatever the user has marked as deleted.
        notes.add(
            "This server has neither MOVE nor UIDPLUS, so spam is copied to Junk and marked as "
            "deleted in the inbox, for your mail client to expunge."
        )
