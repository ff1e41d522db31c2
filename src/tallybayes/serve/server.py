"""Listening for HTTP, with uvicorn."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from typing import Any

import uvicorn

from tallybayes.errors import InputError
from tallybayes.listening import ListeningAddress
from tallybayes.serve.access import TOKEN_VARIABLE, Access
from tallybayes.serve.app import application
from tallybayes.serve.served_file import ServedFile

_GRACE = 5  # Seconds that requests get to finish, once the server is told to stop.


def serve(
    path: str,
    address: ListeningAddress,
    learns: bool,
    target: str | None,
    log: Callable[[str], None],
) -> None:
    """Serve a model file until a signal stops the process."""
    token = os.fsencode(os.environ.get(TOKEN_VARIABLE, "").strip()) or None
    if token is None and (learns or not address.is_loopback):
        risk = "change the model" if learns else "use the model"
        raise InputError(
            f"Without a token, anyone who can reach {address.host} could {risk}.",
            f"Set {TOKEN_VARIABLE} to a long random string, which clients must then send.",
        )
    served = ServedFile(path, target, log)
    if learns:
        served.target_of(served.predictor.model)
    with address.listen() as listener:
        # uvicorn finishes its requests and then raises the signal again, for this.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        log(f"Serving {path} at http://{address.name_of(listener)}")
        run(application(served, Access(token, address.is_loopback), learns, log), listener)


def run(app: Any, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE,
    )
    uvicorn.Server(config).run([listener])
