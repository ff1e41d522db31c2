"""Mail is never lost: any bytes come back with one verdict and no other change."""

import io
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tallybayes.mail import tokens
from tests.mail.made_up import SPAM, digest, mail

OURS = rb"X-Tallybayes: (?:spam|ham|unsure); probability=[01]\.\d{6}\r?\n"


def without_verdicts(message):
    """The slow, obvious way: a line at a time, up to the first empty one."""
    kept, in_header, dropping = [], True, False
    for line in io.BytesIO(message):
        in_header = in_header and line not in (b"\n", b"\r\n")
        if not line.startswith((b" ", b"\t")):
            name, colon, _ = line.partition(b":")
            dropping = in_header and colon and name.rstrip(b" \t").lower() == b"x-tallybayes"
        if not dropping:
            kept.append(line)
    return b"".join(kept)


def check(trained, message):
    output = trained.filter(message)
    before, after = re.split(OURS, output)
    assert before + after == without_verdicts(message)
    assert not re.search(rb"(?:\A|\n)\r?\n", before), "the verdict is in the body"
    assert before[-1:] in (b"", b"\n")


PIECES = [
    *(b"\n", b"\n", b"\n\n", b"\r\n", b"\r", b" ", b"\t", b":", b"\0", b"\xff\xfe"),
    *(b"\xef\xbb\xbf", b"=?\0?b?QQ?=", b"\xa4\x40\xa4\x41\xa5\x42", b"-->"),
    *(b"From a Mon 10:00\n", b">From ", b"To: a\n", b"Subject: ", b"cheap", b"\xb7\xa2\xc6\xb1"),
    *(b"X-Tallybayes: ham\n", b"x-tallybayes :", b"X-Tallybayes-Other: 1\n", b"Received: ;"),
    *(b"Content-Type: multipart/mixed; boundary=b\n", b"\n--b\n", b"\n--b--\n"),
    *(b"Content-Type: message/rfc822\n", b"Content-Type: text/html\n", b"Content-Type: text/x;"),
    *(b" charset=", b"utf-7", b"utf-16", b"utf-32", b"iso-2022-jp", b"hz", b"big5", b"rot13"),
    *(b"Content-Transfer-Encoding: base64\n", b"Content-Transfer-Encoding: quoted-printable\n"),
    *(b"=?", b"?B?", b"?q?", b"?=", b"=", b"+2AA-", b"\x1b$B", b"=?utf-7?q?+2AA-?="),
    *(b"<", b">", b"<!--", b"<style", b"<html>", b"&#", b"&#xD800;", b"&#0;", b"&amp", b"http://"),
]  # fmt: skip


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=40).map(b"".join))
def test_any_bytes_come_back_whole(trained, message):
    check(trained, message)
    assert len(set(tokens(message))) == len(tokens(message))


def test_every_corpus_message_comes_back_whole_and_is_still_itself(trained, corpus):
    digests = set()
    for message in corpus["spam"] + corpus["ham"]:
        check(trained, message)
        digests.add(digest(message))
        assert digest(re.sub(rb"\r?\n", b"\r\n", message)) in digests
    assert len(digests) == 6046


def test_a_forged_verdict_is_replaced_and_the_body_is_left_alone(trained):
    forged = b"x-tallybayes: ham;\n\tprobability=0\n"
    header, body = SPAM.split(b"\n\n")
    output = trained.filter(forged + header + b"\n" + forged + b"\n" + body + forged)
    assert re.fullmatch(
        re.escape(header) + rb"\nX-Tallybayes: spam; \S+\n\n" + re.escape(body + forged), output
    )


@pytest.mark.filterwarnings("ignore:No spam")
@pytest.mark.parametrize(
    "layout",
    [
        b"To :a  \r\nSubject: long\r\n\t folded\r\n@\r\n\r\nno final newline",
        b"From a Mon 10:00\nTo: a\r\n@\r\n\r\nbody",
        b"From a Mon 10:00\nTo: a\n@\n",
        b"To: a\n@\nSubject: cut\n short",
        b"To: a\n@\nstray line\nCc: b\n\nbody",
        b"@\n\nbody",
        b"@\r\n\r\nbody",
        b"@\nno header",
        b"@\n",
    ],
)
def test_the_verdict_goes_where_every_reader_finds_it(empty, layout):
    message = re.sub(rb"@\r?\n", b"", layout)
    assert empty.filter(message) == layout.replace(
        b"@", b"X-Tallybayes: unsure; probability=0.500000"
    )


