"""The mail filter: a store, a scorer and two cut-offs."""

import os
import time
from collections import namedtuple
from collections.abc import Callable, Iterator

from tallybayes.errors import InputError
from tallybayes.mail.cutoffs import ENOUGH_HAM, Cutoffs, check_cutoffs, ham_needed
from tallybayes.mail.database import default_path
from tallybayes.mail.headers import Message, with_field
from tallybayes.mail.identity import digests
from tallybayes.mail.message_scorer import MessageScorer
from tallybayes.mail.message_tokens import Ids, token_ids, tokens_with_ids
from tallybayes.mail.store import LABELS, Store
from tallybayes.notes import Note, Notes, warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, BinaryIO, Self

    from tallybayes.mail.mailboxes import Sources
    from tallybayes.mail.tuned_cutoffs import TunedCutoffs

HEADER = "X-Tallybayes"

# Named tuples, because importing dataclasses would make filtering a message half as slow again.
Verdict = namedtuple("Verdict", ["source", "verdict", "probability"])
Verdict.__doc__ = """Where a message was; "spam", "ham" or "unsure"; its probability of spam."""
TokenReason = namedtuple("TokenReason", ["token", "spam", "ham", "log_odds"])
TokenReason.__doc__ = "A token, how many spam and ham held it, and its part in the log-odds."


class Learnt(namedtuple("Learnt", ["new", "moved", "known"])):
    """How many messages were new, had their label changed, and were known already.

    Two more counts are not among the tuple's items. `kept` is how many of the known messages keep
    another label, such as a correction. `skipped` is how many were not learnt because only the
    filter's own verdict put them where they are.
    """

    kept: int = 0
    skipped: int = 0


class MailExplanation(namedtuple("MailExplanation", ["verdict", "probability", "reasons"])):
    """A verdict and its reasons, strongest first, which add up to its log-odds.

    `learnt` is "spam" or "ham" if the message has been learnt. It is not one of the tuple's items.
    """

    learnt: str | None = None


