"""The commands that change or copy the store, from learn and expire to export and import."""

import sys

from tallybayes.cli.commands.mail.arguments import add_json, add_paths, open_filter, sources
from tallybayes.cli.commands.mail.streams import json_line
from tallybayes.cli.messages import print_message
from tallybayes.display import counted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from tallybayes.mail.mail_filter import Learnt


def learn_arguments(parser: "ArgumentParser") -> None:
    add_paths(parser)
    parser.add_argument(
        "--as", dest="label", choices=["spam", "ham"], required=True, help="what they are"
    )
    add_json(parser)


def learn(options: "Namespace") -> str:
    with open_filter(options) as mail:
        learnt = mail.learn(sources(options.paths), options.label)
    if options.json:
        return json_line({**learnt._asdict(), "kept": learnt.kept, "skipped": learnt.skipped})
    other = "ham" if options.label == "spam" else "spam"
    opening = f"Learnt {counted(learnt.new, 'new message')} as {options.label}"
    return _summary(opening, learnt, moved=f"from {other}")


def unlearn_arguments(parser: "ArgumentParser") -> None:
    add_paths(parser)
    add_json(parser)


def unlearn(options: "Namespace") -> str:
    with open_filter(options) as mail:
        count = mail.unlearn(sources(options.paths))
    if options.json:
        return json_line({"unlearnt": count})
    return f"Unlearnt {counted(count, 'message')}.\n"


def expire_arguments(parser: "ArgumentParser") -> None:
    meaning = "forget messages that were learnt more than DAYS ago"
    parser.add_argument("--older-than", type=float, required=True, metavar="DAYS", help=meaning)
    add_json(parser)


def expire(options: "Namespace") -> str:
    with open_filter(options) as mail:
        count = mail.expire(options.older_than)
    if options.json:
        return json_line({"expired": count})
    return f"Expired {counted(count, 'message')}.\n"


def tune(options: "Namespace") -> str:
    import dataclasses

    with open_filter(options) as mail:
        result = mail.tune()
    return json_line(dataclasses.asdict(result)) if options.json else f"{result}\n"


def stats(options: "Namespace") -> str:
    with open_filter(options) as mail:
        return json_line(mail.stats())


def export_arguments(parser: "ArgumentParser") -> None:
    meaning = "the backup (default: standard output)"
    parser.add_argument("file", nargs="?", metavar="FILE", help=meaning)
    parser.add_argument("-o", "--output", metavar="FILE", help="the same as FILE")


def export_backup(options: "Namespace") -> None:
    path = options.output or options.file
    with open_filter(options) as mail:
        if path in (None, "-"):
            with open(sys.stdout.fileno(), "wb", closefd=False) as out:
                count = mail.export_backup(out)
        else:
            count = mail.export_backup(path)
    print_message(f"Exported {counted(count, 'message')}.")


def import_arguments(parser: "ArgumentParser") -> None:
    meaning = "the backup (default: standard input)"
    parser.add_argument("file", nargs="?", metavar="FILE", help=meaning)


def import_backup(options: "Namespace") -> str:
    [backup] = sources([options.file or "-"])
    with open_filter(options) as mail:
        learnt = mail.import_backup(backup)
    opening = f"Imported {counted(learnt.new, 'new message')}"
    return _summary(opening, learnt, moved="to the backup's label")


def _summary(opening: str, learnt: "Learnt", moved: str) -> str:
    parts = [opening]
    if learnt.moved:
        parts.append(f"moved {learnt.moved:,} {moved}")
    if learnt.known:
        parts.append(f"knew {learnt.known:,} already")
    if learnt.kept:
        parts.append(f"left {learnt.kept:,} of those under a later or corrected label")
    if learnt.skipped:
        parts.append(f"skipped {learnt.skipped:,} that only this filter had sorted")
    return "; ".join(parts) + ".\n"
