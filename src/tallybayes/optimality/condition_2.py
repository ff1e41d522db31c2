"""Condition 2 on data: is the predicted class the likeliest, in each combination of values?

Each is judged by a sign test of the predicted class against the commonest other one, at 2.5% each
way. For "fails", that is divided among the other classes. Neither is corrected for the number of
combinations.
"""

from typing import Any

import numpy as np

from tallybayes.data.cells import is_missing
from tallybayes.data.columns import Array
from tallybayes.data.frames import Name
from tallybayes.optimality.combinations import ClassCounts
from tallybayes.optimality.measurements import Combination, Shares
from tallybayes.optimality.rows import AuditRows

_LEVEL = 0.025  # For each of "holds" and "fails".
_FEWEST_ROWS = 6  # Five rows of one class come up by chance one time in 32.
_MOST_LISTED = 10


def check_condition_2(rows: AuditRows, predicted: Array) -> tuple[Shares | None, list[Combination]]:
    """Give the shares of rows where Condition 2 holds and fails, and the worst combinations."""
    classes = rows.model.classes
    sizes = np.bincount(rows.combinations)
    if sizes.max() < _FEWEST_ROWS:
        return None, []
    counts = ClassCounts(rows.combinations, rows.labels, len(classes))
    best, best_count = counts.commonest(len(sizes))
    _, second_count = counts.commonest(len(sizes), rank=1)

    # The fold models need not agree within a combination, so each of their choices is tested.
    choices = ClassCounts(rows.combinations, predicted, len(classes))
    where = choices.combinations
    chosen_count = counts.of(where, choices.labels)
    other_count = np.where(choices.labels == best[where], second_count[where], best_count[where])
    holds = _sign_test(chosen_count, other_count) <= _LEVEL
    fails = _sign_test(other_count, chosen_count) <= _LEVEL / (len(classes) - 1)
    shares = Shares(
        holds=float(choices.counts[holds].sum() / len(rows)),
        fails=float(choices.counts[fails].sum() / len(rows)),
        unknown=float(choices.counts[~holds & ~fails].sum() / len(rows)),
    )

    lost_rows = choices.counts * (other_count - chosen_count) / sizes[where]
    costs = np.where(fails, lost_rows / len(rows), 0)
    excess_errors = np.bincount(where, costs)
    n_listed = min(_MOST_LISTED, np.count_nonzero(excess_errors))
    worst = []
    for combination in np.argsort(-excess_errors, kind="stable")[:n_listed]:
        choice = np.argmax(np.where(where == combination, costs, 0))
        worst.append(
            Combination(
                values=_values_of(combination, rows),
                rows=int(sizes[combination]),
                predicted=classes[choices.labels[choice]],
                predicted_share=float(chosen_count[choice] / sizes[combination]),
                best=classes[best[combination]],
                best_share=float(best_count[combination] / sizes[combination]),
                excess_error=float(excess_errors[combination]),
            )
        )
    return shares, worst


def _values_of(combination: int, rows: AuditRows) -> dict[Name, Any]:
    first = int(np.argmax(rows.combinations == combination))
    row = rows.batch.take(slice(first, first + 1))
    values = {name: row.columns[name].cells()[0] for name in rows.columns}
    return {name: None if is_missing(value) else value for name, value in values.items()}


def _sign_test(ahead: Array, behind: Array) -> Array:
    """The chance of so many rows or more in one class, were the two equally likely."""
    from scipy.special import bdtrc

    return np.asarray(bdtrc(ahead - 1, ahead + behind, 0.5))