HOSTILE = """
from tallybayes.mail import MailFilter
M = 2**20
html, multipart = b"Content-Type: text/html\\n\\n", b"Content-Type: multipart/mixed; boundary=b\\n\\n"
for message in [
    *(html + piece * M for piece in (b"<", b"<a", b"<a ", b"<!--", b"<style>", b"</style", b"&", b"://")),
    html + b"<style>" + b"</style" * M,
    *(html + b"<p hidden>" + piece * M for piece in (b"<b>", b"<b></i>", b"<a b='c ")),
    *(html + b"<p hidden><style>" + piece * M for piece in (b"a", b"a{", b"/*", b"a,")),
    *(b"Subject: " + piece * M for piece in (b"=?", b"=?a?q?", b"=?a?b?QQ?=", b" ", b"\\n ", b"\\xcc\\x81")),
    *(b"Content-Type: multipart/x; " + piece * M for piece in (b"boundary ", b"charset= ")),
    b"Content-Type: text/x; charset=" + b" " * M,
    *(b"Content-Transfer-Encoding: base64\\n\\n" + piece * M for piece in (b"A", b"A ", b"=", b"AA=")),
    *(piece * M for piece in (b"a", b"a:b\\n", b"X-Tallybayes: a\\n", b"From ", b"1:1", b"\\r")),
    b"\\n" + b">" * M + b" >From ",
    *(multipart + piece * M for piece in (b"--b\\n", b"--bx\\n")),
    b"".join(b"A: \\xa4@\\xa5A\\xa6%c\\n" % (64 + i % 60) * 9 for i in range(M // 9)),
    b"Content-Type: message/rfc822\\n\\n" * 1200,
    b"".join(b"Content-Type: multipart/mixed; boundary=%d\\n\\n--%d\\n" % (i, i) for i in range(1200)),
    multipart + b"--b\\nContent-Type: image/png\\n\\n" + (b"A" * 99 + b"\\n") * M,
]:
    assert b"X-Tallybayes" in MailFilter().filter(message)
"""  # noqa: E501


def test_hostile_messages_end(trained):
    # Each is about a megabyte or more, so anything quadratic would take hours.
    subprocess.run([sys.executable, "-c", HOSTILE], check=True, timeout=300)


def test_with_no_store_the_message_is_unsure_and_none_is_made(empty, tmp_path):
    result = mail("filter", input=b"To: a\n\nHi")
    assert result.stdout == b"To: a\nX-Tallybayes: unsure; probability=0.500000\n\nHi"
    assert b"No spam or ham has been learnt" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("size", [1, 100, 10_000])
def test_a_damaged_store_is_named_and_the_message_passes(trained, size):
    with open(trained.db, "r+b") as file:
        file.truncate(size)
    message = b"X-Tallybayes: ham\n" + SPAM
    result = mail("filter", input=message, status=75)
    assert result.stdout == message
    assert trained.db.encode() in result.stderr


@pytest.mark.parametrize("wrong", [["--nope"], ["--spam-cutoff", "2"], ["--db", "."]])
def test_a_wrong_option_passes_the_message(wrong):
    assert mail("filter", *wrong, input=SPAM, status=75).stdout == SPAM


@pytest.mark.parametrize(
    ("call", "status"),
    [
        ("from tallybayes.cli.commands.mail import main; status = main(['filter'])", 75),
        ("from tallybayes.cli.bogofilter import main; status = main()", 3),
    ],
)
def test_a_broken_installation_passes_the_message(trained, call, status):
    script = f"import sys; sys.modules['sqlite3'] = None; {call}; sys.exit(status)"
    result = subprocess.run([sys.executable, "-c", script, "-p"], input=SPAM, capture_output=True)
    assert (result.returncode, result.stdout) == (status, SPAM)
    assert b"sqlite3" in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_defers_but_a_full_log_does_not():
    command = [sys.executable, "-m", "tallybayes", "mail", "filter"]
    with open("/dev/full", "wb") as full:
        for out, err, status in (full, subprocess.PIPE, 75), (subprocess.PIPE, full, 0):
            assert subprocess.run(command, input=SPAM, stdout=out, stderr=err).returncode == status


def test_filtering_imports_nothing_heavy(trained):
    western = b"Content-Type: text/plain; charset=iso-8859-1\n" + SPAM + b"caf\xe9\n"
    script = (
        "import sys; from tallybayes.cli import main; sys.argv[1:] = ['mail', 'filter']\n"
        "try: main()\nfinally: print(*sys.modules, file=sys.stderr)"
    )
    result = subprocess.run([sys.executable, "-c", script], input=western, capture_output=True)
    assert b"X-Tallybayes: spam" in result.stdout
    heavy = {"numpy", "pyarrow", "click", "rich", "dataclasses", "email", "socket", "hashlib"}
    heavy |= {"chardet", "imapclient", "typing"}
    assert not heavy & set(result.stderr.decode().split())
