"""The model file: data only, with a version and a checksum. docs/files.md gives the layout.

The payload's JSON document has these keys:

- `tokeniser`: the version of the tokeniser. A model with text opens only under the same one.
- `form`, `target`: the form of the training data, such as `frame`, and the name of its label
  column
- `parameters`: the settings, as parameters of `NaiveBayes`, with the kind of every column
- `reasons`, `tuning`, `files`: why each column has its kind, what tuning tried, and a hash of each
  file learnt
- `conventions`: how the training files were written
- `clocks`: the zone of each column whose dates had one. Without this key, dates are read in UTC.
- `descriptions`: the text that has been counted as an imagined row of each described class
- `familiarity`: how typical some held-out rows were, in each text or vector column
- `large_group`: the weight of one of the largest groups of related rows
- `classes`, `class_counts`: the sorted labels, and the weight of each
- `declared`: the classes that `partial_fit` was told to expect
- `parts`: the counts of each column that is used, in order, then those of each pair, and then
  those of recurring rows
- `unweighted`, if rows had weights: `[classes, class_counts, parts]`, counting each row once

Each object in the JSON has a single key, which names a type that JSON lacks:

- `dict`: a list of `[key, value]` pairs
- `array`: `[dtype, shape, offset]`, in C order, with the offset counted from the end of the JSON
- `tuple`: a list
- `float`: `"inf"`, `"-inf"` or `"nan"`
- `date`, `datetime`: ISO 8601 text
- `kind`: `[name, options]`
- `pair`: a pair's columns and bin edges
- `recurring`: `[columns, weight, m]`
"""

import copyreg
import datetime as dt
import hashlib
import json
import math
import os
import struct
import zlib
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from tallybayes.atomic import replacing
from tallybayes.data.batches import Layout
from tallybayes.data.clocks import Clock
from tallybayes.data.conventions import FileConventions
from tallybayes.display import printable, quoted
from tallybayes.errors import InputError
from tallybayes.kernel.alphabet import TOKENISER_VERSION
from tallybayes.kinds.base import Kind
from tallybayes.kinds.pairs.options import Pair
from tallybayes.kinds.recurring import Recurring
from tallybayes.kinds.registry import kinds_by_name
from tallybayes.model.familiarity import Familiarity
from tallybayes.model.model import Model
from tallybayes.model.plan import Plan
from tallybayes.model.settings import Settings
from tallybayes.model.tally import Tally

FORMAT_VERSION = 3  # Each only adds to the one before, where an absent key means its default.
MAX_UNPACKED = 16 * 2**30

_MAGIC = b"\x89TALLY\r\n"
_HEADER = struct.Struct("<8sIQQ")  # magic, version, packed size, unpacked size
_DIGEST = 32
_DTYPES = ("<f8", "<i8", "<i4", "|u1")
_RESTORE = "Restore it from a copy, or train it again."


class ReadError(InputError, OSError):
    """A model file could not be opened."""


class NoSuchModel(ReadError, FileNotFoundError):
    pass


def save(model: Model, path: str | os.PathLike[str]) -> None:
    data = dumps(model)
    with replacing(path) as file:
        file.write(data)


def load(path: str | os.PathLike[str]) -> Model:
    name = printable(os.fspath(path))
    try:
        with open(path, "rb") as file:
            data = file.read(len(_MAGIC))
            data += file.read() if data == _MAGIC else b""
    except OSError as error:
        raise (NoSuchModel if isinstance(error, FileNotFoundError) else ReadError)(
            f"Cannot read the model {name}: {error.strerror}.", "Check its name and permissions."
        ) from None
    return loads(data, name)


