"""The result of an audit: its measurements, and the same in words."""

from dataclasses import dataclass, field

from tallybayes.inspection.blocks import (
    Block,
    Folded,
    Prose,
    Result,
    as_text,
)
from tallybayes.optimality import layout
from tallybayes.optimality.measurements import Combination, Dependence, Measurements, Shares

# Released pickles look for all four classes in this module.
__all__ = ["Audit", "Combination", "Dependence", "Shares"]


@dataclass(frozen=True, repr=False)
class Audit(Measurements, Result):
    """Which model to use on some data, and why. Print it for that in words.

    It has every attribute of `Measurements`, and:

    Attributes
    ----------
    advice : str
        The recommendation and its grounds, in one sentence.
    answers : dict of str to str
        Each question that `details` asks, with its answer in plain words.
    """

    advice: str = ""
    answers: dict[str, str] = field(default_factory=dict)

    def details(self) -> str:
        """The printed text, followed by the verdict on optimality with all its figures."""
        details = layout.details(self, self.answers)
        return as_text([*layout.summary(self), *details, *map(Prose, self.caveats)])

    def _blocks(self) -> list[Block]:
        summary, details = layout.summary(self), layout.details(self, self.answers)
        body: list[Block] = [*summary, Folded("Details", details)] if summary else [*details]
        return [*body, *map(Prose, self.caveats)]

    def __repr__(self) -> str:
        low, high = self.excess_error_interval
        advice = f"advice {self.recommendation}; " if self.recommendation else ""
        return f"<Audit: {advice}{self.verdict}; excess error {low:.4f} to {high:.4f}>"
