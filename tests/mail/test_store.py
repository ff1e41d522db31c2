"""Learning, unlearning, backups, and many processes at once."""

import contextlib
import hashlib
import io
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tallybayes.errors import InputError, TallybayesWarning
from tallybayes.mail import MailFilter, message_tokens, tokens
from tallybayes.mail.changes import changing
from tallybayes.mail.imap.state import AccountHistory, Entry, FolderState, MessageState
from tallybayes.mail.labels import FOLDER, Claim
from tests.mail.made_up import HAM, SPAM, digest, english, many, mbox, wrapped

pytestmark = pytest.mark.filterwarnings("ignore:Only 2 ham")

SAVED = Path(__file__).parent / "saved"
# In how many of the saved spam and ham each token stands, as can be read from the mboxes.
SAVED_COUNTS = {
    **dict.fromkeys(["cheap pills", "发票", "票", "subject:发票", "url/pills", "html/p"], (1, 0)),
    "received:from relay": (1, 0),
    "cheap": (2, 1),
    "café": (0, 1),
    "subject:agenda": (0, 2),
}


def contents(mail):
    with contextlib.closing(sqlite3.connect(mail.db)) as db:
        tables = "messages", "counts", "totals"
        return [db.execute(f"SELECT * FROM {name} ORDER BY 1").fetchall() for name in tables]


def backup(mail):
    file = io.BytesIO()
    mail.export_backup(file)
    return file.getvalue()


def test_learning_twice_counts_once_and_the_other_label_moves(empty):
    assert empty.learn([SPAM, SPAM, b"", b"\n"], "spam") == (1, 0, 1)
    assert empty.learn(SPAM, "ham", move=False) == (0, 0, 1)
    assert empty.stats()["messages"] == {"spam": 1, "ham": 0}
    assert empty.learn(SPAM, "ham") == (0, 1, 0)
    assert empty.unlearn(HAM) == empty.unlearn(SPAM, "spam") == 0
    assert empty.stats() == {
        "messages": {"spam": 0, "ham": 1},
        "tokens": len(tokens(SPAM)),
        "format": 3,
        "spam_cutoff": 0.99,
        "ham_cutoff": 0.1,
    }
    assert empty.unlearn(SPAM) == 1
    assert contents(empty) == [[], [], [(0, 0)]]


def test_a_message_is_known_after_delivery_and_storage(trained):
    message = SPAM + b"From here\n>From there\n"
    added = (
        b"Return-Path: <a@b>\nDelivered-To: me\nStatus: RO\nX-Keywords: junk\n  more\nX-UID: 7\n"
        b"Content-Length: 9\nX-Mozilla-Status: 1\nX-Bogosity: Ham\nX-Spam-Status: No\n"
        b"X-Microsoft-Antispam: BCL:0\nKeywords: work\nX-MS-Exchange-Organization-SCL: 9\n"
        b"X-ME-VSCategory: spam\nX-ME-VSScore: 300\nX-VR-Score: 100\n"
    )
    copies = [
        added + message,
        trained.filter(message),
        mbox([message]),
        mbox([added + message]).replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + message.rstrip(),
        message.replace(b"Subject: ", b"SUBJECT:\n\t"),
    ]
    assert trained.learn([message, *copies], "spam") == (1, 0, len(copies))
    assert all(tokens(copy) == tokens(message) for copy in copies)
    others = [message + b".", b"Date: today\n" + message, message.replace(b"<new", b"<old")]
    assert trained.learn(others, "spam").new == 3


@settings(max_examples=25)
@given(st.lists(st.tuples(st.lists(st.integers(0, 5)), st.sampled_from(["spam", "ham", None]))))
def test_the_store_depends_only_on_the_last_label_of_each_message(steps):
    with (
        tempfile.TemporaryDirectory() as folder,
        MailFilter(Path(folder, "a")) as roundabout,
        MailFilter(Path(folder, "b")) as direct,
    ):
        labels = {}
        for numbers, label in [([], "ham"), *steps]:
            messages = many("spam", numbers)
            roundabout.learn(messages, label) if label else roundabout.unlearn(messages)
            labels |= dict.fromkeys(messages, label)
        for label in "spam", "ham":
            direct.learn(sorted(m for m in labels if labels[m] == label), label)
        assert contents(roundabout) == contents(direct)


def test_unlearning_is_exact_after_the_tokeniser_changes(trained, monkeypatch):
    before = contents(trained)
    trained.learn([SPAM, HAM], "spam")
    old_tokens = tokens(HAM)
    monkeypatch.setattr(message_tokens, "_ngrams", lambda name: 1)
    assert tokens(HAM) != old_tokens
    assert trained.learn(HAM, "spam").known == 1
    assert trained.unlearn([SPAM, HAM]) == 2
    assert contents(trained) == before


