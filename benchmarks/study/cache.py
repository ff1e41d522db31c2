"""Keeping the slow peers' results, so that a stopped study resumes where it was."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence

from benchmarks.data.manifest import ROOT
from benchmarks.study.sets import DataSet

Method = Callable[[DataSet, Sequence[int]], Iterator[int]]
FOLDER = ROOT / "build" / "study"


def cached(method: Method) -> Method:
    def resumed(data: DataSet, splits: Sequence[int]) -> Iterator[int]:
        digest = hashlib.sha256(data.path.read_bytes()).hexdigest()[:8]
        path = FOLDER / f"{method.__name__}-{data.name}-{digest}.json"
        known = json.loads(path.read_text("utf-8")) if path.exists() else {}
        if wanted := [split for split in splits if str(split) not in known]:
            FOLDER.mkdir(parents=True, exist_ok=True)
            for split, right in zip(wanted, method(data, wanted), strict=True):
                known[str(split)] = right
                path.with_suffix(".part").write_text(json.dumps(known), "utf-8")
                path.with_suffix(".part").replace(path)
        return (known[str(split)] for split in splits)

    return resumed
