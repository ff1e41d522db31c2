"""The report, in a real browser."""

import re
import sys
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, Numeric, evaluate, report
from tests.report.pages import chances, enter, expected, overflow
from tests.samples import HOSTILE, customers, hostile
from tests.support import WEATHER, run, shared_data


def test_the_command_writes_a_page_that_works_out_the_textbook_day(visit, tmp_path):
    NaiveBayes().fit(pd.read_csv(WEATHER), "play").save(tmp_path / "m.tally")
    run("report", "m.tally", "-", "-o", "page.html", cwd=tmp_path, input=WEATHER.read_text("utf-8"))
    page = visit()
    day = {"outlook": "sunny", "temp": "cool", "humidity": "high", "windy": "true"}
    for name, value in day.items():
        page.get_by_label(name, exact=True).select_option(label=value)
    assert chances(page)["no"] == pytest.approx(3025 / 4201, abs=1e-12)
    assert page.get_by_role("status").inner_text() == "no 72.0% chance"
    steps = [" ".join(text.split()) for text in page.locator("#steps tr").all_inner_texts()]
    assert steps[1] == "outlook sunny ×2.0 52.6%"  # Odds of 5/9, doubled, are 10 in 19.
    assert steps[-1].endswith("72.0%")
    assert page.inner_text("#accuracy") == "92.9%"
    assert not page.locator("#verdict").count()
    assert page.inner_text("#calibration") == "Too few rows to tell"
    assert "rows that the model learnt from" in page.inner_text("#quality")


def test_every_kind_of_term_scores_as_in_python(visit, mixed):
    model, X, _ = mixed
    page = visit(model)
    assert "id\nBecause it was set to be ignored." in page.inner_text("#matters")
    rows = X.drop(columns="id")[:20].to_dict("records")
    for row in [*rows, {}, {"age": 1e300, "height": -1e300}, {"age": 30.5, "height": 1e4}]:
        enter(page, row)
        assert chances(page) == expected(model, row)


def test_a_tuned_model_scores_as_in_python(visit):
    X, y = customers(600)
    X = X.drop(columns=["id", "note"])
    y = np.where(X["member"].eq(True) ^ (X["age"] > 35), "a", y)
    model = NaiveBayesCV().fit(X, y)
    assert model.best_params_["pairs"]
    page = visit(model)
    for row in X[:20].to_dict("records"):
        enter(page, row)
        assert chances(page) == expected(model, row)


def test_edges_times_and_zero_counts_score_as_in_python(visit):
    times = pd.Timestamp("2024-03-31 00:30:10") + pd.to_timedelta([0, 1, 2, 3], "h")
    X = pd.DataFrame({"x": [0, 1, 3, 4], "at": times, "c": list("uuvv"), "k": 5.0})
    kinds = {"x": Numeric(bins=2, strategy="width"), "c": "categorical", "k": "gaussian"}
    model = NaiveBayes(m=0, kinds=kinds).fit(X, list("AABB"))
    page = visit(model)
    for row in ({"x": 2}, {"x": 1.999}, {"at": times[1]}, {"at": times[2], "k": 9}):
        enter(page, row)
        assert chances(page) == expected(model, row)
    enter(page, {"x": 0, "c": "v"})
    assert chances(page) == {"A": 0.5, "B": 0.5}
    assert page.is_visible("#impossible")
    assert "NaN" not in page.inner_text("body")


def test_it_works_by_keyboard(visit):
    X, y = customers()
    model = NaiveBayes().fit(X[["plan", "age"]], y)
    page = visit(model)
    for _ in range(6):  # Four links, then two buttons.
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert chances(page) == expected(model, {})
    for key in ("Tab", "ArrowDown", "Tab", "4", "1"):
        page.keyboard.press(key)
    assert chances(page) == expected(model, {"plan": "basic", "age": 41})
    for key in ("Tab", "End"):
        page.keyboard.press(key)
    assert chances(page) == expected(model, {"plan": "basic", "age": X["age"].max()})


