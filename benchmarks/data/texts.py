"""Recipes for the texts, which are JSON Lines, and for mail, which is a file for each message."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

import numpy as np

from benchmarks.data.manifest import Entry
from benchmarks.data.sources import Sources

Example = tuple[str, str]  # A text and its label.

MOST_ROWS = {"train": 10_000, "test": 3000}
SMS_TRAINING_ROWS = 1674  # The first 30%, as in the collection's paper.
TREC_CLASSES = ("DESC", "ENTY", "ABBR", "HUM", "LOC", "NUM")
AGNEWS_CLASSES = {"1": "World", "2": "Sports", "3": "Business", "4": "Sci/Tech"}


def _json_lines(rows: Iterable[dict[str, object]]) -> str:
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def _lines(content: bytes, encoding: str = "utf-8") -> list[str]:
    return [line.decode(encoding) for line in content.splitlines() if line.strip()]


def _csv_rows(content: bytes) -> list[list[str]]:
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def newsgroups(entry: Entry, sources: Sources) -> str:
    rows = []
    for path, content in sources.files(entry).items():
        *_, folder, group, number = path.split("/")
        split = "test" if folder == "test" else "train"
        text = content.decode("latin-1")
        rows.append({"id": f"{group}/{number}", "split": split, "label": group, "text": text})
    return _json_lines(rows)


def sms(entry: Entry, sources: Sources) -> str:
    (content,) = sources.files(entry).values()
    rows = []
    for number, line in enumerate(_lines(content), start=1):
        label, text = line.split("\t", maxsplit=1)
        split = "train" if number <= SMS_TRAINING_ROWS else "test"
        rows.append({"id": number, "split": split, "label": label, "text": text})
    return _json_lines(rows)


def _shuffled(examples: Sequence[Example]) -> list[Example]:
    return [examples[i] for i in np.random.default_rng(0).permutation(len(examples))]


def _sampled(train: Sequence[Example], test: Sequence[Example]) -> str:
    rows = []
    for split, examples in {"train": train, "test": test}.items():
        for text, label in _shuffled(examples)[: MOST_ROWS[split]]:
            rows.append({"text": text, "label": label, "split": split})
    return _json_lines(rows)


def _split_at_random(examples: Sequence[Example]) -> str:
    examples, n_test = _shuffled(examples), len(examples) // 4
    return _sampled(examples[n_test:], examples[:n_test])


def agnews(entry: Entry, sources: Sources) -> str:
    (content,) = sources.files(entry).values()
    rows = _csv_rows(content)
    return _split_at_random([(f"{title}. {lead}", AGNEWS_CLASSES[c]) for c, title, lead in rows])


def banking77(entry: Entry, sources: Sources) -> str:
    train, test = (_csv_rows(content)[1:] for content in sources.files(entry).values())
    return _sampled(train, test)


def langid(entry: Entry, sources: Sources) -> str:
    (content,) = sources.files(entry).values()
    # A spreadsheet cut one long text in the middle of a character, and spread the rest over
    # 20 cells of another row. Every row is padded to that width. The pieces have no language.
    rows = _csv_rows(content.decode(errors="replace").encode())[1:]
    examples = [
        (text.strip(), language)
        for text, language, *rest in (row for row in rows if len(row) > 1)
        if language.isascii() and language.isalpha() and not any(rest) and "\ufffd" not in text
    ]
    return _split_at_random(list(dict.fromkeys(examples)))


def mr(entry: Entry, sources: Sources) -> str:
    examples = []
    for path, content in sources.files(entry).items():
        label = path.rpartition(".")[2]
        examples += [(line.strip(), label) for line in _lines(content, "latin-1")]
    return _split_at_random(examples)


def surnames(entry: Entry, sources: Sources) -> str:
    examples = []
    for path, content in sources.files(entry).items():
        examples += [(line.strip(), PurePosixPath(path).stem) for line in _lines(content)]
    return _split_at_random(list(dict.fromkeys(examples)))


def trec(entry: Entry, sources: Sources) -> str:
    splits = []
    for content in sources.files(entry).values():
        parts = (line.split(maxsplit=1) for line in _lines(content, "latin-1"))
        splits.append([(text.strip(), TREC_CLASSES[int(label)]) for label, text in parts])
    return _sampled(*splits)


def spamassassin(entry: Entry, sources: Sources) -> dict[str, bytes]:
    return {PurePosixPath(path).stem: content for path, content in sources.files(entry).items()}


def enron(entry: Entry, sources: Sources) -> dict[str, bytes]:
    """Part the subject from the body, and keep one of messages that differ only in white space."""
    messages, seen = {}, set()
    for number, content in enumerate(sources.files(entry).values()):
        words = tuple(content.split())
        if words not in seen:
            seen.add(words)
            subject, _, body = content.replace(b"\r\n", b"\n").partition(b"\n")
            messages[f"{number:05}"] = subject + b"\n\n" + body
    return messages
