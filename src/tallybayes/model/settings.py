"""Everything about a model that is not a count."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from tallybayes.data.batches import Layout, check_names
from tallybayes.data.cells import key_of
from tallybayes.data.columns import Floats
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label, by_class
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.kinds.base import Key, Kind, Scoring, View
from tallybayes.kinds.defaults import kind_of_form
from tallybayes.kinds.pairs.edges import is_ready
from tallybayes.kinds.pairs.options import Pair
from tallybayes.kinds.recurring import Recurring
from tallybayes.kinds.registry import Part, Parts, as_kind
from tallybayes.validation import check_choice, check_number, check_total

MISSING_CHOICES = ("ignore", "blank", "value")


@dataclass(frozen=True)
class Settings:
    """The parameters of `NaiveBayes`, checked, with a kind for every column."""

    kinds: Mapping[Name, Kind]
    m: float | None = None
    p: str | Mapping[Name, Mapping[str, float]] = "uniform"
    priors: str | Mapping[Label, float] = "rows"
    missing: str = "ignore"
    column_weights: Mapping[Name, float] = field(default_factory=dict)
    class_bias: Mapping[Label, float] = field(default_factory=dict)
    pairs: tuple[Pair, ...] = ()
    recurring: Recurring | None = None

    @classmethod
    def parse(
        cls,
        layout: Layout,
        *,
        m: Any = None,
        p: Any = "uniform",
        priors: Any = "rows",
        kinds: Any = None,
        missing: Any = "ignore",
        column_weights: Any = None,
        class_bias: Any = None,
        pairs: Any = None,
        recurring: Any = None,
    ) -> "Settings":
        """Check a user's parameters. Columns whose kind is not given are left undecided."""
        if m is not None:
            check_number("m", m)
        check_choice("missing", missing, *MISSING_CHOICES)
        if not isinstance(p, str) and not (
            isinstance(p, Mapping) and not any(isinstance(x, Real) for x in p.values())
        ):
            raise InputError(
                f"p is {quoted(p)}.",
                "Give 'uniform' (1/k, for k values), 'pooled', 'classes', or "
                "{column: {value: probability}}.",
            )
        if isinstance(p, Mapping):
            p = {
                name: {str(key_of(v)): x for v, x in _distribution(f"p[{name!r}]", given).items()}
                for name, given in p.items()
            }
        else:
            check_choice("p", p, "uniform", "pooled", "classes")
        if isinstance(priors, Mapping) or hasattr(priors, "to_dict"):
            priors = _distribution("priors", priors)
            check_total("priors", sum(priors.values()))
        elif isinstance(priors, str):
            check_choice("priors", priors, "rows", "uniform", "words")
        else:
            raise InputError("priors is not a name or a dict.", "Give {class: probability}.")
        settings = cls(
            _kinds(layout, kinds),
            None if m is None else float(m),
            p,
            priors,
            missing,
            _numbers("column_weights", column_weights, 0),
            _numbers("class_bias", class_bias, -math.inf),
            tuple(map(_pair, _pairs(pairs))),
            recurring if isinstance(recurring, Recurring | None) else Recurring(recurring),
        )
        named = [*settings.column_weights, *settings.given_p, *settings.paired]
        check_names([*named, *settings.recurring_columns], list(settings.kinds))
        return settings

    def parameters(self) -> dict[str, Any]:
        """The arguments with which `NaiveBayes` would have these settings."""
        return {
            "m": self.m,
            "p": self.p if isinstance(self.p, str) else {n: dict(p) for n, p in self.p.items()},
            "priors": self.priors if isinstance(self.priors, str) else dict(self.priors),
            "kinds": {name: kind.shorthand for name, kind in self.kinds.items()},
            "missing": self.missing,
            "column_weights": dict(self.column_weights) or None,
            "class_bias": dict(self.class_bias) or None,
            "pairs": list(self.pairs) or None,
            "recurring": self.recurring,
        }

    @property
    def parts(self) -> Parts:
        """What is counted and scored: each column with its views, then pairs and recurring."""
        parts: dict[Key, Part] = {}
        for name in self.scored:
            parts[Key.of(name)] = self.kinds[name]
            parts |= {view.key: view for view in self.kinds[name].views_of(name)}
        parts |= {pair.key: pair for pair in self.pairs}
        if self.recurring:
            reads = tuple(map(self._recurring_reads, self.recurring.columns))
            parts[self.recurring.key] = replace(self.recurring, reads=reads)
        return parts

    def _recurring_reads(self, name: Name) -> str:
        if name not in self.scored:
            raise InputError(
                f"Column {quoted(name)} is ignored or has no value, so it cannot be in recurring.",
                "Give it a kind, or leave it out of recurring.",
            )
        if self.kinds[name].reads == "vector":
            raise InputError(
                f"Column {quoted(name)} holds vectors, so it cannot be in recurring.",
                "Leave it out, and name a column that says whose vector it is.",
            )
        return self.kinds[name].reads

    @property
    def recurring_columns(self) -> tuple[Name, ...]:
        return self.recurring.columns if self.recurring else ()

    @property
    def views(self) -> list[View]:
        return [view for name, kind in self.kinds.items() for view in kind.views_of(name)]

    def reading(self, *ways: str) -> list[Name]:
        """The columns whose kinds read them in one of these ways."""
        return [name for name, kind in self.kinds.items() if kind.reads in ways]

    @property
    def learnt(self) -> list[Name]:
        """The columns that learning reads: all that are not ignored, decided or not."""
        return self.reading("category", "quantity", "text", "vector", "undecided")

    @property
    def scored(self) -> list[Name]:
        """The columns that have a term."""
        return self.reading("category", "quantity", "text", "vector")

    @property
    def needed(self) -> list[Name]:
        """The columns that predicting cannot do without: those in a term of some weight."""
        used = {name for pair in self.pairs if pair.weight for name, _ in pair.sides}
        used.update(view.column for view in self.views)
        if self.recurring and self.recurring.weight:
            used.update(self.recurring.columns)
        return [name for name in self.scored if self.column_weights.get(name, 1) or name in used]

    @property
    def missing_is_value(self) -> bool:
        """Whether a blank cell is counted as one more value."""
        return self.missing != "ignore"

    @property
    def absent_is_unknown(self) -> bool:
        """Whether a key that a dict leaves out adds nothing to its score."""
        return self.missing != "value"

    @property
    def ignored(self) -> list[Name]:
        return self.reading("nothing")

    @property
    def undecided(self) -> list[Name]:
        return self.reading("undecided")

    @property
    def paired(self) -> list[Name]:
        return [name for pair in self.pairs for name, _ in pair.sides]

    @property
    def to_infer(self) -> list[Name]:
        """The columns whose rows must be seen before counting, for a kind or a pair's edges."""
        return [*self.undecided, *(self.paired if self.lacks_edges else ())]

    @property
    def lacks_edges(self) -> bool:
        """Whether some pair must see rows before it can be counted."""
        return not all(is_ready(pair, self.kinds) for pair in self.pairs)

    @property
    def given_p(self) -> Mapping[Name, Mapping[str, float]]:
        """The columns for which the user gave p value by value."""
        return {} if isinstance(self.p, str) else self.p

    def scoring(self, key: Key, part: Any, class_counts: Floats) -> Scoring:
        """The settings for one term, whose `part` is a kind, a view or a pair."""
        p: str | Mapping[str, float] = self.p if isinstance(self.p, str) else "uniform"
        if key.is_own:
            p = self.given_p.get(key.column, p)
        weight = self.column_weights.get(key.column, 1.0) if key.is_own else part.weight
        # A missing value is scored by its column's own term, and not again by each view.
        missing_is_value = self.missing_is_value and not key.view
        directions = tuple(self.kinds[name].direction for name in key.columns if key.is_pair)
        return Scoring(part, self.m, p, missing_is_value, weight, class_counts, directions)

    def deciding(self, kinds: Mapping[Name, Kind]) -> "Settings":
        return replace(self, kinds={**self.kinds, **kinds}) if kinds else self

    def without_extrapolating(self, names: Iterable[Name]) -> "Settings":
        """Let no later value in these columns take the last ones' labels, unless it is monotone."""
        kinds: dict[Name, Any] = {name: self.kinds[name] for name in names}
        binned = [name for name, kind in kinds.items() if kind.name == "numeric"]
        return self.deciding(
            {n: replace(kinds[n], beyond="unseen") for n in binned if not kinds[n].direction}
        )

    def check_classes(self, classes: Sequence[Label]) -> None:
        monotone = [name for name, kind in self.kinds.items() if kind.direction]
        if monotone and len(classes) > 2:
            raise InputError(
                f"Column {quoted(monotone[0])} is monotone, which needs two classes, but there are "
                f"{len(classes):,}: {listing(classes)}.",
                "Leave out monotone, or group the classes into two.",
            )
        if isinstance(self.priors, str):
            return
        given = by_class(self.priors, classes)
        if unnamed := [label for label, p in zip(classes, given, strict=True) if p is None]:
            raise InputError(
                f"The priors give no probability for the class {listing(unnamed)}.",
                f"Name every class; they name {listing(self.priors)}.",
            )

    def check_kinds(self) -> None:
        """Refuse settings that do not suit the kinds, once those are known."""
        if self.priors == "words" and not self.reading("text", "undecided"):
            raise InputError(
                "Priors by words need a text column, and there is none.",
                "Use priors='rows', or declare one with kinds={column: 'text'}.",
                "Use --priors rows, or declare one with --kind COLUMN=text.",
            )
        for name in self.given_p:
            if self.kinds[name].reads not in ("category", "undecided"):
                raise InputError(
                    f"p lists values for column {quoted(name)}, which is {self.kinds[name].name}.",
                    f"Pass kinds={{{name!r}: 'categorical'}}, or leave it out of p.",
                )
        if len({pair.key for pair in self.pairs}) < len(self.pairs):
            raise InputError("The same pair is listed twice.", "List it once.")


