"""The filter for an IMAP account, run once or kept watching."""

import contextlib
import hashlib
import os
import ssl
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from filelock import FileLock, Timeout

from tallybayes.errors import InputError
from tallybayes.mail.cutoffs import check_cutoffs
from tallybayes.mail.imap.connection import (
    BusyError,
    CertificateError,
    ImapError,
    Login,
    Secret,
    connected,
    parse_address,
)
from tallybayes.mail.imap.folder_commands import FolderStatus, open_folder
from tallybayes.mail.imap.folder_learner import AccountView
from tallybayes.mail.imap.folders import INBOX, find_folders
from tallybayes.mail.imap.run import AccountRun
from tallybayes.mail.imap.run_result import ImapResult
from tallybayes.mail.own_verdicts import SpamLog
from tallybayes.mail.store import Store
from tallybayes.notes import Note, Notes, warn

PASSWORD_VARIABLE = "TALLYBAYES_IMAP_PASSWORD"

# All in seconds.
_RUN_INTERVAL = 300  # IDLE reports on the inbox alone, so the other folders need a look.
_IDLE_INTERVAL = 60  # Routers drop quiet connections, and only a command finds that out.
_SETTLING = 1  # Some clients move a message in two steps.
_LONGEST_PAUSE = 300
_PATIENCE = 10  # How long in all a single run waits for a busy server.


