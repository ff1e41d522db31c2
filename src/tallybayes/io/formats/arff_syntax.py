"""The grammar of ARFF, Weka's format: attribute declarations, and dense and sparse rows."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from tallybayes.display import counted, quoted
from tallybayes.io.values import dates

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_TOKEN = re.compile(rf"""{_QUOTED}|[{{}},]|%.*|\d++(?= +['"])|[^\s{{}},%'"][^\t{{}},%]*+|['"]""")
_WORD = re.compile(rf"""{_QUOTED}|[^\s'"]++""")
_SPECIAL = re.compile(r"""['"{}%\t]""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|[a-z]+)(.*)", re.IGNORECASE)
_SPARSE_INDEX = re.compile(r"(\d{1,9})(?: +(.+))?", re.ASCII)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "DDD": "%j", "EEEE": "%A", "EEE": "%a", "E": "%a", "a": "%p"},
    **{"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "m": "%M", "ss": "%S", "s": "%S"},
    **{"SSS": "%f", "S": "%f", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z", "z": "%Z"},
}

Value = float | str | datetime | None


class ArffError(Exception):
    """What is wrong with a line, as words that can follow "line 12"."""


@dataclass(frozen=True)
class Attribute:
    """A declared column. `type` is "numeric", "nominal", "string" or "date"."""

    name: str
    type: str
    levels: dict[str, None] | None = None
    date_format: str | None = None

    @property
    def zero(self) -> Value:
        """What a sparse row means by leaving this attribute out."""
        if self.levels:
            return next(iter(self.levels))
        if self.type == "date":
            return datetime(1970, 1, 1)
        return 0.0 if self.type == "numeric" else None

    def value(self, token: str) -> Value:
        if token in ("?", ""):
            return None
        text = _unquoted(token)
        try:
            if self.type == "numeric":
                return _number(text)
            if self.type == "date":
                return self._date(text)
        except (ValueError, OverflowError, re.error):
            raise self._bad_value(text, f"is not a {self.type} value") from None
        if self.levels is not None and text not in self.levels:
            raise self._bad_value(text, "is not among its declared values")
        return text

    def _date(self, text: str) -> datetime:
        if self.date_format is None:
            moment = None if dates.needs_order(text) else dates.parse_date(text, "ymd")
            if moment is None:
                raise ValueError(text)
            return moment
        moment = datetime.strptime(text, self.date_format)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment

    def _bad_value(self, text: str, reason: str) -> ArffError:
        return ArffError(f"has {quoted(text)} for {quoted(self.name)}, which {reason}")


def _number(text: str) -> float:
    if "_" in text:
        raise ValueError(text)  # Python alone reads 1_0 as ten.
    return float(text)


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if len(token) == 1 or token[-1] != token[0]:
        raise ArffError("has a quote that is never closed")
    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", _unescaped, token[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPES.get(code, code)


def _tokens(line: str) -> list[str]:
    return [token.rstrip() for token in _TOKEN.findall(line) if token[0] != "%"]


def _values(tokens: list[str]) -> list[str]:
    """Drop the commas, leaving an empty value between two that are adjacent."""
    values = []
    for before, token in zip([",", *tokens], tokens, strict=False):
        if token in ("{", "}"):
            raise ArffError("has a brace out of place")
        if token != "," or before == ",":
            values.append("" if token == "," else token)
    return values


def parse_attribute(line: str) -> Attribute:
    found = _ATTRIBUTE.fullmatch(line)
    if not found:
        raise ArffError("is not of the form @attribute NAME TYPE")
    name, kind, rest = _unquoted(found[1]), found[2].lower(), _tokens(found[3])
    name = name.encode(errors="replace").decode()
    if kind == "{":
        if rest[-1:] != ["}"]:
            raise ArffError("has a list of values that is never closed")
        tokens = [token for token in _values(rest[:-1]) if token]
        if len(tokens) == 1:  # {a b c} is three values.
            tokens = _WORD.findall(tokens[0]) + tokens
        levels = dict.fromkeys(map(_unquoted, tokens))
        return Attribute(name, "nominal", levels=levels)
    if kind in ("numeric", "real", "integer"):
        return Attribute(name, "numeric")
    if kind == "string":
        return Attribute(name, "string")
    if kind == "date":
        return Attribute(name, "date", date_format=_strptime(_unquoted(rest[0])) if rest else None)
    raise ArffError(f"declares the type {quoted(kind)}, not numeric, string, date or a list")


def _strptime(java_format: str) -> str:
    def translate(part: re.Match[str]) -> str:
        if not part[1]:
            return (part[0].strip("'") or "'").replace("%", "%%")
        if part[0] not in _JAVA_FIELDS:
            raise ArffError(f"has a date format with the unknown field {quoted(part[0])}")
        return _JAVA_FIELDS[part[0]]

    return re.sub(r"([A-Za-z])\1*|'[^']*'|%", translate, java_format)


def split_weight(line: str) -> tuple[list[str], float | None]:
    """Give the tokens of a row, and the weight in braces at its end, if there is one."""
    tokens = _tokens(line)
    if len(tokens) < 4 or (tokens[-3], tokens[-1]) != ("{", "}"):
        return tokens, None
    try:
        return tokens[: -4 if tokens[-4] == "," else -3], _number(tokens[-2])
    except ValueError:
        raise ArffError(f"has the weight {quoted(tokens[-2])}, which is not a number") from None


def parse_row(
    line: str, attributes: list[Attribute], zeros: list[Value]
) -> tuple[list[Value], float | None]:
    """Read a row and its weight. `zeros` has each attribute's `zero`."""
    weight = None
    if _SPECIAL.search(line):
        tokens, weight = split_weight(line)
        if tokens[:1] == ["{"] and tokens[-1] == "}":
            return _sparse(tokens[1:-1], attributes, zeros), weight
        cells = _values(tokens)
    else:
        cells = [cell.strip() for cell in line.split(",")]
    if len(cells) == len(attributes) + 1 and not cells[-1]:
        cells.pop()
    if len(cells) < len(attributes):  # To Weka, a space separates values as a comma does.
        cells = [word for cell in cells for word in _WORD.findall(cell) or [""]]
    if len(cells) != len(attributes):
        raise ArffError(f"has {counted(len(cells), 'value')} for {len(attributes):,} attributes")
    return list(map(Attribute.value, attributes, cells)), weight


def _sparse(tokens: list[str], attributes: list[Attribute], zeros: list[Value]) -> list[Value]:
    row = zeros.copy()
    values = _values(tokens)
    words = _WORD.findall(values[0]) if len(values) == 1 else []
    if len(words) > 2 and len(words) % 2 == 0:
        values = words  # Spaces alone may separate the entries.
    entries = iter(values)
    for entry in entries:
        found = _SPARSE_INDEX.fullmatch(entry)
        token = found and (found[2] or next(entries, None))
        if not found or not token or int(found[1]) >= len(attributes):
            raise ArffError(f"has {quoted(entry)} where an attribute's index and value should be")
        row[int(found[1])] = attributes[int(found[1])].value(token)
    return row
