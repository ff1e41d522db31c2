"""Whole processes on files: training, predicting, scaling and starting up.

    python -m benchmarks.files [--rows N] [--skip-scaling] [--only-json-and-wide]

The scaling case needs about 2.2 GB in the temporary folder.
"""

import argparse
import compileall
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import tallybayes
from benchmarks.timing import (
    TALLYBAYES,
    Usage,
    duration,
    one_thread,
    process_usage,
    report,
    speedup,
)
from tallybayes.io import table_writer

CLASSES = 5
LEVELS = (2, 3, 5, 8, 12, 20, 50, 100, 300, 1000)
MISSING = 0.05
WIDE = 2000
JSON_ROWS = 250_000

# Parsing in blocks spares the page faults of a whole table, but is slower on a wide one.
PARSES = ("arrow.read_{0}(path, read, {1})", "for batch in arrow.open_{0}(path, read, {1}): pass")
# A long file parses faster when its types are given. They are taken from its first block.
GIVEN_TYPES = {
    "csv": "convert_options=arrow.ConvertOptions(column_types=types(), check_utf8=False)",
    "json": "parse_options=arrow.ParseOptions(explicit_schema=types())",
}
PARSE_SETUP = """
import sys
import pyarrow.{0} as arrow
path, read = sys.argv[1], arrow.ReadOptions(use_threads=False)
def types():
    return arrow.open_{0}(path, read).schema
"""
PIPELINE = """
import sys, pandas
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OrdinalEncoder

X = pandas.read_csv(sys.argv[1])
y = X.pop("label")
codes = make_pipeline(OrdinalEncoder(), SimpleImputer(strategy="most_frequent"))
bins = make_pipeline(SimpleImputer(), KBinsDiscretizer(10, encode="ordinal"))
columns = make_column_transformer(
    (codes, make_column_selector("^s")), (bins, make_column_selector("^x"))
)
make_pipeline(columns, CategoricalNB()).fit(X, y)
"""


def some_rows(rng: np.random.Generator, n: int) -> pa.Table:
    """Ten columns of strings and ten of floats with four decimals. All depend on the class."""
    y = rng.integers(CLASSES, size=n)
    columns = {}
    for i, k in enumerate(LEVELS):
        codes = (rng.geometric(min(0.5, 4 / k), n) + y) % k
        levels = pa.array([f"v{code}" for code in range(k)])
        columns[f"s{i}"] = levels.take(pa.array(codes, mask=rng.random(n) < MISSING))
    for i in range(10):
        values = rng.normal(0.2 * y, 1 + i).round(4)
        columns[f"x{i}"] = pa.array(values, mask=rng.random(n) < MISSING)
    return pa.table(columns | {"label": pa.array(list("abcde")).take(y)})


def write_table(path: Path, rows: int) -> Path:
    rng = np.random.default_rng(0)
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with path.open("wb") as file:
        for done in range(0, rows, 250_000):
            table = some_rows(rng, min(250_000, rows - done))
            if not done:
                file.write(",".join(table.column_names).encode() + b"\n")
            pyarrow.csv.write_csv(table, file, options)
    return path


def train(table: Path, model: Path) -> list[object]:
    return [TALLYBAYES, "train", table, "--target", "label", "--plain", "-o", model]


def predict(table: Path, model: Path, *flags: object) -> list[object]:
    return [TALLYBAYES, "predict", model, table, *flags]


