"""The stand-in, beside the real bogofilter and under the calls that mail clients make."""

import re
import subprocess

import pytest

from tallybayes.cli.bogofilter_options import BogofilterOptions
from tallybayes.cli.messages import UsageError
from tallybayes.mail.cutoffs import SavedCutoffs
from tests.mail.made_up import (
    BOGOFILTER,
    HAM,
    SPAM,
    STRANGE,
    bogofilter,
    english,
    maildir,
    many,
    mbox,
)
from tests.support import ROOT, program

FORGED = b"X-Bogosity: Spam,\n tests=bogofilter\n" + HAM
CALLS = [
    *(([flags], SPAM) for flags in ("-v", "-t", "-TT", "-p", "-pe", "--unicode=yes")),
    *(([flags], HAM) for flags in ("-l", "-e", "-v", "-t")),
    *(([flags], STRANGE) for flags in ("-e", "-T", "-t", "-v", "-p")),
    (["-T"], b""),
    (["-Tb"], b""),
    (["-Ht", "--stats-in-header=no", "--max-token-len=40"], SPAM),
    (["-t", "--report-unsure", "--debug-to-stdout", "--debug-flags=c", "--thresh-update=0"], HAM),
    (["--terse=yes", "--nonspam-exits-zero"], HAM),
    (["--terse=no"], HAM),
    (["-Mp"], mbox([b"X-Mozilla-Status: 0009\n" + SPAM, HAM])),
    (["-sp"], english("spam", 0)),
    (["-p"], FORGED),
    (["-p"], SPAM.replace(b"\n", b"\r\n")),
    (["-p", "--spam-header-name=X-Junk"], SPAM),
    (["-Mt"], mbox([SPAM, HAM])),
    (["-Mp"], mbox([SPAM, HAM])),
    (["-t", "-I", "ham"], b""),
    (["-t", "-B", "ham", "spam"], b""),
    (["-v", "-B", "Maildir"], b""),
    (["-Mtv", "-B", "box"], b""),
    (["-TTb"], b"spam\nham\n"),
    (["-v", "-I", "Maildir"], b""),
    (["-t", "-o", "0.4,0.2"], STRANGE),
    (["-t", "-o", ",0.9"], STRANGE),
    (["-t", "-o", "0.9,0"], STRANGE),
    *((flags, SPAM) for flags in (["-sn"], ["-us"], ["stray"], ["-I", "absent"], ["-d", "absent"])),
]


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    """One folder that both programs have learnt in."""
    folder = tmp_path_factory.mktemp("both")
    for command in [program("bogofilter")], BOGOFILTER:
        for flag, label in ("-s", "spam"), ("-n", "ham"):
            box = mbox(many(label, range(40)))
            assert bogofilter("-Cd", folder, flag, input=box, command=command).returncode == 0
    for name, data in {"spam": SPAM, "ham": HAM, "box": mbox([HAM, SPAM])}.items():
        (folder / name).write_bytes(data)
    maildir(folder / "Maildir", [SPAM])
    return folder


@pytest.mark.parametrize(("flags", "message"), CALLS, ids=[" ".join(c[0]) for c in CALLS])
def test_status_and_output_are_bogofilter_s_but_for_the_digits(shared_folder, flags, message):
    seen = []
    for command in [program("bogofilter")], BOGOFILTER:
        result = bogofilter("-Cd.", *flags, input=message, command=command, cwd=shared_folder)
        digits_hidden = re.sub(rb"[01]\.\d{6,}", lambda m: b"#" * len(m[0]), result.stdout)
        seen.append((result.returncode, digits_hidden))
    assert seen[1] == seen[0]


def test_every_option_in_bogofilter_s_help_is_accepted_or_listed_as_refused():
    usage = bogofilter("--help", command=[program("bogofilter")])
    options = set(
        re.findall(r"(?<= )(--[a-z-]+|-[A-Za-z])", (usage.stdout + usage.stderr).decode())
    )
    assert len(options) > 80
    refused = set()
    for option in options - {"--option"}:
        try:
            BogofilterOptions([option, "1"])
        except UsageError:
            refused.add(option)
    listed = re.search(r"(?m)^\| Refused \|.*", (ROOT / "docs/bogofilter.md").read_text("utf-8"))[0]
    assert refused == set(re.findall(r"`(-[\w-]+)`", listed))


def test_update_skips_scores_within_the_threshold_of_0_or_1(trained):
    for threshold, n_spam in (0.1, 40), (1e-12, 41):
        assert bogofilter("-u", f"--thresh-update={threshold}", input=SPAM).returncode == 0
        assert trained.stats()["messages"]["spam"] == n_spam


def test_the_store_is_beside_the_word_list_which_is_left_alone(tmp_path, monkeypatch):
    for name in "flag", "variable":
        (tmp_path / name).mkdir()
        (tmp_path / name / "wordlist.db").write_bytes(b"theirs")
    monkeypatch.setenv("BOGOFILTER_DIR", str(tmp_path / "variable"))
    bogofilter("-s", "-d", tmp_path / "flag", input=SPAM)
    assert [path.parent.name for path in tmp_path.rglob("tallybayes.db")] == ["flag"]
    bogofilter("-s", input=SPAM)
    assert sorted(path.parent.name for path in tmp_path.rglob("tallybayes.db")) == [
        "flag",
        "variable",
    ]
    assert [path.read_bytes() for path in tmp_path.rglob("wordlist.db")] == [b"theirs"] * 2


