"""Reading tables from files as people really save them, and writing results.

A `TableFile` knows one format and gives cells as written. Column readers give those cells
their meaning, the same for every format, and `TableStream` joins the two.
"""

from tallybayes.io.options import Expect, ReadOptions
from tallybayes.io.stream import TableStream, open_tables, read_cells, read_table
from tallybayes.io.table_writers import table_writer

__all__ = [
    "Expect",
    "ReadOptions",
    "TableStream",
    "open_tables",
    "read_cells",
    "read_table",
    "table_writer",
]
