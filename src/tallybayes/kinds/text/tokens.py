"""Reading a text column as bags of numbered tokens: one bag for each row and family, row by row."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tallybayes.data.bags import Bags
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, CellError, Strings
from tallybayes.data.frames import Name
from tallybayes.data.matrix import CountsColumn
from tallybayes.data.vocabulary import Vocabulary
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.kernel import loops
from tallybayes.kinds.text.options import WORDS, Text

_MOST_COUNT = 1e100
_WORD_LENGTH = 5  # Characters for each word, roughly, with its space.


def tokenise(
    kind: Text,
    batch: Batch,
    name: Name,
    vocabulary: Vocabulary,
    add: bool,
    words_only: bool = False,
) -> Bags:
    """Number each occurrence of a token. Those not in the vocabulary are added, or left out."""
    column = batch.columns[name]
    if isinstance(column, CountsColumn):
        return _matrix_tokens(kind, column.matrix, batch)
    strings, lists = texts_in(batch, name)
    if kind.families:
        families = WORDS if words_only else kind.families
        options = families.encode(), kind.symbols, kind.digits
        starts, ids, _ = loops.encode_families(vocabulary, strings, lists, add, *options, False)
    else:
        starts, ids = loops.encode(
            vocabulary, strings, lists, add, kind.ngrams, kind.digits, kind.positional
        )
    return Bags(np.frombuffer(starts, np.int64), np.frombuffer(ids, np.int32))


def texts_in(batch: Batch, name: Name) -> tuple[Strings, Array | None]:
    try:
        return batch.columns[name].texts()
    except CellError as error:
        raise InputError(
            f"Column {quoted(name)} holds lists of words, but row "
            f"{batch.numbers[error.row]} has {quoted(error.cell)}.",
            "Give every row a list of strings, or every row one string.",
        ) from None


def _matrix_tokens(kind: Text, matrix: Any, batch: Batch) -> Bags:
    if kind.ngrams > 1 or kind.positional or kind.digits or kind.families:
        raise InputError(
            "A sparse matrix holds counts, not the words themselves.",
            "Leave out ngrams, positional, digits, the families and encoder, or pass the texts.",
        )
    bags = Bags(
        np.ascontiguousarray(matrix.indptr, np.int64),
        np.ascontiguousarray(matrix.indices, np.int32),
        np.ascontiguousarray(matrix.data, np.float64),
    )
    is_count = (bags.values >= 0) & (bags.values < _MOST_COUNT)
    if not is_count.all():
        entry = int(is_count.argmin())
        raise InputError(
            f"A sparse matrix is read as word counts, but row "
            f"{batch.numbers[bags.owners()[entry]]} has {bags.values[entry]} in column "
            f"{bags.ids[entry]}.",
            "Negative values in data, NaN and infinity are not counts; pass a dense array.",
        )
    return bags


def weighed(tokens: Bags, n_tokens: int, counts: str) -> Bags:
    """List each bag's tokens once, with "raw", "binary" or "log" counts."""
    return Bags.wrap(loops.weigh_words(tokens, n_tokens, counts))


def pieces(kind: Text, batch: Batch, name: Name, most_tokens: int) -> Iterator[slice]:
    """Cut a batch into runs of rows that have about `most_tokens`, so as to bound memory."""
    if len(batch) == 1:
        yield slice(0, 1)
        return
    n_characters = len(kind.characters)
    by_character = n_characters + (kind.n_families - n_characters) / _WORD_LENGTH
    tokens_before = _characters_before(batch, name) * by_character
    cuts = []
    if len(batch) and tokens_before[-1] >= most_tokens:
        cuts = (np.flatnonzero(np.diff(tokens_before // most_tokens)) + 1).tolist()
    for start, stop in itertools.pairwise([0, *cuts, len(batch)]):
        yield slice(start, stop)


def _characters_before(batch: Batch, name: Name) -> Array:
    """Roughly how much text comes before each row."""
    column = batch.columns[name]
    if isinstance(column, CountsColumn):
        return np.asarray(column.matrix.indptr[:-1], np.int64) * _WORD_LENGTH
    strings, lists = texts_in(batch, name)
    if lists is not None:
        return np.asarray((lists[:-1] - lists[0]) * _WORD_LENGTH)
    if isinstance(strings, tuple):
        offsets = strings[0]
        return np.asarray(offsets[:-1] - offsets[0])
    lengths = [len(text) if isinstance(text, str | bytes) else 0 for text in strings]
    return np.cumsum([0, *lengths])[:-1]
