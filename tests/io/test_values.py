import warnings
from datetime import datetime, timedelta

import pytest

from tallybayes.errors import InputError, TallybayesWarning


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "?", "NA", "NaN", "null", "#N/A", "-", "", "2"], [1, *[None] * 7, 2]),
        (["1", "N/a", "-NaN", "-1.#IND"], [1, None, None, None]),
        (["NA", "None", "?", "", " a "], ["NA", "None", None, None, "a"]),
        (["NA", "None"], ["NA", "None"]),
        (["007", "07", "7"], ["007", "07", "7"]),
        (["0x1F", "2"], ["0x1F", "2"]),
        (["9007199254740993", "1"], [2**53 + 1, 1]),
        (["1" * 22, "2"], ["1" * 22, "2"]),
        (["2", "4", "5more"], ["2", "4", "5more"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["1,234.5", "2,000", "12,34,567"], [1234.5, 2000, 1234567]),
        (["1.234,5", "2.000", "1 000,25"], [1234.5, 2000, 1000.25]),
        (["1'234.5", "+2", "−3", "１２", "1e3", "-inf"], [1234.5, 2, -3, 12, 1000, float("-inf")]),
        (["$1,200.50", "-$3", "($4.00)", "5 €", "12.5%"], [1200.5, -3, -4, 5, 0.125]),
        (["- $21.59", "+ $40.00", "– 3.50 €", "$ -1.00"], [-21.59, 40, -3.5, -1]),
        (["USD 1.50", "2.50 EUR", "3.50 DR", "4.50 CR", "5.50-"], [1.5, 2.5, -3.5, 4.5, -5.5]),
        (["(1 234,50)", "1 234,50-", "1 234,50 CR", "(2,5%)"], [-1234.5, -1234.5, 1234.5, -0.025]),
        (["14:35", "2:35 PM", "NA"], ["14:35", "2:35 PM", None]),
        (["Jan 2024", "May 5", "Mark 3 4"], ["Jan 2024", "May 5", "Mark 3 4"]),
        (["2 Jan 2024 10:00 late"], ["2 Jan 2024 10:00 late"]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["1 days 02:00:00"], [timedelta(hours=26)]),
    ],
)
def test_cells_are_typed_by_their_column(column, cells, values):
    assert column(cells) == values


def test_na_values_take_the_place_of_the_question_mark(column):
    assert column(["NA", "?", ""], na_values=["NA"]) == [None, "?", None]
    assert column(["-999", "-999.0", "1.5"], na_values=["-999"]) == [None, None, 1.5]
    assert column(["-999", "1"], na_values=-999) == [None, 1]
    with pytest.raises(InputError, match="cannot differ by column"):
        column(["-999", "1"], na_values={"x": [-999]})


