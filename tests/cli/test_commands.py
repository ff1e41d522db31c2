"""demo, train, predict, show and explain."""

import io
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayes, load
from tests.support import run, shared_data

DAY = "outlook=sunny temp=cool humidity=high windy=true"


def test_the_demo_works_through_the_textbook_example(command):
    shown = command("demo").out
    assert "2/9 · 3/9 · 3/9 · 3/9 = 0.0082, × 9/14 = 0.0053" in shown
    assert "0/5" in shown
    assert f"{1250 / 8621:.4f}" in shown
    assert "P(spam)" in shown


def test_the_adult_table_needs_no_preparation():
    adult_path = shared_data("tables/adult.csv.gz")
    run("train", adult_path, "--target", "income", "--plain", "-o", "adult.tally")
    printed = pd.read_csv(io.StringIO(run("predict", "adult.tally", adult_path).stdout))
    table = pd.read_csv(adult_path)
    expected = NaiveBayes().fit(table, "income")
    assert list(printed) == ["prediction", "p_<=50K", "p_>50K"]
    np.testing.assert_allclose(printed.iloc[:, 1:], expected.predict_proba(table), rtol=1e-9)
    assert (printed["prediction"] == expected.predict(table)).all()


@pytest.mark.parametrize(
    ("flags", "no"),
    [
        ("", 3025 / 4201),
        ("--m 0", 486 / 611),
        ("--m 0 --priors uniform", 4374 / 4999),
        ("--m 0 --priors no=0.5,yes=0.5", 4374 / 4999),
        ("--m 0 --priors no=5/14,yes=9/14", 486 / 611),
        ("--m 0 --kind categorical", 486 / 611),
        ("--m 3 --jobs 2", 55 / 79),
    ],
)
def test_flags_set_the_model(command, flags, no):
    command(f"train weather.csv --target play --plain {flags} -o w.tally")
    result = json.loads(command(f"explain w.tally {DAY} --json").out)
    assert result["probabilities"]["no"] == pytest.approx(no)


def test_the_weather_table_is_too_small_to_tune(command):
    assert "cautious defaults" in command("train weather.csv -t play -o w.tally").err
    result = json.loads(command(f"explain w.tally {DAY} --json").out)
    assert 5 / 14 < result["probabilities"]["no"] < 3025 / 4201  # The prior, and the plain model.


@pytest.mark.usefixtures("trained")
def test_a_row_of_a_file_is_explained_as_it_is_predicted(command):
    command("predict w.tally weather.csv --keep play -o out.parquet")
    predicted = pd.read_parquet("out.parquet")
    assert predicted["play"].tolist() == pd.read_csv("weather.csv")["play"].tolist()
    result = json.loads(command("explain w.tally weather.csv --row 14 --json").out)
    assert result["probabilities"]["no"] == pytest.approx(predicted["p_no"][13])


def test_a_text_without_quotes_is_not_explained_by_its_last_word(command):
    NaiveBayes().fit(["cheap pills", "team lunch"], ["spam", "ham"]).save("m.tally")
    # One word of two, in a vocabulary of four: 2/6 against 1/6.
    result = json.loads(command("explain m.tally cheap --json").out)
    assert result["probabilities"]["spam"] == pytest.approx(2 / 3)
    assert "quoting spaces" in command("explain m.tally cheap lunch", status=1).err


@pytest.mark.usefixtures("trained")
def test_show(command):
    outlook = json.loads(command("show w.tally --json").out)["columns"]["outlook"]
    assert outlook["counts"]["sunny"] == {"no": 3, "yes": 2}
    assert outlook["probabilities"]["sunny"] == pytest.approx({"no": 4 / 8, "yes": 3 / 12})
    assert command("show w.tally").out.strip() == str(load("w.tally").tables(20))


