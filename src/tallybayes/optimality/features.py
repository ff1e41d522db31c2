"""The rows under audit as matrices, for scikit-learn's learners. No label is used."""

from typing import Any

import numpy as np

from tallybayes.data.columns import Array
from tallybayes.data.frames import Name
from tallybayes.kinds.number_lists import vectors_in
from tallybayes.optimality.rows import AuditRows, CodedColumn
from tallybayes.terms import Tokens

_ONE_HOT_VALUES = 32
_BOOSTED_VALUES = 250
_FOREST_WORDS = 2000
_LINEAR_WORDS = 50_000
_LINEAR_VALUES = 100
_RANK_LIMIT = 1e-4


def for_boosting(rows: AuditRows) -> Array:
    """Ranks for numbers, and codes for categories, with the rarest pooled."""
    columns = rows.coded.values()
    return np.column_stack(
        [c.codes if c.ordered else np.minimum(c.codes, _BOOSTED_VALUES) for c in columns]
    )


def for_forest(rows: AuditRows) -> Any:
    """Ranks for numbers, indicators for a few categories, and counts of the commonest words."""
    from scipy import sparse

    blocks: list[Any] = []
    for column in rows.coded.values():
        codes = column.codes[:, None]
        values = np.unique(codes)
        one_hot = not column.ordered and 2 < len(values) < _ONE_HOT_VALUES
        blocks.append(codes == values if one_hot else codes)
    blocks += [_vectors(rows, name) for name in rows.vectors]
    if not rows.texts:
        return np.hstack(blocks, dtype=np.float32)
    words = [_word_counts(rows, name, _FOREST_WORDS) for name in rows.texts]
    return sparse.hstack([*map(sparse.csr_matrix, blocks), *words], format="csr", dtype=np.float32)


def for_linear_model(rows: AuditRows, indices: Array) -> Any:
    """Some rows, with indicators for categories, a bent line for numbers, and tf-idf for text."""
    from scipy import sparse

    blocks = [_linear_block(column, indices) for column in rows.coded.values()]
    blocks += [sparse.csr_matrix(_vectors(rows, name)[indices]) for name in rows.vectors]
    if rows.texts:
        from sklearn.feature_extraction.text import TfidfTransformer

        for name in rows.texts:
            counts = _word_counts(rows, name, _LINEAR_WORDS)[indices]
            blocks.append(TfidfTransformer().fit_transform(counts.log1p()))
    return sparse.hstack(blocks, format="csr")


def _linear_block(column: CodedColumn, indices: Array) -> Any:
    from scipy import sparse
    from scipy.special import ndtri

    counts, codes = np.bincount(column.codes), column.codes[indices]
    if not column.ordered or len(counts) <= 3:
        pooled = np.minimum(codes, _LINEAR_VALUES)
        return sparse.csr_matrix((np.ones(len(codes)), pooled, np.arange(len(codes) + 1)))
    # Normal scores, so that skew does no harm. Halving them gives the spread of an indicator.
    ranks = (np.cumsum(counts[1:]) - counts[1:] / 2) / counts[1:].sum()
    scores = np.append(0, ndtri(ranks.clip(_RANK_LIMIT, 1 - _RANK_LIMIT)) / 2)[codes]
    return sparse.csr_matrix(np.column_stack([scores, np.abs(scores), codes == 0]))


def _vectors(rows: AuditRows, name: Name) -> Array:
    """Centred, and scaled to a typical length of 2. A missing one is at the centre."""
    present, vectors = vectors_in(rows.batch, name, 0)
    block = np.zeros((len(rows), vectors.shape[1] or 1), np.float32)
    if len(present):
        offsets = vectors - vectors.mean(axis=0)
        block[present] = 2 * offsets / (np.sqrt(np.square(offsets).sum(axis=1).mean()) or 1)
    return block


def _word_counts(rows: AuditRows, name: Name, most: int) -> Any:
    """Count each row's words, keeping those that most rows have."""
    from scipy import sparse

    tokens = rows.model.scorer.describe_column(name)
    assert isinstance(tokens, Tokens)
    bags = tokens.all_bags_of(rows.batch)
    shape = len(rows), int(bags.ids.max(initial=0)) + 1
    counts = sparse.csr_matrix((bags.values, (bags.owners(), bags.ids)), shape)
    return counts[:, np.argsort(-counts.getnnz(axis=0), kind="stable")[:most]]
