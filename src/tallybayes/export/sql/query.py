"""A query as a chain of steps, each a SELECT from the one before, and the `Writer` of its pieces.

No name, string or number of the user's enters a query but through the `Writer`.
"""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tallybayes.data.cells import key_of
from tallybayes.data.labels import Label
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.export.sql.dialects import Dialect
from tallybayes.extras import require

_MOST_OPERANDS = 100  # SQLite allows a function 127 arguments, and an expression 1,000 levels.
_MOST_VALUES = 16_384  # Rows in one of Snowflake's VALUES lists.
_PART = re.compile(r'"((?:[^"]|"")+)"(?=\.|\Z)|`((?:[^`]|``)+)`(?=\.|\Z)|([^.]+)')

# Beyond either, a CASE is slower than a join, and no easier to read.
_MOST_BRANCHES = 24
_MOST_CONSTANTS = 100


class Writer:
    """Writes the pieces of a query in one dialect."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._exp = require("sqlglot.expressions", "sql")
        sqlglot = require("sqlglot", "sql")
        self._generator = sqlglot.Dialect.get_or_raise(dialect.name).generator()
        self._types = {
            "double": self._type_name("double"),
            "integer": self._type_name("bigint"),
            "string": self._type_name("text"),
            "timestamp": dialect.timestamp or self._type_name("timestampntz"),
        }
        self._escaped = re.compile(f"({dialect.escaped})")

    def _type_name(self, generic: str) -> str:
        # Some types have another name in a cast than in a table's definition.
        cast = str(self._exp.cast("x", generic).sql(self.dialect.name))
        return cast.removeprefix("CAST(x AS ").removesuffix(")")

    def fill(self, template: str, x: str) -> str:
        """Put an expression, and the dialect's names for types, into a template."""
        return template.format(x=x, **self._types)

    def double(self, x: str) -> str:
        return self.fill("CAST({x} AS {double})", x)

    def name(self, name: str) -> str:
        expanded = self.dialect.expands_variables and "${" in name
        if not name or "\0" in name or expanded or not self.can_hold(name):
            raise InputError(
                f"{quoted(name)} cannot be a name in {self.dialect.name} SQL.",
                "Rename that table, column or class.",
            )
        if self.dialect.name == "bigquery":  # Its names take escapes, as its strings do.
            return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
        return str(self._generator.sql(self._exp.to_identifier(name, quoted=True)))

    def column(self, name: object) -> str:
        """A column of the user's table."""
        # The alias t matters: SQLite reads a bare "name" that is no column as a string.
        return f"t.{self.name(str(name))}"

    def can_hold(self, text: str) -> bool:
        """Whether the database can store this string at all."""
        nul = "\0" in text and not self.dialect.holds_nul
        return not nul and not re.search("[\ud800-\udfff]", text)

    def string(self, text: str) -> str:
        """A literal, with awkward characters given by number."""
        pieces = []
        # Splitting on a group puts the escaped characters at the odd indices.
        for i, piece in enumerate(self._escaped.split(text)):
            if i % 2:
                pieces.append(self.dialect.character.format(ord(piece)))
            elif piece or not text:
                pieces.append(self._literal(piece))
        return self.concatenate(pieces)

    def concatenate(self, pieces: Sequence[str]) -> str:
        if self.dialect.name == "mysql":  # There, || is OR.
            return nested(pieces, lambda some: f"CONCAT({', '.join(some)})")
        return nested(pieces, lambda some: f"({' || '.join(some)})")

    def _literal(self, text: str) -> str:
        literal = str(self._generator.sql(self._exp.Literal.string(text)))
        return literal if text.isascii() else self.dialect.introducer + literal

    def exact(self, x: float) -> str:
        """A number that must be read back to the last bit."""
        return number(x, self.dialect.digits)

    def label(self, label: Label) -> str:
        """A class, in its own type."""
        if isinstance(label, int):
            return str(label).upper()
        if isinstance(label, float):
            return self.double(self.exact(label))
        text = str(key_of(label))
        if not isinstance(label, dt.date) or self.dialect.name == "sqlite":
            return self.string(text)
        its_type = self._types["timestamp"] if isinstance(label, dt.datetime) else "DATE"
        return f"CAST({self.string(text.replace('T', ' '))} AS {its_type})"

    def greatest(self, operands: Sequence[str]) -> str:
        return nested(operands, lambda some: f"{self.dialect.greatest}({', '.join(some)})")

    def table(self, name: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        """A named table of constants, for a WITH clause."""
        lines = [", ".join(row) for row in rows]
        head = f"{name} ({', '.join(columns)})"
        match self.dialect.constants:
            case "values":
                body = _values(lines)
            case "rows":
                body = _values(lines, "ROW")
            case "from values":
                starts = range(0, len(lines), _MOST_VALUES)
                lists = (_values(lines[i : i + _MOST_VALUES]) for i in starts)
                body = "\n  UNION ALL ".join(f"SELECT * FROM ({each})" for each in lists)
            case "array":
                # The first struct names the fields of all.
                named = ", ".join(map("{} AS {}".format, rows[0], columns))
                structs = ",\n    ".join(f"STRUCT({line})" for line in [named, *lines[1:]])
                head, body = name, f"SELECT * FROM UNNEST([\n    {structs}\n  ])"
            case "union":
                # In groups, since a flat chain is parsed to a depth of its length.
                selects = [f"SELECT {line}" for line in lines]
                body = nested(selects, lambda some: "(" + "\n    UNION ALL ".join(some) + ")")
        return f"{head} AS (\n  {body}\n)"


def _values(lines: Sequence[str], keyword: str = "") -> str:
    return "VALUES\n" + ",\n".join(f"    {keyword}({line})" for line in lines)


def table_parts(table: object) -> list[str]:
    """Split a table's name at its dots, except inside a part that is in quotes.

    >>> table_parts('sales."2024.q1"'), table_parts("it's; here")
    (['sales', '2024.q1'], ["it's; here"])
    """
    parts = list(_PART.finditer(table)) if isinstance(table, str) else []
    if not parts or ".".join(part[0] for part in parts) != table:
        raise InputError(
            f"{quoted(table)} is not the name of a table.",
            "Give one such as customers or sales.customers.",
        )
    return [
        part[3] or (part[1].replace('""', '"') if part[1] else part[2].replace("``", "`"))
        for part in parts
    ]


def number(x: float, digits: int | None = None) -> str:
    """A finite number. Without an exponent, most databases would read it as a decimal.

    >>> number(0.1), number(-2.5e-7)
    ('0.1e0', '-2.5e-07')
    """
    text = repr(float(x)) if digits is None else f"{x:.{digits}g}"
    return text if "e" in text else f"{text}e0"


def sum_of(operands: Sequence[str]) -> str:
    return nested(operands, lambda some: f"({' + '.join(some)})")


def nested(operands: Sequence[str], join: Callable[[Sequence[str]], str]) -> str:
    """Apply an associative operation, in groups if there are too many operands for one."""
    while len(operands) > 1:
        groups = (operands[i : i + _MOST_OPERANDS] for i in range(0, len(operands), _MOST_OPERANDS))
        operands = [join(group) if len(group) > 1 else group[0] for group in groups]
    return operands[0]


class Query:
    """The WITH clause so far. Every step calls its source `t`."""

    def __init__(self, writer: Writer, table: Sequence[str]) -> None:
        self.writer = writer
        self.source = ".".join(map(writer.name, table))
        self.lookups: list[str] = []
        self.widest = 0  # The most columns in any step.
        self._steps: list[str] = []
        self._prefix = "nb_"
        while table[-1].lower().startswith(self._prefix):  # Our names must not hide the table's.
            self._prefix += "_"

    def add_lookup(self, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
        name = f"{self._prefix}lookup{len(self.lookups) + 1}"
        self.lookups.append(self.writer.table(name, columns, rows))
        return name

    def add_step(self, purpose: str, step: "Step", carried: Iterable[str]) -> None:
        """Select the step's own columns, and pass the `carried` ones on."""
        name = f"{self._prefix}{purpose}{len(self._steps) + 1}"
        lines = [f"{sql} AS {alias}" for alias, sql in step.columns.items()]
        replaced = set(step.results)
        passed = [column for column in dict.fromkeys(carried) if column not in replaced]
        self.widest = max(self.widest, len(lines) + len(passed))
        if passed:
            lines.insert(0, ", ".join(passed))
        dialect = self.writer.dialect
        hint = ""
        if dialect.broadcasts and step.joins:
            hint = f" /*+ BROADCAST({', '.join(step.joins)}) */"
        clauses = [
            f"SELECT{hint}\n    " + ",\n    ".join(lines),
            f"FROM {self.source} AS t",
            *(f"LEFT JOIN {table} ON {table}.k = {key}" for table, key in step.joins.items()),
            dialect.fence,
        ]
        self._steps.append(f"{name} AS (\n  " + "\n  ".join(filter(None, clauses)) + "\n)")
        self.source = name

    def add_greatest(self, name: str, columns: Sequence[str], carried: Iterable[str]) -> str:
        """Add a step that finds the greatest of these columns in each row."""
        step = Step(self)
        greatest = step.add(name, self.writer.greatest(columns))
        self.add_step(name, step, carried)
        return greatest

    def select(self, columns: Iterable[tuple[str, str]], order: str | None) -> str:
        """Finish with these names and expressions."""
        lines = ",\n  ".join(f"{sql} AS {self.writer.name(name)}" for name, sql in columns)
        tables = ",\n".join([*self.lookups, *self._steps])
        ending = f"\nORDER BY {order}" if order else ""
        return f"WITH\n{tables}\nSELECT\n  {lines}\nFROM {self.source} AS t{ending}"


@dataclass
class Step:
    """The columns that one SELECT makes, and the lookups that it joins to make them."""

    query: Query
    columns: dict[str, str] = field(default_factory=dict)
    joins: dict[str, str] = field(default_factory=dict)

    @property
    def results(self) -> list[str]:
        """The next step's names for the columns."""
        return [f"t.{alias}" for alias in self.columns]

    def add(self, alias: str, sql: str) -> str:
        """Add a column, and give the next step's name for it."""
        self.columns[alias] = sql
        return f"t.{alias}"

    def add_once(self, role: str, sql: str) -> str:
        """Add a numbered column, unless there is one with this expression already."""
        aliases = {known: alias for alias, known in self.columns.items()}
        return self.add(aliases.get(sql, f"{role}{len(self.columns) + 1}"), sql)

    def look_up(
        self, key: str, rows: Mapping[str, Sequence[str]], otherwise: Sequence[str]
    ) -> list[str]:
        """An expression for each cell of the row under `key`, or else for that of `otherwise`."""
        if not rows:
            return list(otherwise)
        if len(rows) <= _MOST_BRANCHES and len(rows) * len(otherwise) <= _MOST_CONSTANTS:
            cases = []
            for i, default in enumerate(otherwise):
                branches = " ".join(f"WHEN {k} THEN {row[i]}" for k, row in rows.items())
                cases.append(f"CASE {key} {branches} ELSE {default} END")
            return cases
        columns = [f"v{i}" for i in range(len(otherwise))]
        table = self.query.add_lookup(["k", *columns], [[k, *row] for k, row in rows.items()])
        self.joins[table] = key
        return [f"COALESCE({table}.{c}, {o})" for c, o in zip(columns, otherwise, strict=True)]
