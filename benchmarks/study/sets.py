"""The data sets and their splits."""

import csv
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.data import locate_all
from tallybayes import read_table

SPLITS = 20


@dataclass(frozen=True)
class DataSet:
    """One ARFF file, whose last column is the class."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @cached_property
    def table(self) -> pa.Table:
        return read_table(self.path).combine_chunks()

    @property
    def X(self) -> pa.Table:
        return self.table.remove_column(self.table.num_columns - 1)

    @property
    def y(self) -> np.ndarray:
        return np.array(self.table.columns[-1].to_pylist())

    @cached_property
    def declared(self) -> list[list[str]]:
        """Each column's categories, in the header's order, which decides the peers' ties."""
        lists = re.findall(
            r"(?im)^@attribute\s.*?(?:\{(.*)\}|numeric)\s*$", self.path.read_text("utf-8")
        )
        return list(csv.reader(lists, quotechar="'", skipinitialspace=True))

    @property
    def levels(self) -> list[int]:
        """How many categories each column has; 0 for a numeric one."""
        return [len(values) for values in self.declared]

    @property
    def numeric(self) -> list[str]:
        return [n for n, k in zip(self.table.column_names, self.levels, strict=True) if not k]

    @cached_property
    def matrix(self) -> np.ndarray:
        """The table as floats: categories are numbered from 0, and missing is NaN."""
        columns = [
            [values.index(cell) if values and cell is not None else cell for cell in cells]
            for values, cells in zip(self.declared, self.table.to_pydict().values(), strict=True)
        ]
        return np.array(columns, float).T

    def split(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The training and test rows: two thirds and one third, at random, unstratified."""
        order = np.random.default_rng(number).permutation(len(self.table))
        cut = 2 * len(order) // 3
        return order[:cut], order[cut:]


def data_sets() -> list[DataSet]:
    return [DataSet(path) for path in locate_all("uci")]
