"""The commands that change nothing: filter, classify, explain, tokens and evaluate."""

from tallybayes.cli.commands.mail.arguments import (
    add_cutoffs,
    add_json,
    add_path,
    add_paths,
    open_filter,
    read_one_message,
    sources,
)
from tallybayes.cli.commands.mail.streams import json_line, write
from tallybayes.cli.messages import print_note
from tallybayes.display import grid, printable
from tallybayes.notes import Notes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from tallybayes.mail.mail_filter import TokenReason


def filter_message(options: "Namespace") -> bytes:
    with open_filter(options) as mail:
        return mail.filter(options.message)


def classify_arguments(parser: "ArgumentParser") -> None:
    add_paths(parser)
    add_cutoffs(parser)
    add_json(parser)


def classify(options: "Namespace") -> None:
    with open_filter(options) as mail:
        for found in mail.classify(sources(options.paths)):
            if options.json:
                write(json_line(found._asdict()))
            else:
                write(f"{printable(found.source)}\t{found.verdict}\t{found.probability!r}\n")


def explain_arguments(parser: "ArgumentParser") -> None:
    add_path(parser)
    meaning = "tokens to show; 0 for all (default: 15)"
    parser.add_argument("--top", type=int, default=15, metavar="N", help=meaning)
    add_cutoffs(parser)
    add_json(parser)


def explain(options: "Namespace") -> str:
    with open_filter(options) as mail:
        explanation = mail.explain(read_one_message(options.path))
    if options.json:
        reasons = [reason._asdict() for reason in explanation.reasons]
        return json_line(
            {**explanation._asdict(), "reasons": reasons, "learnt": explanation.learnt}
        )
    text = f"{explanation.verdict}; probability={explanation.probability:.6f}\n"
    if explanation.reasons:
        text += f"\n{_reasons_table(explanation.reasons, options.top)}\n"
    if explanation.learnt:
        return (
            f"{text}\nThis message was learnt as {explanation.learnt}, and the counts include it.\n"
        )
    return f"{text}\nThis message has not been learnt.\n"


def _reasons_table(reasons: "list[TokenReason]", top: int) -> str:
    if top <= 0:
        top = len(reasons)
    rows = [("token", "in spam", "in ham", "log-odds")]
    for token, spam, ham, log_odds in reasons[:top]:
        rows.append((printable(token, 50), f"{spam:,}", f"{ham:,}", f"{log_odds:+.3f}"))
    if rest := reasons[top:]:
        total = sum(reason.log_odds for reason in rest)
        rows.append((f"({len(rest):,} more)", "", "", f"{total:+.3f}"))
    return grid(rows)


def list_tokens(options: "Namespace") -> str:
    from tallybayes.mail import tokens

    return "".join(f"{printable(token)}\n" for token in tokens(read_one_message(options.path)))


def evaluate_arguments(parser: "ArgumentParser") -> None:
    for label in ("spam", "ham"):
        parser.add_argument(
            f"--{label}",
            required=True,
            nargs="+",
            action="extend",
            metavar="PATH",
            help=f"mailboxes of {label}",
        )
    meaning = "how many folds (default: 5)"
    parser.add_argument("--folds", type=int, default=5, metavar="N", help=meaning)
    add_cutoffs(parser, tuned=False)
    add_json(parser)


def evaluate(options: "Namespace") -> str:
    import dataclasses

    from tallybayes.mail.evaluation import evaluate_mail

    cutoffs = options.spam_cutoff, options.ham_cutoff
    result = evaluate_mail(options.spam, options.ham, options.folds, cutoffs, Notes(print_note))
    return json_line(dataclasses.asdict(result)) if options.json else f"{result}\n"
