"""A mail store or backup that a release wrote gives the same verdicts, and goes on learning."""

import shutil
from contextlib import closing

import pytest

from tallybayes.mail import ImapFilter, MailFilter
from tests.mail.servers import PASSWORD, Account, Dovecot, Proxy, find_dovecot
from tests.released.accounts import USER, create_account
from tests.released.recordings import FORMATS, RELEASED, assert_matches, recording
from tests.support import unavailable

pytestmark = pytest.mark.filterwarnings("ignore:Only 12 ham")

WITH_IMAP = FORMATS[1:]


@pytest.fixture(params=FORMATS)
def format(request):
    return request.param


@pytest.fixture
def folder(format):
    return RELEASED / format / "mail"


@pytest.fixture
def expected(format):
    return recording(f"{format}/mail")


@pytest.fixture(params=["store", "backup"])
def db(request, folder, tmp_path):
    path = tmp_path / "tallybayes.db"
    if request.param == "store":
        shutil.copy(folder / "tallybayes.db", path)
    else:
        with MailFilter(path) as store:
            store.import_backup(folder / "backup.jsonl")
    return path


@pytest.fixture
def store(db):
    with MailFilter(db) as opened:
        yield opened


@pytest.fixture
def account(expected):
    """The account as it was when the store was saved."""
    if not find_dovecot():
        unavailable("needs the program dovecot")
    with closing(Dovecot()) as server:
        create_account(server, expected["account"])
        with closing(Account(server, USER)) as opened:
            yield opened


def verdicts(store, folder):
    return [[found.verdict, found.probability] for found in store.classify(folder / "new.mbox")]


def test_it_gives_the_same_verdicts(store, folder, expected):
    assert_matches(verdicts(store, folder), expected["verdicts"])


def test_it_knows_the_messages_that_it_learnt(store, folder, expected):
    assert store.unlearn(folder / "spam.mbox") == expected["messages"]["spam"]
    assert store.stats()["messages"] == expected["messages"] | {"spam": 0}


def test_unlearning_undoes_what_it_learns_today(store, folder, expected):
    store.learn(folder / "new.eml", "spam")
    assert verdicts(store, folder)[0][1] > expected["verdicts"][0][1]
    store.unlearn(folder / "new.eml")
    assert_matches(verdicts(store, folder), expected["verdicts"])


def test_it_can_be_backed_up_and_restored(store, folder, expected, tmp_path):
    store.export_backup(tmp_path / "again.jsonl")
    with MailFilter(tmp_path / "restored.db") as restored:
        restored.import_backup(tmp_path / "again.jsonl")
        assert_matches(verdicts(restored, folder), expected["verdicts"])


@pytest.mark.parametrize("format", WITH_IMAP)
def test_it_learns_no_verdict_of_its_own_and_moves_no_rescued_message(account, db):
    inbox = account.messages("INBOX")
    result = ImapFilter(account.url, db, password=PASSWORD).run()
    assert result.learnt == {"spam": 0, "ham": 0}
    assert account.messages("INBOX") == inbox


@pytest.mark.parametrize("format", WITH_IMAP)
def test_it_goes_on_filtering_the_account(account, db, folder):
    spam = account.messages("Junk")[0].replace(b"Message-ID: <", b"Message-ID: <again")
    account.add("INBOX", [spam])
    account.add("Junk", [(folder / "new.eml").read_bytes()])
    result = ImapFilter(account.url, db, password=PASSWORD, spam_cutoff=0.9).run()
    assert result.learnt == {"spam": 1, "ham": 0}
    assert len(result.moved) == 1
    assert spam in account.messages("Junk")


@pytest.mark.parametrize("format", WITH_IMAP)
def test_a_store_fetches_no_message_again(account, folder, tmp_path):
    db = shutil.copy(folder / "tallybayes.db", tmp_path)
    with Proxy(account) as proxy:
        ImapFilter(proxy.url, db, password=PASSWORD).run()
    assert proxy.commands
    assert not [command for command in proxy.commands if b"BODY.PEEK[]" in command]
