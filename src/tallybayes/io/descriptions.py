"""A file of classes' descriptions: a table of label and text."""

from collections.abc import Mapping, Sequence

from tallybayes.data.labels import Label
from tallybayes.display import counted, listing, printable, quoted
from tallybayes.errors import InputError
from tallybayes.io.options import Expect, ReadOptions
from tallybayes.io.stream import open_tables
from tallybayes.notes import Notes


def read_descriptions(path: str, target: str, notes: Notes) -> dict[str, str]:
    """The labels are in the column named "label" or as the target is, or else in the first."""
    with open_tables(path, ReadOptions(), notes) as tables:
        names = tables.names
        named = {name.casefold(): name for name in names}
        label = named.get(target.casefold()) or named.get("label") or names[0]
        others = [name for name in names if name != label]
        text = others[0] if len(others) == 1 else named.get("text") or named.get("description")
        if text is None or text == label:
            raise InputError(
                f"{printable(path)} has {counted(len(names), 'column')}: {listing(names)}.",
                "Give descriptions as a table with the columns label and text.",
            )
        batches = list(tables.batches({label: Expect("category"), text: Expect("category")}))
    descriptions: dict[str, str] = {}
    for batch in batches:
        for key, words in zip(batch[0].to_pylist(), batch[1].to_pylist(), strict=True):
            if words and (key is None or descriptions.setdefault(key, words) != words):
                problem = "with no label" if key is None else f"of {quoted(key)} for a second time"
                raise InputError(
                    f"{printable(path)} has a description {problem}: {quoted(words)}.",
                    "Give one row for each class.",
                )
    if not descriptions:
        raise InputError(
            f"{printable(path)} has no descriptions.",
            "Give a header, and a row of label and text for each class.",
        )
    return descriptions


def typed_like(descriptions: Mapping[str, str], classes: Sequence[Label]) -> dict[Label, str]:
    """Make whole numbers of a file's labels, where the classes are whole numbers."""
    if all(type(label) is int for label in classes):
        return {
            int(key) if key.removeprefix("-").isdecimal() else key: text
            for key, text in descriptions.items()
        }
    return dict(descriptions)
