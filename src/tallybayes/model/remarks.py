"""What scoring meets that the user should hear of, gathered so that each gets one note."""

from collections.abc import Iterable

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.frames import Name
from tallybayes.display import counted, listing, quoted
from tallybayes.errors import UnseenValueWarning
from tallybayes.kinds.quantities import numbers_in
from tallybayes.model.settings import Settings
from tallybayes.model.tally import Tally
from tallybayes.notes import Notes

_MOST_VALUES, _MOST_COLUMNS = 3, 8  # That a note names.
_FEWEST_ROWS, _CHECKED_ROWS = 100, 500  # Of a batch that is checked for blanks.
# Blanks are unusual if their share is above this, plus so many times their share in training.
_BLANK_MARGIN, _BLANK_RATIO = 0.1, 3
_FEW_DAYS = 3 * 86_400  # The last date learnt is known only to the width of a cell of its grid.


class Remarks:
    """Unseen values, impossible rows, blanks and later dates. `report` adds them to `notes`."""

    def __init__(self, notes: Notes | None = None) -> None:
        self.notes = notes or Notes()
        self.unseen: dict[Name, dict[str, None]] = {}
        self.impossible = 0
        self._later_dates: dict[Name, None] = {}
        self._excess_blanks: dict[Name, float] = {}

    def skip(self, name: Name, values: Iterable[str]) -> None:
        for value in values:
            known = self.unseen.setdefault(name, {})
            if len(known) <= _MOST_VALUES:
                known[value] = None

    def add(self, other: "Remarks") -> None:
        """Take in what scoring one batch has passed over."""
        for name, values in other.unseen.items():
            self.skip(name, values)
        self.impossible += other.impossible

    def count_blanks(self, batch: Batch, settings: Settings, tally: Tally) -> None:
        if len(batch) < _FEWEST_ROWS:
            return
        # Random rows, since a fixed stride could keep in step with a pattern in the data.
        rows = np.random.default_rng(0).integers(len(batch), size=_CHECKED_ROWS)
        for name in settings.needed:
            if settings.kinds[name].reads == "text":  # Its counts are of words, not of rows.
                continue
            column = batch.columns[name].take(rows)
            blank, absent = ~column.present(), column.absent()
            if absent is not None and settings.absent_is_unknown:
                blank &= ~absent
            in_training = 1 - tally.of(name).observed.sum() / tally.class_counts.sum()
            excess = blank.mean() - (_BLANK_MARGIN + _BLANK_RATIO * in_training)
            self._excess_blanks[name] = self._excess_blanks.get(name, 0) + excess * len(batch)

    def find_later_dates(self, batch: Batch, settings: Settings, tally: Tally) -> None:
        """Look for dates that are scored as the last ones learnt were."""
        for name in tally.dates:
            kind, last = settings.kinds[name], tally.of(name).extent[1]
            used = kind.extrapolates and not kind.direction and settings.column_weights.get(name, 1)
            if used and (numbers_in(batch, name, None)[0] > last + _FEW_DAYS).any():
                self._later_dates[name] = None

    def report(self) -> None:
        if self.unseen:
            columns = [_unseen_in(name, list(values)) for name, values in self.unseen.items()]
            if (n_more := len(columns) - _MOST_COLUMNS) > 0:
                columns[_MOST_COLUMNS:] = [f"and others in {n_more} more columns"]
            self.notes.add(
                f"Skipped values never seen in training: {'; '.join(columns)}.",
                category=UnseenValueWarning,
            )
        if self.impossible:
            self.notes.add(
                f"In {counted(self.impossible, 'row')} every class scored zero, so the prior "
                "was used. A positive m avoids zero counts."
            )
        if self._later_dates:
            finding = (
                f"Some dates in {listing(self._later_dates)} are after the last one learnt, and "
                "are scored as the last few days were. A tuned model skips such dates:"
            )
            self.notes.add(f"{finding} use NaiveBayesCV.", flags=f"{finding} leave out --plain.")
        if unusual := [name for name, excess in self._excess_blanks.items() if excess > 0]:
            finding = (
                f"These rows are blank in {listing(unusual)} far more often than in training, so "
                "their predictions are less reliable."
            )
            self.notes.add(
                f"{finding} For more, call tallybayes.drift.",
                flags=f"{finding} For more, run tallybayes drift.",
            )


def _unseen_in(name: Name, values: list[str]) -> str:
    suffix = " and more" if len(values) > _MOST_VALUES else ""
    return f"{listing(values[:_MOST_VALUES])}{suffix} in {quoted(name)}"
