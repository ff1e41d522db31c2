"""What differs between databases, beyond the quoting and type names that sqlglot knows."""

import unicodedata
from dataclasses import dataclass, replace
from typing import Literal

from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.export.names import NameRules, lower_ascii

_NOT_NAN = "NULLIF(CAST({x} AS {double}), CAST('NaN' AS {double}))"
_TEXT = "TRIM(CAST({x} AS {string}))"
# What follows the time in ISO 8601 text, such as +10:00 or Z, and what comes before that.
_OFFSET = f"LTRIM(SUBSTR({_TEXT}, 17), ':.0123456789 ')"
_BEFORE_OFFSET = f"NULLIF(SUBSTR({_TEXT}, 1, LENGTH({_TEXT}) - LENGTH({_OFFSET})), '')"
_WITHOUT_OFFSET = "REGEXP_REPLACE({x}, '(?<=:[0-9.:]{{2,12}}) ?[-+Z].*', '')"
_ENDS_IN_UTC = " OR ".join(f"{_TEXT} LIKE '%{end}'" for end in ("Z", "+00", "+0000", "+00:00"))
_CONTROL = r"[\x00-\x1f\x7f-\x9f]"


@dataclass(frozen=True)
class Dialect:
    """How to read a cell {x} as Python would, what to write, and how to steer the query planner.

    Attributes
    ----------
    text, number, date, duration
        The cell as a string, as a double, or as seconds. NaN becomes NULL. A date counts from 1970
        on its own clock, which is UTC if its type keeps no offset.
    is_utc
        Whether a date is a moment in UTC, and not a time on some local clock.
    date_in_utc
        As `date`, less any offset that it was written with.
    case_sensitive
        Sheds a string's collation, where `text` does not.
    is_real, real
        Whether the cell is a number whose text may not be Python's, such as a float or a decimal,
        and if so its value as a category. By way of text, a single-precision 1.2 stays 1.2, and
        the cast compiles for a column of any type.
    casts_booleans, ignores_trailing_spaces
        Whether a boolean can be cast to a string, and whether 'a ' equals 'a'.
    escaped, character, holds_nul
        A pattern for the characters of a string that are given by number, the function that does
        so, and whether a string can hold character 0.
    introducer
        Marks a literal as UTF-8, where a client may assume another encoding.
    timestamp
        The type that keeps microseconds, if sqlglot's does not.
    digits
        Significant digits for a bin's edge, if its shortest form will not do.
    constants
        How a table of constants is written. See `Writer.table`.
    fence
        Stops a step from being pasted into the next, which would work out every score again
        wherever it is mentioned.
    reorders
        Whether a join with a small table may shuffle the rows, and a sort is a fair price.
    broadcasts
        Whether to ask for lookups to be sent to every executor, so that no rows move.
    expands_variables
        Whether ${name} is replaced before the query is parsed, even inside quotes.
    longest_query, most_columns
        The default limits on a query's bytes and a step's columns, if a model could reach them.
    """

    name: str
    names: NameRules
    date: str
    is_utc: str = _ENDS_IN_UTC
    date_in_utc: str | None = None
    duration: str = "{x}"
    text: str = "CAST({x} AS {string})"
    number: str = "CAST({x} AS {double})"
    case_sensitive: str = "{x}"
    is_real: str | None = None
    real: str = "CAST(CAST({x} AS {string}) AS {double})"
    casts_booleans: bool = True
    ignores_trailing_spaces: bool = False
    escaped: str = _CONTROL
    character: str = "CHR({})"
    holds_nul: bool = True
    introducer: str = ""
    timestamp: str | None = None
    digits: int | None = None
    greatest: str = "GREATEST"
    constants: Literal["values", "rows", "from values", "array", "union"] = "values"
    fence: str = ""
    reorders: bool = False
    broadcasts: bool = False
    expands_variables: bool = False
    longest_query: int | None = None
    most_columns: int | None = None


