"""Small files that would unpack to more than memory, read in a process that has little."""

import gzip
import hashlib
import struct
import subprocess
import sys
import zipfile
import zlib

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from tallybayes.io import table_writer

MIB = 2**20
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)
from tallybayes.io import ReadOptions, open_tables
from tallybayes.notes import Notes, warn
try:
    with open_tables(sys.argv[1], ReadOptions(), Notes(warn)) as tables:
        print("starts with", len(next(tables.batches())), "rows")
except ValueError as error:
    print(error)
"""


COMMAND = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (700 * 2**20,) * 2)
from tallybayes.cli import main
sys.stderr = sys.stdout
assert main() == 1
"""


def refusal(*arguments, script=CAPPED):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces the cap on memory")
    command = [sys.executable, "-c", script, *arguments]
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
    packed = gzip.compress(start, mtime=0) + gzip.compress(filling * (8 * MIB), mtime=0) * 500
    assert message in refusal(save(packed))


def test_large_cells_and_wide_rows_within_the_limits_are_read(read):
    long = "word, " * 500_000 + "end"
    assert read(f'x,y\n"{long}",a\nb,c\n') == {"x": [long, "b"], "y": ["a", "c"]}
    assert read("x;y\n" + "b;c\n" * 100_000 + f"{long};a\n")["x"][-2:] == ["b", long]
    names = [f"c{i}" for i in range(1000)]
    assert read(",".join(names) + "\n" + "1," * 999 + "1\n") == {name: [1] for name in names}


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


def train(path, *flags):
    model = path.with_suffix(".tally")
    said = refusal("train", path, "-t", "y", "--plain", "-o", model, *flags, script=COMMAND)
    assert not model.exists()
    return said


def test_too_many_classes(save):
    rows = (f"{i % 997}.5,v{i % 5000},c{i}\n" for i in range(200_000))
    assert "more than 10,000 different labels" in train(save("a,b,y\n" + "".join(rows)))


def test_too_many_counts_in_a_column(save):
    rows = (f"v{i},c{i % 10_000}\n" for i in range(25_001))
    said = train(save("x,y\n" + "".join(rows)), "--kind", "x=categorical")
    assert "over 250,000,000 counts" in said


def test_too_many_counts_in_a_pair():
    script = CAPPED.partition("from tallybayes")[0] + PAIRED
    assert "combinations, too many to count" in refusal(script=script)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        (2**34 + 1, "unpacks to more than 16 GiB"),
        (2**32, "there is not that much memory"),
        (100, "its size is wrong"),
    ],
)
def test_a_model_file_that_unpacks_too_far(save, declared, message):
    packer = zlib.compressobj()
    first, again = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    packed = first + again * 4095
    # Laid out as docs/files.md says.
    body = struct.pack("<8sIQQ", b"\x89TALLY\r\n", 1, len(packed), declared) + packed
    path = save(body + hashlib.sha256(body).digest(), "a.tally")
    assert message in refusal("show", path, script=COMMAND)


PAIRED = """
from tallybayes.data.examples import FrameExamples
from tallybayes.notes import Notes
from tallybayes.training import LocalSource, PlainParameters, train
rows = [{"a": f"a{i}", "b": f"b{i}", "y": i % 2} for i in range(12_000)]
try:
    parameters = PlainParameters(kinds="categorical", pairs=[("a", "b")])
    train(LocalSource(FrameExamples(rows, "y", None, Notes())), parameters, Notes())
except ValueError as error:
    print(error)
"""
LIGHT = """
import sys
from tallybayes.io import Expect, ReadOptions, open_tables, table_writer
from tallybayes.notes import Notes, warn
from tallybayes.data.vocabulary import Vocabulary, number
known = Vocabulary()
number(known, "a", add=True)
for path in sys.argv[2:]:
    for kind in ("auto", "number", "date", "duration", "category", "text"):
        with open_tables(path, ReadOptions(skip_bad_rows=True), Notes(warn)) as tables:
            with table_writer(sys.argv[1]) as writer:
                for batch in tables.batches(dict.fromkeys(tables.names, Expect(kind, known))):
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
    heavy = {"pandas", "scipy", "sklearn", "chardet", "python_calamine"}
    assert loaded(tmp_path / "out.csv", text) & {"False", *heavy} == {"False"}
    zoned = pa.array([0], pa.timestamp("ns", "Europe/Oslo"))
    with table_writer(tmp_path / "in.parquet") as writer:
        writer.write(pa.record_batch({"at": zoned, "for": pa.array([1], pa.duration("ns"))}))
    others = [save('{"a": ["b"]}', "a.json"), save("@relation r\n@attribute a real\n@data\n1", "a")]
    for output in ("out.parquet", "out.jsonl"):
        assert not loaded(tmp_path / output, tmp_path / "in.parquet", *others) & heavy
