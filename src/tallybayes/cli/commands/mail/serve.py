"""The command that answers mail servers, as spamd does."""

import contextlib
import os

from tallybayes.cli.commands.mail.arguments import add_cutoffs, open_filter
from tallybayes.cli.messages import UsageError, print_message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from tallybayes.mail import MailFilter

_PORT = 783


def serve_arguments(parser: "ArgumentParser") -> None:
    parser.add_argument("--socket", metavar="PATH", help="listen on this Unix socket")
    meaning = f"or on this port; 0 for any free one (default: {_PORT})"
    parser.add_argument("--port", type=int, metavar="N", help=meaning)
    meaning = "of this address; there is no password (default: 127.0.0.1)"
    parser.add_argument("--host", help=meaning)
    parser.add_argument("--learn", action="store_true", help="let clients teach it, with spamc -L")
    meaning = "keep a store here for each user; --db judges until theirs has learnt enough"
    parser.add_argument("--users", metavar="FOLDER", help=meaning)
    add_cutoffs(parser)


def serve(options: "Namespace") -> None:
    import argparse
    import asyncio

    from tallybayes.listening import ListeningAddress
    from tallybayes.mail.spamd.server import SpamdServer, unix_listener
    from tallybayes.mail.spamd.stores import Stores

    if options.socket and (options.port is not None or options.host):
        raise UsageError("--socket takes the place of --port and --host.", "Give one or the other.")
    if options.users and os.path.isfile(options.users):
        raise UsageError(f"{options.users} is a file.", "Give --users a folder.")

    def open_store(path: str | None) -> "MailFilter":
        return open_filter(argparse.Namespace(**vars(options) | {"db": path or options.db}))

    with contextlib.ExitStack() as stack:
        stores = stack.enter_context(contextlib.closing(Stores(open_store, options.users)))
        if options.socket:
            listener, place = stack.enter_context(unix_listener(options.socket)), options.socket
        else:
            port = _PORT if options.port is None else options.port
            listener = stack.enter_context(
                ListeningAddress(options.host or "127.0.0.1", port).listen()
            )
            place = ListeningAddress.name_of(listener)
        server = SpamdServer(stores, options.learn, print_message)
        asyncio.run(server.serve(listener, f"Serving spamd at {place}"))
