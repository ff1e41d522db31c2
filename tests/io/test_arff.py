import math
from datetime import datetime

import pyarrow as pa
import pytest
from scipy.io import arff

from tallybayes.errors import InputError, TallybayesWarning
from tallybayes.io import ReadOptions, open_tables, read_table
from tallybayes.notes import Notes, warn
from tests.support import shared_data

HEADER = """% A comment
@RELATION 'a test'
@attribute 'the size' REAL % in metres
@attribute kind{1, 'b c',
   "d,e"}
@attribute remark string
@attribute seen date "dd/MM/yyyy 'at' HH:mm"
@data
"""


def test_every_uci_table_reads_as_scipy_reads_it():
    paths = sorted(shared_data("uci").glob("*.arff"))
    assert len(paths) >= 22  # As many as `make data` builds.
    for path in paths:
        rows, meta = arff.loadarff(path)
        table = read_table(path)
        assert table.column_names == meta.names()
        for name, kind in zip(meta.names(), meta.types(), strict=True):
            if kind == "numeric":
                expected = [None if math.isnan(value) else value for value in rows[name]]
            else:
                expected = [None if value == b"?" else value.decode() for value in rows[name]]
            assert table[name].to_pylist() == expected, (path.name, name)


def test_dense_and_sparse_rows_with_quotes_dates_and_weights(save):
    path = save(
        HEADER
        + "1.5, 'b c', 'it\\'s {5} 100%', '02/01/2024 at 10:30' % a comment\n"
        + "?,1,007,?,{2.5}\n"
        + '{1 "d,e", 2 word, 3 ?}, {3}\n'
        + "{0 4}\n"
    )
    table = read_table(path)
    assert pa.types.is_dictionary(table["kind"].type)
    assert table.to_pydict() == {
        "the size": [1.5, None, 0, 4],
        "kind": ["b c", "1", "d,e", "1"],
        "remark": ["it's {5} 100%", "007", "word", None],
        "seen": [datetime(2024, 1, 2, 10, 30), None, None, datetime(1970, 1, 1)],
        "weight": [1, 2.5, 3, 1],
    }
    with open_tables(path, ReadOptions(), Notes(warn)) as tables:
        assert (tables.weight_column, len(tables.names)) == ("weight", 4)


def test_a_weight_far_down_is_found(read, small_blocks):
    assert read(HEADER + "1,1,a,?\n" * 50 + "1,1,a,? {2}")["weight"] == [1] * 50 + [2]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,1,a", "3 values for 4 attributes"),
        ("1,z,a,?", "'z' for 'kind', which is not among its declared values"),
        ("big,1,a,?", "'big' for 'the size'"),
        ("1,1,a,today", "'today' for 'seen'"),
        ("{9 1}", "'9 1' where an attribute's index"),
    ],
)
def test_a_bad_row_is_refused_or_skipped(read, row, message):
    content = f"{HEADER}{row}\n2,1,a,?\n"
    with pytest.raises(InputError, match=f"line 9 has {message}"):
        read(content)
    with pytest.warns(TallybayesWarning, match="1 bad row"):
        assert read(content, skip_bad_rows=True)["the size"] == [2]


def test_a_bad_header_is_refused(read):
    with pytest.raises(InputError, match="line 2 declares the type 'relational'"):
        read("@relation r\n@attribute bag relational\n@data\n")
    with pytest.raises(InputError, match="no @data line"):
        read("@relation r\n@attribute x real\n")


def test_spaces_separate_values_as_commas_do(read):
    header = "@relation r\n@attribute a real\n@attribute b real\n@attribute c {p q}\n@data\n"
    assert read(header + "1 2,p\n3,4 q\n{0 5 2 q}\n") == {
        "a": [1, 3, 5],
        "b": [2, 4, 0],
        "c": ["p", "q", "q"],
    }
