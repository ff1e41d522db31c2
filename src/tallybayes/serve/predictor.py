"""One version of the model, as it answers requests."""

import asyncio
import contextlib
import functools
import hashlib
from typing import Any

import orjson

from tallybayes.errors import InputError
from tallybayes.export.predictions import PredictionColumns
from tallybayes.model import Model
from tallybayes.model.decisions import Policy
from tallybayes.notes import Notes
from tallybayes.serve.openapi import OPTIONS
from tallybayes.serve.rows import Refusal, Row, parsed, with_columns
from tallybayes.validation import check_number

_MOST_REASONS = 1000
_MOST_CELLS = 2_000_000  # Of one answer, which takes about a hundred bytes for each.
_QUICK_BYTES = 2**15  # More than this, or than one row, goes to a thread, so that none need wait.


class _Options:
    """A request's options, checked against a model."""

    def __init__(self, model: Model, as_json: bytes) -> None:
        option = orjson.loads(as_json).get
        check_number("reasons", option("reasons", 0), whole=True)
        if option("reasons", 0) > _MOST_REASONS:
            raise InputError(f"reasons is {option('reasons')}.", "Ask for at most 1,000.")
        policy = Policy.parse(
            model.classes, option("costs"), option("min_probability"), option("threshold")
        )
        self._columns = PredictionColumns(
            model,
            policy,
            Notes(),
            top=option("top"),
            n_reasons=option("reasons"),
            reasons_for=option("reasons_for"),
            min_familiarity=option("min_familiarity"),
        )
        self.most_rows = _MOST_CELLS // len(self._columns.names())

    def answer(self, rows: list[Row], unrelated: bool = False) -> dict[str, Any]:
        notes = Notes()
        records = self._columns.records(rows, notes, unrelated)
        return {"rows": records, "notes": [note.text for note in notes]}


class _Together:
    """Single rows that arrived together. Scoring 32 at once takes a third of the time."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.records: list[Row] = []

    def score(self, options: _Options) -> None:
        """Leave each row to be scored alone if there is a note or an error, which is for one."""
        if len(self.rows) > 1:
            with contextlib.suppress(Exception):
                answer = options.answer(self.rows, unrelated=True)
                self.records = [] if answer["notes"] else answer["rows"]


class Predictor:
    """Answers from a model that never changes. `content` is its file's."""

    def __init__(self, model: Model, content: bytes) -> None:
        if model.layout.form == "counts":
            raise InputError(
                "This model was trained on a sparse matrix, so it cannot read rows of JSON.",
                "Train on the texts themselves.",
            )
        self.model, self.sha256 = model, hashlib.sha256(content).hexdigest()
        self._needed = {str(name): name for name in model.settings.needed}
        self._options = functools.lru_cache(32)(functools.partial(_Options, model))
        self._waiting: dict[_Options, _Together] = {}
        # This builds the model's tables now, and not in the first request.
        self._options(b"{}").answer([dict.fromkeys(self._needed.values())])

    async def answer(self, body: bytes) -> bytes:
        """Turn the JSON of a request into that of its answer."""
        is_quick = len(body) <= _QUICK_BYTES
        options, rows = self._read(body) if is_quick else await asyncio.to_thread(self._read, body)
        if not is_quick or len(rows) != 1:
            return await asyncio.to_thread(lambda: orjson.dumps(options.answer(rows)))
        together = self._waiting.setdefault(options, _Together())
        number = len(together.rows)
        together.rows += rows
        await asyncio.sleep(0)  # Other requests that have arrived add their rows meanwhile.
        if self._waiting.get(options) is together:
            del self._waiting[options]
            together.score(options)
        if together.records:
            return orjson.dumps({"rows": [together.records[number]], "notes": []})
        return orjson.dumps(options.answer(rows))

    def _read(self, body: bytes) -> tuple[_Options, list[Row]]:
        rows, given = parsed(body, OPTIONS)
        options = self._options(orjson.dumps(given))
        if len(rows) > (most := options.most_rows):
            raise Refusal(413, f"There are {len(rows):,} rows.", f"Send at most {most:,} at once.")
        return options, with_columns(rows, self._needed)
