"""One version of the model, as it answers requests."""

import asyncio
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
        self._waiting: dict[_Options, list[tuple[Row, asyncio.Future[bytes]]]] = {}
        # This builds the model's tables now, and not in the first request.
        self._options(b"{}").answer([dict.fromkeys(self._needed.values())])

    async def answer(self, body: bytes) -> bytes:
        """Turn the JSON of a request into that of its answer."""
        is_quick = len(body) <= _QUICK_BYTES
        options, rows = self._read(body) if is_quick else await asyncio.to_thread(self._read, body)
        if not is_quick or len(rows) != 1:
            return await asyncio.to_thread(lambda: orjson.dumps(options.answer(rows)))
        loop = asyncio.get_running_loop()
        if options not in self._waiting:
            self._waiting[options] = []
            loop.call_soon(self._answer_waiting, options)
        future: asyncio.Future[bytes] = loop.create_future()
        self._waiting[options].append((rows[0], future))
        return await future

    def _read(self, body: bytes) -> tuple[_Options, list[Row]]:
        rows, given = parsed(body, OPTIONS)
        options = self._options(orjson.dumps(given))
        if len(rows) > (most := options.most_rows):
            raise Refusal(413, f"There are {len(rows):,} rows.", f"Send at most {most:,} at once.")
        return options, with_columns(rows, self._needed)

    def _answer_waiting(self, options: _Options) -> None:
        """Score together the single rows that arrived together: 32 take only four times as long."""
        waiting = [each for each in self._waiting.pop(options) if not each[1].cancelled()]
        shared = _shared_answers(options, [row for row, _ in waiting]) if waiting[1:] else None
        for i, (row, future) in enumerate(waiting):
            try:
                future.set_result(orjson.dumps(shared[i] if shared else options.answer([row])))
            except Exception as error:
                future.set_exception(error)


def _shared_answers(options: _Options, rows: list[Row]) -> list[dict[str, Any]] | None:
    """Answer several clients, unless there is a note or an error, which must go to only one."""
    try:
        answer = options.answer(rows, unrelated=True)
    except Exception:  # Scoring each row alone raises it again, for the client whose it is.
        return None
    return None if answer["notes"] else [{"rows": [row], "notes": []} for row in answer["rows"]]
