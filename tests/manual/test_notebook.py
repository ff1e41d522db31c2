"""The teachers' notebook runs, and shows what is saved in it."""

import re

import nbformat
from nbclient import NotebookClient

from tests.support import ROOT


def shown(notebook):
    """What each cell prints or tabulates. Figures differ between versions of matplotlib."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    tables = [output.data.get("text/html", "") for output in outputs if "data" in output]
    return printed, " ".join(re.sub("(?s)<style.*?</style>|<[^>]*>", " ", "".join(tables)).split())


def test_the_lesson_shows_what_running_it_gives(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "lesson.ipynb", as_version=4)
    saved = shown(notebook)
    NotebookClient(notebook).execute(cwd=tmp_path)
    printed, tables = shown(notebook)
    assert (printed, tables) == saved
    assert f"takes it to be  {(3 / 7) ** 3:.3f}" in printed
    # With equal priors, P(no) for a sunny, mild, dry and windy day is its share of the likelihoods.
    no, yes = 3 / 5 * 2 / 5 * 1 / 5 * 3 / 5, 2 / 9 * 4 / 9 * 6 / 9 * 3 / 9
    assert f"MAP yes {5 * no / (5 * no + 9 * yes):.3f}" in tables
    assert f"maximum likelihood no {no / (no + yes):.3f}" in tables
    # "free" is 3 of the 12 words of spam, in a vocabulary of 22.
    assert "(3 + 1)/(12 + 22)" in tables
    for expected in (f"{486 / 611:.4f}", "(4 + 3·½)/(5 + 3) = 11/16", f"{49 / (49 + 27):.3f}"):
        assert expected in tables
