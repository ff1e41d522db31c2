import gzip
import itertools
import json
import zipfile
from datetime import date, datetime
from decimal import Decimal

import duckdb
import odf.table
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
import xlwt

from tallybayes.errors import InputError, TallybayesWarning
from tallybayes.io import Expect, ReadOptions, open_tables, read_table
from tallybayes.notes import Notes, warn

RECORDS = [{"x": 1.5, "y": "a", "z": True}, {"x": None, "y": "007", "z": False}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
        LINES.replace('"x": null, ', "").replace('"y": "007"', '"Y": "007"'),
        LINES.replace("1.5", '"1.5"').replace("null", "NaN"),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        "".join(json.dumps(record, indent=2) for record in RECORDS),
    ],
)
def test_json_in_its_usual_forms(save, small_blocks, content):
    assert read_table(save(content, "no extension")).to_pylist() == RECORDS


def test_json_records_inside_an_object(save):
    with pytest.warns(TallybayesWarning, match="list under 'data'"):
        assert read_table(save(json.dumps({"n": 2, "data": RECORDS}))).to_pylist() == RECORDS


@pytest.mark.parametrize(
    "whole",
    [
        {"x": ["a", "b"], "y": [1, None]},
        {"x": {"7": "a", "3": "b"}, "y": {"3": None, "7": 1}},
        {"columns": ["x", "y"], "index": [0, 1], "data": [["a", 1], ["b", None]]},
    ],
)
def test_json_by_columns(read, whole):
    with pytest.warns(TallybayesWarning, match="the one object"):
        assert read(json.dumps(whole)) == {"x": ["a", "b"], "y": [1, None]}


def test_a_single_line_of_json_lines_is_a_single_row(read):
    found = read('{"a": ["x", "y"], "b": ["p", "q"]}', "rows.jsonl")
    assert found == {"a": [["x", "y"]], "b": [["p", "q"]]}


def test_the_nan_that_python_writes_is_missing_in_a_column_of_any_type(read):
    records = [{"s": "a", "words": ["b"]}, {"s": float("nan"), "words": float("nan")}]
    found = read("\n".join(map(json.dumps, records)))
    assert found == {"s": ["a", None], "words": [["b"], None]}


def test_a_column_with_an_empty_name_is_kept(read):
    assert read('{"": 1, "x": 2}\n{"": 3, "x": 4}', jobs=0) == {"": [1, 3], "x": [2, 4]}


def test_nested_json(read):
    found = read('{"a": {"b": 1}, "words": ["x", "y z"]}\n{"a": {"b": 2}}')
    assert found == {"a.b": [1, 2], "words": [["x", "y z"], None]}


def test_json_numbers_do_not_depend_on_the_decimal_mark(read):
    assert read('{"x": 1.234}\n{"x": "1.234"}', decimal=",") == {"x": [1.234, 1234]}


@pytest.mark.parametrize("bad", ['{"x": ', "5", '{"x": "a'])
def test_a_bad_json_line_is_refused_or_skipped(read, bad):
    content = f'{{"x": 1}}\n{bad}\n{{"x": 3}}\n{{"x": 4}}\n'
    with pytest.raises(InputError, match="line 2 is not"):
        read(content)
    with pytest.warns(TallybayesWarning, match="1 bad row"):
        assert read(content, skip_bad_rows=True) == {"x": [1, 3, 4]}


def test_a_json_array_cut_short_is_refused(read):
    with pytest.raises(InputError, match="array is not closed"):
        read(json.dumps(RECORDS)[:-1])


def test_a_json_key_that_first_appears_far_down_is_reported(read, small_blocks):
    with pytest.warns(TallybayesWarning, match="first appear far down .*'late'"):
        assert read('{"x": 1}\n' * 30 + '{"x": 1, "late": 2}') == {"x": [1] * 31}


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "null"],
        ["1", "2.5", "1e3"],
        ["1", "1" * 22],
        ["1", '"NA"', '"2"'],
        ['"a"', "1.50", "true"],
        ["true", "null", '"false"'],
        ['"2024-01-31"', "null"],
        ["null", '["a"]', "[]"],
        ['{"a": 1}', '{"a": 2.5, "b": "c"}'],
    ],
    ids=",".join,
)
def test_json_lines_read_as_an_array_of_the_same_records(save, monkeypatch, cells):
    monkeypatch.setattr("tallybayes.io.limits.BLOCK_BYTES", 1000)
    records = [f'{{"x": {cell}, "y": "k"}}' for cell in cells for _ in range(250)]
    lines, array = save("\n".join(records), "a.jsonl"), save(f"[{','.join(records)}]", "a.json")
    assert read_table(lines) == read_table(array)


