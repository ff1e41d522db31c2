"""Filtering an account on a real Dovecot: what is learnt, what is moved, and that none is lost."""

import base64
import io
import itertools
import json
import logging
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from imapclient import IMAPClient

from tallybayes.cli.commands.mail import main
from tallybayes.errors import InputError, TallybayesWarning
from tallybayes.mail import ImapFilter, MailFilter
from tallybayes.mail.imap import account as watch_module
from tallybayes.mail.imap import connection, folder_commands
from tallybayes.mail.imap.connection import ImapError
from tests.mail.accounts import N, learnt_as, run, totals
from tests.mail.made_up import HAM, SPAM, STRANGE, english, mail, many, wrapped
from tests.mail.servers import (
    DELETED,
    HOST,
    PASSWORD,
    SEEN,
    UNICODE_PASSWORD,
    UNICODE_USER,
    Account,
    Dovecot,
    Proxy,
)

SERVERS = {"MOVE": [], "no MOVE": [b"MOVE"], "no MOVE or UIDPLUS": [b"MOVE", b"UIDPLUS"]}


def bodies_fetched(proxy):
    fetches = [re.match(rb"UID FETCH (\S+) .*BODY.PEEK\[\]", line) for line in proxy.commands]
    return sum(len(fetch[1].split(b",")) for fetch in fetches if fetch)


def test_a_run_learns_what_the_user_sorted_and_moves_new_spam(account):
    account.add("INBOX", [SPAM, HAM, STRANGE])
    account.add("INBOX", [english("spam", "deleted")], SEEN, DELETED)
    account.add("Junk", [english("ham", "deleted")], DELETED)
    before = account.everything()
    result = run(account)
    assert (result.learnt, result.unsure) == ({"spam": N, "ham": N}, 1)
    [moved] = result.moved
    assert f"Subject: {moved.subject}\n".encode() in SPAM
    assert account.messages("Junk")[-1] == SPAM
    assert SPAM not in account.messages("INBOX")
    assert account.everything() == before

    again = run(account)
    assert (again.learnt, again.moved) == ({"spam": 0, "ham": 0}, [])
    assert [learnt_as(message) for message in (SPAM, HAM, STRANGE)] == [None] * 3


def test_mail_is_learnt_as_the_user_reads_and_files_it(account):
    account.add("INBOX", [HAM, STRANGE])
    run(account)
    account.flag("INBOX", HAM, SEEN)
    account.move(STRANGE, "INBOX", "Junk")
    account.move(english("ham", 0), "INBOX", "Junk")
    assert run(account).learnt == {"spam": 2, "ham": 1}
    assert totals() == (N + 2, N)


@pytest.mark.parametrize("noticed_in_junk", [False, True])
@pytest.mark.parametrize("flag", [None, SEEN, b"$Junk"], ids=["unread", "read", "keyword"])
def test_a_message_moved_back_is_ham_and_is_never_moved_again(account, noticed_in_junk, flag):
    account.add("INBOX", [SPAM])
    run(account)
    if noticed_in_junk:
        run(account)
    if flag:
        account.flag("Junk", SPAM, flag)
    account.move(SPAM, "Junk", "INBOX")
    assert run(account).learnt == {"spam": 0, "ham": 1}
    account.renumber("INBOX")
    assert run(account, spam_cutoff=0, ham_cutoff=0).moved == []
    assert learnt_as(SPAM) == "ham"
    account.move(SPAM, "INBOX", "Junk")
    run(account)
    assert learnt_as(SPAM) == "spam"


def test_a_message_that_the_provider_junked_is_ham_when_moved_back_unread(account):
    run(account)
    account.move(english("spam", 0), "Junk", "INBOX")
    assert run(account).moved == []
    assert totals() == (N - 1, N + 1)


def test_a_client_may_move_a_message_back_in_two_steps(account):
    account.add("INBOX", [SPAM])
    run(account)
    account.client.copy(account.select("Junk", SPAM), "INBOX")
    assert (run(account).moved, learnt_as(SPAM)) == ([], None)
    account.flag("Junk", SPAM, DELETED)
    assert (run(account).moved, learnt_as(SPAM)) == ([], "ham")


