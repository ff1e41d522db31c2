"""What each verb is answered with."""

import math
import re

from tallybayes.mail.headers import split_without, with_field
from tallybayes.mail.mail_filter import HEADER, MailFilter, header_value
from tallybayes.mail.spamd.protocol import SpamdRefusal, SpamdRequest, reply
from tallybayes.mail.store import LABELS

REQUIRED = 5.0  # The points at the spam cut-off, as SpamAssassin has them.

_VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS")
_SPAM_FIELDS = re.compile(rb"(?im)^X-Spam(?:-[!-9;-~]*)?[ \t]*:.*(?:\n[ \t].*)*\n?")
_LEAST_PROBABILITY = 1e-15


def points_of(verdict: str, probability: float, spam_cutoff: float) -> float:
    """Give log-odds, moved so that the cut-off is at 5. Exim goes by this figure alone.

    >>> points_of("spam", 0.999, 0.99), points_of("unsure", 0.9899, 0.99)
    (7.3, 4.9)
    """
    points = round(REQUIRED + _log_odds(probability) - _log_odds(spam_cutoff), 1) + 0.0
    return max(points, REQUIRED) if verdict == "spam" else min(points, REQUIRED - 0.1)


def _log_odds(probability: float) -> float:
    p = min(max(probability, _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)
    return math.log(p / (1 - p))


def judged(mail: MailFilter, request: SpamdRequest) -> bytes:
    if request.verb not in _VERBS:
        raise SpamdRefusal("EX_PROTOCOL", "its verb is unknown")
    _, verdict, probability = mail.judge(request.message)
    points, is_spam = points_of(verdict, probability, mail.spam_cutoff), verdict == "spam"
    summary = header_value(verdict, probability)
    spam_field = f"Spam: {is_spam} ; {points:.1f} / {REQUIRED}"
    match request.verb:
        case "CHECK":
            return reply([spam_field])
        case "SYMBOLS":
            body = _symbol(verdict).encode()
        case "REPORT" | "REPORT_IFSPAM":
            body = f"{summary}\n".encode() if is_spam or request.verb == "REPORT" else b""
        case _:
            body = _tagged(request.message, verdict, points, summary)
            if request.verb == "HEADERS":
                blank = re.search(rb"\n\r?\n", body)
                body = body[: blank.end()] if blank else body
    # Exim speaks 1.2, and fails on a length. spamc fails without one.
    length = [f"Content-length: {len(body)}"] if request.version >= (1, 3) else []
    return reply([*length, spam_field], body)


def _symbol(verdict: str) -> str:
    return f"TALLYBAYES_{verdict.upper()}"


def _tagged(message: bytes, verdict: str, points: float, summary: str) -> bytes:
    """Replace every X-Spam field, and ours, and change nothing else."""
    header, rest = split_without(message, HEADER)
    message = _SPAM_FIELDS.sub(b"", header) + rest
    answer = "Yes" if verdict == "spam" else "No"
    status = f"{answer}, score={points:.1f} required={REQUIRED} tests={_symbol(verdict)}"
    fields = {"X-Spam-Status": status, HEADER: summary}
    if verdict == "spam":  # spamass-milter takes any such field for spam, even one that says NO.
        fields = {"X-Spam-Flag": "YES", "X-Spam-Level": "*" * int(points), **fields}
    for name, value in fields.items():
        message = with_field(message, name, value)
    return message


def told(mail: MailFilter, request: SpamdRequest) -> bytes:
    """Learn or forget a message. There is no remote database to report it to."""
    sets, removes = ("local" in request.fields.get(name, "").lower() for name in ("set", "remove"))
    label = request.fields.get("message-class", "").lower()
    if sets and (removes or label not in LABELS):
        raise SpamdRefusal("EX_PROTOCOL", "TELL must either set spam or ham, or remove")
    if sets:
        learnt = mail.learn(request.message, label)
        return reply(["DidSet: local"] if learnt.new or learnt.moved else [])
    return reply(["DidRemove: local"] if removes and mail.unlearn(request.message) else [])