def test_regular_json_lines_are_read_by_arrow(read, monkeypatch):
    monkeypatch.delattr("tallybayes.io.formats.json_records.JsonRecords._scanned_chunk")
    assert read(LINES * 300, "rows.jsonl")["x"] == [1.5, None] * 300


def test_json_numbers_are_kept_as_written_and_strays_keep_their_line(save):
    path = save('{"x": 1.50, "n": 7, "s": "1"}\n\n{"x": 2, "n": 8, "s": "oops"}\n', "a.jsonl")
    with open_tables(path, ReadOptions(), Notes(warn)) as tables:
        assert next(tables.batches({}, keep=["x"]))["x"].to_pylist() == ["1.50", "2"]
        assert next(tables.batches({}, keep=["n"]))["n"].to_pylist() == ["7", "8"]
        with pytest.warns(TallybayesWarning, match="'oops' in .*line 3"):
            list(tables.batches({"s": Expect("number")}))


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        with zipfile.ZipFile(tmp_path / "book.xlsx") as archive:
            assert "xl/workbook.xml" in archive.namelist()
        return tmp_path / "book.xlsx"

    return workbook


def test_a_sheet_reads_as_its_csv_would(workbook):
    rows = [
        [],
        [None, "Sales"],
        [None, "n", "code", "day", "paid", 2024],
        [None, 1, "007", date(2024, 1, 2), True, 0.1],
        [None, " 2 ", 7, "2024-01-03", "FALSE", "#N/A"],
    ]
    with pytest.warns(TallybayesWarning, match="Took row 3 .* as the header"):
        assert read_table(workbook(Data=rows)).to_pydict() == {
            "n": [1, 2],
            "code": ["007", "7"],
            "day": [datetime(2024, 1, 2), datetime(2024, 1, 3)],
            "paid": [True, False],
            "2024": [0.1, None],
        }


def test_numbers_in_a_sheet_do_not_depend_on_the_mark_of_its_text(workbook):
    path = workbook(Data=[["x", "y"], [1.234, "1.234"], ["0,5", "2,5"]])
    assert read_table(path).to_pydict() == {"x": [1.234, 0.5], "y": [1234, 2.5]}


def test_a_cell_merged_down_a_column_is_in_every_row_that_it_covers(workbook):
    rows = [[], *([None, x, y] for x, y in zip("xa  b ", "y12345", strict=True))]
    book = openpyxl.load_workbook(path := workbook(A=rows))
    book.active.merge_cells("B3:B5")
    book.save(path)
    assert read_table(path)["x"].to_pylist() == ["a", "a", "a", "b", None]


def test_choosing_a_sheet(workbook):
    path = workbook(Notes=[["Read me"]], A=[["x", "y"], [1, 2]], B=[["x", "y"], [3, 4]])
    with pytest.warns(TallybayesWarning, match="Read sheet 'A' .* also has 'Notes', 'B'"):
        assert read_table(path)["x"].to_pylist() == [1]
    for sheet in ("b", "3", 3):
        assert read_table(path, sheet=sheet)["x"].to_pylist() == [3]
    with pytest.raises(InputError, match=r"no sheet 'C'\. Its sheets are 'Notes', 'A', 'B'"):
        read_table(path, sheet="C")


def test_formulas_without_results_are_reported(workbook):
    with pytest.warns(TallybayesWarning, match="never calculated"):
        assert read_table(workbook(A=[["x", "y"], [1, "=A2*2"]]))["y"].to_pylist() == [None]


def test_a_damaged_workbook_is_refused(workbook, read):
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read(workbook(A=[["x"], [1]]).read_bytes()[:-100])


def test_an_old_excel_workbook(tmp_path):
    rows, path = [["code", "n"], ["007", 1.5], ["a", 2]], tmp_path / "book.xls"
    book = xlwt.Workbook()
    sheet = book.add_sheet("A")
    for i, j in itertools.product(range(3), range(2)):
        sheet.write(i + 1, j + 1, rows[i][j])
    book.save(path)
    assert path.read_bytes().startswith(b"\xd0\xcf\x11\xe0")
    assert read_table(path).to_pydict() == {"code": ["007", "a"], "n": [1.5, 2]}


