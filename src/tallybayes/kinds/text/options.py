"""A text column's options."""

import dataclasses
import numbers
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tallybayes.display import counted, quoted
from tallybayes.encoder import EXAMPLE
from tallybayes.errors import InputError
from tallybayes.kinds.base import Kind
from tallybayes.kinds.vector.options import LEAST_M
from tallybayes.validation import check_choice, check_number

# The kernel's names for the families. Character n-grams are named by their length, 1 to 9.
WORDS, BIGRAMS, OPENINGS = "w", "b", "o"
_LONGEST_CHARACTERS = 9
_MODEST_EMBEDDING = 0.05  # The least weight that tuning found for one on a few rows a class.

FamilyWeights = tuple[float, float, float, float]
EQUAL_WEIGHTS: FamilyWeights = (1.0, 1.0, 1.0, 0.0)  # Every token then weighs 1.


@dataclass(frozen=True, repr=False)
class Text(Kind):
    """Words, with P(word | class) = (count + alpha) / (total + alpha · vocabulary size).

    Words, bigrams, openings and each length of character n-gram are families of token. Each family
    has its own total and vocabulary.

    Parameters
    ----------
    alpha : float
        The count added to every word; positive.
    ngrams : int
        Also count runs of up to this many words.
    min_count : float
        Leave out of scoring the words counted less than this over all classes.
    drop_top : int
        Leave out of scoring this many of the commonest words.
    positional : bool
        Make each position in the text a categorical attribute of its own.
    counts : {"raw", "binary", "log"}
        Count every occurrence; once for each text; or log(1 + count) scaled to unit length.
    complement : bool
        Score a class by how rare the words are in all the other classes.
    digits : bool
        Add the token ``#N`` for each run of N digits, so that all phone numbers look alike.
    symbols : bool
        Make each punctuation mark and emoji a word.
    bigrams : bool
        Add each two neighbouring words, with marks for the start and the end.
    openings : bool
        Add the first one, two and three words.
    characters : int or tuple of int
        Add the character n-grams of each of these lengths, from 1 to 9.
    token_weights : tuple, optional
        For words and then each further family, four numbers from which each token's weight is
        read. `NaiveBayesCV` fits them. By default every token weighs 1.
    unit : float
        The weight of rows that counts as one text in the token weights. `NaiveBayesCV` sets it
        where rows are copied or weighted.
    encoder : str or path, optional
        A pretrained model on Hugging Face, or in a local folder, whose embedding of the text is
        scored too. If this is the only option given, `NaiveBayesCV` chooses the others.
    encoder_weight : float
        The weight of the embedding's term, where that of the tokens is 1.
    encoder_m : float, optional
        As `Vector`'s m, for the embedding.
    """

    name = "text"
    reads = "text"

    alpha: float = 1.0
    ngrams: int = 1
    min_count: float = 1
    drop_top: int = 0
    positional: bool = False
    counts: str = "raw"
    complement: bool = False
    digits: bool = False
    symbols: bool = False
    bigrams: bool = False
    openings: bool = False
    characters: tuple[int, ...] = ()
    token_weights: tuple[FamilyWeights, ...] | None = None
    unit: float = 1.0
    encoder: str | None = None
    encoder_weight: float = 0.3
    encoder_m: float | None = None

    def __post_init__(self) -> None:
        check_number("Text's alpha", self.alpha, 1e-100)
        check_number("Text's unit", self.unit, 1e-100)
        check_number("Text's ngrams", self.ngrams, 1, whole=True)
        check_number("Text's min_count", self.min_count)
        check_number("Text's drop_top", self.drop_top, whole=True)
        check_choice("Text's counts", self.counts, "raw", "binary", "log")
        if self.ngrams > 10:
            raise InputError(f"Text's ngrams is {self.ngrams}.", "Ask for at most 10.")
        if self.positional and self.options.keys() & {"ngrams", "counts", "complement", "digits"}:
            raise InputError(
                "Positional text has exactly one word at each position.",
                "Leave out ngrams, counts, complement and digits, or positional.",
            )
        object.__setattr__(self, "characters", _lengths(self.characters))
        if self.encoder is not None:
            object.__setattr__(self, "encoder", encoder_name(self.encoder))
            check_number("Text's encoder_weight", self.encoder_weight)
            if self.encoder_m is not None:
                check_number("Text's encoder_m", self.encoder_m, LEAST_M * self.unit)
        if self.families and (self.positional or self.ngrams > 1):
            raise InputError(
                "Text's ngrams and positional do not go with symbols, bigrams, openings, "
                "characters or an encoder.",
                "Leave them out: bigrams and openings do the same work.",
            )
        if self.token_weights is not None:
            if self.positional:
                raise InputError("Positional text has no token weights.", "Leave out one of them.")
            object.__setattr__(self, "token_weights", _weights(self.token_weights, self.n_families))

    @cached_property
    def families(self) -> str:
        """A character for each family, words first; or none, for the plain bag of words."""
        further = [BIGRAMS] if self.bigrams else []
        if self.openings:
            further.append(OPENINGS)
        further.extend(map(str, self.characters))
        return WORDS + "".join(further) if further or self.symbols or self.encoder else ""

    @property
    def n_families(self) -> int:
        return len(self.families) or 1

    @property
    def prunes(self) -> bool:
        return self.min_count > 1 or self.drop_top > 0

    def for_rows(self, n_rows: float, unit: float) -> Kind:
        # Repeats of a common word would otherwise rule the score.
        return dataclasses.replace(self, alpha=self.alpha * unit, counts="binary", unit=unit)

    def for_length(self, length: float) -> Kind:
        if not self.encoder:
            return self
        # An embedding is as telling in a long text as in a short one.
        return dataclasses.replace(self, encoder_weight=round(_MODEST_EMBEDDING * length**0.5, 3))

    @property
    def untuned(self) -> "Kind | str":
        return Text(encoder=self.encoder) if self.encoder else self.name

    @property
    def for_typicality(self) -> "Text":
        middle = max(len(self.characters) - 1, 0) // 2
        lengths = self.characters[middle : middle + 1]
        return dataclasses.replace(
            self, bigrams=False, openings=False, characters=lengths, token_weights=None
        )

    def with_encoder(self, encoder: Any) -> Kind:
        return self if self.encoder else dataclasses.replace(self, encoder=encoder)

    @property
    def counting(self) -> Kind:
        # Token weights need one more count, whatever their values.
        weighted = self.token_weights is not None
        return Text(
            ngrams=self.ngrams,
            positional=self.positional,
            counts=self.counts,
            digits=self.digits,
            symbols=self.symbols,
            bigrams=self.bigrams,
            openings=self.openings,
            characters=self.characters,
            token_weights=(EQUAL_WEIGHTS,) * self.n_families if weighted else None,
            encoder=self.encoder,
        )


