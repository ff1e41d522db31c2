"""One row of cells that were typed, as on a command line, and not saved in a file."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from tallybayes.data import arrays
from tallybayes.io.options import ReadOptions
from tallybayes.io.source import Chunk, Source
from tallybayes.io.values import numbers
from tallybayes.notes import Notes


class Given(Source):
    """A table of one row, whose cells are evidence of each other's conventions."""

    def __init__(self, cells: Mapping[str, str], options: ReadOptions, notes: Notes) -> None:
        super().__init__("the values given", options, notes)
        self.names = list(cells)
        self.sample = [[cell] for cell in cells.values()]
        self._cells = cells

    @cached_property
    def sample_mark(self) -> str | None:
        return numbers.common_mark(self.sample)

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        columns = {name: arrays.strings([self._cells[name]]) for name in names}
        yield Chunk(self, columns, 1, lambda _: "")
