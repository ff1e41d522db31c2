"""Single rows. The kernel takes a dict's plain cells; the rest go the way of any batch."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch, Layout
from tallybayes.data.columns import EXACT_INTEGERS, ObjectColumn, OmittedColumn
from tallybayes.data.frames import Name, frames_of
from tallybayes.data.labels import Label
from tallybayes.data.names import fold
from tallybayes.data.spellings import Respeller
from tallybayes.data.vocabulary import Spellings
from tallybayes.display import counted
from tallybayes.errors import InputError
from tallybayes.kernel import loops
from tallybayes.kinds.base import Key
from tallybayes.kinds.registry import definition_of
from tallybayes.model.plan import Plan
from tallybayes.model.remarks import Remarks
from tallybayes.model.scorer import Scorer
from tallybayes.model.settings import Settings
from tallybayes.notes import Notes, Show

Row = dict[Any, Any]


def as_dict(row: Any, layout: Layout) -> Row:
    """Read one row given as a mapping, a labelled series, a text or a sequence of cells."""
    if isinstance(row, Mapping) or (
        layout.named and hasattr(row, "index") and hasattr(row, "items")
    ):
        return dict(row.items())
    one_cell = isinstance(row, str | bytes) or not hasattr(row, "__len__")
    if one_cell or (layout.form == "texts" and not hasattr(row, "shape")):
        row = [row]
    if len(row) != len(layout.names):
        raise InputError(
            f"The row has {counted(len(row), 'cell')}, but the model has "
            f"{counted(len(layout.names), 'column')}.",
            "Give a flat list with a cell for each, or a dict by column name.",
        )
    return dict(zip(layout.names, row, strict=True))


def is_table(row: Any, layout: Layout) -> bool:
    """Whether a single row came as a frame or matrix, which is read like any other."""
    return layout.form == "counts" or len(getattr(row, "shape", ())) == 2


def as_table(row: Any) -> Any:
    """One row as a table of one row."""
    if len(getattr(row, "shape", ())) == 2 or hasattr(row, "tocsr"):
        return row
    return [dict(row.items()) if hasattr(row, "items") else row]


def as_batch(row: Any, layout: Layout, settings: Settings, notes: Notes) -> Batch:
    """One row with every scored column. Those that are not needed may be left out of it."""
    if not is_table(row, layout):
        cells = as_dict(row, layout)
        layout.check_keys(settings.needed, cells, notes)
        return cells_batch(cells, settings.scored, layout)
    frame = next(frames_of(as_table(row), layout.form))
    if frame.n_rows != 1:
        raise InputError(f"That is {counted(frame.n_rows, 'row')}.", "Pass exactly one.")
    wanted = {*settings.needed, *(frame.names if frame.named else settings.scored)}
    given = layout.pick(frame, [name for name in settings.scored if name in wanted], notes)
    return Batch(cells_batch({}, settings.scored, layout).columns | given, range(1))


def cells_batch(row: Row, names: Iterable[Name], layout: Layout) -> Batch:
    """A batch of one row, with these columns."""
    columns = {name: layout.on_clock(name, OmittedColumn.of([row], name)) for name in names}
    return Batch(columns, range(1))


def _is_plain(cell: Any) -> bool:
    return type(cell) in (bool, np.bool_, np.int64, np.str_) or _is_plain_number(cell)


def _is_plain_number(cell: Any) -> bool:
    if type(cell) is int:
        return abs(cell) <= EXACT_INTEGERS
    return cell is None or isinstance(cell, float)


def _spelt(name: Name, cell: Any, known: Spellings | None, show: Show) -> Any:
    """Give a cell that the kernel did not know the spelling that a batch would give it."""
    if known is None or not isinstance(cell, str) or not known.alike(fold(cell)):
        return cell
    return Respeller(name, Notes(show), known).respelt(ObjectColumn([cell])).cells()[0]


class Shortcut:
    """A model's columns as the kernel's RowPlan knows them.

    The plan reads the counts of categories, pairs and soft bins in place, and other numbers
    from their tables. If that is all there is, it can learn a row of a known class, and rebuild
    only those tables. Any other change to the model needs a new one.
    """

    def __init__(self, scorer: Scorer, plan: Plan) -> None:
        classes, settings = scorer.tally.classes, scorer.settings
        self._layout, self._parts = plan.layout, scorer.parts
        self._scored = dict.fromkeys(settings.scored).keys()
        self._kernel = loops.RowPlan(tuple(classes))
        # The kernel knows nothing of a quantity that is skipped for being above all those learnt.
        plain = [
            key
            for key in self._parts
            if key.view or all(settings.kinds[name].extrapolates for name in key.columns)
        ]
        self._in_place = {key for key in plain if self._join_counts(scorer, key)}
        rest = [key for key in self._parts if key not in self._in_place]
        weighted = [key for key in rest if scorer.weight(key)]
        self._tabulated = [k for k in weighted if k in plain and scorer.terms(k).join(self._kernel)]
        self._others = [key for key in weighted if key not in self._tabulated]
        self._tables_from = scorer
        self._counted_here = [key.column for key in rest]
        self._counts_all = not (settings.undecided or settings.given_p) and all(
            key.is_own and scorer.tally.parts[key].can_count_one for key in rest
        )
        self._numeric = settings.reading("quantity")
        self._respelt = set(settings.reading("category")) - plan.textbook_columns
        self._skips_absent = settings.absent_is_unknown
        self._indices = {(type(label), label): c for c, label in enumerate(classes)}

    def _join_counts(self, scorer: Scorer, key: Key) -> bool:
        terms = definition_of(self._parts[key]).terms
        return terms.join_counts(scorer.tally.parts[key], scorer.scoring(key), self._kernel)

    def can_count(self, row: Row) -> bool:
        """Whether `count` can learn this row, and cannot fail half way through it."""
        return (
            self._counts_all
            and all(_is_plain_number(row.get(name)) for name in self._numeric)
            and all(type(cell) is str or _is_plain(cell) for cell in map(row.get, self._scored))
            and self._kernel.has_cells(row)
        )

    def probabilities(self, scorer: Scorer, row: Row, show: Show) -> dict[Label, float]:
        if self._tables_from is not scorer:
            for key in self._tabulated:
                scorer.terms(key).join(self._kernel)
            self._tables_from = scorer
        scores = scorer.start.copy()
        declined = self._kernel.score(row, scores)
        remarks = None
        if declined or self._others:
            keys = [*(k if isinstance(k, Key) else Key.of(k) for k in declined), *self._others]
            remarks = Remarks(Notes(show))
            batch = cells_batch(row, [name for key in keys for name in key.columns], self._layout)
            self._layout.check_keys(batch.columns, row, remarks.notes)
            for key in keys:
                if not self._skips_absent or row.keys() >= set(key.columns):
                    remarks.skip(key.column, scorer.add_term(key, scores[None], batch))
        if max(scores.tolist()) == -float("inf"):
            remarks = remarks or Remarks(Notes(show))
            scorer.fall_back_to_prior(scores[None], remarks)
        if remarks:
            remarks.report()
        return self._kernel.probabilities(scores)

    def count(self, scorer: Scorer, row: Row, c: int, show: Show) -> Scorer:
        """Learn a row of the class at index `c`, and give the tally's new scorer."""
        if not row.keys() >= self._scored:
            self._layout.check_keys(self._scored, row, Notes(show))
        rest = dict.fromkeys([*self._kernel.count(row, c), *self._counted_here])
        scorer, tally = scorer.after_counting(), scorer.tally
        tally.class_counts[c] += 1
        for name in rest:
            if name in row or scorer.settings.missing_is_value:
                key, cell = Key.of(name), row.get(name)
                if name in self._respelt:
                    cell = _spelt(name, cell, tally.parts[key].spellings, show)
                tally.parts[key].count_one(cell, c)
                if key in self._in_place:
                    self._join_counts(scorer, key)
        return scorer

    def index_of(self, label: Label) -> int | None:
        """The label's index among the classes, if it is plainly one of them."""
        try:
            return self._indices.get((type(label), label))
        except TypeError:
            return None
