"""The tokens of a message. Words come from the library's tokeniser; this says where they stood."""

import functools
import re
from array import array

from tallybayes.kernel import loops
from tallybayes.mail.headers import Message, is_verdict
from tallybayes.mail.mime import Content

MAX_FIELDS = 1000
ID_SIZE = 5

# Pairs of words help in these fields. In the others they only made the store larger.
_PAIRED = {b"subject", b"from", b"received", b"content-type"}
_PART_FIELDS = (b"content-type", b"content-transfer-encoding", b"content-disposition")
_WRITTEN_BY_SENDER = (b"subject", b"from")
# When mail came says nothing about the next message, though it may separate two training folders.
_DATE_SUFFIXES = (b"date", b"time")

# Texts, the longest run of words that makes a token, and what goes before each token.
Passage = tuple[list[bytes], int, bytes]
# The ids of the header's tokens and of the body's, each in order and without repeats.
Ids = tuple[bytes, bytes]


def token_ids(message: Message) -> Ids:
    """Give the ids of a message's tokens, which are hashed without ever becoming Python strings."""
    content = Content(message)
    header = loops.hash_tokens(_header(content))
    body = loops.hash_tokens(_body(content))
    return loops.distinct_ids(header), loops.distinct_ids(body)


def tokens_with_ids(message: Message) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """Give the header's tokens and the body's, in order of appearance, each with its id."""
    content = Content(message)
    return _with_ids(_header(content)), _with_ids(_body(content))


def _with_ids(passages: list[Passage]) -> dict[str, bytes]:
    vocabulary = loops.Vocabulary()
    for texts, ngrams, prefix in passages:
        loops.encode(vocabulary, texts, None, True, ngrams, False, False, prefix)
    tokens = [vocabulary.key(number) for number in range(len(vocabulary))]
    hashes = array("q", [0]) * len(tokens)
    loops.hash_strings(tokens, hashes)
    return {
        token.decode(): hash.to_bytes(8, signed=True)[:ID_SIZE]
        for token, hash in zip(tokens, hashes, strict=True)
    }


def split_ids(joined: bytes) -> Ids:
    """Separate the header's ids from the body's, where the stored ids stop rising.

    Ids that never do are taken for a header alone. With ten tokens in each section, that is
    wrong for one message in 184,756.
    """
    for end in range(ID_SIZE, len(joined), ID_SIZE):
        if joined[end : end + ID_SIZE] <= joined[end - ID_SIZE : end]:
            return joined[:end], joined[end:]
    return joined, b""


def _header(content: Content) -> list[Passage]:
    texts: dict[bytes, list[bytes]] = {}
    for name, value in content.fields[:MAX_FIELDS]:
        if name == b"received":
            value = value.rpartition(b";")[0] or value
        if not value.isascii() or name in _WRITTEN_BY_SENDER or value.find(b"=?") >= 0:
            value = content.decoder.field(value)
        texts.setdefault(name, []).append(value)
    passages = [
        (values, ngrams, name + b":") for name, values in texts.items() if (ngrams := _ngrams(name))
    ]
    if characters := _characters(texts.get(b"subject", [])):
        passages.append((characters, 1, b"subject:"))
    return passages


@functools.lru_cache(maxsize=4096)
def _ngrams(name: bytes) -> int:
    """Give the longest run of words that makes a token in a field, or 0 if it gives no tokens."""
    if not name or name.endswith(_DATE_SUFFIXES) or is_verdict(name):
        return 0
    return 2 if name in _PAIRED else 1


def _body(content: Content) -> list[Passage]:
    passages = [(content.texts, 2, b"")]
    if characters := _characters(content.texts):
        passages.append((characters, 1, b""))
    if content.urls:
        passages.append((content.urls, 1, b"url/"))
    if content.tags:
        passages.append(([b" ".join(sorted(content.tags))], 1, b"html/"))
    for name, value in content.part_fields[:MAX_FIELDS]:
        if name in _PART_FIELDS or name in _WRITTEN_BY_SENDER:
            passages.append(([content.decoder.field(value)], 1, b"part/"))
    return passages


def _characters(texts: list[bytes]) -> list[bytes]:
    """List Chinese, Japanese and Korean characters singly, since spam breaks up their pairs."""
    text = b" ".join(texts)
    if text.isascii() or not re.search(rb"[\xe3-\xed]", text):
        return []
    found = [c for c in set(text.decode(errors="replace")) if _is_cjk(c)]
    return [" ".join(sorted(found)).encode()]


def _is_cjk(character: str) -> bool:
    return "\u3040" <= character <= "\u9fff" or "\uac00" <= character <= "\ud7a3"
