"""The blocks in which a result describes itself, and the renderer of them as text and as HTML.

Blocks hold plain strings. They are escaped here, so a user's text stays text in either form.
"""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import assert_never

from tallybayes.display import grid, printable

_PROSE_WIDTH = 88
TABLE_WIDTH = 100  # The most characters across that a table and its heading should take.

Cells = list[list[str]]  # Rows of text, headings first.


@dataclass(frozen=True)
class PlainLines:
    """Lines that are not wrapped."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Prose:
    """A paragraph, which is wrapped in text."""

    text: str


@dataclass(frozen=True)
class CellGrid:
    """Rows and columns.

    The first `left` columns are flush left. HTML sets the last `totals` rows apart, and shows at
    most `html_rows` rows, since a notebook saves all that it shows.
    """

    cells: Cells
    left: int = 1
    totals: int = 0
    footnote: str = ""
    html_rows: int | None = None


@dataclass(frozen=True)
class Section:
    """Blocks under a heading, which in HTML opens and closes them."""

    heading: str
    blocks: Sequence["Block"] = ()
    indented: bool = False
    is_open: bool = True


@dataclass(frozen=True)
class Folded:
    """Further detail, which HTML offers under a closed heading and text leaves out."""

    heading: str
    blocks: Sequence["Block"]


Block = PlainLines | Prose | CellGrid | Section | Folded


class Result(ABC):
    """Data that prints as text, and shows as HTML in a notebook."""

    @abstractmethod
    def _blocks(self) -> Iterable[Block]: ...

    def __str__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        # Without these classes, Jupyter typesets a value such as $x$ as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{as_html(self._blocks())}</div>'


def as_text(blocks: Iterable[Block]) -> str:
    """Lay out blocks for a terminal.

    >>> rows = CellGrid([["class", "n"], ["spam", "12"]])
    >>> print(as_text([Section("Rows", [rows], indented=True)]))
    Rows
      class   n
      spam   12
    """
    return "\n\n".join(filter(None, map(_text, blocks)))


def _text(block: Block) -> str:
    match block:
        case PlainLines():
            return "\n".join(map(printable, block.lines))
        case Prose():
            return _wrapped(block.text, _PROSE_WIDTH)
        case CellGrid():
            parts = [grid(block.cells, block.left), _wrapped(block.footnote, TABLE_WIDTH)]
        case Section(indented=True):
            parts = [_text(Prose(block.heading)), textwrap.indent(as_text(block.blocks), "  ")]
        case Section():
            parts = [_wrapped(block.heading, TABLE_WIDTH), as_text(block.blocks)]
        case Folded():
            return ""
        case _:
            assert_never(block)
    return "\n".join(filter(None, parts))


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, break_on_hyphens=False)


def as_html(blocks: Iterable[Block]) -> str:
    return "".join(map(_html, blocks))


def _html(block: Block) -> str:
    match block:
        case PlainLines():
            return _paragraphs(*block.lines)
        case Prose():
            return _paragraphs(block.text)
        case CellGrid():
            return _html_grid(block)
        case Section():
            return _details(block.heading, as_html(block.blocks), block.is_open)
        case Folded():
            return _details(block.heading, as_html(block.blocks), is_open=False)
    assert_never(block)


def _escaped(text: str) -> str:
    return escape(printable(text))


def _paragraphs(*lines: str) -> str:
    return "".join(f"<p>{_escaped(line)}</p>" for line in lines if line)


def _details(heading: str, body: str, is_open: bool) -> str:
    if not body:
        return _paragraphs(heading)
    summary = f'<summary style="margin:0.8em 0 0.3em;cursor:pointer">{_escaped(heading)}</summary>'
    opening = '<details open="">' if is_open else "<details>"
    return f"{opening}{summary}{body}</details>"


def _html_grid(block: CellGrid) -> str:
    if not block.cells:
        return _paragraphs(block.footnote)
    headings, *cells = block.cells
    rows = [_html_row(row, block.left) for row in cells[: block.html_rows]]
    cut = ""
    if len(rows) < len(cells):
        cut = f"The first {len(rows)} of {len(cells):,} rows. Display this table for all."
    head = "".join(f'<th scope="col">{_escaped(cell)}</th>' for cell in headings)
    body = "".join(rows[: len(rows) - block.totals])
    foot = "".join(rows[len(rows) - block.totals :])
    if foot:
        foot = f'<tfoot style="border-top:1px solid;font-weight:bold">{foot}</tfoot>'
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody>{foot}</table>"
    return table + _paragraphs(cut, block.footnote)


def _html_row(row: list[str], left: int) -> str:
    name, *rest = map(_escaped, row)
    cells = [f'<th scope="row" style="text-align:left;font-weight:inherit">{name}</th>']
    for i, cell in enumerate(rest, 1):
        cells.append(f'<td style="text-align:{"left" if i < left else "right"}">{cell}</td>')
    return f"<tr>{''.join(cells)}</tr>"