def test_a_flagged_message_is_left_alone(account):
    account.add("INBOX", [SPAM], rb"\Flagged")
    assert run(account).moved == []
    assert totals() == (N, N)


def test_a_restored_backup_still_knows_the_filter_s_own_verdicts(account, tmp_path):
    account.add("INBOX", [SPAM])
    run(account)
    with MailFilter() as store, MailFilter(tmp_path / "restored") as restored:
        store.export_backup(backup := io.BytesIO())
        restored.import_backup(io.BytesIO(backup.getvalue()))
    assert run(account, db=tmp_path / "restored").learnt == {"spam": 0, "ham": 0}


def test_the_filter_knows_its_own_verdicts_under_another_name_of_the_account(account):
    account.add("INBOX", [SPAM])
    assert len(run(account).moved) == 1
    ImapFilter(account.url.replace(account.user, account.user.upper())).run()
    assert (learnt_as(SPAM), totals()) == (None, (N, N))


def test_a_folder_that_was_taken_for_junk_is_put_right_by_naming_it_as_ham(account):
    account.add("Lists", [HAM])
    run(account, junk="Lists")
    assert learnt_as(HAM) == "spam"
    run(account, ham="Lists")
    assert learnt_as(HAM) == "ham"


def test_unsure_mail_is_moved_once_more_like_it_is_junked(account):
    campaign = [b"Subject: zebra quartz\n\nfjord glyph nymph waltz vex %d\n" % i for i in range(9)]
    account.add("INBOX", campaign[:1])
    assert run(account).unsure == 1
    account.add("Junk", campaign[1:])
    assert len(run(account, spam_cutoff=0.9).moved) == 1


def test_with_no_spam_to_learn_nothing_is_moved_and_a_note_says_why(new_account):
    account = new_account(junk="Other")
    account.add("INBOX", [SPAM])
    with pytest.raises(InputError, match=r"no Junk folder among 'INBOX', 'Other'"):
        run(account)
    account.add("Junk", [])
    with pytest.warns(TallybayesWarning, match="No spam has been learnt"):
        assert run(account).moved == []


def test_a_dry_run_sends_no_command_that_changes_anything(account):
    account.add("INBOX", [SPAM])
    with Proxy(account) as proxy:
        assert run(proxy, dry_run=True).moved == run(proxy, dry_run=True).moved != []
    verbs = {command.removeprefix(b"UID ").split()[0] for command in proxy.commands}
    assert verbs == set(b"CAPABILITY LOGIN ID NAMESPACE LIST EXAMINE SEARCH FETCH LOGOUT".split())
    assert len(run(account).moved) == 1
    assert learnt_as(SPAM) is None


@pytest.mark.parametrize("name", ["Ungewollt", "SPAM", "INBOX/Junk E-mail", "Спам", "迷惑メール"])
def test_junk_is_found_by_its_flag_or_its_name(new_account, name):
    account = new_account(junk=name)
    account.add("Projects/Junk", [])
    if name == "Ungewollt":  # The server flags this one, which outranks a name.
        account.add("Junk", [])
    account.add("INBOX", [SPAM])
    assert run(account).junk == name
    assert SPAM in account.messages(name)


def test_folders_may_be_named_in_any_script(new_account):
    junk, ham = 'Мусор & "хлам"', "家族/Café"
    account = new_account(junk=junk)
    account.add(ham, [HAM])
    account.add("INBOX", [SPAM])
    assert run(account, junk=junk, ham="家族/cafe\u0301").learnt == {"spam": N, "ham": N + 1}
    assert SPAM in account.messages(junk)
    for wrong, reason in ({"ham": "Family"}, "no folder called"), ({"ham": junk}, "both"):
        with pytest.raises(InputError, match=reason):
            run(account, junk=junk, **wrong)


