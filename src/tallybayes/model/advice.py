"""Notes on a newly trained model whose settings probably do not do what was meant."""

from tallybayes.display import quoted
from tallybayes.errors import note
from tallybayes.kinds.options import Text
from tallybayes.model.scorer import Scorer


def advise(scorer: Scorer) -> None:
    settings = scorer.settings
    texts = {name: kind for name, kind in settings.plan.items() if isinstance(kind, Text)}
    only_text = 0 < len(texts) == len(settings.plan) and not settings.undecided
    if only_text and (settings.m is not None or settings.p != "uniform"):
        note("m and p do not apply to text. Its smoothing is the text kind's option alpha.")
    for name, kind in texts.items():
        if (kind.min_count > 1 or kind.drop_top) and not scorer.terms(name).summary(0).n_values:
            note(f"min_count and drop_top leave no word of column {quoted(name)}.")
