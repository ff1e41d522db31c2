"""Cross-validating on one's own mail, beside the textbook classifier."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tallybayes.display import counted, printable
from tallybayes.errors import InputError, note
from tallybayes.kernel import loops
from tallybayes.mail.cutoffs import HAM_CUTOFF, SPAM_CUTOFF, Cutoffs, check_cutoffs, verdict
from tallybayes.mail.filtering import Verdict, read_for_learning
from tallybayes.mail.headers import Message
from tallybayes.mail.identity import digests
from tallybayes.mail.mailboxes import find_messages
from tallybayes.mail.mime import Content
from tallybayes.mail.outcomes import Outcome, auc, outcome, outcome_table
from tallybayes.mail.scoring import MessageScorer
from tallybayes.mail.tokenising import Ids, token_ids
from tallybayes.mail.tuning import fit_cutoffs

if TYPE_CHECKING:
    from tallybayes.mail.mailboxes import Sources


@dataclass(frozen=True)
class MailEvaluation:
    """The result of `evaluate`. Print it for a table.

    Attributes
    ----------
    messages : dict
        How many distinct "spam" and "ham" there were.
    filter, suggested : Outcome
        The filter at the given cut-offs, and at those that these messages suggest.
    textbook : Outcome or None
        Multinomial naive Bayes on the same folds, unless there were too few words for it.
    mistakes : list of dict
        The `source`, `verdict` and `probability` of messages that got the opposite verdict.
    """

    messages: dict[str, int]
    folds: int
    filter: Outcome
    suggested: Outcome
    textbook: Outcome | None
    mistakes: list[dict[str, object]]

    def __str__(self) -> str:
        outcomes = {"filter": self.filter, "suggested": self.suggested}
        if self.textbook:
            outcomes["textbook"] = self.textbook
        spam, ham = self.messages.values()
        lines = [
            f"{spam:,} spam and {ham:,} ham, in {self.folds} folds.\n",
            outcome_table(outcomes),
            f"\nSuggested: --spam-cutoff {self.suggested.spam_cutoff:g} "
            f"--ham-cutoff {self.suggested.ham_cutoff:g}",
            "They were chosen on these messages, so expect new mail to do somewhat worse.",
            "`tallybayes mail tune` fits them to your store by the same rule, and saves them.",
        ]
        if self.mistakes:
            lines.append("\nFirst check that these are in the right folder, and if not, run again:")
            lines += [
                f"  called {m['verdict']}: {printable(m['source'])}" for m in self.mistakes[:10]
            ]
        return "\n".join(lines)


Evaluation = MailEvaluation  # The name that older pickles hold.


@dataclass
class _Example:
    source: str
    is_spam: bool
    ids: Ids
    text: str
    fold: int = 0


def read_messages(paths: "Sources") -> Iterator[str]:
    r"""Give each message's sender, subject and visible text, decoded, for any text classifier.

    >>> list(read_messages(b"Subject: =?utf-8?q?Caf=C3=A9?=\n\nOpen now"))
    ['Café\nOpen now']
    """
    for _, message in find_messages(paths):
        yield _text(Message(message))


def _text(message: Message) -> str:
    content = Content(message)
    written = [value for name, value in content.fields if name in (b"from", b"subject")]
    lines = [b" ".join(content.decoder.field(value).split()) for value in written]
    return b"\n".join(lines + content.texts).decode(errors="replace")


def evaluate(
    spam: "Sources",
    ham: "Sources",
    *,
    folds: int = 5,
    spam_cutoff: float = SPAM_CUTOFF,
    ham_cutoff: float = HAM_CUTOFF,
) -> MailEvaluation:
    """Score each message by a filter that learnt the other folds. No store is touched.

    Parameters
    ----------
    spam, ham : sources
        Mail of each kind, as `MailFilter.learn` takes it. Copies of a message count once.
    folds : int
        How many parts to split the mail into, each with its share of spam.
    spam_cutoff, ham_cutoff : float
        The cut-offs to report on, beside the suggested ones.
    """
    check_cutoffs(spam_cutoff, ham_cutoff)
    if folds < 2:
        raise InputError(f"Cannot cross-validate in {counted(folds, 'fold')}.", "Use two or more.")
    examples = _examples(spam, ham, folds)
    scores = _filter_scores(examples, folds)
    spam_scores, ham_scores = _by_label(scores, examples)
    textbook = _textbook_scores(examples, folds)
    return MailEvaluation(
        {"spam": len(spam_scores), "ham": len(ham_scores)},
        folds,
        outcome(spam_scores, ham_scores, (spam_cutoff, ham_cutoff)),
        outcome(spam_scores, ham_scores, fit_cutoffs(spam_scores, ham_scores)),
        None if textbook is None else _textbook_outcome(*_by_label(textbook, examples)),
        _mistakes(examples, scores, (spam_cutoff, ham_cutoff)),
    )


def _mistakes(
    examples: list[_Example], scores: list[float], cutoffs: Cutoffs
) -> list[dict[str, object]]:
    """List the messages that got the opposite verdict, from the highest score down."""
    mistakes = []
    for example, probability in zip(examples, scores, strict=True):
        opposite = "ham" if example.is_spam else "spam"
        if verdict(probability, *cutoffs) == opposite:
            mistakes.append(Verdict(example.source, opposite, probability))
    mistakes.sort(key=lambda mistake: -mistake.probability)
    return [mistake._asdict() for mistake in mistakes]


def _examples(spam: "Sources", ham: "Sources", folds: int) -> list[_Example]:
    """Read both kinds and deal each out to the folds, in an order that only content decides."""
    found = {"spam": _by_digest(spam, is_spam=True), "ham": _by_digest(ham, is_spam=False)}
    if both := found["spam"].keys() & found["ham"].keys():
        note(
            f"Left out {counted(len(both), 'message')} given as both spam and ham, such as "
            f"{found['spam'][min(both)].source}."
        )
    examples = []
    for label, by_digest in found.items():
        keys = sorted(by_digest.keys() - both)
        if len(keys) < folds:
            raise InputError(
                f"Found {len(keys)} {label}, which is too few for {folds} folds.",
                f"Give more {label}, or use fewer folds.",
            )
        for index, key in enumerate(keys):
            by_digest[key].fold = index % folds
            examples.append(by_digest[key])
    return sorted(examples, key=lambda example: example.fold)


def _by_digest(sources: "Sources", is_spam: bool) -> dict[bytes, _Example]:
    return {
        digests(message)[0]: _Example(source, is_spam, token_ids(message), _text(message))
        for source, message in read_for_learning(sources)
    }


def _filter_scores(examples: list[_Example], folds: int) -> list[float]:
    """Count everything once, and subtract each fold in turn."""
    parts = [[e for e in examples if e.fold == fold] for fold in range(folds)]
    table = b""
    for part in parts:
        table = _count(table, part, +1)
    scores = []
    for part in parts:
        n_spam = sum(e.is_spam for e in examples) - sum(e.is_spam for e in part)
        scorer = MessageScorer(_count(table, part, -1), n_spam, len(examples) - len(part) - n_spam)
        scores += scorer.probabilities([e.ids for e in part])
    return scores


def _count(table: bytes, examples: list[_Example], step: int) -> bytes:
    spam = b"".join([section for e in examples if e.is_spam for section in e.ids])
    ham = b"".join([section for e in examples if not e.is_spam for section in e.ids])
    table = loops.count_ids(table, spam, step, 0)
    return loops.count_ids(table, ham, 0, step)


def _textbook_scores(examples: list[_Example], folds: int) -> list[float] | None:
    """Give log-odds, since this classifier's probabilities round to 0 and 1 and would tie."""
    from tallybayes.data.batches import Examples
    from tallybayes.kinds.registry import as_kind
    from tallybayes.model import Model
    from tallybayes.model.scorer import Scorer

    kind = as_kind("text", min_count=3, drop_top=100)
    scores = []
    for fold in range(folds):
        rest = [e for e in examples if e.fold != fold]
        training = Examples([e.text for e in rest], [int(e.is_spam) for e in rest])
        try:
            model = Model.blank(training, priors="words", kinds=kind)
            model.learn(training)
            logs = model.score([e.text for e in examples if e.fold == fold], Scorer.joint)
        except InputError as error:
            note(f"The textbook classifier was left out. {error.problem}")
            return None
        scores += (logs[:, 1] - logs[:, 0]).tolist()
    return scores


def _textbook_outcome(spam: list[float], ham: list[float]) -> Outcome:
    ham_called_spam = sum(log_odds > 0 for log_odds in ham)
    spam_called_ham = sum(log_odds <= 0 for log_odds in spam)
    return Outcome(0.5, 0.5, ham_called_spam, spam_called_ham, 0, auc(spam, ham))


def _by_label(scores: list[float], examples: list[_Example]) -> tuple[list[float], list[float]]:
    """Give the scores of the spam and those of the ham."""
    pairs = list(zip(scores, examples, strict=True))
    return [x for x, e in pairs if e.is_spam], [x for x, e in pairs if not e.is_spam]
