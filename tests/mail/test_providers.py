"""Providers' refusals and oddities, played by a proxy in front of Dovecot."""

import re

import pytest

from tallybayes.errors import InputError, TallybayesWarning
from tallybayes.mail import ImapFilter
from tallybayes.mail.imap import account as account_module
from tallybayes.mail.imap.connection import ImapError
from tests.mail.accounts import N, learnt_as, run, totals
from tests.mail.made_up import HAM, SPAM, english, mail
from tests.mail.servers import SEEN, Proxy

THROTTLED = b"Request is throttled. Suggested Backoff Time: 299910 milliseconds"


@pytest.fixture
def proxy(account):
    with Proxy(account) as proxy:
        yield proxy


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr(account_module.time, "sleep", (pauses := []).append)
    return pauses


def refuse(proxy, start, reply, times=1000):
    replies = iter([reply] * times)
    proxy.answer = lambda command: next(replies, None) if command.startswith(start) else None


def count(proxy, start):
    return sum(command.startswith(start) for command in proxy.commands)


@pytest.mark.parametrize("status", [b"NO ", b"BAD "])
def test_a_throttled_run_stops_at_once_and_fails(proxy, status):
    refuse(proxy, b"UID FETCH", status + THROTTLED)
    result = mail("imap", proxy.url, status=1)
    assert (result.stdout, count(proxy, b"UID FETCH")) == (b"", 1)
    assert b"Try again in 300 s" in result.stderr


def test_a_watch_waits_as_long_as_it_is_asked_to(proxy, pauses):
    refuse(proxy, b"UID FETCH", b"NO " + THROTTLED, times=1)
    with pytest.warns(TallybayesWarning, match="limiting this account"):
        assert next(ImapFilter(proxy.url).watch()).learnt == {"spam": N, "ham": N}
    assert pauses == [300]


def test_a_refusal_of_every_message_fails_the_run_soon(proxy):
    refuse(proxy, b"UID FETCH", b"NO Not now")
    with pytest.raises(ImapError, match="Not now"):
        run(proxy)
    assert count(proxy, b"UID FETCH") < 10


@pytest.mark.filterwarnings("ignore:.*Trying again")
@pytest.mark.parametrize(
    "reason", [b"[INUSE] In use", b"[LIMIT] No", b"[ALERT] Too many simultaneous connections."]
)
def test_a_busy_server_is_tried_again_and_the_password_is_not_blamed(proxy, pauses, reason):
    refuse(proxy, b"LOGIN", b"NO " + reason, times=4 + 5)
    with pytest.raises(ImapError, match="busy") as raised:
        run(proxy)
    assert "password" not in str(raised.value)
    assert next(ImapFilter(proxy.url).watch()).learnt["spam"] == N
    assert pauses == [1, 2, 4, 1, 2, 4, 8, 16]


def test_a_failed_login_is_not_repeated_whatever_else_the_server_says(proxy):
    refuse(proxy, b"LOGIN", b"NO [AUTHENTICATIONFAILED] Wrong password, try again later")
    with pytest.raises(InputError, match="refused to log in"):
        next(ImapFilter(proxy.url).watch())


def test_a_run_that_is_tried_again_reports_all_that_it_did(account, proxy, pauses):
    account.add("INBOX", [SPAM])
    refuse(proxy, b"UID MOVE", b"NO [INUSE] Mailbox is locked", times=1)
    with pytest.warns(TallybayesWarning, match="Trying again"):
        result = run(proxy)
    assert (result.learnt, len(result.moved)) == ({"spam": N, "ham": N}, 1)


def test_a_server_may_want_to_know_the_program_first(proxy):
    def answer(command):
        is_refused = command.startswith(b"EXAMINE") and not count(proxy, b'ID ("name"')
        return b"NO EXAMINE Unsafe Login" if is_refused else None

    proxy.answer = answer
    assert run(proxy).learnt["spam"] == N


def test_a_user_with_a_backslash_is_quoted(account, proxy):
    refuse(proxy, b"LOGIN", b"NO Unknown")
    with pytest.raises(InputError, match="refused to log in"):
        ImapFilter(proxy.url.replace(account.user, "CORP\\ann")).run()
    assert count(proxy, b'LOGIN "CORP\\\\ann" ') == 1


def test_a_misencoded_folder_is_asked_for_as_it_was_listed(account, proxy):
    account.add("RxD", [])
    account.add("Receipts", [HAM], SEEN)
    proxy.edit_reply = lambda line: line.replace(b"RxD", b"R&D")
    with pytest.warns(TallybayesWarning, match="Left out R&D"):
        run(proxy)
    assert (count(proxy, b'EXAMINE "R&D"'), learnt_as(HAM)) == (1, "ham")


def test_flags_that_come_without_a_uid_are_not_given_to_another_message(account, proxy):
    # The flagged spam's UID is then the position of the message after it.
    account.delete("INBOX", english("ham", 0))
    account.add("INBOX", [SPAM], rb"\Flagged")
    account.add("INBOX", [HAM])
    unsolicited = b"* %d FETCH (FLAGS ())\r\n" % (N + 1)
    proxy.edit_reply = lambda line: unsolicited * bool(re.match(rb"\w+ OK Fetch", line)) + line
    assert run(proxy).moved == []
    assert totals() == (N, N - 1)
