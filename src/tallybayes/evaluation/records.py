"""A list of records that prints as a table, and converts to Arrow."""

from abc import abstractmethod
from dataclasses import fields
from typing import Any, ClassVar, Generic, TypeVar

from tallybayes.inspection.blocks import Block, CellGrid, Cells, Result

Row = TypeVar("Row")


class Records(Result, list[Row], Generic[Row]):
    """Rows of the dataclass `row_type`, whose fields are numbers unless they say otherwise."""

    row_type: ClassVar[type]

    @property
    def names(self) -> list[str]:
        return [field.name for field in fields(self.row_type)]

    @abstractmethod
    def cells(self) -> Cells:
        """Rows of text, headings first."""

    def to_arrow(self) -> Any:
        import pyarrow as pa

        return pa.table({name: self._column(name) for name in self.names})

    def _column(self, name: str) -> Any:
        import pyarrow as pa

        whole = self.row_type.__annotations__[name] is int
        return pa.array([getattr(row, name) for row in self], pa.int64() if whole else pa.float64())

    def _blocks(self) -> list[Block]:
        return [CellGrid(self.cells())]


def shown(score: float | None, form: str) -> str:
    return "n/a" if score is None else format(score, form)
