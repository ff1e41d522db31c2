"""The kernel in plain, slow Python: its specification, its test oracle and its fallback.

Every function here computes what the compiled one of its name does. `RowPlan` is the exception:
it is a shortcut that only pays in C, so this one leaves all the cells to its caller.

Arrays are anything with the buffer protocol. `classes` is int32, with one entry per row;
`weights` is float64, or None for all ones. Results are buffers for `numpy.frombuffer`.
"""

import bisect
import itertools
import math
import re
import struct
from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from tallybayes.formulas import bayes_rule_from_logs
from tallybayes.kernel.alphabet import LETTER, ROLES, UNSPACED, fold
from tallybayes.kernel.codes import MISSING, UNSEEN
from tallybayes.kernel.twin_families import family_tokens, join_words, split_text
from tallybayes.kernel.twin_left_out import fill_sharing as fill_sharing
from tallybayes.kernel.twin_left_out import gather_margins as gather_margins
from tallybayes.kernel.twin_left_out import group_rows as group_rows
from tallybayes.kernel.twin_left_out import left_out_lifts as left_out_lifts
from tallybayes.kernel.twin_left_out import pair_logs as pair_logs
from tallybayes.kernel.twin_left_out import pair_margins as pair_margins
from tallybayes.kernel.twin_mail import count_ids as count_ids
from tallybayes.kernel.twin_mail import distinct_ids as distinct_ids
from tallybayes.kernel.twin_mail import index_table as index_table
from tallybayes.kernel.twin_mail import join_fields as join_fields
from tallybayes.kernel.twin_mail import split_fields as split_fields
from tallybayes.kernel.twin_mail import strip_tags as strip_tags
from tallybayes.kernel.twin_mail import sum_evidence as sum_evidence

Buffer = Any
# A list or object array of str, bytes or None; or Arrow's (offsets, bytes, validity bits or None,
# first bit).
Strings = Iterable[Any] | tuple[Buffer, Buffer, Buffer, int]
# (int64 starts, int32 ids, float64 amounts or None): bag b is ids[starts[b] : starts[b + 1]].
Bags = tuple[Buffer, Buffer, Buffer]


class Vocabulary:
    """Byte strings, numbered in order of arrival."""

    def __init__(self) -> None:
        self._ids: dict[bytes, int] = {}
        self._keys: list[bytes] = []

    def __len__(self) -> int:
        return len(self._keys)

    def ids(self, strings: Strings, out: Buffer, add: bool, /) -> None:
        """Write each string's id, or MISSING, or (unless `add`) UNSEEN."""
        for row, key in enumerate(_unpack(strings)):
            out[row] = MISSING if key is None else self._id(key, add)

    def key(self, id: int, /) -> bytes:
        return self._keys[id]

    def initials(self, ids: Buffer, /) -> bytes:
        """Give the first byte of each of these keys, or 0 for an empty one."""
        return b"".join(self.key(i)[:1] or b"\0" for i in ids.tolist())

    def packed(self) -> tuple[bytes, bytes]:
        """Give all the keys, as int64 offsets and bytes."""
        offsets = array("q", itertools.accumulate(map(len, self._keys), initial=0))
        return offsets.tobytes(), b"".join(self._keys)

    def _id(self, key: bytes, add: bool) -> int:
        if add and key not in self._ids:
            self._ids[key] = len(self._keys)
            self._keys.append(key)
        return self._ids.get(key, UNSEEN)


def encode(
    vocabulary: Vocabulary,
    strings: Strings,
    lists: Buffer,
    add: bool,
    ngrams: int = 1,
    digits: bool = False,
    positional: bool = False,
    prefix: bytes = b"",
    /,
) -> tuple[Buffer, Buffer]:
    """Turn texts into the starts and ids of bags, leaving out unknown tokens unless `add`.

    With `lists` (int64 bounds), the strings are words already, and each run of them is a text.
    The tokens are the words; longer n-grams, joined by spaces; and with `digits`, `#N` for
    each run of N digits. `positional` puts `1:`, `2:`… before words, and `prefix` goes first.
    """
    cells = _unpack(strings)
    texts = [_split(cell or b"") for cell in cells] if lists is None else _word_lists(cells, lists)
    starts, ids = array("q", [0]), array("i")
    for words in texts:
        tokens = []
        for n in range(1, ngrams + 1):
            for i in range(len(words) - n + 1):
                position = b"%d:" % (i + 1) if positional else b""
                tokens.append(position + b" ".join(words[i : i + n]))
        if digits:
            tokens += [b"#%d" % len(run) for run in re.findall(rb"[0-9]+", b" ".join(words))]
        found = (vocabulary._id(prefix + token, add) for token in tokens)
        ids.extend(id for id in found if id != UNSEEN)
        starts.append(len(ids))
    return starts, ids


