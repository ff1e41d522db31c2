"""The plan: all of a model but its counts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tallybayes.data.batches import Layout
from tallybayes.data.frames import Name
from tallybayes.kinds.base import Kind
from tallybayes.model.settings import Settings


@dataclass(frozen=True)
class Plan:
    """Which columns to read, and how to count and score them. Training's steps each make one.

    `reasons` says why each column has its kind, and `target` names the label column, if it had a
    name. `tuning` records how the settings were chosen, as JSON values, if they were.
    """

    layout: Layout
    settings: Settings
    reasons: Mapping[Name, str] = field(default_factory=dict)
    target: str | None = None
    tuning: Mapping[str, Any] | None = None

    def deciding(self, kinds: Mapping[Name, Kind], reasons: Mapping[Name, str]) -> "Plan":
        settings = self.settings.deciding(kinds)
        return replace(self, settings=settings, reasons={**self.reasons, **reasons})
