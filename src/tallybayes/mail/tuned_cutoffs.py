"""Cut-offs that are fitted to the leave-one-out scores of the mail in a store."""

import math
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tallybayes.errors import InputError
from tallybayes.mail.cutoffs import HAM_CUTOFF, SPAM_CUTOFF, Cutoffs, SavedCutoffs
from tallybayes.mail.held_out_scores import (
    Example,
    HeldOutScores,
    Outcome,
    cross_validate,
    outcome_table,
)
from tallybayes.mail.mailboxes import batches
from tallybayes.mail.message_scorer import MessageScorer
from tallybayes.mail.message_tokens import split_ids
from tallybayes.mail.store import LABELS, Store, read_counts, read_records
from tallybayes.notes import Notes

_BATCH_SIZE = 1 << 20  # Bytes of token ids.
_RETUNING_GROWTH = 0.05  # The change in either class at which tuning again is worth its time.
# Of 1,500 ham, 0.7% scored over one half. With 100 spam among them 6% did, and with 1,100, 14%.
_DOUBTFUL_SHARE, _DOUBTFUL_COUNT = 0.04, 20


@dataclass(frozen=True)
class _CutoffRule:
    """A cut-off is a quantile of the other class's scores, kept between two limits.

    A few hundred scores say little about such a tail: fitted to 300 ham, the spam cut-off made
    six times the default's false positives on SpamAssassin's corpus. So the default stands until
    there is half of `enough_spam` and of `enough_ham`, and gives way by degrees from there.
    """

    default: float
    quantile: float
    lowest: float
    highest: float
    enough_spam: int
    enough_ham: int

    def fit(self, scores: Sequence[float], n_spam: int, n_ham: int) -> float:
        weight = self.weight(n_spam, n_ham)
        if not weight:
            return self.default
        fitted = min(max(_quantile(scores, self.quantile), self.lowest), self.highest)
        log_odds = weight * _logit(fitted) + (1 - weight) * _logit(self.default)
        return round(1 / (1 + math.exp(-log_odds)), 4)

    def weight(self, n_spam: int, n_ham: int) -> float:
        share_of_enough = min(n_spam / self.enough_spam, n_ham / self.enough_ham, 1)
        return max(2 * share_of_enough - 1, 0)


# The inner limits keep a message of unknown tokens, which scores 0.5, unsure. The outer ones keep
# misfiled mail from making everything unsure.
_SPAM_RULE = _CutoffRule(
    SPAM_CUTOFF, quantile=0.9995, lowest=0.8, highest=0.999, enough_spam=600, enough_ham=1000
)
_HAM_RULE = _CutoffRule(
    HAM_CUTOFF, quantile=0.003, lowest=0.02, highest=0.45, enough_spam=600, enough_ham=200
)


@dataclass(frozen=True)
class TunedCutoffs:
    """The result of `MailFilter.tune`. Print it for a table.

    Attributes
    ----------
    spam_cutoff, ham_cutoff : float
        The cut-offs that were saved.
    messages : dict
        How many "spam" and "ham" they were fitted to.
    default, tuned : Outcome
        How those messages fare, each left out in turn, at the default cut-offs and at these.
    """

    spam_cutoff: float
    ham_cutoff: float
    messages: dict[str, int]
    default: Outcome
    tuned: Outcome

    def __str__(self) -> str:
        spam, ham = self.messages.values()
        lines = [
            f"{spam:,} spam and {ham:,} ham, each scored as if it had not been learnt.\n",
            outcome_table({"default": self.default, "tuned": self.tuned}),
            f"\nSaved a spam cut-off of {self.spam_cutoff:g} and a ham cut-off of "
            f"{self.ham_cutoff:g}.",
        ]
        for label, rule in ("spam", _SPAM_RULE), ("ham", _HAM_RULE):
            if not rule.weight(spam, ham):
                lines.append(
                    f"The {label} cut-off keeps its default until more than "
                    f"{rule.enough_spam // 2} spam and {rule.enough_ham // 2} ham are learnt."
                )
        return "\n".join(lines)


