"""Fetching messages of the open folder, without changing a flag."""

import imaplib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tallybayes.mail.headers import MAX_HEADER, Message
from tallybayes.mail.identity import Digests, digests
from tallybayes.mail.imap.connection import fetch, refuses_only_this
from tallybayes.mail.imap.large_messages import without_attachments
from tallybayes.mail.message_tokens import Ids, token_ids

_PREFIX = 256 * 1024  # Bytes fetched of every message. They hold all that its digest covers.
_FETCH_COUNT = 50
_DATE_COUNT = 800  # Servers need not take a command of over 8,000 bytes.
_REFUSALS_IN_A_ROW = 5  # Then the fault is not in the messages.


@dataclass(frozen=True)
class Fetched:
    """A message's UID, first bytes, digests and token ids."""

    uid: int
    start: Message
    digests: Digests
    ids: Ids


def fetch_messages(client: Any, uids: Iterable[int], refused: dict[int, str]) -> Iterator[Fetched]:
    """Fetch and tokenise messages, newest first, leaving out any that have gone.

    Those that the server will not send are added to `refused`, each with its reason.
    """
    items = [f"BODY.PEEK[]<0.{_PREFIX}>"]
    for some in chunks(sorted(uids, reverse=True), _FETCH_COUNT):
        for uid, reply in _fetch_each(client, some[::-1], items, refused).items():
            if isinstance(data := reply.get(b"BODY[]<0>"), bytes):
                start = scored = Message(data)
                if len(data) >= _PREFIX:
                    scored = Message(without_attachments(client, uid, data))
                yield Fetched(uid, start, digests(start), token_ids(scored))


def _fetch_each(
    client: Any, uids: list[int], items: list[str], refused: dict[int, str]
) -> dict[int, dict[bytes, Any]]:
    """Fetch what can be. A server fails the whole command over one message that it cannot read."""
    try:
        return fetch(client, uids, items)
    except imaplib.IMAP4.error as error:
        if not refuses_only_this(error):
            raise
    replies: dict[int, dict[bytes, Any]] = {}
    in_a_row = 0
    for uid in uids:
        try:
            replies |= fetch(client, [uid], items)
            in_a_row = 0
        except imaplib.IMAP4.error as error:
            in_a_row += 1
            if in_a_row == _REFUSALS_IN_A_ROW or not refuses_only_this(error):
                raise
            refused[uid] = str(error)
    return replies


def fetch_headers(
    client: Any, uids: list[int], refused: dict[int, str]
) -> dict[int, tuple[Message, set[bytes]]]:
    """Give the header and the lower-case flags of each message that is still there."""
    replies = _fetch_each(client, uids, ["FLAGS", f"BODY.PEEK[HEADER]<0.{MAX_HEADER}>"], refused)
    return {
        # IMAPClient turns a keyword made of digits into a number.
        uid: (Message(header), {f.lower() for f in reply.get(b"FLAGS", ()) if isinstance(f, bytes)})
        for uid, reply in replies.items()
        if isinstance(header := reply.get(b"BODY[HEADER]<0>"), bytes)
    }


def fetch_dates(client: Any, uids: Iterable[int]) -> dict[int, float]:
    """Give the time at which each message reached the account, which moving it does not change."""
    return {
        uid: date.timestamp()
        for some in chunks(sorted(uids), _DATE_COUNT)
        for uid, reply in fetch(client, some, ["INTERNALDATE"]).items()
        if (date := reply.get(b"INTERNALDATE"))
    }


def chunks(uids: list[int], size: int = _FETCH_COUNT) -> Iterator[list[int]]:
    return (uids[first : first + size] for first in range(0, len(uids), size))