def in_turns(*commands: Sequence[object], repeat: int) -> list[Usage]:
    """Give each command's median run, taking turns so that all meet the same noise.

    The best run would favour these over the long commands, which run only once.
    """
    rounds = [[process_usage(command, repeat=1) for command in commands] for _ in range(repeat)]
    return [sorted(runs)[repeat // 2] for runs in zip(*rounds, strict=True)]


def beside_parse(table: Path, *commands: Sequence[object], repeat: int) -> list[Usage]:
    """As `in_turns`, and lastly the fastest of pyarrow's ways to parse the table."""
    module = "json" if table.suffix == ".jsonl" else "csv"
    parses = [
        [sys.executable, "-c", (PARSE_SETUP + way).format(module, options), table]
        for way in PARSES
        for options in ("", GIVEN_TYPES[module])
    ]
    usages = in_turns(*commands, *parses, repeat=repeat)
    return [*usages[: len(commands)], min(usages[len(commands) :])]


def time_ratio(work: str, ours: Usage, other: Usage) -> None:
    detail = f"{duration(ours.seconds)} against {duration(other.seconds)}"
    report(work, ours.seconds / other.seconds, detail)


def against_peers(table: Path, model: Path) -> tuple[Usage, Usage]:
    commands = train(table, model), predict(table, model)
    training, predicting, parsing = beside_parse(table, *commands, repeat=5)
    peer = process_usage([sys.executable, "-c", PIPELINE, table], repeat=1)
    speedup("train --plain, against pandas + scikit-learn", training.seconds, peer.seconds)
    time_ratio("train --plain, time over pyarrow's parse", training, parsing)
    detail = f"pandas + scikit-learn: {peer.mebibytes:,.0f} MiB"
    report("train --plain, peak memory", training.mebibytes, detail, unit=" MiB")
    time_ratio("predict to CSV, time over pyarrow's parse", predicting, parsing)
    for name, extension in (("Parquet", ".parquet"), ("JSON Lines", ".jsonl")):
        output = table.with_suffix(extension)
        usage = process_usage(predict(table, model, "-o", output), repeat=1)
        time_ratio(f"predict to {name}, time over pyarrow's parse", usage, parsing)
        output.unlink()
    return training, predicting


def scaling(large: Path, model: Path, before: Sequence[Usage]) -> None:
    for command, small in zip((train, predict), before, strict=True):
        usage = process_usage(command(large, model), repeat=1)
        work = f"{command.__name__}, ten times the rows"
        time_ratio(f"{work}: time", usage, small)
        detail = f"{usage.mebibytes:.0f} MiB against {small.mebibytes:.0f} MiB"
        report(f"{work}: peak memory", usage.mebibytes / small.mebibytes, detail)


def json_lines(table: Path, model: Path, rows: int) -> None:
    with table_writer(table) as writer:
        for batch in some_rows(np.random.default_rng(0), rows).to_batches(100_000):
            writer.write(batch)
    usages = beside_parse(table, train(table, model), repeat=3)
    time_ratio("train --plain on JSON Lines, time over pyarrow's parse", *usages)


def wide_table(table: Path, model: Path) -> None:
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=WIDE)
    columns = {f"x{i}": rng.normal(0.1 * y).round(4) for i in range(WIDE)}
    pyarrow.csv.write_csv(pa.table(columns | {"label": y}), table)
    usages = beside_parse(table, train(table, model), repeat=3)
    work = f"train --plain on {WIDE:,} × {WIDE:,} numbers, time over pyarrow's parse"
    time_ratio(work, *usages)


def start_up(small: Path, model: Path) -> None:
    peer = [sys.executable, "-c", "import sklearn.naive_bayes"]
    usages = in_turns(predict(small, model), peer, repeat=9)
    time_ratio("predict 100 rows, time over import sklearn.naive_bayes", *usages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--skip-scaling", action="store_true")
    parser.add_argument("--only-json-and-wide", action="store_true")
    options = parser.parse_args()
    one_thread()
    # Installing compiles a package, as it did the peers, but an editable install does not.
    compileall.compile_dir(Path(tallybayes.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "rows.csv"), Path(folder, "model.tally")
        json_lines(table.with_suffix(".jsonl"), model, JSON_ROWS)
        wide_table(table, model)
        if options.only_json_and_wide:
            return
        usages = against_peers(write_table(table, options.rows), model)
        start_up(write_table(table, 100), model)
        if not options.skip_scaling:
            scaling(write_table(table, 10 * options.rows), model, usages)


if __name__ == "__main__":
    main()