_DUCKDB = Dialect(
    "duckdb",
    NameRules(lower_ascii),
    text='CAST({x} AS TEXT) COLLATE "C"',
    number=_NOT_NAN,
    date=(
        "EPOCH_US(CASE WHEN TYPEOF({x}) = 'TIMESTAMP WITH TIME ZONE' "
        "THEN TIMEZONE('UTC', CAST({x} AS TIMESTAMPTZ)) "
        "WHEN REGEXP_MATCHES(TYPEOF({x}), '^(DATE|TIMESTAMP)') THEN CAST({x} AS TIMESTAMP) "
        f"ELSE COALESCE(TRY_STRPTIME({_TEXT}, '%Y%m%d'), CAST({_BEFORE_OFFSET} AS TIMESTAMP)) "
        "END) / 1e6"
    ),
    is_utc=(
        "TYPEOF({x}) = 'TIMESTAMP WITH TIME ZONE' "
        f"OR TYPEOF({{x}}) = 'VARCHAR' AND ({_ENDS_IN_UTC})"
    ),
    date_in_utc="EPOCH_US({x}) / 1e6",
    duration="EPOCH_US({x}) / 1e6",
    is_real="REGEXP_MATCHES(TYPEOF({x}), '^(DOUBLE|FLOAT|DECIMAL)')",
    reorders=True,
)

_MYSQL_TYPE = "JSON_TYPE(JSON_EXTRACT(JSON_ARRAY({x}), '$[0]'))"  # It has no TYPEOF.
_MYSQL = Dialect(
    "mysql",
    NameRules(longest=64, allows=lambda c: c <= "\uffff", ends_in_space=False),
    text="CAST({x} AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_0900_bin",
    # Only UNIX_TIMESTAMP reads a TIMESTAMP without going through the session's zone.
    date=(
        f"IF({_MYSQL_TYPE} = 'TIMESTAMP', UNIX_TIMESTAMP({{x}}) * 1000000, "
        f"TIMESTAMPDIFF(MICROSECOND, '1970-01-01', IF({_MYSQL_TYPE} = 'STRING', "
        f"{_WITHOUT_OFFSET}, {{x}}))) / 1e6"
    ),
    is_utc=f"{_MYSQL_TYPE} = 'TIMESTAMP' OR {_ENDS_IN_UTC}",
    # TIME_TO_SEC drops the fraction of a second, and would read the number 130 as 1:30.
    duration=(
        f"IF({_MYSQL_TYPE} IN ('TIME', 'STRING'), (TRUNCATE(TIME_TO_SEC({{x}}), 0) * 1e6 "
        "+ SIGN(TIME({x})) * MICROSECOND({x})) / 1e6, CAST({x} AS DOUBLE))"
    ),
    is_real=f"{_MYSQL_TYPE} IN ('DOUBLE', 'DECIMAL', 'BIT')",
    # The text of a BIT is its bytes.
    real=f"IF({_MYSQL_TYPE} = 'BIT', CAST({{x}} AS DOUBLE), CAST(CAST({{x}} AS CHAR) AS DOUBLE))",
    escaped=rf"{_CONTROL}|\\",  # What a backslash means depends on NO_BACKSLASH_ESCAPES.
    character="CONVERT(CHAR({} USING utf16) USING utf8mb4)",
    introducer="_utf8mb4",
    timestamp="DATETIME(6)",
    constants="rows",
    fence="LIMIT 18446744073709551615",
    reorders=True,
    longest_query=64 * 2**20,
    most_columns=4096,
)

_IS_TIMESTAMPTZ = "PG_TYPEOF({x}) = CAST('timestamptz' AS REGTYPE)"
_POSTGRES = Dialect(
    "postgres",
    NameRules(str, longest=63, in_bytes=True),
    text='CAST({x} AS TEXT) COLLATE "C"',
    number=_NOT_NAN,
    # By way of text, so that it compiles for a column of any type. A TIMESTAMP drops an offset.
    date=(
        f"CASE WHEN {_IS_TIMESTAMPTZ} "
        f"THEN EXTRACT(EPOCH FROM CAST({_TEXT} AS TIMESTAMPTZ)) "
        f"ELSE EXTRACT(EPOCH FROM CAST(NULLIF({_TEXT}, '') AS TIMESTAMP)) END"
    ),
    is_utc=f"{_IS_TIMESTAMPTZ} OR {_ENDS_IN_UTC}",
    date_in_utc="EXTRACT(EPOCH FROM {x})",
    duration="EXTRACT(EPOCH FROM {x})",
    is_real="CAST(PG_TYPEOF({x}) AS TEXT) IN ('double precision', 'real', 'numeric')",
    escaped=rf"{_CONTROL}|\\",  # What a backslash means depends on standard_conforming_strings.
    holds_nul=False,
    fence="OFFSET 0",
    most_columns=1664,
    reorders=True,
)

