"""The kinds that there are. A new one needs its own file, and one line here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Ids
from tallybayes.data.frames import Name
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.kinds import categorical
from tallybayes.kinds.base import Counts, Key, Kind, Scoring, Terms, View
from tallybayes.kinds.categorical import Categorical, CategoricalCounts, CategoricalTerms
from tallybayes.kinds.gaussian import Gaussian, GaussianCounts, GaussianLeaveOneOut, GaussianTerms
from tallybayes.kinds.leave_one_out import ByFolds, FitTerms, HeldOut, LeaveOneOut
from tallybayes.kinds.numeric import binned_terms as numeric
from tallybayes.kinds.numeric.binned_terms import NumericTerms
from tallybayes.kinds.numeric.grid_counts import NumericCounts
from tallybayes.kinds.numeric.options import Numeric
from tallybayes.kinds.numeric.views import (
    CodesCounts,
    CodesTerms,
    CodesView,
    CycleCounts,
    CycleLeaveOneOut,
    CycleTerms,
    CycleView,
)
from tallybayes.kinds.pairs.counts import PairCounts
from tallybayes.kinds.pairs.options import Pair
from tallybayes.kinds.pairs.terms import PairLeaveOneOut, PairTerms
from tallybayes.kinds.recurring import (
    Recurring,
    RecurringCounts,
    RecurringLeaveOneOut,
    RecurringTerms,
)
from tallybayes.kinds.text import embeddings
from tallybayes.kinds.text import family_search as text
from tallybayes.kinds.text.embeddings import EncodedCounts, EncodedTerms
from tallybayes.kinds.text.options import Text
from tallybayes.kinds.text.token_counts import TextCounts
from tallybayes.kinds.text.token_terms import TextTerms
from tallybayes.kinds.unused import Ignore, Undecided
from tallybayes.kinds.vector.counts import VectorCounts
from tallybayes.kinds.vector.options import Vector
from tallybayes.kinds.vector.terms import VectorLeaveOneOut, VectorTerms

Part = Kind | View | Pair | Recurring  # The options of one term.
Parts = Mapping[Key, Part]
ChooseCounting = Callable[[Name, Batch, Ids, HeldOut, FitTerms], LeaveOneOut]


@dataclass(frozen=True)
class Definition:
    """The parts of one kind, or of a view or pair.

    Attributes
    ----------
    options, counts, terms : type
    formula : callable, optional
        Gives the leave-one-out term of some counts, or None for options that it does not cover.
    choose_counting : callable, optional
        Chooses the options that change what is counted. It is given a column of tuning's sample,
        and each row's class.
    """

    options: type[Part]
    counts: type[Counts]
    terms: type[Terms]
    formula: Callable[[Any, Scoring, HeldOut], LeaveOneOut | None] | None = None
    choose_counting: ChooseCounting | None = None

    def leave_one_out(self, counts: Counts, scoring: Scoring, held: HeldOut) -> LeaveOneOut:
        by_formula = (
            self.formula(counts, scoring, held) if self.formula and held.folds is None else None
        )
        return by_formula or ByFolds(counts, self.terms, scoring.kind, held)


DEFINITIONS = [
    Definition(Categorical, CategoricalCounts, CategoricalTerms, categorical.leave_one_out),
    Definition(Numeric, NumericCounts, NumericTerms, numeric.leave_one_out),
    Definition(Gaussian, GaussianCounts, GaussianTerms, GaussianLeaveOneOut),
    Definition(Text, TextCounts, TextTerms, text.leave_one_out, text.choose_counting),
    Definition(Vector, VectorCounts, VectorTerms, VectorLeaveOneOut),
    Definition(CycleView, CycleCounts, CycleTerms, CycleLeaveOneOut),
    Definition(CodesView, CodesCounts, CodesTerms, categorical.leave_one_out),
    Definition(Pair, PairCounts, PairTerms, PairLeaveOneOut),
    Definition(Recurring, RecurringCounts, RecurringTerms, RecurringLeaveOneOut),
]


def definition_of(kind: Part) -> Definition:
    if isinstance(kind, Text) and kind.encoder:
        choose = partial(embeddings.choose_counting, kind)
        return Definition(Text, EncodedCounts, EncodedTerms, embeddings.leave_one_out, choose)
    for definition in DEFINITIONS:
        if isinstance(kind, definition.options):
            return definition
    raise ValueError(f"nothing is counted for {kind}")


def kinds_by_name() -> dict[str, type[Kind]]:
    options = [*(definition.options for definition in DEFINITIONS), Ignore, Undecided]
    return {kind.name: kind for kind in options if issubclass(kind, Kind)}


def as_kind(kind: Any, **options: Any) -> Kind:
    """Make the kind with this name and these options, or pass one that is made already through."""
    if isinstance(kind, Kind):
        return kind
    kinds = kinds_by_name()
    if not isinstance(kind, str) or kind not in kinds:
        names = [name for name in kinds if name != Undecided.name]
        raise InputError(f"{quoted(kind)} is not a kind.", f"Choose from {listing(names)}.")
    return kinds[kind](**options)
