"""Small files that would unpack to more than memory, read in a process that has little."""

import gzip
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from tallybayes.reading.files import table_writer

MIB = 2**20
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)
from tallybayes.reading.files import open_tables
try:
    with open_tables(sys.argv[1]) as tables:
        print("starts with", len(next(tables.batches())), "rows")
except ValueError as error:
    print(error)
"""


def refusal(path):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces the cap on memory")
    command = [sys.executable, "-c", CAPPED, path]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


@pytest.mark.parametrize(
    ("start", "filling", "message"),
    [
        (b"", b"a", "line 1 starts a row of more than 32 MiB"),
        (b'x,y\n1,2\n3,"', b"a\n", "line 3 starts a row of more than 32 MiB"),
        (b'{"x": "', b"a", "line 1 starts a row of more than 32 MiB"),
        (b'{"x": ', b"[", "nested more than 32 deep"),
        (b"@relation r\n@attribute x string\n@data\n", b"a", "line 4 starts a row of more"),
    ],
)
def test_a_row_without_end(save, start, filling, message):
    packed = gzip.compress(start) + gzip.compress(filling * (8 * MIB)) * 500
    assert message in refusal(save(packed))


def test_too_many_columns(save):
    assert "more than 100,000 columns" in refusal(save("ab," * 5_000_000 + "c\n"))


def test_too_deep_a_record(save):
    assert "nested more than 32 deep" in refusal(save('{"a":' * 40 + "1" + "}" * 40))


def test_a_parquet_cell_that_is_repeated_past_memory_comes_in_small_batches(tmp_path):
    cells = pa.DictionaryArray.from_arrays(pa.array([0] * 60_000), ["a" * MIB])
    pa.parquet.write_table(pa.table({"x": cells}), tmp_path / "a.parquet", store_schema=False)
    assert refusal(tmp_path / "a.parquet") == "starts with 32 rows\n"


def workbook_with(tmp_path, parts):
    """Make a workbook in which some parts are the given pieces."""
    openpyxl.Workbook().save(tmp_path / "plain.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "plain.xlsx") as plain,
        zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as made,
    ):
        for name in {*plain.namelist(), *parts}:
            with made.open(name, "w") as part:
                part.writelines(parts.get(name) or [plain.read(name)])
    return tmp_path / "a.xlsx"


def sheet(*rows):
    content = [b"<worksheet><sheetData>", *rows, b"</sheetData></worksheet>"]
    return {"xl/worksheets/sheet1.xml": content}


def test_a_workbook_that_unpacks_too_far(tmp_path):
    path = workbook_with(tmp_path, sheet(*[b" " * MIB] * 1025))
    assert "unpacks to more than 1,024 MiB" in refusal(path)


def test_a_sheet_with_a_cell_in_its_far_corner(tmp_path):
    rows = b'<row><c r="A1"><v>1</v></c></row><row><c r="XFD1048576"><v>1</v></c></row>'
    assert "1,048,576 rows by 16,384 columns" in refusal(workbook_with(tmp_path, sheet(rows)))


def test_a_sheet_whose_cells_do_not_say_where_they_are(tmp_path):
    cell = b"<c><v>1</v></c>"
    rows = [b"<row>" + cell * 16_000 + b"</row>", (b"<row>" + cell + b"</row>") * 100_000]
    assert "Cell limit exceeded" in refusal(workbook_with(tmp_path, sheet(*rows)))


def test_a_shared_string_that_is_repeated_past_memory(tmp_path):
    strings = {"xl/sharedStrings.xml": [b"<sst><si><t>", b"a" * MIB, b"</t></si></sst>"]}
    rows = sheet(b'<row><c t="s"><v>0</v></c></row>' * 10_000)
    assert "unpacks to more than" in refusal(workbook_with(tmp_path, strings | rows))


LIGHT = """
import sys
from tallybayes.reading.files import Expect, ReadOptions, open_tables, table_writer
for path in sys.argv[2:]:
    for kind in ("auto", "number", "date", "duration", "category", "text"):
        with open_tables(path, ReadOptions(skip_bad_rows=True)) as tables:
            with table_writer(sys.argv[1]) as writer:
                for batch in tables.batches(dict.fromkeys(tables.names, Expect(kind, {"a"}))):
                    writer.write(tables.align(batch))
print(*{name.split(".")[0] for name in sys.modules}, "pyarrow.parquet" in sys.modules)
"""


def test_reading_and_writing_import_nothing_heavy(tmp_path, save):
    def loaded(*paths):
        command = [sys.executable, "-c", LIGHT, *paths]
        return set(
            subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
        )

    text = save('x;y;z;t\n=A;1.234,5;31/01/2024;2024-01-31T10:00Z\nbad\n"b;";$2;NA;\n')
    heavy = {"pandas", "scipy", "sklearn", "charset_normalizer", "python_calamine"}
    assert loaded(tmp_path / "out.csv", text) & {"False", *heavy} == {"False"}
    zoned = pa.array([0], pa.timestamp("ns", "Europe/Oslo"))
    with table_writer(tmp_path / "in.parquet") as writer:
        writer.write(pa.record_batch({"at": zoned, "for": pa.array([1], pa.duration("ns"))}))
    others = [save('{"a": ["b"]}', "a.json"), save("@relation r\n@attribute a real\n@data\n1", "a")]
    for output in ("out.parquet", "out.jsonl"):
        assert not loaded(tmp_path / output, tmp_path / "in.parquet", *others) & heavy
