"""`tallybayes-bogofilter`: bogofilter's flags, exit statuses and output, over our own filter."""

import io
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator

from tallybayes import __version__
from tallybayes.cli.bogofilter_options import HEADER, USAGE, BogofilterOptions
from tallybayes.cli.commands.mail.streams import pass_through, write
from tallybayes.cli.messages import UsageError, print_error, print_message, print_note
from tallybayes.display import counted
from tallybayes.errors import InputError
from tallybayes.notes import Notes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tallybayes.mail import MailFilter
    from tallybayes.mail.mailboxes import Found

STATUS = {"spam": 0, "ham": 1, "unsure": 2}
ERROR = 3

_IMITATED = "1.2.5"
_NO_OPINION = 0.52  # What bogofilter scores where we score one half.


def main() -> int:
    """Run the command. Every failure gives 3, since Python's own 1 and 2 would be verdicts."""
    args = sys.argv[1:]
    try:
        options = BogofilterOptions(args)
    except UsageError as error:
        print_error(error)
        if any(map(_asks_for_passthrough, args)):
            pass_through(None)
        return ERROR
    try:
        return _run(options)
    except BaseException as error:
        print_error(error)
        return ERROR


def _asks_for_passthrough(word: str) -> bool:
    return word == "--passthrough" or (word[:1] == "-" and word[1:].isalpha() and "p" in word)


def _run(options: BogofilterOptions) -> int:
    if options.has("hV"):
        version = f"bogofilter version {_IMITATED}\n    Imitated by tallybayes {__version__}.\n"
        write(USAGE if options.has("h") else version)
        return 0
    output: list[bytes] = []
    if options.has("bB"):
        emit = output.append if options.writes_to_file() else write
        status = _train_or_classify(options, _bulk_groups(options), emit)
        _deliver(options, b"".join(output))
        return status
    # Reading comes before anything that may fail: Evolution reports a pipe that closes early.
    message = _read(options.values.get("I"))
    try:
        status = _train_or_classify(options, [_messages_in(options, message)], output.append)
    except BaseException:
        if options.has("p"):
            _deliver(options, message)
        raise
    _deliver(options, b"".join(output))
    return status


def _read(path: str | None) -> bytes:
    if path is None:
        return sys.stdin.buffer.read()
    with open(path, "rb") as file:
        return file.read()


def _deliver(options: BogofilterOptions, output: bytes) -> None:
    if options.writes_to_file():
        from tallybayes.atomic import replacing

        with replacing(options.values["O"]) as file:
            file.write(output)
    else:
        write(output)


def _messages_in(options: BogofilterOptions, data: bytes) -> "Iterator[Found]":
    from tallybayes.mail.mailboxes import find_messages

    source = io.BytesIO(data) if options.splits_mbox() else data
    yield from find_messages(source, Notes(print_note), options.skips_deleted())


def _bulk_groups(options: BogofilterOptions) -> "Iterator[Iterator[Found]]":
    """Give the messages in groups, each of which is answered before the next is asked for."""
    from tallybayes.mail.mailboxes import in_path

    notes = Notes(print_note)
    mbox, skip_deleted = options.splits_mbox(), options.skips_deleted()
    groups = [options.paths] if options.has("B") else _waiting_lines()
    for paths in groups:
        # Messages before a missing path get their answers before it stops the run.
        for _, run in itertools.groupby(paths, os.path.exists):
            yield (found for path in run for found in in_path(path, notes, mbox, skip_deleted))


def _waiting_lines() -> Iterator[list[str]]:
    """Give the lines that have arrived. Claws sends no second path until it has an answer."""
    unfinished = b""
    while data := os.read(sys.stdin.fileno(), 1 << 20):
        *lines, unfinished = (unfinished + data).split(b"\n")
        yield [os.fsdecode(line.rstrip(b"\r")) for line in lines if line.strip()]
    if unfinished.strip():
        yield [os.fsdecode(unfinished)]


