"""A text with an encoder: the term of its tokens, plus that of its embedding as a vector."""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.cells import is_missing, key_of, type_of
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.encoder.network import Encoder, check_digests, open_encoder
from tallybayes.kinds.base import Factor, Scoring, Skip, State
from tallybayes.kinds.estimates import rounded
from tallybayes.kinds.leave_one_out import FitTerms, HeldOut, LeaveOneOut, Margins, TermWeights
from tallybayes.kinds.number_lists import ROWS_AT_ONCE
from tallybayes.kinds.text import family_search
from tallybayes.kinds.text.credits import embedding_shares
from tallybayes.kinds.text.options import Text
from tallybayes.kinds.text.token_counts import TextCounts
from tallybayes.kinds.text.token_terms import TextTerms
from tallybayes.kinds.vector.counts import VectorCounts
from tallybayes.kinds.vector.discriminant import best_m
from tallybayes.kinds.vector.options import Vector
from tallybayes.kinds.vector.terms import VectorTerms, left_out_margins
from tallybayes.terms import Credits, Linear

# The usual weights of the embedding's term and of the tuned tokens' term beside it, and how far
# each is expected to stray. They matter only where rows are few.
_USUAL_WEIGHTS, _SPREADS = np.array([0.07, 0.4]), np.array([0.04, 0.2])
_AMPLE_ROWS, _LEAST_GAIN = 1000, 3.0  # The gain is in summed log-loss: a likelihood ratio of 20.
_LEAST_TOKEN_WEIGHT = 0.02  # The embedding's weight is kept as a multiple of the tokens'.


class EmbeddingCounts(VectorCounts):
    """The moments of a text column's embeddings, and the `digest` of the encoder that made them."""

    def __init__(self, name: Name, kind: Text, n_classes: int) -> None:
        super().__init__(name, kind, n_classes)
        self._encoder_name = str(kind.encoder)
        self.digest: str | None = None

    @property
    def encoder(self) -> Encoder:
        return open_encoder(self._encoder_name, self.digest)

    def texts(self, batch: Batch) -> tuple[Array, list[str]]:
        """The rows that are not blank, and their texts."""
        texts = list(map(_as_text, batch.columns[self.name].cells()))
        return np.flatnonzero(list(map(len, texts))), [text for text in texts if text]

    def _read(self, batch: Batch) -> tuple[Array, Floats]:
        rows, texts = self.texts(batch)
        return rows, self.encoder.vectors(texts) if texts else np.empty((0, 0))

    def count(self, batch: Batch, classes: Ids) -> None:
        self.digest = self.encoder.digest
        super().count(batch, classes)

    def check(self, other: Self) -> None:
        check_digests(self._encoder_name, self.digest, other.digest)

    def add(self, other: Self) -> None:
        super().add(other)
        self.digest = self.digest or other.digest

    def state(self) -> State:
        return {**super().state(), "digest": self.digest}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.digest = state["digest"] and str(state["digest"])


def _as_text(cell: Any) -> str:
    if is_missing(cell):
        return ""
    words = cell if type_of(cell) == "words" else [cell]
    return " ".join(key_of(word) or "" for word in words).strip()


