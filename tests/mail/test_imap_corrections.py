"""On an account: where ham is learnt from, and that the user's last word holds."""

import contextlib
import datetime
import io
import random
import re

import pytest

from tallybayes.errors import TallybayesWarning
from tallybayes.mail import MailFilter
from tallybayes.mail.imap import run as run_module
from tallybayes.mail.imap.connection import ImapError
from tests.mail.accounts import N, learnt_as, run, totals
from tests.mail.made_up import HAM, SPAM, STRANGE, english, many
from tests.mail.servers import SEEN, Proxy

ALL = "Everything"  # The server flags it \All, and flags Weg as \Trash.


def command(message, label, db=None):
    with MailFilter(db) as store:
        store.learn(message, label)


@pytest.mark.parametrize("spam_cutoff", [None, 0.9])
def test_nothing_is_moved_while_ham_is_scarce(account, spam_cutoff):
    for message in many("ham", range(11)):
        account.delete("INBOX", message)
    account.add("Junk", many("spam", range(N, 100)))
    account.add("INBOX", [SPAM])
    with pytest.warns(TallybayesWarning, match="Only 19 ham"):
        assert run(account, spam_cutoff=spam_cutoff).moved == []
    account.add("INBOX", [HAM], SEEN)
    assert len(run(account).moved) == 1


def test_read_mail_is_ham_in_the_user_s_own_folders(account):
    kept = ["Archives/2026", "Receipts", "INBOX/Lists"]
    others = ["Trash", "Weg", "Weg/Old", "Sent Items", "Drafts", "Spam", "Junk/Old", "Unsure"]
    for folder in kept + others:
        account.add(folder, [english("ham", folder)], SEEN)
    account.add("Receipts", [STRANGE])
    run(account)
    assert [folder for folder in kept + others if learnt_as(english("ham", folder))] == kept
    assert learnt_as(STRANGE) is None


@pytest.mark.parametrize("ham", [(), ALL])
def test_all_mail_is_ham_less_what_is_unread_junked_deleted_or_sent(account, ham):
    sent, deleted = many("ham", ["sent", "deleted"])
    account.add("Sent", [sent], SEEN)
    account.add("Weg", [deleted], SEEN)
    account.add(ALL, [HAM, sent, deleted, *many("spam", range(N))], SEEN)
    account.add(ALL, [SPAM])
    run(account, ham=ham)
    account.delete("Junk", english("spam", 0))
    run(account, ham=ham)
    assert (learnt_as(HAM), totals()) == ("ham", (N, N + 1))


def test_a_rescue_that_only_all_mail_shows_is_learnt(account):
    """Gmail takes spam out of All Mail, and archiving puts it back there."""
    for folder in "INBOX", ALL:
        account.add(folder, [SPAM])
    run(account)
    account.delete(ALL, SPAM)
    account.move(SPAM, "Junk", ALL)
    run(account)
    assert learnt_as(SPAM) == "ham"


def test_a_first_run_takes_the_newest_mail_and_leaves_the_rest(account, monkeypatch):
    monkeypatch.setattr(run_module, "_MOST_MESSAGES", N + 1)
    account.add("Archive", [])
    for year in 2011, 2012, 2010:
        date = datetime.datetime(year, 1, 1)
        account.client.append("Archive", english("ham", year), [SEEN], date)
    with pytest.warns(TallybayesWarning, match="Left out 2 older messages"):
        run(account)
    run(account)
    assert (learnt_as(english("ham", 2012)), totals()) == ("ham", (N, N + 1))
    assert run(account, ham="Archive").learnt["ham"] == 2


@pytest.mark.parametrize(("folder", "label"), [("Receipts", "ham"), ("Trash", "spam")])
def test_leaving_junk_for_anywhere_but_trash_is_a_correction(account, folder, label):
    account.add(folder, [])
    run(account)
    account.move(english("spam", 0), "Junk", folder)
    run(account)
    assert learnt_as(english("spam", 0)) == label


def test_a_message_dragged_back_before_any_run_saw_it_in_junk_stays(account):
    run(account)
    account.add("Junk", [SPAM])
    account.move(SPAM, "Junk", "INBOX")
    assert run(account).moved == []
    account.add("INBOX", [english("spam", "later")])
    account.add("Junk", [english("spam", "filed")])
    assert len(run(account).moved) == 1
    assert SPAM in account.messages("INBOX")