def encoder_name(given: Any) -> str:
    name = os.fspath(given) if isinstance(given, os.PathLike) else given
    if not isinstance(name, str) or not name.strip():
        raise InputError(
            f"The encoder is {quoted(given)}.",
            f"Give a folder, or the name of a model on Hugging Face, such as {EXAMPLE}.",
        )
    return name


def _lengths(given: Any) -> tuple[int, ...]:
    lengths = list(given) if isinstance(given, list | tuple | range) else [given]
    for n in lengths:
        whole = isinstance(n, numbers.Integral) and not isinstance(n, bool)
        if not (whole and 1 <= n <= _LONGEST_CHARACTERS):
            raise InputError(
                f"Text's characters is {quoted(given)}.",
                f"Give lengths from 1 to {_LONGEST_CHARACTERS}, as in characters=(3, 5).",
            )
    return tuple(sorted(set(map(int, lengths))))


def _weights(given: Any, n_families: int) -> tuple[tuple[float, ...], ...]:
    def has_length(value: Any, n: int) -> bool:
        return isinstance(value, list | tuple) and len(value) == n

    if not (
        has_length(given, n_families) and all(has_length(v, len(EQUAL_WEIGHTS)) for v in given)
    ):
        raise InputError(
            f"Text's token_weights is {quoted(given)}, "
            f"for {counted(n_families, 'family', 'families')}.",
            "Give a tuple of four numbers for words, and one for each further family.",
        )
    for family in given:
        for weight in family:
            check_number("Each of Text's token_weights", weight)
    return tuple(tuple(map(float, family)) for family in given)
