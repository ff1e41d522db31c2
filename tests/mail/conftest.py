import itertools
import tarfile

import pytest

from tallybayes.mail import MailFilter
from tests.mail.accounts import N
from tests.mail.made_up import many
from tests.mail.servers import PASSWORD, SEEN, Account, Dovecot, find_dovecot
from tests.support import shared_data, unavailable

USER_NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def corpus():
    """The SpamAssassin corpus's messages, by label."""
    found = {"spam": [], "ham": []}
    for path in sorted(shared_data("mail").glob("*.tar.xz")):
        with tarfile.open(path) as archive:
            messages = [archive.extractfile(file).read() for file in archive if file.isfile()]
        found["spam" if path.name.startswith("spam") else "ham"] += messages
    return found


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """Keep every test away from the real user's store."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TALLYBAYES_DB", str(tmp_path / "tallybayes.db"))
    monkeypatch.delenv("BOGOFILTER_DIR", raising=False)
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)


@pytest.fixture
def empty(private_home):
    with MailFilter() as mail:
        yield mail


@pytest.fixture
def trained(empty):
    """The default store, with 40 messages of each kind."""
    for label in "spam", "ham":
        empty.learn(many(label, range(40)), label)
    empty.close()
    return empty


@pytest.fixture(scope="session")
def server():
    if not find_dovecot():
        unavailable("needs the program dovecot")
    server = Dovecot()
    yield server
    server.close()


@pytest.fixture
def new_account(server, monkeypatch):
    monkeypatch.setenv("TALLYBAYES_IMAP_PASSWORD", PASSWORD)
    accounts = []

    def create(junk="Junk"):
        account = Account(server, f"user{next(USER_NUMBERS)}")
        account.add(junk, many("spam", range(N)))
        account.add("INBOX", many("ham", range(N)), SEEN)
        accounts.append(account)
        return account

    yield create
    for account in accounts:
        account.close()


@pytest.fixture
def account(new_account):
    """An account with spam in Junk, and read ham in the inbox."""
    return new_account()
