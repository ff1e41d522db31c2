"""learn, unlearn, merge and train --like, and what happens when they are cut short."""

import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tallybayes.model import file
from tests.support import WEATHER, run

pytestmark = pytest.mark.usefixtures("trained")
HEADER, *ROWS = WEATHER.read_text().splitlines(keepends=True)


def tally(path):
    return file.load(path).tally


@pytest.fixture
def halves():
    # The first has one class, so the second brings a new one.
    Path("a.csv").write_text("".join([HEADER, *ROWS[:2]]))
    Path("b.csv").write_text("".join([HEADER, *ROWS[2:]]))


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


def test_weights_and_another_target(command):
    Path("more.csv").write_text(
        "".join(["n," + HEADER.replace("play", "y"), *("2," + r for r in ROWS)])
    )
    command("learn w.tally more.csv --weight n --target y")
    command("train weather.csv weather.csv weather.csv -t play --plain -o thrice.tally")
    assert tally("w.tally") == tally("thrice.tally")


def test_an_overdraft_is_refused(command):
    Path("never.csv").write_text(HEADER + "overcast,hot,high,false,no\n")
    before = Path("w.tally").read_bytes()
    assert "'overcast'" in command("unlearn w.tally never.csv", status=1).err
    assert Path("w.tally").read_bytes() == before


def test_models_that_count_differently_are_told_the_way_out(command):
    command("train weather.csv -t play --plain --kind temp=text -o other.tally")
    message = command("merge w.tally other.tally -o both.tally", status=1).err
    assert "'temp' is 'text' against 'categorical'" in message
    assert "--like" in message


def learner(source, **options):
    line = [sys.executable, "-m", "tallybayes", "learn", "w.tally", source]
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
    command("learn w.tally weather.csv")
    assert sorted(os.listdir()) == ["w.tally", "weather.csv"]


def test_a_disk_that_fills_leaves_the_old_model():
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    before = Path("w.tally").read_bytes()
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    result = run(
        "learn", "w.tally", "weather.csv", status=1, preexec_fn=little_room, env=environment
    )
    assert "Cannot write w.tally" in result.stderr
    assert Path("w.tally").read_bytes() == before
    assert sorted(os.listdir()) == ["w.tally", "weather.csv"]


def test_a_model_trained_like_another_does_not_claim_its_unlabelled_rows(command):
    Path("few.csv").write_text("text,y\n" + "cheap pills,spam\nteam lunch,ham\n" * 5)
    Path("rest.csv").write_text("text\ncheap offer\nteam notes\n")
    command("train few.csv -t y --plain --kind text=text --unlabelled rest.csv -o a.tally")
    command("train few.csv --like a.tally -o b.tally")
    assert "2 unlabelled rows" in file.load("a.tally").reasons["text"]
    assert file.load("b.tally").reasons["text"] == "it was given"
