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
        How many messages were learnt as "spam" and as "ham", or moved to that label. A dry run
        saves none of it.
    moved : list of MovedMessage
        The messages that went to Junk, or in a dry run would have.
    unsure : int
        How many unread messages stay in the inbox with no clear verdict.
    failed : int
        How many messages the server would not send. The next run asks for them again.
    """

    junk: str
    dry_run: bool
    learnt: dict[str, int] = field(default_factory=lambda: {"spam": 0, "ham": 0})
    moved: list[MovedMessage] = field(default_factory=list)
    unsure: int = 0
    failed: int = 0

    def __str__(self) -> str:
        learnt, verb = ("Would learn", "Would move") if self.dry_run else ("Learnt", "Moved")
        lines = [
            f"{verb}: {printable(m.sender, 50)}: {printable(m.subject, 70)} ({m.probability:.4f})"
            for m in self.moved
        ]
        summary = (
            f"{learnt} {self.learnt['spam']:,} spam and {self.learnt['ham']:,} ham. "
            f"{verb} {counted(len(self.moved), 'message')} to {printable(self.junk)}."
        )
        if self.unsure:
            summary += f" Unsure of {self.unsure:,} in the inbox."
        if self.failed:
            summary += f" Could not fetch {self.failed:,}."
        return "\n".join([*lines, summary])
