"""Learning from one folder: which messages have news, and what the user meant by it."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from tallybayes.mail.changes import COMMIT_SIZE, Changes, Held, changing
from tallybayes.mail.identity import Digests
from tallybayes.mail.imap.fetch import Fetched
from tallybayes.mail.imap.folder_commands import FolderListing
from tallybayes.mail.imap.folders import Role
from tallybayes.mail.imap.state import (
    IN_JUNK,
    OUTSIDE_JUNK,
    AccountHistory,
    Entry,
    FolderState,
    MessageState,
)
from tallybayes.mail.labels import FOLDER, MARK, MOVE, Claim, refiled
from tallybayes.mail.own_verdicts import SpamLog
from tallybayes.mail.store import Store

_UNREAD = MessageState.STAYS, MessageState.UNDECIDED
# The time of an act that was done before this store first saw the message.
_LONG_AGO = 0.0


@dataclass
class AccountView:
    """What a run has found so far, which its folders share.

    Attributes
    ----------
    junk_before, junk : set
        The digests in Junk when the last run ended, and now.
    excluded : set
        The digests in Trash, Sent and Drafts, if those were read.
    n_tagged : int
        How many messages have come to the inbox that were tagged as spam at delivery.
    refused : dict
        For each folder, the UIDs of the messages that the server would not send, and its reasons.
    """

    store: Store
    account: str
    spam_log: SpamLog
    learnt: dict[str, int]
    junk_before: set[bytes] = field(default_factory=set)
    junk: set[bytes] = field(default_factory=set)
    excluded: set[bytes] = field(default_factory=set)
    n_tagged: int = 0
    refused: defaultdict[str, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))


class _Message(NamedTuple):
    uid: int
    digests: Digests
    ids: bytes
    is_tagged: bool  # As spam, by this filter at delivery.


class _Finding(NamedTuple):
    """A message's new state, what it claims, and the kind of folder that it now counts as in."""

    state: MessageState
    claim: Claim | None = None
    filed: str | None = None