def test_an_opendocument_workbook(tmp_path):
    rows = {"code": ["007", "a"], "n": [1.5, 2], "day": [datetime(2024, 1, 31), None]}
    with pd.ExcelWriter(path := tmp_path / "book.ods", engine="odf") as book:
        pd.DataFrame({"Read me": []}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame(rows).to_excel(book, sheet_name="Data", index=False, startrow=1, startcol=1)
        # LibreOffice ends a formatted sheet with its million empty rows.
        rest = odf.table.TableRow(numberrowsrepeated=1_048_000)
        rest.addElement(odf.table.TableCell(numbercolumnsrepeated=1024))
        book.sheets["Data"].addElement(rest)
    with zipfile.ZipFile(path) as archive:
        assert archive.read("mimetype") == b"application/vnd.oasis.opendocument.spreadsheet"
    assert read_table(path, sheet="Data").to_pydict() == rows
    with pytest.warns(TallybayesWarning, match="Read sheet 'Data'"):
        assert read_table(path).to_pydict() == rows


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


@pytest.mark.parametrize("write", [pa.parquet.write_table, pa.feather.write_feather, write_stream])
def test_typed_files_keep_their_types(tmp_path, save, write):
    table = pa.table(
        {
            "digits": pa.array(["1", "?"], pa.large_string()),
            "level": pa.array(["a", "b"]).dictionary_encode(),
            "small": pa.array([7, None], pa.int8()),
            "real": [7.0, float("nan")],
            "price": [Decimal("0.30"), None],
            "day": [date(2024, 1, 31), None],
        }
    )
    write(table, path := str(tmp_path / "typed"))
    found = read_table(save(gzip.compress((tmp_path / "typed").read_bytes(), mtime=0)))
    assert pa.types.is_dictionary(found["level"].type)
    assert [list(row.values()) for row in found.to_pylist()] == [
        ["1", "a", 7, 7.0, 0.3, datetime(2024, 1, 31)],
        [None, "b", None, None, None, None],
    ]
    with open_tables(path, ReadOptions(), Notes(warn)) as tables:
        batch = next(tables.batches(dict.fromkeys(reversed(tables.names), Expect("category"))))
    assert list(batch.to_pylist()[0].values()) == ["2024-01-31", "0.3", "7", "7", "a", "1"]
    with pytest.raises(InputError, match="cannot be read as"):
        read_table(save((tmp_path / "typed").read_bytes()[:-40]))


def test_a_folder_of_classes(tmp_path, save):
    save("cheap pills\r\n", "mail/spam/1.txt")
    save("café".encode("utf-16"), "mail/ham/deep/2")
    save("", "mail/ham/empty.txt")
    save(b"\0\1", "mail/ham/.DS_Store")
    assert read_table(tmp_path / "mail").to_pydict() == {
        "text": ["café", None, "cheap pills"],
        "label": ["ham", "ham", "spam"],
    }
    with open_tables(tmp_path / "mail" / "spam", ReadOptions(), Notes(warn)) as tables:
        assert next(tables.batches(keep=["file"])).to_pylist() == [
            {"text": "cheap pills", "file": "1.txt"}
        ]
    save(bytes(range(256)), "mail/ham/photo.jpg")
    with pytest.raises(InputError, match=r"photo\.jpg is not text"):
        read_table(tmp_path / "mail")


def test_parquet_with_strings_in_a_delta_encoding(tmp_path):
    path = tmp_path / "rows.parquet"
    duckdb.sql(f"copy (select 'v' || range as x from range(200)) to '{path}' (parquet_version v2)")
    assert read_table(path)["x"].to_pylist() == [f"v{i}" for i in range(200)]


@pytest.mark.parametrize("item", [pl.String, pl.Categorical], ids=str)
def test_lists_of_strings_from_polars_are_words(tmp_path, item):
    words = [["a", "b c"], None, []]
    pl.DataFrame({"x": words}, {"x": pl.List(item)}).write_ipc(tmp_path / "rows.arrow")
    assert read_table(tmp_path / "rows.arrow")["x"].to_pylist() == words


def test_a_nested_date_past_the_year_9999_is_read_as_its_count(tmp_path):
    moments = pa.array([0, 2**62], pa.timestamp("us"))
    table = pa.table({"x": pa.StructArray.from_arrays([moments], ["at"])})
    pa.parquet.write_table(table, tmp_path / "rows.parquet")
    found = read_table(tmp_path / "rows.parquet")["x"].to_pylist()
    assert found == ['{"at": "1970-01-01"}', f'{{"at": {2**62}}}']
