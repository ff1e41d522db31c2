import csv
import io
import warnings

import pytest

from tallybayes.cli.app import tallybayes
from tallybayes.data.vocabulary import Vocabulary, number
from tallybayes.errors import TallybayesWarning
from tallybayes.io import Expect, ReadOptions, limits, open_tables, read_table
from tallybayes.notes import Notes, warn


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="rows.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    """Read content as a dict of lists."""
    return lambda content, name="rows.csv", **options: read_table(
        save(content, name), **options
    ).to_pydict()


@pytest.fixture
def column(save):
    """Read cells as one column of a two-column file."""

    def column(cells, type="auto", known=None, between=",", **options):
        lines = [f"x{between}y", *(f'"{cell}"{between}k' for cell in cells)]
        vocabulary = Vocabulary()
        number(vocabulary, known or (), add=True)
        with open_tables(save("\n".join(lines)), ReadOptions(**options), Notes(warn)) as tables:
            batches = tables.batches({"x": Expect(type, vocabulary)})
            return [value for batch in batches for value in batch["x"].to_pylist()]

    return column


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few hundred bytes span many blocks, and a few rows settle a type."""
    monkeypatch.setattr(limits, "BLOCK_BYTES", 64)
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 20)
    monkeypatch.setattr("tallybayes.io.formats.delimited._HEAD_BYTES", 64)


@pytest.fixture(autouse=True)
def notes_must_be_expected():
    with warnings.catch_warnings():
        warnings.simplefilter("error", TallybayesWarning)
        yield


@pytest.fixture
def command(capfd):
    """Run a command and give its output. Its notes become warnings, to be expected like others."""

    def command(*arguments):
        tallybayes.main(list(map(str, arguments)), standalone_mode=False)
        printed = capfd.readouterr()
        for line in printed.err.splitlines():
            if line.startswith("Note: "):
                warnings.warn(line, TallybayesWarning, stacklevel=2)
        return printed.out

    return command


@pytest.fixture
def train(command, tmp_path):
    def train(path, *flags):
        command("train", path, "--target", "y", "--plain", "-o", tmp_path / "m.tally", *flags)
        return tmp_path / "m.tally"

    return train


@pytest.fixture
def predict(command):
    """Give the first class's probability for each output row, or None for an empty one."""

    def predict(model, path, *flags):
        _, *rows = csv.reader(io.StringIO(command("predict", model, path, *flags)))
        return [float(row[1]) if row[1] else None for row in rows]

    return predict
