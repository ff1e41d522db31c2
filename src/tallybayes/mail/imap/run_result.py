"""What a run over an account did."""

from dataclasses import dataclass, field

from tallybayes.display import counted, printable


@dataclass(frozen=True)
class MovedMessage:
    """A message that was taken for spam, with the UID that it had in the inbox."""

    uid: int
    sender: str
    subject: str
    probability: float


@dataclass
class ImapResult:
    """What one run did. Print it for a summary.

    Attributes
    ----------
    junk : str
        The Junk folder's name.
    dry_run : bool
    learnt : dict
        How many messages were learnt as "spam" and as "ham", or moved to that label.
    moved : list of MovedMessage
        The messages that went to Junk, or in a dry run would have.
    unsure : int
        How many unread messages stay in the inbox with no clear verdict.
    """

    junk: str
    dry_run: bool
    learnt: dict[str, int] = field(default_factory=lambda: {"spam": 0, "ham": 0})
    moved: list[MovedMessage] = field(default_factory=list)
    unsure: int = 0

    def __str__(self) -> str:
        verb = "Would move" if self.dry_run else "Moved"
        lines = [
            f"{verb}: {printable(m.sender, 50)}: {printable(m.subject, 70)} ({m.probability:.4f})"
            for m in self.moved
        ]
        summary = (
            f"Learnt {self.learnt['spam']:,} spam and {self.learnt['ham']:,} ham. "
            f"{verb} {counted(len(self.moved), 'message')} to {printable(self.junk)}."
        )
        if self.unsure:
            summary += f" Unsure of {self.unsure:,} in the inbox."
        return "\n".join([*lines, summary])