def test_evolution_learns_one_ham_when_there_is_no_store():
    large = SPAM + b"filler\n" * 100_000
    with subprocess.Popen([*BOGOFILTER, "--unicode=yes"], stdin=subprocess.PIPE) as process:
        process.stdin.write(large)  # This raises if the pipe is closed early.
    assert process.returncode == 3
    assert bogofilter("--unicode=yes", "--register-ham", input=HAM).returncode == 0
    result = bogofilter("-T", input=HAM)
    assert (result.returncode, result.stdout) == (2, b"U 0.52\n")


def test_claws_gets_each_answer_before_it_sends_the_next_path(trained, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*BOGOFILTER, "-T", "-b"], **pipes) as process:
        for letter, message in ("S", SPAM), ("H", HAM):
            path = tmp_path / f"a {letter}:2,"
            path.write_bytes(message)
            process.stdin.write(f"{path}\n".encode())
            answer = process.stdout.read(4096).decode()
            assert re.fullmatch(rf"{re.escape(str(path))} {letter} [\d.e-]+\n", answer)
    assert process.returncode == 1


def test_retraining_moves_a_message_and_never_goes_below_zero(empty, tmp_path):
    path = tmp_path / "message"
    path.write_bytes(SPAM)
    for flags, spam, ham in [
        (["-N", "-s", "-I", path], 1, 0),
        (["-s", "-b"], 1, 0),
        (["-N", "-I", path], 1, 0),
        (["-n", "-S", "-I", path], 0, 1),
        (["-Ns", "-B", path], 1, 0),
        (["-S", "-I", path], 0, 0),
    ]:
        assert bogofilter(*flags, input=f"{path}\n".encode()).returncode == 0
        assert empty.stats()["messages"] == {"spam": spam, "ham": ham}


def test_update_creates_a_store(empty):
    assert bogofilter("-uep", input=SPAM).returncode == 0
    assert bogofilter(input=SPAM).returncode == 2


def test_update_learns_confident_verdicts_but_never_overrules_the_user(trained):
    assert [bogofilter("-u", input=m).returncode for m in (SPAM, HAM, b"\nquartz")] == [0, 1, 2]
    assert trained.stats()["messages"] == {"spam": 41, "ham": 41}
    trained.learn(SPAM, "ham")
    assert bogofilter("-u", "-o", "0.5", input=SPAM).returncode == 0
    assert trained.stats()["messages"] == {"spam": 40, "ham": 42}


def test_update_learns_nothing_while_ham_is_scarce(empty):
    empty.learn(many("spam", range(300)), "spam")
    empty.learn(many("ham", range(19)), "ham")
    assert [bogofilter("-u", input=message).returncode for message in (SPAM, HAM)] == [2, 1]
    bogofilter("-u", "-o", "0.9", input=SPAM)
    assert empty.stats()["messages"] == {"spam": 300, "ham": 19}


def test_tuned_cut_offs_apply_unless_others_are_given(trained):
    trained._store.save_cutoffs(SavedCutoffs(0.5, 0.2, 40, 40))
    assert bogofilter(input=STRANGE).returncode == 0
    assert bogofilter("-o", "0.9", input=STRANGE).returncode == 2
    trained._store.save_cutoffs(SavedCutoffs(0.9, 0.5, 40, 40))
    assert bogofilter(input=STRANGE).returncode == 1


def test_a_nightly_run_undoes_no_correction_and_learns_no_verdict(trained, tmp_path):
    tagged = bogofilter("-p", "--spam-header-name=X-Junk", input=SPAM).stdout
    junk = maildir(tmp_path / "Junk", [tagged])
    bogofilter("-s", input=HAM)
    bogofilter("-n", input=mbox([HAM, STRANGE]))
    bogofilter("-s", "-B", junk)
    labels = [trained.explain(message).learnt for message in (HAM, STRANGE, SPAM)]
    assert labels == ["spam", "ham", None]
    bogofilter("-Sn", input=mbox([HAM, STRANGE]))
    assert trained.explain(HAM).learnt == "ham"


def test_a_verdict_under_another_name_does_not_make_another_message(trained):
    tagged = bogofilter("-up", "--spam-header-name=X-Mine", input=SPAM).stdout
    assert b"\nX-Mine: Spam" in tagged
    bogofilter("-Sn", "--spam-header-name=X-Mine", input=tagged)
    assert trained.stats()["messages"] == {"spam": 40, "ham": 41}


def test_kmail_finds_a_version_and_no_spam_in_a_ham_header(trained):
    assert bogofilter("-V").stdout.startswith(b"bogofilter version ")
    header = re.search(rb"X-Bogosity:.*", bogofilter("-p", "-e", input=HAM).stdout)[0]
    assert not re.search(rb"(?i)yes|\bspam\b", header)


def test_passthrough_can_go_to_a_file(trained, tmp_path):
    assert bogofilter("-p", "-O", tmp_path / "out", input=SPAM).stdout == b""
    assert (tmp_path / "out").read_bytes() == bogofilter("-p", input=SPAM).stdout


def test_a_missing_path_stops_the_run(trained, tmp_path):
    (tmp_path / "a").write_bytes(STRANGE)
    result = bogofilter("-T", "-B", "a", "absent", "a", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (3, b"a U 0.52\n")


@pytest.mark.parametrize(
    "flags", [["-ep"], ["-uep", "-Z"], ["-p", "-o", "x"], ["-uep", "-d", "file"]]
)
def test_every_failure_is_3_and_passes_the_message(tmp_path, flags):
    (tmp_path / "file").touch()
    result = bogofilter(*flags, input=FORGED, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (3, FORGED)
    assert result.stderr.startswith(b"Error: ")