def test_our_own_tag_is_known_and_a_sender_s_is_not(account):
    run(account)
    with MailFilter() as store:
        left, rescued = (store.filter(message) for message in many("spam", ["left", "rescued"]))
    forged = SPAM.replace(b"\n\n", b"\nX-Tallybayes: spam; probability=0.999999\n\n")
    account.add("Junk", [left, rescued, forged])
    account.move(rescued, "Junk", "INBOX")
    account.add("INBOX", [english("spam", "later")])
    assert len(run(account).moved) == 1
    assert rescued in account.messages("INBOX")
    assert (learnt_as(left), learnt_as(forged)) == (None, "spam")


@pytest.mark.parametrize("keyword", [b"$NotJunk", b"NonJunk"])
def test_a_message_marked_as_not_junk_stays_until_the_user_junks_it(account, keyword):
    account.add("INBOX", [SPAM], keyword)
    assert (run(account).moved, learnt_as(SPAM)) == ([], "ham")
    account.move(SPAM, "INBOX", "Junk")
    run(account)
    assert learnt_as(SPAM) == "spam"


def test_a_rescue_holds_with_a_second_store(account, tmp_path):
    laptop = tmp_path / "laptop"
    account.add("INBOX", [SPAM])
    run(account)
    account.move(SPAM, "Junk", "INBOX")
    assert run(account, db=laptop).moved == run(account).moved == []
    assert learnt_as(SPAM) == learnt_as(SPAM, laptop) == "ham"


def test_a_second_store_respects_a_command_and_learns_no_verdict_of_the_first(account, tmp_path):
    laptop, other = tmp_path / "laptop", english("spam", "other")
    account.add("INBOX", [SPAM, other])
    command(SPAM, "ham")
    run(account)
    assert run(account, db=laptop).moved == []
    assert learnt_as(other, laptop) is None


def test_spam_that_was_opened_does_not_stay_ham_but_deleted_good_mail_does(account):
    deleted, marked = many("spam", ["deleted", "marked"])
    account.add("Trash", [])
    account.add("INBOX", [deleted, marked, HAM], SEEN)
    run(account)
    for message in deleted, HAM:
        account.move(message, "INBOX", "Trash")
    account.flag("INBOX", marked, b"$Junk")
    run(account)
    assert [learnt_as(message) for message in (deleted, marked, HAM)] == [None, "spam", "ham"]


@pytest.mark.parametrize("is_read", [False, True])
def test_the_second_copy_of_a_junked_spam_is_not_a_rescue(account, is_read):
    account.add("Archive", [])
    account.add("INBOX", [STRANGE, STRANGE], *[SEEN] * is_read)
    run(account)
    account.client.move(account.select("INBOX", STRANGE)[:1], "Junk")
    run(account, spam_cutoff=1)
    account.delete("Junk", STRANGE)
    run(account, spam_cutoff=1)
    account.flag("INBOX", STRANGE, SEEN)
    account.move(STRANGE, "INBOX", "Archive")
    run(account)
    assert learnt_as(STRANGE) == "spam"


def test_an_original_that_was_answered_after_a_cut_copy_stays(account):
    account.add("INBOX", [SPAM])
    with Proxy(account, hidden=[b"MOVE"]) as proxy:

        def cut_after_the_copy(line):
            if line.startswith(b"UID COPY"):
                proxy.cut_at = len(proxy.commands), "before"

        proxy.before_command = cut_after_the_copy
        with pytest.raises(ImapError):
            run(proxy)
        assert SPAM in account.messages("Junk")
        for flag in SEEN, rb"\Answered":
            account.flag("INBOX", SPAM, flag)
        run(proxy)
    assert (account.messages("INBOX")[N:], account.messages("Junk")[N:]) == ([SPAM], [])
    assert learnt_as(SPAM) == "ham"


def test_a_dry_run_saves_nothing(account, tmp_path):
    account.add("Lists", [HAM])
    assert run(account, dry_run=True, junk="Lists").learnt["spam"] == 1
    assert not list(tmp_path.iterdir())
    run(account)
    before = (tmp_path / "tallybayes.db").read_bytes()
    run(account, dry_run=True, junk="Lists")
    assert (tmp_path / "tallybayes.db").read_bytes() == before


