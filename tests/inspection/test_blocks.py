"""The renderer of results."""

from xml.etree import ElementTree

import pytest

from tallybayes.inspection.blocks import (
    CellGrid,
    Folded,
    PlainLines,
    Prose,
    Section,
    as_html,
    as_text,
)

MARKUP = "<i>&\x1b"


@pytest.mark.parametrize(
    "block",
    [
        PlainLines([MARKUP]),
        Prose(MARKUP),
        CellGrid([[MARKUP], ["a"]]),
        CellGrid([["a", "b"], ["a", MARKUP]]),
        CellGrid([["a"], [MARKUP]], totals=1),
        CellGrid([["a"]], footnote=MARKUP),
        Section(MARKUP),
        Section(MARKUP, [Prose("a")], indented=True),
    ],
)
def test_text_stays_text_wherever_it_stands(block):
    page = ElementTree.fromstring(f"<div>{as_html([block])}</div>")
    assert r"<i>&\x1b" in "".join(page.itertext())
    assert r"<i>&\x1b" in as_text([block])


def test_only_html_offers_folded_detail():
    blocks = [Prose("Advice"), Folded("Details", [Prose("Figures")])]
    assert as_text(blocks) == "Advice"
    assert "<details><summary" in as_html(blocks)
    assert "Figures" in as_html(blocks)


def test_html_says_what_it_cuts_and_keeps_the_footnote():
    blocks = [CellGrid([["value"], ["one"], ["two"], ["three"]], footnote="pooled", html_rows=2)]
    assert as_text(blocks) == "value\none\ntwo\nthree\npooled"
    assert "three" not in as_html(blocks)
    assert "The first 2 of 3 rows" in as_html(blocks)
    assert "pooled" in as_html(blocks)
