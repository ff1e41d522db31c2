"""The mail filter beside bogofilter, on the SpamAssassin public corpus and on Enron-Spam.

Run `python -m benchmarks.mail`, or name some of: accuracy, tuned, order, speed, imap, little. The
last, on small and imbalanced training sets, runs only when named. `imap` needs Dovecot.
"""

import contextlib
import email.utils
import functools
import hashlib
import itertools
import os
import random
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.data import locate_all
from benchmarks.timing import TALLYBAYES, best_times, chosen, duration, process_usage, report
from tallybayes.mail import MailFilter
from tallybayes.mail.changes import changing
from tallybayes.mail.cutoffs import HAM_CUTOFF, SPAM_CUTOFF, verdict
from tallybayes.mail.headers import normalised
from tallybayes.mail.held_out_scores import HeldOutScores
from tallybayes.mail.message_tokens import ID_SIZE
from tallybayes.mail.store import LABELS, Store

Judgement = tuple[str, float]


@dataclass(frozen=True)
class Message:
    path: Path
    label: str
    fold: int


class Ours:
    def __init__(self, folder: str) -> None:
        self.filter = MailFilter(Path(folder, "mail.db"))
        self.filter.show_note = lambda note: None  # Some stores are small on purpose.

    def learn(self, paths: list[Path], label: str) -> None:
        self.filter.learn(paths, label)

    def classify(self, paths: list[Path]) -> list[Judgement]:
        return [(found.verdict, found.probability) for found in self.filter.classify(paths)]


class Tuned(Ours):
    def classify(self, paths: list[Path]) -> list[Judgement]:
        self.filter.tune()
        return super().classify(paths)