def dumps(model: Model) -> bytes:
    arrays = bytearray()
    content = {
        "tokeniser": TOKENISER_VERSION,
        "form": model.layout.form,
        "target": model.target,
        "tuning": model.tuning,
        "files": model.files,
        "descriptions": model.descriptions,
        "familiarity": model.plan.familiarity and model.plan.familiarity.state(),
        "large_group": model.plan.large_group,
        "conventions": asdict(model.conventions),
        "clocks": {name: asdict(clock) for name, clock in model.layout.clocks.items()},
        "parameters": model.settings.parameters(),
        "reasons": model.reasons,
        "classes": model.classes,
        "declared": model.declared,
        "class_counts": model.tally.class_counts,
        "parts": model.tally.states(model.settings.parts),
    }
    if rows := model.tally.unweighted:
        content["unweighted"] = [rows.classes, rows.class_counts, rows.states(model.settings.parts)]
    text = json.dumps(_encode(content, arrays), separators=(",", ":")).encode()
    pieces: list[bytes | bytearray] = [struct.pack("<Q", len(text)), text, arrays]
    size = sum(len(piece) for piece in pieces)
    if size > MAX_UNPACKED:
        raise InputError(
            f"The model takes {size / 2**30:.0f} GiB, more than a model file holds.",
            "Ignore the columns with the most values, or count fewer n-grams.",
        )
    packer = zlib.compressobj(1)
    packed = b"".join([*map(packer.compress, pieces), packer.flush()])
    body = _HEADER.pack(_MAGIC, FORMAT_VERSION, len(packed), size) + packed
    return body + hashlib.sha256(body).digest()


def loads(data: bytes, name: str = "The pickled model") -> Model:
    """Read a model from bytes. Pickles call this, so its name and place must not change."""
    packed, size = _unwrap(data, name)
    try:
        payload = zlib.decompressobj().decompress(packed, size + 1)
        if len(payload) != size:
            raise ValueError("its size is wrong")
        end = 8 + struct.unpack_from("<Q", payload)[0]
        content = _decode(json.loads(payload[8:end]), memoryview(payload)[end:])
        model = _build(content)
    except MemoryError:
        raise InputError(
            f"{name} unpacks to {size / 2**20:,.0f} MiB, and there is not that much memory.",
            "Open it on a larger machine.",
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError,
            zlib.error, struct.error) as error:  # fmt: skip
        raise InputError(f"{name} is damaged: {printable(error, 200)}.", _RESTORE) from None
    if model.settings.reading("text") and content.get("tokeniser") != TOKENISER_VERSION:
        raise InputError(
            f"{name} counted its words with a tokeniser that this release lacks.",
            "Upgrade tallybayes, or train it again.",
        )
    return model


# A pickle holds the model file's bytes, so it stays readable as the classes change.
copyreg.pickle(Model, lambda model: (loads, (dumps(model),)))


def _unwrap(data: bytes, name: str) -> tuple[memoryview, int]:
    if not data or not _MAGIC.startswith(data[: len(_MAGIC)]):
        raise InputError(
            f"{name} is not a tallybayes model{'' if data else ': it is empty'}.",
            "Give a file written by save().",
            "Give a file written by tallybayes train; the model comes before the data.",
        )
    if len(data) < _HEADER.size:
        raise InputError(f"{name} is truncated: it has only {len(data)} bytes.", _RESTORE)
    _, version, packed_size, size = _HEADER.unpack_from(data)
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} is in format {version}, newer than this release reads ({FORMAT_VERSION}).",
            "Upgrade tallybayes.",
        )
    whole, view = _HEADER.size + packed_size + _DIGEST, memoryview(data)
    if len(data) < whole:
        raise InputError(f"{name} is truncated: it has {len(data):,} of {whole:,} bytes.", _RESTORE)
    if len(data) > whole or hashlib.sha256(view[:-_DIGEST]).digest() != data[-_DIGEST:]:
        raise InputError(f"{name} is damaged or altered: its checksum does not match.", _RESTORE)
    if size > MAX_UNPACKED:
        raise InputError(f"{name} unpacks to more than {MAX_UNPACKED >> 30} GiB.", _RESTORE)
    return view[_HEADER.size : -_DIGEST], size


