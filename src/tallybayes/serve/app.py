"""The endpoints, as a Starlette application."""

import asyncio
import os
import traceback
from collections.abc import Awaitable, Callable

import orjson
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tallybayes import __version__
from tallybayes.display import printable
from tallybayes.errors import InputError
from tallybayes.serve import openapi
from tallybayes.serve.access import Access
from tallybayes.serve.rows import Refusal, parsed
from tallybayes.serve.served_file import ServedFile

MOST_BYTES = 10 * 2**20

Work = Callable[[Request], Awaitable[bytes]]


def application(
    served: ServedFile, access: Access, learns: bool, log: Callable[[str], None]
) -> Starlette:
    async def predict(request: Request) -> bytes:
        body = await _body(request)
        return await (await served.newest()).answer(body)

    async def learn(request: Request) -> bytes:
        if not learns:
            raise Refusal(403, "This server does not learn.", "Start it with --learn.")
        rows, _ = await asyncio.to_thread(parsed, await _body(request), ())
        return orjson.dumps(await served.learn(rows))

    async def health(_: Request) -> bytes:
        predictor = await served.newest()
        return orjson.dumps(
            {
                "status": "ok",
                "model": printable(os.path.basename(served.path)),
                "sha256": predictor.sha256,
                "rows": float(predictor.model.tally.class_counts.sum()),
                "problem": served.problem,
                "version": __version__,
            }
        )

    async def describe(_: Request) -> bytes:
        model = (await served.newest()).model
        target = served.target_of(model) if learns else None
        return orjson.dumps(openapi.document(model, target, bool(access.token)))

    def route(method: str, path: str, work: Work, needs_token: bool = True) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                access.check(dict(request.scope["headers"]), needs_token)
                return Response(await work(request), media_type="application/json")
            except InputError as error:
                return _error(error.status if isinstance(error, Refusal) else 422, str(error))
            except Exception as error:
                # An exception's message may quote a row, so only its place is logged.
                place = "".join(traceback.format_tb(error.__traceback__))
                log(f"Error: {type(error).__name__} in {path}\n{place}")
                return _error(500, f"The server failed, with {type(error).__name__}.")

        return Route(path, endpoint, methods=[method])

    async def no_endpoint(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        try:
            access.check(dict(request.scope["headers"]), needs_token=True)
        except Refusal as refusal:
            return _error(refusal.status, str(refusal))
        fix = "POST to /predict or /learn, or GET /health or /openapi.json."
        return _error(error.status_code, f"{error.detail}. {fix}")

    routes = [
        route("POST", "/predict", predict),
        route("POST", "/learn", learn),
        route("GET", "/health", health, needs_token=False),
        route("GET", "/openapi.json", describe),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: no_endpoint})


async def _body(request: Request) -> bytes:
    headers = dict(request.scope["headers"])
    # Even an old browser must ask before it sends this type to another site, and is refused.
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
        raise Refusal(
            415, "The body is not marked as JSON.", "Send 'Content-Type: application/json'."
        )
    body = bytearray()
    _check_size(int(headers.get(b"content-length", 0)))
    # Starlette's stream is an asynchronous generator, which costs a twentieth of a small request.
    while (message := await request.receive())["type"] == "http.request":
        body += message.get("body", b"")
        _check_size(len(body))
        if not message.get("more_body"):
            return bytes(body)
    raise Refusal(400, "The body was cut short.", "Send it again.")


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise Refusal(
            413, f"The body is too large: over {MOST_BYTES >> 20} MiB.", "Send fewer rows."
        )


def _error(status: int, message: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(orjson.dumps({"error": message}), status, headers, "application/json")
