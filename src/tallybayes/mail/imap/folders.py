"""An account's folders, and what lying in each says about a message."""

import enum
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tallybayes.display import listing, quoted
from tallybayes.errors import InputError

# For servers without special-use flags, likeliest first.
_JUNK_NAMES = (
    *("junk", "spam", "junk e-mail", "junk email", "junk mail", "junk-e-mail", "bulk mail", "bulk"),
    *("spamverdacht", "courrier indésirable", "indésirables", "pourriel", "correo no deseado"),
    *("posta indesiderata", "lixo eletrônico", "ongewenste e-mail", "skräppost", "спам"),
    *("нежелательная почта", "垃圾邮件", "垃圾郵件", "迷惑メール", "스팸메일함"),
)
_TRASH_SENT_AND_DRAFTS = {
    *("trash", "bin", "deleted", "deleted items", "deleted messages", "papierkorb", "gelöscht"),
    *("gelöschte elemente", "gelöschte objekte", "corbeille", "éléments supprimés", "papelera"),
    *("elementos eliminados", "cestino", "posta eliminata", "lixeira", "itens excluídos", "kosz"),
    *("prullenbak", "verwijderde items", "papperskorg", "корзина", "удаленные", "удалённые"),
    *("已删除", "已删除邮件", "垃圾桶", "ゴミ箱", "ごみ箱", "削除済みアイテム", "휴지통"),
    *("sent", "sent items", "sent mail", "sent-mail", "sent messages", "gesendet", "envoyés"),
    *("gesendete elemente", "gesendete objekte", "éléments envoyés", "messages envoyés"),
    *("enviados", "elementos enviados", "itens enviados", "posta inviata", "inviata", "wysłane"),
    *(
        "verzonden",
        "verzonden items",
        "skickat",
        "отправленные",
        "已发送",
        "已发送邮件",
        "寄件備份",
    ),
    *("送信済み", "送信済みアイテム", "보낸편지함"),
    *("drafts", "draft", "entwürfe", "brouillons", "borradores", "bozze", "rascunhos", "concepten"),
    *("utkast", "черновики", "草稿", "草稿箱", "下書き", "임시보관함"),
}
# Folders of suspect mail, and of things that are not mail received, most of them Exchange's.
_NOT_KEPT_MAIL = {
    *_JUNK_NAMES,
    *("unsure", "quarantine", "virus", "病毒文件夹", "outbox", "templates", "scheduled", "notes"),
    *("calendar", "contacts", "tasks", "journal", "sync issues", "conversation history"),
}
_TRASH_SENT_AND_DRAFTS_FLAGS = {rb"\trash", rb"\sent", rb"\drafts"}
# The last two only show mail that is in other folders.
_NOT_KEPT_MAIL_FLAGS = {rb"\junk", rb"\flagged", rb"\important"}


class Role(enum.Enum):
    INBOX = enum.auto()
    JUNK = enum.auto()
    KEPT = enum.auto()  # One of the user's own. Its read mail is ham.
    HAM = enum.auto()  # Named by the user. All its mail is ham.
    ALL = enum.auto()  # Like KEPT, but it also shows what is in Junk, Trash, Sent and Drafts.
    EXCLUDED = enum.auto()  # One of the last three, read only to leave its mail out of ALL.


@dataclass(frozen=True)
class Folder:
    """`name` is for people and the store. `encoded` is as the server wrote it, right or wrong."""

    name: str
    encoded: str
    role: Role


INBOX = Folder("INBOX", "INBOX", Role.INBOX)


@dataclass(frozen=True)
class Folders:
    """The folders to read besides the inbox, and the names of all that the account has."""

    junk: Folder
    others: list[Folder]
    names: set[str]


@dataclass(frozen=True)
class _ListedFolder:
    name: str
    encoded: str
    flags: frozenset[bytes]
    # The name without the prefix that some servers put before every folder.
    short_name: str
    # The names of the folders that it is in, and its own.
    path: tuple[str, ...]

    def with_role(self, role: Role) -> Folder:
        return Folder(self.name, self.encoded, role)


