"""A message's identity: a digest that is the same for all its copies.

The digest covers the header and the first 64 KiB of the body. It ignores what differs between
copies: the envelope line, line ends, `>From ` quoting, fields such as Return-Path, Status, X-UID
and Content-Length, this and other filters' verdicts, and a report that SpamAssassin has wrapped
around the message. None of those gives tokens. It also ignores a tag such as [SPAM] before the
subject.
"""

import re

from tallybayes.kernel import loops
from tallybayes.mail.headers import Field, Message, is_verdict
from tallybayes.mail.mime import unwrapped

# Only this much of a body counts, so that a large message is known without being downloaded.
_BODY_PREFIX = 64 * 1024

# What filters put before a subject: [SPAM], ***SPAM*** (7.1), {Spam?}, [Possible Spam], SPAM:.
# Digests of format 3 are made without it, so this is fixed too.
_VERDICT_WORDS = rb"(?:(?:possible|probable|suspected|likely) )?(?:spam|junk)"
_SUBJECT_TAG = (
    rb"(?i)(?:\s{0,9}(?:[\[{(*]{1,9} ?%s[\d .:=/?+-]{0,20}(?:\([\d./]{1,12}\) ?)?[\]})*]{1,9}"
    rb"(?: ?\(\d{1,3}\.[\d./]{1,9}\))?:?|(?-i:SPAM):)){1,3}" % _VERDICT_WORDS
)

# A message's digest, followed by those that formats 2 and 1 gave it if they differ.
Digests = tuple[bytes, ...]


def digests(message: Message) -> Digests:
    """Identify a message. Stores hold all of these digests, so none may ever change."""
    body = memoryview(message.data)[message.body_start :]
    format_1 = _hash(message.fields, body)
    original = unwrapped(message)
    fields = original.fields
    if any(map(is_verdict, dict(fields))):
        fields = [field for field in fields if not is_verdict(field[0])]
    original_body = memoryview(original.data)[original.body_start :][:_BODY_PREFIX]
    found = [format_1]
    if fields is not message.fields or len(body) > _BODY_PREFIX:
        found.insert(0, _hash(fields, original_body))
    if (untagged := _without_subject_tag(fields)) is not fields:
        found.insert(0, _hash(untagged, original_body))
    return tuple(found)


def _without_subject_tag(fields: list[Field]) -> list[Field]:
    """Take another filter's verdict off the subject.

    >>> _without_subject_tag([(b"subject", b" ***SPAM*** [spam-news] Hello")])
    [(b'subject', b' [spam-news] Hello')]
    """
    for index, (name, value) in enumerate(fields):
        if name == b"subject":
            if tag := re.match(_SUBJECT_TAG, value):
                return [*fields[:index], (name, value[tag.end() :]), *fields[index + 1 :]]
            break
    return fields


def _hash(fields: list[Field], body: memoryview) -> bytes:
    import hashlib  # Only learning needs it, and it would add a tenth to filtering.

    sha256 = hashlib.sha256(loops.join_fields(fields) + b"\n")
    sha256.update(body)
    return sha256.digest()[:16]
