"""The mail filter's compiled loops equal their twin, and survive a damaged store's bytes."""

import contextlib
import os
import random
from array import array

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tallybayes.kernel import KERNEL, loops, twin
from tests.support import unavailable

both_kernels = pytest.mark.parametrize("kernel", [loops, twin], ids=["compiled", "twin"])


@pytest.fixture(autouse=True, scope="module")
def _compiled():
    if KERNEL != "compiled":
        unavailable("needs the compiled kernel")
    assert loops.__file__.startswith(os.environ.get("SANITIZED_KERNEL", ""))


class Evidence(dict):
    def __missing__(self, counts):
        return counts / 7, 1 / (counts + 1), counts % 3


def index_of(kernel, table):
    return memoryview(kernel.index_table(table)).cast("q")


def exactly(data):
    """Copy bytes to where nothing follows them, so that the sanitizer sees any read beyond."""
    return array("B", list(data))


# Few distinct bytes, so that ids repeat and share buckets.
one_id = st.lists(st.sampled_from([0, 1, 255]), min_size=5, max_size=5).map(bytes)
ids = st.lists(one_id, max_size=150).map(b"".join)


@given(ids, ids)
def test_counting_and_summing(spam, ham):
    results = []
    for kernel in loops, twin:
        spam_only = kernel.count_ids(b"", [spam], 1, 0)
        table = kernel.count_ids(spam_only, [ham], 0, 300)
        assert kernel.count_ids(table, [ham], 0, -300) == spam_only
        bags, index = [spam, b"", ham + b"\1\1\1\1\2"], index_of(kernel, table)
        held = exactly(table) if kernel is loops else table
        results.append((table, index, kernel.sum_evidence(held, index, bags, Evidence())))
    assert results[0] == results[1]


@given(ids, st.integers(0, 2**16 - 2))
def test_counting_the_buckets_in_two_parts_equals_counting_all(ids, last):
    for kernel in loops, twin:
        low = kernel.count_ids(b"", [ids], 1, 0, 0, last)
        assert kernel.count_ids(low, [ids], 1, 0, last + 1) == twin.count_ids(b"", [ids], 1, 0)


def texts_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.binary(max_size=1), max_size=30).map(b"".join)


headers = texts_of(b"\n", b" ", b"\t", b":", b"To", b"drop", b"n" * 199, b"\r", b"\x0b", b"\x7f")


@given(headers)
@example(b"n" * 200 + b" :a\n\tb \n" + b"n" * 201 + b":c\n\ndrop:d\n:\nTo: \n")
def test_splitting_and_joining_fields(header):
    def rename(name):
        return None if name == b"drop" else name.lower()

    fields = twin.split_fields(header, rename)
    assert loops.split_fields(header, rename) == fields
    assert loops.join_fields(fields) == twin.join_fields(fields)


@given(texts_of(b"<", b">", b"/", b"!", b"?", b"P", b"b", b"1", b"<p", b"x" * 20, b" "))
@example(b"a<P x>b</p><<i>c<1><!d></><" + b"x" * 22 + b"><p")
def test_stripping_tags(html):
    breaks = frozenset([b"p"])
    assert loops.strip_tags(html, breaks) == twin.strip_tags(html, breaks)


@given(st.lists(st.integers(-(2**63), 2**63 - 1)))
def test_distinct_ids(hashes):
    repeated = array("q", hashes * 2).tobytes()
    assert loops.distinct_ids(repeated) == twin.distinct_ids(repeated)


@pytest.mark.parametrize("n", [2**13, 2**13 + 1])
def test_few_ids_and_many_are_sorted_alike(n):
    hashes = random.Random(0).randbytes(8 * n)
    assert loops.distinct_ids(hashes) == twin.distinct_ids(hashes)


texts = st.lists(st.text().map(str.encode) | st.binary(), max_size=3)


@given(st.lists(st.tuples(texts, st.integers(1, 3), st.binary(max_size=20)), max_size=3))
def test_hashing_tokens(passages):
    assert loops.hash_tokens(passages) == twin.hash_tokens(passages)


def test_more_pairs_of_counts_than_the_kernel_remembers():
    draw = random.Random(0)
    held = sorted({draw.randbytes(5) for _ in range(20_000)})
    table = b"".join(id + draw.randbytes(6) for id in held)
    asked = b"".join(draw.choices(held, k=30_000))
    arguments = table, index_of(loops, table), [asked, draw.randbytes(5000)], Evidence()
    assert loops.sum_evidence(*arguments) == twin.sum_evidence(*arguments)


@both_kernels
def test_the_layout_that_stores_hold(kernel):
    hashes = array("q", [-1, 0x0102030405060708, -1]).tobytes()
    assert kernel.distinct_ids(hashes) == b"\1\2\3\4\5" + b"\xff" * 5
    table = kernel.count_ids(b"", [b"bbbbbaaaaabbbbb"], 1, 256)
    assert table == b"aaaaa\0\0\1\0\1\0" + b"bbbbb\0\0\2\0\2\0"
    evidence = {1 << 24 | 256: (1.0, 10.0, 0.0), 2 << 24 | 512: (2.0, 20.0, 1.0)}
    bags = [b"aaaaabbbbbccccc", b"aaaab"]
    sums = kernel.sum_evidence(table, index_of(kernel, table), bags, evidence)
    assert sums == [(3, 30, 1), (0, 0, 0)]


@both_kernels
def test_bad_tables_are_refused(kernel):
    entry = b"aaaaa\xff\xff\xff\0\0\0"
    for steps in (1, 0), (0, -1):
        with pytest.raises(IndexError):
            kernel.count_ids(entry, [b"aaaaa"], *steps)
    for table in entry[:-1], entry * 2:
        with pytest.raises(ValueError, match=r"cut short|out of order|wrong"):
            kernel.index_table(table)
    with pytest.raises(KeyError):
        kernel.sum_evidence(entry, index_of(kernel, entry), [b"aaaaa"], {})


def test_indices_that_do_not_fit_are_refused():
    entry = b"aaaaa\0\0\1\0\0\0"
    with pytest.raises(ValueError, match="wrong"):
        loops.distinct_ids(b"7 bytes")
    for passages in None, [None], [(b"text", 1, b"")], [([b"text"], 1)]:
        with pytest.raises((SystemError, TypeError, ValueError)):
            loops.hash_tokens(passages)
    with pytest.raises(IndexError):
        loops.sum_evidence(b"", index_of(loops, entry), [b"aaaaa"], Evidence())
    for index, bag in (array("q", [0, 1]), b"aaaaa"), (index_of(loops, entry), b"aaaa"):
        with pytest.raises(ValueError, match="wrong"):
            loops.sum_evidence(entry, index, [bag], Evidence())
    for terms in (1.0, 2.0), [1.0, 2.0, 3.0], ("a", "b", "c"):
        with pytest.raises((IndexError, SystemError, TypeError)):
            loops.sum_evidence(entry, index_of(loops, entry), [b"aaaaa"], {1 << 24: terms})


entries = st.lists(st.binary(min_size=11, max_size=11), max_size=8).map(b"".join)


@given(entries | st.binary(), ids | st.binary(), st.integers(-(2**31), 2**31 - 1))
def test_any_bytes_get_the_same_answer_or_the_same_refusal(table, ids, step):
    outcomes = []
    for kernel, copy in (loops, exactly), (twin, bytes):
        outcomes.append(None)
        with contextlib.suppress(ValueError, IndexError):
            outcomes[-1] = kernel.count_ids(copy(table), [ids, b""], step, 0)
    assert outcomes[0] == outcomes[1]