@pytest.mark.parametrize(
    ("cell", "by_point", "by_comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)]
)
def test_a_doubtful_number_is_asked_about(column, cell, by_point, by_comma):
    with pytest.raises(InputError, match=f"line 3, column 'x' holds '{cell}'") as error:
        column(["5", cell], between=";")
    assert "--decimal" in error.value.flags
    assert column([cell], between=";", decimal=".") == [by_point]
    assert column([cell], between=";", decimal="comma") == [by_comma]


def test_a_doubtful_number_is_settled_by_its_column_or_its_neighbours(column, read, small_blocks):
    assert column(["1.234"] * 99 + ["0,5"], between=";") == [1234] * 99 + [0.5]
    assert read("x;y\n1.234;0,5\n") == {"x": [1234], "y": [0.5]}
    with pytest.warns(TallybayesWarning, match="taken to separate thousands"):
        assert column(["1,234"]) == [1234]


def test_an_assumed_point_that_is_disproved_is_an_error(column, small_blocks):
    with pytest.raises(InputError, match="line 101"):
        column(["1.234"] * 99 + ["0,5"], between="\t")


@pytest.mark.parametrize(
    "cell",
    [
        *["2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31-Jan-24"],
        *["January 31st, 2024", "2024/01/31 12:00:00 AM CET", "1/31/2024 12:00 AM"],
        *["31st of January 2024", "31JAN2024", "Wed Jan 31 00:00:00 2024", "31 Jan 2024 12am"],
        *["2024.01.31.", "2024. 1. 31.", "31.01.2024.", "2024년 1월 31일", "2024-Jan-31"],
        *["Wednes. 31 Janu 2024", "Wed Jan 31 00:00:00 EST 2024"],
        *["20240131", "2024-01-31 00:00:00.000000000", "2024年1月31日"],
    ],
)
def test_dates_in_the_usual_formats(column, cell):
    assert column([cell, "NA"]) == [datetime(2024, 1, 31), None]


def test_the_whole_column_settles_day_and_month(column, small_blocks):
    assert column(["01/02/2024"] * 99 + ["13/02/2024"])[0] == datetime(2024, 2, 1)
    assert column(["01/02/2024"] * 99 + ["02/13/2024"])[0] == datetime(2024, 1, 2)
    with pytest.raises(InputError, match="day first in '13/02/2024' but the month first"):
        column(["13/02/2024"] * 99 + ["02/13/2024"])


def test_a_doubtful_date_is_asked_about(column):
    with pytest.raises(InputError, match="line 3, column 'x' holds '01/02/03'") as error:
        column(["01/01/03", "01/02/03"])
    assert "--date-order" in error.value.flags
    assert column(["01/02/03"], date_order="mdy") == [datetime(2003, 1, 2)]
    assert column(["01/02/03"], date_order="ymd") == [datetime(2001, 2, 3)]


def test_short_years(column):
    assert column(["25-Dec-65", "25-Dec-99"]) == [datetime(1965, 12, 25), datetime(1999, 12, 25)]
    assert column(["31-01-24", "15-02-24"]) == [datetime(2024, 1, 31), datetime(2024, 2, 15)]
    with pytest.raises(InputError, match="may well start with the year"):
        column(["24-01-31", "24-02-15", "24-03-01"])


def test_columns_with_different_marks_keep_them_far_down(read, small_blocks):
    found = read("a;b;c\n" + "0,5;0.5;7\n" * 60 + "1.234;1.234;2,5\n" + "1,234;1,234;7\n" * 60)
    assert found["a"] == [0.5] * 60 + [1234] + [1.234] * 60
    assert found["b"] == [0.5] * 60 + [1.234] + [1234] * 60
    assert found["c"] == [7] * 60 + [2.5] + [7] * 60


def test_cells_are_read_as_expected_and_not_as_they_look(column):
    assert column(["007", "1"], "number") == [7.0, 1.0]
    assert column(["007", "1.0"], "text") == ["007", "1.0"]
    assert column(["20240131"], "date") == [datetime(2024, 1, 31)]
    assert column(["1:30", "-1 days +23:00:00"], "duration") == [
        timedelta(minutes=90),
        timedelta(hours=-1),
    ]
    with pytest.warns(TallybayesWarning, match="as a spreadsheet counts days"):
        assert column(["36526.5"], "date") == [datetime(2000, 1, 1, 12)]


def test_a_quantity_is_whichever_fits_of_number_date_time_and_duration(column):
    assert column(["007", "1"], "quantity") == [7, 1]
    assert column(["TRUE", "false"], "quantity") == [1, 0]
    assert column(["31/01/2024"], "quantity") == [datetime(2024, 1, 31)]
    assert column(["1:30", "2:35 PM"], "quantity") == ["1:30", "2:35 PM"]
    assert column(["1:30", "48:00"], "quantity") == [timedelta(minutes=90), timedelta(days=2)]
    with pytest.warns(TallybayesWarning, match="read as missing: '5more'"):
        assert column(["2", "4", "5more"], "quantity") == [2, 4, None]
    with pytest.raises(InputError, match=r"is to be numeric.* 'low', 'high'"):
        column(["low", "high", "1"], "quantity")


def test_a_word_among_few_numbers_is_a_value_and_among_many_a_slip(column):
    with pytest.warns(TallybayesWarning, match="read as strings because of values like 'x'"):
        assert column([*"123456x"]) == [*"123456x"]
    with pytest.warns(TallybayesWarning, match="read as missing: 'x'"):
        assert column(["x", *range(30)]) == [None, *range(30)]


def test_a_type_is_taken_from_where_the_values_start(column, small_blocks):
    assert column([""] * 99 + ["1", "2"] * 9 + ["a"]) == [None] * 99 + ["1", "2"] * 9 + ["a"]
    assert column(["1"] * 99 + ["1.5"]) == [1] * 99 + [1.5]


@pytest.mark.parametrize(
    ("cells", "known", "keys"),
    [
        (["7.0", "1.50", "NA"], None, ["7", "1.5", None]),
        (["TRUE", "False"], None, ["true", "false"]),
        (["7.0", "a", "007", "NA"], None, ["7.0", "a", "007", "NA"]),
        (["7.0", "8.0", "007", "NA", "1,000"], {"7", "1000"}, ["7", "8", "007", None, "1000"]),
        (["TRUE", "0"], {"true", "false"}, ["true", "false"]),
        (["RED ", "cafe\u0301", "pink", "NA"], {"red", "café"}, ["red", "café", "pink", "NA"]),
        (["RED", "Red", " Red"], {"red", "Red"}, ["RED", "Red", "Red"]),
        (["1", "a"], {"1.0", " a"}, ["1.0", " a"]),
        (["?", ""], {"?", "a"}, ["?", None]),
        (["31/01/2024", "01/02/2024"], {"2024-02-01"}, ["2024-01-31", "2024-02-01"]),
        (["2024-01-31 10:00"], {"2024-01-31T10:00:00"}, ["2024-01-31T10:00:00"]),
    ],
)
def test_categories_become_the_keys_of_a_model(column, cells, known, keys):
    warnings.filterwarnings("ignore", ".*differ from known ones only in letter case")
    assert column(cells, "category", known) == keys


def test_categories_with_decimal_commas(column):
    assert column(["1,5", "2,0"], "category", between=";") == ["1.5", "2"]
    assert column(["1,000", "1"], "category", between="\t") == ["1,000", "1"]
    assert column(["1,5"], "category", {"1.5"}, between=";") == ["1.5"]


def test_known_keys_are_not_listed_until_a_value_is_unseen(column, monkeypatch):
    monkeypatch.delattr("tallybayes.io.values.categories.KnownValues._alike")
    assert column(["a", "b"], "category", "ab") == ["a", "b"]


@pytest.mark.parametrize("later", [["007"], ["0x1F"], ["a", "b", "c", "d"]], ids="-".join)
def test_numbers_stay_as_written_in_a_column_that_turns_out_to_be_strings(read, monkeypatch, later):
    monkeypatch.setattr("tallybayes.io.limits.BLOCK_BYTES", 100)
    monkeypatch.setattr("tallybayes.io.formats.delimited._HEAD_BYTES", 100)
    cells = ["1.50"] * 300 + later
    assert read("\n".join(["x,y", *(f"{cell},k" for cell in cells)]))["x"] == cells
