"""The model file behind a server: following it as it is replaced, and learning into it."""

import asyncio
import collections
import hashlib
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tallybayes import atomic
from tallybayes.data.cells import key_of
from tallybayes.data.labels import indices_in
from tallybayes.display import listing, printable, quoted
from tallybayes.errors import InputError
from tallybayes.model import Model, file
from tallybayes.notes import Notes
from tallybayes.serve.predictor import Predictor
from tallybayes.serve.rows import Refusal, Row, with_columns
from tallybayes.training import LocalSource, updates

Answer = dict[str, Any]

_LONGEST_TICK = 2  # Seconds within which a file system may give two changes the same time.


class ServedFile:
    """The newest whole version of a model file.

    A model is never changed once it answers requests. Learning works on another that it loads
    from the file, so that predictions see the old one or the new.

    Attributes
    ----------
    problem : str or None
        Why the file, as it now is, is not the version that answers.
    """

    def __init__(self, path: str, target: str | None, log: Callable[[str], None]) -> None:
        self.path, self._target, self._log = path, target, log
        self.problem: str | None = None
        self._version = _version_of(path)
        self.predictor = self._loaded(self._content())
        self._swapping = threading.Lock()
        self._learner = ThreadPoolExecutor(1)
        self._waiting: collections.deque[tuple[list[Row], Future[Answer]]] = collections.deque()

    async def newest(self) -> Predictor:
        if _version_of(self.path) != self._version:
            await asyncio.to_thread(self._reload)
        return self.predictor

    def _content(self) -> bytes:
        try:
            return Path(self.path).read_bytes()
        except OSError as error:
            raise InputError(
                f"Cannot read the model {printable(self.path)}: {error.strerror}.",
                "Check its name and permissions.",
            ) from None

    def _loaded(self, content: bytes) -> Predictor:
        return Predictor(file.loads(content, printable(self.path)), content)

    def _reload(self) -> None:
        with self._swapping:
            version = _version_of(self.path)
            if version == self._version:
                return
            try:
                content = self._content()
                if hashlib.sha256(content).hexdigest() != self.predictor.sha256:
                    self.predictor = self._loaded(content)
                    self._log(f"Loaded the new {self.path}.")
                self.problem = None
            except InputError as error:
                if error.problem != self.problem:
                    self._log(f"Note: {error.problem} The model from before still answers.")
                self.problem = error.problem
            self._version = version

    def target_of(self, model: Model) -> str:
        """The column that holds a row's label."""
        target = self._target or model.target
        if target is None:
            raise InputError("The model does not record its target.", "Serve it with --target.")
        if target in map(str, model.settings.learnt):
            raise InputError(f"{quoted(target)} is a feature.", "Give --target another name.")
        return target

    async def learn(self, rows: list[Row]) -> Answer:
        """Add rows to the file, all or none, and answer once they are in it."""
        future: Future[Answer] = Future()
        self._waiting.append((rows, future))
        self._learner.submit(self._learn_waiting)
        return await asyncio.wrap_future(future)

    def _learn_waiting(self) -> None:
        """Learn all the requests that wait, so that they share one load and one save."""
        requests = [self._waiting.popleft() for _ in range(len(self._waiting))]
        requests = [each for each in requests if each[1].set_running_or_notify_cancel()]
        if not requests:
            return
        try:
            with atomic.locked(self.path):
                outcomes = None
                while outcomes is None:
                    outcomes = self._learn_and_save([rows for rows, _ in requests])
        except InputError as error:  # The file is at fault, and not the rows.
            outcomes = [Refusal(503, f"Nothing was learnt. {error.problem}", error.fix)]
            outcomes *= len(requests)
        except Exception as error:
            outcomes = [error] * len(requests)
        for (_, future), outcome in zip(requests, outcomes, strict=True):
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)

    def _learn_and_save(self, requests: list[list[Row]]) -> list[Answer | Exception] | None:
        """Give each request's outcome, or None if the file was replaced meanwhile."""
        version, model = _version_of(self.path), file.load(self.path)
        target = self.target_of(model)
        outcomes: list[Answer | Exception] = []
        for rows in requests:
            try:
                outcomes.append(_learn(model, rows, target))
            except Exception as error:  # It leaves the model as it was.
                outcomes.append(error)
        if any(isinstance(outcome, dict) and outcome["learnt"] for outcome in outcomes):
            content = file.dumps(model)
            predictor = Predictor(model, content)
            with self._swapping:
                if _version_of(self.path) != version:  # By `train`, which takes no lock.
                    return None
                with atomic.replacing(self.path) as saved:
                    saved.write(content)
                self.predictor = predictor
        return outcomes


def _learn(model: Model, rows: list[Row], target: str) -> Answer:
    columns = {str(name): name for name in model.settings.learnt}
    rows = with_columns(rows, columns | {target: target})
    # JSON cannot write every label's own type, such as a date.
    before = {key_of(label): label for label in model.classes}
    labels = [before.get(key_of(row[target]), row[target]) for row in rows]
    notes = Notes()
    if rows:
        updates.learn(model, LocalSource(model.examples(rows, labels, None, notes)), notes)
    old = indices_in(list(before.values()), model.classes) >= 0
    if new := [label for label, is_old in zip(model.classes, old, strict=True) if not is_old]:
        notes.add(f"New to the model: the class {listing(new)}.")
    return {"learnt": len(rows), "notes": [note.text for note in notes]}


def _version_of(path: str) -> tuple[int, ...]:
    """Give what changes with the file, and once more when its times can be trusted."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    is_recent = time.time() - max(status.st_mtime, status.st_ctime) < _LONGEST_TICK
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, is_recent
