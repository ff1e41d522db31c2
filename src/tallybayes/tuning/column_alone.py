"""Weighing one column's terms on their own, so that its kind can choose its options."""

from collections.abc import Sequence

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.kinds.leave_one_out import HeldOut, Margins, TermWeights
from tallybayes.tuning.competitors import Competitors, Shard
from tallybayes.tuning.weights import Penalty, fit_weights


def fit_terms(
    held: HeldOut, terms: Sequence[Array], centres: Floats, strengths: Floats, start: Floats
) -> TermWeights:
    """Fit a weight to each term, as `FitTerms` describes."""
    rows = np.arange(len(held), dtype=np.int32)
    competitors = Competitors(held, lambda run: _scores(held, terms, start, run))
    design = competitors.design([Margins(term, rows) for term in terms])
    fit = fit_weights(competitors, design, Penalty(centres, strengths), start)
    weights = fit.weights.clip(0)

    # Fits that sampled different competitors can be compared only by the loss over them all.
    def losses_of(shard: Shard) -> Array:
        scores = _scores(held, terms, weights, shard.run)
        scores -= scores.max(axis=1, keepdims=True)
        own = scores[np.arange(len(scores)), held.classes[shard.run]]
        return np.asarray(np.log(np.exp(scores).sum(axis=1)) - own)

    losses = np.concatenate(competitors.map(losses_of))
    return TermWeights(weights, float(np.average(losses, weights=held.weights)))


def _scores(held: HeldOut, terms: Sequence[Array], weights: Floats, run: slice) -> Array:
    scores = np.tile(held.log_priors.astype(np.float32), (run.stop - run.start, 1))
    for term, weight in zip(terms, weights.tolist(), strict=True):
        if weight:
            scores += weight * term[run]
    return scores
