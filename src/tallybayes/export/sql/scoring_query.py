"""A whole model as one SELECT: the sum of its terms, the softmax and the decision.

Each step is a common table expression:

- `inputs`, `cells` and `indices` read each column as a category or a number, and find each number's
  bin, by a search among the edges, and each pair's cell. `local` puts dates in UTC on the clock
  that they had in training.
- `scores` adds up the log prior and the terms. A short table of terms is a CASE; one with over 24
  values, or 100 constants, is a list that is joined.
- `fallback` gives the prior to rows that zero counts make impossible in every class.
- `best` to `probabilities` subtract the best score, take exponentials and normalise. Odds below
  e⁻⁷⁰⁰ are zero, since PostgreSQL treats underflow as an error. The rest decide.

A name that is empty or holds character 0 is refused. So is one that holds `${` for Spark, which
would expand it. Values may hold anything.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from tallybayes.data.columns import Floats
from tallybayes.data.frames import Name
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.export.exportable import Exportable, exported_shapes, of_several_places
from tallybayes.export.names import database_names
from tallybayes.export.sql.dialects import Dialect, dialect_named
from tallybayes.export.sql.query import Query, Step, Writer, number, sum_of, table_parts
from tallybayes.export.sql.term_steps import IMPOSSIBLE, TermSteps, log_constant
from tallybayes.model import Model
from tallybayes.model.decisions import TIED_COSTS, Policy
from tallybayes.notes import Notes

_MOST_JOINS = 60  # MySQL joins at most 61 tables in one SELECT, and SQLite 64.
_LEAST_EXPONENT = -700  # PostgreSQL raises an error where EXP would round to zero.

_EXCLUDED = "-1"  # Stands for the probability of a class that cannot be chosen.


def to_sql(
    model: Model,
    table: str,
    dialect: str,
    keep: Sequence[str] | str | None,
    policy: Policy,
    notes: Notes,
) -> str:
    """Write one SELECT that scores every row of a table, carrying the columns to `keep`."""
    writer = Writer(dialect_named(dialect))
    keep = () if keep is None else keep
    kept_names = [keep] if isinstance(keep, str) else list(dict.fromkeys(map(str, keep)))
    shapes = exported_shapes(model, "SQL")
    _check_names(model.settings.needed, writer.dialect)
    query = Query(writer, table_parts(table))

    source = Step(query)
    kept = [source.add_once("input", writer.column(name)) for name in kept_names]
    groups = [TermSteps(source, some, model.layout.clocks) for some in _split(shapes)]
    carried, order = kept, None
    if query.lookups and writer.dialect.reorders and not kept:
        # Without a key, only its position says which row a result belongs to.
        order = source.add("row_order", "ROW_NUMBER() OVER ()")
        carried = [order]
    if not source.columns:
        source.add("unused", "1")
    query.add_step("inputs", source, [])

    priors = [writer.double(log_constant(x)) for x in model.scorer.start.tolist()]
    scores = _add_scores(groups, priors, carried)
    if any(group.has_impossible for group in groups):
        _fall_back_to_prior(query, scores, priors, carried)
    probabilities = _add_softmax(query, scores, carried)
    labels = [writer.label(label) for label in model.classes]
    prediction = _add_decision(query, policy, probabilities, labels, carried)

    names = database_names(kept_names, model.classes, writer.dialect.names, notes)
    sql = query.select(zip(names, [*kept, prediction, *probabilities], strict=True), order)
    _note_length(sql, writer.dialect, notes)
    _note_width(max(query.widest, len(names)), writer.dialect, notes)
    for name in of_several_places(model):
        notes.add(
            f"The dates of {quoted(name)} came from several time zones, and each is read on its "
            "own clock. Store them as local times, in a type without a zone, since one with a "
            "zone is read in UTC."
        )
    return sql


def _check_names(columns: Sequence[Name], dialect: Dialect) -> None:
    seen: dict[str, Name] = {}
    for name in columns:
        other = seen.setdefault(dialect.names.fold(str(name)), name)
        if other != name:
            raise InputError(
                f"Columns {quoted(other)} and {quoted(name)} are one name in {dialect.name} SQL.",
                "Rename one, and train again.",
            )


def _note_length(sql: str, dialect: Dialect, notes: Notes) -> None:
    length = len(sql.encode())
    if dialect.longest_query is not None and length > dialect.longest_query:
        notes.add(
            f"The query has {length:,} bytes, and by default {dialect.name} takes at most "
            f"{dialect.longest_query:,}. For a shorter one, train with fewer pairs, or ignore "
            "the columns that have the most values."
        )


def _note_width(n_columns: int, dialect: Dialect, notes: Notes) -> None:
    if dialect.most_columns is not None and n_columns > dialect.most_columns:
        notes.add(
            f"A step of the query has {n_columns:,} columns, and by default {dialect.name} takes "
            f"at most {dialect.most_columns:,}. For fewer, train with fewer classes or columns, "
            "or score with Python or ONNX."
        )


def _split(shapes: Sequence[Exportable]) -> Iterator[list[Exportable]]:
    """Split the terms so that no step needs too many joins: one for each column read."""
    group: list[Exportable] = []
    for shape in shapes:
        if sum(len(each.columns) for each in [*group, shape]) > _MOST_JOINS:
            yield group
            group = []
        group.append(shape)
    yield group


def _add_scores(groups: Sequence[TermSteps], priors: list[str], carried: list[str]) -> list[str]:
    """Add each group of terms to the log priors in turn, and give the names of the scores."""
    scores = priors
    earlier: list[str] = []
    for turn, group in enumerate(groups):
        waiting = [column for later in groups[turn + 1 :] for column in later.inputs]
        scores = earlier = group.add_to(scores, [*carried, *waiting], earlier)
    return scores


def _fall_back_to_prior(
    query: Query, scores: list[str], priors: list[str], carried: list[str]
) -> None:
    """Give the prior to rows that are impossible in every class."""
    best = query.add_greatest("best", scores, [*carried, *scores])
    impossible = f"{best} < {number(IMPOSSIBLE / 2)}"
    step = Step(query)
    for c, (score, prior) in enumerate(zip(scores, priors, strict=True)):
        step.add(f"score{c}", f"CASE WHEN {impossible} THEN {prior} ELSE {score} END")
    query.add_step("fallback", step, carried)


def _add_softmax(query: Query, scores: list[str], carried: list[str]) -> list[str]:
    """Apply Bayes' rule, and give the names of the probabilities."""
    best = query.add_greatest("best", scores, [*carried, *scores])
    odds = Step(query)
    for c, score in enumerate(scores):
        log = f"{score} - {best}"
        odds.add(f"odds{c}", f"CASE WHEN {log} < {_LEAST_EXPONENT} THEN 0 ELSE EXP({log}) END")
    query.add_step("odds", odds, carried)

    sums = Step(query)
    total = sums.add("total", sum_of(odds.results))
    query.add_step("total", sums, [*carried, *odds.results])

    probabilities = Step(query)
    for c, each in enumerate(odds.results):
        probabilities.add(f"p{c}", f"{each} / {total}")
    query.add_step("probabilities", probabilities, carried)
    return probabilities.results