def test_the_default_store_is_private_and_in_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("TALLYBAYES_DB")
    platformdirs = pytest.importorskip("platformdirs")
    with MailFilter() as mail:
        mail.learn(SPAM, "spam")
        folder = platformdirs.user_data_path("tallybayes", appauthor=False)
        assert Path(mail.db) == folder / "mail.db"
        assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o600}


def test_an_empty_file_with_an_odd_name_becomes_a_store(tmp_path):
    path = tmp_path / "a b?c#d%41é.db"
    path.touch(0o644)
    with MailFilter(path) as mail:
        assert mail.learn(SPAM, "spam").new == 1
    assert list(tmp_path.iterdir()) == [path]
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("PRAGMA user_version = 4", "format 4.*Upgrade"),
        ("PRAGMA application_id = 0", "not a tallybayes mail store"),
        ("UPDATE counts SET entries = x'00'", "damaged"),
        ("UPDATE counts SET entries = 'text'", "damaged"),
        ("DELETE FROM totals", "damaged"),
        ("DROP TABLE counts", "damaged"),
    ],
)
def test_a_store_that_cannot_be_trusted_is_refused_and_left_alone(trained, change, reason):
    with contextlib.closing(sqlite3.connect(trained.db, isolation_level=None)) as db:
        db.execute(change)
    before = Path(trained.db).read_bytes()
    for use in trained.filter, lambda message: trained.learn(message, "ham"):
        with pytest.raises(InputError, match=reason):
            use(SPAM)
    trained.close()
    assert Path(trained.db).read_bytes() == before


@pytest.mark.parametrize("change", ["digest = 7", "label = 'spbm'", "ids = x'00'"])
def test_a_damaged_store_does_not_replace_a_good_backup(trained, tmp_path, change):
    good = backup(trained)
    (tmp_path / "backup").write_bytes(good)
    with contextlib.closing(sqlite3.connect(trained.db, isolation_level=None)) as db:
        db.execute(f"UPDATE messages SET {change} WHERE rowid = 9")
    with pytest.raises(InputError, match="damaged"):
        trained.export_backup(tmp_path / "backup")
    assert (tmp_path / "backup").read_bytes() == good


def test_export_replaces_only_a_backup(trained, tmp_path):
    path = tmp_path / "file"
    assert trained.export_backup(path) == trained.export_backup(path) == 80
    path.write_bytes(SPAM)
    with pytest.raises(InputError, match="not a mail backup"):
        trained.export_backup(path)
    assert path.read_bytes() == SPAM


def test_stats_finds_damage_where_filtering_does_not_look(trained):
    with open(trained.db, "r+b") as file:
        file.seek(4096)  # The root of the table of messages.
        file.write(bytes(4096))
    assert b"X-Tallybayes: spam" in trained.filter(SPAM)
    with pytest.raises(InputError, match="damaged"):
        trained.stats()


def test_learning_what_has_no_header_is_pointed_out(empty):
    with pytest.warns(TallybayesWarning, match="no mail header in the input and 1 more"):
        assert empty.learn([b"cur/1\ncur/2\n", b'{"kind": 1}', SPAM], "ham").new == 3


def test_a_backup_restores_the_same_store(trained, tmp_path):
    assert trained.export_backup(tmp_path / "backup") == 80
    assert (tmp_path / "backup").stat().st_mode & 0o777 == 0o600
    with MailFilter(tmp_path / "copy") as copy:
        copy.learn(english("spam", 0), "ham", move=False)
        assert copy.import_backup(tmp_path / "backup") == (79, 1, 0)
        assert copy.import_backup(io.BytesIO(backup(trained).replace(b"\n", b"\r\n"))).known == 80
        assert contents(copy) == contents(trained)
    with pytest.raises(InputError, match="the store itself"):
        trained.export_backup(trained.db)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda data: data[:-200], "damaged at line 81"),
        (lambda data: data[: data.rindex(b"{")], "cut short"),
        (lambda data: data.replace(b'"ham"', b'"spam"', 1), "altered"),
        (lambda data: data.replace(b'"format": 3', b'"format": 4'), "Upgrade"),
        (lambda data: SPAM, "not a mail backup"),
    ],
)
def test_a_spoilt_backup_changes_nothing(trained, tmp_path, spoil, reason):
    with MailFilter(tmp_path / "copy") as copy:
        copy.learn(SPAM, "spam")
        before = contents(copy)
        with pytest.raises(InputError, match=reason):
            copy.import_backup(io.BytesIO(spoil(backup(trained))))
        assert contents(copy) == before


