"""What a check for drift finds."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from tallybayes.data.frames import Name
from tallybayes.data.labels import Label
from tallybayes.display import counted, distinct_labels, listing, printable, quoted
from tallybayes.inspection.blocks import Block, CellGrid, PlainLines, Prose, Result, Section
from tallybayes.inspection.odds import percent

MISSING_VALUES = "(missing)"

_MOST_SHOWN = 20  # Of the columns that have not drifted.
_MOST_CLASSES = 8


@dataclass(frozen=True)
class Move:
    """A `value`, range or word, with its share in `training` and in the `new` rows.

    A Gaussian column also gives its two means, for which `is_share` is False.
    """

    value: str
    training: float
    new: float
    is_share: bool = True

    def __str__(self) -> str:
        form = ".1%" if self.is_share else ".4g"
        return f"{printable(self.value, 44)}: {self.training:{form}} → {self.new:{form}}"


@dataclass(frozen=True)
class ClassShare:
    """A class's share of the `training` rows, and its mean probability in the `new` ones."""

    label: Label
    training: float
    new: float


@dataclass(frozen=True)
class ColumnDrift:
    """How one column of the new rows differs from training.

    Attributes
    ----------
    column
    drifted : bool
        Whether the change is both beyond chance and large. It is large if it moves the predicted
        share of some class by a fifth, or if `psi` is 0.2 above what chance gives (0.1 for text).
    effect : float
        How far the change in this column alone moves the class shares, from 0 to 1.
    psi : float
        The population stability index. Where a view, such as a date's weekday, has drifted more
        than the values themselves, this, `p_value` and `moves` are the view's.
    p_value : float
        The approximate chance of so large a change in rows from the same source.
    missing, training_missing : float
        The shares of rows with no value. The second is None for text, which a tally does not keep.
    unseen : float or None
        The share of categories or words that training never saw, or of numbers outside its range.
        None for a Gaussian column, and for text with no words.
    moves : list of Move
        Up to three values, ranges or words that moved most.
    """

    column: Name
    drifted: bool
    effect: float
    psi: float
    p_value: float
    missing: float
    training_missing: float | None
    unseen: float | None
    moves: list[Move]

    def __str__(self) -> str:
        return f"{quoted(self.column)}: {'; '.join(map(str, self.moves))}"


@dataclass(frozen=True, repr=False)
class Drift(Result):
    """How new rows differ from those that a model learnt. Print it for a table.

    Attributes
    ----------
    rows : int
        How many new rows there were.
    drifted : list
        The names of the columns whose change is both real and large, in the order of `columns`.
    columns : list of ColumnDrift
        Every column that the model reads, the largest effect on predictions first.
        ``result["age"]`` finds one by name.
    shares : list of ClassShare
        Each class's share in training, and the share that the model predicts for the new rows.
    """

    rows: int
    drifted: list[Name]
    columns: list[ColumnDrift]
    shares: list[ClassShare]
    _keeps_shares: bool = True

    def __getitem__(self, column: Name) -> ColumnDrift:
        return {each.column: each for each in self.columns}[column]

    # Otherwise Python would loop by asking for the columns 0, 1 and so on.
    __iter__ = None

    def to_arrow(self) -> Any:
        """Give `columns` as a pyarrow Table, with a row for each."""
        import pyarrow as pa

        shares = ["effect", "psi", "p_value", "missing", "training_missing", "unseen"]
        move = {"value": "string", "training": "double", "new": "double", "is_share": "bool"}
        schema = {
            "column": pa.string(),
            "drifted": pa.bool_(),
            **dict.fromkeys(shares, pa.float64()),
            "moves": pa.list_(pa.struct({n: pa.type_for_alias(t) for n, t in move.items()})),
        }
        rows = [asdict(each) | {"column": str(each.column)} for each in self.columns]
        return pa.Table.from_pylist(rows, pa.schema(schema))

    def _headline(self) -> str:
        scope = f"{counted(len(self.columns), 'column')}, over {counted(self.rows, 'row')}"
        if not self.drifted:
            return f"No drift in {scope}."
        return f"Drift in {len(self.drifted):,} of {scope}: {listing(self.drifted)}."

    def _cells(self) -> list[list[str]]:
        cells = [["column", "drifted", "effect", "PSI", "missing", "in training", "unseen"]]
        for rank, each in enumerate(self.columns):
            if each.drifted or rank < _MOST_SHOWN:
                shares = each.missing, each.training_missing, each.unseen
                cells.append(
                    [
                        printable(each.column, 32),
                        "yes" if each.drifted else "no",
                        f"{each.effect:.1%}",
                        f"{each.psi:.2f}",
                        *("n/a" if share is None else f"{share:.1%}" for share in shares),
                    ]
                )
        return cells

    def _share_grid(self) -> CellGrid:
        shares, footnote = self.shares, ""
        if len(shares) > _MOST_CLASSES:
            shares = sorted(shares, key=lambda each: -abs(each.new - each.training))[:_MOST_CLASSES]
            footnote = f"These moved most, of {len(self.shares):,} classes."
        cells = [["class", "share in training", "predicted now"]]
        for name, each in zip(distinct_labels([s.label for s in shares], 32), shares, strict=True):
            cells.append([name, percent(each.training), percent(each.new)])
        return CellGrid(cells, footnote=footnote)

    def _blocks(self) -> Iterator[Block]:
        cells = self._cells()
        hidden = len(self.columns) + 1 - len(cells)
        footnote = f"And {counted(hidden, 'more column')} without drift." if hidden else ""
        yield PlainLines([self._headline()])
        yield CellGrid(cells, left=2, footnote=footnote)
        yield self._share_grid()
        if not self._keeps_shares:
            yield Prose(
                "A model that is not tuned, or has weights or priors, may predict other shares "
                "even for its training rows. To see those, check the training rows too."
            )
        for each in self.columns:
            if each.drifted:
                moves = PlainLines([str(move) for move in each.moves])
                yield Section(f"What moved most in {quoted(each.column)}", [moves], indented=True)

    def __repr__(self) -> str:
        return f"<{self._headline()}>"
