"""What a user asks of training: the parameters of `NaiveBayes`, or those of `NaiveBayesCV`."""

import numbers
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallybayes.data.batches import Layout
from tallybayes.data.examples import Examples, FrameExamples
from tallybayes.data.frames import Name
from tallybayes.data.spellings import BatchRespeller, RespeltExamples
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.kinds.base import Kind
from tallybayes.kinds.few_bins import MOST_BINS
from tallybayes.kinds.registry import as_kind
from tallybayes.model import Model, Plan
from tallybayes.model.holder import ModelHolder
from tallybayes.model.plan import GIVEN
from tallybayes.model.settings import MISSING_CHOICES, Settings
from tallybayes.model.spellings import respeller_for
from tallybayes.model.tally import Tally
from tallybayes.notes import Notes
from tallybayes.training.pairs import MOST_PAIRS
from tallybayes.training.sample import seed_of
from tallybayes.training.sources import LocalSource, Source
from tallybayes.validation import check_choice, check_number

_TUNABLE = ("m", "p", "missing")


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


@dataclass(frozen=True)
class PlainParameters:
    """As for `NaiveBayes`."""

    m: Any = None
    p: Any = "uniform"
    priors: Any = "rows"
    kinds: Any = None
    missing: Any = "ignore"
    column_weights: Any = None
    class_bias: Any = None
    pairs: Any = None
    recurring: Any = None

    def plan(self, source: Source) -> Plan:
        """Check these against the source's columns. Those with no kind given are left undecided."""
        if source.n_rows == 0:
            raise no_rows()
        form = source.layout.form
        settings = Settings.parse(source.layout, **vars(self))
        if not settings.kinds:
            problem = "The target is the only column."
            if source.target is None:  # In scikit-learn's words, which its checks look for.
                shape = f"({source.n_rows or 0}, 0)"
                problem = f"Found 0 feature(s) (shape={shape}) while a minimum of 1 is required."
            raise InputError(problem, "Give at least one column to predict from.")
        implied = {"texts": "it is a list of texts", "counts": "it is a sparse matrix of counts"}
        reason = implied.get(form, "") if self.kinds is None else GIVEN
        reasons = dict.fromkeys(settings.kinds, reason)
        reasons |= dict.fromkeys(settings.undecided, "it has had no value yet")
        if source.group and not (isinstance(self.kinds, Mapping) and source.group in self.kinds):
            settings = settings.deciding({source.group: as_kind("ignore")})
            reasons[source.group] = "it names the groups"
        return Plan(Layout(form, tuple(settings.kinds)), settings, reasons, source.target)


@dataclass(frozen=True)
class TunedParameters:
    """As for `NaiveBayesCV`."""

    m: Any = "auto"
    p: Any = "auto"
    priors: Any = "rows"
    kinds: Any = None
    missing: Any = "auto"
    pairs: Any = "auto"
    max_samples: Any = 50_000
    random_state: Any = 0
    encoder: Any = None
    bins: Any = None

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
        if self.bins is not None:
            check_number("bins", self.bins, 2, whole=True)
            if self.bins > MOST_BINS:
                raise InputError(f"bins is {self.bins}.", f"Ask for at most {MOST_BINS}.")
            object.__setattr__(self, "bins", int(self.bins))
        object.__setattr__(self, "max_samples", int(self.max_samples))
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
        given = {name: self.given_kind(name) for name in settings.kinds}
        return {
            n for n, kind in given.items() if not isinstance(kind, Kind) or kind == kind.untuned
        }

    def with_encoder(self, plan: Plan) -> Plan:
        """Give the encoder, if one was asked for, to the plan's text columns."""
        if self.encoder is None:
            return plan
        kinds, texts = plan.settings.kinds, plan.settings.reading("text")
        if not texts or plan.layout.form == "counts":
            raise InputError(
                "An encoder reads texts, and there is no text column.",
                "Leave it out, or declare one with kinds={column: 'text'}.",
                "Leave out --encoder, or declare one with --kind COLUMN=text.",
            )
        return plan.deciding({name: kinds[name].with_encoder(self.encoder) for name in texts}, {})

    def plan(self, source: Source) -> Plan:
        """The plan that tuning starts from, with plain settings wherever none were given."""
        given = {name: getattr(self, name) for name in _TUNABLE if name not in self.free}
        pairs = self.pairs if isinstance(self.pairs, list | tuple) else None
        return PlainParameters(priors=self.priors, kinds=self.kinds, pairs=pairs, **given).plan(
            source
        )

    def record(self, settings: Settings) -> dict[str, Any]:
        """What `recorded_parameters` needs, beside the settings, to give these parameters back."""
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
            "max_samples": self.max_samples,
            "random_state": self.random_state,
            **({} if self.encoder is None else {"encoder": str(self.encoder)}),
            **({"bins": self.bins} if self.bins else {}),
        }


