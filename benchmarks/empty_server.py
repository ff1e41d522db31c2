"""An empty handler, on the framework and server of `tallybayes serve`."""

import sys

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tallybayes.listening import ListeningAddress
from tallybayes.serve.server import run


async def empty(request):
    return Response(b"{}", media_type="application/json")


if __name__ == "__main__":
    listener = ListeningAddress("127.0.0.1", 0).listen()
    print(f"Serving nothing at {ListeningAddress.name_of(listener)}", file=sys.stderr, flush=True)
    run(Starlette(routes=[Route("/predict", empty, methods=["POST"])]), listener)
