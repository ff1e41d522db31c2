"""`tallybayes mail`. It runs once for every delivery, so it does without click and imports late.

Even `tallybayes.mail` is imported inside the guard that passes a message through on failure.
"""

import sys

from tallybayes.cli.commands.mail.parser import COMMANDS, build_parser, find_command
from tallybayes.cli.commands.mail.streams import pass_through, write
from tallybayes.cli.messages import UsageError, print_error

__all__ = ["COMMANDS", "main"]

_TRY_AGAIN = 75  # EX_TEMPFAIL, on which a mail server keeps the message and delivers it later.
_INTERRUPTED = 130


def main(args: list[str]) -> int:
    """Run `tallybayes mail ARGS...` and give its exit status."""
    command = find_command(args)
    filtering = command == "filter"
    message = None
    try:
        options = build_parser(command).parse_args(args or ["--help"])
        if filtering:
            message = options.message = sys.stdin.buffer.read()
        output = options.run(options)
        message = b""  # If writing fails half-way, a second copy must not follow.
        if output:
            write(output)
    except SystemExit:  # After --help.
        return 0
    except KeyboardInterrupt:
        return _TRY_AGAIN if filtering else _INTERRUPTED
    except Exception as error:
        if filtering or not isinstance(error, BrokenPipeError):
            print_error(error)
        if filtering:
            pass_through(message)
            return _TRY_AGAIN
        return 2 if isinstance(error, UsageError) else 1
    return 0