def _split(text: bytes) -> list[bytes]:
    words = []
    for run in re.findall(rb"[0-9A-Za-z\x80-\xff]+", text):
        if run.isascii():
            words.append(run.lower())
            continue
        for role, characters in itertools.groupby(fold(run).decode(), ROLES.__getitem__):
            word = "".join(characters)
            if role == LETTER:
                words.append(word.encode())
            elif role == UNSPACED:
                words += [word[i : i + 2].encode() for i in range(max(1, len(word) - 1))]
    return words


def encode_families(
    vocabulary: Vocabulary,
    strings: Strings,
    lists: Buffer,
    add: bool,
    families: bytes,
    symbols: bool,
    digits: bool,
    locate: bool,
    /,
) -> tuple[Buffer, Buffer, Buffer]:
    """As `encode`, with a bag for each text and family. twin_families.py describes the families.

    If `locate`, which needs `add`, the third result holds two int32 for each token: the first
    and the last of its text's words that it covers. Otherwise that is empty.
    """
    cells = _unpack(strings)
    if lists is None:
        texts = [split_text(cell or b"", symbols) for cell in cells]
    else:
        texts = [join_words(words) for words in _word_lists(cells, lists)]
    starts, ids, covered = array("q", [0]), array("i"), array("i")
    for text in texts:
        for family in families.decode():
            for token, first, last in family_tokens(text, family, digits):
                id = vocabulary._id(family.encode() + token, add)
                if id != UNSEEN:
                    ids.append(id)
                if locate:
                    covered.extend([first, last])
            starts.append(len(ids))
    return starts, ids, covered


def _word_lists(cells: list[bytes | None], lists: Buffer) -> list[list[bytes]]:
    return [[w for w in cells[a:b] if w is not None] for a, b in itertools.pairwise(lists)]


def hash_strings(strings: Strings, out: Buffer, /) -> None:
    """Write an int64 hash of each string that is the same in every process; 0 if missing."""

    def mix(x: int) -> int:
        x = x * 0x9E3779B97F4A7C15 % 2**64
        return (x ^ x >> 32) * 0xD6E8FEB86659FD93 % 2**64

    for row, key in enumerate(_unpack(strings)):
        hash = 0
        if key is not None:
            hash = mix(len(key) + 1)
            for eight in [key[i : i + 8] for i in range(0, len(key) - 8, 8)] + [key[-8:]]:
                hash = mix(hash ^ hash >> 29 ^ int.from_bytes(eight, "little"))
        out[row] = hash if hash < 2**63 else hash - 2**64


def hash_tokens(passages: list[tuple[list[bytes], int, bytes]], /) -> bytes:
    """Give the int64 hash of each token that `encode` finds in each (texts, ngrams, prefix)."""
    vocabulary, ids = Vocabulary(), array("i")
    for texts, ngrams, prefix in passages:
        ids += encode(vocabulary, texts, None, True, ngrams, False, False, prefix)[1]
    hashes = array("q", [0]) * len(ids)
    hash_strings([vocabulary.key(id) for id in ids], hashes)
    return hashes.tobytes()


def count_values(counts: Buffer, ids: Buffer, classes: Buffer, weights: Buffer, /) -> None:
    """Add each row's weight to counts[id, class], skipping negative ids."""
    for id, c, weight in _rows(ids, classes, weights):
        if id >= 0:
            counts[id, c] += weight


def count_cells(
    counts: Buffer,
    cells: Buffer,
    n: int,
    shift: int,
    values: Buffer,
    classes: Buffer,
    weights: Buffer,
    /,
) -> tuple[int, int]:
    """Count numbers on a grid whose first `n` cells are in use, until it is full.

    Returns how many cells are then in use, and how many rows were done.
    """
    indices = {int(cell): index for index, cell in enumerate(cells[:n])}
    for row, (x, c, weight) in enumerate(_rows(values, classes, weights)):
        if math.isnan(x):
            continue
        (bits,) = struct.unpack("q", struct.pack("d", x + 0.0))
        cell = (bits if bits >= 0 else bits ^ (2**63 - 1)) >> shift
        if cell not in indices:
            if len(indices) == len(cells):
                return len(indices), row
            cells[len(indices)] = cell
            indices[cell] = len(indices)
        counts[indices[cell], c] += weight
    return len(indices), len(values)


