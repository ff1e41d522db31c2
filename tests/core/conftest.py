import pandas as pd
import pytest

from tests.support import WEATHER, shared_data


@pytest.fixture
def weather():
    table = pd.read_csv(WEATHER, dtype=str)
    return table.drop(columns="play"), table["play"]


@pytest.fixture
def T():
    """The small table of colours and sizes."""
    X = pd.DataFrame({"colour": ["red", "red", "blue", "blue", "green"], "size": list("SLSLL")})
    return X, list("AAABB")


@pytest.fixture
def D():
    """Three messages."""
    return ["cheap pills", "cheap cheap offer", "team offer"], ["spam", "spam", "ham"]


@pytest.fixture(scope="session")
def adult():
    table = pd.read_csv(shared_data("tables/adult.csv.gz"))
    return table.drop(columns="income"), table["income"]