def _train_or_classify(
    options: BogofilterOptions, groups: "Iterable[Iterator[Found]]", emit: Callable[[bytes], None]
) -> int:
    from tallybayes.mail import MailFilter
    from tallybayes.mail.mailboxes import in_batches

    options.check()
    with MailFilter(options.db()) as mail:
        mail.show_note = print_note
        _set_cutoffs(options, mail)
        if options.is_training():
            _train(options, mail, itertools.chain.from_iterable(groups), emit)
            return 0
        if not os.path.exists(mail.db):
            if not options.has("u"):
                raise InputError(f"There is no store at {mail.db}.", "Learn with -s and -n first.")
            mail.learn([], "ham")  # This creates the store.
        status = 0
        for group in groups:
            for batch in in_batches(group):
                status = STATUS[_classify(options, mail, batch, emit)]
    return 0 if options.has("e") else status


def _set_cutoffs(options: BogofilterOptions, mail: "MailFilter") -> None:
    from tallybayes.mail.cutoffs import HAM_CUTOFF, check_cutoffs

    # Until tuning has had enough mail to move our default, bogofilter's own applies.
    tuned = None if mail.ham_cutoff == HAM_CUTOFF else mail.ham_cutoff
    if (spam_cutoff := options.spam_cutoff()) is not None:
        mail.spam_cutoff = spam_cutoff
    mail.ham_cutoff = options.ham_cutoff(mail.spam_cutoff, tuned)
    check_cutoffs((mail.spam_cutoff, mail.ham_cutoff))


def _train(
    options: BogofilterOptions,
    mail: "MailFilter",
    group: "Iterator[Found]",
    emit: Callable[[bytes], None],
) -> None:
    def messages() -> "Iterator[Found | bytes]":
        for found in group:
            if options.has("p"):
                _classify(options, mail, [found], emit)
            data = _untagged(options, found.data)
            # -Sn and -Ns correct each message, wherever it lies.
            yield data if options.has("sn") and options.has("SN") else found._replace(data=data)

    if options.has("sn"):
        count = sum(mail.learn(messages(), "spam" if options.has("s") else "ham"))
    else:
        count = mail.unlearn(messages(), "spam" if options.has("S") else "ham")
    if options.has("v"):
        print_message(f"# {counted(count, 'message')}")


def _untagged(options: BogofilterOptions, message: bytes) -> bytes:
    """Remove a verdict that has a name of the user's own, which the filter would take for text."""
    from tallybayes.mail.headers import split_without

    if options.header == HEADER:
        return message
    return b"".join(split_without(message, options.header))


def _classify(
    options: BogofilterOptions,
    mail: "MailFilter",
    batch: "list[Found]",
    emit: Callable[[bytes], None],
) -> str:
    """Answer for some messages, and give the last verdict."""
    from tallybayes.mail.headers import with_field

    messages = [_untagged(options, found.data) for found in batch]
    is_delivery = options.has("p") and not options.is_training()
    verdicts = list(map(mail.judge, messages) if is_delivery else mail.classify(messages))
    learns_verdicts = options.has("u") and mail.has_enough_ham
    threshold = options.update_threshold()
    # Bogofilter names each file too, unless -t is all that asks for output.
    named = options.has("bB") and options.has("vT")
    for (source, message, _), (_, verdict, probability) in zip(batch, verdicts, strict=True):
        score = _NO_OPINION if probability == 0.5 else probability
        if learns_verdicts and verdict != "unsure" and min(score, 1 - score) >= threshold:
            # The user's own label stands.
            mail.learn(_untagged(options, message), verdict, move=False)
        if options.has("p"):
            emit(with_field(message, options.header, _bogosity(verdict, score)))
        elif options.has("vtT"):
            line = _verdict_line(options, verdict, score)
            emit(os.fsencode(f"{_path(source)} {line}\n" if named else f"{line}\n"))
    return str(verdicts[-1].verdict)


def _path(source: str) -> str:
    """Name the file, without a message's number in it."""
    if ":" not in source or os.path.exists(source):
        return source
    return source.rpartition(":")[0]


def _bogosity(verdict: str, score: float) -> str:
    return f"{verdict.title()}, tests=bogofilter, spamicity={score:.6f}, version={_IMITATED}"


def _verdict_line(options: BogofilterOptions, verdict: str, score: float) -> str:
    if options.flags.count("T") > 1:
        return f"{score:.16f}"
    if options.has("T"):
        return f"{verdict[0].upper()} {score:g}"
    if options.has("t"):
        return f"{verdict[0].upper()} {score:.6f}"
    return f"{options.header}: {_bogosity(verdict, score)}"


if __name__ == "__main__":
    sys.exit(main())