def test_later_runs_fetch_only_what_is_new(account, monkeypatch):
    monkeypatch.setattr(folder_commands, "_SEARCH_COUNT", 5)
    account.add("INBOX", [HAM, STRANGE])
    with Proxy(account) as proxy:
        for new, fetched in ([], 2 * N + 2), ([], 0), ([english("ham", "later")], 1):
            account.add("INBOX", new)
            proxy.commands.clear()
            run(proxy)
            assert bodies_fetched(proxy) == fetched


def with_attachment(message, size):
    header, _, body = message.partition(b"\n\n")
    return (
        b'%s\nMIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="b"\n\n'
        b'--b\nContent-Type: application/pdf; name="bill.pdf"\n'
        b"Content-Transfer-Encoding: base64\n\n%s"
        b"--b\nContent-Type: multipart/alternative; boundary=c\n\n"
        b"--c\n\n%s\n--c\nContent-Type: text/html\n\n<p>after</p>\n--c--\n--b--\n"
    ) % (header, base64.encodebytes(bytes(size)), body)


LARGE = {
    "text after an attachment": (with_attachment(SPAM, 3_000_000), 400_000),
    "long text": (SPAM + b"more words here\n" * 200_000, 900_000),
    "boundary never appears": (
        b"Content-Type: multipart/mixed; boundary=b\n" + SPAM + b"more words here\n" * 100_000,
        900_000,
    ),
    "report": (wrapped(SPAM + b"more words here\n" * 20_000), 700_000),
}


@pytest.mark.parametrize(("message", "most_bytes"), LARGE.values(), ids=LARGE)
def test_a_large_message_is_learnt_as_a_whole_from_a_part(account, tmp_path, message, most_bytes):
    run(account)
    account.add("Junk", [message])
    with Proxy(account) as proxy:
        run(proxy)
    assert proxy.n_bytes < most_bytes
    with MailFilter() as store, MailFilter(tmp_path / "from files") as expected:
        expected.learn([message, *many("spam", range(N))], "spam")
        expected.learn(many("ham", range(N)), "ham")
        assert store.explain(message) == expected.explain(message)
        assert store.unlearn(message) == 1


@pytest.mark.parametrize("folder", ["INBOX", "Junk"])
def test_a_renumbered_folder_is_read_again_and_nothing_counts_twice(account, folder):
    account.add("INBOX", [SPAM, HAM, STRANGE])
    run(account)
    run(account)
    later = english("spam", "later")
    account.add("INBOX", [later])
    account.renumber(folder)
    before = account.everything()
    assert run(account).learnt == {"spam": 0, "ham": 0}
    assert sorted(account.messages("Junk")) == sorted([*many("spam", range(N)), SPAM, later])
    assert account.everything() == before


def test_uids_are_not_used_after_a_renumbering_in_mid_run(account):
    account.add("INBOX", [SPAM])

    def renumber_before_the_move(line):
        if proxy.commands[-1:] == [b'SELECT "INBOX"']:
            return re.sub(rb"UIDVALIDITY \d+", b"UIDVALIDITY 7", line)
        return line

    with Proxy(account) as proxy:
        proxy.edit_reply = renumber_before_the_move
        with pytest.raises(ImapError, match="renumbered"):
            run(proxy)
    assert len(account.messages("Junk")) == N
    run(account)
    assert account.messages("Junk")[N:] == [SPAM]


def test_a_move_that_never_began_is_not_taken_for_a_move_back_after_renumbering(account):
    account.add("INBOX", [SPAM])
    with Proxy(account) as proxy:

        def cut_before_the_move(command):
            if b"PEEK[HEADER]" in command:
                proxy.cut_at = len(proxy.commands), "before"

        proxy.before_command = cut_before_the_move
        with pytest.raises(ImapError):
            run(proxy)
    account.renumber("INBOX")
    assert len(run(account).moved) == 1
    assert totals() == (N, N)


