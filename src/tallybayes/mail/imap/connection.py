"""The connection to an account: its URL, its login, and what to say when it fails."""

import contextlib
import imaplib
import ipaddress
import math
import re
import ssl
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any
from urllib.parse import unquote, urlsplit

from tallybayes.display import printable
from tallybayes.errors import InputError
from tallybayes.extras import require

# A password or token, or a function that gives one for each new connection.
Secret = str | Callable[[], str]

_PORTS = {"imaps": 993, "imap": 143}
_FORM = "Write it as imaps://user@host, or imaps://user@host:port."
_TIMEOUT = 120  # Seconds of silence after which a connection counts as cut.
_NOT_TLS = "WRONG_VERSION_NUMBER"  # OpenSSL's name for a reply in plain text.
# RFC 5530's codes for a refusal that will pass, then the words of Office 365 and of Gmail.
_BUSY = re.compile(
    r"(?i)\[(?:UNAVAILABLE|INUSE|LIMIT)\]|throttled|bandwidth limit|try again later"
    r"|too many (?:\w+ )?(?:connections|sessions|requests|commands)"
)
_SUGGESTED_PAUSE = re.compile(r"Backoff Time: (\d{1,9}) milliseconds")


class ImapError(InputError):
    """The network or the server failed, in a way that may pass."""

    pause = 0  # How many seconds the server has asked us to wait.


class BusyError(ImapError):
    """The server has asked us to come back later."""


class CertificateError(ImapError):
    """The server did not prove its name."""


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


@dataclass(frozen=True)
class Login:
    """All that is needed to reach an account."""

    address: Address
    secret: Secret = field(repr=False)
    is_token: bool
    ssl_context: ssl.SSLContext | None


@contextlib.contextmanager
def connected(login: Login) -> Iterator[Any]:
    """Give an `IMAPClient` that has logged in."""
    imapclient = require("imapclient", "imap")
    address = login.address
    context = login.ssl_context or ssl.create_default_context()
    with _translating_errors(address):
        client = imapclient.IMAPClient(
            address.host,
            address.port,
            ssl=address.scheme == "imaps",
            ssl_context=context,
            timeout=_TIMEOUT,
        )
        try:
            _start_tls(client, address, context)
            _log_in(client, login)
            _identify(client)
            client.folder_encode = False  # It raises over one misencoded name in a list.
            yield client
            # Never CLOSE, which expunges. The work is done, even if LOGOUT gets no reply.
            with contextlib.suppress(OSError, imaplib.IMAP4.error):
                client.logout()
        finally:
            with contextlib.suppress(OSError):
                client.shutdown()


def _start_tls(client: Any, address: Address, context: ssl.SSLContext) -> None:
    if address.scheme == "imaps":
        return
    if address.needs_starttls or client.has_capability("LOGINDISABLED"):
        if not client.has_capability("STARTTLS"):
            raise InputError(
                f"{address.host} does not offer STARTTLS, so the password was not sent.",
                "Use imaps:// instead.",
            )
        client.starttls(context)


def _log_in(client: Any, login: Login) -> None:
    user = login.address.user
    secret = login.secret() if callable(login.secret) else login.secret
    if not secret or "\n" in secret or "\r" in secret:
        raise InputError("The password or token is empty, or has several lines.", "Give one line.")
    try:
        if login.is_token and client.has_capability("AUTH=XOAUTH2"):
            client.oauth2_login(user, secret)
        elif login.is_token:
            client.oauthbearer_login(user, secret)
        elif (user + secret).isascii() and not client.has_capability("LOGINDISABLED"):
            client.login(_as_argument(user), secret)
        else:
            client.plain_login(user, secret)
    except imaplib.IMAP4.error as error:
        reply = str(error).replace(secret, "…").removeprefix("b'").removesuffix("'")
        # IMAPClient reports a connection that is cut here as a failure to log in.
        if isinstance(error.__context__, imaplib.IMAP4.abort) or (
            _BUSY.search(reply) and "[AUTHENTICATIONFAILED]" not in reply
        ):
            raise imaplib.IMAP4.abort(reply) from None
        raise InputError(
            f"{login.address.host} refused to log in {user}: {reply.rstrip('.')}.",
            "Check the user name and the password. Many providers need an app password or an "
            "OAuth token.",
        ) from None


