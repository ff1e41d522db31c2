"""`tallybayes mail serve`, with the real spamc and Exim."""

import contextlib
import itertools
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import zlib
from pathlib import Path

import pytest

from tallybayes.mail import MailFilter
from tallybayes.mail.spamd.stores import file_name
from tests.mail.made_up import HAM, SPAM, STRANGE, english, mail, many
from tests.mail.servers import Account, Dovecot, find_dovecot
from tests.servers import serving
from tests.support import ROOT, program, unavailable

FORGED = (
    b"X-Spam-Flag: YES\nx-spam-status : Yes,\n\tscore=99\nX-Tallybayes: forged\nX-Spam-Level: *\n"
    b"X-Spam-Flag: NO\nX-Spam: no\nX-SPAM-Checker-Version: forged\n"
)
HONEST = b"X-Spamalot: kept\n\tX-Spam-Flag: kept\n"
PAGE = (ROOT / "docs" / "spamd.md").read_text(encoding="utf-8")
SOCKET_IN_PAGE = "/run/tallybayes/spamd.sock"


@contextlib.contextmanager
def spamd(*flags):
    """A server with 40 of each kind, in a folder that Exim can enter once it has dropped root."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        with MailFilter(folder / "mail.db") as store:
            for label in "spam", "ham":
                store.learn(many(label, range(40)), label)
        arguments = ["--db", folder / "mail.db", "--users", folder / "users"]
        with serving("mail", "serve", "--socket", folder / "socket", *arguments, *flags) as server:
            server.folder = folder
            yield server


@pytest.fixture(scope="module")
def server():
    with spamd() as running:
        yield running


@pytest.fixture
def learner():
    with spamd("--learn") as running:
        yield running


def spamc(server, message, *flags):
    command = [program("spamc"), "-F", os.devnull, "-U", server.place, *flags]
    return subprocess.run(command, input=message, capture_output=True, timeout=60)


def connect(server):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(30)
    connection.connect(server.place)
    return connection


def send(server, request):
    with connect(server) as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


def request(verb, message, fields=b""):
    return b"%s SPAMC/1.5\r\n%sContent-length: %d\r\n\r\n%s" % (verb, fields, len(message), message)


def filtered(server, message):
    with MailFilter(server.folder / "mail.db") as store:
        return store.filter(message)


def totals(path):
    with MailFilter(path) as store:
        return store.stats()["messages"]


@pytest.mark.parametrize(
    ("message", "verdict"), [(SPAM, b"spam"), (HAM, b"ham"), (STRANGE, b"unsure")], ids=range(3)
)
def test_every_mode_of_spamc_gives_the_filter_s_verdict(server, message, verdict):
    is_spam = verdict == b"spam"
    tagged = spamc(server, message, "-x").stdout
    assert re.sub(rb"(?m)^X-Spam-.*\n", b"", tagged) == filtered(server, message)
    assert (b"X-Spam-Flag" in tagged) == is_spam
    assert spamc(server, message, "-x", "--headers").stdout == tagged
    # Debian builds spamc without -z.
    packed = request(b"PROCESS", zlib.compress(message), b"Compress: zlib\r\n")
    assert send(server, packed).endswith(b"\r\n\r\n" + tagged)
    checked = spamc(server, message, "-c")
    score = float(checked.stdout.removesuffix(b"/5.0\n"))
    assert (checked.returncode, score >= 5) == (is_spam, is_spam)
    assert b"score=%.1f required=5.0" % score in tagged
    assert spamc(server, message, "-y").stdout.strip() == b"TALLYBAYES_" + verdict.upper()
    assert b"\n%s; probability=" % verdict in spamc(server, message, "-R").stdout
    assert bool(spamc(server, message, "-r").stdout) == is_spam
    assert spamc(server, b"", "-K").returncode == 0


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_forged_headers_go_and_nothing_else_changes(server, line_end):
    honest = (b"X-Spamalot: kept\n" + HAM + b"X-Spam-Flag: YES\n\xff").replace(b"\n", line_end)
    tagged = spamc(server, FORGED.replace(b"\n", line_end) + honest, "-x").stdout
    ours = rb"X-Spam-Status: No, .*\nX-Tallybayes: ham.*\n"
    assert re.sub(ours, b"", tagged, count=1) == honest


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (request(b"PROCESS", SPAM)[:-5], b"76 EX_PROTOCOL"),
        (request(b"DANCE", SPAM), b"76 EX_PROTOCOL"),
        (b"POST / HTTP/1.1\r\n\r\n", b"76 EX_PROTOCOL"),
        (b"CHECK SPAMC/1.5\r\nUser: " + b"a" * 100_000, b"76 EX_PROTOCOL"),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", b"76 EX_PROTOCOL"),
        (request(b"CHECK", zlib.compress(SPAM)[:-9], b"Compress: zlib\r\n"), b"76 EX_PROTOCOL"),
        (b"CHECK SPAMC/1.5\r\nContent-length: 99999999999\r\n\r\n", b"65 EX_DATAERR"),
        (request(b"TELL", SPAM, b"Message-class: spam\r\nSet: local\r\n"), b"69 EX_UNAVAILABLE"),
    ],
    ids=range(8),
)
def test_a_bad_request_gets_a_status_line_and_nothing_else(server, sent, status):
    assert send(server, sent) == b"SPAMD/1.0 %s\r\n" % status
    assert "Traceback" not in server.log


def test_a_message_that_inflates_past_the_limit_is_refused(server):
    bomb = request(b"CHECK", zlib.compress(bytes(65 * 2**20), 1), b"Compress: zlib\r\n")
    assert send(server, bomb) == b"SPAMD/1.0 65 EX_DATAERR\r\n"


def test_slow_clients_and_a_locked_store_hold_up_nobody(learner):
    with contextlib.ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(connect(learner)).sendall(request(b"PROCESS", SPAM)[:60])
        other = sqlite3.connect(learner.folder / "mail.db", isolation_level=None)
        other.execute("BEGIN IMMEDIATE")
        teacher = stack.enter_context(connect(learner))
        teacher.sendall(request(b"TELL", SPAM, b"Message-class: spam\r\nSet: local\r\n"))
        assert spamc(learner, SPAM, "-c").returncode == 1
        other.close()
        assert b"DidSet: local" in teacher.recv(100)
        assert learner.stop() == 0
    assert not os.path.exists(learner.place)
    assert learner.log.count("\n") == 1


def test_mail_is_delivered_when_the_store_is_damaged(learner):
    store = learner.folder / "mail.db"
    store.write_bytes(store.read_bytes()[:100])
    result = spamc(learner, SPAM)
    assert (result.returncode, result.stdout) == (0, SPAM)
    assert str(store) in learner.log


def test_a_user_s_store_judges_once_it_has_learnt_enough(learner):
    def teach(label, numbers):  # To Ann, spam is what others call ham.
        for message in many("ham" if label == b"spam" else "spam", numbers):
            fields = b"User: Ann@example.org\r\nMessage-class: %s\r\nSet: local\r\n" % label
            assert b"DidSet" in send(learner, request(b"TELL", message, fields))

    def calls_spam(user):
        return [m for m in (SPAM, HAM) if spamc(learner, m, "-c", "-u", user).returncode]

    teach(b"ham", range(30))
    teach(b"spam", range(19))
    assert calls_spam("ann@example.org") == [SPAM]
    teach(b"spam", range(19, 30))
    assert calls_spam("ann@example.org") == [HAM]
    assert calls_spam("bob@example.org") == [SPAM]
    assert len(list((learner.folder / "users").glob("*.db"))) == 1
    assert totals(learner.folder / "mail.db") == {"spam": 40, "ham": 40}


def test_the_dovecot_recipe_teaches_by_moves(learner):
    def recipe(kind, start):
        text = re.search(rf"(?ms)^```{kind}\n({start}.*?)^```", PAGE)[1]
        text = text.replace("/etc/dovecot/sieve", str(learner.folder))
        return text.replace(SOCKET_IN_PAGE, learner.place)

    if not (find_dovecot() and shutil.which("sievec")):
        unavailable("needs Dovecot with Pigeonhole")
    os.chmod(learner.place, 0o666)
    (learner.folder / "teach.sieve").write_text(recipe("sieve", "require"))
    (learner.folder / "teach").write_text(recipe("sh", "#!"))
    (learner.folder / "teach").chmod(0o755)
    with (
        contextlib.closing(Dovecot(settings=recipe("text", "protocol imap"))) as dovecot,
        contextlib.closing(Account(dovecot, "ann")) as account,
    ):
        for folder, messages in ("INBOX", [SPAM]), ("Junk", []), ("Trash", []):
            account.add(folder, messages)
        route = ["INBOX", "Junk", "INBOX", "Junk", "Trash"]
        for source, destination in itertools.pairwise(route):
            account.move(SPAM, source, destination)
            is_ham = destination == "INBOX"
            learnt = totals(learner.folder / "users" / file_name("ann"))
            assert learnt == {"spam": not is_ham, "ham": is_ham}


def test_users_names_stay_in_the_folder(learner):
    names = ["../mail", str(learner.folder / "escaped"), "a/b", "a_b", "ü" * 200]
    for name in names:
        for label in "spam", "ham":
            assert spamc(learner, SPAM, "-L", label, "-u", name).returncode == 0
    stores = list((learner.folder / "users").glob("*.db"))
    assert [totals(path) for path in stores] == [{"spam": 0, "ham": 1}] * len(names)
    assert not list(learner.folder.glob("escaped*"))
    assert b"already" in spamc(learner, SPAM, "-L", "ham", "-u", "a/b").stdout
    assert b"successfully" in spamc(learner, SPAM, "-L", "forget", "-u", "a/b").stdout
    assert sum(totals(path)["ham"] for path in stores) == len(names) - 1


def test_a_socket_is_private_and_is_taken_over_only_from_the_dead(learner):
    assert os.stat(learner.place).st_mode & 0o777 == 0o660
    for taken in (learner.place, learner.folder / "mail.db"):
        assert b"in use" in mail("serve", "--socket", taken, status=1).stderr
    assert totals(learner.folder / "mail.db")["spam"] == 40
    learner.process.kill()
    learner.process.wait()
    with serving("mail", "serve", "--socket", learner.place) as again:
        assert spamc(again, b"", "-K").returncode == 0


def test_a_port_is_on_loopback(trained):
    with serving("mail", "serve", "--port", 0) as server:
        assert server.place.startswith("127.0.0.1:")
        command = [program("spamc"), "-d", "127.0.0.1", "-p", str(server.port), "-c"]
        assert subprocess.run(command, input=SPAM, capture_output=True).returncode == 1


def through_exim(folder, place, message, recipients=b"b"):
    """Have Exim queue a message under the manual's recipe, and give it as it would be delivered."""
    exim = shutil.which("exim4", path=f"{os.environ['PATH']}:/usr/sbin") or unavailable(
        "needs Exim"
    )
    main, acl = re.findall(r"(?ms)^```exim\n(.*?)^```", PAGE)
    (folder / "exim.conf").write_text(
        f"spool_directory = {folder}/spool\nlog_file_path = {folder}/spool/%slog\n"
        "primary_hostname = example.org\nkeep_environment =\nreceived_header_text =\n"
        f"tls_advertise_hosts =\n{main.replace(SOCKET_IN_PAGE, place)}"
        f"acl_smtp_rcpt = accept\nacl_smtp_data = data\nbegin acl\ndata:\n{acl}accept\n"
    )
    command = [exim, "-C", folder / "exim.conf"]
    to = b"".join(b"RCPT TO:<%c@example.org>\n" % letter for letter in recipients)
    envelope = b"HELO example.org\nMAIL FROM:<a@example.org>\n%sDATA\n" % to
    session = (envelope + message + b".\nQUIT\n").replace(b"\n", b"\r\n")
    said = subprocess.run([*command, "-bs", "-odq"], input=session, capture_output=True)
    queued = re.search(rb"250 OK id=(\S+)", said.stdout)
    assert queued, said
    return subprocess.check_output([*command, "-Mvc", queued[1]])


