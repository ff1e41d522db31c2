"""A message's header: reading its fields, and adding a verdict.

Everything works on bytes and in linear time, and no input raises. The standard library's parser
does not give a message back byte for byte, and takes longer than the whole filter may.
"""

import functools
import re

from tallybayes.kernel import loops

Field = tuple[bytes, bytes]

MAX_HEADER = 256 * 1024

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
NAME = rb"[!-9;-~]{1,200}"
_FIELD_START = re.compile(NAME + rb"[ \t]*:")
# "From : me" is a field, and "From now on" is text.
_ENVELOPE = re.compile(rb"(?:>?From (?! *:)(?:.{0,300}\d:\d\d.*\n|.*\n(?=%s:))){1,3}" % NAME)

# Added on the way to the mailbox or afterwards, so two copies of one message may differ in them.
# Stores hold digests made without these, so a name added here would orphan learnt messages.
_ADDED = frozenset(
    b"""return-path delivered-to x-delivered-to x-original-to envelope-to x-envelope-to
    x-envelope-from delivery-date status x-status x-keywords x-label x-uid x-uidl x-imap
    x-imapbase content-length lines x-account-key x-gmail-labels x-gm-thrid x-gm-msgid
    x-gm-labels x-tuid x-offlineimap x-from-line xref x-sieve x-seen x-flags x-folder
    x-apparently-to x-resolved-to x-rcpt-to x-mail-from original-recipient x-pmflags
    x-yahoofilteredbulk keywords tags x-tags""".split()
)
# The same for whole families: clients' notes, then filters' verdicts, which would teach this
# filter to copy another one, or itself.
_ADDED_FAMILIES = tuple(
    b"""x-mozilla- x-evolution x-kmail- x-claws- x-sylpheed- x-mutt- x-gnus- x-getmail-
    x-fetchmail- x-vm- x-rmail- x-tallybayes x-bogosity x-crm114- x-hammie-
    x-text-classification x-junk""".split()
)
# More verdicts, which format 1 counted in its digests. Those of format 2 are made without them,
# so this list is fixed as well.
_VERDICT_FAMILIES = tuple(
    b"""x-ms-exchange-organization-scl x-ms-exchange-organization-pcl x-ms-exchange-organization-bcl
    x-me-vs x-vr- x-vade x-scl x-bcl x-barracuda- x-proofpoint- x-cmae- x-cm-analysis
    x-cnfs-analysis x-ui-filterresults x-ui-out-filterresults x-ctch- x-tm-as- x-tmase- x-pmx-
    x-klms- x-kse- x-assp- x-sa-score x-sa-status x-apple-action x-apple-movetofolder
    x-icl-score x-clx- x-mimecast-bulk- x-brightmail- x-recommended-action x-filter-label
    x-purgate""".split()
)

# Thunderbird and Evolution keep their flags as hexadecimal bits. Mutt, Alpine, KMail and Dovecot
# keep letters, of which D is for deleted.
_FLAG_FIELDS = rb"(?i)\n(x-mozilla-status2?|x-evolution|x-status|status):[ \t]*(\S*)"
_DELETED_BITS = {b"x-mozilla-status": 0x0008, b"x-mozilla-status2": 0x200000, b"x-evolution": 0x2}


class Message:
    """A message whose header has been read, once for its digest and its tokens alike.

    Attributes
    ----------
    data : bytes
        The message, normalised.
    fields : list of (name, value)
        Its header, as `read_fields` gives it.
    body_start : int
        Where in `data` its body begins.
    """

    def __init__(self, raw: bytes) -> None:
        self.data = normalised(raw)
        self.fields, self.body_start = read_fields(self.data, 0, len(self.data))

    def has_header(self) -> bool:
        """Say whether it starts with a field, as mail does and JSON only seems to."""
        return bool(_FIELD_START.match(self.data)) and not self.data.startswith(b"{")


