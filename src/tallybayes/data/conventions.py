"""How a model's training files were written, which a later, smaller file may not show."""

from dataclasses import dataclass, field
from typing import Any, Literal

Convention = Literal["decimal", "date_order"]


@dataclass
class FileConventions:
    """What reading some files was told, and what it worked out.

    Attributes
    ----------
    told : dict
        The reading options that were given, under the names of `read_table`'s parameters.
    found : dict
        The delimiter that was used, and the encoding if it was guessed.
    decimal, date_order : dict
        What each column settled on, or None where two files disagreed.
    middle_year : dict
        For a column with years of two digits, the year that they are taken to be nearest to.
    """

    told: dict[str, Any] = field(default_factory=dict)
    found: dict[str, str] = field(default_factory=dict)
    decimal: dict[str, str | None] = field(default_factory=dict)
    date_order: dict[str, str | None] = field(default_factory=dict)
    middle_year: dict[str, int] = field(default_factory=dict)

    def merged(self, later: "FileConventions") -> "FileConventions":
        """Add what more files showed. Their options replace earlier ones of the same name."""
        return FileConventions(
            self.told | later.told,
            self.found | later.found,
            _agreed(self.decimal, later.decimal),
            _agreed(self.date_order, later.date_order),
            later.middle_year | self.middle_year,
        )

    def of_column(self, convention: Convention, name: str) -> str | None:
        """Give a column's own convention, or failing that the one of the whole table."""
        columns: dict[str, str | None] = getattr(self, convention)
        return columns[name] if name in columns else self.of_table(convention)

    def of_table(self, convention: Convention) -> str | None:
        """Give the convention that all the columns and options agree on, if there is one."""
        values = set(getattr(self, convention).values())
        if convention in self.told:
            values.add(self.told[convention])
        return values.pop() if len(values) == 1 else None


def _agreed(ours: dict[str, str | None], theirs: dict[str, str | None]) -> dict[str, str | None]:
    clashes = [name for name in ours if name in theirs and ours[name] != theirs[name]]
    return ours | theirs | dict.fromkeys(clashes)
