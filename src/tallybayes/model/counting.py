"""One pass over labelled rows: deciding kinds as they show themselves, and counting."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tallybayes.data.batches import Batch, Lookahead
from tallybayes.data.frames import Name
from tallybayes.kinds.inference import first_distinct, infer, note_if_ignored
from tallybayes.kinds.pairs.edges import with_edges
from tallybayes.model.settings import Settings
from tallybayes.model.tally import Plan, Tally
from tallybayes.threads import in_threads


class Deciding:
    """A stream of batches that settles each undecided kind before its column's first value.

    `settings` and `reasons` grow as the stream is read. With `tentative`, some kinds are left for
    tuning to settle, so the stream cannot be counted.
    """

    def __init__(
        self, batches: Iterable[Batch], settings: Settings, tentative: bool = False
    ) -> None:
        self.settings, self._tentative = settings, tentative
        self.reasons: dict[Name, str] = {}
        self._batches = Lookahead(batches)

    def __iter__(self) -> Iterator[Batch]:
        for turn, batch in enumerate(self._batches):
            if turn == 0 and (self._undecided(batch) or self.settings.lacks_edges):
                sample = self._sample(batch)
                self._decide(self._undecided(batch), sample)
                pairs = tuple(
                    with_edges(pair, self.settings.kinds, sample) for pair in self.settings.pairs
                )
                self.settings = replace(self.settings, pairs=pairs)
            for name in self._undecided(batch):
                if batch.columns[name].type != "empty":
                    first = int(np.argmax(batch.columns[name].present()))
                    self._decide([name], self._sample(batch.take(slice(first, None))))
            yield batch

    def _undecided(self, batch: Batch) -> list[Name]:
        return [name for name in self.settings.undecided if name in batch.columns]

    def _sample(self, batch: Batch) -> Batch:
        return first_distinct(itertools.chain([batch], self._batches.ahead()))

    def _decide(self, names: list[Name], sample: Batch) -> None:
        # A column that the user has paired, or given a p, is not meant as text.
        spoken_for = {name for pair in self.settings.pairs for name in (pair.first, pair.second)}
        if not isinstance(self.settings.p, str):
            spoken_for.update(self.settings.p)
        kinds = {}
        for name in names:
            tentative = self._tentative and name not in spoken_for
            kinds[name], self.reasons[name] = infer(sample, name, tentative)
            note_if_ignored(name, kinds[name], self.reasons[name])
        self.settings = self.settings.deciding(kinds)


def count(stream: Deciding, jobs: int) -> Tally:
    """Count a stream into a new tally, with one for each thread along the way."""
    tallies = [Tally() for _ in range(jobs)]

    def work(thread: int, item: tuple[Batch, Plan]) -> None:
        tallies[thread].count(*item)

    for _ in in_threads(work, ((batch, stream.settings.plan) for batch in stream), jobs):
        pass
    total, plan = tallies[0], stream.settings.plan
    total.prepare(plan)
    for tally in tallies[1:]:
        if tally.classes:
            total.add(tally, plan)
    return total
