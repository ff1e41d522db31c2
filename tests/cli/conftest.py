import shutil

import pytest

from tallybayes.cli import app
from tests.support import WEATHER


@pytest.fixture(autouse=True)
def _in_a_folder_with_the_weather_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(WEATHER, "weather.csv")


@pytest.fixture
def command(capfd, monkeypatch):
    """Run a command in this process, check its status, and give what it printed."""
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(line, status=0):
        code, printed = app.run(line.split()), capfd.readouterr()
        assert code == status, printed.err
        return printed

    return run


@pytest.fixture
def trained(command):
    command("train weather.csv --target play --plain -o w.tally")