_SPARK = Dialect(
    "spark",
    NameRules(),
    # By way of bytes, to shed any collation. COLLATE itself is unknown before Spark 4.
    text="CAST(CAST(CAST({x} AS STRING) AS BINARY) AS STRING)",
    number=_NOT_NAN,
    # A cast to TIMESTAMP would read dates and zoneless times in the session's zone.
    date=(
        "CASE WHEN TYPEOF({x}) = 'timestamp' THEN UNIX_MICROS(CAST({x} AS TIMESTAMP)) / 1e6 ELSE "
        f"CAST(IF(TYPEOF({{x}}) = 'string', CAST(NULLIF({_WITHOUT_OFFSET}, '') AS TIMESTAMP_NTZ), "
        "CAST({x} AS TIMESTAMP_NTZ)) - TIMESTAMP_NTZ '1970-01-01' AS DECIMAL(20, 6)) END"
    ),
    is_utc=f"TYPEOF({{x}}) = 'timestamp' OR {_ENDS_IN_UTC}",
    duration="CAST(CAST({x} AS INTERVAL DAY TO SECOND) AS DECIMAL(20, 6))",
    is_real="TYPEOF({x}) RLIKE '^(double|float|decimal)'",
    escaped=rf"{_CONTROL}|\$(?=\{{)",
    expands_variables=True,
    broadcasts=True,
)

# STRFTIME rounds to milliseconds, so the fraction of a second is read apart.
_SQLITE_MICROSECONDS = "IIF(SUBSTR({x}, 20, 1) = '.', ROUND(('0' || SUBSTR({x}, 20)) * 1e6), 0)"
_SQLITE = Dialect(
    "sqlite",
    NameRules(lower_ascii),
    # A cast has text affinity, with which SQLite scans a lookup for every row. This has none.
    text="({x} || '') COLLATE BINARY",
    # A bare cast would read '', which is how SQLite imports an empty CSV cell, as zero.
    number="CASE WHEN {x} = CAST({x} AS NUMERIC) THEN CAST({x} AS REAL) END",
    date=(
        f"CASE WHEN {_TEXT} GLOB '[12][09][0-9][0-9][01][0-9][0-3][0-9]' THEN STRFTIME('%s', "
        "SUBSTR({x}, 1, 4) || '-' || SUBSTR({x}, 5, 2) || '-' || SUBSTR({x}, 7)) "
        "WHEN TYPEOF({x}) <> 'text' THEN {x} ELSE "
        f"(STRFTIME('%s', SUBSTR({_BEFORE_OFFSET}, 1, 19)) * 1e6 "
        f"+ {_SQLITE_MICROSECONDS}) / 1e6 END"
    ),
    is_utc=f"TYPEOF({{x}}) <> 'text' AND LENGTH({{x}}) <> 8 OR {_ENDS_IN_UTC}",
    date_in_utc=(
        "CASE WHEN TYPEOF({x}) <> 'text' THEN {x} ELSE "
        "(STRFTIME('%s', SUBSTR({x}, 1, 19) || LTRIM(SUBSTR({x}, 20), '.0123456789')) * 1e6 "
        f"+ {_SQLITE_MICROSECONDS}) / 1e6 END"
    ),
    duration="CASE WHEN {x} = CAST({x} AS NUMERIC) THEN {x} END",
    is_real="TYPEOF({x}) = 'real'",
    real="{x}",
    character="CHAR({})",
    digits=17,  # SQLite misreads the last bit of about 1 shortest form in 10,000.
    greatest="MAX",
    fence="LIMIT -1 OFFSET 0",
    most_columns=2000,
)

