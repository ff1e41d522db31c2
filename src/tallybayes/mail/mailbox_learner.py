"""What `learn` claims for each message: a command if it is given alone, or else a folder's word."""

import hashlib
import itertools
import os
import time
from collections import namedtuple
from collections.abc import Iterable, Iterator

from tallybayes.mail.changes import COMMIT_SIZE, Changes, Held, changing
from tallybayes.mail.headers import Message
from tallybayes.mail.identity import digests
from tallybayes.mail.labels import COMMAND, FOLDER, MOVE, RANKS, VERDICT, Claim, Filing, refiled
from tallybayes.mail.mailboxes import Found, batches, in_batches, is_unread
from tallybayes.mail.message_tokens import token_ids
from tallybayes.mail.own_verdicts import SpamLog, is_tagged
from tallybayes.mail.store import Store
from tallybayes.notes import Notes

# `is_own_filing` says that the filter put the message where it is, and the user has yet to agree.
_Given = namedtuple("_Given", ["source", "mailbox", "digests", "ids", "is_own_filing"])

# Seconds by which a file's times may lag the clock: two of the kernel's longest ticks.
_FILE_CLOCK_LAG = 0.02


def is_one_message(found: Iterable[Found]) -> tuple[bool, Iterator[Found]]:
    """Say whether one message was given on its own, and give back all that was given."""
    rest = iter(found)
    first = list(itertools.islice(rest, 2))
    return len(first) == 1 and first[0].mailbox is None, itertools.chain(first, rest)


class MailboxLearner:
    """Learns messages under one label, saving as it goes."""

    def __init__(self, store: Store, label: str, notes: Notes) -> None:
        self._store = store
        self._label = label
        self._notes = notes
        self._spam_log = SpamLog(store.path)
        self._started = time.time()
        self._folders: dict[str, bytes] = {}
        self._has_found_move = False
        self.n_skipped = 0

    def learn(self, found: Iterable[Found], move: bool) -> list[tuple[str | None, str | None]]:
        """Give the label that each message had and has, leaving out those that were skipped."""
        is_command, found = is_one_message(found)
        labels = []
        for batch in batches(self._read(found), lambda given: len(given.ids), COMMIT_SIZE):
            with changing(self._store) as changes:
                for given in batch:
                    held = changes.held(given.digests)
                    if is_command or not move:
                        claim = Claim(self._label, COMMAND if move else VERDICT)
                        labels.append((held.claim.label, changes.claim(held, claim, given.ids)))
                    elif outcome := self._learn_from_folder(changes, held, given):
                        labels.append(outcome)
                    else:
                        self.n_skipped += 1
        self._store.create()  # Even if there was nothing to learn.
        if self._has_found_move:
            # Or a file that is moved back at once would seem to have lain there before this run.
            time.sleep(_FILE_CLOCK_LAG)
        return labels

    def _read(self, found: Iterable[Found]) -> Iterator[_Given]:
        headerless = []
        # Reading files between messages would push the parser out of the processor's caches.
        for item in itertools.chain.from_iterable(in_batches(found)):
            message = Message(item.data)
            if not message.data:
                continue
            if not message.has_header():
                headerless.append(item.source)
            ids = token_ids(message)
            if self._label == "spam":
                is_own_filing = self._spam_log.holds(message, ids)
            else:  # To forge this tag only puts off the learning until the message is read.
                is_own_filing = is_tagged(message, "unsure") and is_unread(item, message)
            yield _Given(item.source, item.mailbox, digests(message), b"".join(ids), is_own_filing)
        if headerless:
            first = "the input" if headerless[0] == "-" else headerless[0]
            more = f" and {len(headerless) - 1:,} more" if len(headerless) > 1 else ""
            self._notes.add(
                f"Found no mail header in {first}{more}. If that is not mail, unlearn it."
            )

    def _learn_from_folder(
        self, changes: Changes, held: Held, given: _Given
    ) -> tuple[str | None, str | None] | None:
        if given.source == "-":
            # A program that hands over bytes has picked each message, and names no folder.
            is_correction = held.claim.source and held.claim.label != self._label
            source = COMMAND if is_correction else FOLDER
            return held.claim.label, changes.claim(held, Claim(self._label, source), given.ids)
        news, filing = self._news(held, given)
        self._has_found_move |= filing.label != held.filing.label and filing.has_moved
        is_skipped = news == FOLDER and given.is_own_filing
        claim = Claim(self._label, news) if news and not is_skipped else None
        label = changes.claim(held, claim, given.ids, filing)
        return None if is_skipped and label is None else (held.claim.label, label)

    def _news(self, held: Held, given: _Given) -> tuple[str | None, Filing]:
        """Give the source of the claim that finding a message here amounts to, if it is news."""
        filing, folder = held.filing, self._folder_of(given)
        found_here = refiled(filing, self._label, folder, self._started)
        if filing.label is None:
            return FOLDER, found_here
        if filing.label == self._label:
            was_heard = RANKS[held.claim.source] >= RANKS[FOLDER]
            return None if was_heard else FOLDER, filing
        if folder and folder == filing.folder:  # The folder was learnt under the wrong label.
            return MOVE if held.claim.source == MOVE else FOLDER, found_here
        # A message that was in this kind of folder before has come back, or else never left.
        is_copy = folder and folder == filing.copy_folder
        if filing.has_moved and (is_copy or _last_change(given) < filing.time):
            return None, filing._replace(copy_folder=folder)
        return MOVE, found_here

    def _folder_of(self, given: _Given) -> bytes | None:
        path = given.mailbox or os.path.dirname(given.source)
        if path == "-":
            return None
        if path not in self._folders:
            real = os.path.realpath(path)
            if os.path.basename(real) in ("cur", "new"):
                real = os.path.dirname(real)
            self._folders[path] = hashlib.sha256(os.fsencode(real)).digest()[:8]
        return self._folders[path]


def _last_change(given: _Given) -> float:
    """Give the latest time at which a message can have been put where it is."""
    for path in given.source, given.mailbox:
        if path and os.path.isfile(path):
            # Renaming a file sets st_ctime, except on Windows.
            return os.stat(path).st_ctime if os.name == "posix" else time.time()
    return time.time()