class FolderLearner:
    """Learns in large transactions, each of which also records the messages as dealt with."""

    def __init__(self, view: AccountView, listing: FolderListing, state: FolderState) -> None:
        self._view = view
        self._listing = listing
        self._role = listing.folder.role
        self._state = state
        self._entries = state.entries()

    def changed(self) -> set[int]:
        """Give the known messages that must be fetched again, since something has happened."""
        marks = self._listing.marks
        entries = self._entries.values()
        remarked = [entry for entry in entries if entry.mark != marks.get(entry.uid)]
        labels = self._view.store.labels((entry.digest,) for entry in remarked)
        # Some clients mark all that they think good, which corrects nothing.
        corrected = {
            entry.uid
            for entry, label in zip(remarked, labels, strict=True)
            if marks.get(entry.uid) not in (None, label) and self._role != Role.EXCLUDED
        }
        settled = [e._replace(mark=marks.get(e.uid)) for e in remarked if e.uid not in corrected]
        self._state.update(settled)
        self._entries |= {entry.uid: entry for entry in settled}
        return corrected | {entry.uid for entry in entries if self._is_due(entry)}

    def _is_due(self, entry: Entry) -> bool:
        if entry.state == MessageState.PASSED_OVER:
            return self._role == Role.HAM
        if entry.state not in self._states():
            return True  # The folder has been given another role.
        if entry.state == MessageState.RETURNING:
            return entry.digest not in self._view.junk
        return entry.state in _UNREAD and self._counts_as_read(entry.uid)

    def _states(self) -> frozenset[MessageState]:
        if self._role == Role.EXCLUDED:
            return frozenset({MessageState.EXCLUDED})
        return IN_JUNK if self._role == Role.JUNK else OUTSIDE_JUNK

    def _counts_as_read(self, uid: int) -> bool:
        return self._role == Role.HAM or uid in self._listing.read

    def learn(self, fetched: Iterable[Fetched]) -> None:
        """Learn from these messages, saving what has come even if the connection is cut."""
        waiting: list[_Message] = []
        size = 0
        try:
            for item in fetched:
                is_tagged = self._view.spam_log.holds(item.start, item.ids)
                waiting.append(_Message(item.uid, item.digests, b"".join(item.ids), is_tagged))
                size += len(waiting[-1].ids)
                if size > COMMIT_SIZE:
                    full, waiting, size = waiting, [], 0
                    self._save(full)
        finally:
            if waiting:
                self._save(waiting)

    def _save(self, messages: list[_Message]) -> None:
        with changing(self._view.store) as changes:
            history = AccountHistory(changes.db, self._view.account)
            for message in messages:
                self._save_one(changes, history, message)

    def _save_one(self, changes: Changes, history: AccountHistory, message: _Message) -> None:
        held, mark = changes.held(message.digests), self._listing.marks.get(message.uid)
        label = held.claim.label
        earlier = self._entries.get(message.uid)
        if earlier and earlier.state not in {*self._states(), MessageState.PASSED_OVER}:
            # What the folder's old role implied was a mistake, and the user has moved nothing.
            if held.claim.source == FOLDER:
                changes.forget(held)
            history.remove_from_junk(earlier.digest)
            held, earlier = changes.held(message.digests), None
            copies = []
        else:
            copies = history.copies(message.digests)
        # A message that was renumbered, or filed from the inbox, is still what it was.
        earlier = earlier or next(
            (entry for entry in copies if entry.uid < 0 and entry.state in self._states()), None
        )
        if self._role == Role.EXCLUDED:
            finding = _Finding(MessageState.EXCLUDED)
        elif self._role == Role.JUNK:
            finding = self._in_junk(history, message, held, earlier, copies)
        else:
            finding = self._outside_junk(history, message, held, earlier)
        state, claim, filed = finding
        if earlier and mark and mark != earlier.mark and state != MessageState.EXCLUDED:
            claim = claim if claim and claim.source == MOVE else Claim(mark, MARK)
        if claim and claim.source == MOVE:
            history.forget_departures(message.digests)
        filing = refiled(held.filing, filed, None, time.time()) if filed else None
        now = changes.claim(held, claim, message.ids, filing)
        if now and now != label:
            self._view.learnt[now] += 1
        ids = message.ids if state == MessageState.UNDECIDED else None
        self._state.write(changes.db, Entry(message.uid, state, message.digests[0], mark), ids)

    def _in_junk(
        self,
        history: AccountHistory,
        message: _Message,
        held: Held,
        earlier: Entry | None,
        copies: list[Entry],
    ) -> _Finding:
        listing = self._listing
        if earlier and earlier.state in IN_JUNK:
            return _Finding(earlier.state)
        was_outside = held.filing.label == "ham" or any(
            entry.state in OUTSIDE_JUNK - {MessageState.COPY} for entry in copies
        )
        was_rescued = message.uid in listing.to_keep or held.claim[:2] == ("ham", MOVE)
        is_own = not was_rescued and (
            message.uid in listing.moved_by_filter
            or history.was_moved_by_filter(message.digests)
            or (message.is_tagged and not was_outside)
        )
        history.add_to_junk(message.digests[0], by_filter=is_own)
        if is_own:
            return _Finding(MessageState.OWN_VERDICT, None, "spam")
        claim = Claim("spam", MOVE if was_outside else FOLDER)
        return _Finding(MessageState.LEARNT_SPAM, claim, "spam")

    def _outside_junk(
        self, history: AccountHistory, message: _Message, held: Held, earlier: Entry | None
    ) -> _Finding:
        view, listing, uid = self._view, self._listing, message.uid
        is_in_junk = not view.junk.isdisjoint(message.digests)
        if self._role == Role.ALL and (is_in_junk or not view.excluded.isdisjoint(message.digests)):
            return _Finding(MessageState.COPY)
        was_in_junk = held.filing.label != "ham" and history.has_been_in_junk(message.digests)
        has_arrived = earlier is None or earlier.state == MessageState.RETURNING
        # Only a message that has been in Junk has this keyword, whichever store put it there.
        has_keyword = uid in listing.moved_by_filter and held.filing.label != "ham"
        if is_in_junk and has_arrived and not view.junk_before.isdisjoint(message.digests):
            if was_in_junk:
                return _Finding(MessageState.RETURNING)
        elif not is_in_junk and (has_keyword or (was_in_junk and has_arrived)):
            history.note_rescue(message.digests)
            rescue = Claim("ham", MOVE, None if was_in_junk or earlier else _LONG_AGO)
            return _Finding(MessageState.LEARNT_HAM, rescue, "ham")
        if earlier and earlier.state in (MessageState.LEARNT_HAM, MessageState.COPY):
            return _Finding(earlier.state)
        mark = listing.marks.get(uid)
        claim = Claim("spam", MARK, _LONG_AGO) if mark == "spam" else None
        if self._counts_as_read(uid) or mark == "ham" or uid in listing.to_keep:
            if was_in_junk:  # As when one spam came to two addresses.
                return _Finding(MessageState.COPY, claim)
            return _Finding(MessageState.LEARNT_HAM, claim or Claim("ham", FOLDER), "ham")
        if self._role != Role.INBOX or (earlier and earlier.state == MessageState.STAYS):
            return _Finding(MessageState.STAYS, claim)
        if message.is_tagged:  # Delivery will have put it in Junk, and the user taken it out.
            view.n_tagged += 1
            return _Finding(MessageState.STAYS, claim)
        return _Finding(MessageState.UNDECIDED, claim)
