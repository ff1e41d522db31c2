"""The scorecard: its figures, its agreement with the model, and its workbook in LibreOffice."""

import csv
import datetime as dt
import json
import math
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, Numeric, UnseenValueWarning
from tests.support import program, run

pytestmark = pytest.mark.filterwarnings("ignore:Column .home. has values that differ")

ODD_VALUES = ["=1+1", "a*", "ab", "007", "7", "Aa", "aa", "<r>x</r>", 'say "hi"', "Own home"]


@pytest.fixture(scope="module")
def small():
    """Ages under 25 are 2 bad and 2 good, the older 1 and 5, and blanks 1 and 1."""
    age = [20, 21, 22, 23, 25, 30, 35, 40, 45, 50, None, None]
    model = NaiveBayes(m=0, missing="value", kinds={"age": Numeric(edges=[25])})
    return model.fit({"age": age}, ["bad" if c == "b" else "good" for c in "bbggbgggggbg"])


@pytest.fixture(scope="module")
def applicants():
    random, n = np.random.default_rng(0), 1500
    X = pd.DataFrame(
        {
            "=age": random.integers(18, 70, n).astype(float),
            "ratio": random.choice([0.1, 0.3, 0.7, 1234.56789], n),
            "home": random.choice(ODD_VALUES, n),
            "phone": random.random(n) < 0.7,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 9, n), "D"),
        }
    )
    risk = (40 - X["=age"]) / 15 - X["phone"] + X["home"].map(ODD_VALUES.index) / 4 - 2
    risk += (X["ratio"] > 0.2) * 1.0 + (X["joined"].dt.day > 4) - 1
    y = random.random(n) < 1 / (1 + np.exp(-risk))
    X.loc[::11, "=age"] = None
    X.loc[::13, "home"] = None
    kinds = {
        "=age": Numeric(edges=[25, 40, 60]),
        "ratio": Numeric(edges=[0.3, 1234.56789]),
        "joined": Numeric(edges=[dt.date(2020, 1, 5)], beyond="unseen"),
    }
    return X, NaiveBayesCV(kinds=kinds, pairs=0, missing="blank").fit(X, y)


def test_the_figures_follow_from_the_counts(small):
    card = small.scorecard(points=600, odds=50, pdo=20)
    # Of 8 good and 4 bad rows, the lines hold these shares.
    good, bad = np.array([2, 5, 1]) / 8, np.array([2, 1, 1]) / 4
    assert card.positive == "bad"
    assert card.to_arrow().to_pydict() == {
        "column": ["age"] * 3,
        "bin": ["< 25", "≥ 25", "(blank)"],
        "rows": [4, 6, 2],
        "rate": pytest.approx([1 / 2, 1 / 6, 1 / 2]),
        "woe": pytest.approx(np.log(good / bad)),
        "points": [-20, 26, -20],  # 20 · log2 of 1/2, 5/2 and 1/2.
    }
    assert card.columns[0].information_value == pytest.approx((good - bad) @ np.log(good / bad))
    assert card.base == 507  # 600 + 20 · log2(2/50) is 507.12.
    assert card.score({"age": [24.9, 25, None]}).tolist() == [487, 533, 487]
    assert card.rounding == pytest.approx(600 + 20 * math.log2(5 / 50) - 533)
    assert "information value 0.604" in str(card)
    assert "unseen value" in str(card)


def test_the_other_class_turns_the_card_round(small):
    table = small.scorecard(positive="good").to_arrow()
    assert table["points"].to_pylist() == [20, -26, 20]
    assert table["rate"].to_pylist() == pytest.approx([1 / 2, 5 / 6, 1 / 2])


@pytest.mark.parametrize(("points", "odds", "pdo"), [(600, 50, 20), (-3.5, 0.25, 300)])
def test_scores_are_the_log_odds_but_for_rounding(applicants, points, odds, pdo):
    X, model = applicants
    card, logs = model.scorecard(points, odds, pdo), model.predict_log_proba(X)
    exact = points + pdo * ((logs[:, 0] - logs[:, 1]) / math.log(2) - math.log2(odds))
    worst = np.abs(card.score(X) - exact).max()
    assert card.rounding / 2 < worst <= card.rounding + 1e-9


def test_bins_are_named_exactly(applicants):
    columns = applicants[1].scorecard().columns
    bins = {column.name: [line.bin for line in column.lines] for column in columns}
    assert bins["ratio"] == ["< 0.3", "0.3 to < 1234.56789", "≥ 1234.56789"]
    assert bins["joined"] == ["< 2020-01-05", "2020-01-05 to ≤ 2020-01-09", "> 2020-01-09"]


def test_an_unseen_value_gets_no_points():
    card = NaiveBayes().fit({"home": list("aabbb")}, list("xyyyy")).scorecard()
    with pytest.warns(UnseenValueWarning):
        assert card.score({"home": ["c", None]}).tolist() == [card.base] * 2


def test_a_card_does_not_change_when_its_model_learns():
    model = NaiveBayes().fit({"home": list("aabbb")}, list("xyyyy"))
    card = model.scorecard()
    model.partial_fit({"home": ["a"] * 50}, ["y"] * 50)
    assert card.score({"home": ["a"]})[0] == card.base + card.columns[0].lines[0].points