@pytest.mark.parametrize("saved", ["format-1.db", "format-1.jsonl"])
def test_what_format_1_saved_still_works(empty, saved):
    # Both files hold the two mboxes. Never make them again: users' files cannot be.
    if saved.endswith(".db"):
        shutil.copy(SAVED / saved, empty.db)
    else:
        empty.import_backup(SAVED / saved)
    assert empty.stats()["messages"] == {"spam": 2, "ham": 2}
    message = (
        "Subject: agenda 发票\nReceived: from relay\nContent-Type: text/html\n\n"
        "<p>cheap pills café 发票 http://pills.example"
    )
    counts = {r.token: (r.spam, r.ham) for r in empty.explain(message.encode()).reasons}
    assert SAVED_COUNTS.items() <= counts.items()
    assert empty.unlearn(sorted(SAVED.glob("format-1-*.mbox"))) == 4
    assert empty.stats()["tokens"] == 0


@pytest.mark.parametrize("saved", ["format-2.db", "format-2.jsonl"])
def test_what_format_2_saved_still_works(empty, saved):
    # Both files hold the three mboxes, cut-offs, and one message that the IMAP filter moved.
    moved = hashlib.sha256(b"subject:moved\n\nby the filter").digest()[:16]
    if saved.endswith(".db"):
        shutil.copy(SAVED / saved, empty.db)
        junk = FolderState(empty._store, "me@mail.example", "Junk")
        assert junk.uidvalidity == 7
        assert junk.entries()[3] == Entry(3, MessageState.OWN_VERDICT, moved)
    else:
        empty.import_backup(SAVED / saved)
    with empty._store.reading() as db:
        assert AccountHistory(db, "me@mail.example").was_moved_by_filter((moved,))
    assert (empty.spam_cutoff, empty.ham_cutoff) == (0.95, 0.3)
    assert empty.explain(b"Subject: prize\n\nclaim now").learnt == "spam"
    assert empty.explain(b"Subject: loan\n\nno checks").learnt == "spam"
    assert empty.unlearn(sorted(SAVED.glob("format-[12]-*.mbox"))) == 6
    assert empty.stats()["tokens"] == 0


def test_a_format_1_store_is_upgraded_only_by_writing_and_loses_nothing(empty):
    shutil.copy(SAVED / "format-1.db", empty.db)
    before, explanation = contents(empty), empty.explain(SPAM)
    assert empty.stats()["format"] == 1
    assert empty.export_backup(io.BytesIO()) == 4
    empty.close()
    assert Path(empty.db).read_bytes() == (SAVED / "format-1.db").read_bytes()
    empty.tune()
    assert empty.stats()["format"] == 3
    assert (contents(empty), empty.explain(SPAM)) == (before, explanation)


def test_a_failed_write_does_not_upgrade(empty):
    shutil.copy(SAVED / "format-1.db", empty.db)
    with pytest.raises(InputError, match="cut short"):
        empty.import_backup(io.BytesIO(b'{"kind": "tallybayes mail backup", "format": 2}\n'))
    assert empty.stats()["format"] == 1


READ_DIFFERENTLY_NOW = {
    "verdict": b"x-me-vsscore:300\nsubject:a\n\nb",
    "large": b"subject:a\n\n" + b"b" * 70_000,
    "report": wrapped(SPAM).rstrip(),
}


@pytest.mark.parametrize("message", READ_DIFFERENTLY_NOW.values(), ids=READ_DIFFERENTLY_NOW)
@pytest.mark.parametrize("learnt_again", [False, True])
def test_a_message_is_found_under_its_format_1_digest(trained, message, learnt_again):
    header, _, body = message.partition(b"\n\n")
    fields = [line.partition(b":") for line in header.split(b"\n") if b"X-Spam" not in line]
    tidied = b"".join(b"%s:%s\n" % (name.lower(), value.strip()) for name, _, value in fields)
    format_1 = hashlib.sha256(tidied + b"\n" + body).digest()[:16]
    assert format_1 != digest(message)
    before = contents(trained)
    with changing(trained._store) as changes:
        changes.claim(changes.held((format_1,)), Claim("spam", FOLDER), b"12345")
    assert trained.explain(message).learnt == "spam"
    if learnt_again:
        assert trained.learn(message, "ham") == (0, 1, 0)
    assert trained.unlearn(message) == 1
    assert contents(trained) == before


@pytest.mark.parametrize("kind", [b"message/rfc822", b"text/plain"])
def test_spamassassin_s_report_is_learnt_as_the_original(empty, kind):
    report = wrapped(SPAM, kind).replace(b"\n", b"\r\n")
    assert tokens(report) == tokens(SPAM)
    assert empty.learn([report, SPAM], "spam") == (1, 0, 1)


def test_a_report_that_is_not_flagged_as_spam_cannot_hide_its_text():
    assert "analysis" in tokens(wrapped(HAM).replace(b"X-Spam-Flag: YES\n", b""))