class MailFilter:
    r"""A spam filter whose memory is one file, which many processes and threads may use at once.

    Wherever a method takes `sources`, give one or several of: a path to a message, an mbox,
    a Maildir or a folder of messages; one message as bytes; an open binary file.

    Parameters
    ----------
    db : path, optional
        The store, which is created by the first learning. By default it is `$TALLYBAYES_DB`,
        or else `tallybayes/mail.db` in the user's data folder.
    spam_cutoff, ham_cutoff : float, optional
        A message is spam if its probability is at least the first, ham if it is at most the
        second, and unsure in between. By default they are those that `tune` saved in the store,
        or else 0.99 and 0.1.
    """

    def __init__(
        self,
        db: str | os.PathLike[str] | None = None,
        *,
        spam_cutoff: float | None = None,
        ham_cutoff: float | None = None,
    ) -> None:
        check_cutoffs((spam_cutoff, ham_cutoff))
        self._spam_cutoff, self._ham_cutoff = spam_cutoff, ham_cutoff
        self._store = Store(db)
        self.db = self._store.path
        self._noted = False
        # A command puts its own in place of this.
        self.show_note: Callable[[Note], None] = warn

    @property
    def spam_cutoff(self) -> float:
        """The spam cut-off in use."""
        return self._cutoffs()[0]

    @spam_cutoff.setter
    def spam_cutoff(self, value: float) -> None:
        self._spam_cutoff = value

    @property
    def ham_cutoff(self) -> float:
        """The ham cut-off in use."""
        return self._cutoffs()[1]

    @ham_cutoff.setter
    def ham_cutoff(self, value: float) -> None:
        self._ham_cutoff = value

    @property
    def has_enough_ham(self) -> bool:
        """Whether enough ham has been learnt for the filter to act on its verdicts."""
        return self._store.totals()[1] >= ENOUGH_HAM

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the store. Everything learnt is saved already."""
        self._store.close()

    def learn(self, sources: "Sources", label: str, *, move: bool = True) -> Learnt:
        """Learn messages as "spam" or "ham". Each counts once, however often it is learnt.

        One message on its own is a correction, which only a later one undoes. In a folder or an
        mbox, a message changes its label if it has been moved there, but not for lying where it
        lay before. If `move` is false, no message changes its label.

        Work is saved as it goes, so after an interruption the same call finishes the job.
        """
        from tallybayes.mail.mailbox_learner import MailboxLearner
        from tallybayes.mail.mailboxes import find_messages

        _check_label(label)
        notes = Notes(self.show_note)
        learner = MailboxLearner(self._store, label, notes)
        labels = learner.learn(find_messages(sources, notes), move)
        learnt = _count_changes([(before, now, label) for before, now in labels])
        learnt.skipped = learner.n_skipped
        return learnt

    def unlearn(self, sources: "Sources", label: str | None = None) -> int:
        """Forget messages, or only those learnt as `label`, and say how many had been learnt.

        One message on its own is a correction: learning its folder does not bring it back.
        """
        from tallybayes.mail.changes import changing
        from tallybayes.mail.labels import COMMAND, Claim
        from tallybayes.mail.mailbox_learner import is_one_message
        from tallybayes.mail.mailboxes import find_messages

        if label is not None:
            _check_label(label)
        notes = Notes(self.show_note)
        self._note_if_absent(notes)
        is_command, found = is_one_message(find_messages(sources, notes))
        messages = [digests(Message(item.data)) for item in found]
        if not self._store.exists():
            return 0
        count = 0
        with changing(self._store) as changes:
            for held in map(changes.held, messages):
                if label not in (None, held.claim.label):
                    continue
                count += bool(held.records)
                if not is_command:
                    changes.forget(held)
                elif held.records:
                    changes.claim(held, Claim(None, COMMAND), None)
        return count

    def expire(self, older_than: float) -> int:
        """Forget what was learnt from folders more than `older_than` days ago, and count it.

        Corrections are kept. The file shrinks, and a folder that still holds an expired message
        does not bring it back.
        """
        from tallybayes.mail.changes import expire

        if not older_than >= 0:
            raise InputError(f"{older_than:g} is not a number of days.", "Give 0 or more.")
        self._note_if_absent(Notes(self.show_note))
        return expire(self._store, time.time() - older_than * 86_400) if self._store.exists() else 0

    def tune(self) -> "TunedCutoffs":
        """Fit the cut-offs to the mail learnt, and save them in the store."""
        from tallybayes.mail.tuned_cutoffs import tune

        return tune(self._store, Notes(self.show_note))

    def classify(self, sources: "Sources") -> Iterator[Verdict]:
        """Give a verdict for each message, in order, as the messages are read."""
        from tallybayes.mail.mailboxes import find_messages, in_batches

        for batch in in_batches(find_messages(sources, Notes(self.show_note))):
            verdicts = self._verdicts([token_ids(Message(found.data)) for found in batch])
            for found, verdict in zip(batch, verdicts, strict=True):
                yield Verdict(found.source, *verdict)

    def judge(self, message: bytes) -> Verdict:
        """Give the verdict on a message that is being delivered, for the caller to tag it with.

        The filter remembers a verdict of spam, so as not to take it later for the user's.
        """
        ids = token_ids(Message(_checked(message)))
        [(verdict, probability)] = self._verdicts([ids])
        if verdict == "spam":
            from tallybayes.mail.own_verdicts import SpamLog

            SpamLog(self.db).add(ids)
        return Verdict("-", verdict, probability)

    def filter(self, message: bytes) -> bytes:
        """Give the message back with one `X-Tallybayes` header, ours, and no other change."""
        _, verdict, probability = self.judge(message)
        return with_field(message, HEADER, header_value(verdict, probability))

    def explain(self, message: bytes) -> MailExplanation:
        """Give a message's verdict, and the part that each known token had in it."""
        parsed = Message(_checked(message))
        header, body = tokens_with_ids(parsed)
        batch = [token_ids(parsed)]
        scorer = self._store.scorer(batch)
        items = scorer.contributions([*header.values()], [*body.values()])
        reasons = [
            TokenReason(token, *item)
            for token, item in zip([*header, *body], items, strict=True)
            if item[-1]
        ]
        reasons.sort(key=lambda reason: -abs(reason.log_odds))
        [(verdict, probability)] = self._verdicts(batch, scorer)
        explanation = MailExplanation(verdict, probability, reasons)
        [explanation.learnt] = self._store.labels([digests(parsed)])
        return explanation

    def stats(self) -> "dict[str, Any]":
        """Check the store, and give its `messages` by label, `tokens`, `format` and cut-offs."""
        self._note_if_absent(Notes(self.show_note))
        self._store.check()
        return {
            "messages": dict(zip(LABELS, self._store.totals(), strict=True)),
            "tokens": self._store.count_tokens(),
            "format": self._store.format(),
            "spam_cutoff": self.spam_cutoff,
            "ham_cutoff": self.ham_cutoff,
        }

    def export_backup(self, file: "str | os.PathLike[str] | BinaryIO") -> int:
        """Write everything learnt to a path or binary file, and count the messages."""
        from tallybayes.mail.backup import export_backup

        return export_backup(self._store, file)

    def import_backup(self, file: "str | os.PathLike[str] | BinaryIO") -> Learnt:
        """Add a backup's messages, all or none. It undoes no later correction."""
        from tallybayes.mail.backup import import_backup

        return _count_changes(import_backup(self._store, file))

    def _note_if_absent(self, notes: Notes) -> None:
        if not self._store.exists():
            notes.add(f"There is no mail store at {self.db} yet.")

    def _cutoffs(self) -> Cutoffs:
        return self._store.cutoffs((self._spam_cutoff, self._ham_cutoff))

    def _verdicts(
        self, batch: list[Ids], scorer: MessageScorer | None = None
    ) -> list[tuple[str, float]]:
        scorer = scorer or self._store.scorer(batch)
        needed = ham_needed((self._spam_cutoff, self._ham_cutoff))
        if not self._noted and (not scorer.n_spam or scorer.n_ham < needed):
            self._noted = True
            self._note_what_is_lacking(scorer.n_spam, scorer.n_ham, needed)
        return scorer.verdicts(batch, self._cutoffs(), needed)

    def _note_what_is_lacking(self, n_spam: int, n_ham: int, needed: int) -> None:
        import shlex

        if lacking := [label for label, n in (("spam", n_spam), ("ham", n_ham)) if not n]:
            problem = (
                f"No {' or '.join(lacking)} has been learnt in {self.db}, "
                "so every message is unsure."
            )
        else:
            problem = (
                f"Only {n_ham} ham has been learnt in {self.db}, "
                f"so nothing is called spam until there are {needed}."
            )
        db = f" --db {shlex.quote(self.db)}" if self.db != default_path() else ""
        label = "ham" if n_spam else "spam"
        Notes(self.show_note).add(f"{problem} Run: tallybayes mail learn{db} --as {label} FOLDER")