def _as_argument(user: str) -> str:
    r"""Quote a user's name if it needs that, since imaplib quotes only the password.

    >>> print(_as_argument(r"CORP\ann"))
    "CORP\\ann"
    """
    if re.fullmatch(r"[\w@.+-]+", user):
        return user
    return '"' + user.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _identify(client: Any) -> None:
    """Name this program, without which NetEase's servers, such as 163.com, open no folder."""
    if client.has_capability("ID"):
        fields = {"name": "tallybayes"}
        with contextlib.suppress(metadata.PackageNotFoundError):
            fields["version"] = metadata.version("tallybayes")
        try:
            client.id_(fields)
        except imaplib.IMAP4.error as error:
            if not refuses_only_this(error):
                raise


def refuses_only_this(error: imaplib.IMAP4.error) -> bool:
    """Say whether other commands are worth sending after this error."""
    return not isinstance(error, imaplib.IMAP4.abort) and not _BUSY.search(str(error))


def fetch(client: Any, uids: list[int], items: list[str]) -> dict[int, dict[bytes, Any]]:
    """Fetch these items, by UID.

    A server may report another message's flags meanwhile, by position and with no UID. IMAPClient's
    own `fetch` takes that position for a UID, so here each response is parsed alone.
    """
    from imapclient.response_parser import parse_fetch_response

    status, lines = client._imap.uid("FETCH", ",".join(map(str, uids)), f"({' '.join(items)})")
    if status != "OK":
        raise imaplib.IMAP4.error(lines[-1].decode(errors="replace"))
    replies: dict[int, dict[bytes, Any]] = {}
    wanted, response = set(uids), []
    for line in lines:
        response.append(line)
        if isinstance(line, bytes):  # A line with a literal comes as a tuple, and more follows it.
            for reply in parse_fetch_response(response, False, False).values():
                if reply.get(b"UID") in wanted:
                    replies.setdefault(reply[b"UID"], {}).update(reply)
            response = []
    return replies


@contextlib.contextmanager
def _translating_errors(address: Address) -> Iterator[None]:
    server = f"{address.host} port {address.port}"
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        raise CertificateError(
            f"The certificate of {server} was refused: {error.verify_message.rstrip('.')}.",
            "Use the name that the certificate has. To trust an authority of your own, "
            "put its certificate's path in $SSL_CERT_FILE.",
        ) from error
    except (OSError, imaplib.IMAP4.error) as error:
        cause = printable(getattr(error, "strerror", None) or error).rstrip(".")
        if _BUSY.search(cause):
            raise _busy_error(server, cause) from error
        if isinstance(error, ssl.SSLError) and error.reason == _NOT_TLS:
            raise ImapError(
                f"{server} did not answer with TLS.",
                "Port 993 usually goes with imaps://, and port 143 with imap://.",
            ) from error
        if isinstance(error, OSError | imaplib.IMAP4.abort):
            raise ImapError(
                f"The connection to {server} failed: {cause}.",
                "Check the URL and the network. No mail is lost, and the next run carries on.",
            ) from error
        raise ImapError(
            f"{server} refused a command: {cause}.", "No mail is lost, and the next run carries on."
        ) from error


def _busy_error(server: str, cause: str) -> BusyError:
    suggested = _SUGGESTED_PAUSE.search(cause)
    pause = math.ceil(int(suggested[1]) / 1000) if suggested else 0
    error = BusyError(
        f"{server} is busy or is limiting this account: {cause}.",
        f"Try again {f'in {pause} s' if pause else 'later'}. "
        "No mail is lost, and the next run carries on.",
    )
    error.pause = pause
    return error
