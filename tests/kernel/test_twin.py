"""The compiled kernel gives what its Python twin gives, and refuses arrays that do not fit."""

import os

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tallybayes.kernel import KERNEL, loops, twin
from tests.support import unavailable


@pytest.fixture(autouse=True, scope="module")
def _compiled():
    if KERNEL != "compiled":
        unavailable("needs the compiled kernel")
    assert loops.__file__.startswith(os.environ.get("SANITIZED_KERNEL", ""))


AWKWARD = (
    "aZ09 \n\0-é\u0301\u200bßİıΐάǅﬁＡ①½Σς免费ก่किि한\u1100\u1161\u11a8ｶﾞ\ud800\udfff😀\ufe0f\u00a8"
)
characters = st.one_of(st.sampled_from(AWKWARD), st.characters(exclude_categories=()))
unicode = st.lists(characters, max_size=40).map("".join)
utf8 = unicode.map(lambda text: text.encode(errors="surrogatepass"))
broken = st.lists(utf8 | st.binary(max_size=4), max_size=4).map(b"".join)
prose = st.lists(st.text("abcXYZ019", max_size=30), max_size=40).map(" ".join)
cells = st.lists(st.one_of(unicode, broken, prose, st.none()), max_size=6)
seeds = st.integers(0, 2**32)


def as_arrow(strings, dtype, skipped=3):
    """The same strings as Arrow's buffers, partway into a longer array."""
    keys = [b"x"] * skipped + twin._unpack(strings)
    offsets = np.cumsum([0, *(len(key or b"") for key in keys)], dtype=dtype)
    valid = np.packbits([key is not None for key in keys], bitorder="little")
    # An array ends exactly where its bytes do, so the sanitizer sees any read beyond them.
    data = np.frombuffer(b"".join(filter(None, keys)), np.uint8).copy()
    return offsets[skipped:], data, valid, skipped


def as_lists(buffers):
    types = (np.int64, np.int32, np.float64)
    return [np.frombuffer(b, dtype).tolist() for b, dtype in zip(buffers, types, strict=False)]


def assert_alike(name, *arguments, rtol=0):
    """Call both kernels on copies, and compare their results and what they wrote."""
    outcomes = []
    for kernel in (loops, twin):
        own = [a.copy() if getattr(a, "base", 0) is None else a for a in arguments]
        result = getattr(kernel, name)(*own)
        is_bags = isinstance(result, tuple) and len(result) == 3
        outcomes.append((as_lists(result) if is_bags else result, own))
    (result, written), (expected, twin_written) = outcomes
    assert result == expected
    for ours, theirs in zip(written, twin_written, strict=True):
        if isinstance(ours, np.ndarray):
            np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=rtol)


def encoded(kernel, learnt, asked, lists, options):
    vocabulary = kernel.Vocabulary()
    first = kernel.encode(vocabulary, learnt, lists, True, *options)
    second = kernel.encode(vocabulary, asked, None, False, *options)
    return as_lists(first), as_lists(second), vocabulary.packed()


options = st.tuples(st.integers(1, 3), st.booleans(), st.booleans(), st.sampled_from([b"", b"to:"]))


@settings(max_examples=300)
@given(cells, cells, options, st.sampled_from([None, np.int32, np.int64]))
@example(["a" * 63 + " b" + "c" * 64, "x" * 64], ["B"], (2, True, False, b""), np.int32)
def test_words(learnt, others, options, dtype):
    asked = others + learnt
    if dtype:
        learnt, asked = as_arrow(learnt, dtype), as_arrow(asked, dtype)
    assert encoded(loops, learnt, asked, None, options) == encoded(
        twin, learnt, asked, None, options
    )


def test_every_character_alone_and_beside_others():
    characters = [chr(code) for code in (*range(0x3400), *range(0xF900, 0x20100, 3))]
    texts = [f"{c} a{c}b {c}\u0301 免{c}{c}" for c in characters]
    assert encoded(loops, texts, [], None, ()) == encoded(twin, texts, [], None, ())


