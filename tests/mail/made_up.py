"""Invented mail, in English and Chinese, and ways to run the two commands on it."""

import base64
import random
import subprocess
import sys

from tallybayes.mail.headers import Message
from tallybayes.mail.identity import digests
from tests.support import run

WORDS = {
    "spam": "cheap pills offer winner prize casino loan urgent bonus free claim pharmacy",
    "ham": "meeting agenda draft review lunch minutes budget patch release thesis garden train",
    "both": "the a to and of you for this with today please here",
}
CHINESE = {
    "spam": "发票 代开 优惠 税率 贷款 中奖 促销 免费 赚钱 公司 洽谈 折扣",
    "ham": "会议 论文 实验 周末 同学 老师 作业 报告 吃饭 讨论 课程 宿舍",
    "both": "我们 你好 今天 可以 一个 如果 谢谢 时间 需要 联系 这个 已经",
}


def english(label, number):
    draw = random.Random(f"{label} {number}")
    own = WORDS[label].split()
    body = " ".join(draw.choices(own + WORDS["both"].split(), k=40))
    return (
        f"From: {draw.choice(own)}@{label}.example\nTo: me@example.org\n"
        f"Subject: {' '.join(draw.sample(own, 3))}\nMessage-ID: <{number}@{label}.example>\n"
        f"\n{body}\n"
    ).encode()


def chinese(label, number, codec="gb2312", declared="gb2312", between=""):
    """Only the subject and the body tell the kinds apart. `between` parts every character."""
    draw = random.Random(f"{label} {number}")
    words = CHINESE[label].split() + CHINESE["both"].split()
    subject, body = (between.join("".join(draw.choices(words, k=k))).encode(codec) for k in (4, 40))
    if not declared:
        return b"Subject: %s\n\n%s\n" % (subject, body)
    charset = declared.encode()
    return (
        b"Subject: =?%s?B?%s?=\n" % (charset, base64.b64encode(subject))
        + b"Content-Type: text/plain; charset=%s\n" % charset
        + b"Content-Transfer-Encoding: base64\n\n%s" % base64.encodebytes(body)
    )


def many(label, numbers, make=english):
    return [make(label, number) for number in numbers]


def wrapped(message, kind=b"message/rfc822"):
    """The report that SpamAssassin delivers in place of a message that it takes for spam."""
    return (
        b"Received: from localhost with SpamAssassin\nSubject: [SPAM] report\nX-Spam-Flag: YES\n"
        b'Content-Type: multipart/mixed; boundary="----=_1"\n\n'
        b"------=_1\nContent-Type: text/plain\n\nContent analysis details: 9.1 points\n\n"
        b"------=_1\nContent-Type: %s; x-spam-type=original\n\n%s\n------=_1--\n\n"
    ) % (kind, message)


def digest(message):
    return digests(Message(message))[0]


def mbox(messages):
    envelope = b"From someone@example.org Mon Jan  5 10:00:00 2026\n"
    return b"".join(envelope + m.replace(b"\nFrom ", b"\n>From ") + b"\n" for m in messages)


def maildir(path, messages=()):
    for name in "cur", "new", "tmp":
        (path / name).mkdir(parents=True)
    for number, message in enumerate(messages):
        (path / ("new" if number % 2 else "cur") / f"{number:04}.host:2,S").write_bytes(message)
    return path


SPAM, HAM = english("spam", "new"), english("ham", "new")
STRANGE = b"Subject: zebra\n\nquartz\n"
BOGOFILTER = [sys.executable, "-m", "tallybayes.cli.bogofilter"]


def mail(*arguments, input=b"", **options):
    return run("mail", *arguments, input=input, text=False, **options)


def bogofilter(*arguments, input=b"", command=BOGOFILTER, **options):
    command = [*command, *map(str, arguments)]
    result = subprocess.run(command, input=input, capture_output=True, **options)
    assert b"Traceback" not in result.stderr
    return result