@pytest.mark.usefixtures("trained")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train absent.csv -t play -o m", "absent.csv"),
        ("train empty.csv -t play -o m", "empty.csv"),
        ("train header.csv -t play -o m", "no rows"),
        ("train weather.csv -t Plays -o m", "'play'"),
        ("train weather.csv -o m", "Give --target one of 'outlook'"),
        ("train numbers.csv -t price -o m", "continuous"),
        ("train numbers.csv -t sold --weight n -o m", "Row 2 has the weight -1"),
        ("train weather.csv -t play --m -1 -o m", "m is -1"),
        ("train weather.csv -t play --kind temp=warm -o m", "'warm' is not a kind"),
        ("train weather.csv -t play --kind Play=text -o m", "'play' is the target"),
        ("train numbers.csv -t sold --weight n --pair n price -o m", "'n' is the weight"),
        ("train weather.csv -t play --kind temp=text(ngrams=[{[]}]) -o m", "ngrams is"),
        ("learn w.tally weather.csv -t temp", "'temp' is the target"),
        ("predict w.tally weather.csv --rename temp heat", "columns are 'outlook', 'heat'"),
        ("train weather.csv -t play -o nowhere/m", "nowhere/m: its folder does not exist"),
        ("train weather.csv -t play -o weather.csv", "would replace an input"),
        ("predict cut.tally weather.csv -o m", "cut.tally is truncated"),
        ("predict weather.csv w.tally", "the model comes before the data"),
        ("predict w.tally numbers.csv -o m.csv", "'outlook'"),
        ("explain w.tally outlok=sunny", "'outlook'"),
        ("explain w.tally weather.csv --row 15", "only 14 rows"),
        ("learn absent.tally weather.csv", "Cannot read the model absent.tally"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(command, line, message):
    Path("empty.csv").touch()
    Path("header.csv").write_text("outlook,play\n", "utf-8")
    Path("numbers.csv").write_text("n,price,sold\n1,1.5,y\n-1,2.25,n\n2,3.75,y\n1,4.5,n\n", "utf-8")
    Path("cut.tally").write_bytes(Path("w.tally").read_bytes()[:100])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed = command(line, status=1)
    assert printed.err.count("Error:") == 1
    assert message in printed.err
    assert not printed.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_leak_an_emptied_column_and_another_unit_get_notes(command):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"discount": rng.random(300) * 0.3, "left": rng.random(300) < 0.4})
    rows["why"] = np.where(rows["left"], rng.choice(["price", "moved"], 300), None)
    rows.to_csv("old.csv", index=False)
    rows.assign(discount=rows["discount"] * 100, why=None).to_csv("new.csv", index=False)
    for line in ("evaluate old.csv -t left", "train old.csv -t left -o m.tally"):
        assert command(line).err.count("read from 'why' alone") == 1
    assert not command("predict m.tally old.csv").err
    notes = command("predict m.tally new.csv").err
    assert "nothing in 'why'" in notes
    assert "'discount' has drifted" in notes
    assert "its unit" in notes


def imported_by(code):
    code += "\nimport sys; print(*sys.modules, file=open('modules', 'w'))"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    return {name.partition(".")[0] for name in Path("modules").read_text("utf-8").split()}


def test_the_slow_libraries_are_not_imported():
    assert not imported_by("import tallybayes") & {"numpy", "pyarrow", "sklearn"}
    pd.read_csv("weather.csv").assign(x=np.arange(14) / 3).to_parquet("weather.parquet")
    lines = [
        "train weather.parquet weather.parquet -t play -o w.tally",
        "train weather.csv -t play --plain -o w.tally",
        "predict w.tally weather.csv",
    ]
    code = f"from tallybayes.cli.app import run\nassert not any(run(x.split()) for x in {lines})"
    assert not imported_by(code) & {"pandas", "sklearn"}


def test_progress_shows_on_a_terminal_only():
    header, *rows = Path("weather.csv").read_text("utf-8").splitlines(keepends=True)
    Path("long.csv").write_text(header + "".join(rows) * 30_000, "utf-8")
    arguments = ["train", "long.csv", "-t", "play", "--plain", "-o", "w.tally"]
    assert "%" not in run(*arguments).stderr
    screen, terminal = pty.openpty()
    line = [sys.executable, "-m", "tallybayes", *arguments]
    with subprocess.Popen(line, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)  # So that reading fails, and does not hang, if the command does.
        shown = b""
        while b"420,000 rows in 2 classes" not in shown:
            shown += os.read(screen, 4096)
    assert b"%" in shown


def test_the_python_twin_gives_the_same_answers(command):
    twin = {"env": os.environ | {"TALLYBAYES_KERNEL": "python"}}
    assert "python kernel" in run("--version", **twin).stdout
    assert run("demo", **twin).stdout == command("demo").out


@pytest.mark.parametrize(
    ("typed", "offered"), [("pre", "predict"), ("train --pl", "--plain"), ("mail fi", "filter")]
)
def test_shell_completion(typed, offered):
    asking = {"COMP_WORDS": f"tallybayes {typed}", "COMP_CWORD": str(len(typed.split()))}
    environment = os.environ | asking | {"_TALLYBAYES_COMPLETE": "bash_complete"}
    assert run(env=environment).stdout.split() == [f"plain,{offered}"]
