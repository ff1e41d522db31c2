"""`tallybayes mail`. It runs once for every delivery, so it does without click and imports late.

Even `tallybayes.mail` is imported inside the guard that passes a message through on failure.
"""

import contextlib
import os
import sys
import warnings

from tallybayes.display import counted, grid, printable
from tallybayes.errors import InputError, TallybayesWarning

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Iterator
    from typing import Any, NoReturn

    from tallybayes.mail import MailFilter

TRY_AGAIN = 75  # EX_TEMPFAIL, on which a mail server keeps the message and delivers it later.
_PATHS = "a message, an mbox, a Maildir or a folder of messages (default: standard input)"


class UsageError(InputError):
    """The arguments make no sense."""


def main(args: list[str]) -> int:
    """Run `tallybayes mail ARGS...` and give its exit status."""
    filtering, message = _command(args) == "filter", None
    with notes_on_stderr():
        try:
            options = parser(_command(args)).parse_args(args or ["--help"])
            if filtering:
                message = options.message = sys.stdin.buffer.read()
            output = options.run(options)
            message = b""  # If writing fails half-way, a second copy must not follow.
            if output:
                write(output)
        except SystemExit:  # After --help.
            return 0
        except KeyboardInterrupt:
            return TRY_AGAIN if filtering else 130
        except Exception as error:
            if filtering or not isinstance(error, BrokenPipeError):
                complain(error)
            if filtering:
                pass_through(message)
                return TRY_AGAIN
            return 2 if isinstance(error, UsageError) else 1
    return 0


def _command(args: list[str]) -> str | None:
    words = [word for before, word in zip(["", *args], args, strict=False) if before != "--db"]
    return next((word for word in words if word in COMMANDS), None)


def parser(only: str | None = None) -> "ArgumentParser":
    """Describe the command line: all of it, or to start sooner just one command."""
    import argparse

    class Parser(argparse.ArgumentParser):
        def __init__(self, **options: "Any") -> None:
            # Left to find the terminal's width, argparse would import shutil on every delivery.
            layout = lambda prog: argparse.HelpFormatter(prog, width=80)  # noqa: E731
            super().__init__(formatter_class=layout, allow_abbrev=False, **options)

        def error(self, message: str) -> "NoReturn":
            raise UsageError(f"{self.prog}: {message}.", f"See `{self.prog} --help`.")

    root = Parser(prog="tallybayes mail", description="A spam filter that learns from your mail.")
    store = "the store (default: $TALLYBAYES_DB, or tallybayes/mail.db in your data folder)"
    root.add_argument("--db", metavar="FILE", help=store)
    commands = root.add_subparsers(metavar="COMMAND", required=True)
    for name, (run, summary) in COMMANDS.items():
        if only in (None, name):
            command = commands.add_parser(name, help=summary, description=summary)
            command.set_defaults(run=run)
            _add_arguments(command, name)
            command.add_argument("--db", metavar="FILE", default=argparse.SUPPRESS, help=store)
    return root


def _add_arguments(command: "ArgumentParser", name: str) -> None:
    from tallybayes.mail.scoring import HAM_CUTOFF, SPAM_CUTOFF

    add = command.add_argument
    if name in ("learn", "unlearn", "classify"):
        add("paths", nargs="*", metavar="PATH", help=_PATHS)
    if name in ("explain", "tokens"):
        add("path", nargs="?", metavar="PATH", help="one message (default: standard input)")
    if name == "learn":
        add("--as", dest="label", choices=["spam", "ham"], required=True, help="what they are")
    if name == "explain":
        add(
            "--top",
            type=int,
            default=15,
            metavar="N",
            help="tokens to show; 0 for all (default: 15)",
        )
    if name == "evaluate":
        for label in ("spam", "ham"):
            many: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "PATH"}
            add(f"--{label}", required=True, help=f"mailboxes of {label}", **many)
        add("--folds", type=int, default=5, metavar="N", help="how many folds (default: 5)")
    if name == "export":
        add("file", nargs="?", metavar="FILE", help="the backup (default: standard output)")
        add("-o", "--output", metavar="FILE", help="the same as FILE")
    if name == "import":
        add("file", nargs="?", metavar="FILE", help="the backup (default: standard input)")
    if name in ("filter", "classify", "explain", "evaluate"):
        for label, default, side in ("spam", SPAM_CUTOFF, "least"), ("ham", HAM_CUTOFF, "most"):
            meaning = f"{label} has a probability of at {side} P (default: {default})"
            add(f"--{label}-cutoff", type=float, default=default, metavar="P", help=meaning)
    if name in ("learn", "unlearn", "classify", "explain", "stats", "evaluate"):
        add("--json", action="store_true", help="write JSON")


def _learn(options: "Namespace") -> str:
    with _open(options) as mail:
        learnt = mail.learn(_sources(options.paths), options.label)
    if options.json:
        return _json(learnt._asdict())
    other = "ham" if options.label == "spam" else "spam"
    parts = [f"Learnt {counted(learnt.new, 'new message')} as {options.label}"]
    parts += [f"moved {learnt.moved:,} from {other}"] * bool(learnt.moved)
    parts += [f"knew {learnt.known:,} already"] * bool(learnt.known)
    return "; ".join(parts) + ".\n"


def _unlearn(options: "Namespace") -> str:
    with _open(options) as mail:
        count = mail.unlearn(_sources(options.paths))
    return (
        _json({"unlearnt": count}) if options.json else f"Unlearnt {counted(count, 'message')}.\n"
    )


def _filter(options: "Namespace") -> bytes:
    with _open(options) as mail:
        return mail.filter(options.message)


