"""An account's Junk folder and its folders of ham."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tallybayes.display import listing, quoted
from tallybayes.errors import InputError

INBOX = "INBOX"

# For servers without special-use flags, likeliest first.
_JUNK_NAMES = (
    *("junk", "spam", "junk e-mail", "junk email", "junk mail", "junk-e-mail", "bulk mail", "bulk"),
    *("spamverdacht", "courrier indésirable", "indésirables", "pourriel", "correo no deseado"),
    *("posta indesiderata", "lixo eletrônico", "ongewenste e-mail", "skräppost", "спам"),
    *("нежелательная почта", "垃圾邮件", "垃圾郵件", "迷惑メール", "스팸메일함"),
)
_ARCHIVE_NAMES = ("archive", "archives")


@dataclass(frozen=True)
class Folders:
    """The folders to learn from, besides the inbox.

    Attributes
    ----------
    junk : str
    ham : dict
        For each folder of ham, whether its unread mail is ham too, as when the user named it.
    """

    junk: str
    ham: dict[str, bool]


@dataclass(frozen=True)
class _ListedFolder:
    name: str
    flags: frozenset[bytes]
    # The name without the prefix that some servers put before every folder.
    short_name: str


def find_folders(client: Any, junk: str | None, ham: Sequence[str]) -> Folders:
    listed = _list_folders(client)
    junk = _special(listed, rb"\junk", _JUNK_NAMES) if junk is None else _named(listed, junk)
    if junk is None:
        raise InputError(
            f"Found no Junk folder among {_names(listed)}.",
            "Create one, or name it with junk=.",
            "Create one, or name it with --junk.",
        )
    if ham:
        ham_folders = {_named(listed, name): True for name in ham}
    else:
        archive = _special(listed, rb"\archive", _ARCHIVE_NAMES)
        ham_folders = {} if archive is None or archive == junk else {archive: False}
    if junk == INBOX or junk in ham_folders:
        raise InputError(
            f"{quoted(junk)} cannot hold both the spam and the ham.", "Name another Junk folder."
        )
    ham_folders.pop(INBOX, None)
    return Folders(junk, ham_folders)


def _list_folders(client: Any) -> list[_ListedFolder]:
    listed = []
    for flags, delimiter, name in client.list_folders():
        lowered = frozenset(flag.lower() for flag in flags)
        if lowered & {rb"\noselect", rb"\nonexistent"}:
            continue
        short_name = name.removeprefix(INBOX + delimiter.decode()) if delimiter else name
        listed.append(_ListedFolder(INBOX if name.upper() == INBOX else name, lowered, short_name))
    return listed


def _special(listed: list[_ListedFolder], flag: bytes, usual_names: Sequence[str]) -> str | None:
    for folder in listed:
        if flag in folder.flags:
            return folder.name
    by_name = {_folded(folder.short_name): folder.name for folder in listed}
    return next((by_name[name] for name in usual_names if name in by_name), None)


def _named(listed: list[_ListedFolder], name: str) -> str:
    """Find a folder by its exact name, or else as a mail client would show it."""
    if any(folder.name == name for folder in listed):
        return name
    alike = [f.name for f in listed if _folded(name) in (_folded(f.name), _folded(f.short_name))]
    if len(alike) != 1:
        raise InputError(
            f"The account has no folder called {quoted(name)}.", f"Choose from {_names(listed)}."
        )
    return alike[0]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _names(listed: list[_ListedFolder]) -> str:
    return listing(sorted(folder.name for folder in listed), limit=40)
