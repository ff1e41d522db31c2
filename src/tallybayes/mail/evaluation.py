"""The filter's results on one's own mail, beside the textbook classifier's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tallybayes.display import counted, printable
from tallybayes.errors import InputError
from tallybayes.kernel import loops
from tallybayes.mail.cutoffs import HAM_CUTOFF, SPAM_CUTOFF, Cutoffs, check_cutoffs, verdict
from tallybayes.mail.headers import Message
from tallybayes.mail.held_out_scores import (
    Example,
    HeldOutScores,
    Outcome,
    cross_validate,
    outcome_table,
)
from tallybayes.mail.identity import digests
from tallybayes.mail.mail_filter import Verdict
from tallybayes.mail.mailboxes import find_messages
from tallybayes.mail.message_scorer import MessageScorer
from tallybayes.mail.message_tokens import token_ids
from tallybayes.mail.mime import Content
from tallybayes.mail.tuned_cutoffs import fit_cutoffs
from tallybayes.notes import Notes, warn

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


def read_messages(paths: "Sources") -> Iterator[str]:
    r"""Give each message's sender, subject and visible text, decoded, for any text classifier.

    >>> list(read_messages(b"Subject: =?utf-8?q?Caf=C3=A9?=\n\nOpen now"))
    ['Café\nOpen now']
    """
    for found in find_messages(paths, Notes(warn)):
        yield _text(Message(found.data))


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
    return evaluate_mail(spam, ham, folds, (spam_cutoff, ham_cutoff), Notes(warn))


def evaluate_mail(
    spam: "Sources", ham: "Sources", n_folds: int, cutoffs: Cutoffs, notes: Notes
) -> MailEvaluation:
    check_cutoffs(cutoffs)
    if n_folds < 2:
        raise InputError(
            f"Cannot cross-validate in {counted(n_folds, 'fold')}.", "Use two or more."
        )
    folds = _folds(spam, ham, n_folds, notes)
    scores = _filter_scores(folds)
    return MailEvaluation(
        messages={"spam": len(scores.spam), "ham": len(scores.ham)},
        folds=n_folds,
        filter=scores.outcome(cutoffs),
        suggested=scores.outcome(fit_cutoffs(*scores)),
        textbook=_textbook_outcome(folds, notes),
        mistakes=_mistakes(folds, scores, cutoffs),
    )


def _mistakes(
    folds: list[list[Example]], scores: HeldOutScores, cutoffs: Cutoffs
) -> list[dict[str, object]]:
    """List the messages that got the opposite verdict, from the highest score down."""
    mistakes = []
    for opposite, probabilities in ("ham", scores.spam), ("spam", scores.ham):
        examples = [e for fold in folds for e in fold if e.label != opposite]
        for example, probability in zip(examples, probabilities, strict=True):
            if verdict(probability, *cutoffs) == opposite:
                mistakes.append(Verdict(example.source, opposite, probability))
    mistakes.sort(key=lambda mistake: -mistake.probability)
    return [mistake._asdict() for mistake in mistakes]


def _folds(spam: "Sources", ham: "Sources", n_folds: int, notes: Notes) -> list[list[Example]]:
    """Read both kinds and deal each out to the folds, in an order that only content decides."""
    found = {"spam": _by_digest(spam, "spam", notes), "ham": _by_digest(ham, "ham", notes)}
    if both := found["spam"].keys() & found["ham"].keys():
        notes.add(
            f"Left out {counted(len(both), 'message')} given as both spam and ham, such as "
            f"{found['spam'][min(both)].source}."
        )
    folds: list[list[Example]] = [[] for _ in range(min(n_folds, len(found["spam"])))]
    for label, by_digest in found.items():
        keys = sorted(by_digest.keys() - both)
        if len(keys) < n_folds:
            raise InputError(
                f"Found {len(keys)} {label}, which is too few for {n_folds} folds.",
                f"Give more {label}, or use fewer folds.",
            )
        for index, key in enumerate(keys):
            folds[index % n_folds].append(by_digest[key])
    return folds


def _by_digest(sources: "Sources", label: str, notes: Notes) -> dict[bytes, Example]:
    messages = ((found.source, Message(found.data)) for found in find_messages(sources, notes))
    return {
        digests(message)[0]: Example(label, token_ids(message), source, _text(message))
        for source, message in messages
        if message.data
    }


def _filter_scores(folds: list[list[Example]]) -> HeldOutScores:
    """Count everything once, and subtract each fold in turn."""
    table = b""
    for fold in folds:
        table = _count(table, fold, +1)

    def score_held_out(fold: list[Example]) -> list[float]:
        labels = [e.label for e in _others(folds, fold)]
        scorer = MessageScorer(_count(table, fold, -1), labels.count("spam"), labels.count("ham"))
        return scorer.probabilities([e.ids for e in fold])

    return cross_validate(folds, score_held_out)


def _count(table: bytes, examples: list[Example], step: int) -> bytes:
    spam = [section for e in examples if e.label == "spam" for section in e.ids]
    ham = [section for e in examples if e.label == "ham" for section in e.ids]
    table = loops.count_ids(table, spam, step, 0)
    return loops.count_ids(table, ham, 0, step)


def _others(folds: list[list[Example]], held_out: list[Example]) -> list[Example]:
    return [example for fold in folds if fold is not held_out for example in fold]


def _textbook_outcome(folds: list[list[Example]], notes: Notes) -> Outcome | None:
    try:
        scores = cross_validate(folds, lambda fold: _textbook_log_odds(_others(folds, fold), fold))
    except InputError as error:
        notes.add(f"The textbook classifier was left out. {error.problem}")
        return None
    ham_called_spam = sum(log_odds > 0 for log_odds in scores.ham)
    spam_called_ham = sum(log_odds <= 0 for log_odds in scores.spam)
    return Outcome(0.5, 0.5, ham_called_spam, spam_called_ham, 0, scores.auc())


def _textbook_log_odds(learnt: list[Example], held_out: list[Example]) -> list[float]:
    """Give log-odds, since this classifier's probabilities round to 0 and 1 and would tie."""
    from tallybayes.data.examples import FrameExamples
    from tallybayes.kinds.registry import as_kind
    from tallybayes.model.remarks import Remarks
    from tallybayes.model.scorer import Scorer
    from tallybayes.training import LocalSource, PlainParameters, train

    texts, is_spam = [e.text for e in learnt], [int(e.label == "spam") for e in learnt]
    kind = as_kind("text", min_count=3, drop_top=100)
    parameters = PlainParameters(priors="words", kinds=kind)
    model = train(LocalSource(FrameExamples(texts, is_spam, None, Notes())), parameters, Notes())
    logs = model.score([e.text for e in held_out], Remarks(), Scorer.joint)
    log_odds: list[float] = (logs[:, 1] - logs[:, 0]).tolist()
    return log_odds