def test_explain_says_what_a_message_was_learnt_as(trained):
    messages = [english("spam", 0), english("ham", 0), SPAM]
    assert [trained.explain(message).learnt for message in messages] == ["spam", "ham", None]


def test_the_digest_is_of_the_tidied_fields_and_the_body():
    message = b"From a 10:00\r\nStatus: RO\r\nSubject:  a\r\n\tb\r\n\r\nc\r\n>From d\r\n\r\n"
    assert digest(message) == hashlib.sha256(b"subject:a b\n\nc\nFrom d").digest()[:16]


def test_the_digest_covers_the_first_64_kib_of_a_body():
    expected = hashlib.sha256(b"subject:a\n\n" + b"b" * 65_536).digest()[:16]
    assert digest(b"Subject: a\n\n" + b"b" * 70_000) == expected


def test_filtering_does_not_wait_for_a_learner(trained):
    expected = trained.filter(SPAM)
    trained.close()
    with contextlib.closing(sqlite3.connect(trained.db, isolation_level=None)) as learner:
        learner.execute("BEGIN EXCLUSIVE")
        learner.execute("DELETE FROM counts")
        assert trained.filter(SPAM) == expected


def test_a_long_run_sees_what_others_learn_meanwhile(trained):
    list(trained.classify(many("ham", range(4000))))  # Enough for it to keep the whole table.
    with MailFilter() as other:
        other.learn(SPAM, "ham")
        assert trained.explain(SPAM) == other.explain(SPAM)


@pytest.fixture
def reader(trained, monkeypatch):
    """A filter that has opened the store as one does who may not write in its folder."""
    with MailFilter() as mail:
        # Permissions would not stop root, who runs the tests in a container.
        with monkeypatch.context() as patch:
            patch.setattr(os, "access", lambda *_: False)
            assert b"X-Tallybayes: spam" in mail.filter(SPAM)
        yield mail


@pytest.mark.parametrize("owner_has_finished", [False, True])
def test_a_reader_in_a_read_only_folder_sees_what_the_owner_learns(
    trained, reader, owner_has_finished, monkeypatch
):
    list(reader.classify(many("ham", range(400))))  # Enough for it to keep the whole table.
    trained.learn(many("spam", range(40)), "ham")
    trained.learn(many("ham", range(40)), "spam")
    if owner_has_finished:
        trained.close()
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert b"X-Tallybayes: ham" in reader.filter(SPAM)


def test_a_reader_in_a_read_only_folder_refuses_a_store_that_changes_under_it(trained, reader):
    class LearnsWhileWritten(io.BytesIO):
        def write(self, line):
            if b"digest" in line and not trained.explain(SPAM).learnt:
                trained.learn([SPAM, *many("spam", range(40, 99))], "spam")
            trained.close()

    with pytest.raises(InputError, match=r"changed while it was read|damaged"):
        reader.export_backup(LearnsWhileWritten())


def test_a_long_run_follows_a_store_that_is_replaced(trained, tmp_path):
    assert b"X-Tallybayes: spam" in trained.filter(SPAM)
    with MailFilter(tmp_path / "new") as other:
        other.learn(many("spam", range(40)), "ham")
        other.learn(many("ham", range(40)), "spam")
    (tmp_path / "new").replace(trained.db)
    assert b"X-Tallybayes: ham" in trained.filter(SPAM)


def test_threads_may_share_a_filter(trained):
    def work(message):
        return trained.learn(message, "spam").new, b"X-Tallybayes: spam" in trained.filter(message)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, many("spam", range(40, 60)))) == [(1, True)] * 20
    assert trained.stats()["messages"] == {"spam": 60, "ham": 40}


LEARNER = """
import os, sys
from tallybayes.mail import MailFilter, changes
from tests.mail.made_up import english
number, flush = int(sys.argv[1]), changes.Changes.flush
for i in range(10):
    if (number, i) == (0, 5):  # Die with everything written but not committed.
        changes.Changes.flush = lambda self: (flush(self), os.kill(os.getpid(), 9))
    MailFilter().learn([english("spam", (number, i)), english("spam", i)], "spam")
"""


def test_eight_learners_at_once_with_one_killed_in_mid_write(empty, tmp_path):
    root = Path(__file__).parents[2]
    learners = [
        subprocess.Popen([sys.executable, "-c", LEARNER, str(n)], cwd=root) for n in range(8)
    ]
    assert [learner.wait() for learner in learners] == [-9] + [0] * 7
    finished = [(n, i) for n in range(8) for i in range(10 if n else 5)]
    with MailFilter(tmp_path / "alone") as alone:
        alone.learn(many("spam", [*finished, *range(10)]), "spam")
        assert contents(empty) == contents(alone)
    assert empty.learn(SPAM, "spam").new == 1
