"""The flags that choose a model's settings."""

import ast
import contextlib
import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import click

from tallybayes.display import listing, quoted
from tallybayes.errors import InputError

if TYPE_CHECKING:
    from tallybayes.data.examples import Examples
    from tallybayes.io import TableStream
    from tallybayes.kinds.base import Kind
    from tallybayes.training import Parameters

_FLAGS = [
    click.option("--plain", is_flag=True, help="Be the textbook classifier: tune nothing."),
    click.option(
        "--kind",
        multiple=True,
        metavar="COLUMN=KIND",
        help="Set a column's kind: categorical, numeric, gaussian, text, vector or ignore. Options "
        "go in brackets: 'body=text(ngrams=2)'. Repeat for more columns, or give KIND alone for "
        "all.",
    ),
    click.option(
        "--m", type=float, metavar="M", help="Imagined rows in the m-estimate; 0 for no smoothing."
    ),
    click.option(
        "--p",
        type=click.Choice(["uniform", "pooled", "classes"]),
        help="What m leans towards: 1/k, the value's share of all rows, or the classes' shares.",
    ),
    click.option("--priors", metavar="P", help="rows, uniform, words, or CLASS=0.9,CLASS=0.1."),
    click.option(
        "--missing",
        type=click.Choice(["ignore", "blank", "value"]),
        help="Skip missing values; count blank cells; or also count a column that explain omits.",
    ),
    click.option(
        "--pairs",
        metavar="N",
        help="A pair scores what two columns say together. Choose at most N pairs: auto (the "
        "default), or a number; 0 for none.",
    ),
    click.option(
        "--pair",
        nargs=2,
        multiple=True,
        metavar="COLUMN COLUMN",
        help="Use this pair of columns instead of choosing. Repeat for more pairs.",
    ),
    click.option(
        "--bins",
        type=click.IntRange(min=2),
        metavar="N",
        help="Give each number at most N hard bins with round edges, as a scorecard needs.",
    ),
    click.option(
        "--encoder",
        metavar="NAME",
        help="Also score each text's embedding by this model, from Hugging Face or a folder. Try "
        "Xenova/all-MiniLM-L6-v2.",
    ),
    click.option(
        "--max-samples",
        type=click.IntRange(min=10),
        metavar="N",
        help="Tune on at most this many distinct rows.  [default: 50000]",
    ),
    click.option(
        "--seed",
        type=click.IntRange(0, 2**32 - 1),
        metavar="N",
        help="Seeds the choice of rows for tuning, and of folds.  [default: 0]",
    ),
]


