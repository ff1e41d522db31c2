"""Where training gets its rows: what any source provides, and the one for a single machine."""

import itertools
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Iterable, Iterator

from tallybayes.data.batches import Batch, Layout
from tallybayes.data.clocks import ZoneWatch
from tallybayes.data.columns import Column
from tallybayes.data.examples import Examples
from tallybayes.data.frames import Name
from tallybayes.data.replay import rereadable
from tallybayes.kinds.base import Key
from tallybayes.model import Model, Plan
from tallybayes.model.tally import Tally
from tallybayes.notes import Notes
from tallybayes.threads import in_threads
from tallybayes.training.inference import Head, first_distinct, from_first_value, infer, with_values
from tallybayes.training.sample import Sample


class Source(ABC):
    """Labelled rows in a frame, a stream, a file or a cluster.

    `jobs` threads share the work. The other attributes are as for `Examples`.
    """

    layout: Layout
    target: str | None
    group: str | None = None
    has_groups = False
    n_rows: int | None = None
    jobs = 1

    def rereadable(self) -> "Source":
        """The same rows, such that they can be sampled and then counted."""
        return self

    @abstractmethod
    def head(self, plan: Plan) -> Head:
        """Give rows by which to judge the columns that the plan leaves to inference."""

    @abstractmethod
    def sample(self, plan: Plan, size: int, seed: int) -> Sample:
        """Draw from all the rows, with the columns that the plan learns from."""

    @abstractmethod
    def count(self, plan: Plan, notes: Notes, counted: Tally | None = None) -> Model:
        """Count all the rows into a new model.

        Its plan is the one given, but for the kind of any undecided column that had a value,
        and the zone of any dates. The source may take some terms from `counted`, which has
        counted all its rows in an earlier pass.
        """


class LocalSource(Source):
    """Examples that are read on this machine."""

    def __init__(self, examples: Examples, jobs: int = 1) -> None:
        self.layout, self.target, self.n_rows = examples.layout, examples.target, examples.n_rows
        self.group, self.has_groups, self.jobs = examples.group, examples.has_groups, jobs
        self._examples = examples
        self._begun: _Lookahead | None = None  # The pass that `head` has looked into.

    def rereadable(self) -> Source:
        return LocalSource(rereadable(self._examples), self.jobs)

    def _next_pass(self, plan: Plan) -> "_Lookahead":
        begun, self._begun = self._begun, None
        if begun is not None:
            return begun
        return _Lookahead(self._examples.batches(plan.layout, plan.settings.learnt, self.jobs))

    def head(self, plan: Plan) -> Head:
        batches = self._begun = self._next_pass(plan)
        if not plan.settings.to_infer or batches.peek() is None:
            return {}
        return dict.fromkeys(plan.settings.to_infer, first_distinct(batches.ahead()))

    def sample(self, plan: Plan, size: int, seed: int) -> Sample:
        sample = Sample(size, seed, self.jobs)
        for batch in self._next_pass(plan).until_value_in([]):
            sample.add(batch)
        return sample

    def count(self, plan: Plan, notes: Notes, counted: Tally | None = None) -> Model:
        batches, tallies = self._next_pass(plan), [Tally() for _ in range(self.jobs)]
        zones, known = ZoneWatch(), counted.parts if counted else {}
        # A stream is read once, so counting pauses where a blank column has its first value.
        while (batch := batches.peek()) is not None:
            late = with_values(batch, plan.settings.undecided)
            plan = infer(
                plan, {name: _head_from_first_value(batches, name) for name in late}, notes
            )
            _count(batches.until_value_in(plan.settings.undecided), plan, known, tallies, zones)
        total, *others = tallies
        total.prepare(plan.settings.parts)
        for tally in others:
            if tally.classes:
                total.add(tally, plan.settings.parts)
        # Rows with weights are counted without them too, and a file may have grown meanwhile.
        if counted and (total.unweighted or not total.has_rows_of(counted)):
            return self.count(plan, notes)
        total.parts |= known
        return Model(plan.with_clocks(zones.clocks(plan.layout.clocks)), total)


def _count(
    batches: Iterable[Batch],
    plan: Plan,
    known: Collection[Key],
    tallies: list[Tally],
    zones: ZoneWatch,
) -> None:
    """Count all but the `known` terms into the tallies, of which each thread has its own."""
    parts = {key: part for key, part in plan.settings.parts.items() if key not in known}
    quantities = plan.settings.reading("quantity")

    def count(thread: int, batch: Batch) -> dict[Name, Column]:
        tally = tallies[thread]
        tally.learn(batch, parts)
        return {name: batch.columns[name] for name in quantities if tally.of(name).unit == "date"}

    for dates in in_threads(count, batches, len(tallies)):
        zones.add(dates)


def _head_from_first_value(batches: "_Lookahead", name: Name) -> Batch:
    ahead = batches.ahead()
    return first_distinct(itertools.chain([from_first_value(next(ahead), name)], ahead))


class _Lookahead:
    """A stream of batches that can be read ahead without losing any."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._rest = iter(batches)
        self._held: deque[Batch] = deque()

    def ahead(self) -> Iterator[Batch]:
        yield from list(self._held)
        for batch in self._rest:
            self._held.append(batch)
            yield batch

    def peek(self) -> Batch | None:
        return next(self.ahead(), None)

    def until_value_in(self, names: list[Name]) -> Iterator[Batch]:
        """Take the next batch, and those after it for as long as these columns are blank."""
        batch = self.peek()
        while batch is not None:
            yield self._held.popleft()
            batch = self.peek()
            if batch is not None and with_values(batch, names):
                return