@given(cells, st.data(), options)
def test_words_already_split(words, data, options):
    bounds = np.array(sorted(data.draw(st.lists(st.integers(0, len(words)), min_size=1))))
    assert encoded(loops, words, [], bounds, options) == encoded(twin, words, [], bounds, options)


def encoded_by(kernel, learnt, asked, lists, options):
    vocabulary = kernel.Vocabulary()
    first = kernel.encode_families(vocabulary, learnt, lists, True, *options, True)
    second = kernel.encode_families(vocabulary, asked, None, False, *options, False)
    return [bytes(buffer) for buffer in (*first, *second)], vocabulary.packed()


family_options = st.tuples(st.sampled_from([b"w", b"wbo1235", b"9b"]), st.booleans(), st.booleans())


@settings(max_examples=150)
@given(cells, cells, family_options, st.sampled_from([None, np.int32]))
@example(["ab, 12" * 400], [], (b"wb3", True, True), np.int32)
def test_families(learnt, others, options, dtype):
    asked = others + learnt
    if dtype:
        learnt, asked = as_arrow(learnt, dtype), as_arrow(asked, dtype)
    assert encoded_by(loops, learnt, asked, None, options) == encoded_by(
        twin, learnt, asked, None, options
    )


@pytest.mark.parametrize("offset", range(18))
def test_bigrams_of_overlapping_words_fit_their_buffer(offset):
    # Each two neighbouring ideographs are a word, so a bigram takes 18 bytes but spans only 12 of
    # the text. The offset moves the last bigram that fits across the end of the buffer.
    texts = ["a " + "b" * (offset + 1) + " " + "\U00020000" * 1100]
    options = b"bo", False, False
    assert encoded_by(loops, texts, [], None, options) == encoded_by(twin, texts, [], None, options)


def test_families_of_every_character():
    characters = [chr(code) for code in (*range(0x3100), *range(0xF900, 0x20100, 31))]
    texts, options = [f"a{c} {c}\u0301 免{c}{c}" for c in characters], (b"w", True, False)
    assert encoded_by(loops, texts, [], None, options) == encoded_by(twin, texts, [], None, options)


@given(cells, st.data(), family_options)
def test_families_of_words_already_split(words, data, options):
    bounds = np.array(sorted(data.draw(st.lists(st.integers(0, len(words)), min_size=1))))
    assert encoded_by(loops, words, [], bounds, options) == encoded_by(
        twin, words, [], bounds, options
    )


def numbered(kernel, learnt, asked, n):
    vocabulary, ids = kernel.Vocabulary(), np.zeros((2, n), np.int32)
    vocabulary.ids(learnt, ids[0], True)
    vocabulary.ids(asked, ids[1], False)
    initials = vocabulary.initials(np.arange(len(vocabulary), dtype=np.int32))
    return ids.tolist(), vocabulary.packed(), initials


@given(seeds, st.integers(0, 3000), st.integers(1, 40), st.sampled_from([None, np.int32, np.int64]))
def test_vocabulary(seed, n, longest, dtype):
    rng = np.random.default_rng(seed)
    # Keys of two bytes only, one of them NUL, so that many differ just in length or in one byte.
    sizes = rng.integers(-1, longest, 2 * n)
    keys = [None if size < 0 else bytes((rng.random(size) < 0.1).tolist()) for size in sizes]
    learnt, asked = (as_arrow(k, dtype) if dtype else k for k in (keys[:n], keys[n:]))
    assert numbered(loops, learnt, asked, n) == numbered(twin, learnt, asked, n)


@given(cells.filter(len), seeds, st.sampled_from([5, 5000]), st.sampled_from([1, -2]))
@settings(max_examples=20)
def test_an_object_array_whose_cells_recur(cells, seed, n, step):
    cells = np.array([*cells, np.nan, *map(str, range(n))], object)
    objects = np.random.default_rng(seed).choice(cells, 2 * n)[::step]
    expected = numbered(twin, objects.tolist(), objects[::-1].tolist(), len(objects))
    assert numbered(loops, objects, objects[::-1], len(objects)) == expected


