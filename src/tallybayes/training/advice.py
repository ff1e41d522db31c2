"""Notes on a model that works, but probably does not do what was meant."""

import re
from collections.abc import Sequence

from tallybayes.data.frames import Name
from tallybayes.data.labels import Label
from tallybayes.data.vocabulary import keys_of
from tallybayes.display import quoted
from tallybayes.kinds.base import Key
from tallybayes.kinds.defaults import is_prose
from tallybayes.kinds.monotone import rank_trend
from tallybayes.model import Model, Plan
from tallybayes.notes import Notes
from tallybayes.terms import intervals_of
from tallybayes.training.leaks import note_leaks

_TAG_SEPARATOR = re.compile(r"[;,|+]")
_HASTY_ROWS = 10
_ENOUGH_ROWS = 100
_OUTGROWN = 4
_CLEAR_TREND = 2.5  # In standard errors.
_MANY_CLASSES, _FEW_ROWS_A_CLASS = 50, 20


def advise(model: Model, asked: Plan, notes: Notes) -> None:
    """Look a newly trained model over. `asked` is its plan before any row was seen."""
    settings, texts = model.settings, model.settings.reading("text")
    only_text = texts and len(texts) == len(settings.parts) and not settings.undecided
    if only_text and (asked.settings.m is not None or asked.settings.p != "uniform"):
        notes.add("m and p do not apply to text. Its smoothing is the text kind's option alpha.")
    for name in texts:
        for text in model.scorer.terms(Key.of(name)).notes():
            notes.add(text, topic=("text options", name))
    note_leaks(model, notes)
    _note_directions(model, notes)
    _note_tags(model.classes, notes)
    note_quantity_target(model.classes, model.tally.class_counts.sum(), notes)
    doubt_categories(model, asked.settings.undecided)


def _note_directions(model: Model, notes: Notes) -> None:
    """Point out monotone columns whose rows go the other way, or that are left with one bin."""
    for name in model.settings.scored:
        direction = model.settings.kinds[name].direction
        if not direction or len(model.classes) != 2:
            continue
        axis = intervals_of(model.scorer.describe_column(name))
        if axis is None or len(axis.points) < 2:
            continue
        is_opposite = direction * rank_trend(axis.point_counts) < -_CLEAR_TREND
        if not is_opposite and len(axis) > 1:
            continue
        asked, other = ("increasing", "decreasing")[::direction]
        finding = (
            f"Column {quoted(name)} is monotone {asked}, which means that "
            f"{quoted(model.classes[1])} gets {'more' if direction > 0 else 'less'} likely as it "
            f"grows. The rows show {'the opposite' if is_opposite else 'no such trend'}, so the "
            "column counts for little or nothing. Leave out monotone, or turn it round with"
        )
        notes.add(f"{finding} monotone={other!r}.", flags=f"{finding} monotone={other}.")


def note_quantity_target(classes: Sequence[Label], n_rows: float, notes: Notes) -> None:
    """Point out a target such as a price, whose every number becomes a class of its own."""
    numbers = all(isinstance(label, int | float) for label in classes)
    if numbers and len(classes) >= max(_MANY_CLASSES, n_rows / _FEW_ROWS_A_CLASS):
        notes.add(
            f"The target has {len(classes):,} different numbers, so it looks like a quantity, and "
            "each is learnt as a class of its own. Cut it into a few ranges, or use regression.",
            topic="quantity as target",
        )


def _note_tags(classes: Sequence[Label], notes: Notes) -> None:
    """Point out labels such as "card;refund", which are combinations of far fewer tags."""
    parts = [_TAG_SEPARATOR.split(label) for label in classes if isinstance(label, str)]
    combined = [
        label for label in classes if isinstance(label, str) and _TAG_SEPARATOR.search(label)
    ]
    n_tags = len({part.strip(" []'\"") for label in parts for part in label})
    if 3 * len(combined) >= len(classes) and 0 < 2 * n_tags <= len(classes):
        notes.add(
            f"The {len(classes):,} classes look like combinations of {n_tags:,} tags, as in "
            f"{quoted(combined[0])}, and each combination is learnt apart. Learn each tag against "
            'the rest instead: see "Several tags for a text" in docs/text.md.',
            topic="tags",
        )


def doubt_categories(model: Model, inferred: list[Name]) -> None:
    """Keep an eye on the columns that were just taken for categories, if the rows were very few."""
    if model.tally.class_counts.sum() < _HASTY_ROWS:
        categorical = model.settings.reading("category")
        model.doubtful += [n for n in inferred if n in categorical and model.tally.of(n).categories]


def note_doubtful(model: Model, notes: Notes) -> None:
    """Point out such columns that turn out to hold text."""
    tally, still_doubtful = model.tally, []
    for name in model.doubtful:
        categories, n_rows = tally.of(name).categories, tally.of(name).observed.sum()
        if categories and 2 * len(categories) > n_rows and is_prose(keys_of(categories)):
            notes.add(
                f"Column {quoted(name)} was taken for categories from its first rows, but it looks "
                f"like text. To use its words, start again with kinds={{{name!r}: 'text'}}."
            )
        elif tally.class_counts.sum() < _ENOUGH_ROWS:
            still_doubtful.append(name)
    model.doubtful = still_doubtful


def note_outgrown(model: Model, notes: Notes) -> None:
    """Say so if a tuned model has learnt far more than it had when it was tuned."""
    if not model.tuning:
        return
    # The wording is always the same, so that Python shows it once however many batches follow.
    if model.tally.class_counts.sum() >= max(_OUTGROWN * model.tuning["learnt"], _ENOUGH_ROWS):
        finding = (
            f"The model has learnt at least {_OUTGROWN} times as much as when it was tuned, so its "
            "probabilities may be off. Retune it on the latest rows:"
        )
        notes.add(f"{finding} call retune(X, y).", flags=f"{finding} add --retune to learn.")