def test_markup_is_shown_as_text(visit):
    model, X, y = hostile()
    page = visit(model, X[:30], y[:30])
    assert page.inner_text("h1") == f"Predicting {HOSTILE[0]}{HOSTILE[1]}"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    for part in ("#matters", "#cards", "#chances", "#quality"):
        assert all(text in page.inner_text(part) for text in HOSTILE[1:]), part
    page.get_by_label(HOSTILE[0], exact=True).select_option(label=HOSTILE[0])
    page.get_by_label(HOSTILE[1], exact=True).fill("0.5")
    assert chances(page) == expected(model, {HOSTILE[0]: HOSTILE[0], HOSTILE[1]: 0.5})
    page.set_viewport_size({"width": 320, "height": 640})
    assert overflow(page) <= 0


def test_many_columns_and_classes_fit_a_phone(visit):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(4, size=(520, 200))).add_prefix("a_rather_long_name_")
    y = np.array([f"outcome number {i % 26}" for i in range(520)])
    model = NaiveBayes().fit(X, y)
    page = visit(model, X[:260], y[:260], audit=False)
    for width in (1280, 800, 320):
        page.set_viewport_size({"width": width, "height": 700})
        assert overflow(page) <= 0
    assert page.locator(".field:visible").count() == 24
    page.click("#clear")
    page.fill("#find-card", "name_199")
    assert page.locator("#cards h3:visible").all_inner_texts() == ["a_rather_long_name_199"]
    page.fill("#find-field", "nothing")
    assert "No column here has that name" in page.inner_text("#try")
    page.fill("#find-field", "NAME_199")
    assert page.locator(".field:visible").count() == 1
    page.get_by_label("a_rather_long_name_199", exact=True).fill("3")
    assert chances(page) == expected(model, {"a_rather_long_name_199": 3})
    page.click("#more-classes")
    assert page.locator("#chances li:visible").count() == 26


def test_a_million_values_show_the_commonest(visit, tmp_path):
    codes = np.append(np.arange(1_000_000), [999_999] * 5)
    X = pa.table({"code": pa.array(codes).cast(pa.string()), "side": codes % 2 == 0})
    model = NaiveBayes(kinds="categorical", pairs=[("code", "side")]).fit(X, codes % 3 == 0)
    page = visit(model)
    assert (tmp_path / "page.html").stat().st_size < 100_000
    assert "The 200 commonest of 1,000,000 values" in page.inner_text("#fields")
    page.get_by_label("side", exact=True).select_option(label="false")
    assert chances(page) == expected(model, {"code": 999_999, "side": False})


def test_charts_unfold_by_keyboard_to_every_value_and_outcome(visit):
    X = [{"shop": f"shop {i % 12}", "note": [f"word{i % 12}"]} for i in range(24)]
    page = visit(NaiveBayes(kinds={"note": "text"}).fit(X, [i % 12 for i in range(24)]))
    lists = page.locator("#cards h4"), page.locator("#cards li", has_text="shop")
    assert [each.count() for each in lists] == [6, 8]
    for name in ("Show all 12 outcomes", "Show all 12"):
        page.locator("#cards").get_by_role("button", name=name, exact=True).press("Enter")
    assert [each.count() for each in lists] == [12, 12]
    page.select_option("#focus", label="7")
    # Add-one gives 3/14 in its own class and 1/14 in the others.
    words = page.locator(".words > div").first.inner_text()
    assert " ".join(words.split()) == "For 7 word7 (2 rows) ×3.0"


def test_the_adult_table_takes_under_two_megabytes(visit, tmp_path):
    table = pd.read_csv(shared_data("tables/adult.csv.gz"))
    model = NaiveBayesCV(max_samples=10_000).fit(table, "income")
    page = visit(model, table[:2000], "income", audit=False)
    assert (tmp_path / "page.html").stat().st_size < 2_000_000
    for row in table.drop(columns="income")[:10].to_dict("records"):
        enter(page, row)
        assert chances(page) == expected(model, row)


@pytest.mark.parametrize(
    ("X", "y", "kinds", "said"),
    [
        (["cheap pills", "team offer"], "AB", None, "team"),
        ([["a"], ["b"]], "AA", None, "one outcome"),
        ([["a"], ["b"]], "AB", "ignore", "nothing to try"),
        ([[-1.7e308], [0], [1.7e308]], "ABB", "numeric", "Highest near"),
        ([[None, 1], [None, np.inf]], "AB", "numeric", "did not vary"),
    ],
)
def test_odd_models_make_a_page(visit, X, y, kinds, said):
    model = NaiveBayes(kinds=kinds).fit(X, list(y))
    with warnings.catch_warnings(record=True):
        text = visit(model, X, list(y)).inner_text("body")
    assert said in text
    assert "Could another model" not in text
    assert not any(word in text for word in ("NaN", "nan%", "undefined", "null"))


