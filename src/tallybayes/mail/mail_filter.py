"""The mail filter: a store, a scorer and two cut-offs."""

import os
from collections import namedtuple
from collections.abc import Callable, Iterator

from tallybayes.errors import InputError
from tallybayes.mail.cutoffs import Cutoffs, check_cutoffs
from tallybayes.mail.database import default_path
from tallybayes.mail.headers import Message, with_field
from tallybayes.mail.identity import digests
from tallybayes.mail.message_scorer import MessageScorer
from tallybayes.mail.message_tokens import Ids, token_ids, tokens_with_ids
from tallybayes.mail.store import COMMIT_SIZE, LABELS, NewRecord, Store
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
Learnt = namedtuple("Learnt", ["new", "moved", "known"])
Learnt.__doc__ = "How many messages were new, had the other label, and had this one already."
TokenReason = namedtuple("TokenReason", ["token", "spam", "ham", "log_odds"])
TokenReason.__doc__ = "A token, how many spam and ham held it, and its part in the log-odds."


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

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the store. Everything learnt is saved already."""
        self._store.close()

    def learn(self, sources: "Sources", label: str, *, move: bool = True) -> Learnt:
        """Learn messages as "spam" or "ham". Each counts once, however often it is learnt.

        One that has the other label is moved, unless `move` is false. Work is saved as it
        goes, so after an interruption the same call finishes the job.
        """
        _check_label(label)
        notes = Notes(self.show_note)
        before: list[str | None] = []
        records: list[NewRecord] = []
        size = 0
        headerless = []
        for source, message in read_for_learning(sources, notes):
            if not message.has_header():
                headerless.append(source)
            ids = b"".join(token_ids(message))
            records.append((digests(message), label, ids))
            size += len(ids)
            if size > COMMIT_SIZE:
                before += self._store.add(records, move)
                records, size = [], 0
        before += self._store.add(records, move)
        if headerless:
            _note_headerless(headerless, notes)
        new = before.count(None)
        moved = len(before) - new - before.count(label) if move else 0
        return Learnt(new, moved, len(before) - new - moved)

    def unlearn(self, sources: "Sources", label: str | None = None) -> int:
        """Forget messages, or only those learnt as `label`, and say how many had been learnt."""
        from tallybayes.mail.mailboxes import find_messages

        if label is not None:
            _check_label(label)
        notes = Notes(self.show_note)
        self._note_if_absent(notes)
        messages = [digests(Message(message)) for _, message in find_messages(sources, notes)]
        return self._store.remove(messages, label)

    def tune(self) -> "TunedCutoffs":
        """Fit the cut-offs to the mail learnt, and save them in the store."""
        from tallybayes.mail.tuned_cutoffs import tune

        return tune(self._store)

    def classify(self, sources: "Sources") -> Iterator[Verdict]:
        """Give a verdict for each message, in order, as the messages are read."""
        from tallybayes.mail.mailboxes import find_messages, in_batches

        for batch in in_batches(find_messages(sources, Notes(self.show_note))):
            verdicts = self._classify_batch([message for _, message in batch])
            for (source, _), verdict in zip(batch, verdicts, strict=True):
                yield Verdict(source, *verdict)

    def filter(self, message: bytes) -> bytes:
        """Give the message back with one `X-Tallybayes` header, ours, and no other change."""
        [(verdict, probability)] = self._classify_batch([_checked(message)])
        return with_field(message, HEADER, f"{verdict}; probability={probability:.6f}")

    def explain(self, message: bytes) -> MailExplanation:
        """Give a message's verdict, and the part that each known token had in it."""
        parsed = Message(_checked(message))
        header, body = tokens_with_ids(parsed)
        batch = [token_ids(parsed)]
        scorer = self._scorer(batch)
        items = scorer.contributions([*header.values()], [*body.values()])
        reasons = [
            TokenReason(token, *item)
            for token, item in zip([*header, *body], items, strict=True)
            if item[-1]
        ]
        reasons.sort(key=lambda reason: -abs(reason.log_odds))
        [(verdict, probability)] = scorer.verdicts(batch, self._cutoffs())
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
        """Add a backup's messages, all or none. Where labels differ, the backup's win."""
        from tallybayes.mail.backup import import_backup

        labels = import_backup(self._store, file)
        new = sum(before is None for before, _ in labels)
        known = sum(before == now for before, now in labels)
        return Learnt(new, len(labels) - new - known, known)

    def _note_if_absent(self, notes: Notes) -> None:
        if not self._store.exists():
            notes.add(f"There is no mail store at {self.db} yet.")

    def _classify_batch(self, messages: list[bytes]) -> list[tuple[str, float]]:
        batch = [token_ids(Message(message)) for message in messages]
        return self._scorer(batch).verdicts(batch, self._cutoffs())

    def _cutoffs(self) -> Cutoffs:
        return self._store.cutoffs((self._spam_cutoff, self._ham_cutoff))

    def _scorer(self, batch: list[Ids]) -> MessageScorer:
        scorer = self._store.scorer(batch)
        lacking = [label for label, n in (("spam", scorer.n_spam), ("ham", scorer.n_ham)) if not n]
        if lacking and not self._noted:
            import shlex

            self._noted = True
            db = f" --db {shlex.quote(self.db)}" if self.db != default_path() else ""
            Notes(self.show_note).add(
                f"No {' or '.join(lacking)} has been learnt in {self.db}, so every message is "
                f"unsure. Run: tallybayes mail learn{db} --as {lacking[0]} FOLDER"
            )
        return scorer


def tokens(message: bytes) -> list[str]:
    r"""List a message's tokens, each once.

    >>> tokens(b"Subject: Hello\n\nCheap pills")
    ['subject:hello', 'cheap', 'pills', 'cheap pills']
    """
    header, body = tokens_with_ids(Message(_checked(message)))
    return [*header, *body]


def read_for_learning(sources: "Sources", notes: Notes) -> Iterator[tuple[str, Message]]:
    """Give each message that is not empty, after its source."""
    from tallybayes.mail.mailboxes import find_messages

    for source, raw in find_messages(sources, notes):
        message = Message(raw)
        if message.data:
            yield source, message


def _note_headerless(sources: list[str], notes: Notes) -> None:
    first = "the input" if sources[0] == "-" else sources[0]
    more = f" and {len(sources) - 1:,} more" if len(sources) > 1 else ""
    notes.add(f"Found no mail header in {first}{more}. If that is not mail, unlearn it.")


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
