"""What is found in a message, however it is packed or broken."""

import base64
import bz2
import email.header
import email.message
import gzip
import io
import lzma
import tarfile
import tempfile

import pytest

from tallybayes.errors import InputError, TallybayesWarning
from tallybayes.mail import mailboxes, read_messages, tokens
from tallybayes.notes import Notes, warn
from tests.mail.made_up import maildir, many, mbox

MULTIPART = b"Content-Type: multipart/mixed; boundary=b\n\n"
PLAIN = b"Content-Type: text/plain; charset=%s\n\n"
HTML = b"Content-Type: text/html\n\n"
BASE64 = b"Content-Transfer-Encoding: base64\n\n"
HIDING_PLACES = {
    **{
        f"charset {name}": PLAIN % name + b"cheap caf\xe9 pills"
        for name in b"x-nope windows-874 unknown-8bit hex utf-16 idna utf-8 gbk ".split(b" ")
    },
    "base64 cut short": BASE64 + b"Y2hlYXAgcGlsbHMgb",
    "space after base64": b"Content-Transfer-Encoding: base64 \n\nY2hlYXAgcGlsbHMgb",
    "base64 padded twice": BASE64 + b"Y2hlYXA=\nIHBpbGxz\n",
    "base64 with spaces": BASE64 + b"Y2hl YXAg cGls bHM=\n",
    "base64 with a footer": BASE64 + b"Y2hlYXAg\n-- \npills\n",
    "base64 after a decoy": BASE64 + b"-- \n" + base64.encodebytes(b"cheap pills " * 9),
    "base64 already decoded": BASE64 + b"Buy these cheap pills, today.\n",
    "quoted-printable": b"Content-Transfer-Encoding: Quoted-Printable\n\nch=\neap p=69lls =",
    "boundary never appears": MULTIPART + b"cheap pills",
    "only the last boundary": MULTIPART + b"cheap pills\n--b--\n",
    "no boundary given": b"Content-Type: multipart/mixed\n\ncheap pills",
    "no last boundary": MULTIPART + b"--b\n\ncheap\n--b\n\npills",
    "part without an empty line": MULTIPART + b"--b\ncheap pills\n--b--",
    "one boundary starts another": MULTIPART
    + b"--b\nContent-Type: multipart/mixed; boundary=bb\n\n--bb\n"
    + BASE64
    + b"Y2hlYXAgcGlsbHM=\n--bb--\n--b--",
    "beside an innocent part": MULTIPART
    + b"--b\n\nhello\n--b\n"
    + HTML
    + b"<p>ch<!-- x -->eap <b>pi</b>lls</p>\n--b--",
    "invented tags": HTML + b"ch<xyz>eap<br>p&#105;l&#x6C;s&nbsp;<style>p {}</style>",
    "comments closed oddly": HTML + b"<!-->cheap <!-- x --!>pi<!--->lls",
    "tag that starts like style": HTML + b"<style-x>cheap pills",
    "huge entity": HTML + b"&#" + b"9" * 5000 + b"; cheap pills",
    "undeclared html": b"Subject: x\n\n<html>ch<i>eap</i> pills",
    "enclosed message": b"Content-Type: message/rfc822\n\n" + BASE64 + b"Y2hlYXAgcGlsbHM=",
    "invisible characters": "Subject: x\n\nch\u200beap ＰＩＬＬＳ".encode(),
    "no header": b"cheap pills",
    "text that starts like an envelope": b"From now on cheap pills\nand more",
    "stray line in the header": b"To: a\noops\n" + BASE64 + b"Y2hlYXAgcGlsbHM=",
    "old Mac line ends": b"To: a\r\rcheap pills\r",
    "saved as UTF-16": "To: a\r\n\r\ncheap pills".encode("utf-16"),
    "odd Message-ID": b"Message-ID: <[k9]@example.org>\n\ncheap pills",
    "open quote": b'To: "\n\ncheap pills',
    "open parameter": b"Content-Type: text/plain; name*\n\ncheap pills",
}


def find_messages(sources):
    return ((found.source, found.data) for found in mailboxes.find_messages(sources, Notes(warn)))


@pytest.mark.parametrize("message", HIDING_PLACES.values(), ids=HIDING_PLACES)
def test_finds_cheap_and_pills(message):
    assert {"cheap", "pills"} <= set(tokens(message))


