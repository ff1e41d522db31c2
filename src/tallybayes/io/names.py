"""Column names: making them distinct, finding those asked for, or saying why they are absent."""

from collections.abc import Iterable, Mapping, Sequence

from tallybayes.data.names import fold, similar_names
from tallybayes.display import counted, listing, quoted
from tallybayes.errors import InputError
from tallybayes.io.options import Expect
from tallybayes.io.table_file import TableFile
from tallybayes.notes import Notes


def distinct_names(names: Sequence[str], label: str, notes: Notes) -> list[str]:
    """Number the repeats of a name, as pandas does: a, a.1, a.2."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names)
    repeats: dict[str, int] = {}
    result, numbered = [], []
    for name in names:
        unique = name
        if name in repeats:
            while unique in taken:
                repeats[name] += 1
                unique = f"{name}.{repeats[name]}"
            taken.add(unique)
            numbered.append(unique)
        repeats.setdefault(name, 0)
        result.append(unique)
    notes.add(f"{label} repeats column names, so the later ones are called {listing(numbered)}.")
    return result


def match_names(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Map each wanted name to itself, or else to the only name that differs just in form."""
    wanted = list(wanted)
    found = {name: name for name in set(wanted).intersection(names)}
    others = [name for name in names if name not in found]
    for simplify in (fold, squeezed):
        if len(found) == len(wanted):
            break
        alike: dict[str, list[str]] = {}
        for name in others:
            alike.setdefault(simplify(name), []).append(name)
        for name in wanted:
            if name not in found and len(candidates := alike.get(simplify(name), [])) == 1:
                found[name] = candidates.pop()
    return {name: found[name] for name in wanted if name in found}


def squeezed(name: str) -> str:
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


def find_columns(
    file: TableFile, expect: Mapping[str, Expect], keep: Sequence[str]
) -> dict[str, str]:
    """Map the names asked for to a file's own."""
    names = [*file.names, *file.extras]
    own = dict(zip(renamed(names, file), names, strict=True))
    matched = match_names(keep, list(own)) | match_names(expect, list(own))
    # A renamed column may be kept under its old name.
    found = match_names(keep, names) | {name: own[new] for name, new in matched.items()}
    if file.dialect.headerless:
        found |= _by_position(file, expect, found)
    absent = [name for name in dict.fromkeys([*expect, *keep]) if name not in found]
    if not absent:
        return found
    of_model = all(name in expect and expect[name].position for name in absent)
    if file.dialect.sparse and found and of_model:
        # Programs that write JSON often leave out a key whose value is null.
        unused = [name for name in names if name not in found.values()]
        if not near_names(absent, unused):
            file.notes.add(
                f"The first records of {file.label} lack {listing(absent)}, read as missing."
            )
            return found | {name: name for name in absent}
    raise not_found(absent, renamed(file.columns, file), file)


def renamed(names: Sequence[str], file: TableFile) -> list[str]:
    """Give a file's names under the option `rename`. The file may have a new name already."""
    rename = file.options.rename
    found = match_names(rename, names)
    absent = [old for old in rename if old not in found and not match_names([rename[old]], names)]
    if absent:
        raise not_found(absent, file.names, file)
    new_names = {own: rename[old] for old, own in found.items()}
    result = [new_names.get(name, name) for name in names]
    if clashes := [new for new in new_names.values() if result.count(new) > 1]:
        raise InputError(
            f"After renaming, {file.label} would have two columns called {quoted(clashes[0])}.",
            "Rename the other one too.",
        )
    return result


def _by_position(
    file: TableFile, expect: Mapping[str, Expect], found: Mapping[str, str]
) -> dict[str, str]:
    """Take a file without a header as a model's columns in order, then the label and weight."""
    indices = {name: how.position[0] for name, how in expect.items() if how.position}
    width = max((how.position[1] for how in expect.values() if how.position), default=0)
    others = [name for name in expect if name not in indices]
    indices |= {name: width + i for i, name in enumerate(others)}
    # A model that was trained without a header names its columns for their positions in that file.
    as_trained = found.keys() >= expect.keys()
    if len(file.names) == width + len(others) and not (others and as_trained):
        taken = {name: file.names[i] for name, i in indices.items()}
        if any(name != own for name, own in taken.items()):
            file.notes.add(
                f"{file.label} has no header, so its columns were taken as {listing(taken)}."
            )
        return taken
    if as_trained:
        return {}
    wanted = []
    if width:
        wanted.append(f"the model's {counted(width, 'column')} in order")
    if others:
        wanted.append(listing(others, 20))
    raise InputError(
        f"{file.label} has no header and {counted(len(file.names), 'column')}, which cannot be "
        f"matched to {listing(expect, 20)}.",
        f"Give just {', then '.join(wanted)}, or add a header.",
    )


def not_found(absent: Sequence[str], names: Sequence[str], file: TableFile) -> InputError:
    """Word the error for columns that are not among `names`, the file's as they now stand."""
    error = absent_columns(absent, names, file.label)
    if line := file.later_header(absent):
        fix = f"If its header is on line {line}, pass"
        return InputError(
            error.problem, f"{fix} skip_lines={line - 1}.", f"{fix} --skip-lines {line - 1}."
        )
    return error