@pytest.mark.parametrize(
    ("copies", "verdict", "trust"),
    [(1, "No, not by much", "Yes"), (3, "Yes, by tuning", "No")],
)
def test_verdicts_follow_the_data(visit, copies, verdict, trust):
    def rows(seed):
        random = np.random.default_rng(seed)
        a, b = random.random((2, 3000)) < 0.5
        return np.column_stack([*[a] * copies, b]), a ^ (random.random(3000) < 0.1)

    model = NaiveBayes().fit(*rows(0))
    page = visit(model, *rows(1))
    assert page.inner_text("#grounds") == evaluate(model, *rows(1)).calibration.grounds
    assert not re.search("log-loss|NaiveBayes|tallybayes [a-z]|AUC", page.inner_text("body"))
    assert (page.inner_text("#verdict"), page.inner_text("#calibration")) == (verdict, trust)
    sized = re.search(r"\d+% less error.* right on [\d.]+% .* against", page.inner_text("#advice"))
    assert bool(sized) == verdict.startswith("Yes")


def test_a_word_that_changes_almost_nothing_is_not_among_the_strongest(visit):
    # P(word | A) / P(word | B) is 2 for "strong" and 1.002 for "feeble".
    X = {
        "note": [
            "strong " * 200 + "feeble " * 501,
            "strong " * 100 + "feeble " * 500 + "other " * 101,
        ]
    }
    text = visit(NaiveBayes(kinds="text").fit(X, ["A", "B"])).inner_text(".words")
    assert "strong" in text
    assert "feeble" not in text


def test_advice_from_far_fewer_rows_than_the_model_learnt_is_doubted_in_plain_view(visit):
    # Most rows have a code that gives the label, but too rare for the test rows to teach.
    # The rest follow the parity of three bits, which only the audit's other learner can find.
    def rows(n):
        random = np.random.default_rng(n)
        a, b, c = random.random((3, n)) < [[0.5], [0.4], [0.6]]
        codes, has_code = random.integers(2000, size=n), random.random(n) < 0.6
        X = {"a": a, "b": b, "c": c, "code": np.where(has_code, codes.astype(str), None)}
        return X, np.where(has_code, codes % 2 == 1, a ^ b ^ c)

    model = NaiveBayes(m=1, kinds="categorical").fit(*rows(40_000))
    page = visit(model, *rows(1000))
    assert page.inner_text("#verdict") == "Perhaps"
    assert "learnt from the test rows alone" in page.inner_text("#advice")


def test_few_test_rows_give_no_advice_about_a_model_that_learnt_from_many(visit):
    random = np.random.default_rng(0)
    X = random.random((10_000, 2)) < 0.5
    y = X[:, 0] ^ (random.random(10_000) < 0.1)
    page = visit(NaiveBayes().fit(X[780:], y[780:]), X[:780], y[:780])
    assert "Could another model" not in page.inner_text("body")


def test_a_rare_event_that_is_five_times_as_common_as_expected_is_not_trusted(visit):
    X = {"plan": [*"ab"] * 7500}
    model = NaiveBayes(m=0).fit(X, np.where(np.arange(15_000) < 70, "default", "paid"))
    page = visit(model, X, np.where(np.arange(15_000) < 342, "default", "paid"), audit=False)
    assert page.inner_text("#calibration") == "No"
    assert "expected 70 to be 'default', and 342 were" in page.inner_text("#grounds")


def test_mistakes_say_what_to_do_and_write_nothing(weather, tmp_path, monkeypatch):
    model, page = NaiveBayes().fit(*weather), tmp_path / "page.html"
    model.save(path := tmp_path / "m.tally")
    assert "--target" in run("report", path, WEATHER, "-o", page, status=1).stderr
    assert "replace an input" in run("report", path, "-o", path, status=1).stderr
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        report.write(model, page)
    assert not page.exists()