@given(cells)
def test_hashes(strings):
    hashes = np.zeros((2, len(strings)), np.int64)
    loops.hash_strings(strings, hashes[0])
    twin.hash_strings(strings, hashes[1])
    assert hashes[0].tolist() == hashes[1].tolist()


class Rows:
    """Random arguments for the numeric loops."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.n, self.n_classes = int(rng.integers(0, 700)), int(rng.integers(1, 12))
        self.classes = self.ids(0, self.n_classes)
        self.weights = rng.random(self.n) + 0.1 if rng.random() < 0.5 else None
        self.scores = rng.normal(size=(self.n, self.n_classes))

    def ids(self, low, high, n=None):
        return self.rng.integers(low, high, self.n if n is None else n).astype(np.int32)

    def values(self, *odd):
        values = self.rng.normal(size=3 * self.n).round(self.rng.integers(1, 4))
        unusual = self.rng.random(len(values)) < 0.2
        values[unusual] = self.rng.choice([np.nan, -0.0, 5e-324, *odd], unusual.sum())
        return values[::3] if self.rng.random() < 0.5 else values[: self.n]

    def bags(self, n_words, most=8):
        starts = np.append(0, np.cumsum(self.rng.integers(0, most, self.n)))
        amounts = self.rng.integers(0, 4, starts[-1]) / 2 if self.rng.random() < 0.5 else None
        return starts, self.ids(0, n_words, starts[-1]), amounts

    def table(self, n_words):
        made = twin.count_words(self.bags(n_words), self.classes, None, n_words, self.n_classes)
        return tuple(np.array(part) for part in made)


rows = seeds.map(Rows)


@given(rows)
def test_counting_tables(r):
    labels = r.classes, r.weights
    assert_alike("count_values", np.zeros((9, r.n_classes)), r.ids(-2, 9), *labels)
    assert_alike("count_moments", np.zeros((r.n_classes, 4)), r.values(), *labels, rtol=1e-12)
    room, shift = r.rng.choice([1, 40, 1024]), int(r.rng.choice([0, 48, 63]))
    grid = np.zeros((room, r.n_classes)), np.zeros(room, np.int64), 1, shift
    assert_alike("count_cells", *grid, r.values(np.inf, -np.inf), *labels)


@given(rows, st.sampled_from(["raw", "binary", "log"]))
def test_counting_words(r, mode):
    assert_alike("weigh_words", r.bags(12), 12, mode)
    assert_alike("count_words", r.bags(30), r.classes, r.weights, 30, r.n_classes)
    signs = r.rng.choice([-1.0, 0.0, 1.0], r.n)
    assert_alike("count_words", r.bags(5), r.classes, signs, 5, r.n_classes)
    assert_alike("count_texts", np.ones(30), r.bags(30), r.weights)
    indices = r.rng.permutation(50)[:20].astype(np.int32)
    assert_alike("add_sparse", r.table(30), r.table(20), indices, 50)
    assert_alike("find_entries", r.table(300), r.ids(-2, 300), r.classes, np.zeros(r.n, np.int64))


@given(rows)
def test_scoring_tables(r):
    assert_alike("renumber", r.ids(-2, 7), r.ids(-2, 50, 9), r.ids(0, 1))
    assert_alike("add_rows", r.scores, r.ids(-2, 7), r.rng.normal(size=(9, r.n_classes)))
    edges = np.unique(r.rng.normal(size=r.rng.choice([0, 1, 2, 9, 255, 1023])).round(2))
    assert_alike("find_bins", r.values(np.inf, -np.inf), edges, r.ids(0, 1))
    curves = r.rng.normal(size=(3, r.n_classes))
    assert_alike("add_gaussian", r.scores, r.values(np.inf), curves, -2.0, 2.0, rtol=1e-13)


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=20), st.lists(st.floats()))
def test_bins_with_edges_however_uneven(edges, others):
    edges = np.unique(edges)
    with np.errstate(all="ignore"):
        near = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
    values = np.resize(np.append(near, others), 600)
    assert_alike("find_bins", values, edges, np.zeros(600, np.int32))


@settings(max_examples=20)
@given(rows)
def test_scoring_words(r):
    dense, dense_rows = r.rng.normal(size=(5, r.n_classes)), r.ids(-1, 5, 30)
    sparse, r.n = r.table(30), min(r.n, 8)
    bags = r.bags(30, most=600)
    assert_alike("add_words", r.scores[: r.n].copy(), bags, sparse, dense_rows, dense, rtol=1e-11)


def ints(*values):
    return np.array(values, np.int32)


BAG = np.array([0, 1]), ints(3), None
ONE_SCORE = np.zeros((1, 1))


def words_in_class(c, n_words):
    """The tables of `add_words`, with no dense rows and a term for each word in class c."""
    sparse = np.arange(n_words + 1), np.full(n_words, c, np.int32), np.ones(n_words)
    return sparse, np.full(n_words, -1, np.int32), np.zeros((0, 1))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("count_values", (np.zeros((2, 2)), ints(2), ints(0), None)),
        ("count_values", (np.zeros((2, 2)), ints(0), ints(2), None)),
        ("count_values", (np.zeros((2, 2)), ints(0), ints(0), np.ones(2))),
        ("count_values", (np.zeros((2, 2), "f4"), ints(0), ints(0), None)),
        ("count_moments", (np.zeros((2, 3)), np.ones(1), ints(0), None)),
        ("count_cells", (np.zeros((2, 1)), np.zeros(2, "i8"), 3, 0, np.ones(1), ints(0), None)),
        ("add_rows", (np.zeros((1, 2)), ints(-3), np.zeros((2, 2)))),
        ("renumber", (ints(2), ints(0, 1), ints(0))),
        ("find_bins", (np.ones(2), np.ones(1), ints(0))),
        ("add_words", (ONE_SCORE, BAG, *words_in_class(1, n_words=4))),
        ("add_words", (ONE_SCORE, BAG, *words_in_class(1, n_words=400))),
        ("find_entries", (BAG, ints(1), ints(0), np.zeros(1, "i8"))),
        ("find_entries", ((np.array([0, 2]), ints(0), None), ints(0), ints(0), np.zeros(1, "i8"))),
        ("weigh_words", (BAG, 3, "raw")),
        ("count_texts", (np.zeros(3), BAG, None)),
        ("count_words", ((np.array([0, 2]), ints(0), None), ints(0), None, 1, 1)),
        ("hash_strings", ((ints(0, 5), b"abc", None, 0), np.zeros(1, "i8"))),
        ("hash_strings", ((ints(2, 1), b"abc", None, 0), np.zeros(1, "i8"))),
    ],
)
def test_an_index_beyond_its_array_is_refused(name, arguments):
    with pytest.raises(ValueError, match="wrong type, shape or contents"):
        getattr(loops, name)(*arguments)


@pytest.mark.parametrize("n_values", [3, 900, 6000])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_long_arrow_columns_are_numbered_alike(n_values, dtype):
    # The larger tables grow, and so move, part way through a group of keys.
    rng = np.random.default_rng(n_values)
    strings = ["k" * (i % 14) + str(i) for i in rng.integers(0, n_values, 10_000)] + [""]
    offsets, data, valid, first_bit = as_arrow(strings, dtype)
    valid &= rng.integers(0, 256, len(valid), np.uint8) | 0x77  # Missing strings keep their bytes.
    outcomes = []
    for kernel in (loops, twin):
        vocabulary, ids = kernel.Vocabulary(), np.empty((3, len(strings)), np.int32)
        vocabulary.ids(strings[:2], ids[0, :2], True)
        for out, add in zip(ids, (False, True, False), strict=True):
            vocabulary.ids((offsets, data, valid, first_bit), out, add)
        outcomes.append(ids.tolist())
    assert outcomes[0] == outcomes[1]
