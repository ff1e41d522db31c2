"""The recorded IMAP account, which is put on a server with the same UIDs every time."""

import os

from tests.mail.servers import HOST

USER = "released"
UIDVALIDITY = 7
MAILDIRS = {"INBOX": "", "Junk": ".Junk"}


def create_account(server, folders):
    """Write Maildirs from {folder: [(uid, text, is_read)]}, and give the account's URL."""
    home = server.root / "mail" / USER
    for folder, messages in folders.items():
        maildir = home / MAILDIRS[folder]
        for part in "cur", "new", "tmp":
            (maildir / part).mkdir(parents=True)
        uids = [uid for uid, _, _ in messages]
        for uid, text, is_read in messages:
            (maildir / "cur" / f"{uid}:2,{'S' if is_read else ''}").write_bytes(text.encode())
        lines = [f"3 V{UIDVALIDITY} N{max(uids) + 1}", *(f"{uid} :{uid}" for uid in uids)]
        (maildir / "dovecot-uidlist").write_text("\n".join(lines) + "\n", "utf-8")
    for path in home, *home.rglob("*"):
        os.chown(path, server.owner.pw_uid, server.owner.pw_gid)
    return f"imap://{USER}@{HOST}:{server.port}"
