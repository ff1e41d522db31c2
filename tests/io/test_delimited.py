import bz2
import gzip
import io
import lzma
import sys
import warnings

import pyarrow as pa
import pytest

from tallybayes.errors import InputError, TallybayesWarning
from tallybayes.io import Expect, ReadOptions, open_tables, read_table
from tallybayes.notes import Notes, warn

CLEAN = "town,size,class\nZürich,1.5,A\nOslo,20,B\nLima,,A\n"
TABLE = {"town": ["Zürich", "Oslo", "Lima"], "size": [1.5, 20, None], "class": ["A", "B", "A"]}
HEADER, BODY = CLEAN.split("\n", 1)

QUIET = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "sep hint": "sep=:\n" + CLEAN.replace(",", ":"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "Ctrl-Z": CLEAN + "\x1a",
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without BOM": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "many blank lines first": "\n" * 2000 + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separator in the header": HEADER + ",\n" + BODY,
    "trailing separators in the rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,")[:-1],
    "spaces": CLEAN.replace(",", " ,\u00a0"),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "spaces before quotes": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "Markdown": "|" + f"{HEADER}\n---,--:,---\n{BODY}".replace(",", "|").replace("\n", "|\n|")[:-1],
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "gzip in two members": b"".join(
        gzip.compress(part.encode(), mtime=0) for part in (CLEAN[:20], CLEAN[20:])
    ),
    "gzip with padding": gzip.compress(CLEAN.encode(), mtime=0) + bytes(512),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}
NOTED = {
    "Windows-1252": (CLEAN.encode("cp1252"), "read as Windows-1252"),
    "title": ("Towns\n" + CLEAN, "skipped 1 title row"),
    "padded titles": ("Towns,,\nMade:,2024-01-31,\n,,\n" + CLEAN, "line 4 .* 2 title rows"),
    "title with commas": ("Towns, big, small, and tiny\n\n" + CLEAN, "1 title row"),
    "wide title": ("Towns, big, small, and tiny\n" + CLEAN, "1 title row"),
    "comments": ("# made by a, b\n" + CLEAN, "1 title row"),
    "labelled rows": ("By:,Jo,Oslo\nFor:,Al,Lima\n\n" + CLEAN, "line 4 .* 2 title rows"),
    "rows of separators": (CLEAN.replace("B\n", "B\n,,\n") + ",,\n", "2 blank rows .* line 4"),
    "header again": (CLEAN.replace("B\n", f"B\n{HEADER}\n"), "1 repeated header .* line 4"),
    "totals": (CLEAN + "Total,21.5,\n", "row of totals .* line 5"),
    "footnotes": (CLEAN + "\nSource: a survey\nAll rights kept,,\n", "2 footnotes .* line 6"),
    "totals and a footnote": (CLEAN + "Total,21.5,\n,,\nSource: a survey\n", "footnote|totals"),
    "units": (f"{HEADER}\n,(km²),\n{BODY}", "line 2 .* units"),
}


@pytest.mark.parametrize("form", QUIET)
def test_every_form_reads_as_the_clean_file(read, form):
    assert read(QUIET[form]) == TABLE


@pytest.mark.parametrize("form", NOTED)
def test_what_is_skipped_or_assumed_is_said(read, form):
    content, said = NOTED[form]
    with pytest.warns(TallybayesWarning, match=said):
        assert read(content) == TABLE


@pytest.mark.parametrize("form", ["clean", "UTF-16", "gzip", "zstd"])
def test_standard_input(monkeypatch, form):
    content = QUIET[form].encode() if form == "clean" else QUIET[form]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    with open_tables("-", ReadOptions(), Notes(warn)) as tables:
        assert next(tables.batches()).to_pydict() == TABLE
        with pytest.raises(InputError, match="only once"):
            next(tables.batches())


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Muñoz", "£20", "crème brûlée", "Zürich"]),
        ("cp1252", ["José", "Tromsø", "Città", "Genève", "Peña", "Næstved", "m²"]),
        ("cp1250", ["Plzeň", "České Budějovice", "Dvořák"]),
        ("cp1250", ["Łódź", "Gdańsk", "Częstochowa"]),
        ("cp1254", ["İzmir", "Eskişehir", "Diyarbakır"]),
        ("cp1251", ["Сегодня хорошая погода в Москве", "Завтра будет сильный дождь"]),
        ("cp932", ["東京は晴れです", "大阪は雨でしょう"]),
        ("gb18030", ["明天开会讨论这个问题", "我们在北京见面"]),
    ],
    ids=[
        "Western",
        "Mixed Western",
        "Czech",
        "Polish",
        "Turkish",
        "Russian",
        "Japanese",
        "Chinese",
    ],
)
def test_an_encoding_is_guessed_from_the_first_text_that_is_not_ascii(read, encoding, words):
    cells = ["plain"] * 50_000 + words * 3
    with pytest.warns(TallybayesWarning, match="not UTF-8, which was read as"):
        assert read("\n".join(["x", *cells]).encode(encoding)) == {"x": cells}


