"""A column's views are shown in words, under the column's name."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from tallybayes import plot
from tallybayes.inspection.reasons import reasons
from tallybayes.model import as_model
from tests.samples import flights


@pytest.fixture(scope="module")
def fitted():
    return flights()


def test_an_explanation_names_the_weekday_and_the_code(fitted):
    model, *_ = fitted
    explanation = model.explain({"departs": np.datetime64("2024-03-01T18:10"), "gate": 110})
    labels = [term.label for term in explanation.terms if term.view]
    assert {"departs is a Friday", "departs is at 18:00–18:29", "gate is the code 110"} < {*labels}
    assert {term.column for term in explanation.terms} == {"departs", "gate"}


def test_contributions_add_views_to_their_columns(fitted):
    model, X, _ = fitted
    parts = model.contributions(X)
    assert parts.columns == ["departs", "gate"]
    total = parts.baseline + parts.values.sum(axis=1)
    assert total == pytest.approx(model.predict_joint_log_proba(X), abs=1e-11)


def test_reasons_name_the_view(fitted):
    model, X, _ = fitted
    rows = X[(X["departs"].dt.day_name() == "Friday") & (X["gate"] == 110)][:1]
    given = [reason for (reason,) in reasons(as_model(model), rows, np.array([1]), 2)]
    assert {reason.partition(" (")[0] for reason in given} == {
        "departs is a Friday",
        "gate is the code 110",
    }


def test_tables_follow_a_column_with_its_views(fitted):
    model, X, y = fitted
    tables = model.tables()
    weekday, time_of_day, *_ = tables.views
    fridays = X["departs"].dt.day_name() == "Friday"
    assert weekday.counts["Friday"][True] == np.sum(fridays & y)
    assert time_of_day.cells()[1][:2] == [
        "00:00–01:59",
        f"{np.sum((X['departs'].dt.hour < 2) & ~y)}",
    ]
    assert str(tables).index("departs: weekday") < str(tables).index("gate: numeric")


def test_the_nomogram_has_a_ruler_for_each_view(fitted):
    ax = plot.nomogram(fitted[0], ax=Figure(figsize=(10, 6)).subplots())
    assert "departs (weekday)" in [label.get_text() for label in ax.get_yticklabels()]
    assert "Friday" in [text.get_text().partition(" (")[0] for text in ax.texts]
