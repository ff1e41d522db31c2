"""One run over an account: learn from what the user did, then move new spam to Junk.

Every step can be repeated, so a run that is cut short at any point only leaves work for the next.
"""

import heapq
import imaplib
import time
from collections.abc import Iterator
from typing import Any

from tallybayes import progress
from tallybayes.display import counted, printable
from tallybayes.mail.changes import changing
from tallybayes.mail.cutoffs import ENOUGH_HAM, GivenCutoffs
from tallybayes.mail.imap.connection import refuses_only_this
from tallybayes.mail.imap.fetch import Fetched, fetch_dates, fetch_messages
from tallybayes.mail.imap.folder_commands import (
    KEEP,
    MOVED_BY_FILTER,
    FolderListing,
    FolderStatus,
    add_keyword,
    list_folder,
    reopen_folder,
)
from tallybayes.mail.imap.folder_learner import AccountView, FolderLearner
from tallybayes.mail.imap.folders import INBOX, Folders, Role
from tallybayes.mail.imap.inbox_sorter import InboxSorter
from tallybayes.mail.imap.run_result import ImapResult
from tallybayes.mail.imap.state import IN_JUNK, AccountHistory, Entry, FolderState, MessageState
from tallybayes.mail.labels import FOLDER
from tallybayes.mail.message_scorer import MessageScorer
from tallybayes.mail.message_tokens import split_ids
from tallybayes.mail.store import read_counts
from tallybayes.mail.tuned_cutoffs import (
    leave_one_out_scores,
    note_doubtful_ham,
    save_fitted_cutoffs,
    tuning_is_due,
)
from tallybayes.notes import Notes

# Of each kind of mail, the most that one run takes on. Gmail locks an account for a day once
# 2.5 GB have been fetched.
_MOST_MESSAGES = 5000
_KEPT_AFTER = 7 * 86_400  # Seconds. Mail that is deleted later than this was kept, and so is ham.


