"""Model: what callers fit, update and score with. The counting and the sums are done elsewhere."""

import dataclasses
import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch, Examples, Layout, batch_rows
from tallybayes.data.columns import ArrayColumn, Column, Floats
from tallybayes.data.conventions import FileConventions
from tallybayes.data.frames import Name, frames_of
from tallybayes.data.labels import Label, typed, union
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError, note
from tallybayes.model import rows
from tallybayes.model.advice import BlankRates, advise, hastily_categorical, watch_for_text
from tallybayes.model.counting import Deciding, count
from tallybayes.model.merging import check_count_alike, kinds_for_undecided, scoring_differences
from tallybayes.model.scorer import Remarks, Scorer
from tallybayes.model.settings import Settings
from tallybayes.model.tally import Tally
from tallybayes.threads import in_threads

Score = Callable[[Scorer, Batch, Floats], Remarks]

_LEAST_WEIGHT = 1e-100  # Of all rows together. Products of smaller counts could underflow.


@dataclass(eq=False)
class Model:
    """A tally, the settings under which it is read, and the columns it expects.

    `reasons` says why each column has its kind; `target` names the label column, if it had a
    name; and `tuning` holds notes on how the settings were chosen, as JSON values, if they were.
    `files` has a fingerprint of each file that the command line has had it learn, and
    `conventions` says how those files were written.
    """

    layout: Layout
    settings: Settings
    tally: Tally = field(default_factory=Tally)
    reasons: dict[Name, str] = field(default_factory=dict)
    target: str | None = None
    tuning: dict[str, Any] | None = None
    files: list[str] = field(default_factory=list)
    conventions: FileConventions = field(default_factory=FileConventions)
    _scorer: Scorer | None = field(default=None, init=False, repr=False)
    _shortcut: rows.Shortcut | None = field(default=None, init=False, repr=False)
    _watched: list[Name] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def blank(cls, examples: Examples, **parameters: Any) -> "Model":
        """Make a model that has learnt nothing, for these columns and `NaiveBayes` parameters."""
        if examples.n_rows == 0:
            raise _no_rows()
        layout = examples.layout
        settings = Settings.parse(layout, **parameters)
        if not settings.kinds:
            problem = "The target is the only column."
            if examples.target is None:  # In scikit-learn's words, which its checks look for.
                shape = f"({examples.n_rows or 0}, 0)"
                problem = f"Found 0 feature(s) (shape={shape}) while a minimum of 1 is required."
            raise InputError(problem, "Give at least one column to predict from.")
        implied = {"texts": "it is a list of texts", "counts": "it is a sparse matrix of counts"}
        given = parameters.get("kinds") is not None
        reason = "it was given" if given else implied.get(layout.form, "")
        reasons = dict.fromkeys(settings.kinds, reason)
        reasons |= dict.fromkeys(settings.undecided, "it has had no value yet")
        layout = Layout(layout.form, tuple(settings.kinds))
        return cls(layout, settings, reasons=reasons, target=examples.target)

    @classmethod
    def fit(cls, examples: Examples, jobs: int = 1, **parameters: Any) -> "Model":
        model = cls.blank(examples, **parameters)
        model.learn(examples, jobs)
        model.check_trained()
        advise(Scorer(model.tally, model.settings))
        return model

    def emptied(self) -> "Model":
        """A model with the same columns and settings that has learnt nothing."""
        return dataclasses.replace(self, tally=Tally(), reasons=dict(self.reasons), files=[])

    def check_has_rows(self) -> None:
        if not self.tally.classes:
            raise _no_rows()

    def check_trained(self) -> None:
        """Refuse a first pass that found no rows, or values that a given p does not fit."""
        self.check_has_rows()
        scorer = Scorer(self.tally, self.settings)
        for name in scorer.plan:
            self.tally.parts[name].check_scoring(scorer.scoring(name))

    # Learning ---------------------------------------------------------------------------------

    def stream(self, examples: Examples, jobs: int = 1) -> Deciding:
        """The examples as batches of the columns that this model learns from."""
        return Deciding(examples.batches(self.layout, self.settings.learnt, jobs), self.settings)

    def learn(self, examples: Examples, jobs: int = 1) -> None:
        self.learn_stream(self.stream(examples, jobs), jobs, examples.from_file)

    def learn_stream(self, stream: Deciding, jobs: int = 1, from_file: bool = False) -> None:
        # Count apart and add afterwards, so that a failure leaves the model as it was.
        new = count(stream, jobs)
        if from_file:
            # Only a first file's labels are checked for being measurements.
            n_rows = 0 if self.tally.classes else new.class_counts.sum()
            new.relabel(sorted(typed(new.classes, n_rows)))
        classes = union(self.tally.classes, new.classes, as_text=from_file)
        stream.settings.check_kinds()
        stream.settings.check_classes(classes)
        _check_values(new, stream.settings)
        self._forget_tables()
        if self.tally.classes:
            self.tally.add(new, stream.settings.plan, classes)
        else:
            self.tally = new
        self.settings, self.reasons = stream.settings, self.reasons | stream.reasons
        self._watched = watch_for_text(self.tally, self._watched)
        self.watch(stream.reasons)

    def watch(self, inferred: Iterable[Name]) -> None:
        """Look out for text in columns whose kinds were just inferred, if the rows were few."""
        self._watched += hastily_categorical(self.tally, inferred)

    def learn_one(self, row: Any, label: Label) -> None:
        if type(row) is not dict and not rows.is_table(row, self.layout):
            row = rows.as_dict(row, self.layout)
        if (shortcut := self._shortcut) and type(row) is dict and shortcut.can_count(row):
            c = shortcut.index_of(label)
            if c is not None:
                self._scorer = shortcut.count(self.tally, self.settings, row, c)
                if self._watched:
                    self._watched = watch_for_text(self.tally, self._watched)
                return
        self.learn(Examples(rows.as_table(row), [label], form=self.layout.form))

    def unlearn(self, examples: Examples, jobs: int = 1) -> None:
        stream = self.stream(examples, jobs)
        old = count(stream, jobs)
        if strange := [n for n in self.settings.undecided if n not in stream.settings.undecided]:
            raise InputError(
                f"Cannot unlearn these rows: they have values in {listing(strange)}, where the "
                "model has learnt none. Nothing was changed.",
                "Unlearn only rows that were learnt.",
            )
        self.tally = self.tally.minus(old)
        self._forget_tables()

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

    def adopt(self, settings: Settings, tuning: dict[str, Any]) -> None:
        """Take new settings, which need no new counts, and drop the counts that they do not use."""
        self.settings, self.tuning, plan = settings, tuning, settings.plan
        self.tally.parts = {name: part for name, part in self.tally.parts.items() if name in plan}
        self._forget_tables()

    def _forget_tables(self) -> None:
        self._scorer = self._shortcut = None

    @staticmethod
    def merge(
        models: Iterable["Model"], names: Sequence[str] = (), as_text: bool = False
    ) -> "Model":
        """Add models up. `names` are for messages; `as_text` lets label types differ."""
        merged = None
        for turn, model in enumerate(models):
            first = names[0] if names else "model 1"
            name = names[turn] if names else f"model {turn + 1}"
            merged = merged or model.emptied()
            layouts, refusal = (merged.layout, model.layout), f"Cannot merge {name} with {first}"
            check_count_alike(merged.settings, model.settings, layouts, refusal)
            decided = kinds_for_undecided(merged.settings, model.settings)
            merged.settings = merged.settings.deciding(decided)
            merged.reasons |= {column: model.reasons[column] for column in decided}
            if differing := scoring_differences(merged.settings, model.settings):
                note(
                    f"The scoring settings of {name} differ ({', '.join(differing)}); "
                    f"those of {first} are used."
                )
            classes = union(merged.tally.classes, model.tally.classes, as_text)
            merged.settings.check_classes(classes)
            _check_values(model.tally, merged.settings)
            merged.tally.add(model.tally, merged.settings.plan, classes)
            merged.files += model.files
            merged.conventions = merged.conventions.merged(model.conventions)
        if merged is None:
            raise InputError("There is nothing to merge.", "Pass one or more fitted models.")
        return merged

    # Scoring ----------------------------------------------------------------------------------

    @property
    def classes(self) -> list[Label]:
        return self.tally.classes

    @property
    def scorer(self) -> Scorer:
        scorer = self._scorer
        if scorer is None:
            if not self.tally.classes:
                raise InputError("The model holds no rows.", "Let it learn some first.")
            scorer = self._scorer = Scorer(self.tally, self.settings)
        return scorer

    def batches(self, X: Any, jobs: int = 1, names: list[Name] | None = None) -> Iterator[Batch]:
        """X as batches of the columns that are scored, small enough to score in the cache.

        Only `names` are read, by default the columns that are needed. The others are blank.
        """
        names = self.settings.needed if names is None else names
        most, done = 2**20 // max(16, len(self.classes)), 0
        for frame in frames_of(X, self.layout.form):
            if frame.n_rows:
                blank: Column = ArrayColumn(np.broadcast_to(np.nan, frame.n_rows))
                columns = dict.fromkeys(self.settings.scored, blank)
                columns |= self.layout.pick(frame, names)
                batch = Batch(columns, range(done, done + frame.n_rows))
                yield from batch.split(batch_rows(frame.n_rows, jobs, most))
                done += frame.n_rows

    def score(
        self,
        X: Any,
        how: Score = Scorer.probabilities,
        jobs: int = 1,
        remarks: Remarks | None = None,
    ) -> Floats:
        """Score every row of X, as (rows × classes). Warns, unless given `remarks` to add to."""
        scorer, found, blocks = self.scorer, remarks or Remarks(), []
        # A caller that gathers remarks makes its own checks of the rows.
        blanks = BlankRates(scorer) if self.tuning and remarks is None else None

        def tasks() -> Iterator[tuple[Batch, Floats]]:
            before = 0
            for frame in frames_of(X, self.layout.form):
                blocks.append(np.empty((frame.n_rows, len(self.classes))))
                for batch in self.batches(frame, jobs):
                    if blanks:
                        blanks.add(batch)
                    first, last = batch.numbers[0], batch.numbers[-1]
                    numbers = range(before + first, before + last + 1)
                    yield dataclasses.replace(batch, numbers=numbers), blocks[-1][first : last + 1]
                before += frame.n_rows

        for each in in_threads(lambda _, task: how(scorer, *task), tasks(), jobs):
            found.add(each)
        if remarks is None:
            found.warn()
        if blanks:
            blanks.warn()
        if len(blocks) == 1:
            return blocks[0]
        return np.vstack([np.empty((0, len(self.classes))), *blocks])

    def probabilities_one(self, row: Any) -> dict[Label, float]:
        scorer = self._scorer or self.scorer
        if type(row) is not dict:
            if rows.is_table(row, self.layout):
                scores = np.empty((1, len(self.classes)))
                scorer.probabilities(self.row_batch(row), scores).warn()
                return dict(zip(self.classes, scores[0].tolist(), strict=True))
            row = rows.as_dict(row, self.layout)
        if self._shortcut is None:
            self._shortcut = rows.Shortcut(scorer, self.layout)
        return self._shortcut.probabilities(scorer, row)

    def row_batch(self, row: Any) -> Batch:
        return rows.as_batch(row, self.layout, self.settings)


def as_model(fitted: Any) -> Model:
    """Reach the Model inside a fitted estimator, or pass one through."""
    model = fitted if isinstance(fitted, Model) else getattr(fitted, "_model", None)
    if not isinstance(model, Model):
        raise InputError(
            f"This {type(fitted).__name__} is not a fitted tallybayes model.",
            "Pass a NaiveBayes or NaiveBayesCV after fit, or the result of load.",
        )
    return model


def _check_values(tally: Tally, settings: Settings) -> None:
    """Refuse values for which a given p leaves no probability, whenever they arrive."""
    for name in settings.given_p:
        if name in tally.parts:
            scoring = settings.scoring(name, settings.kinds[name], tally.class_counts)
            tally.parts[name].check_values(scoring)


def _no_rows() -> InputError:
    return InputError(
        "There are no rows to learn from: the data is empty, or every weight is zero.",
        "Give at least one labelled row of positive weight.",
    )
