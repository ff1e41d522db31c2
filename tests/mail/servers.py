"""A private Dovecot on loopback, its accounts, and a proxy that cuts or edits the conversation."""

import contextlib
import grp
import os
import pwd
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import trustme
from imapclient import IMAPClient

HOST = "127.0.0.1"
PASSWORD = "open-sesame"
UNICODE_USER, UNICODE_PASSWORD = "olga@example.org", "пароль"
SEEN, DELETED = rb"\Seen", rb"\Deleted"
NOT_THE_USER_S = {rb"\Recent", b"$TallybayesMoved", b"$TallybayesKeep"}

CONFIGURATION = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
protocols = imap
listen = {host}
default_login_user = {login_user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
auth_mechanisms = plain xoauth2 oauthbearer
auth_failure_delay = 0
ssl_cert = <{root}/server.pem
ssl_key = <{root}/server.pem
mail_location = {storage}:{root}/mail/%u
mail_fsync = never
mail_max_userip_connections = 100
mailbox_idle_check_interval = 1 secs
passdb {{
  driver = passwd-file
  args = {root}/passwords
}}
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={root}/mail/%u
}}
namespace inbox {{
  inbox = yes
  separator = /
  mailbox Ungewollt {{
    special_use = \\Junk
  }}
  mailbox Everything {{
    special_use = \\All
  }}
  mailbox Weg {{
    special_use = \\Trash
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


def find_dovecot():
    return shutil.which("dovecot", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


class Dovecot:
    """Any user name has an account. Nothing of the system's configuration or mail is used."""

    def __init__(self, storage="maildir", settings=""):
        self._settings = settings
        # Dovecot drops root's rights, and could then not enter pytest's own folder.
        self.root = Path(tempfile.mkdtemp(prefix="dovecot"))
        self.root.chmod(0o755)
        self.authority = self.root / "authority.pem"
        # Another process may take a free port before Dovecot does.
        assert any(self._start(storage) for _ in range(3)), "Dovecot did not start"

    def _start(self, storage):
        self.port, self.tls_port = free_ports(2)
        self._write_configuration(storage)
        self._process = subprocess.Popen([find_dovecot(), "-F", "-c", self.root / "dovecot.conf"])
        # It writes this file once it has its ports.
        while not (self.root / "run" / "master.pid").exists() and self._process.poll() is None:
            time.sleep(0.05)
        return self._process.poll() is None

    def _write_configuration(self, storage):
        is_root = os.geteuid() == 0
        self.owner = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.geteuid())
        (self.root / "mail").mkdir(exist_ok=True)
        os.chown(self.root / "mail", self.owner.pw_uid, self.owner.pw_gid)
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        certificate = authority.issue_cert(HOST)
        certificate.private_key_and_cert_chain_pem.write_to_path(self.root / "server.pem")
        (self.root / "passwords").write_text(
            f"{UNICODE_USER}:{{PLAIN}}{UNICODE_PASSWORD}\n", "utf-8"
        )
        text = CONFIGURATION.format(
            root=self.root,
            host=HOST,
            port=self.port,
            tls_port=self.tls_port,
            storage=storage,
            password=PASSWORD,
            user=self.owner.pw_name,
            login_user="dovenull" if is_root else self.owner.pw_name,
            group=grp.getgrgid(self.owner.pw_gid).gr_name,
        )
        (self.root / "dovecot.conf").write_text(text + self._settings, "utf-8")

    def close(self):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self.root, ignore_errors=True)


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


class Account:
    """An account as its user's mail client sees it."""

    def __init__(self, server, user):
        self.server, self.user = server, user
        self.url = f"imap://{user}@{HOST}:{server.port}"
        self.client = IMAPClient(HOST, server.port, ssl=False)
        self.client.login(user, PASSWORD)

    def close(self):
        self.client.logout()

    def add(self, folder, messages, *flags):
        if not self.client.folder_exists(folder):
            self.client.create_folder(folder)
        if messages:
            appended = [{"msg": m.replace(b"\n", b"\r\n"), "flags": flags} for m in messages]
            self.client.multiappend(folder, appended)

    def contents(self, folder):
        """Give each message's UID, bytes and flags."""
        self.client.select_folder(folder, readonly=True)
        replies = self.client.fetch(self.client.search(), ["BODY.PEEK[]", "FLAGS"])
        return [
            (uid, reply[b"BODY[]"].replace(b"\r\n", b"\n"), set(reply[b"FLAGS"]) - NOT_THE_USER_S)
            for uid, reply in replies.items()
        ]

    def messages(self, folder):
        return [message for _, message, _ in self.contents(folder)]

    def everything(self):
        """Give all folders' messages with their flags, in an order that moves do not change."""
        folders = [name for _, _, name in self.client.list_folders()]
        found = [item for folder in folders for item in self.contents(folder)]
        return sorted((message, sorted(flags)) for _, message, flags in found)

    def delete(self, folder, message):
        uids = self.select(folder, message)
        self.client.delete_messages(uids)
        self.client.uid_expunge(uids)

    def select(self, folder, message):
        """Open a folder for changes, and give a message's UIDs in it."""
        uids = [uid for uid, held, _ in self.contents(folder) if held == message]
        assert uids
        self.client.select_folder(folder)
        return uids

    def move(self, message, source, destination):
        self.client.move(self.select(source, message), destination)

    def flag(self, folder, message, flag):
        self.client.add_flags(self.select(folder, message), [flag])

    def renumber(self, folder):
        """Lose a folder's index, as in a restore, so that it gets new UIDs and UIDVALIDITY."""
        before = self.client.select_folder(folder, readonly=True)[b"UIDVALIDITY"]
        self.client.logout()
        path = self.server.root / "mail" / self.user / ("" if folder == "INBOX" else f".{folder}")
        for index in path.glob("dovecot.index*"):
            index.unlink()
        for index in (self.server.root / "mail" / self.user).glob("dovecot.list.index*"):
            index.unlink()
        # Old UIDs must now name other messages, so number the files backwards.
        files = sorted([*path.glob("cur/*"), *path.glob("new/*")], key=lambda file: file.name)
        names = [file.name.partition(":")[0] for file in reversed(files)]
        lines = [f"{uid} :{name}\n" for uid, name in enumerate(names, 1)]
        (path / "dovecot-uidlist").write_text(
            f"3 V{before + 1000} N{len(names) + 1}\n" + "".join(lines), "utf-8"
        )
        self.__init__(self.server, self.user)
        assert self.client.select_folder(folder, readonly=True)[b"UIDVALIDITY"] != before


class Proxy(socketserver.ThreadingTCPServer):
    """Passes a conversation on, a line at a time.

    Attributes
    ----------
    commands : list of bytes
        Each line that the client sent, without its tag.
    n_bytes : int
        How much the server sent.
    cut_at : (int, str) or None
        The number of a command, and whether to cut "before" the server gets it, "during" its
        reply, or "after" the server has done it but before it says so.
    hidden : list of bytes
        Capabilities to leave out.
    before_command : callable
        Is called with each command before the server gets it.
    answer : callable
        Is given each command, and may give a reply such as b"NO Busy" in the server's place.
    edit_reply : callable
        Is given each line of the server's, and gives the line to pass on.
    """

    daemon_threads = True

    def __init__(self, account, hidden=()):
        super().__init__((HOST, 0), _Conversation)
        self.upstream = HOST, account.server.port
        self.url = f"imap://{account.user}@{HOST}:{self.server_address[1]}"
        self.hidden = hidden
        self.commands, self.n_bytes, self.cut_at = [], 0, None
        self.before_command = lambda command: None
        self.answer = lambda command: None
        self.edit_reply = lambda line: line
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Conversation(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.cut = None
        with socket.create_connection(self.server.upstream) as upstream:
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            replies = threading.Thread(target=self.pass_replies, args=(upstream,))
            replies.start()
            with contextlib.suppress(OSError):
                self.pass_commands(upstream)
            with contextlib.suppress(OSError):
                upstream.shutdown(socket.SHUT_RDWR)
            replies.join()

    def pass_commands(self, upstream):
        for line in self.rfile:
            command = line.split(b" ", 1)[-1].rstrip()
            if self.server.cut_at and self.server.cut_at[0] == len(self.server.commands):
                self.cut = self.server.cut_at[1]
            self.server.commands.append(command)
            if self.cut == "before":
                return
            self.server.before_command(command)
            self.tag = line.split(b" ")[0] + b" "
            if reply := self.server.answer(command):
                self.wfile.write(self.tag + reply + b"\r\n")
            else:
                upstream.sendall(line)

    def pass_replies(self, upstream):
        with contextlib.suppress(OSError), upstream.makefile("rb") as replies:
            for line in replies:
                if self.cut == "during":
                    self.wfile.write(line[: len(line) // 2])
                if self.cut:
                    # Let the server finish, so that the test finds the account at rest.
                    while line and not line.startswith(self.tag):
                        line = replies.readline()
                    break
                if b"CAPABILITY" in line:
                    for name in self.server.hidden:
                        line = line.replace(b" " + name, b"")
                self.server.n_bytes += len(line)
                self.wfile.write(self.server.edit_reply(line))
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)
