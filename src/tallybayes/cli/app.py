"""The group of commands, and how their errors and notes reach the user."""

import signal
import sys
from importlib import import_module
from typing import Any

import click

from tallybayes import __version__
from tallybayes.cli.messages import discard_output, notes_on_stderr, print_error, print_message
from tallybayes.cli.progress_bar import progress_bar
from tallybayes.errors import InputError

# Each command's module in commands/, in the order that --help lists them. Mail has its own parser.
_COMMANDS = {
    "demo": "demo",
    "train": "train",
    "predict": "predict",
    "show": "show",
    "explain": "explain",
    "evaluate": "evaluate",
    "audit": "audit",
    "report": "report",
    "suspects": "suspects",
    "drift": "drift",
    "learn": "updates",
    "unlearn": "updates",
    "merge": "updates",
    "sql": "sql",
    "onnx": "onnx",
    "scorecard": "scorecard",
    "serve": "serve",
    "mail": "mail",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        if cmd_name == "mail":
            return mail
        module = import_module(f"tallybayes.cli.commands.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command


def _show_version(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from tallybayes.kernel import KERNEL

        click.echo(f"tallybayes {__version__} ({KERNEL} kernel)")
        context.exit()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version, and which kernel is loaded.",
)
def tallybayes() -> None:
    """Naive Bayes for raw tables, text and mail.

    \b
    Start with:
      tallybayes demo
      tallybayes train FILE --target COLUMN -o MODEL
      tallybayes predict MODEL FILE
    """


def _complete_mail(context: click.Context, _: click.Parameter, typed: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    from tallybayes.cli.commands.mail import COMMANDS

    if context.params.get("arguments"):
        return [CompletionItem(typed, type="file")]
    return [name for name in COMMANDS if name.startswith(typed)]


@click.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, shell_complete=_complete_mail)
def mail(arguments: tuple[str, ...]) -> None:
    """Learn and filter spam."""
    from tallybayes.cli.commands.mail import main

    sys.exit(main(list(arguments)))


def run(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # Unwind on a kill as on Ctrl-C, so that temporary files are removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        with notes_on_stderr(), progress_bar():
            status = tallybayes.main(arguments, "tallybayes", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return 128 + signal.SIGINT
    except InputError as error:
        print_error(error)
        return 1
    except MemoryError:
        print_message(
            "Error: Out of memory. Ignore the columns with the most values, or free some."
        )
        return 1
    except OSError as error:
        discard_output(sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            print_error(error)
        return 1
    return status if isinstance(status, int) else 0