def test_a_guessed_encoding_shows_what_it_made_of_a_word(read, monkeypatch):
    guess = {"encoding": "cp1251", "confidence": 0.5}
    monkeypatch.setattr("chardet.detect_all", lambda *_, **__: [guess])
    with pytest.warns(TallybayesWarning, match="giving 'cafй'.* guess.*--encoding windows-1252"):
        read("x,y\n1,a café\n".encode("cp1252"))


@pytest.mark.parametrize(
    ("encoding", "payees"),
    [
        ("cp1252", ["PRÉLÈVEMENT EDF", "CAFÉ DE LA GARE", "CHÈQUE", "SNCF"]),
        ("cp1252", ["NÓMINA", "CAFETERÍA ESPAÑA", "COMISIÓN"]),
        ("cp1252", ["ICA NÄRA", "LÖN", "HEMKÖP", "ÖVERFÖRING"]),
        ("cp1252", ["CAFFÈ NERO", "CASH £20", "TESCO"]),
        ("cp1250", ["ŻABKA KRAKÓW", "OPŁATA ZA KARTĘ", "WYPŁATA"]),
        ("big5hkscs", ["薪資", "全聯福利中心", "統一超商", "STARBUCKS"]),
        ("cp932", ["セブンイレブン", "電気料金", "ローソン", "AMAZON"]),
    ],
    ids=["French", "Spanish", "Swedish", "English", "Polish", "Chinese", "Japanese"],
)
def test_a_bank_s_capitals_are_not_taken_for_another_script(read, encoding, payees):
    cells = [f"{payee} {1000 + i}" for i, payee in enumerate(payees * 40)]
    with pytest.warns(TallybayesWarning, match="not UTF-8, which was read as"):
        assert read("\n".join(["x", *cells]).encode(encoding)) == {"x": cells}


def test_an_encoding_that_is_named(read):
    assert read("x\nŁódź\n".encode("cp1250"), encoding="cp1250") == {"x": ["Łódź"]}
    assert read(CLEAN.encode("utf-16-be"), encoding="utf-16") == TABLE
    with pytest.raises(InputError, match="line 2 is not valid utf-8"):
        read(b"x\ncaf\xe9\n", encoding="utf-8")


def test_one_line_in_another_encoding_is_named_and_garbles_no_other(read):
    with pytest.raises(InputError, match="line 302 is not valid utf-8"):
        read(("x\n" + "München\n" * 300).encode() + "München\n".encode("cp1252"))


@pytest.mark.parametrize("blocks", [2**22, 64])
@pytest.mark.parametrize("n_lines", [1, 300])
def test_a_line_of_utf8_among_others_is_not_garbled(read, monkeypatch, n_lines, blocks):
    monkeypatch.setattr("tallybayes.io.limits.BLOCK_BYTES", blocks)
    content = ("x\n" + "crème brûlée\n" * n_lines).encode("cp1252") + "München\n".encode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*not UTF-8")
        with pytest.raises(InputError, match=f"line ({n_lines + 2} is UTF-8|2 is not valid)"):
            read(content)


@pytest.mark.parametrize("ending", ["", '"5",  "b",1\n'], ids=["by Arrow", "in Python"])
def test_a_bare_na_is_missing_where_every_string_is_in_quotes(read, ending):
    rows = '"","country","n"\n"1","NA",1\n"2",NA,NA\n"3","ZA",-Inf\n"4",NULL,1e-3\n'
    assert read(rows + ending)["country"][:4] == ["NA", None, "ZA", None]
    assert read('"region","n"\nNA,1\nEU,2\n')["region"] == ["NA", "EU"]
    assert read('name,region\n"Lee, J",NA\n')["region"] == ["NA"]