def header_value(verdict: str, probability: float) -> str:
    return f"{verdict}; probability={probability:.6f}"


def tokens(message: bytes) -> list[str]:
    r"""List a message's tokens, each once.

    >>> tokens(b"Subject: Hello\n\nCheap pills")
    ['subject:hello', 'cheap', 'pills', 'cheap pills']
    """
    header, body = tokens_with_ids(Message(_checked(message)))
    return [*header, *body]


def _count_changes(labels: list[tuple[str | None, str | None, str | None]]) -> Learnt:
    """Count messages by the label that each had, has now, and was offered."""
    new = sum(before is None and now is not None for before, now, _ in labels)
    moved = sum(before not in (None, now) for before, now, _ in labels)
    learnt = Learnt(new, moved, len(labels) - new - moved)
    learnt.kept = sum(now not in (None, offered) for _, now, offered in labels)
    return learnt


def _check_label(label: str) -> None:
    if label not in LABELS:
        raise InputError(f"{label!r} is not a label.", "Use 'spam' or 'ham'.")


def _checked(message: bytes) -> bytes:
    if not isinstance(message, bytes):
        raise InputError(
            f"A message must be bytes, not {type(message).__name__}.",
            "Read its file with 'rb', or call as_bytes() on an EmailMessage.",
        )
    return message
