"""Running a search on one machine, with one pass over the rows or two."""

import itertools
from collections.abc import Iterator
from typing import Any

from tallybayes.data.batches import Batch, Examples
from tallybayes.model import Model
from tallybayes.model.counting import Deciding
from tallybayes.tuning.replay import Recorded, repeatable
from tallybayes.tuning.sample import Sample
from tallybayes.tuning.search import Search


class Sampling(Deciding):
    """A stream that offers its batches to a sample. Its first kinds are decided on opening."""

    def __init__(
        self, model: Model, examples: Examples, sample: Sample, jobs: int, tentative: bool = False
    ) -> None:
        super().__init__(
            examples.batches(model.layout, model.settings.learnt, jobs), model.settings, tentative
        )
        self._offer, self._rest = sample.add, super().__iter__()
        self._first = list(itertools.islice(self._rest, 1))

    def __iter__(self) -> Iterator[Batch]:
        for batch in itertools.chain(self._first, self._rest):
            self._offer(batch)
            yield batch


def fit(examples: Examples, jobs: int = 1, **parameters: Any) -> Model:
    """Make the model that `NaiveBayesCV` would with these parameters."""
    search = Search(**parameters, jobs=jobs)
    model, sample = search.blank(examples), search.sample()
    with repeatable(examples) as rows:
        stream = Sampling(model, rows, sample, jobs, tentative=True)
        two_passes = search.changes_counting(stream.settings)
        if two_passes:
            for _ in stream:  # Draws the sample.
                pass
        elif isinstance(rows, Recorded) and rows is not examples:
            rows.wanted = False

        def count(learner: Model) -> None:
            if two_passes:
                learner.learn(rows, jobs)
            else:
                learner.learn_stream(stream, jobs, examples.from_file)
            learner.check_trained()

        model.settings, model.reasons = stream.settings, model.reasons | stream.reasons
        tuned = search.run(model, sample, count, examples.from_file)
    tuned.watch(stream.reasons)
    return tuned
