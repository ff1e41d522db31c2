"""A model reads a small file as its training files were written, unless the file shows otherwise.

In each table the class is A for the small values and B for the large ones.
"""

import csv
import io

import openpyxl
import pytest

from tallybayes import TallybayesWarning
from tallybayes.errors import InputError

AMOUNTS = "x\ty\n" + "1,50\tA\n2,75\tA\n1.101,50\tB\n2.900,00\tB\n" * 5
MONTH_FIRST = "x,y\n" + "01/02/2024,A\n01/20/2024,A\n12/01/2024,B\n11/30/2024,B\n" * 5


@pytest.fixture
def classes(command):
    def classes(model, path, *flags):
        rows = csv.DictReader(io.StringIO(command("predict", model, path, *flags)))
        return "".join(row["prediction"] for row in rows)

    return classes


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\tz\n2.500\tk\n", "B"),
        ("x\n2.500\n", "B"),
        ("x,z\n2.500,k\n", "A"),
        ("x\n2,500\n", "A"),
        ("x\n2.500\n1.5\n", "AA"),
        ('{"x": "2.500"}', "B"),
        ('{"x": 2.500}', "A"),
        ('{"x": 2.500}\n{"x": 2.125}', "AA"),
        ('{"x": 2.125}\n{"x": "2.500"}', "AB"),
    ],
)
def test_the_decimal_mark(save, train, classes, content, expected):
    assert classes(train(save(AMOUNTS)), save(content)) == expected


def test_a_flag_overrules_the_model(save, train, classes):
    assert classes(train(save(AMOUNTS)), save("x\n2.500\n"), "--decimal=point") == "A"


@pytest.mark.parametrize(
    ("content", "expected"), [("x;z\n2.500;k\n", "B"), ("x\tz\n2.500\t0.5\n", "A")]
)
def test_a_file_that_is_written_in_another_way_gets_a_note(save, train, classes, content, expected):
    model = train(save(AMOUNTS))
    with pytest.warns(TallybayesWarning, match="not written as the training files were"):
        assert classes(model, save(content)) == expected


def test_a_comma_between_semicolons_is_decimal_after_training_on_points(save, train, classes):
    model = train(save("x,y\n" + "1.5,A\n2.75,A\n1101.5,B\n2900,B\n" * 5))
    with pytest.warns(TallybayesWarning, match="decimal comma"):
        assert classes(model, save("x;z\n2,500;k\n")) == "A"


def test_a_comma_file_that_was_written_so_in_training_too(save, train, classes):
    model = train(save("x,y\n" + '"1,50",A\n"2,75",A\n"1.101,50",B\n"2.900,00",B\n' * 5))
    assert classes(model, save("x,z\n2.500,k\n")) == "B"


def test_columns_that_differed_in_training_are_no_guide_to_each_other(save, train, classes):
    model = train(save(AMOUNTS.replace("\n", "\t0.5\n").replace("0.5", "z", 1)))
    assert classes(model, save("x\tz\n2.500\t0.5\n")) == "B"


@pytest.mark.parametrize(("cells", "expected"), [([2.125], "A"), ([2.125, "2.500"], "AB")])
def test_a_sheets_own_numbers_have_no_decimal_mark(tmp_path, save, train, classes, cells, expected):
    book = openpyxl.Workbook()
    for cell in ["x", *cells]:
        book.active.append([cell])
    book.save(tmp_path / "book.xlsx")
    assert classes(train(save(AMOUNTS)), tmp_path / "book.xlsx") == expected


def test_the_order_of_day_and_month(save, train, classes):
    model = train(save(MONTH_FIRST))
    assert classes(model, save("x\n01/12/2024\n")) == "A"
    assert classes(model, save("x\n01/12/2024\n20/01/2024\n")) == "BA"


def test_dates_that_start_with_the_year(save, train, classes):
    model = train(save("x,y\n" + "24-01-05,A\n24-12-05,B\n" * 5), "--date-order=ymd")
    assert classes(model, save("x\n24-12-05\n")) == "B"


def test_files_that_disagree_settle_nothing(tmp_path, save, train, command, classes):
    model = train(save(MONTH_FIRST))
    command("learn", model, save("x,y\n20/01/2024,A\n"))
    with pytest.raises(InputError, match="day or the month comes first"):
        classes(model, save("x\n01/12/2024\n"))


def test_merging_and_training_alike_keep_the_conventions(tmp_path, save, train, command, classes):
    model, other = train(save(AMOUNTS)), tmp_path / "other.tally"
    command("train", save("x\ty\n2.500\tB\n1\tA\n"), "--like", model, "-o", other)
    command("merge", other, model, "-o", other)
    assert classes(other, save("x\n2.500\n")) == "B"
    assert "2500" in command("explain", other, "x=2.500")


def test_the_encoding(save, train, classes):
    model = train(save("x,y\nKraków,A\nKraków,A\nŁódź,B\n".encode("cp1250")), "--encoding=cp1250")
    assert classes(model, save("x\nŁódź\n".encode("cp1250"))) == "B"
    assert classes(model, save("x\nŁódź\n")) == "B"


def test_missing_values(save, train, predict):
    model = train(save("x,y\n1,A\n2,A\n3,A\n8,B\n9,B\n"), "--na-values=-999")
    assert predict(model, save("x\n-999\n")) == pytest.approx([3 / 5])


def test_where_the_table_is(save, train, classes):
    rows = "made:by\nus:today\nx:z:y\n" + "a:k:A\nb:k:B\n" * 2
    model = train(save(rows), "--delimiter=:", "--skip-lines=2")
    assert classes(model, save(rows)) == "ABAB"
    assert classes(model, save("x,z\nb,k\n")) == "B"


def test_the_absence_of_a_header(tmp_path, save, command, classes):
    model = tmp_path / "m.tally"
    command("train", save("a,A\nb,B\n" * 2), "--no-header", "-t2", "--plain", "-o", model)
    with pytest.warns(TallybayesWarning, match="taken as data, as in training"):
        assert classes(model, save("b\na\n")) == "BA"
    assert classes(model, save("column1\nb\n")) == "B"
