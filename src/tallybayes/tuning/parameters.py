"""The parameters of `NaiveBayesCV`: which settings are given, and which are to be chosen."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tallybayes.data.batches import Examples
from tallybayes.data.frames import Name
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.kinds.base import Kind
from tallybayes.model import Model
from tallybayes.model.settings import MISSING_CHOICES, Settings
from tallybayes.tuning.pairs import MOST_PAIRS
from tallybayes.tuning.sample import seed_of
from tallybayes.validation import check_choice, check_number

_TUNABLE = ("m", "p", "missing")


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


@dataclass(frozen=True)
class Parameters:
    m: Any = "auto"
    p: Any = "auto"
    priors: Any = "rows"
    kinds: Any = None
    missing: Any = "auto"
    pairs: Any = "auto"
    max_samples: Any = 50_000
    random_state: Any = 0

    def __post_init__(self) -> None:
        check_number("max_samples", self.max_samples, 10, whole=True)
        check_choice("missing", self.missing, "auto", *MISSING_CHOICES)
        if not isinstance(self.p, Mapping):
            check_choice("p", self.p, "auto", "uniform", "pooled", "classes")
        whole = isinstance(self.pairs, numbers.Integral) and not isinstance(self.pairs, bool)
        listed = isinstance(self.pairs, list | tuple | None) or self.pairs is False
        if not (_is_auto(self.pairs) or listed or (whole and self.pairs >= 0)):
            raise InputError(
                f"pairs is {quoted(self.pairs)}.",
                "Give 'auto', the most to choose (0 for none), or a list like [('age', 'sex')].",
            )
        object.__setattr__(self, "random_state", seed_of(self.random_state))

    @property
    def free(self) -> list[str]:
        """Those of m, p and missing that are to be chosen."""
        return [name for name in _TUNABLE if _is_auto(getattr(self, name))]

    @property
    def most_pairs(self) -> int:
        if isinstance(self.pairs, list | tuple | None):
            return 0
        return MOST_PAIRS if _is_auto(self.pairs) else int(self.pairs)

    def given_kind(self, name: Name) -> Any:
        return self.kinds.get(name) if isinstance(self.kinds, Mapping) else self.kinds

    def free_kinds(self, settings: Settings) -> set[Name]:
        """The columns whose options are to be chosen."""
        return {name for name in settings.kinds if not isinstance(self.given_kind(name), Kind)}

    def blank(self, examples: Examples) -> Model:
        """A model that has learnt nothing, with plain settings wherever none were given."""
        given = {name: getattr(self, name) for name in _TUNABLE if name not in self.free}
        pairs = self.pairs if isinstance(self.pairs, list | tuple) else None
        return Model.blank(examples, priors=self.priors, kinds=self.kinds, pairs=pairs, **given)

    def record(self, settings: Settings) -> dict[str, Any]:
        """What `parameters_of` needs, beside the settings, to give these parameters back."""
        free = self.free_kinds(settings)
        given = [self.given_kind(name) is not None for name in settings.kinds]
        pairs: str | int = self.most_pairs
        if isinstance(self.pairs, list | tuple):
            pairs = "given"
        elif _is_auto(self.pairs):
            pairs = "auto"
        return {
            "auto": self.free,
            "named_kinds": [i for i, n in enumerate(settings.kinds) if given[i] and n in free],
            "fixed_kinds": [i for i, name in enumerate(settings.kinds) if name not in free],
            "pairs": pairs,
            "max_samples": int(self.max_samples),
            "random_state": self.random_state,
        }


def parameters_of(model: Model) -> dict[str, Any]:
    """The arguments with which `NaiveBayesCV` would search as it did for this model."""
    record, settings = model.tuning or {}, model.settings.parameters()
    kinds: dict[Name, Kind | str] = {}
    for index, (name, kind) in enumerate(model.settings.kinds.items()):
        if index in record.get("fixed_kinds", ()):
            kinds[name] = kind
        elif index in record.get("named_kinds", ()):
            kinds[name] = kind.name
    parameters = {n: settings[n] for n in ("priors", *_TUNABLE) if n not in record.get("auto", ())}
    parameters |= {n: record[n] for n in ("pairs", "max_samples", "random_state") if n in record}
    if parameters.get("pairs") == "given":
        parameters["pairs"] = [replace(pair, weight=1.0) for pair in model.settings.pairs]
    return {**parameters, "kinds": kinds or None}
