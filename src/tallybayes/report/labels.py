"""Users' names and values, as the page shows them."""

from collections.abc import Iterable

from tallybayes.display import distinct_labels

_LONGEST = 120


def shown_apart(values: Iterable[object], limit: int = _LONGEST) -> list[str]:
    """Shorten values so that they stay distinct, quoting any whose end spaces would be lost."""
    texts = [str(value) for value in values]
    visible = [text if text and text == text.strip() else f"“{text}”" for text in texts]
    return distinct_labels(visible, limit)
