"""A folder of tables is one table, with a column for each key=value in its subfolders' names."""

import shutil
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from tallybayes import NaiveBayes, TallybayesWarning, load, read_table
from tallybayes.errors import InputError

ROWS = pd.DataFrame(
    {
        "size": list("SLSLLS"),
        "y": list("AAABBB"),
        "region": ["north", "north", "a/b c", "a/b c", None, "north"],
        "month": [9, 10, 10, 10, 9, 9],
    }
)


def write(rows, folder, format="parquet", by=("region", "month")):
    options = {"partitioning_flavor": "hive", "existing_data_behavior": "overwrite_or_ignore"}
    table = pa.Table.from_pandas(rows, preserve_index=False)
    ds.write_dataset(table, folder, format=format, partitioning=list(by), **options)
    return folder


def tally(path):
    return load(path)._model.tally


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_lake_is_the_table_that_pyarrow_reads(tmp_path, save, train, predict, format):
    lake = write(ROWS, tmp_path / "lake", format)
    for clutter in ("_SUCCESS", ".part-0.crc", "_temporary/0/a.csv", "region=x/month=1/empty.csv"):
        save("", f"lake/{clutter}")
    dataset = ds.dataset(sorted(lake.rglob("part*")), format=format, partitioning="hive")
    assert read_table(lake).to_pylist() == dataset.to_table().to_pylist()
    expected = NaiveBayes().fit(ROWS, "y")
    assert NaiveBayes().fit(dataset, "y")._model.tally == expected._model.tally
    assert tally(model := train(lake)) == expected._model.tally
    assert predict(model, lake) == pytest.approx(expected.predict_proba(dataset)[:, 0])
    assert read_table(dataset.files) == read_table(lake)


def test_one_partition_gives_its_columns_to_a_model_that_has_them(tmp_path, train, command):
    model = train(lake := write(ROWS, tmp_path / "lake"))
    (part,) = lake.glob("region=north/month=10/*")
    expected = load(model).predict_proba(ROWS[1:2])[0, 0]
    for path in (part, part.parent):
        _, row = command("predict", model, path, "--keep", "region").split()
        assert row.split(",")[:2] == ["north", "A"]
        assert float(row.split(",")[2]) == pytest.approx(expected)
    with pytest.warns(TallybayesWarning, match="every row the same 'region', 'month'"):
        assert read_table(part).column_names == ["size", "y"]


def test_the_label_may_be_the_partition(tmp_path, train):
    lake = write(ROWS, tmp_path / "lake", by=["y"])
    assert tally(train(lake)) == NaiveBayes().fit(ROWS, "y")._model.tally


def test_learning_a_lake_again_adds_its_new_files(tmp_path, train, command):
    # The new month's file has the very bytes of an old one.
    later = ROWS[1:2].assign(month=11)
    model = train(lake := write(ROWS, tmp_path / "lake", "csv"))
    write(later, lake, "csv")
    with pytest.warns(TallybayesWarning, match="Skipped 4 files that the model has already"):
        command("learn", model, lake)
    assert tally(model) == NaiveBayes().fit(pd.concat([ROWS, later]), "y")._model.tally


def test_each_file_is_read_as_it_is_written(tmp_path, save):
    save("x,y\n1.5,a\n", "parts/zip=01234/a.csv")
    save("Y;X\nb;2,5\n", "parts/zip=90210/b.csv")
    save("About these", "parts/README.md")
    with pytest.warns(TallybayesWarning, match="skipped 1 file such as README.md"):
        found = read_table(tmp_path / "parts").to_pydict()
    assert found == {"x": [1.5, 2.5], "y": ["a", "b"], "zip": ["01234", "90210"]}


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json"])
def test_a_table_whose_files_may_hold_deleted_rows_is_refused(tmp_path, save, log):
    lake = write(ROWS, tmp_path / "lake")
    save("{}", f"lake/{log}")
    with pytest.raises(InputError, match="may hold deleted rows"):
        read_table(lake)


def test_predictions_do_not_replace_a_file_of_the_lake(tmp_path, train, command):
    model = train(lake := write(ROWS, tmp_path / "lake"))
    with pytest.raises(InputError, match="would replace an input"):
        command("predict", model, lake, "-o", next(lake.rglob("part*")))


def test_reading_a_lake_does_not_import_pandas(tmp_path):
    lake = write(ROWS, tmp_path / "lake")
    code = "import sys, tallybayes; tallybayes.read_table(sys.argv[1]); print(list(sys.modules))"
    assert b"'pandas'" not in subprocess.check_output([sys.executable, "-c", code, lake])


def test_a_partition_takes_the_spelling_of_most_rows_and_not_of_the_first(tmp_path, train):
    rows = pd.DataFrame({"size": ["S", "L"] * 20, "y": ["LEFT"] + ["Left"] * 29 + ["Stayed"] * 10})
    # Some file systems take y=LEFT and y=Left for one folder.
    for i, (_, part) in enumerate(rows.groupby("y")):
        write(part, tmp_path / "lake" / f"batch={i}", "csv", ["y"])
    with pytest.warns(TallybayesWarning, match="'LEFT' as 'Left'"):
        model = train(tmp_path / "lake")
    assert (tally(model).classes, list(tally(model).class_counts)) == (["Left", "Stayed"], [30, 10])


def compacted(lake):
    shutil.rmtree(lake / "month=10")
    write(pd.concat([ROWS[ROWS.month == 10][::-1], ROWS[1:2]]), lake, "csv", ["month"])


def repartitioned(lake):
    shutil.rmtree(lake)
    write(ROWS, lake, "csv", ["region"])


def partly_repartitioned(lake):
    shutil.rmtree(lake / "month=10")
    write(ROWS[ROWS.month == 10], lake, "csv", ["month", "region"])


@pytest.mark.parametrize("rewrite", [compacted, repartitioned, partly_repartitioned])
def test_a_rewritten_lake_is_not_learnt_twice(tmp_path, train, command, rewrite):
    model = train(lake := write(ROWS, tmp_path / "lake", "csv", ["month"]))
    before = model.read_bytes()
    rewrite(lake)
    with pytest.raises(InputError, match=r"lost (1 file|2 files) that the model learnt"):
        command("learn", model, lake)
    assert model.read_bytes() == before


def test_a_lake_whose_old_partitions_are_dropped_goes_on_being_learnt(tmp_path, train, command):
    months = [ROWS.assign(month=month) for month in range(1, 5)]
    model = train(lake := write(pd.concat(months[:2]), tmp_path / "lake", "csv", ["month"]))
    for month, rows in enumerate(months[2:], 3):
        shutil.rmtree(lake / f"month={month - 2}")
        with pytest.warns(TallybayesWarning, match="Skipped 1 file"):
            command("learn", model, write(rows, lake, "csv", ["month"]))
    assert tally(model) == NaiveBayes().fit(pd.concat(months), "y")._model.tally


def test_a_folder_that_is_emptied_each_month_is_learnt_by_its_files(save, train, command):
    january = save("x,y\nu,A\nv,B\n", "drop/january.csv")
    model = train(january.parent)
    january.unlink()
    february = save("x,y\nw,A\n", "drop/february.csv")
    with pytest.raises(InputError, match="name only the files"):
        command("learn", model, february.parent)
    command("learn", model, february)
    assert list(tally(model).class_counts) == [2, 1]