def _classify(options: "Namespace") -> None:
    with _open(options) as mail:
        for found in mail.classify(_sources(options.paths)):
            line = f"{printable(found.source)}\t{found.verdict}\t{found.probability!r}\n"
            write(_json(found._asdict()) if options.json else line)


def _explain(options: "Namespace") -> str:
    with _open(options) as mail:
        verdict, probability, reasons = mail.explain(_one_message(options.path))
    if options.json:
        listed = [reason._asdict() for reason in reasons]
        return _json({"verdict": verdict, "probability": probability, "reasons": listed})
    top = options.top if options.top > 0 else len(reasons)
    rows = [
        (printable(token, 50), f"{spam:,}", f"{ham:,}", f"{log_odds:+.3f}")
        for token, spam, ham, log_odds in reasons[:top]
    ]
    if rest := reasons[top:]:
        total = sum(reason.log_odds for reason in rest)
        rows.append((f"({len(rest):,} more)", "", "", f"{total:+.3f}"))
    table = grid([("token", "in spam", "in ham", "log-odds"), *rows])
    return f"{verdict}; probability={probability:.6f}\n" + (f"\n{table}\n" if rows else "")


def _tokens(options: "Namespace") -> str:
    from tallybayes.mail import tokens

    return "".join(f"{printable(token)}\n" for token in tokens(_one_message(options.path)))


def _stats(options: "Namespace") -> str:
    with _open(options) as mail:
        return _json(mail.stats())


def _evaluate(options: "Namespace") -> str:
    import dataclasses

    from tallybayes.mail import evaluate

    result = evaluate(options.spam, options.ham, folds=options.folds, **_cutoffs(options))
    return _json(dataclasses.asdict(result)) if options.json else f"{result}\n"


def _export(options: "Namespace") -> None:
    path = options.output or options.file
    with _open(options) as mail:
        if path in (None, "-"):
            with open(sys.stdout.fileno(), "wb", closefd=False) as out:
                count = mail.export_backup(out)
        else:
            count = mail.export_backup(path)
    say(f"Exported {counted(count, 'message')}.")


def _import(options: "Namespace") -> str:
    with _open(options) as mail:
        new, moved, known = mail.import_backup(*_sources([options.file or "-"]))
    parts = [f"Imported {counted(new, 'new message')}"]
    parts += [f"moved {moved:,} to the backup's label"] * bool(moved)
    parts += [f"knew {known:,} already"] * bool(known)
    return "; ".join(parts) + ".\n"


COMMANDS = {
    "learn": (_learn, "Learn messages as spam or ham. Each counts once, under its latest label."),
    "unlearn": (_unlearn, "Forget messages, as if they had never been learnt."),
    "filter": (_filter, "Copy a message from standard input, adding an X-Tallybayes header."),
    "classify": (_classify, "Print each message's source, verdict and probability of spam."),
    "explain": (_explain, "Show the tokens that decided a message's verdict."),
    "tokens": (_tokens, "List a message's tokens, one to a line."),
    "stats": (_stats, "Check the store, and count what has been learnt, as JSON."),
    "evaluate": (_evaluate, "Cross-validate on your own folders, and suggest cut-offs."),
    "export": (_export, "Write a backup of the store."),
    "import": (_import, "Add a backup to the store."),
}


def _open(options: "Namespace") -> "MailFilter":
    from tallybayes.mail import MailFilter

    return MailFilter(options.db, **_cutoffs(options))


def _cutoffs(options: "Namespace") -> dict[str, float]:
    return {name: value for name, value in vars(options).items() if name.endswith("_cutoff")}


def _sources(paths: list[str]) -> "list[Any]":
    if not paths and sys.stdin.isatty():
        raise UsageError("There is no mail to read.", "Name a path, or pipe a message in.")
    return [sys.stdin.buffer if path == "-" else path for path in paths or ["-"]]


def _one_message(path: str | None) -> bytes:
    from tallybayes.mail.mailboxes import find_messages

    messages = find_messages(_sources([path] if path else []))
    first = next(messages, None)
    if first is None or next(messages, None):
        raise InputError(
            f"{path or 'The input'} holds {'several messages' if first else 'no message'}.",
            "Give one message.",
        )
    return first[1]


def _json(value: object) -> str:
    import json

    return json.dumps(value) + "\n"


def write(output: str | bytes) -> None:
    """Write all of `output` to standard output now, or raise."""
    if isinstance(output, str):
        output = output.encode(sys.stdout.encoding, "backslashreplace")
    # Going around sys.stdout's buffer leaves nothing for Python to fail on again as it exits.
    rest = memoryview(output)
    while rest:
        rest = rest[os.write(sys.stdout.fileno(), rest) :]


def pass_through(message: bytes | None) -> None:
    """Write a message out unchanged, reading it first if that has not been done."""
    with contextlib.suppress(Exception):  # The exit status reports the failure already.
        if message is None and not sys.stdin.isatty():
            message = sys.stdin.buffer.read()
        write(message or b"")


def say(text: str) -> None:
    """Write a line to standard error. Having nowhere to write it must not stop a delivery."""
    with contextlib.suppress(OSError, ValueError, AttributeError):
        os.write(sys.stderr.fileno(), f"{printable(text)}\n".encode(errors="backslashreplace"))


def complain(error: BaseException) -> None:
    if isinstance(error, InputError):
        say(f"Error: {error.problem} {error.flags}".rstrip())
    elif isinstance(error, OSError) and error.strerror:
        say(f"Error: {error.filename or 'Input or output failed'}: {error.strerror}.")
    else:
        say(f"Error: {type(error).__name__}: {error}")


@contextlib.contextmanager
def notes_on_stderr() -> "Iterator[None]":
    with warnings.catch_warnings():
        warnings.simplefilter("always", TallybayesWarning)
        warnings.showwarning = lambda message, *where, **more: say(f"Note: {message}")
        yield