# The rest follow their databases' documentation, and have never been run there.


def _bigquery_allows(character: str) -> bool:
    category = unicodedata.category(character)
    return category[0] in "LMN" or category in ("Pc", "Pd") or character in " &%=+:'<>#|"


_BIGQUERY = Dialect(
    "bigquery",
    NameRules(longest=300, allows=_bigquery_allows),
    number="IF(IS_NAN(CAST({x} AS FLOAT64)), NULL, CAST({x} AS FLOAT64))",
    date="UNIX_MICROS(CAST({x} AS TIMESTAMP)) / 1e6",
    case_sensitive="COLLATE({x}, '')",
    constants="array",
    longest_query=2**20,
    most_columns=10_000,
)

_DATABRICKS = replace(_SPARK, name="databricks", names=NameRules(longest=255))

_REDSHIFT = Dialect(
    "redshift",
    NameRules(lower_ascii, longest=127, in_bytes=True, allows=str.isprintable),
    number=_NOT_NAN,
    date="DATEDIFF(MICROSECOND, TIMESTAMP '1970-01-01', CAST({x} AS TIMESTAMP)) / 1e6",
    case_sensitive="COLLATE({x}, 'case_sensitive')",
    casts_booleans=False,
    ignores_trailing_spaces=True,
    escaped=r"[\x00-\x1f\x7f]",  # Its CHR gives NULL beyond ASCII.
    holds_nul=False,
    constants="union",
    longest_query=16 * 2**20,
    most_columns=1664,
)

_SNOWFLAKE = Dialect(
    "snowflake",
    NameRules(str, longest=255),
    number=_NOT_NAN,
    # A DATE has no EPOCH_MICROSECOND, and adding no seconds makes it a timestamp without a zone.
    date="DATE_PART(EPOCH_MICROSECOND, DATEADD(SECOND, 0, {x})) / 1e6",
    is_utc="LEFT(SYSTEM$TYPEOF({x}), 12) IN ('TIMESTAMP_TZ', 'TIMESTAMP_LT')",
    case_sensitive="COLLATE({x}, 'utf8')",
    constants="from values",
)

_TRINO = Dialect(
    "trino",
    NameRules(),
    number="IF(IS_NAN(CAST({x} AS DOUBLE)), NULL, CAST({x} AS DOUBLE))",
    # TO_UNIXTIME would read dates and zoneless times in the session's zone. It also adds the
    # milliseconds and the rest apart, which can leave its last bit wrong.
    date=(
        "ROUND(TO_UNIXTIME(CASE WHEN TYPEOF({x}) LIKE '%with time zone' "
        "THEN CAST({x} AS TIMESTAMP(6) WITH TIME ZONE) "
        "ELSE WITH_TIMEZONE(CAST({x} AS TIMESTAMP(6)), 'UTC') END) * 1e6) / 1e6"
    ),
    is_utc="TYPEOF({x}) LIKE '%with time zone'",
    duration="TO_MILLISECONDS({x}) / 1e3",
    timestamp="TIMESTAMP(6)",
    longest_query=1_000_000,
)

_RUN = (_DUCKDB, _POSTGRES, _SPARK, _SQLITE, _MYSQL)
_NOT_RUN = (_BIGQUERY, _DATABRICKS, _REDSHIFT, _SNOWFLAKE, _TRINO)
DIALECTS = {dialect.name: dialect for dialect in (*_RUN, *_NOT_RUN)}
_OTHER_NAMES = {"postgresql": "postgres", "sqlite3": "sqlite", "sparksql": "spark"}


def dialect_named(name: object) -> Dialect:
    lowered = str(name).lower()
    try:
        return DIALECTS[_OTHER_NAMES.get(lowered, lowered)]
    except KeyError:
        raise InputError(
            f"There is no SQL dialect {quoted(name)}.",
            f"Choose from {listing(DIALECTS, len(DIALECTS))}.",
        ) from None
