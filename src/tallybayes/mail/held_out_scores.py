"""The scores of messages that the scorer had not learnt, and how cut-offs do on them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tallybayes.display import grid
from tallybayes.mail.cutoffs import Cutoffs, verdict
from tallybayes.mail.message_tokens import Ids


class Example(NamedTuple):
    """A message whose label is known. The store keeps neither its path nor its text."""

    label: str
    ids: Ids
    source: str = ""
    text: str = ""


@dataclass(frozen=True)
class Outcome:
    """How held-out messages fared at a pair of cut-offs, and how well they were ranked."""

    spam_cutoff: float
    ham_cutoff: float
    ham_called_spam: int
    spam_called_ham: int
    unsure: int
    auc: float


class HeldOutScores(NamedTuple):
    """The scores of the spam and those of the ham. Higher means more like spam."""

    spam: Sequence[float]
    ham: Sequence[float]

    def outcome(self, cutoffs: Cutoffs) -> Outcome:
        """Count the errors, where the scores are probabilities."""
        on_spam = [verdict(p, *cutoffs) for p in self.spam]
        on_ham = [verdict(p, *cutoffs) for p in self.ham]
        return Outcome(
            spam_cutoff=float(cutoffs[0]),
            ham_cutoff=float(cutoffs[1]),
            ham_called_spam=on_ham.count("spam"),
            spam_called_ham=on_spam.count("ham"),
            unsure=on_spam.count("unsure") + on_ham.count("unsure"),
            auc=self.auc(),
        )

    def auc(self) -> float:
        """Give the chance that a spam scores above a ham, with ties counting half.

        >>> HeldOutScores(spam=[0.9, 0.4], ham=[0.4, 0.1]).auc()
        0.875
        """
        # A run on an IMAP account tunes without this, and so does without NumPy.
        import numpy as np

        from tallybayes.evaluation.ranking import curve_of

        scores = np.array([*self.spam, *self.ham])
        auc = curve_of(scores, np.arange(len(scores)) < len(self.spam)).auc()
        assert auc is not None  # Callers have refused mail of one kind.
        return auc


def cross_validate(
    folds: Iterable[list[Example]], score_held_out: Callable[[list[Example]], list[float]]
) -> HeldOutScores:
    """Score each fold as if it had not been learnt. Each label's scores keep the folds' order."""
    scores: dict[str, list[float]] = {"spam": [], "ham": []}
    for fold in folds:
        for example, score in zip(fold, score_held_out(fold), strict=True):
            scores[example.label].append(score)
    return HeldOutScores(**scores)


def outcome_table(outcomes: Mapping[str, Outcome]) -> str:
    rows = [("", "cut-offs", "ham called spam", "spam called ham", "unsure", "1 - AUC")]
    for name, result in outcomes.items():
        rows.append(
            (
                name,
                f"{result.ham_cutoff:g}, {result.spam_cutoff:g}",
                f"{result.ham_called_spam:,}",
                f"{result.spam_called_ham:,}",
                f"{result.unsure:,}",
                f"{1 - result.auc:.3%}",
            )
        )
    return grid(rows, left=2)
