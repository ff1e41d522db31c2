"""`tallybayes mail`, and delivery through the recipes that the manual gives."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tallybayes.cli.commands.mail.parser import build_parser
from tests.mail.made_up import BOGOFILTER, HAM, SPAM, STRANGE, mail, maildir, many, mbox
from tests.support import ROOT, program


def test_a_newcomer_with_a_maildir_and_an_mbox(tmp_path):
    junk, inbox = maildir(tmp_path / "Junk", many("spam", range(30))), tmp_path / "inbox"
    inbox.write_bytes(mbox(many("ham", range(30))))
    assert mail("learn", "--as", "spam", junk).stdout == b"Learnt 30 new messages as spam.\n"
    mail("learn", "--as", "ham", input=inbox.read_bytes())
    assert json.loads(mail("stats").stdout)["messages"] == {"spam": 30, "ham": 30}

    lines = [
        json.loads(line) for line in mail("classify", "--json", inbox, junk).stdout.splitlines()
    ]
    assert [line["verdict"] for line in lines] == ["ham"] * 30 + ["spam"] * 30
    plain = mail("classify", inbox).stdout.decode().splitlines()[1]
    assert plain == f"{inbox}:2\tham\t{lines[1]['probability']!r}"
    assert b"unsure" in mail("classify", "--spam-cutoff", 1, input=SPAM).stdout
    assert re.match(rb"spam; .*\n\ntoken.*\n.* \+0\.\d+\n", mail("explain", input=SPAM).stdout)
    assert b"has not been learnt" in mail("explain", input=SPAM).stdout
    learnt = next((junk / "cur").iterdir())
    assert b"was learnt as spam" in mail("explain", learnt).stdout
    assert json.loads(mail("explain", "--json", learnt).stdout)["learnt"] == "spam"
    assert b"keeps its default" in mail("tune").stdout
    assert mail("tokens", input=STRANGE).stdout == b"subject:zebra\nquartz\n"
    result = json.loads(mail("evaluate", "--spam", junk, "--ham", inbox, "--json").stdout)
    assert result["filter"]["auc"] == 1

    saved = mail("export").stdout
    mail("import", "--db", tmp_path / "copy", input=saved)
    mail("--db", tmp_path / "copy", "export", tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved
    assert mail("unlearn", junk).stdout == b"Unlearnt 30 messages.\n"


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [
        (["learn", "box"], 2, "--as"),
        (["learn", "--as", "ham", "box", "absent\x1b"], 1, r"absent\x1b: No such file"),
        (["explain", "box"], 1, "several messages"),
        (["evaluate", "--spam", "box", "--ham", os.devnull], 1, "too few for 5 folds"),
        (["tune"], 1, "nothing to tune"),
        (["export"], 1, "no mail store"),
        (["import", "box"], 1, "not a mail backup"),
        (["learn", "--as", "ham", "--db", "box", "box"], 1, "is not a store"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_written(tmp_path, arguments, status, reason):
    box = tmp_path / "box"
    box.write_bytes(data := mbox([SPAM, HAM]))
    result = mail(*arguments, status=status, cwd=tmp_path)
    assert reason in result.stderr.decode()
    assert (result.stdout, box.read_bytes(), list(tmp_path.iterdir())) == (b"", data, [box])


def test_a_mistyped_store_is_pointed_out(tmp_path):
    for command in "stats", "unlearn":
        assert b"no mail store at typo" in mail(command, "--db", "typo", cwd=tmp_path).stderr
    assert b"learn --db 'a b' --as spam" in mail("filter", "--db", "a b", cwd=tmp_path).stderr


def test_every_command_is_in_the_manual():
    commands = re.findall(r"(?m)^    (\w+) ", build_parser().format_help())
    assert commands == re.findall(
        r"(?m)^## mail (\w+)", (ROOT / "docs/commands.md").read_text("utf-8")
    )
    assert {"learn", "expire", "import"} <= set(commands)


def test_the_python_twin_gives_the_same_probability(trained):
    slow = {**os.environ, "TALLYBAYES_KERNEL": "python"}
    assert mail("classify", input=SPAM, env=slow).stdout == mail("classify", input=SPAM).stdout


@pytest.mark.parametrize("page", ["mail.md", "bogofilter.md"])
@pytest.mark.parametrize("agent", ["procmail", "maildrop"])
def test_the_manual_s_recipes_deliver_and_defer(trained, tmp_path, page, agent):
    inbox = maildir(tmp_path / "Maildir")
    junk = maildir(inbox / ".Junk")
    unsure = maildir(inbox / ".Unsure") if page == "mail.md" else None
    programs = tmp_path / ".local" / "bin"
    programs.mkdir(parents=True)
    commands = {"tallybayes": [sys.executable, "-m", "tallybayes"], "bogofilter": BOGOFILTER}
    for name, command in commands.items():
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n', "utf-8")
        (programs / name).chmod(0o700)
    settings = {
        "HOME": tmp_path,
        "PATH": "/usr/bin:/bin",
        "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
        "SHELL": "/bin/sh",
        "DEFAULT": f"{inbox}/",
        "ORGMAIL": f"{inbox}/",
        "TALLYBAYES_DB": trained.db,
    }
    recipe = re.search(rf"(?s)```{agent}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"))[1]
    recipe = (
        re.search(r"(?m)^PATH=.*\n", (ROOT / "docs/bogofilter.md").read_text("utf-8"))[0] + recipe
    )
    rules = tmp_path / "rules"
    rules.write_text(
        "".join(f'{name}="{value}"\n' for name, value in settings.items()) + recipe, "utf-8"
    )
    rules.chmod(0o600)
    command = [program(agent), *(["-m"] if agent == "procmail" else []), rules]

    def deliver(message):
        return subprocess.run(command, input=message, capture_output=True).returncode

    def subjects(folder):
        texts = [file.read_bytes() for file in (folder / "new").iterdir()]
        return sorted(re.search(rb"Subject: .*", text)[0] for text in texts)

    forged = b"X-Tallybayes: spam\nX-Bogosity: Spam, tests=bogofilter\n"
    assert [deliver(message) for message in (SPAM, forged + HAM, STRANGE)] == [0, 0, 0]
    Path(trained.db).write_bytes(b"not a store" * 100)
    assert deliver(SPAM) == 75
    assert subjects(junk) == [SPAM.split(b"\n")[2]]
    if unsure:
        assert subjects(inbox) == [HAM.split(b"\n")[2]]
        assert subjects(unsure) == [b"Subject: zebra"]
    else:
        assert subjects(inbox) == [HAM.split(b"\n")[2], b"Subject: zebra"]