@pytest.mark.filterwarnings("ignore:This server has neither")
@pytest.mark.parametrize("hidden", SERVERS.values(), ids=SERVERS)
def test_a_cut_at_any_step_loses_nothing_and_the_next_run_carries_on(account, hidden, tmp_path):
    """Each round cuts a first run, with a store of its own, one step later than the last."""
    spam = many("spam", ["one", "two"])
    account.add("INBOX", [HAM])
    account.add("INBOX", [STRANGE], DELETED)  # The user's own, which must never be expunged.
    with Proxy(account, hidden) as proxy:
        account.add("INBOX", spam)
        expected = account.everything()
        run(proxy, db=tmp_path / "uncut")
        commands = proxy.commands[:-1]  # Losing LOGOUT is no failure.
        first_change = commands.index(b'SELECT "INBOX"')
        # Until the first change, every kind of server is asked the same.
        cuts = [] if hidden else [(step, "during") for step in range(0, first_change, 2)]
        changes = [n for n, line in enumerate(commands) if re.match(rb"UID [^SF]|UID STORE", line)]
        cuts += itertools.product(changes, ["before", "after"])
        for number, cut in enumerate(cuts):
            put_back(account, spam)
            db = tmp_path / f"store {number}"
            proxy.commands, proxy.cut_at = [], cut
            with pytest.raises(ImapError, match="next run carries on"):
                run(proxy, db=db)
            held = account.everything()
            assert [item for item in expected if item not in held] == [], cut

            proxy.cut_at = None
            run(proxy, db=db)
            left = [(message, [DELETED]) for message in spam] if b"UIDPLUS" in hidden else []
            assert account.everything() == sorted(expected + left), cut
            assert account.messages("Junk")[N:] == spam, cut
            assert totals(db) == (N, N), cut


def put_back(account, spam):
    for folder in "INBOX", "Junk":
        uids = [uid for uid, message, _ in account.contents(folder) if message in spam]
        if uids:
            account.client.select_folder(folder)
            account.client.delete_messages(uids)
            account.client.uid_expunge(uids)
    account.add("INBOX", spam)


def test_a_move_that_the_server_refuses_loses_nothing(account):
    account.add("INBOX", [SPAM])

    def rename_junk(command):
        if command.startswith(b"UID COPY"):
            account.client.rename_folder("Junk", "Spam")

    before = account.everything()
    with Proxy(account, hidden=[b"MOVE"]) as proxy:
        proxy.before_command = rename_junk
        with pytest.raises(ImapError, match="refused a command"):
            run(proxy)
    assert account.everything() == before
    assert len(run(account).moved) == 1


def test_a_message_that_the_server_cannot_read_does_not_stop_the_rest(account):
    account.add("INBOX", [english("spam", "unreadable"), SPAM])
    account.add("Junk", [english("spam", "has that UID too")])

    def fail_on_it(line):
        if re.match(rb"UID FETCH %d\b" % (N + 1), proxy.commands[-1] if proxy.commands else b""):
            return line.replace(b" OK Fetch", b" NO Fetch")
        return line

    with Proxy(account) as proxy:
        proxy.edit_reply = fail_on_it
        with pytest.warns(TallybayesWarning, match=f"would not send the message with UID {N + 1}"):
            result = run(proxy)
        assert ([moved.uid for moved in result.moved], result.failed) == ([N + 2], 1)
        assert b"would not send 1 message" in mail("imap", proxy.url, status=1).stderr


def test_a_second_run_waits_for_the_first(account):
    account.add("INBOX", [SPAM])
    before = account.everything()
    about_to_copy, is_waiting = threading.Event(), threading.Event()

    def hold_the_first(command):
        if command.startswith(b"UID COPY"):
            about_to_copy.set()
            is_waiting.wait(60)

    with (
        Proxy(account, hidden=[b"MOVE"]) as proxy,
        ThreadPoolExecutor() as pool,
        mock.patch("tallybayes.mail.imap.account.warn", side_effect=lambda _: is_waiting.set()),
    ):
        proxy.before_command = hold_the_first
        first = pool.submit(run, proxy)
        assert about_to_copy.wait(60)
        second = run(proxy)
    assert is_waiting.is_set()
    assert (len(first.result().moved), second.moved) == (1, [])
    assert account.everything() == before
    assert totals() == (N, N)