class User:
    """Acts at random on an account that two stores filter, and knows what each should hold."""

    def __init__(self, account, proxy, stores, seed):
        self.account, self.proxy, self.stores = account, proxy, stores
        self.draw = random.Random(seed)
        self.messages = []
        self.words = {db: {} for db in stores}
        self.rescued = set()
        self.backups = []
        # A store learns of an act at its next run, so it cannot order two that come before that.
        self.unreported = set()

    def uids(self, folder, message):
        self.account.client.select_folder(folder)
        name = re.search(rb"Message-ID: (.*)", message)[1].decode()
        return self.account.client.search(["HEADER", "Message-ID", name])

    def folder_of(self, message):
        found = [f for f in ("INBOX", "Junk", "Archive") if self.uids(f, message)]
        assert len(found) == 1
        return found[0]

    def pick(self):
        message = self.draw.choice(self.messages)
        if message in self.unreported:
            self.run_both_and_check()
        self.unreported.add(message)
        return message, self.folder_of(message)

    def say(self, message, label):
        for words in self.words.values():
            words[message] = label

    def deliver(self):
        self.messages.append(english(self.draw.choice(["spam", "ham"]), f"n{len(self.messages)}"))
        self.account.add(self.draw.choice(["INBOX", "INBOX", "Junk"]), self.messages[-1:])
        self.unreported.add(self.messages[-1])

    def read(self):
        message, folder = self.pick()
        self.account.client.add_flags(self.uids(folder, message), [SEEN])

    def move(self):
        message, folder = self.pick()
        destination = self.draw.choice([f for f in ("INBOX", "Junk", "Archive") if f != folder])
        self.account.client.move(self.uids(folder, message), destination)
        if "Junk" in (folder, destination):
            self.say(message, "spam" if destination == "Junk" else "ham")
            (self.rescued.discard if destination == "Junk" else self.rescued.add)(message)

    def mark(self):
        message, folder = self.pick()
        [flags] = self.account.client.get_flags(uids := self.uids(folder, message)).values()
        label, old, new = (
            ("ham", b"$Junk", b"$NotJunk") if b"$Junk" in flags else ("spam", b"$NotJunk", b"$Junk")
        )
        self.account.client.remove_flags(uids, [old])
        self.account.client.add_flags(uids, [new])
        self.say(message, label)

    def command(self):
        message, _ = self.pick()
        db, label = self.draw.choice(self.stores), self.draw.choice(["spam", "ham"])
        command(message, label, db)
        self.words[db][message] = label

    def back_up_and_import(self):
        with MailFilter(self.stores[0]) as store:
            store.export_backup(file := io.BytesIO())
            self.backups.append(file.getvalue())
            store.import_backup(io.BytesIO(self.draw.choice(self.backups)))

    def renumber(self):
        self.account.renumber(self.draw.choice(["INBOX", "Junk"]))

    def cut_a_run(self):
        self.proxy.commands, self.proxy.cut_at = [], (self.draw.randrange(4, 30), "after")
        with contextlib.suppress(ImapError):
            run(self.proxy, db=self.draw.choice(self.stores))
        self.proxy.cut_at = None

    def run_both_and_check(self):
        for db in [*(order := self.draw.sample(self.stores, 2)), order[0]]:
            run(self.proxy, db=db)
        self.unreported.clear()
        for db, words in self.words.items():
            assert {message: learnt_as(message, db) for message in words} == words
        assert all(self.folder_of(message) != "Junk" for message in self.rescued)
        held = [message for message, _ in self.account.everything()]
        assert held == sorted([*many("spam", range(N)), *many("ham", range(N)), *self.messages])


@pytest.mark.parametrize("seed", range(2))
def test_the_user_s_last_word_holds_and_nothing_is_lost_or_doubled(account, tmp_path, seed):
    account.add("Archive", [])
    with Proxy(account, hidden=[b"MOVE"] * (seed % 2)) as proxy:
        user = User(account, proxy, [tmp_path / "desk", tmp_path / "laptop"], seed)
        for _ in range(4):
            user.deliver()
        acts = [user.deliver, user.read, user.mark, user.back_up_and_import, user.renumber]
        acts += [user.move, user.move, user.command, user.cut_a_run] * 2
        for act in user.draw.choices(acts, k=20):
            act()
        user.run_both_and_check()
