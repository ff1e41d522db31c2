"""The command that filters an IMAP account, and the ways in which it gets a password."""

import functools
import os
import sys
import time

from tallybayes.cli.commands.mail.arguments import add_cutoffs, add_json
from tallybayes.cli.commands.mail.streams import json_line, write
from tallybayes.cli.messages import print_message, print_note
from tallybayes.display import counted
from tallybayes.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Callable, Iterator, Sequence

    from tallybayes.mail.imap.run_result import ImapResult
    from tallybayes.progress import ProgressStep

_FIRST_LINE_AFTER, _LINE_INTERVAL = 2, 10  # Seconds.


def imap_arguments(parser: "ArgumentParser") -> None:
    add = parser.add_argument
    add("url", metavar="URL", help="the account, as imaps://user@host or imaps://user@host:port")
    add("--watch", action="store_true", help="stay connected, and filter mail as it arrives")
    add("--dry-run", action="store_true", help="only say what would be learnt and moved")
    add("--junk", metavar="FOLDER", help="the Junk folder (default: found by its flag or name)")
    add(
        "--ham",
        nargs="+",
        action="extend",
        default=[],
        metavar="FOLDER",
        help="folders that hold only ham (default: the read mail of all your folders)",
    )
    secrets = parser.add_mutually_exclusive_group()
    secrets.add_argument(
        "--password-command",
        metavar="COMMAND",
        help="prints the password (default: $TALLYBAYES_IMAP_PASSWORD, or a prompt)",
    )
    secrets.add_argument("--token-command", metavar="COMMAND", help="prints an OAuth access token")
    add_cutoffs(parser)
    add_json(parser)


def filter_account(options: "Namespace") -> None:
    import dataclasses

    from tallybayes import progress
    from tallybayes.cli.progress_bar import progress_bar
    from tallybayes.mail import ImapFilter

    account = ImapFilter(
        options.url,
        options.db,
        password=_password(options),
        token=_output_of(options.token_command) if options.token_command else None,
        junk=options.junk,
        ham=options.ham,
        spam_cutoff=options.spam_cutoff,
        ham_cutoff=options.ham_cutoff,
    )
    account.show_note = print_note
    with progress.watched(_ProgressLog().show), progress_bar():
        if options.watch:
            results = _without_idle_runs(account.watch(dry_run=options.dry_run))
        else:
            results = iter([account.run(dry_run=options.dry_run)])
        for result in results:
            write(json_line(dataclasses.asdict(result)) if options.json else f"{result}\n")
    if result.failed:
        raise InputError(
            f"The server would not send {counted(result.failed, 'message')}.",
            "The rest were filtered, and the next run asks for these again.",
        )


class _ProgressLog:
    """A line now and then, for when there is no terminal. A first run can take an hour."""

    def __init__(self) -> None:
        self._next_line: float | None = None

    def show(self, steps: "Sequence[ProgressStep]") -> None:
        now = time.monotonic()
        if not steps:
            self._next_line = None
        elif self._next_line is None:
            self._next_line = now + _FIRST_LINE_AFTER
        elif now > self._next_line:
            print_message(steps[-1].text)
            self._next_line = now + _LINE_INTERVAL


def _without_idle_runs(results: "Iterator[ImapResult]") -> "Iterator[ImapResult]":
    """Give the first result, and then those in which something was learnt or moved."""
    previous = next(results)
    yield previous
    for result in results:
        repeated = result.dry_run and result.moved == previous.moved
        if any(result.learnt.values()) or (result.moved and not repeated):
            yield result
        previous = result


def _password(options: "Namespace") -> "Callable[[], str] | None":
    """Give a function that gets the password, or None to leave that to `ImapFilter`."""
    from tallybayes.mail.imap.account import PASSWORD_VARIABLE

    if options.password_command:
        return _output_of(options.password_command)
    if options.token_command or os.environ.get(PASSWORD_VARIABLE):
        return None
    if sys.stdin is None or not sys.stdin.isatty():
        return None
    return functools.cache(lambda: _ask_for_password(options.url))


def _ask_for_password(url: str) -> str:
    import getpass

    try:
        return getpass.getpass(f"Password for {url}: ")
    except EOFError:
        raise InputError("No password was typed.", "Type it, or use --password-command.") from None


def _output_of(command: str) -> "Callable[[], str]":
    """Give a function that runs a shell command for its first line, as password managers write."""

    def first_line() -> str:
        import subprocess

        result = subprocess.run(command, shell=True, stdout=subprocess.PIPE)
        lines = result.stdout.splitlines()
        # The command is not quoted here, since it may hold the secret itself.
        if result.returncode or not lines:
            outcome = (
                f"ended with status {result.returncode}" if result.returncode else "was silent"
            )
            raise InputError(
                f"The command for the password or token {outcome}.", "Try it in a shell."
            )
        return lines[0].decode(errors="replace")

    return first_line