def count_moments(sums: Buffer, values: Buffer, classes: Buffer, weights: Buffer, /) -> None:
    """Fill each class's row with Σw, Σw·d, Σw·d² and its first value, from which d is measured."""
    table: Buffer = memoryview(sums)
    for x, c, weight in _rows(values, classes, weights):
        if not math.isnan(x):
            if table[c, 0] == 0:
                table[c, 3] = x
            offset = x - table[c, 3]
            for i, amount in enumerate([weight, weight * offset, weight * offset * offset]):
                table[c, i] += amount


def weigh_words(bags: Bags, n_words: int, mode: str, /) -> Bags:
    """List each bag's words once, with "raw", "binary" or unit-length "log" counts."""
    weighed = []
    for bag in _bags(bags):
        counts = _sum((id, amount) for id, amount in bag if amount > 0)
        if mode == "binary":
            counts = dict.fromkeys(counts, 1.0)
        elif mode == "log":
            logs = {id: math.log1p(count) for id, count in counts.items()}
            squares = _total(x * x for x in logs.values())
            scale = 2**20 / math.sqrt(squares) if squares else 0
            counts = {id: int(x * scale + 0.5) / 2**20 for id, x in logs.items()}
        weighed.append(list(counts.items()))
    return _pack(weighed)


def count_words(
    bags: Bags, classes: Buffer, weights: Buffer, n_words: int, n_classes: int, /
) -> Bags:
    """Count bags into a sparse table: a bag for each word, whose ids are classes.

    Weights may be negative. A sum of zero is left out.
    """
    table: list[list[tuple[int, float]]] = [[] for _ in range(n_words)]
    for bag, (_, c, weight) in zip(_bags(bags), _rows(classes, classes, weights), strict=True):
        for word, amount in bag:
            table[word].append((c, weight * amount))
    return _pack(sorted((c, n) for c, n in _sum(row).items() if n) for row in table)


def count_texts(texts: Buffer, bags: Bags, weights: Buffer, /) -> None:
    """Add each bag's weight to `texts`, once for each different word that it has."""
    for i, bag in enumerate(_bags(bags)):
        for word in {word for word, amount in bag if amount > 0}:
            texts[word] += 1.0 if weights is None else weights[i]


def add_sparse(a: Bags, b: Bags, indices: Buffer, n_words: int, /) -> Bags:
    """Add two sparse tables, where b's row i is the sum's row indices[i]."""
    table = list(_bags(a))
    table += [[] for _ in range(n_words - len(table))]
    for index, row in zip(indices, _bags(b), strict=True):
        table[index] += row
    return _pack(sorted(_sum(row).items()) for row in table)


def find_entries(table: Bags, words: Buffer, classes: Buffer, out: Buffer, /) -> None:
    """Write where a sparse table holds each (word, class), or -1. A word may be UNSEEN."""
    starts, held = table[0].tolist(), table[1].tolist()
    for i, (word, c) in enumerate(zip(words.tolist(), classes.tolist(), strict=True)):
        row = held[starts[word] : starts[word + 1]] if word >= 0 else []
        out[i] = starts[word] + row.index(c) if c in row else -1


def add_words(
    scores: Buffer, bags: Bags, sparse: Bags, dense_rows: Buffer, dense: Buffer, /
) -> None:
    """Add each word's terms times its amount: dense[dense_rows[word]], or sparse if that is -1."""
    starts, classes, terms = sparse
    for row, bag in enumerate(_bags(bags)):
        for word, amount in bag:
            if dense_rows[word] >= 0:
                scores[row] += amount * dense[dense_rows[word]]
            else:
                for i in range(starts[word], starts[word + 1]):
                    scores[row, classes[i]] += amount * terms[i]


def add_rows(scores: Buffer, ids: Buffer, table: Buffer, /) -> None:
    """Add table[id] to each row of scores. Negative ids count from the end."""
    scores += table[ids]


def renumber(codes: Buffer, ids: Buffer, out: Buffer, /) -> None:
    """Write the id at each code. A negative one counts from the end."""
    out[:] = ids[codes]


def find_bins(values: Buffer, edges: Buffer, out: Buffer, /) -> None:
    """Write how many edges are at most each value, or MISSING for NaN."""
    bounds = edges.tolist()
    for row, x in enumerate(values.tolist()):
        out[row] = MISSING if math.isnan(x) else bisect.bisect_right(bounds, x)


