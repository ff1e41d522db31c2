"""The waits of a watch: for new mail, before reconnecting, and before read mail counts as kept."""

import time
from collections.abc import Iterator
from typing import Any

from tallybayes.mail.imap.folders import INBOX
from tallybayes.mail.imap.reading import FolderListing, FolderStatus, open_folder

# All in seconds.
_RUN_INTERVAL = 300  # IDLE reports on the inbox alone, so the other folders need a look.
_IDLE_INTERVAL = 60  # Routers drop quiet connections, and only a command finds that out.
_SETTLING = 1  # Some clients move a message in two steps.
_LONGEST_PAUSE = 300
_KEPT_AFTER = 900  # From the last run that saw it unread, so at least 600 from its reading.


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


class ReadingDelay:
    """Holds back mail that has just been read, since people open spam before they delete it."""

    def __init__(self) -> None:
        self._last_unread: dict[int, float] = {}

    def just_read(self, inbox: FolderListing) -> set[int]:
        now = time.monotonic()
        recent = {uid: at for uid, at in self._last_unread.items() if now - at < _KEPT_AFTER}
        self._last_unread = recent | dict.fromkeys(inbox.unread, now)
        return inbox.read & recent.keys()