@pytest.mark.parametrize(
    "ids", ["", '"{""ImportId"":""startDate""}",' * 2 + "{'ImportId':'QID3'}\n"]
)
def test_the_rows_in_which_a_survey_describes_its_columns(read, ids):
    top = 'StartDate,Progress,Q3\nStart Date,Progress,"Would you\nbuy it?"\n'
    with pytest.warns(TallybayesWarning, match=f"Skipped {1 + bool(ids)} rows? under the header"):
        found = read(top + ids + "2024-01-31 10:00:00,100,Yes\n2024-02-01 09:00:00,50,No\n")
    assert (found["Progress"], found["Q3"]) == ([100, 50], ["Yes", "No"])


def test_a_first_row_whose_values_are_its_columns_names_is_kept(read):
    found = read("smoker,drinker,age\nSmoker,Drinker,40\nno,no,50\n")
    assert found["age"] == [40, 50]


def test_a_second_encoding_far_down_is_refused_with_its_line(read, small_blocks):
    with pytest.raises(InputError, match="line 102 is not valid utf-8") as error:
        read(("x\r\n" + "café\r\n" * 100).encode() + "café\r\n".encode("cp1252"))
    assert "--encoding" in error.value.flags


@pytest.mark.parametrize(
    ("written", "cell"),
    [
        ('"two\r\nlines"', "two\nlines"),
        ('"say ""hi"", then"', 'say "hi", then'),
        (r'"say \"hi\", then"', 'say "hi", then'),
        (r'"C:\"', "C:\\"),
        ('5" disk', '5" disk'),
        ('"Big" Joe', '"Big" Joe'),
    ],
)
def test_quoting(read, written, cell):
    assert read(f'x,y\n{written},1\n"b",2\n') == {"x": [cell, "b"], "y": [1, 2]}


def test_an_open_quote_never_swallows_rows(read):
    assert read('x\ty\n"oh\t1\nso "so"\t2\n') == {"x": ['"oh', 'so "so"'], "y": [1, 2]}
    with pytest.raises(InputError, match="line 2 has a quote that is never closed"):
        read('x,y\n1,"oh\n2,b\n3,c\n')


@pytest.mark.parametrize("row", ["b", "b,2,3"])
def test_a_ragged_row_is_refused_with_its_line(read, row):
    with pytest.raises(InputError, match=r"line 5 has \d cells? where the table has 2") as error:
        read(f'x,y\n"a\na",1\n\n{row}\nc,3\n')
    assert "--skip-bad-rows" in error.value.flags


STATEMENT = "Date,Payee,Amount,Note\n2024-03-01,CAFE,1.50,tea\n2024-03-02,SHOP,2.50\n"


@pytest.mark.parametrize("ending", ["", "2024-03-03,SHOP,3.50"], ids=["ended", "unended"])
def test_rows_that_leave_out_their_last_cells_are_padded(read, ending):
    with pytest.warns(TallybayesWarning, match=r"Padded \d short rows? .* line 3"):
        found = read(STATEMENT + ending)
    assert found["Amount"][:2] == [1.5, 2.5]
    assert found["Note"][:2] == ["tea", None]


@pytest.mark.parametrize("content", [STATEMENT + "2024-03-03,SH", STATEMENT[:-2]], ids=["2", "3"])
def test_a_file_that_was_cut_off_is_refused(read, content):
    with pytest.raises(InputError, match="as if the file was cut off"):
        read(content)


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize("between", [",", ", ", ";"])
def test_a_statement_with_a_preamble_a_footer_and_no_full_row(read, copies, between):
    top = 'Account:|Everyday 12-345\nBalance|"1,200.00"\n\nHistory\nDate|Payee|Out|In|Note\n'
    rows = "2024-03-01|WORK||900.00\n2024-03-02|SHOP|2.50\n" * copies
    with pytest.warns(TallybayesWarning, match="Took line 5|Padded|1 footnote"):
        found = read(f"{top}{rows}\nClosing balance|99.00\n".replace("|", between))
    assert (found["Out"], found["In"]) == ([None, 2.5] * copies, [900, None] * copies)