def through_procmail(folder, place, message):
    recipe = re.search(r"(?ms)^```procmail\n(.*?)^```", PAGE)[1].replace(SOCKET_IN_PAGE, place)
    rcfile = Path.home() / "procmailrc"  # It must be in a folder that others cannot write.
    rcfile.write_text(f"{recipe}\n:0\n|\n")
    command = [program("procmail"), "-m", rcfile]
    return subprocess.check_output(command, input=message)


@pytest.mark.parametrize("deliver", [through_exim, through_procmail])
def test_a_recipe_delivers_our_verdict_or_none(server, deliver):
    def verdict_fields(place, label):
        delivered = deliver(server.folder, place, FORGED + HONEST + english(label, "delivered"))
        assert HONEST in delivered
        # Only spamc passes these two on.
        delivered = re.sub(rb"X-Spam-Level: \*{5}|X-Spam-Status: .*TALLYBAYES", b"", delivered)
        return sorted(re.findall(rb"(?im)^X-(?:Spam\b|Tallybayes).*?: *\w*", delivered))

    os.chmod(server.place, 0o666)  # In place of adding Exim's user to a group.
    assert verdict_fields(server.place, "spam") == [b"X-Spam-Flag: YES", b"X-Tallybayes: spam"]
    assert verdict_fields(server.place, "ham") == [b"X-Tallybayes: ham"]
    assert verdict_fields(str(server.folder / "down"), "spam") == []


def test_exim_asks_for_a_sole_recipient_s_own_store(learner):
    os.chmod(learner.place, 0o666)
    with MailFilter(learner.folder / "users" / file_name("b@example.org")) as own:
        own.learn(many("ham", range(30)), "spam")
        own.learn(many("spam", range(30)), "ham")
    assert b"X-Tallybayes: spam" in through_exim(learner.folder, learner.place, HAM)
    assert b"X-Tallybayes: ham" in through_exim(learner.folder, learner.place, HAM, b"bc")
