"""Column names: making them distinct, and finding the one that was meant."""

from collections.abc import Iterable, Sequence

from tallybayes.data.names import fold, similar_names
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.notes import Notes


def distinct_names(names: Sequence[str], label: str, notes: Notes) -> list[str]:
    """Number the repeats of a name, as pandas does: a, a.1, a.2."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names)
    repeats: dict[str, int] = {}
    result, renamed = [], []
    for name in names:
        unique = name
        if name in repeats:
            while unique in taken:
                repeats[name] += 1
                unique = f"{name}.{repeats[name]}"
            taken.add(unique)
            renamed.append(unique)
        repeats.setdefault(name, 0)
        result.append(unique)
    notes.add(f"{label} repeats column names, so the later ones are called {listing(renamed)}.")
    return result


def match_names(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Map each wanted name to itself, or else to the only name that differs just in form."""
    wanted = list(wanted)
    found = {name: name for name in set(wanted).intersection(names)}
    others = [name for name in names if name not in found]
    for simplify in (fold, _squeezed):
        if len(found) == len(wanted):
            break
        alike: dict[str, list[str]] = {}
        for name in others:
            alike.setdefault(simplify(name), []).append(name)
        for name in wanted:
            if name not in found and len(candidates := alike.get(simplify(name), [])) == 1:
                found[name] = candidates.pop()
    return {name: found[name] for name in wanted if name in found}


def _squeezed(name: str) -> str:
    return fold(name).replace(" ", "").replace("_", "")


def near_names(absent: Sequence[str], names: Sequence[str]) -> list[str]:
    """Give the names, in their own order, that are most like the first few absent ones."""
    close = {match for name in absent[:8] for match in similar_names(name, names, 0.7, limit=2)}
    return [name for name in names if name in close]


def absent_columns(absent: Sequence[str], names: Sequence[str], label: str) -> InputError:
    noun = "columns" if len(absent) > 1 else "column"
    problem = f"{label} has no {noun} {listing(absent)}."
    if len(names) == 1 and any(name in names[0] for name in absent):
        problem += f" Its header was read as one name, {quoted(names[0])}."
        return InputError(
            problem, "Name the delimiter with delimiter=.", "Name the delimiter with --delimiter."
        )
    near = near_names(absent, names)
    guess = f"Did you mean {listing(near)}? " if near else ""
    fix = f"{guess}Its columns are {listing(names, 20)}."
    if len(absent) == len(names) > 1 and not near:
        return InputError(problem, fix, f"{fix} If those are values, pass --no-header.")
    return InputError(problem, fix)
