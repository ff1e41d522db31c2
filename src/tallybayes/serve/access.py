"""Who may call the server: holders of its token, and never a web page."""

import functools
import hmac
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass

from tallybayes.serve.rows import Refusal

TOKEN_VARIABLE = "TALLYBAYES_TOKEN"


@dataclass(frozen=True)
class Access:
    """The rules of a server that has this `token`, if any, and listens `on_loopback` or not."""

    token: bytes | None
    on_loopback: bool

    def check(self, headers: Mapping[bytes, bytes], needs_token: bool) -> None:
        # Browsers add these, and a page cannot remove them. "none" is an address that was typed.
        if b"origin" in headers or headers.get(b"sec-fetch-site", b"none") != b"none":
            raise Refusal(403, "Web pages may not call this server.", "Call it from a program.")
        if self.token:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), self.token):
                return
            if needs_token:
                raise Refusal(
                    401,
                    "The token is absent or wrong.",
                    f"Send the header 'Authorization: Bearer ${TOKEN_VARIABLE}'.",
                )
        # A page can point its own name at 127.0.0.1, and so seem to be calling itself.
        if self.on_loopback and not _is_local(headers.get(b"host", b"localhost")):
            raise Refusal(
                403,
                "The Host header does not name this machine.",
                "Call localhost or 127.0.0.1. Through a proxy, send the token.",
            )


@functools.lru_cache(maxsize=16)
def _is_local(host: bytes) -> bool:
    name = re.sub(rb":\d*$", b"", host).strip(b"[]").lower()
    try:
        return name == b"localhost" or ipaddress.ip_address(name.decode()).is_loopback
    except ValueError:
        return False