class AccountRun:
    """A run on a client that has logged in, made while the account's lock is held."""

    def __init__(
        self,
        client: Any,
        view: AccountView,
        folders: Folders,
        cutoffs: GivenCutoffs,
        result: ImapResult,
        notes: Notes,
    ) -> None:
        self._client = client
        self._view = view
        self._store = view.store
        self._folders = folders
        self._cutoffs = cutoffs
        self._result = result
        self._notes = notes

    def run(self) -> FolderStatus:
        """Add what is done to the result, and give the inbox's status as the run found it."""
        inbox, junk, *others = listings = self._list_folders()
        sorter = InboxSorter(self._client, self._view, inbox, junk, self._result, self._notes)
        begun, n_unseen = sorter.begun_moves(), self._count_unseen(junk)
        self._view.junk_before = self._state_of(junk).digests(IN_JUNK)
        self._note_departures(listings)
        self._pass_over_old_mail(listings)

        self._learn(junk)
        self._view.junk = self._state_of(junk).digests(IN_JUNK)
        sorter.settle(begun)
        for listing in _with_role(others, Role.EXCLUDED):
            self._learn(listing)
            self._view.excluded |= self._state_of(listing).digests(frozenset(MessageState))
        kept = [inbox, *_with_role(others, Role.HAM, Role.KEPT, Role.ALL)]
        for listing in kept:
            self._learn(listing)
        self._forget_deleted_mail()
        if tuning_is_due(self._store):
            with progress.step("Tuning the cut-offs"):
                save_fitted_cutoffs(self._store, leave_one_out_scores(self._store))

        # A message that passed through Junk between two runs may have been dragged to the inbox,
        # where nothing tells it from new mail.
        may_hold_rescue = n_unseen > self._view.n_tagged
        spare_from = self._state_of(inbox).uidnext if may_hold_rescue else None
        spam = sorter.find_spam(self._cutoffs, spare_from)
        for listing in inbox, junk:
            self._state_of(listing).save_uidnext(listing.status)
        sorter.move(spam, [self._state_of(listing) for listing in _with_role(others, Role.ALL)])
        if not self._result.dry_run:
            self._add_keywords(junk, kept, has_moved=bool(spam or begun))
        self._note_refusals()
        self._note_what_is_lacking()
        return inbox.status

    def _list_folders(self) -> list[FolderListing]:
        folders = self._folders
        listings = [list_folder(self._client, folder) for folder in (INBOX, folders.junk)]
        for folder in folders.others:
            try:
                listings.append(list_folder(self._client, folder))
            except imaplib.IMAP4.error as error:
                if folder.role != Role.KEPT or not refuses_only_this(error):
                    raise
                self._notes.add(printable(f"Left out {folder.name}, which would not open: {error}"))
        return listings

    def _state_of(self, listing: FolderListing) -> FolderState:
        return FolderState(self._store, self._view.account, listing.folder.name)

    def _count_unseen(self, listing: FolderListing) -> int:
        """Count the UIDs that a folder has given out since the last run, to messages now gone."""
        state, status = self._state_of(listing), listing.status
        if not (state.uidnext and status.uidnext) or state.uidvalidity != status.uidvalidity:
            return 0
        seen = [uid for uid in listing.uids | state.entries().keys() if uid >= state.uidnext]
        return int(status.uidnext - state.uidnext - len(seen))

    def _note_departures(self, listings: list[FolderListing]) -> None:
        with self._store.writing() as db:
            AccountHistory(db, self._view.account).note_removed_folders(self._folders.names)
        for listing in listings:
            self._state_of(listing).keep_only(listing.status.uidvalidity, listing.uids)

    def _pass_over_old_mail(self, listings: list[FolderListing]) -> None:
        """Leave all but the newest of each kind of mail unfetched, for good."""
        inbox, filed = listings[0], _with_role(listings, Role.KEPT, Role.ALL)
        whole = _with_role(listings, Role.JUNK, Role.EXCLUDED)
        kinds = [
            [(listing, listing.read) for listing in (inbox, *filed)],
            [(listing, listing.unread) for listing in filed],
            [(inbox, inbox.unread)],
            *([(listing, listing.uids)] for listing in whole),
        ]
        n_passed_over = sum(map(self._keep_newest, kinds))
        if n_passed_over:
            self._notes.add(
                f"Left out {counted(n_passed_over, 'older message')}. The newest are enough to "
                "learn from; to learn all of a folder, name it as ham."
            )

    def _keep_newest(self, kind: list[tuple[FolderListing, set[int]]]) -> int:
        new = [uids - self._state_of(listing).entries().keys() for listing, uids in kind]
        if sum(map(len, new)) <= _MOST_MESSAGES:
            return 0
        newest: list[tuple[float, int, int]] = []
        for index, (listing, _) in enumerate(kind):
            with progress.step(f"Listing {printable(listing.folder.name)}"):
                reopen_folder(self._client, listing)
                dates = fetch_dates(self._client, new[index])
            dated = [(dates.get(uid, 0), uid, index) for uid in new[index]]
            newest = heapq.nlargest(_MOST_MESSAGES, newest + dated)
        for _, uid, index in newest:
            new[index].remove(uid)
        for (listing, _), old in zip(kind, new, strict=True):
            self._state_of(listing).update(
                Entry(uid, MessageState.PASSED_OVER, b"", listing.marks.get(uid)) for uid in old
            )
        return sum(map(len, new))

    def _learn(self, listing: FolderListing) -> None:
        state = self._state_of(listing)
        learner = FolderLearner(self._view, listing, state)
        if uids := (listing.uids - state.entries().keys()) | learner.changed():
            learner.learn(self._fetch(listing, uids))

    def _fetch(self, listing: FolderListing, uids: set[int]) -> Iterator[Fetched]:
        name = printable(listing.folder.name)
        refused = self._view.refused[name]
        reopen_folder(self._client, listing)
        with progress.step(f"Reading {name}", 0) as step:
            for done, message in enumerate(fetch_messages(self._client, uids, refused), 1):
                yield message
                if done % 50 == 0:
                    step.update(f"Reading {name}, {done:,} of {len(uids):,}", done / len(uids))

    def _forget_deleted_mail(self) -> None:
        """Unlearn mail that was read and soon deleted, unless all else says that it is ham.

        People open spam before they delete it, but many delete good mail too.
        """
        ham_cutoff = self._store.cutoffs(self._cutoffs)[1]
        with changing(self._store) as changes:
            history = AccountHistory(changes.db, self._view.account)
            deleted = [
                held
                for digest in history.departures(MessageState.LEARNT_HAM)
                if digest in self._view.excluded or history.copies((digest,))[-1].uid < 0
                if (held := changes.held((digest,))).claim[:2] == ("ham", FOLDER)
                and held.claim.time > time.time() - _KEPT_AFTER
            ]
            history.forget_departures()
            if deleted:
                scorer = MessageScorer(*read_counts(changes.db), left_out=(0, 1))
                ids = [split_ids(held.records[0][2]) for held in deleted]
                for held, probability in zip(deleted, scorer.probabilities(ids), strict=True):
                    if probability > ham_cutoff:
                        changes.forget(held)

    def _add_keywords(
        self, junk: FolderListing, kept: list[FolderListing], has_moved: bool
    ) -> None:
        """Tell other stores what this filter has moved, and what the user wants left alone."""
        if has_moved:
            junk = list_folder(self._client, junk.folder)
            if self._state_of(junk).uidvalidity != junk.status.uidvalidity:
                return
            self._learn(junk)
        entries = self._state_of(junk).entries().values()
        own = {entry.uid for entry in entries if entry.state == MessageState.OWN_VERDICT}
        add_keyword(self._client, junk, (own & junk.uids) - junk.moved_by_filter, MOVED_BY_FILTER)
        for listing in kept:
            rescued = set(listing.moved_by_filter if listing.folder.role != Role.ALL else ())
            if listing.folder.role == Role.INBOX:
                entries = self._state_of(listing).entries().values()
                unread = [entry for entry in entries if entry.uid in listing.unread]
                labels = self._store.labels((entry.digest,) for entry in unread)
                rescued |= {
                    e.uid for e, label in zip(unread, labels, strict=True) if label == "ham"
                }
            add_keyword(self._client, listing, rescued - listing.to_keep, KEEP)

    def _note_refusals(self) -> None:
        for name, refused in self._view.refused.items():
            self._result.failed += len(refused)
            if refused:
                uid, reason = min(refused.items())
                more = f", or {len(refused) - 1:,} more" if len(refused) > 1 else ""
                self._notes.add(
                    f"The server would not send the message with UID {uid} in {name}{more}: "
                    f"{printable(reason)}"
                )

    def _note_what_is_lacking(self) -> None:
        n_spam, n_ham = self._store.totals()
        if not n_spam:
            junk = printable(self._folders.junk.name)
            self._notes.add(f"No spam has been learnt, so nothing is moved. Put some in {junk}.")
        if n_ham < ENOUGH_HAM:
            self._notes.add(
                f"{f'Only {n_ham}' if n_ham else 'No'} ham has been learnt, so nothing is moved "
                f"until there are {ENOUGH_HAM}. Read some good mail, "
                "or name a folder of it as ham."
            )
        note_doubtful_ham(self._store, self._notes)


def _with_role(listings: list[FolderListing], *roles: Role) -> list[FolderListing]:
    return [listing for listing in listings if listing.folder.role in roles]
