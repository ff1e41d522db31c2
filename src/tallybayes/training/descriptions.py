"""Training with descriptions of the classes, which are added once the rows have been learnt."""

import dataclasses
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from tallybayes.data.cells import is_missing, key_of
from tallybayes.data.examples import FrameExamples
from tallybayes.data.frames import frames_of
from tallybayes.data.labels import Label, check_one_type
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.model import Model
from tallybayes.notes import Notes
from tallybayes.training.parameters import Parameters
from tallybayes.training.pipeline import train
from tallybayes.training.sources import LocalSource


def checked_descriptions(given: Any) -> dict[Label, str]:
    """Read a user's {label: text}, or a series of texts indexed by label."""
    if not hasattr(given, "items"):
        raise InputError(f"descriptions is {quoted(given)}.", "Give {label: text}.")
    descriptions = {}
    for label, text in given.items():
        if is_missing(label) or not isinstance(text, str) or not text.strip():
            raise InputError(
                f"The description of {quoted(label)} is {quoted(text)}.",
                "Give each description a label and some words, or leave it out.",
            )
        descriptions[label.item() if isinstance(label, np.generic) else label] = str(text)
    return descriptions


def add_descriptions(model: Model, descriptions: Mapping[Label, str], notes: Notes) -> None:
    """Count descriptions into a new model. A label that it lacks becomes a class."""
    if not model.settings.reading("text") or model.layout.form == "counts":
        raise InputError(
            "Descriptions are counted as texts, and the model has no text column.",
            "Leave them out, or declare one with kinds={column: 'text'}.",
            "Leave out --descriptions, or declare one with --kind COLUMN=text.",
        )
    classes = {key_of(label): label for label in model.classes}
    descriptions = {classes.get(key_of(label), label): text for label, text in descriptions.items()}
    check_one_type([*model.classes, *descriptions])
    undescribed = {_folded(label): label for label in model.classes if label not in descriptions}
    for label in descriptions:
        if _folded(label) in undescribed:
            notes.add(
                f"The description of {quoted(label)} makes a new class, since the rows spell "
                f"theirs {quoted(undescribed[_folded(label)])}."
            )
    model.describe(descriptions)


def train_on_descriptions(
    X: Any, descriptions: Mapping[Label, str], parameters: Parameters, notes: Notes
) -> Model | None:
    """Make a model of one text column, named as X's is, if X has no rows. Otherwise give None."""
    # A stream has no length, and must not be read here.
    frame = next(frames_of(X)) if isinstance(X, Sized) and not hasattr(X, "tocsr") else None
    if frame is None or frame.n_rows:
        return None
    texts = list(descriptions.values())
    rows = {frame.names[0]: texts} if frame.named and len(frame.names) == 1 else texts
    source = LocalSource(FrameExamples(rows, list(descriptions), None, notes))
    model = train(source, dataclasses.replace(parameters, kinds=parameters.kinds or "text"), notes)
    model.descriptions = dict(descriptions)
    return model


def _folded(label: Label) -> str:
    return "".join(filter(str.isalnum, str(label).casefold()))
