"""Model: a plan and a tally. It adds and subtracts other models, and scores rows."""

import dataclasses
import numbers
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch, Layout, batch_rows
from tallybayes.data.columns import ArrayColumn, Column, Floats
from tallybayes.data.conventions import FileConventions
from tallybayes.data.examples import Examples, FrameExamples
from tallybayes.data.frames import Name, frames_of
from tallybayes.data.labels import Label, indices_in, union
from tallybayes.data.spellings import RespeltExamples
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.kinds.base import Key
from tallybayes.model import single_rows
from tallybayes.model.descriptions import head_start, tally_of
from tallybayes.model.plan import Plan
from tallybayes.model.remarks import Remarks
from tallybayes.model.scorer import Scorer
from tallybayes.model.settings import Settings
from tallybayes.model.spellings import respeller_for
from tallybayes.model.tally import Tally
from tallybayes.notes import Notes, Show
from tallybayes.threads import in_threads

Score = Callable[[Scorer, Batch, Floats], Remarks]

_LEAST_WEIGHT = 1e-100  # Of all rows together. Products of smaller counts could underflow.


@dataclass(eq=False)
class Model:
    """A tally, and the plan under which it was counted and is read.

    `files` has a record of each file that the command line has had it learn, and
    `conventions` says how those files were written. `doubtful` lists the columns that were taken
    for categories on the evidence of very few rows, and may yet prove to be text. `declared`
    lists the classes that the user has said to expect, whether or not they have had a row.
    `descriptions` are those of the classes that the tally has counted one for.
    """

    plan: Plan
    tally: Tally = field(default_factory=Tally)
    files: list[str] = field(default_factory=list)
    conventions: FileConventions = field(default_factory=FileConventions)
    doubtful: list[Name] = field(default_factory=list)
    declared: list[Label] = field(default_factory=list)
    descriptions: dict[Label, str] = field(default_factory=dict)
    _scorer: Scorer | None = field(default=None, init=False, repr=False)
    _shortcut: single_rows.Shortcut | None = field(default=None, init=False, repr=False)

    @property
    def layout(self) -> Layout:
        return self.plan.layout

    @property
    def settings(self) -> Settings:
        return self.plan.settings

    @property
    def reasons(self) -> Mapping[Name, str]:
        return self.plan.reasons

    @property
    def target(self) -> str | None:
        return self.plan.target

    @property
    def tuning(self) -> Mapping[str, Any] | None:
        return self.plan.tuning

    @property
    def classes(self) -> list[Label]:
        return self.tally.classes

    @property
    def all_classes(self) -> list[Label]:
        """The classes that have rows, and those that are only declared."""
        return union(self.classes, self.declared) if self.declared else self.classes

    def for_all_classes(self, values: Floats, otherwise: float) -> Floats:
        """Add a column for each class that was declared, but has no row yet."""
        if not self.declared:
            return values
        wider = np.full((*values.shape[:-1], len(self.all_classes)), otherwise, np.float64)
        wider[..., indices_in(self.all_classes, self.classes)] = values
        return wider

    def examples(
        self, X: Any, y: Any, sample_weight: Any, notes: Notes, any_label_type: bool = False
    ) -> Examples:
        """Read labelled rows as the ones that it has learnt were read."""
        classes = () if any_label_type else self.classes
        examples = FrameExamples(X, y, sample_weight, notes, self.layout.form, classes)
        kinds, exact = self.settings.kinds, self.plan.textbook_columns
        respeller = respeller_for(kinds, examples.target, self.tally, notes, exact)
        return RespeltExamples(examples, respeller)

    # Changing ---------------------------------------------------------------------------------

    def add(self, other: "Model") -> None:
        """Add rows that were counted under this plan, which may have gained kinds on the way."""
        settings = other.settings
        settings.check_kinds()
        settings.check_classes(union(self.classes, other.classes))
        other.check_values(settings)
        self._forget_tables()
        self.tally.add(other.tally, settings.parts)
        self.plan = other.plan

    def subtract(self, other: "Model") -> None:
        """Take away rows that were counted under this plan."""
        if strange := [n for n in self.settings.undecided if n not in other.settings.undecided]:
            raise InputError(
                f"Cannot unlearn these rows: they have values in {listing(strange)}, where the "
                "model has learnt none. Nothing was changed.",
                "Unlearn only rows that were learnt.",
            )
        self.tally = self.tally.minus(other.tally)
        self._forget_tables()

    def describe(self, descriptions: Mapping[Label, str]) -> None:
        """Count each description as an imagined row. A label that is new becomes a class."""
        self.add(Model(self.plan, tally_of(descriptions, self.settings)))
        self.descriptions |= descriptions

    def add_row(self, row: dict[Any, Any], label: Label, show: Show) -> bool:
        """Count a plain row of a known class in place, or give False if it needs a batch."""
        shortcut = self._shortcut
        if shortcut is None or self.tally.unweighted or not shortcut.can_count(row):
            return False
        c = shortcut.index_of(label)
        if c is None:
            return False
        self._scorer = shortcut.count(self.scorer, row, c, show)
        return True

    def decay(self, factor: float) -> None:
        """Multiply every count by `factor`, so that the rows learnt next outweigh the old ones."""
        is_number = isinstance(factor, numbers.Real) and not isinstance(factor, bool)
        if not is_number or not 0 < factor <= 1:
            raise InputError(
                f"The decay factor is {quoted(factor)}.",
                "Give the share of their weight that old rows keep: above 0, and at most 1.",
            )
        if factor == 1 or not self.tally.classes:
            return
        if self.tally.class_counts.sum() * factor < _LEAST_WEIGHT:
            raise InputError(
                f"Decaying by {quoted(factor)} would leave nothing of the model.",
                "Let it learn more rows first, or train a new one.",
            )
        self.tally = self.tally.decayed(float(factor))
        self._forget_tables()

    def adopt(self, plan: Plan) -> None:
        """Take a plan that needs no new counts, and drop the counts that it does not use."""
        self.plan = plan
        self.tally.keep(plan.settings.parts)
        self._forget_tables()

    def _forget_tables(self) -> None:
        self._scorer = self._shortcut = None

    def check_values(self, settings: Settings) -> None:
        """Refuse counted values for which a given p leaves no probability."""
        for name in settings.given_p:
            if (key := Key.of(name)) in self.tally.parts:
                scoring = settings.scoring(key, settings.kinds[name], self.tally.class_counts)
                self.tally.parts[key].check_values(scoring)

    # Scoring ----------------------------------------------------------------------------------

    @property
    def scorer(self) -> Scorer:
        scorer = self._scorer
        if scorer is None:
            if not self.tally.classes:
                raise InputError("The model holds no rows.", "Let it learn some first.")
            bias = head_start(self.descriptions, self.tally, self.settings)
            scorer = self._scorer = Scorer(self.tally, self.settings, bias)
        return scorer

    def batches(
        self, X: Any, notes: Notes, jobs: int = 1, names: list[Name] | None = None
    ) -> Iterator[Batch]:
        """X as batches of the columns that are scored, small enough to score in the cache.

        Only `names` are read, by default the columns that are needed. The others are blank.
        """
        names = self.settings.needed if names is None else names
        most, done = 2**20 // max(16, len(self.classes)), 0
        for frame in frames_of(X, self.layout.form):
            if frame.n_rows:
                blank: Column = ArrayColumn(np.broadcast_to(np.nan, frame.n_rows))
                columns = dict.fromkeys(self.settings.scored, blank)
                columns |= self.layout.pick(frame, names, notes)
                batch = Batch(columns, range(done, done + frame.n_rows))
                yield from batch.split(batch_rows(frame.n_rows, jobs, most))
                done += frame.n_rows

    def score(
        self, X: Any, remarks: Remarks, how: Score = Scorer.probabilities, jobs: int = 1
    ) -> Floats:
        """Score every row of X, as (rows × classes), and add what it meets to `remarks`."""
        scorer, blocks = self.scorer, []

        def tasks() -> Iterator[tuple[Batch, Floats]]:
            before = 0
            for frame in frames_of(X, self.layout.form):
                blocks.append(np.empty((frame.n_rows, len(self.classes))))
                for batch in self.batches(frame, remarks.notes, jobs):
                    if self.tuning:  # Only tuning makes a blank count as evidence unasked.
                        remarks.count_blanks(batch, self.settings, self.tally)
                    remarks.find_later_dates(batch, self.settings, self.tally)
                    first, last = batch.numbers[0], batch.numbers[-1]
                    numbers = range(before + first, before + last + 1)
                    yield dataclasses.replace(batch, numbers=numbers), blocks[-1][first : last + 1]
                before += frame.n_rows

        for each in in_threads(lambda _, task: how(scorer, *task), tasks(), jobs):
            remarks.add(each)
        if len(blocks) == 1:
            return blocks[0]
        return np.vstack([np.empty((0, len(self.classes))), *blocks])

    def probabilities_one(self, row: Any, show: Show) -> dict[Label, float]:
        """Score one row. It takes `show`, since most rows are too quick to make `Notes` for."""
        scorer = self._scorer or self.scorer
        if type(row) is not dict:
            if single_rows.is_table(row, self.layout):
                remarks, scores = Remarks(Notes(show)), np.empty((1, len(self.classes)))
                remarks.add(scorer.probabilities(self.row_batch(row, remarks.notes), scores))
                remarks.report()
                return dict(zip(self.classes, scores[0].tolist(), strict=True))
            row = single_rows.as_dict(row, self.layout)
        if self._shortcut is None:
            self._shortcut = single_rows.Shortcut(scorer, self.plan)
        return self._shortcut.probabilities(scorer, row, show)

    def row_batch(self, row: Any, notes: Notes) -> Batch:
        return single_rows.as_batch(row, self.layout, self.settings, notes)
