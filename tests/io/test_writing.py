import csv
import io
import json
import subprocess
import sys
from datetime import datetime

import openpyxl
import pyarrow as pa
import pytest

from tallybayes.errors import InputError
from tallybayes.io import read_table, table_writer

BATCH = pa.record_batch(
    {"label": ['a,"b"\nc', "é", "d"], "p": [0.1 + 0.2, 5e-324, None], "ok": [True, False, None]}
)


def written(path, *batches, **options):
    with table_writer(path, **options) as writer:
        for batch in batches:
            writer.write(batch)
    return path


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    "extension",
    ["csv", "tsv", "jsonl", "json", "parquet", "arrow", "csv.gz", "csv.bz2", "jsonl.xz", "tsv.zst"],
)
def test_every_format_reads_back_to_the_last_bit(tmp_path, extension):
    path = written(
        tmp_path / f"out.{extension}", BATCH.slice(0, 0), BATCH.slice(0, 1), BATCH.slice(1)
    )
    assert read_table(path).to_pydict() == BATCH.to_pydict()


def test_csv_is_quoted_only_where_it_must_be(capfdbinary):
    written(None, BATCH)
    expected = 'label,p,ok\n"a,""b""\nc",0.30000000000000004,true\né,5e-324,false\nd,,\n'
    assert capfdbinary.readouterr().out == expected.encode()


def test_no_rows_still_give_a_header_and_an_empty_row_is_not_a_blank_line(tmp_path):
    assert rows_of(written(tmp_path / "a.csv", BATCH.slice(0, 0))) == [["label", "p", "ok"]]
    assert rows_of(written(tmp_path / "b.csv", pa.record_batch({"x": [None, 1]}))) == [
        ["x"],
        [""],
        ["1"],
    ]


def test_formulas_are_neutralised_unless_raw(tmp_path):
    risky = ["=1+1", "+a", "-2+3", "@SUM(A1)", "\t=1", " =1", "=a\nb", "＝1"]
    harmless = ["-1.5", "+2e3", "-1,5", "-", "+", "a=b", "a;=b"]
    batch = pa.record_batch({"=name": pa.array(risky + harmless).dictionary_encode()})
    safe = [cell for (cell,) in rows_of(written(tmp_path / "safe.csv", batch))]
    assert safe == ["'" + cell for cell in ["=name", *risky]] + harmless
    raw = [cell for (cell,) in rows_of(written(tmp_path / "raw.csv", batch, raw=True))]
    assert raw == ["=name", *risky, *harmless]


def test_control_characters_never_reach_a_terminal(monkeypatch):
    class Terminal(io.TextIOWrapper):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdout", Terminal(io.BytesIO()))
    written(None, pa.record_batch({"a\x07": ["\x1b[2J\x9b"]}), raw=True)
    assert sys.stdout.buffer.getvalue() == b"a\\x07\n\\x1b[2J\\x9b\n"


def test_json_has_no_nan(tmp_path):
    path = written(tmp_path / "out.jsonl", pa.record_batch({"x": [float("nan")]}))
    assert json.loads(path.read_text("utf-8")) == {"x": None}


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.csv.gz"])
def test_a_failure_leaves_the_old_file(tmp_path, name):
    def fail_midway():
        with table_writer(tmp_path / name) as writer:
            writer.write(BATCH)
            raise KeyboardInterrupt

    (tmp_path / name).write_text("old", "utf-8")
    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == ["old"]


def test_a_format_that_cannot_be_written_is_not_written_as_csv(tmp_path):
    with pytest.raises(InputError, match="ods is not an output format"):
        written(tmp_path / "out.ods", BATCH)


def test_a_workbook_keeps_text_as_text(tmp_path):
    texts = ["007", "=1+1", "{=A1}", "1e5", "https://example.org", "<r><t>a</t></r>", "é\n&"]
    path = written(tmp_path / "out.xlsx", pa.record_batch({"=name": texts}))
    cells = [cell for (cell,) in openpyxl.load_workbook(path).active]
    assert [cell.value for cell in cells] == ["=name", *texts]
    assert {cell.data_type for cell in cells} == {"s"}


def test_a_workbook_keeps_other_values_in_their_types(tmp_path):
    day = datetime(2024, 1, 31)
    batch = pa.record_batch(
        {"p": [0.25, float("nan")], "id": [7, 10**17 + 1], "ok": [True, None], "on": [day, None]}
    )
    path = written(tmp_path / "out.xlsx", batch.slice(0, 0), batch.slice(0, 1), batch.slice(1))
    assert list(openpyxl.load_workbook(path).active.values) == [
        ("p", "id", "ok", "on"),
        (0.25, 7, True, day),
        (None, "100000000000000001", None, None),
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (pa.nulls(2**20), "1,048,576 rows"),
        (["a" * 40_000], "Row 1 of column 'x' has more than"),
        (["🙂" * 20_000], "Row 1 of column 'x' has more than"),
    ],
    ids=["rows", "text", "emoji"],
)
def test_what_a_workbook_cannot_hold_is_not_cut_short(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        written(tmp_path / "out.xlsx", pa.record_batch({"x": cells}))
    assert not list(tmp_path.iterdir())


def test_a_sheet_may_pass_the_size_that_a_plain_zip_file_holds(tmp_path, monkeypatch):
    monkeypatch.setattr("zipfile.ZIP64_LIMIT", 1000)  # In place of 2 GiB.
    path = written(tmp_path / "out.xlsx", pa.record_batch({"x": range(100)}))
    assert read_table(path)["x"].to_pylist() == list(range(100))


WORKBOOK_WRITER = """
import sys, pyarrow as pa
from tallybayes.data.arrays import strings
from tallybayes.io import table_writer
with table_writer(sys.argv[1]) as writer:
    writer.write(pa.RecordBatch.from_arrays([strings(["private"] * 2000)], ["x"]))
    print("writing", flush=True)
    sys.stdin.read()
"""


def test_a_killed_run_leaves_no_rows_of_a_workbook_past_the_next(tmp_path, monkeypatch):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    command = [sys.executable, "-c", WORKBOOK_WRITER, output := tmp_path / "out.xlsx"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline()
        other.kill()
    written(output, BATCH)
    assert sorted(tmp_path.rglob("*")) == [output, temporary]


WRITER = """
import sys
from tallybayes.atomic import replacing
with replacing(sys.argv[1]) as file:
    print("writing", flush=True)
    sys.stdin.read()
"""


def test_the_partial_file_of_a_killed_run_is_removed_but_not_that_of_a_live_one(tmp_path):
    output = tmp_path / "out [1].csv"
    command = [sys.executable, "-c", WRITER, output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        written(output, BATCH)
        assert len(list(tmp_path.glob(".*.tmp"))) == 1
        other.kill()
    written(output, BATCH)
    assert list(tmp_path.iterdir()) == [output]


def test_an_absent_folder_is_not_created(tmp_path):
    with pytest.raises(InputError, match=r"Cannot write .*out\.csv: No such file"):
        written(tmp_path / "gone" / "out.csv", BATCH)