@pytest.mark.parametrize("transfer", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize(
    ("text", "charset"),
    [
        ("déjà vu", "iso-8859-1"),
        ("дешёвые таблетки", "koi8-r"),
        ("代开发票", "gb2312"),
        ("代開發票", "big5"),
        ("無料です", "iso-2022-jp"),
        ("無料です", "shift_jis"),
        ("무료 광고", "euc-kr"),
        ("Ωμέγα", "utf-8"),
    ],
)
def test_reads_what_the_standard_library_writes(text, charset, transfer):
    message = email.message.EmailMessage()
    message.set_content(text, charset=charset, cte=transfer)
    message.add_attachment(b"secret words", "application", "pdf", filename="bill.pdf")
    # EmailMessage's own folding loses spaces between encoded words in some releases of Python.
    subject = email.header.Header(" ".join([text] * 12), charset).encode().encode()
    [found] = read_messages(b"Subject: %s\n%s" % (subject, message.as_bytes()))
    assert found.split() == text.split() * 13
    assert "part/bill" in tokens(message.as_bytes())


@pytest.mark.parametrize("label", [b"", b"us-ascii", b"iso-8859-1", b"utf-8", b"gb2312", b"x-gbk"])
def test_chinese_is_read_under_any_usual_label(label):
    text = "朱镕基代开发票".encode("gbk")  # The second character is not in GB2312.
    message = b"Subject: %s\nContent-Type: text/plain; charset=%s\n\n%s" % (text, label, text)
    assert {"朱镕", "发票", "票", "subject:发票", "subject:票"} <= set(tokens(message))


UNLABELLED = [
    ("gbk", "本公司有少量发票可以对外代开，如有需要请来电与我们联系，税率优惠。"),
    ("big5", "本公司提供各種辦公室出租，交通方便，價格優惠，歡迎來電與我們聯絡。"),
    ("shift_jis", "ただいま無料でご登録いただけます。くわしくはこちらをご覧ください。"),
    ("euc_kr", "지금 가입하시면 무료로 이용하실 수 있습니다. 자세한 내용은 문의하세요."),
    ("cp1251", "Только сегодня мы предлагаем дешёвые таблетки с доставкой по всей стране."),
    ("koi8_r", "Только сегодня мы предлагаем дешёвые таблетки с доставкой по всей стране."),
    ("cp1252", "Découvrez dès aujourd’hui nos éléments préférés à 5 € ·········· déjà là."),
]


@pytest.mark.parametrize(("codec", "text"), UNLABELLED, ids=dict(UNLABELLED))
@pytest.mark.parametrize("label", [b"", b"iso-8859-1", b"iso-2022-jp"])
@pytest.mark.parametrize("lines", [3, 300])
def test_text_with_no_label_or_a_wrong_one_is_recognised(codec, text, label, lines):
    # The subject is too short to tell anything from, so it has to follow the body.
    subject, body = text[:6], f"{text}\n" * lines
    message = b"Subject: %s\n" % subject.encode(codec) + PLAIN % label + body.encode(codec)
    assert list(read_messages(message)) == [f"{subject}\n{body.rstrip()}"]


def test_a_raw_subject_follows_the_label_of_an_ascii_body():
    message = b"Subject: %s\n" % "Kaçırmayın".encode("cp1254") + PLAIN % b"windows-1254" + b"Hi"
    assert list(read_messages(message)) == ["Kaçırmayın\nHi"]


@pytest.mark.parametrize("label", ["utf-16", "utf-16be", "utf-32", "hz-gb-2312"])
def test_encodings_that_do_not_extend_ascii_are_read(label):
    body = base64.encodebytes("代开发票 ok".encode(label))
    message = b"Content-Transfer-Encoding: base64\n" + PLAIN % label.encode() + body
    assert list(read_messages(message)) == ["代开发票 ok"]


def test_a_stray_byte_does_not_garble_utf_8():
    assert "发票" in tokens(PLAIN % b"utf-8" + "代开发票 ".encode() * 9 + b"\xa9 list")


def test_a_label_for_the_body_does_not_garble_an_ascii_subject():
    message = b"Subject: C+pills\n" + PLAIN % b"utf-7" + b"caf+AOk-"
    assert {"subject:pills", "café"} <= set(tokens(message))


def test_a_character_may_span_two_encoded_words():
    first, second = map(base64.b64encode, (b"caf\xc3", b"\xa9"))
    assert tokens(b"Subject: =?utf-8?b?%s?=\n =?utf-8?b?%s?=" % (first, second)) == ["subject:café"]


def test_tokens_say_where_they_stood():
    message = (
        b"From a@b Mon Jan  5 10:00:00 2026\nReceived: by relay; Mon, 5 Jan 2026\nDate: Mon\n"
        b"Status: RO\nX-Spam-Flag: YES\nX-Tallybayes: ham;\n forged\nTo: Me Too\n"
        + HTML
        + b'<a href="http://pills.example/">Buy Now</a>'
    )
    assert set(tokens(message)) == {
        *("received:by", "received:relay", "received:by relay", "to:me", "to:too"),
        *("content-type:text", "content-type:html", "content-type:text html"),
        *("buy", "now", "buy now", "url/pills", "url/example", "html/a"),
    }


def test_text_after_a_large_attachment_is_read():
    attachment = b"--b\nContent-Type: image/png\n" + BASE64 + b"QUFB\n" * 1_000_000
    assert "pills" in tokens(MULTIPART + attachment + b"--b\n\npills\n--b--")


def test_text_past_the_stated_limits_is_not_read():
    def nested(depth):
        layer = b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n"
        return b"".join(layer % (i, i) for i in range(depth)) + BASE64 + b"cGlsbHM="

    def after_parts(n, filler=b"x"):
        return MULTIPART + b"--b\n\n%s\n" % filler * n + b"--b\n\npills"

    for within, past in [
        (nested(20), nested(21)),
        (after_parts(199), after_parts(200)),
        (after_parts(2, b"x " * 250_000), after_parts(3, b"x " * 250_000)),
        (b"\n" + b"x " * 262_000 + b"pills", b"\n" + b"x " * 262_144 + b"pills"),
    ]:
        assert "pills" in tokens(within)
        assert "pills" not in tokens(past)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("chunk", [7, 100, 2**20])
def test_an_mbox_is_split_only_at_envelopes(line_end, chunk, monkeypatch):
    monkeypatch.setattr(mailboxes, "_CHUNK", chunk)
    parts = [
        b"From a@b Mon Jan  5 10:00:00 2026\nTo: a\n\nHi\n\nFrom now on cheap pills\nNote: no\n\n",
        b"From - Mon Jan 05 10:00:00 2026\nTo: b\n\nFrom 9:00 to 10:00\nAgenda: none\n\n",
        b"From a@b Mon Jan  5 10:00 EST 2026\nTo: d\n\nNo empty line follows\n",
        b"From 17@xxx Mon Jan 05 10:00:00 +0000 2026\nTo: e\n\nHi\n\n",
        b"From \nTo: c\n\nBye\n",
    ]
    parts = [part.replace(b"\n", line_end) for part in parts]
    found = list(find_messages(io.BytesIO(b"".join(parts))))
    assert found == list(zip(["-:1", "-:2", "-:3", "-:4", "-:5"], parts, strict=True))


def test_an_mbox_from_an_old_mac_is_split_too():
    box = mbox(many("ham", range(3)))
    old = box.replace(b"\n", b"\r")
    assert list(find_messages(io.BytesIO(old))) == list(find_messages(io.BytesIO(box)))


def test_a_maildir_gives_cur_and_new_but_not_its_other_folders(tmp_path):
    messages = many("ham", range(4))
    inbox = maildir(tmp_path / "Maildir", messages)
    maildir(inbox / ".Junk", many("spam", range(2)))
    (inbox / "tmp" / "half").write_bytes(b"To:")
    assert sorted(message for _, message in find_messages(inbox)) == sorted(messages)


def test_messages_marked_as_deleted_are_skipped(tmp_path):
    for flags in "S", "ST", "Ta":
        (maildir(tmp_path / flags) / "cur" / f"1.T:2,{flags}").write_bytes(b"To: a")
    with pytest.warns(TallybayesWarning, match="1 message marked as deleted"):
        found = list(find_messages(sorted(tmp_path.iterdir())))
    assert [source[-4:] for source, _ in found] == [":2,S"]


DELETED_MARKS = [
    (b"X-Mozilla-Status: 0009", b"X-Mozilla-Status: 0001\nX-Mozilla-Status: 0009"),
    (b"X-Mozilla-Status2: 00200000", b"X-Mozilla-Status2: 10000000"),
    (b"X-Evolution: 00000007-0012", b"X-Evolution: 00000002-0010"),
    (b"Status: RO\nX-Status: AD", b"Status: DELIVERED\nX-Status: AF"),
]


@pytest.mark.parametrize(("deleted", "kept"), DELETED_MARKS, ids=lambda mark: mark[:17].decode())
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"], ids=["LF", "CRLF"])
def test_an_mbox_s_deleted_copies_do_not_undo_learning(empty, tmp_path, deleted, kept, line_end):
    spam, ham = many("spam", range(5)), many("ham", range(5))
    inbox = [deleted + b"\n" + m for m in spam] + [kept + b"\n" + m + deleted + b"\n" for m in ham]
    (tmp_path / "Inbox").write_bytes(mbox(inbox).replace(b"\n", line_end))
    empty.learn(spam, "spam")
    with pytest.warns(TallybayesWarning, match="5 messages marked as deleted"):
        empty.learn(tmp_path / "Inbox", "ham")
    assert empty.stats()["messages"] == {"spam": 5, "ham": 5}
    assert empty.learn(io.BytesIO(mbox(inbox[:1])), "spam").known == 1


@pytest.mark.parametrize("module", [gzip, bz2, lzma], ids=lambda module: module.__name__)
def test_a_compressed_maildir_or_mbox_is_read(tmp_path, module):
    messages = many("ham", range(4))
    inbox = maildir(tmp_path / "Maildir", [messages[0], *map(module.compress, messages[1:])])
    assert sorted(message for _, message in find_messages(inbox)) == sorted(messages)
    (tmp_path / "box").write_bytes(module.compress(mbox(messages)))
    assert b"".join(message for _, message in find_messages(tmp_path / "box")) == mbox(messages)


def test_a_folder_gives_its_files_and_notes_the_folders_inside(tmp_path):
    (tmp_path / "inner").mkdir()
    for name in ".mh_sequences", ",2", "box.msf", "dovecot.index":
        (tmp_path / name).write_bytes(b"cur: 1")
    (tmp_path / "1").write_bytes(b"To: a")
    (tmp_path / "box").write_bytes(mbox(many("ham", range(2))))
    with pytest.warns(TallybayesWarning, match="inner"):
        sources = [source for source, _ in find_messages(tmp_path)]
    assert sources == [str(tmp_path / name) for name in ("1", "box:1", "box:2")]


def test_one_stray_file_does_not_stop_a_folder_nor_one_called_new_hide_it(tmp_path):
    (tmp_path / "new").mkdir()
    (tmp_path / "1").write_bytes(b"To: a")
    (tmp_path / "0.gz").write_bytes(b"\x1f\x8b\x08")
    with pytest.warns(TallybayesWarning) as notes:
        assert list(find_messages(tmp_path)) == [(str(tmp_path / "1"), b"To: a")]
    assert "0.gz is compressed" in str(notes[1].message)


@pytest.mark.parametrize("opener", [tempfile.NamedTemporaryFile, tempfile.SpooledTemporaryFile])
def test_any_binary_file_is_read_whole_and_not_as_lines(opener):
    with opener() as file:
        file.write(b"To: a\n\nHi\n")
        file.seek(0)
        assert list(find_messages(file)) == [("-", b"To: a\n\nHi\n")]


def test_what_is_not_mail_is_refused_with_the_reason(tmp_path):
    (tmp_path / "box.gz").write_bytes(gzip.compress(mbox(many("ham", range(3))))[:-20])
    with tarfile.open(tmp_path / "mail.tgz", "w:gz") as archive:
        archive.add(tmp_path / "box.gz")
    for source, reason in [
        (tmp_path / "box.gz", "cut short"),
        (tmp_path / "mail.tgz", "Unpack"),
        ([b"To: a", tmp_path / "absent"], "absent: No such file"),
        ("To: a\n\nHello", "as bytes"),
        (io.StringIO("To: a"), "'rb'"),
        (email.message_from_string("To: a"), "as_bytes"),
        (io.BytesIO(b"!BDN"), "Export it"),
        (None, "NoneType"),
    ]:
        with pytest.raises(InputError, match=reason):
            next(find_messages(source))


def html_tokens(html):
    return tokens(b"Content-Type: text/html\n\n" + html.encode())


@pytest.mark.parametrize(
    "html",
    [
        '<div style="color:red; DISPLAY : none !important"><div>x</div><b>padding</b></div>',
        "<span hidden>padding</span>",
        "<p style='visibility:hidden'>padding</p>",
        "<font style=font-size:0px><i style='font-size:2em'>padding</i></font>",
        '<p style="font-size:1px">padding<p>',
        '<p style="opacity:0.0">padding</p>',
        '<div style="max-height:0;overflow:hidden">padding</div>',
        '<style type="text/css">.a, .b {display:none}</style><p class="c b">padding</p>',
        "<style>div#a{display:none}</style><div id=a>padding</div>",
    ],
)
def test_hidden_text_is_not_read(html):
    found = html_tokens(f"before {html} after")
    assert "before after" in found
    assert "padding" not in found


@pytest.mark.parametrize(
    "html",
    [
        '<img style="display:none">shown',
        '<td style="font-size:0"><div style="font-size:13px">shown</div></td>',
        '<div style="visibility:hidden"><p style="visibility:visible">shown</p></div>',
        '<p style="opacity:0.9;font-size:0.9em;overflow:hidden" title="hidden">shown</p>',
        '<tr><td style="display:none">x<td>shown',
        "<style>@media (max-width:400px) {.a {display:none}}</style><p class=a>shown</p>",
        "<style>.a{display:none} @media screen {.a{display:block}}</style><p class=a>shown</p>",
        '<style>.a{display:none}</style><p class=a style="display:block">shown</p>',
    ],
)
def test_text_that_only_seems_hidden_is_read(html):
    assert "shown" in html_tokens(html)
