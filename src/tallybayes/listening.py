"""The TCP address on which a server listens."""

import ipaddress
import socket

from tallybayes.display import quoted
from tallybayes.errors import InputError


class ListeningAddress:
    """A host and a port, of which 0 asks for any that is free."""

    def __init__(self, host: str, port: int) -> None:
        if not 0 <= port < 2**16:
            raise InputError(f"The port is {port}.", "Give one from 0 to 65535.")
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise InputError(
                f"There is no host {quoted(host)}.", "Give --host an address of this machine."
            ) from None
        # Where a name has both, more clients can reach its IPv4 address.
        first = min(found, key=lambda each: each[0] != socket.AF_INET)
        self._family, self._address = first[0], first[4]
        self.host, self.port = host, port
        self.is_loopback = ipaddress.ip_address(self._address[0]).is_loopback

    def listen(self) -> socket.socket:
        try:
            listener = socket.create_server(self._address, family=self._family, backlog=1024)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise InputError(
                f"Cannot listen on port {self.port} of {self.host}: {cause}.",
                "Give another --port.",
            ) from None
        # Connections inherit this. Without it, an answer in two pieces waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    @staticmethod
    def name_of(listener: socket.socket) -> str:
        host, port = listener.getsockname()[:2]
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
