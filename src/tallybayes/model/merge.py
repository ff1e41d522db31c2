"""Adding up models that were trained apart."""

from collections.abc import Iterable, Sequence

from tallybayes.data.labels import union
from tallybayes.display import counted, listing, quoted
from tallybayes.errors import InputError
from tallybayes.model.descriptions import tally_of
from tallybayes.model.model import Model
from tallybayes.model.plan import Plan
from tallybayes.model.spellings import spelt_alike
from tallybayes.notes import Notes


def merge(
    models: Iterable[Model], notes: Notes, names: Sequence[str] = (), exact: bool = False
) -> Model:
    """Add models into a new one that scores as the first does. `names` are for messages.

    Labels and values take the spelling of the first model that has them, unless `exact`.
    """
    merged = None
    for turn, model in enumerate(models):
        first = names[0] if names else "model 1"
        name = names[turn] if names else f"model {turn + 1}"
        merged = merged or Model(model.plan)
        _check_count_alike(merged.plan, model.plan, f"Cannot merge {name} with {first}")
        plan = _with_kinds_of(merged.plan, model.plan).with_groups_of(model.plan.large_group)
        plan = plan.with_clocks({**model.layout.clocks, **plan.layout.clocks})
        ours = plan.settings.parameters()
        theirs = _with_kinds_of(model.plan, plan).settings.parameters()
        if differing := [option for option in ours if ours[option] != theirs[option]]:
            notes.add(
                f"The scoring settings of {name} differ ({', '.join(differing)}); "
                f"those of {first} are used."
            )
        tally = model.tally
        if not exact:
            tally = spelt_alike(tally, merged.tally, notes, plan.textbook_columns)
        merged.add(Model(plan, tally))
        merged.declared = union(merged.declared, model.declared)
        # A description is what is known beforehand, so it counts once however many shards had it.
        if shared := dict(merged.descriptions.items() & model.descriptions.items()):
            merged.subtract(Model(plan, tally_of(shared, plan.settings)))
        merged.descriptions |= model.descriptions
        merged.files += model.files
        merged.conventions = merged.conventions.merged(model.conventions)
    if merged is None:
        raise InputError("There is nothing to merge.", "Pass one or more fitted models.")
    return merged


def _with_kinds_of(plan: Plan, other: Plan) -> Plan:
    """Take another plan's kinds for the columns that have had no value in this one."""
    names = plan.settings.undecided
    kinds = {name: other.settings.kinds[name] for name in names}
    return plan.deciding(kinds, {name: other.reasons[name] for name in names})


def _check_count_alike(plan: Plan, other_plan: Plan, refusal: str) -> None:
    """Refuse models whose tallies cannot be added. `refusal` opens the message."""
    ours, theirs = plan.settings, other_plan.settings
    unshared = ours.kinds.keys() ^ theirs.kinds.keys()
    differences = [f"only one has the column {quoted(name)}" for name in unshared]
    for name in ours.kinds.keys() & theirs.kinds.keys():
        first, other = ours.kinds[name].counting, theirs.kinds[name].counting
        if first != other and "undecided" not in (first.reads, other.reads):
            differences.append(
                f"column {quoted(name)} is {quoted(other.shorthand)} against "
                f"{quoted(first.shorthand)}"
            )
    if pairs := {pair.key for pair in ours.pairs} ^ {pair.key for pair in theirs.pairs}:
        differences.append(
            f"{counted(len(pairs), 'pair')} differ: {listing(sorted(map(str, pairs)), 3)}"
        )
    if ours.recurring_columns != theirs.recurring_columns:
        differences.append("they look up recurring rows by different columns")
    if (plan.layout.form == "counts") != (other_plan.layout.form == "counts"):
        differences.append("only one was trained on a sparse matrix")
    for name in dict.fromkeys(view.column for view in ours.views):
        one, another = plan.layout.clocks.get(name), other_plan.layout.clocks.get(name)
        if one and another and one.always_utc != another.always_utc:
            raise InputError(
                f"{refusal}: one was saved by a release that read the dates of {quoted(name)} in "
                "UTC, and the other reads them on their own clock.",
                "Let the older model learn the new rows, or train it again.",
            )
    if differences:
        raise InputError(
            f"{refusal}, since they count differently: {'; '.join(sorted(differences)[:5])}.",
            "Fit each with the same kinds and pairs: NaiveBayes(kinds=first.kinds_), or "
            "NaiveBayes(**first.best_params_) if the first was tuned.",
            "Train the others with --like and the first model.",
        )