Parameters = PlainParameters | TunedParameters


class Trainable(ModelHolder):
    """The estimators' base, through which `evaluate`, the audit and Spark get parameters."""

    kinds: Any

    @abstractmethod
    def _parameters(self) -> Parameters: ...


def parameters_in(estimator: Any, purpose: str) -> Parameters:
    """Give an estimator's parameters. `purpose` is a verb, for the refusal of anything else."""
    if not isinstance(estimator, Trainable):
        raise InputError(
            f"Cannot {purpose} this {type(estimator).__name__}.",
            "Pass NaiveBayes() or NaiveBayesCV(), fitted or not.",
        )
    return estimator._parameters()


def only_kind(kinds: Any) -> str | None:
    """The name of the kind, if one was given for all columns."""
    kind = kinds.name if isinstance(kinds, Kind) else kinds
    return kind if isinstance(kind, str) else None


def examples_for(
    parameters: Parameters, X: Any, y: Any, sample_weight: Any, notes: Notes
) -> Examples:
    """Read the arguments of `fit` for a new model."""
    examples = FrameExamples(X, y, sample_weight, notes, _form_of(X, parameters.kinds))
    return RespeltExamples(examples, new_respeller(parameters, LocalSource(examples), notes))


def new_respeller(parameters: Parameters, source: Source, notes: Notes) -> BatchRespeller:
    """Make the respeller of a frame's rows, for a model that has learnt none yet."""
    plan = parameters.plan(source)
    exact = plan.textbook_columns if isinstance(parameters, PlainParameters) else ()
    return respeller_for(plan.settings.kinds, source.target, Tally(), notes, exact)


def _form_of(X: Any, kinds: Any) -> str | None:
    """Numbers that are all declared to be text can only be word counts."""
    numeric = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf"
    return "counts" if numeric and only_kind(kinds) == "text" else None


def no_rows() -> InputError:
    return InputError(
        "There are no rows to learn from: the data is empty, or every weight is zero.",
        "Give at least one labelled row of positive weight.",
    )


def recorded_parameters(model: Model) -> dict[str, Any]:
    """The arguments with which `NaiveBayesCV` would search as it did for this model."""
    record, settings = model.tuning or {}, model.settings.parameters()
    kinds: dict[Name, Kind | str] = {}
    for index, (name, kind) in enumerate(model.settings.kinds.items()):
        if index in record.get("fixed_kinds", ()):
            kinds[name] = kind
        elif index in record.get("named_kinds", ()):
            kinds[name] = kind.untuned
    parameters = {n: settings[n] for n in ("priors", *_TUNABLE) if n not in record.get("auto", ())}
    recorded = ("pairs", "max_samples", "random_state", "encoder", "bins")
    parameters |= {n: record[n] for n in recorded if n in record}
    if parameters.get("pairs") == "given":
        parameters["pairs"] = [replace(pair, weight=1.0) for pair in model.settings.pairs]
    return {**parameters, "kinds": kinds or None}
