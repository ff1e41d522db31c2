"""Numbers seen as codes, such as postcodes: each is a category, unrelated to its neighbours."""

import dataclasses
from collections.abc import Iterator

from tallybayes.data.batches import Batch
from tallybayes.data.columns import ArrayColumn, Column, Floats
from tallybayes.kernel import loops
from tallybayes.kinds.base import Factor, Scoring, Skip, View
from tallybayes.kinds.categorical import CategoricalCounts, CategoricalTerms
from tallybayes.kinds.quantities import numbers_for_view
from tallybayes.terms import Categories, Lookup


class CodesView(View):
    pass


class CodesCounts(CategoricalCounts):
    name: View

    def cells(self, batch: Batch) -> Column:
        return ArrayColumn(numbers_for_view(batch, self.name, "number"))


class CodesTerms(CategoricalTerms):
    """A new number is no surprise in a numeric column, so it is skipped without remark."""

    name: View

    def add_to(self, scores: Floats, batch: Batch) -> list[str]:
        super().add_to(scores, batch)
        return []

    def explain(self, row: Batch) -> Iterator[Factor | Skip]:
        for item in super().explain(row):
            if isinstance(item, Factor):
                yield dataclasses.replace(item, value=f"the code {item.value}")

    def describe(self) -> Lookup:
        axis = Categories(self.name.column, self.vocabulary, of_numbers=True)
        return dataclasses.replace(super().describe(), axes=(axis,))

    @classmethod
    def join_counts(cls, counts: CategoricalCounts, scoring: Scoring, plan: loops.RowPlan) -> bool:
        return False
