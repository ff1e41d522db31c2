"""The release's commands and flags are still accepted, and what programs read is unchanged."""

import csv
import pkgutil
import re
import shutil
import sys
import tomllib

import pytest

from tallybayes import load
from tests.released import commands
from tests.released.recordings import FORMATS, RELEASED, assert_matches, recording
from tests.support import ROOT

EXPECTED = recording("commands")
SCRIPTS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["scripts"]


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Call a program's entry point in this process, since a hundred new ones take a minute."""
    monkeypatch.chdir(tmp_path)
    for name, value in commands.prepare(tmp_path).items():
        monkeypatch.setenv(name, value)
    # The programs set these for a whole process, which here is pytest's.
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    for function in "signal.signal", "gc.freeze", "gc.set_threshold":
        monkeypatch.setattr(function, lambda *_: None)

    def call(line, program="tallybayes", status=0):
        arguments, source = commands.split(line)
        monkeypatch.setattr(sys, "argv", [program, *arguments])
        with open(source, encoding="utf-8") as stdin:
            monkeypatch.setattr(sys, "stdin", stdin)
            returned = pkgutil.resolve_name(SCRIPTS[program])()
        printed = capfd.readouterr()
        assert returned == status, printed.err
        return printed.out

    return call


@pytest.mark.parametrize("name", commands.ACCEPTED)
def test_a_released_command_line_succeeds(run, name):
    run(commands.ACCEPTED[name], status=0)


@pytest.mark.parametrize("name", commands.JSON)
def test_json_keeps_its_keys(run, name):
    keys = commands.json_keys(run(commands.JSON[name]))
    assert set(EXPECTED[f"json {name}"]) - set(keys) == set()


def cells(output):
    """Read `predict`'s rows, with probabilities as numbers and without the reasons."""
    rows = []
    for row in csv.DictReader(output.splitlines()):
        kept = {name: cell for name, cell in row.items() if not name.startswith("reason_")}
        rows.append([float(cell) if name.startswith("p_") else cell for name, cell in kept.items()])
    return rows


@pytest.mark.parametrize("name", commands.PREDICT)
def test_predict_writes_the_same_columns_and_cells(run, name):
    output, expected = run(commands.PREDICT[name]), EXPECTED[f"predict {name}"]
    assert output.splitlines()[0] == expected.splitlines()[0]
    assert_matches(cells(output), cells(expected))


@pytest.mark.parametrize("name", commands.TRAINED)
@pytest.mark.parametrize("format", FORMATS[1:])  # Format 1 holds no file conventions.
def test_a_trained_model_reads_files_as_it_did_and_goes_on_learning(run, format, name):
    expected = recording(f"{format}/trained")[name]
    _, new_rows = commands.TRAINED[name]
    shutil.copy(RELEASED / format / "trained" / f"{name}.tally", "model.tally")
    assert_matches(load("model.tally").classes_.tolist(), [1, 2, 10])
    assert_matches(cells(run(f"predict model.tally {new_rows}")), cells(expected["predicted"]))
    run(f"learn model.tally {new_rows}")
    assert_matches(cells(run(f"predict model.tally {new_rows}")), cells(expected["learnt"]))


def test_a_small_trained_model_predicts_what_arithmetic_says(run, tmp_path):
    """It learnt the rows.tsv beside it: --plain, with two bins of amounts and times, and codes."""
    shutil.copy(RELEASED / "format_2" / "small" / "plain.tally", tmp_path)
    row = "amount\tat\topened\tpostcode\tnote\n2.500\t8:00 PM\t-999\t10115\t\n"
    (tmp_path / "row.tsv").write_text(row, "utf-8")
    # The prior; then the upper bin of amounts, the later bin of times, and the postcode.
    a = 3 / 5 * 1 / 4 * 1 / 5 * 3 / 5
    b = 2 / 5 * 2 / 4 * 3 / 4 * 1 / 4
    assert_matches(cells(run("predict plain.tally row.tsv")), [["B", a / (a + b), b / (a + b)]])


def shortened(output):
    """Cut probabilities to nine decimals, since their last digits depend on the machine."""
    return re.sub(r"(\.\d{9})\d+", r"\1", output)


@pytest.mark.parametrize("name", commands.MAIL)
def test_mail_prints_the_same(run, name):
    assert shortened(run(commands.MAIL[name])) == shortened(EXPECTED[f"mail {name}"])


@pytest.mark.parametrize("name", commands.BOGOFILTER)
def test_bogofilter_gives_the_same_status_and_output(run, name):
    expected = EXPECTED[f"bogofilter {name}"]
    output = run(commands.BOGOFILTER[name], "tallybayes-bogofilter", expected["status"])
    assert shortened(output) == shortened(expected["output"])


@pytest.mark.parametrize("flag", ["-V", "--version", "-h", "--help"])
def test_bogofilter_names_itself(run, flag):
    assert "bogofilter" in run(flag, "tallybayes-bogofilter")
