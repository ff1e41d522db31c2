"""Generated files: what is written reads back, and what is mangled is read or refused."""

import contextlib
import csv
import io
import json
import os
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallybayes.data.vocabulary import Vocabulary, number
from tallybayes.errors import InputError
from tallybayes.io import Expect, ReadOptions, limits, open_tables, read_table
from tallybayes.io.formats.splitter import Splitter, regular_rows_end
from tallybayes.notes import Notes, warn

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.errors.TallybayesWarning")
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "250"))

cells = st.text(st.sampled_from("ab é\",;|\t\n'\\{}%0"), max_size=6)
tables = st.lists(st.tuples(cells, cells), max_size=40)


@pytest.fixture(autouse=True)
def notes_must_be_expected():
    """Mangled files may give any note."""


def raw_rows(path, **options):
    with open_tables(path, ReadOptions(**options), Notes(warn)) as stream:
        batches = stream.batches({}, keep=stream.names)
        return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]


@given(
    tables,
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_what_the_csv_module_writes_reads_back(
    save, small_blocks, rows, between, quoting, encoding
):
    text = io.StringIO()
    csv.writer(text, delimiter=between, quoting=quoting).writerows([("x", "y"), *rows])
    path = save(text.getvalue().encode(encoding))
    assert raw_rows(path, delimiter=between, skip_lines=0) == rows


@given(st.text(st.sampled_from('a ",\n'), max_size=30))
def test_regular_text_splits_as_the_csv_module_splits_it(text):
    whole = text[: regular_rows_end(text.encode(), ",") or 0]
    expected = list(csv.reader(io.StringIO(whole), strict=True))
    assert [row.cells for row in Splitter(whole, ",")] == expected


@given(tables.filter(bool), st.sampled_from([None, 1]))
def test_what_the_json_module_writes_reads_back(save, small_blocks, rows, indent):
    records = [{"x": x, "y": y} for x, y in rows]
    assert raw_rows(save(json.dumps(records, indent=indent, ensure_ascii=False))) == rows


@given(tables, st.booleans())
def test_quoted_arff_values_read_back(save, small_blocks, rows, sparse):
    shape = "{{0 {},1 {}}}\n" if sparse else "{},{}\n"
    header = "@relation r\n@attribute x string\n@attribute y string\n@data\n"
    assert raw_rows(save(header + "".join(shape.format(*map(repr, row)) for row in rows))) == rows


SEEDS = {
    "csv": 'Title\n\nname,n,day,ok\n"a, b",1.5,13/01/2024,true\nc,"1,200",2 Feb 24 3:04 PM,NA\n'
    + "d,7,01/02/2024,false\n" * 4,
    "tsv": "x;y\n1.234,5;12 %\n(3);1 days 02:00:00\n",
    "txt": 'text\nhi, you\n\n"two\nlines"\n1\n',
    "jsonl": '{"a": 1.5, "b": {"c": ["x"]}, "d": "2024-01-31"}\n{"a": null, "d": "\\u00e9"}\n' * 2,
    "json": '[{"a": 1, "b": true},\n {"a": "2", "b": [1, {"c": 2}]}]',
    "arff": "@relation r\n@attribute a real\n@attribute 'b b' {x,'y z'}\n"
    "@attribute c date 'yyyy-MM-dd'\n@data\n1,x,2024-01-31,{2}\n{0 2,1 'y z'}\n?,?,?\n",
}
PIECES = [
    *(bytes([byte]) for byte in b"\"',;\t|\n\r{}[]%\\:.-+0919eE ?\0\xff\xe9"),
    *(
        text.encode()
        for text in ("\ufeff", "١", "²", "\u00a0", "\\ud800", "9" * 30, "Total", "\n\n")
    ),
]


def mangled(rng, content):
    data = bytearray(content.encode())
    for _ in range(rng.randint(1, 5)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 0, 1, 3, 20])] = rng.choice(
            [*PIECES, b"", data[at // 2 : at]]
        )
    return bytes(data)


@pytest.mark.parametrize("extension", SEEDS)
def test_a_mangled_file_is_read_or_refused_and_never_crashes(save, extension):
    rng, read = random.Random(extension), 0
    for _ in range(ROUNDS):
        path = save(mangled(rng, SEEDS[extension]), f"rows.{extension}")
        kinds = ["auto", "auto", "number", "date", "duration", "quantity", "category", "text"]
        known = Vocabulary()
        number(known, rng.choice([[], ["1", "2"], ["2024-01-31"], ["a"]]), add=True)
        try:
            with open_tables(
                path, ReadOptions(skip_bad_rows=rng.random() < 0.7), Notes(warn)
            ) as stream:
                expect = {name: Expect(rng.choice(kinds), known) for name in stream.names}
                for batch in stream.batches(expect):
                    stream.align(batch).validate(full=True)
            read += 1
        except InputError:
            continue
    assert read > ROUNDS / 20  # Or else the mangling is too rough to reach the rows.


@pytest.mark.parametrize("extension", ["csv", "txt", "jsonl"])
def test_the_size_of_blocks_changes_nothing(save, monkeypatch, extension):
    def outcome(path, block):
        monkeypatch.setattr(limits, "BLOCK_BYTES", block)
        monkeypatch.setattr("tallybayes.io.formats.delimited._HEAD_BYTES", 200)
        with contextlib.suppress(InputError):
            options = {"encoding": "latin-1", "date_order": "dmy", "decimal": "."}
            return read_table(path, skip_bad_rows=True, **options).to_pydict()

    rng = random.Random(extension)
    for _ in range(ROUNDS // 5):
        body = SEEDS[extension].split("\n", 3 if extension == "csv" else 1)[-1]
        content = (SEEDS[extension] + body * 8).encode() + mangled(rng, body * 3)
        path = save(content, f"rows.{extension}")
        assert outcome(path, rng.randint(100, 300)) == outcome(path, 2**20), content
