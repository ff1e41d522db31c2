"""learn, unlearn, merge and train --like, and what happens when they are cut short."""

import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tallybayes.model import file
from tests.support import WEATHER, run

pytestmark = pytest.mark.usefixtures("trained")
HEADER, *ROWS = WEATHER.read_text("utf-8").splitlines(keepends=True)


def tally(path):
    return file.load(path).tally


@pytest.fixture
def halves():
    # The first has one class, so the second brings a new one.
    Path("a.csv").write_text("".join([HEADER, *ROWS[:2]]), "utf-8")
    Path("b.csv").write_text("".join([HEADER, *ROWS[2:]]), "utf-8")


@pytest.mark.usefixtures("halves")
def test_learning_merging_and_unlearning_are_exact(command):
    command("train a.csv --target play --plain --m 1 -o a.tally")
    command("train b.csv --like a.tally -o b.tally")
    command("merge a.tally b.tally -o merged.tally")
    assert tally("merged.tally") == tally("w.tally")
    command("unlearn merged.tally b.csv")
    assert tally("merged.tally") == tally("a.tally")
    assert "New to the model: the class 'yes'" in command("learn a.tally b.csv").err
    assert tally("a.tally") == tally("w.tally")
    assert json.loads(command("show b.tally --json").out)["settings"]["m"] == 1


def test_a_job_that_is_run_again_changes_nothing(command, halves):
    command("learn w.tally a.csv a.csv --decay 0.5")
    assert tally("w.tally").class_counts.tolist() == [5 / 2 + 2, 9 / 2]
    before = Path("w.tally").read_bytes()
    Path("a.csv").rename("copy.csv")
    assert "already learnt: 'copy.csv'" in command("learn w.tally copy.csv --decay 0.5").err
    assert Path("w.tally").read_bytes() == before
    command("learn w.tally copy.csv --again")
    command("unlearn w.tally copy.csv")
    assert "already learnt" in command("learn w.tally copy.csv").err
    command("unlearn w.tally copy.csv")
    assert "Learnt 2 rows" in command("learn w.tally weather.csv copy.csv").err


def test_other_rows_or_labels_of_the_same_file_are_learnt(command):
    with pd.ExcelWriter("book.xlsx") as book:
        for month in ("Jan", "Feb"):
            rows = pd.read_csv("weather.csv").assign(second="no")
            rows.to_excel(book, sheet_name=month, index=False)
    for flags in ("--sheet Jan", "--sheet Feb", "--sheet Feb --target second"):
        assert "Learnt 14 rows" in command(f"learn w.tally book.xlsx {flags}").err
    assert "already learnt" in command("learn w.tally book.xlsx --sheet Jan -t play").err


def test_a_large_file_that_differs_in_one_row_is_another(command, monkeypatch):
    monkeypatch.setattr("tallybayes.cli.fingerprints._MOST_HASHED", 100)
    rows = ROWS * 100
    Path("a.csv").write_text("".join([HEADER, *rows]), "utf-8")
    rows[700] = rows[700].replace("sunny", "rainy")
    Path("b.csv").write_text("".join([HEADER, *rows]), "utf-8")
    assert "Learnt 2,800 rows" in command("learn w.tally a.csv b.csv a.csv").err


def test_a_file_that_was_learnt_can_still_be_retuned_on(command):
    Path("a.csv").write_text("x,y\n" + "".join(f"{i},{'AB'[i > 30]}\n" for i in range(60)), "utf-8")
    command("train a.csv -t y --plain --kind x=numeric -o m.tally")
    command("learn m.tally a.csv --retune")
    assert file.load("m.tally").tuning
    assert tally("m.tally").class_counts.sum() == 60


def test_weights_and_another_target(command):
    Path("more.csv").write_text(
        "".join(["n," + HEADER.replace("play", "y"), *("2," + r for r in ROWS)]), "utf-8"
    )
    command("learn w.tally more.csv --weight n --target y")
    command("train weather.csv weather.csv weather.csv -t play --plain -o thrice.tally")
    assert tally("w.tally") == tally("thrice.tally")


def test_an_overdraft_is_refused(command):
    Path("never.csv").write_text(HEADER + "overcast,hot,high,false,no\n", "utf-8")
    before = Path("w.tally").read_bytes()
    assert "'overcast'" in command("unlearn w.tally never.csv", status=1).err
    assert Path("w.tally").read_bytes() == before


def test_models_that_count_differently_are_told_the_way_out(command):
    command("train weather.csv -t play --plain --kind temp=text -o other.tally")
    message = command("merge w.tally other.tally -o both.tally", status=1).err
    assert "'temp' is 'text' against 'categorical'" in message
    assert "--like" in message


def learner(source, **options):
    line = [sys.executable, "-m", "tallybayes", "learn", "--again", "w.tally", source]
    return subprocess.Popen(line, stderr=subprocess.PIPE, **options)


def test_learners_at_once_all_count():
    learners = [learner("weather.csv") for _ in range(4)]
    assert [each.communicate() and each.returncode for each in learners] == [0] * 4
    assert tally("w.tally").class_counts.tolist() == [5 * 5, 5 * 9]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_learner_that_is_stopped_leaves_the_old_model_and_no_lock(command, blow):
    before = Path("w.tally").read_bytes()
    # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
    listening = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.default_int_handler)}
    stopped = learner("-", stdin=subprocess.PIPE, **listening)
    # This is far more than a pipe holds, so once it is written the learner is under way.
    stopped.stdin.write("".join([HEADER, *ROWS * 20_000]).encode())
    stopped.stdin.flush()
    stopped.send_signal(blow)
    assert b"Traceback" not in stopped.communicate()[1]
    assert stopped.returncode in (-blow, 128 + blow)
    assert Path("w.tally").read_bytes() == before
    command("learn w.tally weather.csv --again")
    assert sorted(os.listdir()) == ["w.tally", "weather.csv"]


def test_a_disk_that_fills_leaves_the_old_model():
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    before = Path("w.tally").read_bytes()
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    result = run(
        "learn",
        "--again",
        "w.tally",
        "weather.csv",
        status=1,
        preexec_fn=little_room,
        env=environment,
    )
    assert "Cannot write w.tally" in result.stderr
    assert Path("w.tally").read_bytes() == before
    assert sorted(os.listdir()) == ["w.tally", "weather.csv"]


def test_a_model_trained_like_another_does_not_claim_its_unlabelled_rows(command):
    Path("few.csv").write_text("text,y\n" + "cheap pills,spam\nteam lunch,ham\n" * 5, "utf-8")
    Path("rest.csv").write_text("text\ncheap offer\nteam notes\n", "utf-8")
    command("train few.csv -t y --plain --kind text=text --unlabelled rest.csv -o a.tally")
    command("train few.csv --like a.tally -o b.tally")
    assert "2 unlabelled rows" in file.load("a.tally").reasons["text"]
    assert file.load("b.tally").reasons["text"] == "it was given"
