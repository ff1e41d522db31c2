"""Choosing the pairs that best explain what a model of single columns still gets wrong."""

import math

from tallybayes.data.frames import Name
from tallybayes.kinds.leave_one_out import Margins
from tallybayes.kinds.pairs.candidates import PairCandidates
from tallybayes.kinds.pairs.options import Pair
from tallybayes.threads import map_in_threads
from tallybayes.training.regression import Regression, Weight, identical

_PENALTY = 10.0
_ROUNDS = 3
_PAIRS_A_ROUND = 40
_LEAST_WEIGHT = 0.01
_NEAR_MISS = 1.0  # A first try this far below the threshold may pass with other smoothing.
_FOR_VARIANTS = 0.5  # The best of a pair's tries scores about this much above any one by chance.
MOST_PAIRS = _ROUNDS * _PAIRS_A_ROUND


def pair_weight(pair: Pair, term: Margins) -> Weight:
    return Weight(term, {pair: 1.0}, centre=0, penalty=_PENALTY, value=0)


def choose_pairs(
    regression: Regression,
    candidates: PairCandidates,
    combinations: list[tuple[Name, Name]],
    most: int,
) -> int:
    """Add pairs of some columns round by round, refitting after each. Give how many were added."""
    jobs = regression.held.jobs
    first_tries = map_in_threads(candidates.first_try, combinations, jobs)
    waiting = {pair: term for tried in first_tries for pair, term in tried.items()}
    n_candidates, n_columns = len(waiting), len(regression.weights)
    variants: dict[Pair, dict[Pair, Margins]] = {}
    for _ in range(max(_ROUNDS, math.ceil(min(most, n_candidates) / _PAIRS_A_ROUND))):
        kept = len(regression.weights) - n_columns
        room, least = min(_PAIRS_A_ROUND, most - kept), threshold(n_candidates, kept)
        if not (waiting and room):
            break
        scores = regression.z_scores(waiting)
        promising = _passing(scores, least - _NEAR_MISS)[:room]
        new = [pair for pair in promising if pair not in variants]
        variants.update(zip(new, map_in_threads(candidates.variants, new, jobs), strict=True))
        tries: dict[Pair, Margins] = {}
        for pair in promising:
            tries |= {pair: waiting[pair]} | variants[pair]
        best: dict[tuple[Name, Name], Pair] = {}
        for pair in _passing(regression.z_scores(tries), least + _FOR_VARIANTS):
            best.setdefault((pair.first, pair.second), pair)
        if not best:
            break

        waiting = {p: term for p, term in waiting.items() if (p.first, p.second) not in best}
        distinct = identical({pair: tries[pair] for pair in best.values()}, jobs)
        regression.weights += [pair_weight(pair, tries[pair]) for pair in distinct]
        regression.fit()
        pairs = regression.weights[n_columns:]
        regression.weights[n_columns:] = [pair for pair in pairs if pair.value > _LEAST_WEIGHT]
    if len(waiting) < n_candidates:
        regression.fit()
    return len(regression.weights) - n_columns


def threshold(n_candidates: int, kept: int = 0) -> float:
    """The z-score to beat: about the largest that chance would give any candidate.

    Once several have proved real, more are likely to be, so it falls as it does under control of
    the false discovery rate. Lowering it from the first pair on made small tables worse.
    """
    return math.sqrt(2 * math.log(n_candidates / (kept if kept >= 5 else 1) + 1))


def _passing(scores: dict[Pair, float], least: float) -> list[Pair]:
    """The pairs that score above `least`, the best first."""
    return sorted((pair for pair in scores if scores[pair] > least), key=lambda pair: -scores[pair])
