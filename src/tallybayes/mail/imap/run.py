"""One run over an account: learn from what the user did, then move new spam to Junk.

Every step can be repeated. The store is written before a move and after learning, so a run that
is cut short at any point leaves the next one either work to redo or a move to finish.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from tallybayes import progress
from tallybayes.mail.cutoffs import GivenCutoffs
from tallybayes.mail.imap.folder_commands import (
    Fetched,
    FolderListing,
    fetch_batches,
    list_folder,
    move,
    remove_originals,
    reopen_folder,
)
from tallybayes.mail.imap.folders import INBOX, Folders
from tallybayes.mail.imap.run_result import ImapResult, MovedMessage
from tallybayes.mail.imap.state import Entry, FolderState, JunkHistory, MessageState
from tallybayes.mail.message_tokens import Ids, split_ids
from tallybayes.mail.mime import Content
from tallybayes.mail.store import COMMIT_SIZE, NewRecord, Store
from tallybayes.mail.tuned_cutoffs import leave_one_out_scores, save_fitted_cutoffs, tuning_is_due
from tallybayes.notes import Notes

_JUNK_KEYWORDS = {b"$junk", b"junk"}
_TOUCHED_FLAGS = {rb"\seen", rb"\flagged", rb"\answered", rb"\deleted"}
_TAGGED_AT_DELIVERY = re.compile(rb"(?im)^X-Tallybayes: spam")


class AccountRun:
    """A run on a client that has logged in, made while the account's lock is held."""

    def __init__(
        self,
        client: Any,
        store: Store,
        account: str,
        folders: Folders,
        cutoffs: GivenCutoffs,
        dry_run: bool,
        notes: Notes,
    ) -> None:
        self._client = client
        self._store = store
        self._account = account
        self._folders = folders
        self._cutoffs = cutoffs
        self._notes = notes
        self._history = JunkHistory(store, account)
        self._inbox_state = FolderState(store, account, INBOX)
        self._result = ImapResult(folders.junk, dry_run)
        # Digests of what is in Junk now: all of it, and what the filter had put there.
        self._in_junk: set[bytes] = set()
        self._own_verdicts: set[bytes] = set()

    def run(self, inbox: FolderListing, just_read: set[int]) -> ImapResult:
        """Deal with the inbox as it was listed, leaving the `just_read` messages for later.

        The inbox must be listed before Junk. Otherwise a message moved back in between would be
        in both listings, and be taken for a second copy of a spam.
        """
        self._learn_junk()
        self._finish_moves(inbox)
        self._inbox_state.keep_only(inbox.status.uidvalidity, inbox.uids)
        for name, with_unread in self._folders.ham.items():
            self._learn_ham_folder(name, with_unread)
        reopen_folder(self._client, inbox)
        self._learn_ham(self._inbox_state, INBOX, inbox.read - just_read)
        if tuning_is_due(self._store):
            with progress.step("Tuning the cut-offs"):
                save_fitted_cutoffs(self._store, leave_one_out_scores(self._store))
        self._sort_unread(inbox)
        self._note_if_untrained()
        return self._result

    def _learn_junk(self) -> None:
        listing = list_folder(self._client, self._folders.junk)
        state = self._state_of(listing)
        new = state.excluding(listing.uids, MessageState.LEARNT_SPAM, MessageState.OWN_VERDICT)
        with FolderLearner(self._store, state, self._result) as learner:
            for batch in self._fetch(listing.name, new):
                for message, is_own in zip(batch, self._are_own_verdicts(batch), strict=True):
                    if is_own:
                        learner.skip(message, MessageState.OWN_VERDICT)
                    else:
                        learner.learn(message, "spam")
        self._own_verdicts = set(state.digests(MessageState.OWN_VERDICT).values())
        self._in_junk = self._own_verdicts | set(state.digests(MessageState.LEARNT_SPAM).values())

    def _are_own_verdicts(self, batch: list[Fetched]) -> Iterator[bool]:
        """Say whether each message is in Junk by the filter's doing, here or at delivery."""
        by_filter = self._history.moved_by_filter([message.digest for message in batch])
        labels = self._store.labels(message.digests for message in batch)
        for message, label in zip(batch, labels, strict=True):
            header = message.start.data[: message.start.body_start]
            called_spam = message.digest in by_filter or _TAGGED_AT_DELIVERY.search(header)
            # The filter never moves learnt ham, so the user has changed their mind.
            yield bool(called_spam) and label != "ham"

    def _finish_moves(self, inbox: FolderListing) -> None:
        """Settle the moves that an earlier run began, by looking where each message is now."""
        begun = self._inbox_state.digests(MessageState.MOVING)
        renumbered = inbox.status.uidvalidity != self._inbox_state.uidvalidity
        # Without this, a message that never left would look as if it had been moved back.
        self._history.forget(
            digest
            for uid, digest in begun.items()
            if digest not in self._own_verdicts and (renumbered or uid in inbox.uids)
        )
        copied = {uid for uid, digest in begun.items() if digest in self._own_verdicts}
        self._inbox_state.forget(begun.keys() - copied)
        if copied and not renumbered and not self._result.dry_run:
            reopen_folder(self._client, inbox, writable=True)
            for batch in fetch_batches(self._client, copied, self._notes):
                originals = [m.uid for m in batch if m.digest == begun[m.uid]]
                if originals:
                    remove_originals(self._client, originals, self._notes)
            self._inbox_state.forget(copied)

    def _learn_ham_folder(self, name: str, with_unread: bool) -> None:
        listing = list_folder(self._client, name)
        uids = listing.uids if with_unread else listing.read
        self._learn_ham(self._state_of(listing), name, uids)

    def _learn_ham(self, state: FolderState, name: str, uids: set[int]) -> None:
        new = state.excluding(
            uids, MessageState.LEARNT_HAM, MessageState.MARKED_JUNK, MessageState.MOVING
        )
        with FolderLearner(self._store, state, self._result) as learner:
            for batch in self._fetch(name, new):
                moved_back = self._moved_back(message.digest for message in batch)
                for message in batch:
                    if message.flags & _JUNK_KEYWORDS and message.digest not in moved_back:
                        learner.skip(message, MessageState.MARKED_JUNK)
                    else:
                        learner.learn(message, "ham")

    def _moved_back(self, digests: Iterable[bytes]) -> set[bytes]:
        """Pick out the messages that have been in Junk, and are there no longer."""
        return self._history.ever_in_junk(digests) - self._in_junk

    def _sort_unread(self, inbox: FolderListing) -> None:
        new = self._inbox_state.excluding(inbox.unread, *MessageState)
        for batch in self._fetch(INBOX, new | self._newly_decided(inbox)):
            spam = self._judge(self._without_ham(batch))
            if spam:
                self._move(inbox, spam)

    def _newly_decided(self, inbox: FolderListing) -> set[int]:
        """Find the undecided messages that are now spam, or whose copy has since left Junk."""
        decided = set()
        for page in self._inbox_state.undecided():
            entries = [entry for entry in page if entry.uid in inbox.unread]
            moved_back = self._moved_back(entry.digest for entry in entries)
            verdicts = self._verdicts([split_ids(entry.ids or b"") for entry in entries])
            ham = []
            for entry, (verdict, _) in zip(entries, verdicts, strict=True):
                if entry.digest in moved_back or self._should_move(entry.digest, verdict):
                    decided.add(entry.uid)
                elif verdict == "unsure":
                    self._result.unsure += 1
                elif verdict == "ham" and entry.digest not in self._in_junk:
                    ham.append(Entry(entry.uid, MessageState.STAYS, entry.digest))
            self._inbox_state.record(ham)
        return decided

    def _should_move(self, digest: bytes, verdict: str) -> bool:
        # A copy of what the filter has moved may be the first half of moving it back.
        return verdict == "spam" and digest not in self._own_verdicts

    def _without_ham(self, batch: list[Fetched]) -> list[Fetched]:
        """Learn the messages that were moved back, and give those that are not known to be ham."""
        moved_back = self._moved_back(message.digest for message in batch)
        labels = self._store.labels(message.digests for message in batch)
        others = []
        with FolderLearner(self._store, self._inbox_state, self._result) as learner:
            for message, label in zip(batch, labels, strict=True):
                if message.digest in moved_back or label == "ham":
                    learner.learn(message, "ham")
                else:
                    others.append(message)
        return others

    def _judge(self, messages: list[Fetched]) -> list[tuple[Fetched, float]]:
        """Record each message's state, and give the spam to move with its probability."""
        spam, entries = [], []
        verdicts = self._verdicts([message.ids for message in messages])
        for message, (verdict, probability) in zip(messages, verdicts, strict=True):
            is_ham = verdict == "ham" and message.digest not in self._in_junk
            if is_ham or message.flags & _TOUCHED_FLAGS:
                entries.append(Entry(message.uid, MessageState.STAYS, message.digest))
                continue
            ids = b"".join(message.ids)
            entries.append(Entry(message.uid, MessageState.UNDECIDED, message.digest, ids))
            if verdict == "unsure":
                self._result.unsure += 1
            elif self._should_move(message.digest, verdict):
                spam.append((message, probability))
        self._inbox_state.record(entries)
        return spam

    def _move(self, inbox: FolderListing, spam: list[tuple[Fetched, float]]) -> None:
        messages = [message for message, _ in spam]
        if not self._result.dry_run:
            uids = [message.uid for message in messages]
            reopen_folder(self._client, inbox, writable=True)
            self._inbox_state.record(Entry(m.uid, MessageState.MOVING, m.digest) for m in messages)
            self._own_verdicts.update(message.digest for message in messages)
            self._in_junk.update(message.digest for message in messages)
            if not move(self._client, uids, self._folders.junk, self._notes):
                return  # The next run looks where each of them is.
            self._inbox_state.forget(uids)
        for message, probability in spam:
            content = Content(message.start)
            sender, subject = content.field_text(b"from"), content.field_text(b"subject")
            self._result.moved.append(MovedMessage(message.uid, sender, subject, probability))

    def _verdicts(self, messages: list[Ids]) -> list[tuple[str, float]]:
        return self._store.scorer(messages).verdicts(messages, self._store.cutoffs(self._cutoffs))

    def _state_of(self, listing: FolderListing) -> FolderState:
        state = FolderState(self._store, self._account, listing.name)
        state.keep_only(listing.status.uidvalidity, listing.uids)
        return state

    def _fetch(self, folder: str, uids: set[int]) -> Iterator[list[Fetched]]:
        if not uids:
            return
        done = 0
        with progress.step(f"Reading {folder}", 0) as step:
            for batch in fetch_batches(self._client, uids, self._notes):
                yield batch
                done += len(batch)
                step.update(f"Reading {folder}, {done:,} of {len(uids):,}", done / len(uids))

    def _note_if_untrained(self) -> None:
        n_spam, n_ham = self._store.totals()
        if not n_spam:
            self._notes.add(
                f"No spam has been learnt, so nothing is moved. Put some in {self._folders.junk}."
            )
        if not n_ham:
            self._notes.add(
                "No ham has been learnt, so nothing is moved. Read some mail, or name its folder."
            )


class FolderLearner:
    """Learns in large transactions, and saves what it holds even if the connection is cut."""

    def __init__(self, store: Store, state: FolderState, result: ImapResult) -> None:
        self._store = store
        self._state = state
        self._result = result
        self._records: list[NewRecord] = []
        self._entries: list[Entry] = []
        self._size = 0

    def __enter__(self) -> "FolderLearner":
        return self

    def __exit__(self, *exception: object) -> None:
        self._save()

    def learn(self, message: Fetched, label: str) -> None:
        ids = b"".join(message.ids)
        self._records.append((message.digests, label, ids))
        self.skip(message, MessageState.LEARNT_SPAM if label == "spam" else MessageState.LEARNT_HAM)
        self._size += len(ids)
        if self._size > COMMIT_SIZE:
            self._save()

    def skip(self, message: Fetched, state: MessageState) -> None:
        self._entries.append(Entry(message.uid, state, message.digest))

    def _save(self) -> None:
        records, entries = self._records, self._entries
        self._records, self._entries, self._size = [], [], 0
        if records:
            for (_, label, _), before in zip(records, self._store.add(records), strict=True):
                if before != label:
                    self._result.learnt[label] += 1
        if entries:
            self._state.record(entries)