def find_folders(client: Any, junk_name: str | None, ham_names: Sequence[str]) -> Folders:
    listed = _list_folders(client)
    junk = _usual_junk(listed) if junk_name is None else _named(listed, junk_name)
    named = [_named(listed, name) for name in ham_names]
    if junk.name == INBOX.name or junk in named:
        raise InputError(
            f"{quoted(junk.name)} cannot hold both the spam and the ham.",
            "Name another Junk folder.",
        )
    rest = [folder for folder in listed if folder.name not in (INBOX.name, junk.name)]
    excluded = _with_subfolders(listed, _TRASH_SENT_AND_DRAFTS_FLAGS, _TRASH_SENT_AND_DRAFTS)
    if named:
        kept = [folder for folder in rest if folder in named]
    else:
        not_kept = excluded | _with_subfolders(listed, _NOT_KEPT_MAIL_FLAGS, _NOT_KEPT_MAIL)
        shared = _shared_prefixes(client)
        kept = [f for f in rest if f not in not_kept and not f.encoded.startswith(shared)]
    others = [
        f.with_role(Role.HAM if named else Role.KEPT) for f in kept if rb"\all" not in f.flags
    ]
    if everything := [f.with_role(Role.ALL) for f in kept if rb"\all" in f.flags]:
        others += everything
        others += [f.with_role(Role.EXCLUDED) for f in rest if f in excluded and f not in kept]
    names = {INBOX.name, *(folder.name for folder in listed)}
    return Folders(junk.with_role(Role.JUNK), others, names)


def _list_folders(client: Any) -> list[_ListedFolder]:
    listed = []
    for flags, delimiter, raw in client.list_folders():
        lowered = frozenset(flag.lower() for flag in flags)
        if lowered & {rb"\noselect", rb"\nonexistent"}:
            continue
        name, encoded = _decoded(raw if isinstance(raw, bytes) else raw.encode())
        name = INBOX.name if name.upper() == INBOX.name else name
        separator = delimiter.decode() if delimiter else "\0"
        short_name = name.removeprefix(INBOX.name + separator)
        listed.append(_ListedFolder(name, encoded, lowered, short_name, (*name.split(separator),)))
    return listed


def _decoded(raw: bytes) -> tuple[str, str]:
    """Give a folder's name, and what to call it in commands. Servers list some unencoded.

    >>> _decoded(b"Caf&AOk-"), _decoded(b"R&D")
    (('Café', 'Caf&AOk-'), ('R&D', 'R&D'))
    """
    from imapclient import imap_utf7

    text = raw.decode(errors="replace")
    if not raw.isascii():
        return text, imap_utf7.encode(text).decode()
    try:
        return imap_utf7.decode(raw), text
    except UnicodeError:
        return text, text


def _shared_prefixes(client: Any) -> tuple[str, ...]:
    """Give how the names of other users' folders and of public folders begin."""
    if not client.has_capability("NAMESPACE"):
        return ()
    _, other_users, public = client.namespace()
    prefixes = [prefix for prefix, _ in (*(other_users or ()), *(public or ())) if prefix]
    return tuple(p.decode(errors="replace") if isinstance(p, bytes) else p for p in prefixes)


def _with_subfolders(
    listed: list[_ListedFolder], flags: set[bytes], names: set[str]
) -> set[_ListedFolder]:
    """Pick out the folders with one of these flags or names, and those inside them."""
    flagged = [folder.path for folder in listed if folder.flags & flags]
    return {
        folder
        for folder in listed
        if any(folder.path[: len(path)] == path for path in flagged)
        or any(_folded(part) in names for part in folder.path)
    }


def _usual_junk(listed: list[_ListedFolder]) -> _ListedFolder:
    by_name = {_folded(folder.short_name): folder for folder in listed}
    flagged = [folder for folder in listed if rb"\junk" in folder.flags]
    if found := flagged or [by_name[name] for name in _JUNK_NAMES if name in by_name]:
        return found[0]
    raise InputError(
        f"Found no Junk folder among {_names(listed)}.",
        "Create one, or name it with junk=.",
        "Create one, or name it with --junk.",
    )


def _named(listed: list[_ListedFolder], name: str) -> _ListedFolder:
    """Find a folder by its exact name, or else as a mail client would show it."""
    alike = [folder for folder in listed if folder.name == name] or [
        f for f in listed if _folded(name) in (_folded(f.name), _folded(f.short_name))
    ]
    if len(alike) != 1:
        raise InputError(
            f"The account has no folder called {quoted(name)}.", f"Choose from {_names(listed)}."
        )
    return alike[0]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _names(listed: list[_ListedFolder]) -> str:
    return listing(sorted(folder.name for folder in listed), limit=40)
