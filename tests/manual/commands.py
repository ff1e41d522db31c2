"""Write docs/commands.md from the commands themselves: python -m tests.manual.commands"""

import argparse
import inspect
import re
from collections import defaultdict

import click

from tallybayes.cli import app
from tallybayes.cli.commands.mail.parser import build_parser
from tallybayes.cli.file_options import reading_options
from tests.support import ROOT

PAGE = ROOT / "docs" / "commands.md"
HEAD = """\
<!-- Written by `python -m tests.manual.commands`. Change the commands' help, not this page. -->
# Command reference

Results go to standard output; notes, progress and errors go to standard error. A mistake gets one
message and a non-zero exit status. `tallybayes --version` also says which kernel is loaded.

For completion with the Tab key, add one of these lines to your shell's start-up file:

```sh
eval "$(_TALLYBAYES_COMPLETE=bash_source tallybayes)"    # ~/.bashrc
eval "$(_TALLYBAYES_COMPLETE=zsh_source tallybayes)"     # ~/.zshrc
_TALLYBAYES_COMPLETE=fish_source tallybayes | source     # ~/.config/fish/config.fish
```
"""


def click_option(option):
    """An option as it is typed, and its meaning."""
    choices = "|".join(getattr(option.type, "choices", ()))
    value = "" if option.is_flag else option.metavar or choices
    return f"{', '.join(option.opts)} {value}".strip(), option.help


def argparse_option(action):
    value = action.metavar or "|".join(action.choices or ())
    return f"{', '.join(action.option_strings)} {value}".strip(), action.help


def commands():
    """Each command's name, description and options."""
    context = click.Context(app.tallybayes)
    for name in app.tallybayes.list_commands(context):
        if name == "mail":
            continue
        command = app.tallybayes.get_command(context, name)
        usage = " ".join(command.collect_usage_pieces(context))
        about = inspect.cleandoc(command.help).replace("\b\n", "")
        options = [click_option(p) for p in command.params if isinstance(p, click.Option)]
        yield name, f"`tallybayes {name} {usage}`\n\n{about}", options
    for name, command in build_parser()._actions[-1].choices.items():
        actions = [a for a in command._actions if not isinstance(a, argparse._HelpAction)]
        yield f"mail {name}", command.description, list(map(argparse_option, actions))


def listing(options):
    return "\n".join(f"- `{typed}`: {' '.join(meaning.split())}" for typed, meaning in options)


def section(heading, *paragraphs):
    return "\n\n".join([f"## {heading}", *filter(None, paragraphs)]) + "\n"


def page():
    """Each option is explained under the first command that has it."""
    reading = list(map(click_option, click.command()(reading_options(lambda read: None)).params))
    explained_under, sections = {}, []
    for name, about, options in commands():
        own, borrowed = [], defaultdict(list)
        for option in options:
            if option in reading:
                continue
            first = explained_under.setdefault(option, name)
            if first == name:
                own.append(option)
            else:
                flag = re.split("[, ]", option[0])[0]
                borrowed[first].append(f"`{flag}`")
        notes = [
            f"As for [{first}](#{first.replace(' ', '-')}): {', '.join(flags)}."
            for first, flags in borrowed.items()
        ]
        if reading[0] in options:
            notes.append("Also the [reading options](#reading-files).")
        sections.append(section(name, about, listing(own), " ".join(notes)))
    sections.append(section("Reading files", listing(reading)))
    return "\n".join([HEAD, *sections])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