@pytest.mark.parametrize(
    ("parameters", "labels", "cause"),
    [
        ({"kinds": {"x": "numeric"}}, "ab", "soft bins"),
        ({"kinds": {"x": "gaussian"}}, "ab", "Gaussian.*'x': 'numeric'"),
        ({"kinds": {"x": "ignore", "c": "text"}}, "ab", "text.*'c': 'ignore'"),
        ({"kinds": {"x": Numeric(edges=[2], codes=True)}}, "ab", "a second way"),
        ({"kinds": "categorical", "pairs": [("x", "c")]}, "ab", "several columns"),
        ({"kinds": "categorical"}, "abc", "two classes"),
    ],
)
def test_a_model_that_a_card_cannot_hold_is_refused(parameters, labels, cause):
    X = {"x": [1, 2, 3, 4, 5, 6], "c": ["up", "down"] * 3}
    model = NaiveBayes(**parameters).fit(X, list(labels * 3)[:6])
    with pytest.raises(ValueError, match=cause) as error:
        model.scorecard()
    assert "NaiveBayesCV(bins=6, pairs=0)" in str(error.value)


def test_infinite_points_and_a_bad_scale_are_refused(small):
    with pytest.raises(ValueError, match="positive m"):
        NaiveBayes(m=0).fit({"c": list("aab")}, list("xyy")).scorecard()
    for scale in ({"pdo": 0}, {"odds": -1}, {"points": math.nan}, {"pdo": 1e300}):
        with pytest.raises(ValueError, match=next(iter(scale))):
            small.scorecard(**scale)


def test_the_command_prints_and_writes_csv(applicants, tmp_path):
    model = applicants[1]
    model.save(tmp_path / "m")
    card = model.scorecard(pdo=40)
    assert run("scorecard", tmp_path / "m", "--pdo", 40).stdout == f"{card}\n"
    assert json.loads(run("scorecard", tmp_path / "m", "--json").stdout)["positive"] is True
    run("scorecard", tmp_path / "m", "--pdo", 40, "-o", tmp_path / "card.csv")
    written = pd.read_csv(tmp_path / "card.csv")
    assert written["points"].tolist() == card.to_arrow()["points"].to_pylist()
    assert set(written["base"]) == {card.base}
    assert "'=1+1" in written["bin"].tolist()


@pytest.mark.filterwarnings("ignore::tallybayes.UnseenValueWarning")
def test_libreoffice_gives_the_card_s_scores(applicants, tmp_path):
    X, model = applicants
    card = model.scorecard()
    card.save(tmp_path / "card.xlsx")
    assert len(card.columns) == 5
    rows = [dict.fromkeys(X)]
    ages = [25, 24.99, "40", 60, None, -5, 1e9]
    for i, home in enumerate([*ODD_VALUES, "a?", "AA", " own HOME", 7, None]):
        ratio = [0.3, 1234.56789, 1234.5678, None][i % 4]
        cells = (
            ages[i % 7],
            ratio,
            home,
            [True, False, None][i % 3],
            dt.datetime(2020, 1, [4, 5, 9, 10, 1][i % 5]),
        )
        rows.append(dict(zip(X, cells, strict=True)))

    book = openpyxl.load_workbook(tmp_path / "card.xlsx")
    assert {cell.data_type for line in book["Scorecard"]["A:B"] for cell in line} == {"s"}
    assert set(ODD_VALUES) < {cell.value for cell in book["Scorecard"]["B"]}
    files = [tmp_path / "card.xlsx", *(tmp_path / f"{i}.xlsx" for i in range(1, len(rows)))]
    for row, path in zip(rows[1:], files[1:], strict=True):
        for name, cell in book["Applicant"]["A2:B6"]:
            cell.value = row[name.value]
            if isinstance(cell.value, str):
                cell.data_type = "s"
        book.save(path)
    second_sheet = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false,false,false,2"
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [program("soffice"), profile, "--headless", "--convert-to", second_sheet, *files]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    for row, path in zip(rows, files, strict=True):
        with open(tmp_path / f"{path.stem}-Applicant.csv", encoding="utf-8") as sheet:
            results = {line[0]: line[2] for line in csv.reader(sheet)}
        score = card.score([row])[0]
        assert results["score"] == str(score), row
        percent = float(results["probability of True"].rstrip("%"))
        assert percent == pytest.approx(100 / (1 + 50 * 2 ** ((score - 600) / 20)))


@pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")
def test_the_card_says_why_each_column_is_not_used():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((1000, 4)), columns=["years", "age", "flat", "code"])
    # Age goes with the label only through years. Given those, it even goes against it.
    y = random.random(1000) < 0.25 + X["years"] - X["age"] / 2
    X["age"] = 30 * (X["years"] + X["age"])
    kinds = {"years": Numeric(edges=[0.25, 0.5, 0.75]), "age": Numeric(edges=[30])}
    kinds |= {"flat": Numeric(edges=[]), "code": "ignore"}
    said = " ".join(str(NaiveBayesCV(bins=4, pairs=0, kinds=kinds).fit(X, y).scorecard()).split())
    assert "'age', since tuning found that the other columns already tell" in said
    assert "'flat', since all its values are in one bin" in said
    assert "'code', since it was set to be ignored" in said
    assert "To keep" in said
    plain = NaiveBayes(kinds=kinds, column_weights={"age": 0}).fit(X, y)
    assert "'age', since it was given a weight of zero" in " ".join(str(plain.scorecard()).split())