class EncodedCounts(TextCounts):
    def __init__(self, name: Name, kind: Text, n_classes: int) -> None:
        super().__init__(name, kind, n_classes)
        self.embeddings = EmbeddingCounts(name, kind, n_classes)

    def count(self, batch: Batch, classes: Ids) -> None:
        super().count(batch, classes)
        self.embeddings.count(batch, classes)

    def check(self, other: Self) -> None:
        self.embeddings.check(other.embeddings)

    def add(self, other: Self) -> None:
        super().add(other)
        self.embeddings.add(other.embeddings)

    def minus(self, other: Self) -> Self:
        result = super().minus(other)
        result.embeddings = self.embeddings.minus(other.embeddings)
        return result

    def decayed(self, factor: float) -> Self:
        result = super().decayed(factor)
        result.embeddings = self.embeddings.decayed(factor)
        return result

    def move_classes(self, indices: Ids, n_classes: int) -> None:
        super().move_classes(indices, n_classes)
        self.embeddings = copy.copy(self.embeddings)
        self.embeddings.move_classes(indices, n_classes)

    def content(self) -> Any:
        return super().content(), self.embeddings.content()

    def state(self) -> State:
        return {**super().state(), "embeddings": self.embeddings.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.embeddings.restore(state["embeddings"])


def _as_vector(kind: Text) -> Vector:
    return Vector(kind.encoder_m, kind.unit)


class EncodedTerms(TextTerms):
    """An embedding of weight zero takes no part, and so nothing is encoded."""

    def __init__(self, counts: EncodedCounts, scoring: Scoring) -> None:
        super().__init__(counts, scoring)
        self._embeddings = counts.embeddings
        weight = scoring.weight * self.kind.encoder_weight
        self._is_used = bool(weight and counts.embeddings.moments.width)
        of_vector = dataclasses.replace(scoring, kind=_as_vector(self.kind), weight=weight)
        self._vector = VectorTerms(counts.embeddings, of_vector)

    @property
    def embedding(self) -> Linear | None:
        return self._vector.describe() if self._is_used else None

    def add_to(self, scores: Floats, batch: Batch) -> list[str]:
        if self._is_used:
            self._vector.add_to(scores, batch)
        return super().add_to(scores, batch)

    def credits_of(self, batch: Batch) -> Credits:
        credits, term = super().credits_of(batch), self.embedding
        rows, texts = self._embeddings.texts(batch)
        if term is None or not texts:
            return credits
        whole = np.zeros((len(batch), len(term.counts)))
        self._vector.add_to(whole, batch)
        # The term is linear, so each token has its own part of it.
        by_token = (
            (int(rows[i]), tokens, shares @ term.slopes)
            for i, tokens, shares in self._embeddings.encoder.by_token(texts)
        )
        logs = embedding_shares(self._counts, batch, credits, by_token, whole)
        return dataclasses.replace(credits, embedding_logs=logs)

    def explain(self, row: Batch) -> Iterator[Factor | Skip]:
        items = list(super().explain(row))
        if self._is_used and all(item.value is None for item in items):  # It has no words.
            logs = np.zeros((1, len(self.totals)))
            self._vector.add_to(logs, row)
            items = [Factor(text, logs[0]) for text in self._embeddings.texts(row)[1]] or items
        yield from items

    def typicality(self, batch: Batch, classes: Ids | None = None) -> Floats:
        if self._is_used:
            return self._vector.typicality(batch, classes)
        return super().typicality(batch, classes)

    def _summary_notes(self) -> list[str]:
        return [*super()._summary_notes(), f"its embedding by {self.kind.encoder} is scored too"]


class EncodedLeaveOneOut(LeaveOneOut):
    """Adds the embedding's term to that of the `tokens`."""

    def __init__(self, tokens: LeaveOneOut, embeddings: EmbeddingCounts, kind: Text) -> None:
        super().__init__(kind, tokens.held)
        self._tokens, self._embeddings = tokens, embeddings

    @property
    def affordable_rows(self) -> int:
        return self._tokens.affordable_rows

    def _token_margins(self, held: HeldOut) -> Array:
        self._tokens.held = held
        scoring = Scoring(self._tokens.kind, None, "uniform", False, 1.0, held.totals)
        return self._tokens.margins(scoring).dense()

    def margins(self, scoring: Scoring) -> Margins:
        logs = self._token_margins(self.held)
        if weight := self.kind.encoder_weight:
            embedding = left_out_margins(self._embeddings, _as_vector(self.kind), self.held)
            logs = logs + weight * embedding.dense()
        return Margins.of(logs, self.held.classes)

    def choose_options(self, fit_terms: FitTerms) -> None:
        self._tokens.choose_options(fit_terms)
        self.weigh_embedding(fit_terms)

    def weigh_embedding(self, fit_terms: FitTerms) -> None:
        """Choose the embedding's m and weight, beside the tokens as they are."""
        held = self.held.first(ROWS_AT_ONCE)
        tokens, unit = self._token_margins(held), self._tokens.kind.unit

        def fit_at(m: float) -> TermWeights:
            terms = [left_out_margins(self._embeddings, Vector(m, unit), held).dense(), tokens]
            return fit_terms(held, terms, _USUAL_WEIGHTS, _SPREADS**-2, _USUAL_WEIGHTS)

        m, fit = best_m(fit_at, unit, held.weights)
        of_embedding, of_tokens = fit.weights.tolist()
        if len(held) >= _AMPLE_ROWS:  # Then one that adds nothing is not worth running.
            alone = fit_terms(held, [tokens], _USUAL_WEIGHTS[1:], _SPREADS[1:] ** -2, np.ones(1))
            if (alone.loss - fit.loss) * held.weights.sum() < _LEAST_GAIN:
                of_embedding = 0
        weight = rounded(of_embedding / max(of_tokens, _LEAST_TOKEN_WEIGHT))
        self.kind = dataclasses.replace(
            self._tokens.kind, encoder=self.kind.encoder, encoder_m=m, encoder_weight=weight
        )


def leave_one_out(counts: EncodedCounts, scoring: Scoring, held: HeldOut) -> LeaveOneOut | None:
    tokens = family_search.leave_one_out(counts, scoring, held)
    return tokens and EncodedLeaveOneOut(tokens, counts.embeddings, scoring.kind)


def choose_counting(
    kind: Text, name: Name, sample: Batch, classes: Ids, held: HeldOut, fit_terms: FitTerms
) -> LeaveOneOut:
    """Choose the tokens as for any text, and then weigh the embedding of `kind` beside them."""
    embeddings = EmbeddingCounts(name, kind, held.n_classes)
    embeddings.count(sample, classes)
    tokens = family_search.choose_counting(name, sample, classes, held, fit_terms)
    column = EncodedLeaveOneOut(tokens, embeddings, kind)
    column.weigh_embedding(fit_terms)
    return column
