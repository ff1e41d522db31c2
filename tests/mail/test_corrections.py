"""Whose word holds, among commands, folders on disk and backups; and expiry."""

import io
import json
import os
import shutil
import time
from pathlib import Path

import pytest

from tallybayes.errors import InputError
from tallybayes.mail import MailFilter
from tests.mail.accounts import learnt_as
from tests.mail.made_up import HAM, SPAM, STRANGE, digest, english, mail, maildir, many, mbox
from tests.mail.test_store import SAVED, backup, contents

DAY = 86_400


@pytest.fixture
def inbox(tmp_path):
    return maildir(tmp_path / "Maildir", [HAM, english("ham", "other")])


@pytest.fixture
def junk(inbox):
    return maildir(inbox / ".Junk")


def move(source, destination):
    (source / "cur/0000.host:2,S").rename(destination / "cur/0000.host:2,S")


FORMS = {
    "Maildir": lambda inbox: inbox,
    "its files": lambda inbox: sorted(inbox.glob("*/*:2,S")),
    "piped mbox": lambda _: io.BytesIO(mbox([HAM, STRANGE])),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("learnt_before", [False, True])
def test_a_folder_does_not_undo_a_command(trained, inbox, form, learnt_before):
    if learnt_before:
        trained.learn(form(inbox), "ham")
    trained.learn(HAM, "spam")
    for _ in range(2):
        learnt = trained.learn(form(inbox), "ham")
        assert (learnt_as(HAM), learnt.moved, learnt.kept) == ("spam", 0, 1)


@pytest.mark.filterwarnings("ignore:.*holds no messages")
@pytest.mark.parametrize("learns_both", [False, True])
def test_a_move_is_a_correction_even_of_a_command(trained, inbox, junk, learns_both):
    labels = {inbox: "ham", junk: "spam"}
    trained.learn(inbox, "ham")
    for source, destination in (inbox, junk), (junk, inbox), (inbox, junk):
        trained.learn(HAM, labels[source])
        move(source, destination)
        for folder in labels if learns_both else [destination]:
            trained.learn(folder, labels[folder])
        assert learnt_as(HAM) == labels[destination]


def test_a_move_straight_after_learning_is_seen(trained, inbox, junk):
    # A file's times lag the clock, so a move can seem older than the run before it.
    trained.learn(inbox, "ham")
    for source, destination, label in [(inbox, junk, "spam"), (junk, inbox, "ham")] * 10:
        move(source, destination)
        assert trained.learn(destination, label).moved == 1


def test_a_message_in_both_folders_is_not_taken_to_move_every_night(trained, inbox, junk):
    trained.learn(inbox, "ham")
    shutil.copy(inbox / "cur/0000.host:2,S", junk / "cur")
    for label in "spam", "ham", "spam":
        for folder, kind in (junk, "spam"), (inbox, "ham"):
            trained.learn(folder, kind)
        assert learnt_as(HAM) == label
        trained.learn(HAM, "ham" if label == "spam" else "spam")
        os.utime(inbox / "cur/0000.host:2,S")  # As when it is read.


def test_a_folder_that_was_learnt_under_the_wrong_label_is_put_right(trained, inbox):
    trained.learn(inbox, "spam")
    trained.learn(HAM, "spam")
    assert trained.learn(inbox, "ham") == (0, 1, 1)
    assert learnt_as(HAM) == "spam"


def test_unlearning_one_message_lasts_but_a_folder_can_be_learnt_again(trained, inbox):
    trained.learn(inbox, "ham")
    trained.unlearn(HAM)
    assert trained.learn(inbox, "ham").new == 0
    trained.unlearn(inbox)
    assert trained.learn(inbox, "ham").new == 2


def test_the_later_correction_wins_whichever_store_imports_the_other(trained, tmp_path):
    with MailFilter(tmp_path / "other") as other:
        for store, message, label in [
            (trained, HAM, "spam"),
            (other, HAM, "ham"),
            (other, SPAM, "ham"),
            (trained, SPAM, "spam"),
        ]:
            store.learn(message, label)
        other.learn(io.BytesIO(mbox([STRANGE, SPAM])), "ham")
        trained.learn(STRANGE, "spam")
        ours, theirs = backup(trained), backup(other)
        trained.import_backup(io.BytesIO(theirs))
        other.import_backup(io.BytesIO(ours))
        assert contents(trained) == contents(other)
    assert [learnt_as(message) for message in (HAM, SPAM, STRANGE)] == ["ham", "spam", "spam"]


def test_a_backup_of_an_older_format_undoes_no_correction(trained):
    prize = b"Subject: prize\n\nclaim now"
    trained.learn(prize, "ham")
    assert trained.import_backup(SAVED / "format-2.jsonl").kept == 1
    assert learnt_as(prize) == "ham"


def test_a_restored_store_still_knows_corrections_and_moves(trained, inbox, junk, tmp_path):
    trained.learn(inbox, "ham")
    trained.learn([english("ham", "other")], "spam")
    trained.learn(HAM, "ham")
    move(inbox, junk)
    with MailFilter(tmp_path / "restored") as restored:
        restored.import_backup(io.BytesIO(backup(trained)))
        assert (restored.learn(inbox, "ham").moved, restored.learn(junk, "spam").moved) == (0, 1)


def test_what_only_the_filter_has_sorted_is_skipped_until_the_user_acts(trained, inbox, junk):
    (inbox / "new/1").write_bytes(trained.filter(STRANGE))
    (junk / "new/2").write_bytes(b"Received: by delivery\n" + trained.filter(SPAM))
    assert b"; skipped 1 " in mail("learn", "--as", "ham", inbox).stdout
    assert json.loads(mail("learn", "--json", "--as", "spam", junk).stdout)["skipped"] == 1
    assert trained.stats()["messages"] == {"spam": 40, "ham": 42}
    (inbox / "new/1").rename(inbox / "cur/1:2,S")
    (junk / "new/2").rename(inbox / "new/2")
    assert trained.learn(inbox, "ham").new == 2
    (inbox / "new/2").rename(junk / "new/2")
    assert trained.learn(junk, "spam").moved == 1


def test_a_sender_s_copy_of_our_verdict_is_not_taken_for_it(trained, junk):
    tag = trained.filter(english("spam", "other")).split(b"\n")[4]
    assert tag.startswith(b"X-Tallybayes: spam")
    (junk / "new/1").write_bytes(SPAM.replace(b"\n\n", b"\n%s\n\n" % tag))
    assert trained.learn(junk, "spam").new == 1


@pytest.mark.parametrize(
    "tag",
    ["[SPAM]", "***SPAM***", "{Spam?}", "[Possible Spam] [SPAM]", "*** SPAM (7.1) ***", "SPAM:"],
)
def test_a_copy_with_a_tagged_subject_is_the_same_message(empty, tag):
    tagged = HAM.replace(b"Subject:", b"Subject: " + tag.encode())
    empty.learn(tagged, "spam")
    assert empty.learn(HAM, "ham") == (0, 1, 0)


@pytest.mark.parametrize("start", ["[Spambayes]", "[spam-l]", "Spam:", "Re: [SPAM]"])
def test_a_subject_about_spam_is_not_a_tag(start):
    assert digest(b"Subject: %s hello" % start.encode()) != digest(b"Subject: hello")


def test_expiry_forgets_old_inferences_exactly_and_keeps_corrections(empty, tmp_path, monkeypatch):
    words = [b"Subject: %d\n\n" % i + os.urandom(3000).hex(" ", 3).encode() for i in range(60)]
    old, recent = maildir(tmp_path / "old", [*words, HAM]), many("spam", range(3))
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time(): now - 100 * DAY)  # noqa: B008
        empty.learn(old, "ham")
        empty.learn(HAM, "spam")
    empty.learn(recent, "spam")
    empty.learn(old, "ham")  # Saying it again makes nothing younger.
    empty.close()
    size = Path(empty.db).stat().st_size
    assert empty.expire(101) == 0
    assert mail("expire", "--older-than", 99).stdout == b"Expired 60 messages.\n"
    assert sum(file.stat().st_size for file in tmp_path.glob("tallybayes.db*")) < size / 5
    assert empty.learn(old, "ham").new == 0
    with MailFilter(tmp_path / "expected") as expected:
        expected.learn([HAM, *recent], "spam")
        assert contents(empty) == contents(expected)
    for days in -1, float("nan"):
        with pytest.raises(InputError, match="not a number of days"):
            empty.expire(days)


def test_an_upgraded_store_s_messages_date_from_the_upgrade(empty):
    shutil.copy(SAVED / "format-2.db", empty.db)
    assert (empty.expire(1), empty.expire(0)) == (0, 6)
