"""The table of mail commands, and the argument parser that is built from it."""

from tallybayes.cli.commands.mail import arguments, imap, serve, store_commands, verdict_commands
from tallybayes.cli.messages import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser
    from typing import Any, NoReturn

# For each command: the function that runs it, the one that adds its arguments, and its summary.
COMMANDS = {
    "learn": (
        store_commands.learn,
        store_commands.learn_arguments,
        "Learn messages as spam or ham. Each counts once, and your corrections hold.",
    ),
    "unlearn": (
        store_commands.unlearn,
        store_commands.unlearn_arguments,
        "Forget messages, as if they had never been learnt.",
    ),
    "expire": (
        store_commands.expire,
        store_commands.expire_arguments,
        "Forget what was learnt long ago, except corrections, and shrink the store.",
    ),
    "tune": (
        store_commands.tune,
        arguments.add_json,
        "Fit the cut-offs to the mail learnt, and save them in the store.",
    ),
    "filter": (
        verdict_commands.filter_message,
        arguments.add_cutoffs,
        "Copy a message from standard input, adding an X-Tallybayes header.",
    ),
    "imap": (
        imap.filter_account,
        imap.imap_arguments,
        "Learn from an IMAP account, then move new spam from its inbox to Junk.",
    ),
    "serve": (
        serve.serve,
        serve.serve_arguments,
        "Answer Exim, spamc and spamass-milter, as SpamAssassin's spamd does.",
    ),
    "classify": (
        verdict_commands.classify,
        verdict_commands.classify_arguments,
        "Print each message's source, verdict and probability of spam.",
    ),
    "explain": (
        verdict_commands.explain,
        verdict_commands.explain_arguments,
        "Show the tokens that decided a message's verdict.",
    ),
    "tokens": (
        verdict_commands.list_tokens,
        arguments.add_path,
        "List a message's tokens, one to a line.",
    ),
    "stats": (
        store_commands.stats,
        arguments.add_json,
        "Check the store, and count what has been learnt, as JSON.",
    ),
    "evaluate": (
        verdict_commands.evaluate,
        verdict_commands.evaluate_arguments,
        "Cross-validate on your own folders, and suggest cut-offs.",
    ),
    "export": (
        store_commands.export_backup,
        store_commands.export_arguments,
        "Write a backup of the store.",
    ),
    "import": (
        store_commands.import_backup,
        store_commands.import_arguments,
        "Add a backup to the store.",
    ),
}


def find_command(args: list[str]) -> str | None:
    """Name the command, even among arguments that will not parse."""
    previous = None
    for word in args:
        if word in COMMANDS and previous != "--db":
            return word
        previous = word
    return None


def build_parser(only: str | None = None) -> "ArgumentParser":
    """Describe the command line: all of it, or to start sooner just one command."""
    import argparse

    def formatter(prog: str) -> argparse.HelpFormatter:
        # Left to find the terminal's width, argparse would import shutil on every delivery.
        return argparse.HelpFormatter(prog, width=80)

    class MailParser(argparse.ArgumentParser):
        def __init__(self, **settings: "Any") -> None:
            super().__init__(formatter_class=formatter, allow_abbrev=False, **settings)

        def error(self, message: str) -> "NoReturn":
            raise UsageError(f"{self.prog}: {message}.", f"See `{self.prog} --help`.")

    root = MailParser(
        prog="tallybayes mail", description="A spam filter that learns from your mail."
    )
    store = "the store (default: $TALLYBAYES_DB, or tallybayes/mail.db in your data folder)"
    root.add_argument("--db", metavar="FILE", help=store)
    commands = root.add_subparsers(metavar="COMMAND", required=True)
    for name, (run, add_arguments, summary) in COMMANDS.items():
        if only in (None, name):
            command = commands.add_parser(name, help=summary, description=summary)
            command.set_defaults(run=run)
            add_arguments(command)
            command.add_argument("--db", metavar="FILE", default=argparse.SUPPRESS, help=store)
    return root