def normalised(message: bytes) -> bytes:
    """Undo what storage does: the envelope line, line ends, `>From ` quoting and padding."""
    if message.startswith((b"\xff\xfe", b"\xfe\xff")):
        message = message.decode("utf-16", "replace").encode()
    message = message.removeprefix(BYTE_ORDER_MARK)
    if b"\r" in message:
        line_end = b"\r\n" if b"\n" in message else b"\r"
        message = message.replace(line_end, b"\n")
    if b">From " in message:
        message = re.sub(rb"\n>+From ", b"\nFrom ", message)
    if envelope := _ENVELOPE.match(message):
        message = message[envelope.end() :]
    return message.rstrip()


def is_marked_deleted(message: bytes) -> bool:
    """Say whether a client has deleted a message of an mbox, and not yet compacted the file."""
    blank = re.search(rb"\n\r?\n", message)
    header = message[: blank.start() + 1] if blank else message
    flags: dict[bytes, bytes] = {}
    for name, value in re.findall(_FLAG_FIELDS, header):
        flags.setdefault(name.lower(), value)  # The client's own comes before any that was sent.
    for name, value in flags.items():
        if name in _DELETED_BITS:
            bits = re.match(rb"(?:\w+-)?([0-9A-Fa-f]+)", value)
            if bits and int(bits[1], 16) & _DELETED_BITS[name]:
                return True
        elif re.fullmatch(rb"[AFNORT]*D[AFNORT]*", value):
            return True
    return False


def read_fields(message: bytes, start: int, stop: int) -> tuple[list[Field], int]:
    """Read the header at `start` of a normalised message, and say where its body begins.

    Names come in lower case, and are empty for stray lines. Added fields are left out.
    """
    if message.startswith(b"\n", start):
        return [], start + 1
    limit = min(stop, start + MAX_HEADER)
    end = message.find(b"\n\n", start, limit)
    if end < 0:
        end = body = limit
    else:
        body = end + 2
    return loops.split_fields(message[start:end], _kept), body


@functools.lru_cache(maxsize=4096)
def _kept(name: bytes) -> bytes | None:
    """Give a field's name in lower case, unless the field is one of the added."""
    name = name.lower()
    # Most filters have the word in their fields' names: X-Spam-Flag, X-Microsoft-Antispam.
    added = name in _ADDED or name.startswith(_ADDED_FAMILIES) or b"spam" in name
    return None if added else name


@functools.lru_cache(maxsize=4096)
def is_verdict(name: bytes) -> bool:
    """Say whether a field that `read_fields` gave holds another filter's opinion."""
    return name.startswith(_VERDICT_FAMILIES)


def with_field(message: bytes, name: str, value: str) -> bytes:
    """Put a field last in the header, remove others of its name, and change nothing else.

    >>> with_field(b"X-A: old\\r\\nTo: me\\r\\n\\r\\nX-A: body", "X-A", "new")
    b'To: me\\r\\nX-A: new\\r\\n\\r\\nX-A: body'
    """
    header, rest = split_without(message, name)
    position = _end_of_fields(header)
    # An envelope line may end differently from the message, so the nearest line decides.
    line_end = header[:position] if position else message[: message.find(b"\n") + 1]
    field = f"{name}: {value}".encode() + (b"\r\n" if line_end.endswith(b"\r\n") else b"\n")
    return b"".join([header[:position], field, header[position:], rest])


def split_without(message: bytes, name: str) -> tuple[bytes, memoryview]:
    """Give the header without its fields of this name, and all that follows the header."""
    if message.startswith((b"\n", b"\r\n")):
        return b"", memoryview(message)
    blank = re.search(rb"\n(?=\r?\n)", message)
    end = blank.end() if blank else len(message)
    copies = rb"(?im)^%s[ \t]*:.*(?:\n[ \t].*)*\n?" % re.escape(name.encode())
    return re.sub(copies, b"", message[:end]), memoryview(message)[end:]


def _end_of_fields(header: bytes) -> int:
    """Find the last position where every reader would take a new line for a field of its own."""
    field = NAME + rb"[ \t]*:|[ \t]|>?From "
    if not re.match(field, header.removeprefix(BYTE_ORDER_MARK)):
        return 0
    if stray := re.search(rb"\n(?!%s)" % field, header):
        return stray.end()
    # The last field has no line end, and adding one would change the message.
    last = re.match(rb"(?s).*\n(?![ \t])", header)
    return last.end() if last else 0
