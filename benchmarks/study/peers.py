"""The classifiers that other people wrote. Each yields its count of right answers per split."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.data.manifest import ROOT
from benchmarks.study.sets import DataSet

WEKA = Path("/usr/share/java/weka.jar")
ORANGE = "Orange3==3.40.0"
_ORANGE_HOME = ROOT / ".venv-orange"


def j48(data: DataSet, splits: Sequence[int]) -> Iterator[int]:
    """Weka's C4.5, with its defaults."""
    if not WEKA.exists():
        sys.exit(f"The study needs {WEKA} and Java. On Debian: apt install weka")
    header, body = re.split(r"(?im)^@data\s*$", data.path.read_text("utf-8"))
    lines = body.strip().splitlines()
    assert len(lines) == len(data.table)
    # Each run is too short to repay the optimising compiler.
    java = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", WEKA]
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.arff"), Path(folder, "test.arff")
        for split in splits:
            for path, rows in zip((train, test), data.split(split), strict=True):
                path.write_text(
                    "\n".join([f"{header}@data", *(lines[row] for row in rows)]), "utf-8"
                )
            command = [*java, "weka.classifiers.trees.J48", "-t", train, "-T", test, "-o", "-v"]
            output = subprocess.check_output(command, text=True)
            yield int(re.search(r"Correctly Classified Instances\s+(\d+)", output)[1])


def cn2(data: DataSet, splits: Sequence[int]) -> Iterator[int]:
    """Orange's CN2, with its defaults."""
    worker = Path(__file__).with_name("orange_worker.py")
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.npz")
        trains, tests = zip(*map(data.split, splits), strict=True)
        np.savez(job, matrix=data.matrix, levels=data.levels, trains=trains, tests=tests)
        with subprocess.Popen([_orange_python(), worker, job], stdout=subprocess.PIPE) as process:
            yield from map(int, process.stdout)
        if process.returncode:
            sys.exit(f"Orange failed on {data.name}.")


def _orange_python() -> Path:
    """Orange has many dependencies, so it gets an environment of its own."""
    python, stamp = _ORANGE_HOME / "bin" / "python", _ORANGE_HOME / ORANGE
    if not stamp.exists():
        subprocess.run([sys.executable, "-m", "venv", _ORANGE_HOME], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", ORANGE], check=True)
        stamp.touch()
    return python