def _add_decision(
    query: Query, policy: Policy, probabilities: list[str], labels: list[str], carried: list[str]
) -> str:
    """Give an expression for the chosen label, or NULL. The probabilities are carried along."""
    carried = [*carried, *probabilities]
    candidates = probabilities
    if policy.thresholds:
        candidates = _add_candidates(query, policy, probabilities, carried)
    if policy.costs is not None:
        candidates = _keep_cheapest(query, policy.costs, probabilities, candidates, carried)
    likeliest = query.add_greatest("likeliest", candidates, [*carried, *candidates])

    branches = [
        f"WHEN {candidate} = {likeliest} THEN {label}"
        for candidate, label in zip(candidates, labels, strict=True)
    ]
    if policy.thresholds or policy.min_probability:
        least = query.writer.exact(policy.min_probability)
        branches.insert(0, f"WHEN {likeliest} < {least} THEN NULL")
    return f"CASE {' '.join(branches)} END"


def _add_candidates(
    query: Query, policy: Policy, probabilities: Sequence[str], carried: list[str]
) -> list[str]:
    """Exclude the classes that their thresholds, or those of others, rule out."""
    reached = {
        c: f"{probabilities[c]} >= {query.writer.exact(threshold)}"
        for c, threshold in policy.thresholds.items()
    }
    none_reached = f"NOT ({' OR '.join(reached.values())})"
    conditions = [reached.get(c, none_reached) for c in range(len(probabilities))]
    return _add_exclusions(query, "candidates", conditions, probabilities, carried)


def _keep_cheapest(
    query: Query,
    costs: Floats,
    probabilities: Sequence[str],
    candidates: list[str],
    carried: list[str],
) -> list[str]:
    """Exclude the candidates whose expected cost is not the least. A gain is minus a cost."""
    worse_than_any = number(-2 * np.abs(costs).max() - 1)
    step, gains = Step(query), []
    for c, candidate in enumerate(candidates):
        products = [
            f"{probability} * {query.writer.exact(-cost)}"
            for probability, cost in zip(probabilities, costs[:, c].tolist(), strict=True)
            if cost
        ]
        gain = sum_of(products or [query.writer.double("0")])
        sql = f"CASE WHEN {candidate} = {_EXCLUDED} THEN {worse_than_any} ELSE {gain} END"
        gains.append(step.add(f"gain{c}", sql))
    query.add_step("gains", step, [*carried, *candidates])
    best = query.add_greatest("best", gains, [*carried, *candidates, *gains])
    # Scaled up, not down, since PostgreSQL treats underflow as an error.
    tied = [f"({best} - {gain}) * {number(1 / TIED_COSTS)} <= ABS({best})" for gain in gains]
    return _add_exclusions(query, "cheapest", tied, candidates, carried)


def _add_exclusions(
    query: Query,
    purpose: str,
    conditions: Sequence[str],
    probabilities: Sequence[str],
    carried: list[str],
) -> list[str]:
    """Give each class its probability where its condition holds, and exclude it elsewhere."""
    step = Step(query)
    candidates = [
        step.add(f"candidate{c}", f"CASE WHEN {condition} THEN {probability} ELSE {_EXCLUDED} END")
        for c, (condition, probability) in enumerate(zip(conditions, probabilities, strict=True))
    ]
    query.add_step(purpose, step, carried)
    return candidates