def test_short_rows_are_bad_rows_only_where_they_are_unusual(read):
    full, short = "2024-03-01,CAFE,1.50,tea\n", "2024-03-02,SHOP,2.50\n"
    with pytest.warns(TallybayesWarning, match="Padded 2 short rows"):
        assert len(read(STATEMENT + short, skip_bad_rows=True)["Note"]) == 3
    with pytest.warns(TallybayesWarning, match="Skipped 1 bad row"):
        assert read(STATEMENT + full, skip_bad_rows=True)["Note"] == ["tea", "tea"]


def test_rows_that_no_header_fits_are_not_one_column_in_silence(read):
    with pytest.warns(TallybayesWarning, match="read as one column.*--skip-lines"):
        read("History\nDate,Payee,Out\n" + "2024-03-02,SHOP,2.50,a,b\n2024-03-02,A,1,b\n" * 3)


def test_a_last_line_of_words_is_ragged_unless_it_is_set_apart(read):
    with pytest.raises(InputError, match="line 5 has 1 cell"):
        read(CLEAN + "New York\n")


@pytest.mark.parametrize(
    ("header", "row"),
    [("town,2020,2021", "a,1,2.5"), ("town,name,", "a,b,"), ("\ufefftown,name", "a,b")],
    ids=["years as names", "trailing separators", "byte order marks"],
)
def test_the_header_of_a_second_file_is_no_row(read, header, row):
    with pytest.warns(TallybayesWarning, match="1 repeated header"):
        assert read(f"{header}\n{row}\n{row}\n" * 2)["town"] == ["a"] * 4


def test_dashes_for_units(read):
    with pytest.warns(TallybayesWarning, match="units"):
        assert read("a,b,c\n,-,-\n" + "x,1,2\n" * 3)["a"] == ["x"] * 3


@pytest.mark.parametrize("cells", [["---", "a"], ["(a)", "1", "2", "3"], ["a", "```"]])
def test_a_single_column_has_no_clutter(read, cells):
    assert read("\n".join(["x", *cells])) == {"x": cells}


def test_brackets_above_words_are_not_units(read):
    assert read("a,b,c\n(none),,\n" + "x,1,2\n" * 3)["a"] == ["(none)", "x", "x", "x"]


def test_the_unnamed_index_of_a_single_column_is_no_title(read):
    assert read(",x\n0,a\n1,b\n2,c\n") == {"Unnamed: 0": [0, 1, 2], "x": ["a", "b", "c"]}


@pytest.mark.parametrize("title", ["Survey", "Survey,,"])
def test_a_name_under_a_title_may_also_be_a_value(read, title):
    with pytest.warns(TallybayesWarning, match="1 title row"):
        found = read(f"{title}\nsex,smoker,class\nF,smoker,a\nM,no,b\n")
    assert found["smoker"] == ["smoker", "no"]


@pytest.mark.parametrize("top", ["Client,Acme\nYear,2024\n\nx,y", "Title\n\n\ny"])
def test_a_header_that_was_not_found_is_pointed_out(save, top):
    rows = "\na,b" if "," in top else "\nb"
    with (
        open_tables(save(top + rows * 3), ReadOptions(), Notes(warn)) as tables,
        pytest.raises(InputError) as error,
    ):
        tables.match("Y")
    assert "--skip-lines 3" in error.value.flags


@pytest.mark.parametrize("end", ["\r\n", "\r\r\n", "\r"])
def test_line_ends_that_straddle_blocks_add_no_rows(read, small_blocks, end):
    cells = ["a" * (i % 11 + 1) for i in range(1500)]
    assert read(end.join(["x", *cells, ""])) == {"x": cells}


def test_a_short_header_is_not_taken_for_a_title(read):
    with pytest.raises(InputError, match="line 2 has 3 cells"):
        read("x,y\nred,S,A\nred,L,B\nblue,S,A\n")
    with pytest.warns(TallybayesWarning, match="a name short"):
        assert read('"x"\t"y"\n"1"\ta\tb\n"2"\tc\td\n')["x"] == ["a", "c"]


def test_results_line_up_with_skipped_rows(save, small_blocks):
    bad = {0, 7, 8, 30, 99}
    path = save("x,y\n" + "".join("oops\n" if i in bad else f"{i},k\n" for i in range(100)))
    with (
        pytest.warns(TallybayesWarning, match="5 bad rows .* first at line 2,"),
        open_tables(path, ReadOptions(skip_bad_rows=True), Notes(warn)) as tables,
    ):
        found = [x for batch in tables.batches() for x in tables.align(batch)["x"].to_pylist()]
    assert found == [None if i in bad else i for i in range(100)]