@pytest.mark.parametrize("hidden", [[], [b"MOVE"]], ids=["MOVE", "no MOVE"])
def test_two_runs_with_stores_of_their_own_lose_nothing(account, hidden, tmp_path):
    account.add("INBOX", [SPAM])
    before = account.everything()

    def overtake(command):
        if command.startswith((b"UID MOVE", b"UID COPY")):
            run(account, db=tmp_path / "other")

    with Proxy(account, hidden) as proxy:
        proxy.before_command = overtake
        run(proxy)
    assert account.everything() == before
    assert run(account).learnt == {"spam": 0, "ham": 0}


def test_a_watch_filters_mail_as_it_arrives_and_outlives_a_cut(account, monkeypatch):
    pauses = []
    monkeypatch.setattr(watch_module.time, "sleep", pauses.append)
    arrivals = iter(many("spam", ["one", "two"]))

    def deliver_once_idle(client, timeout, check=IMAPClient.idle_check):
        account.add("INBOX", [next(arrivals)])
        return check(client, timeout)

    with Proxy(account) as proxy:
        results = ImapFilter(proxy.url).watch()
        assert next(results).learnt == {"spam": N, "ham": N}
        monkeypatch.setattr(IMAPClient, "idle_check", deliver_once_idle)
        assert len(next(results).moved) == 1
        assert b"IDLE" in proxy.commands
        proxy.cut_at = len(proxy.commands), "before"
        with pytest.warns(TallybayesWarning, match="Trying again in 1 s"):
            assert next(results).moved == []
        assert len(next(results).moved) == 1
        results.close()
    assert totals() == (N, N)


def test_cut_offs_are_tuned_as_the_store_grows(account):
    run(account)
    account.add("Junk", many("spam", ["one", "two"]))
    run(account)
    with MailFilter() as store:
        assert store._store.saved_cutoffs() == (0.99, 0.1, N + 2, N, 0)


@pytest.mark.parametrize("scheme", ["imaps", "imap"])
def test_certificates_are_verified(account, server, scheme, monkeypatch):
    monkeypatch.setattr(connection, "_is_loopback", lambda host: False)
    port = server.tls_port if scheme == "imaps" else server.port
    url = f"{scheme}://{account.user}@{HOST}:{port}"
    password = mock.Mock(return_value=PASSWORD)
    with pytest.raises(InputError, match=r"certificate .* was refused"):
        next(ImapFilter(url, password=password).watch())
    monkeypatch.setenv("SSL_CERT_FILE", str(server.authority))
    with pytest.raises(InputError, match="mismatch"):
        ImapFilter(url.replace(HOST, "localhost"), password=password).run()
    password.assert_not_called()
    assert ImapFilter(url, password=password).run().learnt["spam"] == N


def test_imaps_on_the_plain_port_is_explained(account):
    with pytest.raises(InputError, match=r"did not answer with TLS.* 143 with imap://"):
        ImapFilter(account.url.replace("imap:", "imaps:")).run()


def test_no_password_is_sent_in_the_clear_off_loopback(account, monkeypatch):
    monkeypatch.setattr(connection, "_is_loopback", lambda host: False)
    with Proxy(account, hidden=[b"STARTTLS"]) as proxy, pytest.raises(InputError, match="STARTTLS"):
        run(proxy)
    assert set(proxy.commands) <= {b"CAPABILITY"}


