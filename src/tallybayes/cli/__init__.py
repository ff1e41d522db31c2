"""The command line: parse, call the library, print."""

import gc
import os
import sys


def main() -> int:
    """Run `tallybayes`. Mail is filtered a message per process, so it bypasses click."""
    # Starting a thread pool for linear algebra costs more than our small matrices would gain.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Looking for cycles among modules, as they load and at exit, is a seventh of a short command.
    gc.set_threshold(100_000)
    arguments = with_wildcards_expanded(sys.argv[1:]) if os.name == "nt" else sys.argv[1:]
    try:
        if arguments[:1] == ["mail"]:
            from tallybayes.cli.commands import mail

            return mail.main(arguments[1:])

        from tallybayes.cli import app

        return app.run(arguments)
    finally:
        gc.freeze()


def with_wildcards_expanded(arguments: list[str]) -> list[str]:
    """Turn *.csv into the files that match, which Windows' shells leave to the program."""
    from glob import glob

    # Only a star makes a pattern, since a lone ? is how some files mark a missing value.
    matches = (sorted(glob(each.replace("[", "[[]"))) if "*" in each else [] for each in arguments)
    return [
        name for each, found in zip(arguments, matches, strict=True) for name in found or [each]
    ]
