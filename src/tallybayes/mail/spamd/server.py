"""The spamd server. One loop reads every connection, so a slow client holds up no other."""

import asyncio
import contextlib
import os
import signal
import socket
import stat
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from tallybayes.errors import InputError
from tallybayes.mail.spamd.protocol import PONG, SpamdRefusal, SpamdRequest, read_request
from tallybayes.mail.spamd.replies import judged, told
from tallybayes.mail.spamd.stores import Stores

_TIMEOUT = 60  # Seconds for a client to send its request, and again to take the reply.
_GRACE = 3  # Seconds that requests get to finish, once the server is told to stop.
_BACKLOG = 1024


class SpamdServer:
    def __init__(self, stores: Stores, learns: bool, log: Callable[[str], None]) -> None:
        self._stores, self._learns, self._log = stores, learns, log
        # Learning may wait for another process's lock, so it takes none of the judges' threads.
        self._learner = ThreadPoolExecutor(1)
        self._connections: set[asyncio.Task[None]] = set()

    async def serve(self, listener: socket.socket, greeting: str) -> None:
        """Answer until SIGTERM or SIGINT."""
        stopping, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            with contextlib.suppress(NotImplementedError):  # On Windows, Ctrl-C raises instead.
                loop.add_signal_handler(number, stopping.set)
        server = await asyncio.start_server(self._accept, sock=listener, backlog=_BACKLOG)
        self._log(greeting)
        await stopping.wait()
        server.close()
        if self._connections:
            await asyncio.wait(self._connections, timeout=_GRACE)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._converse(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            writer.write(await self._reply(reader))
            writer.write_eof()
            writer.transport.set_write_buffer_limits(0)
            async with asyncio.timeout(_TIMEOUT):
                # Closing with input unread would reset the connection, and lose the reply.
                while await reader.read(2**16):
                    pass
                await writer.drain()
        except OSError:  # The client has gone, or is too slow.
            pass
        finally:
            writer.transport.abort()

    async def _reply(self, reader: asyncio.StreamReader) -> bytes:
        try:
            async with asyncio.timeout(_TIMEOUT):
                request = await read_request(reader)
            return await self._answer(request) if request else b""
        except SpamdRefusal as error:
            refusal = error
        except TimeoutError:
            refusal = SpamdRefusal("EX_TIMEOUT", f"it took over {_TIMEOUT} seconds to arrive")
        except ConnectionError:
            raise
        except Exception as error:
            # Any other exception's message might quote the mail.
            cause = (
                str(error).rstrip(".") if isinstance(error, InputError) else type(error).__name__
            )
            refusal = SpamdRefusal("EX_SOFTWARE", cause)
        self._log(f"A request failed: {refusal}.")
        return refusal.reply

    async def _answer(self, request: SpamdRequest) -> bytes:
        match request.verb:
            case "PING":
                return PONG
            case "SKIP":
                return b""
            case "TELL" if not self._learns:
                raise SpamdRefusal(
                    "EX_UNAVAILABLE", "TELL needs a server that is started with --learn"
                )
            case "TELL":
                return await asyncio.wrap_future(self._learner.submit(self._learn, request))
        return await asyncio.to_thread(self._judge, request)

    def _judge(self, request: SpamdRequest) -> bytes:
        return judged(self._stores.for_judging(request.fields.get("user", "")), request)

    def _learn(self, request: SpamdRequest) -> bytes:
        with self._stores.for_learning(request.fields.get("user", "")) as mail:
            return told(mail, request)


@contextlib.contextmanager
def unix_listener(path: str) -> Iterator[socket.socket]:
    """Listen at a path that only this user and their group may use, and remove it afterwards."""
    if not hasattr(socket, "AF_UNIX"):
        raise InputError("This system has no Unix sockets.", "Give --port instead.")
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            _remove_if_abandoned(path)
            listener.bind(path)
            os.chmod(path, 0o660)
        except OSError as error:
            raise InputError(
                f"Cannot listen at {path}: {error.strerror or error}.",
                "Give --socket a short path that is not in use, in a folder that you may write.",
            ) from None
        try:
            listener.listen(_BACKLOG)
            yield listener
        finally:
            with contextlib.suppress(OSError):
                os.unlink(path)


def _remove_if_abandoned(path: str) -> None:
    """Remove the socket of a server that was killed, but no live one, and no other file."""
    if os.path.lexists(path) and stat.S_ISSOCK(os.lstat(path).st_mode):
        with socket.socket(socket.AF_UNIX) as probe:
            try:
                probe.connect(path)
            except ConnectionRefusedError:
                os.unlink(path)