def _kinds(layout: Layout, given: Any) -> dict[Name, Kind]:
    default = kind_of_form(layout.form)
    if isinstance(given, Mapping):
        if not layout.named and not set(given) <= set(layout.names):
            raise InputError(
                f"kinds names {listing(given)}, but the columns of X have no names of their own.",
                f"Call them {listing(layout.names)}.",
            )
        # Records may not have met every key yet, so naming a column brings it in.
        if layout.form != "records":
            check_names(given, layout.names)
        kinds = dict.fromkeys(layout.names, default) | {n: as_kind(k) for n, k in given.items()}
    else:
        kinds = dict.fromkeys(layout.names, default if given is None else as_kind(given))
    if layout.form == "counts" and any(kind.reads != "text" for kind in kinds.values()):
        raise InputError(
            "A sparse matrix is always read as word counts.",
            "Leave kinds out, or pass X.toarray() for columns of other kinds.",
        )
    return kinds


def _numbers(name: str, given: Any, least: float) -> dict[Any, float]:
    if given is None:
        return {}
    if hasattr(given, "to_dict"):
        given = given.to_dict()
    if not isinstance(given, Mapping):
        raise InputError(f"{name} is {quoted(given)}.", "Give a dict of numbers.")
    for key, value in given.items():
        check_number(f"{name}[{quoted(key)}]", value, least)
        if abs(value) > 1e100:
            raise InputError(f"{name}[{quoted(key)}] is {value}.", "Give a smaller number.")
    return {k.item() if isinstance(k, np.generic) else k: float(v) for k, v in given.items()}


def _distribution(name: str, given: Any) -> dict[Any, float]:
    probabilities = _numbers(name, given, 0)
    check_total(name, max(1, sum(probabilities.values())))
    return probabilities


def _pairs(given: Any) -> Sequence[Any]:
    if given is None or (isinstance(given, int) and given == 0):
        return ()
    if not isinstance(given, list | tuple):
        raise InputError(
            f"pairs is {quoted(given)}.",
            "Give a list such as [('age', 'sex')], or let NaiveBayesCV choose them.",
        )
    return given


def _pair(given: Any) -> Pair:
    if isinstance(given, list | tuple) and len(given) == 2:
        return Pair(*given)
    if not isinstance(given, Pair):
        raise InputError(f"{quoted(given)} is not a pair.", "Give two column names, or a Pair.")
    return given