def _build(content: dict[str, Any]) -> Model:
    layout = Layout(content["form"], tuple(content["parameters"]["kinds"]))
    settings = Settings.parse(layout, **content["parameters"])
    settings.check_classes(content["classes"])
    tally = Tally.restored(
        content["classes"], content["class_counts"], settings.parts, content["parts"]
    )
    if "unweighted" in content:
        classes, class_counts, states = content["unweighted"]
        tally.unweighted = Tally.restored(classes, class_counts, settings.parts, states)
    reasons = {name: str(content["reasons"][name]) for name in layout.names}
    files = [str(fingerprint) for fingerprint in content.get("files", [])]
    conventions = FileConventions(**content.get("conventions", {}))
    tuning = content["tuning"]
    if tuning is not None:  # Format 1 does not say how much had been learnt when it was tuned.
        tuning = {**tuning, "learnt": float(tuning.get("learnt", tally.class_counts.sum()))}
    if tuning is not None and "recurring" not in content["parameters"]:  # Before format 3.
        settings = settings.without_extrapolating(tally.dates)
    plan = Plan(layout, settings, reasons, content["target"], tuning)
    plan = plan.with_groups_of(float(content.get("large_group", 1)))
    if "clocks" in content:
        clocks = {name: Clock(**clock) for name, clock in content["clocks"].items()}
    else:
        dated = [name for name in settings.reading("quantity") if tally.of(name).unit == "date"]
        clocks = dict.fromkeys(dated, Clock(always_utc=True))
    if content.get("familiarity"):
        plan = replace(plan, familiarity=Familiarity.restored(content["familiarity"]))
    declared, described = content.get("declared", []), dict(content.get("descriptions", {}))
    return Model(
        plan.with_clocks(clocks),
        tally,
        files,
        conventions,
        declared=declared,
        descriptions=described,
    )


def _encode(value: Any, arrays: bytearray) -> Any:
    """Turn a value into JSON. Whatever JSON lacks becomes an object with one key, its tag."""
    match value:
        case np.ndarray():
            array = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
            start = len(arrays)
            arrays += array.reshape(-1).view(np.uint8).data
            return {"array": [array.dtype.str, array.shape, start]}
        case np.generic():
            return _encode(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"float": repr(value)}
        case None | str() | int() | float():
            return value
        case list():
            return [_encode(item, arrays) for item in value]
        case tuple():
            return {"tuple": _encode(list(value), arrays)}
        case dict():
            return {"dict": _encode([list(item) for item in value.items()], arrays)}
        case dt.date():
            return {"datetime" if isinstance(value, dt.datetime) else "date": value.isoformat()}
        case Kind():
            return {"kind": _encode([value.name, value.options], arrays)}
        case Pair():
            return {"pair": _encode(asdict(value), arrays)}
        case Recurring():
            return {"recurring": _encode([value.columns, value.weight, value.m], arrays)}
    raise InputError(
        f"A model file cannot hold the {type(value).__name__} {quoted(value)}.",
        "Use strings or numbers as column names and labels.",
    )


def _decode(value: Any, arrays: memoryview) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, inner),) = value.items()
    inner = _decode(inner, arrays)
    match tag:
        case "array" if inner[0] in _DTYPES:
            dtype, shape, start = inner
            array = np.frombuffer(arrays, dtype, math.prod(shape), start).reshape(shape)
            return array.astype(array.dtype.newbyteorder("="), copy=False)
        case "float" | "tuple" | "dict":
            return {"float": float, "tuple": tuple, "dict": dict}[tag](inner)
        case "date" | "datetime":
            return (dt.date if tag == "date" else dt.datetime).fromisoformat(inner)
        case "kind":
            return kinds_by_name()[inner[0]](**inner[1])
        case "pair":
            return Pair(**inner)
        case "recurring":
            return Recurring(*inner)
    raise ValueError(f"it holds an unknown {tag}")