@dataclass(frozen=True)
class Choices:
    """The settings given by flag; None where one was not."""

    plain: bool
    kind: tuple[str, ...]
    m: float | None
    p: str | None
    priors: str | None
    missing: str | None
    pairs: str | None
    pair: tuple[tuple[str, str], ...]
    bins: int | None
    encoder: str | None
    max_samples: int | None
    seed: int | None

    def given(self) -> list[str]:
        """The flags that were used."""
        flags = []
        for field in fields(self):
            value = getattr(self, field.name)
            # A zero was given, and equals False, so compare by identity.
            if value is not None and value is not False and value != ():
                flags.append("--" + field.name.replace("_", "-"))
        return flags

    def kinds(self, tables: "TableStream") -> "dict[str, Kind | str] | Kind | str":
        """Each --kind by the file's own name for its column, or the one kind for all columns."""
        kinds = {}
        for text in self.kind:
            parts = re.fullmatch(r"(?:(.+)=)?\s*(\w+)\s*(?:\((.*)\))?", text, re.DOTALL)
            if not parts or (parts[1] is None and len(self.kind) > 1):
                raise InputError(f"--kind {quoted(text)} cannot be read.", "Write COLUMN=KIND.")
            column, name, options = parts.groups()
            if column is None:
                return _kind(name.lower(), options)
            kinds[tables.match(column)] = _kind(name.lower(), options)
        return kinds

    def parameters(self, tables: "TableStream") -> "Parameters":
        from tallybayes.training import PlainParameters, TunedParameters

        given: dict[str, Any] = {
            "kinds": self.kinds(tables) or None,
            "m": self.m,
            "p": self.p,
            "priors": self.priors and _priors(self.priors),
            "missing": self.missing,
            "pairs": self._pairs(tables),
            "bins": self.bins,
            "encoder": self.encoder,
            "max_samples": self.max_samples,
            "random_state": None if self.plain else self.seed,
        }
        tuning = {
            "--max-samples": self.max_samples,
            "--bins": self.bins,
            "--pairs": given["pairs"] and not self.pair,
        }
        if self.plain and (flag := next(filter(tuning.get, tuning), None)):
            raise InputError(f"--plain tunes nothing, so {flag} clashes.", "Drop one.")
        if self.plain and self.encoder is not None:
            raise InputError(
                "--plain tunes nothing, so --encoder clashes.",
                "Drop one, or give --kind 'COLUMN=text(encoder=NAME)'.",
            )
        given = {name: value for name, value in given.items() if value is not None}
        return PlainParameters(**given) if self.plain else TunedParameters(**given)

    def _pairs(self, tables: "TableStream") -> Any:
        if self.pair and self.pairs is not None:
            raise InputError("--pair names the pairs, so --pairs clashes.", "Drop one.")
        if self.pair:
            return [tuple(map(tables.match, pair)) for pair in self.pair]
        if self.pairs in (None, "auto"):
            return self.pairs
        if not re.fullmatch("[0-9]{1,9}", str(self.pairs)):
            raise InputError(
                f"--pairs {quoted(self.pairs)} cannot be read.",
                "Give auto or a number, or name a pair with --pair COLUMN COLUMN.",
            )
        return int(str(self.pairs))

    def examples(
        self,
        tables: "TableStream",
        target: str,
        weight: str | None,
        also_read: Mapping[str, str] | None = None,
    ) -> "Examples":
        """The files' rows. `also_read` gives a kind to columns that are wanted even if ignored."""
        from tallybayes.io.inputs import check_not_features, new_examples
        from tallybayes.kinds.registry import as_kind

        given = self.kinds(tables)
        features = [tables.match(name) for pair in self.pair for name in pair]
        if isinstance(given, dict):
            named = given
            features += given
        else:
            named = dict.fromkeys(tables.names, given)
        check_not_features(features, tables.match(target), weight and tables.match(weight))
        kinds = {name: as_kind(kind) for name, kind in named.items()}
        for name, kind in (also_read or {}).items():
            if name not in kinds or kinds[name].reads == "nothing":
                kinds[name] = as_kind(kind)
        return new_examples(tables, target, weight, kinds)


def settings_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags to a command, which receives them as one argument, `choices`."""

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        choices = Choices(**{field.name: arguments.pop(field.name) for field in fields(Choices)})
        command(choices=choices, **arguments)

    for add_flag in reversed(_FLAGS):
        add_flag(gathered)
    return gathered


def _kind(name: str, options: str | None) -> "Kind | str":
    """Read a kind's name, and the OPTION=VALUE list from its brackets."""
    from tallybayes.kinds.registry import as_kind

    kind = as_kind(name)
    if options is None:
        return name
    known = [field.name for field in fields(kind)]
    values = {}
    # A comma that a number or a bracket follows is within a value, as in characters=(3,5).
    for item in filter(str.strip, re.split(r",(?!\s*[-+.\d()\[\]])", options)):
        option, _, value = (part.strip(" '\"") for part in item.partition("="))
        if option not in known:
            fix = f"Choose from {listing(known, 10)}." if known else "It takes none."
            raise InputError(f"The kind {name} has no option {quoted(option)}.", fix)
        values[option] = _value(value)
    return type(kind)(**values)


def _value(text: str) -> Any:
    if text.startswith(("(", "[")):
        with contextlib.suppress(ValueError, TypeError, SyntaxError):
            return ast.literal_eval(text)
    for number in (int, float, lambda ratio: float(Fraction(ratio))):
        try:
            return number(text)
        except (ValueError, ZeroDivisionError):
            pass
    return {"": True, "true": True, "false": False}.get(text.lower(), text)


def _priors(text: str) -> str | dict[str, Any]:
    if "=" not in text:
        return text
    # A class may itself hold "=" or ",", as "<=50K" does, so look for the numbers.
    item = r"\s*(.+?)=\s*([-+]?[\d.]+(?:e[-+]?\d+|/[1-9]\d*)?)\s*(?:,|$)"
    items = re.findall(item, text)
    if re.sub(item, "", text).strip():
        raise InputError(f"--priors {quoted(text)} cannot be read.", "Write CLASS=0.9,CLASS=0.1.")
    return {label: _value(number) for label, number in items}
