"""An account's URL, and whether its connection must be encrypted."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from tallybayes.errors import InputError

_PORTS = {"imaps": 993, "imap": 143}
_FORM = "Write it as imaps://user@host, or imaps://user@host:port."


@dataclass(frozen=True)
class Address:
    scheme: str
    user: str
    host: str
    port: int

    @property
    def account(self) -> str:
        """The account's name in the store, which is the same on every port."""
        return f"{self.user}@{self.host}"

    @property
    def needs_starttls(self) -> bool:
        return self.scheme == "imap" and not _is_loopback(self.host)


def parse_address(url: str) -> Address:
    """Read an account's URL. No error repeats it, since it may hold a password by mistake.

    >>> parse_address("imaps://me@example.org@imap.example.org")
    Address(scheme='imaps', user='me@example.org', host='imap.example.org', port=993)
    """
    try:
        parts = urlsplit(url.strip())
        port = parts.port
        (parts.hostname or "").encode("idna")  # As connecting would, failing on a doubled dot.
    except ValueError:
        raise InputError("The account's URL is malformed.", _FORM) from None
    if parts.password is not None:
        raise InputError(
            "The account's URL holds a password, which other users of this machine could see.",
            "Leave it out, and give password= instead.",
            "Leave it out, and use --password-command or $TALLYBAYES_IMAP_PASSWORD.",
        )
    if parts.scheme not in _PORTS:
        raise InputError("The account's URL does not start with imaps:// or imap://.", _FORM)
    if not parts.username or not parts.hostname:
        raise InputError("The account's URL lacks a user or a host.", _FORM)
    if parts.path.upper() not in ("", "/", "/INBOX") or parts.query or parts.fragment:
        raise InputError("The account's URL has something after the host.", _FORM)
    user = unquote(parts.username)
    return Address(parts.scheme, user, parts.hostname, port or _PORTS[parts.scheme])


def _is_loopback(host: str) -> bool:
    """Go by the name as written. What other names resolve to is in the hands of the network."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
