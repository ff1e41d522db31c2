"""Arguments that several mail commands share, and what they stand for."""

import sys

from tallybayes.cli.messages import UsageError, print_note
from tallybayes.errors import InputError
from tallybayes.notes import Notes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from typing import BinaryIO

    from tallybayes.mail import MailFilter


def add_paths(parser: "ArgumentParser") -> None:
    meaning = "a message, an mbox, a Maildir or a folder of messages (default: standard input)"
    parser.add_argument("paths", nargs="*", metavar="PATH", help=meaning)


def add_path(parser: "ArgumentParser") -> None:
    meaning = "one message (default: standard input)"
    parser.add_argument("path", nargs="?", metavar="PATH", help=meaning)


def add_cutoffs(parser: "ArgumentParser", tuned: bool = True) -> None:
    from tallybayes.mail.cutoffs import HAM_CUTOFF, SPAM_CUTOFF

    for label, default, bound in ("spam", SPAM_CUTOFF, "least"), ("ham", HAM_CUTOFF, "most"):
        fallback = f"as tuned, or {default}" if tuned else default
        meaning = f"{label} has a probability of at {bound} P (default: {fallback})"
        parser.add_argument(
            f"--{label}-cutoff",
            type=float,
            default=None if tuned else default,
            metavar="P",
            help=meaning,
        )


def add_json(parser: "ArgumentParser") -> None:
    parser.add_argument("--json", action="store_true", help="write JSON")


def open_filter(options: "Namespace") -> "MailFilter":
    from tallybayes.mail import MailFilter

    cutoffs = {name: value for name, value in vars(options).items() if name.endswith("_cutoff")}
    mail = MailFilter(options.db, **cutoffs)
    mail.show_note = print_note
    return mail


def sources(paths: list[str]) -> "list[str | BinaryIO]":
    """Give the paths, with standard input in place of `-` or of none."""
    if not paths and sys.stdin.isatty():
        raise UsageError("There is no mail to read.", "Name a path, or pipe a message in.")
    return [sys.stdin.buffer if path == "-" else path for path in paths or ["-"]]


def read_one_message(path: str | None) -> bytes:
    from tallybayes.mail.mailboxes import find_messages

    messages = find_messages(sources([path] if path else []), Notes(print_note), skip_deleted=False)
    first = next(messages, None)
    if first is None or next(messages, None):
        found = "several messages" if first else "no message"
        raise InputError(f"{path or 'The input'} holds {found}.", "Give one message.")
    return bytes(first.data)
