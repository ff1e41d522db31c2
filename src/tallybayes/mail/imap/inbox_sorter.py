"""Judging the inbox's unread mail, and moving spam to Junk.

The store is written before a move, so a run that is cut short leaves the next one a move to finish.
"""

import time
from typing import Any

from tallybayes.mail.changes import changing
from tallybayes.mail.cutoffs import GivenCutoffs
from tallybayes.mail.imap.fetch import chunks, fetch_headers
from tallybayes.mail.imap.folder_commands import (
    FolderListing,
    move,
    remove_copies,
    reopen_folder,
)
from tallybayes.mail.imap.folder_learner import AccountView
from tallybayes.mail.imap.run_result import ImapResult, MovedMessage
from tallybayes.mail.imap.state import AccountHistory, Entry, FolderState, MessageState
from tallybayes.mail.labels import refiled
from tallybayes.mail.message_tokens import split_ids
from tallybayes.mail.mime import Content
from tallybayes.notes import Notes

_TOUCHED_FLAGS = {rb"\seen", rb"\flagged", rb"\answered", rb"\deleted", b"$forwarded"}

# A message to move, and its probability of being spam.
Spam = tuple[Entry, float]


class InboxSorter:
    def __init__(
        self,
        client: Any,
        view: AccountView,
        inbox: FolderListing,
        junk: FolderListing,
        result: ImapResult,
        notes: Notes,
    ) -> None:
        self._client = client
        self._view = view
        self._inbox, self._junk = inbox, junk
        self._state = FolderState(view.store, view.account, inbox.folder.name)
        self._junk_state = FolderState(view.store, view.account, junk.folder.name)
        self._was_renumbered = inbox.status.uidvalidity != self._state.uidvalidity
        self._refused = view.refused[inbox.folder.name]
        self._result = result
        self._notes = notes

    def begun_moves(self) -> list[Entry]:
        """Give the moves that an earlier run began. Those whose messages have left are over."""
        begun = [e for e in self._state.entries().values() if e.state == MessageState.MOVING]
        if self._was_renumbered:
            return begun
        uids = self._inbox.uids
        self._state.forget(entry.uid for entry in begun if entry.uid not in uids)
        return begun

    def settle(self, begun: list[Entry]) -> None:
        """Finish the moves that got as far as a copy in Junk, and call off the others."""
        if not begun:
            return
        copies, uids = self._own_verdicts(), self._inbox.uids
        called_off = [
            entry
            for entry in begun
            if entry.digest not in copies and (self._was_renumbered or entry.uid in uids)
        ]
        copied = [entry for entry in begun if entry.digest in copies]
        if copied and not self._was_renumbered and not self._result.dry_run:
            called_off += self._leave_one_copy(copied, copies)
        with self._view.store.writing() as db:
            # Without this, a message that never left would look as if it had been moved back.
            for entry in called_off:
                AccountHistory(db, self._view.account).remove_from_junk(entry.digest)
        self._state.forget(entry.uid for entry in called_off)

    def _leave_one_copy(self, copied: list[Entry], copies: dict[bytes, int]) -> list[Entry]:
        """Remove each original, or its copy if the user has since taken it up, and give those."""
        reopen_folder(self._client, self._inbox, writable=True)
        headers = fetch_headers(self._client, [entry.uid for entry in copied], self._refused)
        flags = {uid: found for uid, (_, found) in headers.items()}
        taken_up = [
            entry
            for entry in copied
            if rb"\deleted" not in flags.get(entry.uid, {rb"\deleted"})
            and not self._is_untouched(entry, flags[entry.uid])
        ]
        if originals := sorted(flags.keys() - {entry.uid for entry in taken_up}):
            remove_copies(self._client, originals, self._notes)
            self._state.forget(originals)
            self._inbox.unread.difference_update(originals)
        if taken_up:
            reopen_folder(self._client, self._junk, writable=True)
            remove_copies(self._client, [copies[entry.digest] for entry in taken_up], self._notes)
            self._junk_state.forget(copies[entry.digest] for entry in taken_up)
            self._view.junk -= {entry.digest for entry in taken_up}
        return taken_up

    def _own_verdicts(self) -> dict[bytes, int]:
        """Give the UID of each message that is in Junk because the filter put it there."""
        entries = sorted(self._junk_state.entries().values())
        return {e.digest: e.uid for e in entries if e.state == MessageState.OWN_VERDICT}

    def _is_untouched(self, entry: Entry, flags: set[bytes]) -> bool:
        [label] = self._view.store.labels([(entry.digest,)])
        is_marked = self._inbox.marks.get(entry.uid) == "ham" or entry.uid in self._inbox.to_keep
        return not (flags & _TOUCHED_FLAGS or is_marked or label == "ham")

    def find_spam(self, cutoffs: GivenCutoffs, spare_from: int | None) -> list[Spam]:
        """Score the undecided messages. None is spam whose UID is `spare_from` or more."""
        spam, in_junk = [], self._own_verdicts()
        for page in self._state.undecided():
            verdicts = self._view.store.verdicts([split_ids(ids) for _, ids in page], cutoffs)
            staying = []
            for (entry, _), (verdict, probability) in zip(page, verdicts, strict=True):
                if verdict == "ham" or (verdict == "spam" and entry.uid >= (spare_from or 2**32)):
                    staying.append(entry._replace(state=MessageState.STAYS))
                elif verdict == "unsure":
                    self._result.unsure += 1
                elif entry.digest not in in_junk:
                    spam.append((entry, probability))
            self._state.update(staying)
        return spam

    def move(self, spam: list[Spam], all_mail: list[FolderState]) -> None:
        by_uid = {entry.uid: (entry, probability) for entry, probability in spam}
        if spam:
            reopen_folder(self._client, self._inbox, writable=not self._result.dry_run)
        for uids in chunks(list(by_uid)):
            moving, staying = {}, []
            for uid, (header, flags) in fetch_headers(self._client, uids, self._refused).items():
                entry, probability = by_uid[uid]
                if self._is_untouched(entry, flags):
                    content = Content(header)
                    sender, subject = content.field_text(b"from"), content.field_text(b"subject")
                    moving[entry] = MovedMessage(uid, sender, subject, probability)
                else:
                    staying.append(entry._replace(state=MessageState.STAYS))
            self._state.update(staying)
            if self._result.dry_run or (moving and self._move([*moving], all_mail)):
                self._result.moved += moving.values()

    def _move(self, entries: list[Entry], all_mail: list[FolderState]) -> bool:
        digests = {entry.digest for entry in entries}
        # Gmail takes spam out of All Mail, so its return there must count as an arrival.
        for state in all_mail:
            state.forget(e.uid for e in state.entries().values() if e.digest in digests)
        with changing(self._view.store) as changes:
            for entry in entries:
                self._state.write(changes.db, entry._replace(state=MessageState.MOVING))
                AccountHistory(changes.db, self._view.account).add_to_junk(entry.digest, True)
                held = changes.held((entry.digest,))
                changes.claim(held, None, None, refiled(held.filing, "spam", None, time.time()))
        uids = [entry.uid for entry in entries]
        if not move(self._client, uids, self._junk.folder, self._notes):
            return False  # The next run looks where each of them is.
        self._state.forget(uids)
        return True
