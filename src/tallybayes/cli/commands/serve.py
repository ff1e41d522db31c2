"""The serve command."""

import click

from tallybayes.cli.flags import model_argument
from tallybayes.cli.messages import print_message


@click.command()
@model_argument
@click.option(
    "--host", default="127.0.0.1", metavar="HOST", show_default=True, help="Listen on this address."
)
@click.option("--port", default=8000, metavar="N", show_default=True, help="0 for any free one.")
@click.option("--learn", is_flag=True, help="Let POST /learn add labelled rows to the model file.")
@click.option(
    "--target", metavar="COLUMN", help="Those rows' label column.  [default: as in training]"
)
def serve(model_path: str, host: str, port: int, learn: bool, target: str | None) -> None:
    """Answer POST /predict over HTTP, following the model file as it is replaced.

    If TALLYBAYES_TOKEN is set, clients must send it as a bearer token. It must be set for --learn,
    or for a host that other machines can reach.
    """
    from tallybayes.extras import require
    from tallybayes.listening import ListeningAddress

    for package in ("orjson", "starlette", "uvicorn"):
        require(package, "serve")
    from tallybayes.serve import server

    server.serve(model_path, ListeningAddress(host, port), learn, target, print_message)
