"""Standard input and output, for commands that must not lose the message that they carry."""

import contextlib
import os
import sys


def write(output: str | bytes) -> None:
    """Write all of `output` to standard output now, or raise."""
    if isinstance(output, str) and sys.platform == "win32" and sys.stdout.isatty():
        # A console takes bytes to be in its own code page. Only sys.stdout writes it Unicode.
        print(output.encode(errors="backslashreplace").decode(), end="", flush=True)
        return
    if isinstance(output, str):
        output = output.encode(sys.stdout.encoding, "backslashreplace")
    # Going around sys.stdout's buffer leaves nothing for Python to fail on again as it exits.
    rest = memoryview(output)
    while rest:
        written = os.write(sys.stdout.fileno(), rest)
        rest = rest[written:]


def pass_through(message: bytes | None) -> None:
    """Write a message out unchanged, reading it first if that has not been done."""
    with contextlib.suppress(Exception):  # The exit status reports the failure already.
        if message is None and not sys.stdin.isatty():
            message = sys.stdin.buffer.read()
        write(message or b"")


def json_line(value: object) -> str:
    import json

    return json.dumps(value) + "\n"