class Bogofilter:
    """The real program with its own defaults, whatever this machine's configuration says."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def learn(self, paths: list[Path], label: str) -> None:
        self._run("-s" if label == "spam" else "-n", paths).check_returncode()

    def classify(self, paths: list[Path]) -> list[Judgement]:
        if not Path(self.folder, "wordlist.db").exists():
            return [("unsure", 0.52)] * len(paths)
        # Its other formats round the score sooner, and the ties would cost it AUC.
        scores = [float(line.split()[-1]) for line in self._run("-TT", paths).stdout.splitlines()]
        assert len(scores) == len(paths)
        return [(verdict(score, 0.99, 0.45), score) for score in scores]

    def _run(self, flag: str, paths: list[Path]) -> subprocess.CompletedProcess[str]:
        command = ["bogofilter", "-C", "-d", self.folder, flag, "-b"]
        listed = "".join(f"{path}\n" for path in paths)
        return subprocess.run(command, input=listed, capture_output=True, text=True)


@contextlib.contextmanager
def trained(kind: type, messages: Sequence[Message]) -> Iterator[Ours | Bogofilter]:
    # These stores are not timed, and saving 6,000 times to a real disk would take minutes.
    with tempfile.TemporaryDirectory(dir=_in_memory()) as folder:
        program = kind(folder)
        for label in {message.label for message in messages}:
            program.learn([m.path for m in messages if m.label == label], label)
        yield program


def _in_memory() -> str | None:
    with contextlib.suppress(OSError):
        if shutil.disk_usage("/dev/shm").free > 2**30:
            return "/dev/shm"
    return None


def unpack(folder: Path, corpus: str = "mail") -> list[Message]:
    messages = []
    for archive in locate_all(corpus):
        with tarfile.open(archive) as tar:
            for member in filter(tarfile.TarInfo.isfile, tar):
                data, path = tar.extractfile(member).read(), folder / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
                label = "spam" if archive.name.startswith("spam") else "ham"
                messages.append(Message(path, label, hashlib.sha256(data).digest()[0] % 3))
    return sorted(messages, key=lambda message: message.path)


def stripped(message: Message, folder: Path) -> Message:
    """Keep From, Subject, the MIME fields and the body: the rest shows how mail was collected."""
    header, _, body = message.path.read_bytes().partition(b"\n\n")
    kept = re.findall(
        rb"(?im)^(?:from|subject|mime-version|content-[\w-]+):.*(?:\n[ \t].*)*", header
    )
    path = folder / f"{message.path.parent.name}-{message.path.name}"
    path.write_bytes(b"\n".join(kept) + b"\n\n" + body)
    return Message(path, message.label, message.fold)


def arrival(message: Message) -> float:
    """Give the time of the newest Received field, or failing that of Date."""
    header = email.message_from_bytes(message.path.read_bytes().partition(b"\n\n")[0])
    for value in [*header.get_all("Received", []), header.get("Date", "")]:
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return email.utils.mktime_tz(email.utils.parsedate_tz(str(value).rpartition(";")[2]))
    return 0


def errors(messages: Sequence[Message], judged: Sequence[Judgement]) -> tuple[int, int, int]:
    """Count ham called spam, spam called ham, and unsure."""
    pairs = [(m.label, given) for m, (given, _) in zip(messages, judged, strict=True)]
    unsure = sum(given == "unsure" for _, given in pairs)
    return pairs.count(("ham", "spam")), pairs.count(("spam", "ham")), unsure


def misranked(messages: Sequence[Message], judged: Sequence[Judgement]) -> float:
    scores: dict[str, list[float]] = {"spam": [], "ham": []}
    for message, (_, score) in zip(messages, judged, strict=True):
        scores[message.label].append(score)
    return 100 * (1 - HeldOutScores(**scores).auc())


def report_errors(work: str, ours: Sequence[int], peer: Sequence[int]) -> None:
    for i, name in enumerate(["ham called spam", "spam called ham", "unsure"]):
        report(f"{work}: {name}", ours[i], f"bogofilter {peer[i]}", unit="")


def cross_validate(kind: type, messages: list[Message]) -> list[Judgement]:
    """Judge messages that are in order of fold, each fold by a filter that learnt the others."""
    judged = []
    for fold in range(3):
        with trained(kind, [m for m in messages if m.fold != fold]) as program:
            judged += program.classify([m.path for m in messages if m.fold == fold])
    return judged


def accuracy(messages: list[Message], folder: Path) -> None:
    messages = sorted(messages, key=lambda message: message.fold)
    bare = [stripped(message, folder) for message in messages]
    for work, some in ("few headers", bare), ("whole messages", messages):
        ours, peer = cross_validate(Ours, some), cross_validate(Bogofilter, some)
        detail = f"bogofilter {misranked(some, peer):.3g}%"
        report(f"1 − AUC, {work}", misranked(some, ours), detail, unit="%")
    first = [message for message in messages if message.fold == 0]
    counts = [errors(first, judged[: len(first)]) for judged in (ours, peer)]
    report_errors("Fold 0", *counts)


def tuned(messages: list[Message], folder: Path) -> None:
    """Judge each fold at the cut-offs that `tune` fits to the other two."""
    for name, corpus in ("SpamAssassin", messages), ("Enron", unpack(folder / "enron", "enron")):
        corpus = sorted(corpus, key=lambda message: message.fold)
        ours, peer = cross_validate(Tuned, corpus), cross_validate(Bogofilter, corpus)
        detail = f"bogofilter {misranked(corpus, peer):.3g}%"
        report(f"{name}: 1 − AUC", misranked(corpus, ours), detail, unit="%")
        theirs = errors(corpus, peer)
        untuned = [(verdict(score, SPAM_CUTOFF, HAM_CUTOFF), score) for _, score in ours]
        report_errors(f"{name}, default cut-offs", errors(corpus, untuned), theirs)
        report_errors(f"{name}, tuned", errors(corpus, ours), theirs)


def imap(messages: list[Message], folder: Path) -> None:
    """Run on a private Dovecot, with the corpus repeated under new Message-IDs."""
    from tests.mail import servers

    os.environ["TALLYBAYES_IMAP_PASSWORD"] = servers.PASSWORD
    with contextlib.closing(servers.Dovecot()) as server:
        peaks = []
        for size in 5_000, 20_000:
            user = f"user{size}"
            fill_maildir(server.root / "mail" / user, messages, size, server.owner.pw_uid)
            url = f"imap://{user}@{servers.HOST}:{server.port}"
            command = [TALLYBAYES, "mail", "imap", url, "--db", folder / f"{user}.db"]
            first = process_usage(command, repeat=1)
            peaks.append(first.mebibytes)
            detail = f"{first.mebibytes:.0f} MiB"
            report(f"IMAP, first run on {size:,} messages", first.seconds, detail, unit=" s")
        report("Its memory, for four times the messages", peaks[1] / peaks[0])
        again = process_usage(command)
        detail = f"{again.mebibytes:.0f} MiB"
        report("IMAP, nothing new among 20,000", again.seconds, detail, unit=" s")
        [waited] = best_times(lambda: process_usage(command, 1), repeat=3, clock=time.perf_counter)
        report("The same by the clock, with the server's part", waited, unit=" s")


def fill_maildir(home: Path, messages: list[Message], size: int, owner: int) -> None:
    """File the spam in Junk and the ham in the inbox, leaving one message in twenty unread."""
    for part in "cur", "new", "tmp", ".Junk/cur", ".Junk/new", ".Junk/tmp":
        (home / part).mkdir(parents=True)
    shuffled = random.Random(0).sample(messages, len(messages))
    for number, message in zip(range(size), itertools.cycle(shuffled)):
        if number % 20 == 0:
            path = home / "new" / f"{number}"
        else:
            path = home / (".Junk" if message.label == "spam" else "") / "cur" / f"{number}:2,S"
        path.write_bytes(
            b"Message-ID: <%d@example>\n" % number + normalised(message.path.read_bytes())
        )
    for path in home, *home.rglob("*"):
        os.chown(path, owner, -1)


def little(messages: list[Message], folder: Path) -> None:
    """Learn a few messages of folds 1 and 2, drawn five times, and judge fold 0."""
    test = [message for message in messages if message.fold == 0]
    pools = [[m for m in messages if m.fold and m.label == label] for label in ("spam", "ham")]
    for sizes in (10, 10), (30, 30), (100, 100), (20, 500), (500, 20), (300, 5):
        judged: dict[type, list[Judgement]] = {Ours: [], Bogofilter: []}
        for draw in map(random.Random, range(5)):
            few = [m for pool, n in zip(pools, sizes, strict=True) for m in draw.sample(pool, n)]
            for kind, results in judged.items():
                with trained(kind, few) as program:
                    results += program.classify([message.path for message in test])
        work = f"{sizes[0]} spam and {sizes[1]} ham, of {5 * len(test):,}"
        report_errors(work, *(errors(test * 5, results) for results in judged.values()))


def order(messages: list[Message], folder: Path) -> None:
    """Start with nothing, and judge each message before learning it."""
    messages, counts = sorted(messages, key=arrival), []
    for kind in Ours, Bogofilter:
        judged = []
        with trained(kind, []) as program:
            for message in messages:
                judged += program.classify([message.path])
                program.learn([message.path], message.label)
        counts.append(errors(messages, judged))
    report_errors("Date order", *counts)


def speed(messages: list[Message], folder: Path) -> None:
    """Time whole processes, with Python's bytecode cached as it is after installing."""
    environment = {**os.environ, "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    spam, ham = ({m.path.parent for m in messages if m.label == x} for x in ("spam", "ham"))
    ours, peer = (
        [TALLYBAYES, "mail", "--db", folder / "ours/mail.db"],
        ["bogofilter", "-C", "-d", folder / "peer"],
    )
    typical = sorted(messages, key=lambda m: m.path.stat().st_size)[len(messages) // 2].path

    def run(*command: object, message: Path = typical) -> None:
        with message.open("rb") as file:
            options = {"stdin": file, "stdout": subprocess.DEVNULL, "env": environment}
            subprocess.run(list(map(str, command)), check=True, **options)

    def learn(name: str, *commands: list[object]) -> None:
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir()
        for command in commands:
            run(*command)

    def compare(work: str, repeat: int, *works: object) -> None:
        mine, theirs = best_times(*works, repeat=repeat, clock=_children_time)
        report(work, mine / theirs, f"{duration(mine)} against {duration(theirs)}")

    compare(
        "Bulk learn, time over bogofilter's",
        7,
        lambda: learn(
            "ours", [*ours, "learn", "--as", "spam", *spam], [*ours, "learn", "--as", "ham", *ham]
        ),
        lambda: learn("peer", [*peer, "-s", "-B", *spam], [*peer, "-n", "-B", *ham]),
    )
    compare(
        "Bulk classify, time over bogofilter's",
        5,
        lambda: run(*ours, "classify", *spam, *ham),
        lambda: run(*peer, "-e", "-T", "-B", *spam, *ham),
    )
    sizes = [(folder / name).stat().st_size / 1e6 for name in ("ours/mail.db", "peer/wordlist.db")]
    report("Size of the store", sizes[0], f"bogofilter {sizes[1]:.3g} MB", unit=" MB")

    def filter_one() -> None:
        run(*ours, "filter")

    def import_only() -> None:
        run(sys.executable, "-c", "import email.parser, sqlite3")

    compare("One message, time over bogofilter's", 20, filter_one, lambda: run(*peer, "-ep"))
    compare("One message, time over importing email and sqlite3", 20, filter_one, import_only)
    for name, message in hostile():
        (folder / "hostile").write_bytes(message)
        work = functools.partial(run, *ours, "filter", message=folder / "hostile")
        [seconds] = best_times(work, repeat=3, clock=_children_time)
        report(f"Filtering {name}", seconds, unit=" s")
    n_tokens = inflate(folder / "ours/mail.db")
    compare(f"One message, the same with {n_tokens:,} tokens", 20, filter_one, import_only)


def hostile() -> Iterator[tuple[str, bytes]]:
    multipart = b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n"
    yield "1,200 nested multiparts", b"".join(multipart % (i, i) for i in range(1200))
    yield "a megabyte of <", b"Content-Type: text/html\n\n" + b"<" * 10**6
    attachment = b"Content-Type: image/png\nContent-Transfer-Encoding: base64\n\n"
    yield "a 100 MB attachment", multipart % (0, 0) + attachment + (b"A" * 79 + b"\n") * 1_250_000


def inflate(path: Path) -> int:
    """Add ten million random tokens to a store, and count all that it then holds."""
    draw = random.Random(0)
    with contextlib.closing(Store(str(path))) as store:
        with changing(store) as changes:
            for label in LABELS * 10_000:
                changes.replace([], (draw.randbytes(16), label, draw.randbytes(500 * ID_SIZE)))
        return store.count_tokens()


def _children_time() -> float:
    import resource

    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parts = chosen(accuracy, tuned, order, speed, imap, only_if_named=[little])
    with tempfile.TemporaryDirectory() as folder:
        messages = unpack(Path(folder, "corpus"))
        for part in parts:
            part(messages, Path(folder))


if __name__ == "__main__":
    main()
