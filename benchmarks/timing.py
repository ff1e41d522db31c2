"""Timing and reporting shared by the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).parents[2] / "shared" / "data"
TALLYBAYES = str(Path(sys.executable).with_name("tallybayes"))


def best_times(
    *works: Callable[[], object], repeat: int = 5, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """Time each piece of work at its best, taking turns so that all meet the same noise."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(repeat):
        for work, taken in zip(works, times, strict=True):
            start = clock()
            work()
            taken.append(clock() - start)
    return [min(taken) for taken in times]


@dataclass(frozen=True, order=True)
class Usage:
    """What one whole process cost."""

    seconds: float
    mebibytes: float


# A child's peak memory starts from its parent's, so a small process does the launching.
_LAUNCHER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def process_usage(command: Sequence[object], repeat: int = 3, ok: Sequence[int] = (0,)) -> Usage:
    """Run a command several times and give the CPU time and peak memory of its best run."""
    runs = []
    for _ in range(repeat):
        launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
        result = subprocess.run(launch, capture_output=True, text=True, check=True)
        status, seconds, peak = result.stdout.split()
        if int(status) not in ok:
            raise RuntimeError(f"{command} failed: {result.stderr}")
        runs.append(
            Usage(float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 1024))
        )
    return min(runs)


def one_thread() -> None:
    """Hold numerical libraries to one thread. Call it before importing them."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


def report(
    work: str,
    figure: float,
    detail: str = "",
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    unit: str = "×",
) -> None:
    """Print one figure beside its target, and say so if it misses."""
    target = ""
    if at_least is not None:
        target = f"≥ {at_least:g}{unit}" + " MISSED" * bool(figure < at_least)
    if at_most is not None:
        target = f"≤ {at_most:g}{unit}" + " MISSED" * bool(figure > at_most)
    print(f"{work:<58}{f'{figure:.4g}{unit}':>11}  {target:<18}{detail}", flush=True)


def speedup(work: str, ours: float, peer: float, at_least: float | None = None) -> None:
    report(work, peer / ours, f"{duration(ours)} against {duration(peer)}", at_least=at_least)