@pytest.mark.parametrize(
    ("host", "needed"),
    [
        *((host, False) for host in ["localhost", "LOCALHOST:1143", "127.0.0.2", "[::1]"]),
        *((host, True) for host in ["mail.example", "localhost.example", "127.0.0.1.example"]),
    ],
)
def test_only_loopback_may_do_without_starttls(host, needed):
    assert connection.parse_address(f"imap://me@{host}").needs_starttls == needed


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("imaps://me:secret@mail.example", "holds a password"),
        ("imaps://me:secret/1@mail.example", "malformed"),
        ("imaps://me@mail..example", "malformed"),
        ("me:secret@mail.example", "does not start with"),
        ("imaps://mail.example", "lacks a user"),
        ("imaps://me@mail.example/Junk", "after the host"),
    ],
)
def test_a_wrong_url_is_explained_but_not_repeated(url, reason):
    with pytest.raises(InputError, match=reason) as raised:
        connection.parse_address(url)
    assert "secret" not in str(raised.value)


def test_the_password_is_neither_logged_nor_stored(account, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    run(account)
    run(account, token=PASSWORD)
    assert "EXAMINE" in caplog.text
    assert PASSWORD not in caplog.text
    assert base64.b64encode(f"user={account.user}".encode()).decode()[:8] not in caplog.text
    assert not any(PASSWORD.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_a_wrong_password_ends_even_a_watch(account):
    with pytest.raises(InputError, match="refused to log in") as raised:
        next(ImapFilter(account.url, password="mistyped").watch())
    assert "mistyped" not in str(raised.value)


def test_a_password_may_be_in_any_script(server):
    url = f"imap://{UNICODE_USER}@{HOST}:{server.port}"
    with pytest.raises(InputError, match="no Junk folder"):
        ImapFilter(url, password=UNICODE_PASSWORD).run()


@pytest.mark.parametrize("mechanism", [b"XOAUTH2", b"OAUTHBEARER"])
def test_a_token_is_sent_by_either_mechanism(account, mechanism):
    with Proxy(account, hidden=[] if mechanism == b"XOAUTH2" else [b"AUTH=XOAUTH2"]) as proxy:
        assert run(proxy, token=lambda: PASSWORD).learnt["spam"] == N
    assert b"AUTHENTICATE " + mechanism in proxy.commands


def test_the_command(account, monkeypatch):
    account.add("INBOX", [SPAM.replace(b"Subject: ", b"Subject: \x1b[2J")])
    output = mail("imap", account.url, "--dry-run").stdout.decode()
    assert re.fullmatch(
        rf"Would move: \w+@spam.example: \\x1b\[2J.*\n"
        rf"Would learn {N} spam and {N} ham. Would move 1 message to Junk.\n",
        output,
    )
    monkeypatch.delenv("TALLYBAYES_IMAP_PASSWORD")
    assert b"--password-command" in mail("imap", account.url, status=1).stderr
    assert b"status 3" in mail("imap", account.url, "--token-command", "exit 3", status=1).stderr
    command = f"printf '{PASSWORD}\\nnotes\\n'"
    result = json.loads(mail("imap", account.url, "--password-command", command, "--json").stdout)
    assert [moved["uid"] for moved in result["moved"]] == [N + 1]


def test_ending_the_input_at_the_prompt_is_explained(account, monkeypatch, capsys):
    monkeypatch.delenv("TALLYBAYES_IMAP_PASSWORD")
    monkeypatch.setattr("sys.stdin", mock.Mock(isatty=lambda: True))
    monkeypatch.setattr("getpass.getpass", mock.Mock(side_effect=EOFError))
    assert main(["imap", account.url]) == 1
    assert "No password was typed" in capsys.readouterr().err


def test_dovecot_s_own_dbox_files_are_refused_with_a_pointer_to_imap(server, empty):
    dbox = Dovecot(storage="mdbox")
    try:
        account = Account(dbox, "user")
        account.add("INBOX", many("ham", range(3)))
        account.close()
        home = dbox.root / "mail" / "user"
        for path in home / "storage", home / "storage" / "m.1", home / "mailboxes" / "INBOX":
            with pytest.raises(InputError, match=r"dbox.*mail imap"):
                empty.learn(path, "ham")
    finally:
        dbox.close()
