import pandas as pd
import pytest

from tallybayes import NaiveBayes
from tests.report.samples import TUNED, customers
from tests.support import WEATHER


@pytest.fixture(scope="session")
def weather():
    table = pd.read_csv(WEATHER, dtype=str)
    return table.iloc[:, :-1], table.iloc[:, -1]


@pytest.fixture(scope="session", params=["plain", "tuned"])
def mixed(request):
    """A model with every kind of term, and its training rows."""
    X, y = customers()
    settings = TUNED if request.param == "tuned" else {"kinds": TUNED["kinds"]}
    return NaiveBayes(**settings).fit(X, y), X, y