def fit_cutoffs(spam: Sequence[float], ham: Sequence[float]) -> Cutoffs:
    """Give the spam cut-off and the ham cut-off for these held-out scores of spam and of ham."""
    sizes = len(spam), len(ham)
    return _SPAM_RULE.fit(ham, *sizes), _HAM_RULE.fit(spam, *sizes)


def tune(store: Store, notes: Notes) -> TunedCutoffs:
    scores = leave_one_out_scores(store)
    cutoffs = save_fitted_cutoffs(store, scores)
    note_doubtful_ham(store, notes)
    return TunedCutoffs(
        *cutoffs,
        messages={"spam": len(scores.spam), "ham": len(scores.ham)},
        default=scores.outcome((SPAM_CUTOFF, HAM_CUTOFF)),
        tuned=scores.outcome(cutoffs),
    )


def save_fitted_cutoffs(store: Store, scores: HeldOutScores) -> Cutoffs:
    spam, ham = scores
    if not (spam and ham):
        lacking = "ham" if spam else "spam"
        raise InputError(
            f"No {lacking} has been learnt in {store.path}, so there is nothing to tune.",
            "Learn both kinds of mail first.",
        )
    cutoffs = fit_cutoffs(spam, ham)
    n_doubtful = sum(probability > 0.5 for probability in ham)
    store.save_cutoffs(SavedCutoffs(*cutoffs, len(spam), len(ham), n_doubtful))
    return cutoffs


def note_doubtful_ham(store: Store, notes: Notes) -> None:
    """Say if the last tuning found much spam among the ham, which blunts the filter."""
    saved = store.saved_cutoffs()
    if saved and saved.n_doubtful_ham >= max(_DOUBTFUL_SHARE * saved.n_ham, _DOUBTFUL_COUNT):
        notes.add(
            f"{saved.n_doubtful_ham:,} of the {saved.n_ham:,} messages learnt as ham look more "
            "like spam, so much new spam will be missed. If spam was read and left in the inbox, "
            "move it to Junk. If good mail is in Junk, move it out. Then learn again.",
            topic="doubtful ham",
        )


def tuning_is_due(store: Store) -> bool:
    """Say whether the store can be tuned, and has changed enough since it last was."""
    totals, saved = store.totals(), store.saved_cutoffs()
    if not all(totals):
        return False
    if saved is None:
        return True
    pairs = zip(totals, (saved.n_spam, saved.n_ham), strict=True)
    return any(abs(now - then) > _RETUNING_GROWTH * then for now, then in pairs)


def leave_one_out_scores(store: Store) -> HeldOutScores:
    """Give the probability of spam that each spam, and each ham, would have if it were unlearnt."""
    with store.reading() as db:
        if db is None:
            return HeldOutScores([], [])
        counts = read_counts(db)
        scorers = {
            "spam": MessageScorer(*counts, left_out=(1, 0)),
            "ham": MessageScorer(*counts, left_out=(0, 1)),
        }
        return cross_validate(
            _batches_of_one_label(db),
            lambda batch: scorers[batch[0].label].probabilities([e.ids for e in batch]),
        )


def _batches_of_one_label(db: sqlite3.Connection) -> Iterator[list[Example]]:
    for batch in batches(read_records(db), lambda record: len(record[2]), _BATCH_SIZE):
        for wanted in LABELS:
            if examples := [Example(x, split_ids(ids)) for _, x, ids in batch if x == wanted]:
                yield examples


def _quantile(scores: Sequence[float], share: float) -> float:
    """Interpolate between the two nearest scores.

    On probabilities, unlike log-odds, one misfiled message cannot pull the result far.

    >>> _quantile([0.0, 1.0, 0.5], 0.75)
    0.75
    """
    ordered = sorted(scores)
    below, fraction = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below) : int(below) + 2]
    return low + fraction * (high - low)


def _logit(p: float) -> float:
    return math.log(p / (1 - p))
