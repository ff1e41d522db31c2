"""The steps from a sample of rows to a tuned model: choose, count, recalibrate."""

import dataclasses
import math
from collections.abc import Callable

from tallybayes import progress
from tallybayes.data.frames import Name
from tallybayes.data.labels import by_class, labels_of, typed
from tallybayes.display import counted, quoted
from tallybayes.errors import note
from tallybayes.kinds.inference import tentative_kinds
from tallybayes.kinds.leave_one_out import HeldOut
from tallybayes.kinds.registry import ChooseCounting, definition_of
from tallybayes.model import Model
from tallybayes.model.settings import Settings
from tallybayes.model.tally import Tally
from tallybayes.tuning.blas import ONE_BLAS_THREAD
from tallybayes.tuning.column_alone import fit_terms
from tallybayes.tuning.columns import HeldOutTerms
from tallybayes.tuning.holding_out import classes_of, hold_out
from tallybayes.tuning.parameters import Parameters
from tallybayes.tuning.sample import Sample
from tallybayes.tuning.tuner import Tuner


@dataclasses.dataclass(frozen=True)
class Search(Parameters):
    """Turns the parameters of `NaiveBayesCV` into settings, on `jobs` threads."""

    jobs: int = 1

    def sample(self) -> Sample:
        return Sample(int(self.max_samples), self.random_state, self.jobs)

    def _counting_choices(self, settings: Settings) -> dict[Name, ChooseCounting]:
        """For each column whose kind can choose how it is counted, the function that does so."""
        free, choices = self.free_kinds(settings), {}
        for name in settings.scored:
            choose = definition_of(settings.kinds[name]).choose_counting
            if choose and name in free:
                choices[name] = choose
        return choices

    def changes_counting(self, settings: Settings) -> bool:
        """Whether tuning might change what is counted, and so must come first."""
        if tentative_kinds(settings.kinds):
            return True
        chooses_pairs = self.most_pairs and len(settings.scored) > 1
        chooses_views = self.free_kinds(settings).intersection(settings.reading("quantity"))
        chooses_counts = settings.undecided or self._counting_choices(settings)
        return bool(chooses_counts or chooses_views or chooses_pairs)

    def run(
        self, blank: Model, sample: Sample, count: Callable[[Model], None], from_file: bool = False
    ) -> Model:
        """Take the steps of tuning, given a function that has a model learn every row.

        `blank` has its kinds decided. If `changes_counting`, the sample must be drawn already;
        otherwise `count` may draw it.
        """
        if not self.changes_counting(blank.settings):
            count(blank)
            self.tune_scoring(blank, sample.select(blank.settings.scored))
            return blank
        _settle_kinds(blank, sample)
        # Rows that differ only in an identifier are the same row to the model.
        sample = sample.select(blank.settings.scored)
        model = self.choose(blank, sample, from_file)
        count(model)
        self.recalibrate(model, sample)
        return model

    def choose(self, blank: Model, sample: Sample, from_file: bool = False) -> Model:
        """Tune on the sample alone. The result, like `blank`, has learnt nothing."""
        settings, rows, tally = blank.settings, sample.batch, Tally()
        settings.check_kinds()
        choices = self._counting_choices(settings)
        if rows is not None:
            tally.count(rows, {n: kind for n, kind in settings.plan.items() if n not in choices})
        if from_file:  # A monotone column follows the classes' order, and as text 10 precedes 2.
            tally.relabel(sorted(typed(tally.classes, math.inf)))
        model = blank.emptied()
        held = self._hold_out(model, tally, sample)
        if rows is None or held is None:
            return model
        classes = classes_of(rows, tally)
        with progress.step("Tuning") as step, ONE_BLAS_THREAD:
            chosen = {}
            for name, choose in choices.items():
                step.update(f"Choosing how to count {quoted(name)}")
                chosen[name] = choose(name, rows, classes, held, fit_terms)
            step.update("Choosing smoothing and weights")
            terms = HeldOutTerms(tally, settings, held, self.free_kinds(settings), chosen)
            tuner = Tuner(terms, self.free)
            tuner.choose_views(rows, classes)
            if self.most_pairs:
                step.update("Choosing pairs")
                tuner.choose_pairs(rows, classes, self.most_pairs)
        self._adopt(model, tuner, sample)
        return model

    def recalibrate(self, model: Model, sample: Sample) -> None:
        """Tune again against the model's own counts, if it has learnt more than the sample.

        More rows make each estimate surer, which changes the best smoothing and weights.
        """
        if not sample.complete and model.tuning and model.tuning["rows"]:
            self.tune_scoring(model, sample)
        # The sample's labels may differ in type from those that counting has settled on.
        biases = zip(model.classes, by_class(model.settings.class_bias, model.classes), strict=True)
        bias = {label: value for label, value in biases if value is not None}
        model.settings = dataclasses.replace(model.settings, class_bias=bias)

    def tune_scoring(self, model: Model, sample: Sample) -> None:
        """Tune, in place, all that does not affect counting. The model has learnt the sample."""
        if held := self._hold_out(model, model.tally, sample):
            free_kinds = self.free_kinds(model.settings)
            with progress.step("Fitting the weights to all the counts"), ONE_BLAS_THREAD:
                terms = HeldOutTerms(model.tally, model.settings, held, free_kinds)
                self._adopt(model, Tuner(terms, self.free), sample)

    def _hold_out(self, model: Model, tally: Tally, sample: Sample) -> HeldOut | None:
        """Pick the rows to score, and start the model's record of its tuning."""
        earlier = model.tuning["notes"] if model.tuning else []
        held, notes = hold_out(sample, tally, model.settings, self.jobs)
        for text in notes:
            if text not in earlier:
                note(text)
        learnt = max(math.fsum(sample.totals.values()), math.fsum(tally.class_counts))
        model.tuning = {"notes": notes, "rows": 0, "learnt": learnt, **self.record(model.settings)}
        return held

    def _adopt(self, model: Model, tuner: Tuner, sample: Sample) -> None:
        assert model.tuning is not None
        settings = tuner.finish()
        if "missing" in self.free and settings.missing_is_value:
            # Where training's dicts leave keys out, that is how this data writes a blank.
            missing = "value" if sample.omits_keys else "blank"
            settings = dataclasses.replace(settings, missing=missing)
        if self.most_pairs:
            useful = tuple(pair for pair in settings.pairs if pair.weight)
            settings = dataclasses.replace(settings, pairs=useful)
        model.adopt(settings, model.tuning)
        model.tuning["rows"] = len(tuner.held)
        summary = f"Tuned by leave-one-out on {counted(len(tuner.held), 'distinct row')}"
        if tuner.held.copies:
            summary += ", each left out with its copies"
        model.tuning["notes"].insert(0, f"{summary}.")


def _settle_kinds(blank: Model, sample: Sample) -> None:
    """Decide by the sample's evidence which columns of short strings are text."""
    rows = sample.batch
    for name, tentative in tentative_kinds(blank.settings.kinds).items():
        assert rows is not None
        _, classes = labels_of(rows)
        with ONE_BLAS_THREAD:
            kind, reason = tentative.settled(name, blank.reasons[name], rows, classes, fit_terms)
        blank.settings, blank.reasons[name] = blank.settings.deciding({name: kind}), reason