def test_an_empty_row_of_a_narrow_table_is_a_record(read):
    assert read("x\na\n\nb\n\n\n") == {"x": ["a", None, "b"]}
    assert read('x\na\n""\n') == {"x": ["a", None]}
    assert read("x,y\n,\na,b\n,\n") == {"x": [None, "a", None], "y": [None, "b", None]}


def test_records_that_resemble_clutter_are_kept(read):
    assert read("a,b\na,b\nb,a\n") == {"a": ["a", "b"], "b": ["b", "a"]}
    assert read("sex,n\nTotal,3\nF,1\nM,2\nTotal,4\n")["n"] == [3, 1, 2, 4]


@pytest.mark.parametrize(
    "lines", [["Hi, you", "Go", "One, two, three"], ["Doe, Jo", "Roe, Al", "Poe, Ed"]]
)
def test_one_column_of_prose_is_not_split_at_its_commas(read, lines):
    assert read("\n".join(["text", *lines])) == {"text": lines}


def test_one_column_of_decimal_commas(read):
    assert read("x\n1,5\n2,25\n3,5\n") == {"x": [1.5, 2.25, 3.5]}


def test_repeated_and_blank_names_are_those_of_pandas(read):
    with pytest.warns(TallybayesWarning, match="repeats column names"):
        assert list(read(",a,a,b\n0,1,2,3\n")) == ["Unnamed: 0", "a", "a.1", "b"]


def test_no_header(read, save):
    assert read(BODY, header=False)["column2"] == TABLE["size"]
    with pytest.warns(TallybayesWarning, match="--no-header"):
        read("a,1.5\nb,2.5\n")
    with (
        open_tables(save(BODY), ReadOptions(header=False), Notes(warn)) as tables,
        pytest.warns(TallybayesWarning, match="taken as 'town', 'size', 'class'"),
    ):
        assert next(tables.batches(dict.fromkeys(TABLE, Expect("auto")))).to_pydict() == TABLE


def test_skipping_lines(read):
    assert read("a,b,c\n\n" + CLEAN, skip_lines=2) == TABLE
    with pytest.raises(InputError, match="nothing after its first 9 lines"):
        read(CLEAN, skip_lines=9)


def test_names_match_in_any_case_and_absent_ones_are_named_together(save):
    with open_tables(
        save(CLEAN.replace("town", "Town Name")), ReadOptions(), Notes(warn)
    ) as tables:
        assert tables.match("town_name") == "Town Name"
        wanted = {"SIZE": Expect("number")}
        batch = next(tables.batches(wanted, keep=["size"]))
        assert batch.to_pydict() == {"SIZE": TABLE["size"], "size": ["1.5", "20", ""]}
        with pytest.raises(InputError, match=r"no columns 'sise', 'age'\. Did you mean 'size'"):
            next(tables.batches({"sise": Expect("auto"), "age": Expect("auto")}))


def test_several_files_each_have_their_own_form(save):
    paths = [save("x,y\n1,a\n", "1.csv"), save("Y;X\nb;2,5\n", "2.csv"), save("x,y\n", "3.csv")]
    paths.append(save('{"x": 3, "y": 7}', "4.jsonl"))
    assert read_table(paths).to_pydict() == {"x": [1, 2.5, 3], "y": ["a", "b", "7"]}
    with pytest.raises(InputError, match=r"5\.csv has no column 'y'"):
        read_table([*paths, save("x,z\n1,2\n", "5.csv")])


def test_a_header_alone_is_a_table(read):
    assert read("x,y\n") == {"x": [], "y": []}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (bytes(range(256)), "is not text"),
        ("<!DOCTYPE html><p>Sign in", "web page"),
        *[(QUIET[name][:-9], f"incomplete {name}") for name in ("gzip", "bz2", "xz", "zstd")],
    ],
)
def test_what_is_no_table_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*gone\.csv: No such file"):
        read_table(tmp_path / "gone.csv")


@pytest.mark.parametrize(
    "option", [{"delimiter": "ab"}, {"encoding": "hex"}, {"decimal": ";"}, {"date_order": "dym"}]
)
def test_bad_options_are_refused(option):
    with pytest.raises(InputError, match=repr(*option.values())):
        ReadOptions(**option)
