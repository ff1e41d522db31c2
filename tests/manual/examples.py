"""Run a page's python, pycon and console blocks, in order, in the current folder."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_console(block):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command, expected in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block):
        result = subprocess.run(
            command,
            shell=True,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PATH": path},
        )
        shown = f"$ {command}\n{result.stdout}"
        assert bool(result.returncode) == ("Error:" in expected), shown
        if expected:
            assert doctest.OutputChecker().check_output(expected, result.stdout, FLAGS), shown


def run_page(page):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for found in re.finditer(r"(?ms)^```(\w*)\n(.*?)^```", text):
        language, block = found.groups()
        line = text.count("\n", 0, found.start(2))
        if language == "python":
            exec(compile("\n" * line + block, page, "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), line)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed
            names = test.globs
        elif language == "console":
            run_console(block)


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
