"""Finding in a file the columns that were asked for, or saying why they are not there."""

from collections.abc import Mapping, Sequence

from tallybayes.display import counted, listing, quoted
from tallybayes.errors import InputError
from tallybayes.io.names import absent_columns, match_names, near_names
from tallybayes.io.options import Expect
from tallybayes.io.source import Source


def find_columns(
    table: Source, expect: Mapping[str, Expect], keep: Sequence[str]
) -> dict[str, str]:
    """Map the names asked for to a file's own."""
    names = [*table.names, *table.extras]
    own = dict(zip(renamed(names, table), names, strict=True))
    matched = match_names(keep, list(own)) | match_names(expect, list(own))
    # A renamed column may be kept under its old name.
    found = match_names(keep, names) | {name: own[new] for name, new in matched.items()}
    if table.headerless:
        found |= _by_position(table, expect, found)
    absent = [name for name in dict.fromkeys([*expect, *keep]) if name not in found]
    if not absent:
        return found
    of_model = all(name in expect and expect[name].position for name in absent)
    if table.sparse and found and of_model:
        # Programs that write JSON often leave out a key whose value is null.
        unused = [name for name in names if name not in found.values()]
        if not near_names(absent, unused):
            table.notes.add(
                f"The first records of {table.label} lack {listing(absent)}, read as missing."
            )
            return found | {name: name for name in absent}
    raise not_found(absent, renamed(table.names, table), table)


def renamed(names: Sequence[str], table: Source) -> list[str]:
    """Give a file's names under the option `rename`. The file may have a new name already."""
    rename = table.options.rename
    found = match_names(rename, names)
    absent = [old for old in rename if old not in found and not match_names([rename[old]], names)]
    if absent:
        raise not_found(absent, table.names, table)
    new_names = {own: rename[old] for old, own in found.items()}
    result = [new_names.get(name, name) for name in names]
    if clashes := [new for new in new_names.values() if result.count(new) > 1]:
        raise InputError(
            f"After renaming, {table.label} would have two columns called {quoted(clashes[0])}.",
            "Rename the other one too.",
        )
    return result


def _by_position(
    table: Source, expect: Mapping[str, Expect], found: Mapping[str, str]
) -> dict[str, str]:
    """Take a file without a header as a model's columns in order, then the label and weight."""
    indices = {name: how.position[0] for name, how in expect.items() if how.position}
    width = max((how.position[1] for how in expect.values() if how.position), default=0)
    others = [name for name in expect if name not in indices]
    indices |= {name: width + i for i, name in enumerate(others)}
    # A model that was trained without a header names its columns for their positions in that file.
    as_trained = found.keys() >= expect.keys()
    if len(table.names) == width + len(others) and not (others and as_trained):
        taken = {name: table.names[i] for name, i in indices.items()}
        if any(name != own for name, own in taken.items()):
            table.notes.add(
                f"{table.label} has no header, so its columns were taken as {listing(taken)}."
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
        f"{table.label} has no header and {counted(len(table.names), 'column')}, which cannot be "
        f"matched to {listing(expect, 20)}.",
        f"Give just {', then '.join(wanted)}, or add a header.",
    )


def not_found(absent: Sequence[str], names: Sequence[str], table: Source) -> InputError:
    """Word the error for columns that are not among `names`, the file's as they now stand."""
    error = absent_columns(absent, names, table.label)
    if line := table.later_header(absent):
        fix = f"If its header is on line {line}, pass"
        return InputError(
            error.problem, f"{fix} skip_lines={line - 1}.", f"{fix} --skip-lines {line - 1}."
        )
    return error