def add_gaussian(
    scores: Buffer, values: Buffer, curves: Buffer, low: float, high: float, /
) -> None:
    """Add peak − ((x − mean) · steepness)² for each class, with x held between low and high."""
    mean, steepness, peak = curves
    for row, x in enumerate(values):
        if not math.isnan(x):
            scores[row] += peak - ((min(max(x, low), high) - mean) * steepness) ** 2


def softmax(scores: Buffer, /) -> None:
    """Turn each row of log scores into probabilities, in place."""
    for row in scores:
        row[:] = bayes_rule_from_logs(row.tolist())


class RowPlan:
    """The interface of the compiled shortcut for one dict. This one scores and counts no cell.

    Columns are registered with `values`, `soft_bins`, `bins` and `gaussian`; the first two again,
    as their arrays grow. `score` and `count` return the names of the columns that they did not do,
    which the caller then does in Python. Here that is all of them. The compiled plan does the
    plain cells itself, and its specification is what the kinds give a batch of that one row.
    """

    def __init__(self, classes: tuple[Any, ...], /) -> None:
        self._classes = classes
        self._names: dict[Hashable, None] = {}

    def _register(self, name: Hashable, skip_missing: bool, /, *arrays: Any) -> None:
        self._names[name] = None

    values: Callable[..., None] = _register
    bins: Callable[..., None] = _register
    gaussian: Callable[..., None] = _register

    def soft_bins(self, name: Hashable, /, *grid_and_settings: Any) -> bool:
        """Whether the column is taken. The compiled plan declines fractional counts."""
        self._names[name] = None
        return True

    def pair(self, key: Hashable, /, *sides_counts_and_settings: Any) -> bool:
        """Whether the pair is taken. The compiled plan returns its key where it does not do it."""
        return False

    def has_cells(self, row: dict[Any, Any], /) -> bool:
        """Whether every pair that was taken has a cell for this row, so that `count` does them."""
        return True

    def score(self, row: dict[Any, Any], scores: Buffer, /) -> list[Any]:
        return list(self._names)

    def count(self, row: dict[Any, Any], c: int, /) -> list[Any]:
        return list(self._names)

    def probabilities(self, scores: Buffer, /) -> dict[Any, float]:
        softmax([scores])
        return dict(zip(self._classes, scores.tolist(), strict=True))


def _unpack(strings: Strings) -> list[bytes | None]:
    if not isinstance(strings, tuple):
        return [_utf8(cell) for cell in strings]
    offsets, data, valid, first = strings
    text, bits = bytes(data), None if valid is None else bytes(valid)
    cells = []
    for i, (start, stop) in enumerate(itertools.pairwise(offsets.tolist()), first):
        present = bits is None or bits[i // 8] >> (i % 8) & 1
        cells.append(text[start:stop] if present else None)
    return cells


def _utf8(cell: object) -> bytes | None:
    if isinstance(cell, str):
        return cell.encode(errors="surrogatepass")
    if isinstance(cell, bytes):
        return cell
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return None
    raise TypeError("expected str, bytes or None")


def _rows(values: Buffer, classes: Buffer, weights: Buffer) -> Iterator[tuple[Any, int, float]]:
    amounts = [1.0] * len(classes) if weights is None else weights.tolist()
    return zip(values.tolist(), classes.tolist(), amounts, strict=True)


def _bags(bags: Bags) -> Iterator[list[tuple[int, float]]]:
    starts, ids, amounts = bags
    values = [1.0] * len(ids) if amounts is None else amounts.tolist()
    items = list(zip(ids.tolist(), values, strict=True))
    return (items[start:stop] for start, stop in itertools.pairwise(starts))


def _pack(bags: Iterable[list[tuple[int, float]]]) -> Bags:
    starts, ids, amounts = array("q", [0]), array("i"), array("d")
    for bag in bags:
        ids.extend(id for id, _ in bag)
        amounts.extend(amount for _, amount in bag)
        starts.append(len(ids))
    return starts, ids, amounts


def _sum(items: Iterable[tuple[int, float]]) -> dict[int, float]:
    sums: dict[int, float] = {}
    for id, amount in items:
        sums[id] = sums.get(id, 0.0) + amount
    return sums


def _total(numbers: Iterable[float]) -> float:
    # From Python 3.12 `sum` compensates for rounding, which C does not.
    total = 0.0
    for number in numbers:
        total += number
    return total
