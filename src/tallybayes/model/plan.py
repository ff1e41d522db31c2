"""The plan: all of a model but its counts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tallybayes.data.batches import Layout
from tallybayes.data.clocks import Clock
from tallybayes.data.frames import Name
from tallybayes.kinds.base import Kind
from tallybayes.model.familiarity import Familiarity
from tallybayes.model.settings import Settings

GIVEN = "it was given"  # The reason for a kind that the user chose.


@dataclass(frozen=True)
class Plan:
    """Which columns to read, and how to count and score them. Training's steps each make one.

    `reasons` says why each column has its kind, and `target` names the label column, if it had a
    name. `tuning` records how the settings were chosen, as JSON values, if they were. `familiarity`
    holds how typical the rows were then. `large_group` is the weight of one of the largest groups
    of related rows, or 1 if none is known. The report keeps out what so few could have had.
    """

    layout: Layout
    settings: Settings
    reasons: Mapping[Name, str] = field(default_factory=dict)
    target: str | None = None
    tuning: Mapping[str, Any] | None = None
    familiarity: Familiarity | None = None
    large_group: float = 1.0

    @property
    def textbook_columns(self) -> set[Name]:
        """Those whose kinds were given, in a model with nothing tuned or weighted.

        A frame's values are learnt there exactly as they are spelt.
        """
        if self.tuning or self.settings.column_weights or self.settings.class_bias:
            return set()
        return {name for name, reason in self.reasons.items() if reason == GIVEN}

    def with_clocks(self, clocks: Mapping[Name, Clock]) -> "Plan":
        return replace(self, layout=replace(self.layout, clocks=clocks))

    def with_groups_of(self, weight: float) -> "Plan":
        """Groups that were learnt before are still in the tally, so this never falls."""
        return replace(self, large_group=max(self.large_group, weight))

    def deciding(self, kinds: Mapping[Name, Kind], reasons: Mapping[Name, str]) -> "Plan":
        settings = self.settings.deciding(kinds)
        return replace(self, settings=settings, reasons={**self.reasons, **reasons})
