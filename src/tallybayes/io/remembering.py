"""Finding the table in a later file with the options that a model's training was given."""

from contextlib import ExitStack
from dataclasses import replace

from tallybayes.display import printable
from tallybayes.errors import InputError
from tallybayes.io.formats.detection import open_source
from tallybayes.io.formats.unpacking import can_reread
from tallybayes.io.matching import renamed
from tallybayes.io.names import match_names
from tallybayes.io.options import POSITION_OPTIONS, ReadOptions
from tallybayes.notes import Notes


def options_for_file(path: str, options: ReadOptions, notes: Notes) -> ReadOptions:
    """Add training's delimiter, sheet, header and skipped lines, if they suit this file.

    They do unless more of the model's columns are found without them.
    """
    told, given = options.remembered.told, options.told()
    inherited = {name: told[name] for name in POSITION_OPTIONS if name in told.keys() - given}
    if not inherited or not can_reread(path):
        return options
    as_trained = replace(options, **inherited)
    found, found_as_trained = _columns_found(path, options), _columns_found(path, as_trained)
    if "header" not in inherited:
        return as_trained if found_as_trained >= max(found, 1) else options
    # Without a header any file has the columns column1 and so on, so that proves less.
    if found or not found_as_trained:
        return options
    notes.add(
        f"The first row of {printable(path)} was taken as data, as in training (--no-header)."
    )
    return as_trained


def _columns_found(path: str, options: ReadOptions) -> int:
    with ExitStack() as stack:
        try:
            table = open_source(path, options, Notes(), stack)
            return len(match_names(options.model_columns, renamed(table.names, table)))
        except InputError:
            return 0
