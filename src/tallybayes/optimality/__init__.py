"""When naive Bayes is the best possible classifier, in theory and on your data.

Domingos and Pazzani (1996) showed that it can be so even when the columns are strongly dependent,
since only the largest estimate has to be on the right class.

`theory` has their Condition 2 and what follows from it. `exact` applies it to a distribution that
is known in full, and `data_audit` to a sample of rows, with `dependence` for how far the assumption
fails, `condition_2` for where that changes a decision, and `excess_error` for what it costs.
"""

from tallybayes.optimality.data_audit import audit
from tallybayes.optimality.exact import ExactAudit, audit_concept, audit_distribution
from tallybayes.optimality.findings import Audit
from tallybayes.optimality.theory import (
    copied_attribute,
    count_optimal_concepts,
    is_optimal,
    optimal_volume,
)

__all__ = [
    "Audit",
    "ExactAudit",
    "audit",
    "audit_concept",
    "audit_distribution",
    "copied_attribute",
    "count_optimal_concepts",
    "is_optimal",
    "optimal_volume",
]
