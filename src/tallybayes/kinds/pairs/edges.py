"""Where a pair's numeric sides are cut. The edges are frozen, so that counts add."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.bins import quantile_bins
from tallybayes.data.codes import factorise
from tallybayes.data.columns import Floats
from tallybayes.data.frames import Name
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.kinds.base import Kind
from tallybayes.kinds.pairs.options import Pair
from tallybayes.kinds.quantities import numbers_in

_DEFAULT_BINS = 8


def quantile_edges(values: Floats, weights: Floats, n_bins: int) -> Floats:
    """Cut some rows' numbers into at most `n_bins` of about equal weight."""
    present = ~np.isnan(values)
    distinct, indices = factorise(values[present])
    totals = np.bincount(indices, weights[present]).astype(np.float64)
    return quantile_bins(distinct, distinct, totals, n_bins)[0]


def is_ready(pair: Pair, kinds: Mapping[Name, Kind]) -> bool:
    """Whether each side is a category with no edges or a quantity with some."""
    return all(
        kinds[name].reads == ("category" if edges is None else "quantity")
        for name, edges in pair.sides
    )


def with_edges(pair: Pair, kinds: Mapping[Name, Kind], rows: Mapping[Name, Batch]) -> Pair:
    """Make a pair ready, by cutting at quantiles each quantity without edges, on its `rows`."""
    frozen = []
    for name, edges in pair.sides:
        kind = kinds[name]
        if kind.reads == "quantity" and edges is None:
            values, _ = numbers_in(rows[name], name, None)
            edges = tuple(quantile_edges(values, rows[name].row_weights(), _DEFAULT_BINS).tolist())
        elif kind.reads != ("category" if edges is None else "quantity"):
            state = "empty" if kind.reads == "undecided" else f"of kind {kind.name}"
            raise InputError(
                f"Column {quoted(name)} is {state}, so it cannot be paired like this.",
                "Pair categorical columns, which take no edges, and numeric ones.",
            )
        frozen.append(edges)
    return dataclasses.replace(pair, first_edges=frozen[0], second_edges=frozen[1])