class ImapFilter:
    """A spam filter that learns from an IMAP account, and moves new spam from its inbox to Junk.

    It learns spam from Junk, and ham from mail that was read and kept or moved back from Junk.
    It never learns its own verdicts, deletes a message or marks one as read.

    Parameters
    ----------
    url : str
        `imaps://user@host`, with `:port` if need be. `imap://` needs the server to offer
        STARTTLS, except on loopback.
    db : path, optional
        The store, as for `MailFilter`.
    password, token : str or callable, optional
        The password or an OAuth access token, or a function that gives it for each new
        connection. By default the password is `$TALLYBAYES_IMAP_PASSWORD`.
    junk : str, optional
        The Junk folder. By default it is found by its special-use flag, or else by its name.
    ham : str or list of str, optional
        Folders whose mail is all ham, to be learnt beside the read mail of the inbox. By default,
        the read mail of all the user's folders is learnt, except Junk, Trash, Drafts and Sent.
    spam_cutoff, ham_cutoff : float, optional
        As for `MailFilter`. The defaults give way to cut-offs that are tuned as the store grows.
    ssl_context : ssl.SSLContext, optional
        By default, certificates are verified against the system's authorities.
    """

    def __init__(
        self,
        url: str,
        db: str | os.PathLike[str] | None = None,
        *,
        password: Secret | None = None,
        token: Secret | None = None,
        junk: str | None = None,
        ham: str | Sequence[str] = (),
        spam_cutoff: float | None = None,
        ham_cutoff: float | None = None,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        check_cutoffs((spam_cutoff, ham_cutoff))
        address = parse_address(url)
        if password is not None and token is not None:
            raise InputError("Both a password and a token were given.", "Give one.")
        secret = token or password or os.environ.get(PASSWORD_VARIABLE)
        if not secret:
            raise InputError(
                f"There is no password for {address.account}.",
                f"Give password= or token=, or set ${PASSWORD_VARIABLE}.",
                f"Use --password-command or --token-command, or set ${PASSWORD_VARIABLE}.",
            )
        self._login = Login(address, secret, bool(token), ssl_context)
        self._junk = junk
        self._ham = [ham] if isinstance(ham, str) else list(ham)
        self._cutoffs = spam_cutoff, ham_cutoff
        self.db = Store(db).path
        # A command puts its own in place of this.
        self.show_note: Callable[[Note], None] = warn

    def run(self, *, dry_run: bool = False) -> ImapResult:
        """Learn, then move new spam. A dry run changes neither the account nor the store.

        A server that is busy is tried again for a few seconds, unless it asks for longer.
        """
        notes, result = Notes(self.show_note), ImapResult("", dry_run)
        pauses, waited = back_off(), 0
        with self._store_to_use(dry_run) as db:
            while True:
                try:
                    with connected(self._login) as client:
                        self._run(client, db, result, notes)
                    return result
                except BusyError as error:
                    pause = max(next(pauses), error.pause)
                    waited += pause
                    if waited > _PATIENCE:
                        raise
                    _wait(error, pause, notes)

    def watch(self, *, dry_run: bool = False) -> Iterator[ImapResult]:
        """Run now, whenever the inbox changes and every few minutes, giving each result.

        A connection that fails is made again, after longer and longer pauses. A refused
        password ends the watch, since trying it again might lock the account.
        """
        notes, result = Notes(self.show_note), ImapResult("", dry_run)
        pauses, has_run = back_off(), False
        with self._store_to_use(dry_run) as db:
            while True:
                try:
                    with connected(self._login) as client:
                        while True:
                            status = self._run(client, db, result, notes)
                            yield result
                            has_run, result = True, ImapResult("", dry_run)
                            wait_for_change(client, status)
                            pauses = back_off()
                except ImapError as error:
                    # Later, a wrong certificate is more likely a hotel's login page than a mistake.
                    if isinstance(error, CertificateError) and not has_run:
                        raise
                    _wait(error, max(next(pauses), error.pause), notes)

    @contextlib.contextmanager
    def _store_to_use(self, dry_run: bool) -> Iterator[str]:
        """Give the store's path, or for a dry run that of a private copy."""
        if not dry_run:
            yield self.db
            return
        with tempfile.TemporaryDirectory(prefix="tallybayes") as folder:
            copy = os.path.join(folder, "dry-run.db")
            with contextlib.closing(Store(self.db)) as store:
                store.copy_to(copy)
            yield copy

    def _run(self, client: Any, db: str, result: ImapResult, notes: Notes) -> FolderStatus:
        """Add to a result, which may hold what an attempt that was cut short did."""
        folders = find_folders(client, self._junk, self._ham)
        result.junk, result.unsure, result.failed = folders.junk.name, 0, 0
        account = self._login.address.account
        with contextlib.closing(Store(db)) as store, _one_run_at_a_time(store, account, notes):
            view = AccountView(store, account, SpamLog(self.db), result.learnt)
            return AccountRun(client, view, folders, self._cutoffs, result, notes).run()


def _wait(error: ImapError, pause: int, notes: Notes) -> None:
    notes.add(f"{error.problem} Trying again in {pause} s.")
    time.sleep(pause)


@contextlib.contextmanager
def _one_run_at_a_time(store: Store, account: str, notes: Notes) -> Iterator[None]:
    with store.writing():  # This makes the store's folder, and checks that we may write there.
        name = hashlib.sha256(account.encode()).hexdigest()[:8]
        lock = FileLock(f"{os.path.realpath(store.path)}.{name}.lock", mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        notes.add(f"Waiting for another run on {account} to finish.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def wait_for_change(client: Any, status: FolderStatus) -> None:
    """Return when mail has entered or left the inbox since `status`, or a run is due anyway."""
    deadline = time.monotonic() + _RUN_INTERVAL
    while open_folder(client, INBOX) == status and time.monotonic() < deadline:
        if client.has_capability("IDLE"):
            client.idle()
            client.idle_check(_IDLE_INTERVAL)
            client.idle_done()
        else:
            time.sleep(_IDLE_INTERVAL)
    time.sleep(_SETTLING)


def back_off() -> Iterator[int]:
    """Give the pauses between attempts to connect.

    >>> import itertools
    >>> list(itertools.islice(back_off(), 11))
    [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    """
    pause = 1
    while True:
        yield pause
        pause = min(2 * pause, _LONGEST_PAUSE)
