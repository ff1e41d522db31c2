"""The report's controls, charts and threshold slider, in a real browser."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayes, Numeric, TallybayesWarning
from tests.report.pages import chances, enter, expected
from tests.samples import customers, flights
from tests.support import run


def in_view(page):
    """Whether the element that has the focus can be seen."""
    return page.evaluate("""() => {
      const box = document.activeElement.getBoundingClientRect();
      return document.activeElement !== document.body && box.top >= 0 && box.bottom <= innerHeight;
    }""")


def test_a_column_that_was_all_blank_is_listed_as_ignored(visit, tmp_path):
    rows = "".join(f"{'uv'[i % 2]},,{'AB'[i % 2]}\n" for i in range(40))
    (tmp_path / "rows.csv").write_text(f"colour,remark,label\n{rows}", "utf-8")
    run("train", "rows.csv", "--target", "label", "--plain", "-o", "m.tally", cwd=tmp_path)
    run("report", "m.tally", "rows.csv", "-o", "page.html", cwd=tmp_path)
    assert "remark\nBecause it has had no value yet." in visit().inner_text("#matters")


def test_after_back_everything_entered_is_kept(visit):
    X, y = customers()
    X, y = (
        X[["plan", "age"]].assign(note=["cheap", "team"] * (len(X) // 2)),
        y == "gold",
    )
    model = NaiveBayes(kinds={"note": "text"}).fit(X, y)
    page = visit(model, X, y, audit=False)
    page.get_by_label("plan", exact=True).select_option(label="pro")
    page.get_by_label("age", exact=True).fill("61")
    page.get_by_label("note", exact=True).fill("cheap")
    page.locator("#threshold").press("End")
    page.get_by_role("link", name="What matters").click()
    page.goto("about:blank")
    page.go_back()
    page.locator("textarea:enabled").wait_for()
    assert chances(page) == expected(model, {"plan": "pro", "age": 61, "note": "cheap"})
    assert page.inner_text("#flagged") == str(len(X))


def test_numbers_are_read_as_people_type_them(visit):
    share = np.linspace(0, 1, 101)
    model = NaiveBayes(kinds="gaussian").fit({"share": share}, share > 0.3)
    page = visit(model)
    for typed, x, said in [
        ("20%", 0.2, ""),
        (" .5 ", 0.5, ""),
        ("120,50", None, "Use a point for decimals"),
        ("0,125", None, "Use a point for decimals"),
        ("1,200", 1200, "far outside what the model learnt from"),
    ]:
        page.get_by_label("share", exact=True).fill(typed)
        assert chances(page) == expected(model, {"share": x})
        message = page.locator(".mistake").text_content()
        assert said in message if said else not message


def test_a_curve_names_its_own_peak(visit):
    # Few rows lie at the peak, so none of the slider's stops does.
    x = np.concatenate([np.linspace(0, 40, 3000), np.linspace(60, 100, 3000), [50.0] * 10])
    kind = Numeric(edges=[20, 45, 55])
    page = visit(NaiveBayes(kinds=kind).fit({"x": x}, (x == 50) | (np.arange(len(x)) % 5 == 0)))
    assert re.search(r"Highest near (49|50)", page.inner_text("#cards"))


def test_the_slider_flags_the_class_that_was_rarer_in_training(visit):
    X = {"x": [*"uuvvvvvv"] * 10}
    model = NaiveBayes().fit(X, ["Yes", "Yes", *["No"] * 6] * 10)
    y = ["Yes"] * 60 + ["No"] * 17 + ["Maybe"] * 3
    for positive, label in (None, "Yes"), ("No", "No"):
        with pytest.warns(TallybayesWarning, match="no class 'Maybe'"):
            page = visit(model, X, y, audit=False, positive=positive)
        assert f"chance of {label} is at least" in page.inner_text("#flagging")
        assert page.locator("#focus option:checked").inner_text() == label


def test_a_mistyped_number_gets_a_message_and_arrows_take_a_fitting_step(visit):
    share = np.linspace(0, 1, 101)
    model = NaiveBayes().fit({"share": share}, share > 0.3)
    page = visit(model)
    field = page.get_by_label("share", exact=True)
    field.press("ArrowUp")
    assert field.input_value() == "0.51"
    field.clear()
    field.press_sequentially("12-3")
    assert "not a number" in page.get_by_role("alert").inner_text()
    field.fill("0.123")
    field.press("Enter")
    assert "not a number" not in page.inner_text("#fields")
    assert chances(page) == expected(model, {"share": 0.123})


def test_two_values_are_a_choice(visit):
    model = NaiveBayes().fit({"flag": [0, 0, 0, 1, 1]}, list("AABBB"))
    page = visit(model)
    assert page.locator("#fields option").all_inner_texts() == ["(not known)", "0", "1"]
    page.get_by_label("flag", exact=True).select_option(label="1")
    assert chances(page) == expected(model, {"flag": 1})
    # In A, add-one gives 3/4 and 1/4; in B, 2/5 and 3/5.
    bars = [text.split() for text in page.locator("#cards li").all_inner_texts()]
    assert [(bar[0], bar[-1]) for bar in bars] == [("0", "×1.9"), ("1", "÷2.4")]


def test_not_known_and_blank_differ(visit):
    X, y = customers()
    model = NaiveBayes(missing="blank", pairs=[("plan", "age")]).fit(X[["plan", "age"]], y)
    page = visit(model)

    def python(row):
        return pytest.approx(model.predict_proba_one(row), abs=1e-9)

    enter(page, {"plan": "pro"})
    assert chances(page) == python({"plan": "pro"})
    page.get_by_label("age was left blank").check()
    assert chances(page) == python({"plan": "pro", "age": None})
    assert chances(page) != python({"plan": "pro"})
    page.get_by_label("plan", exact=True).select_option(label="(blank)")
    page.get_by_label("age", exact=True).fill("40")
    assert chances(page) == python({"plan": None, "age": 40})


def test_a_column_that_acts_only_through_a_pair_says_so(visit):
    bits = [{"left": a, "right": b} for a in "uv" for b in "uv"] * 20
    model = NaiveBayes(pairs=[("left", "right")]).fit(bits, [len({*r.values()}) for r in bits])
    page = visit(model)
    for part in ("#fields", "#matters"):
        assert "Acts only through its pair with right." in page.inner_text(part)


def test_the_day_of_the_month_is_found_as_python_finds_it(visit):
    days = pd.date_range("2024-01-01", periods=200)
    model = NaiveBayes(kinds=Numeric(day_of_month=True)).fit({"due": days}, days.day > 28)
    page = visit(model)
    for day in ("2024-02-29", "2024-03-01"):
        enter(page, {"due": day})
        assert chances(page) == expected(model, {"due": day})


def test_times_are_entered_on_their_own_clock(visit):
    at = pd.date_range("2024-01-01 09:30", periods=40, freq="h", tz="Asia/Tokyo")
    opens = [dt.time(hour % 24, 15) for hour in range(40)]
    model = NaiveBayes().fit(pd.DataFrame({"at": at, "opens": opens}), np.arange(40) < 15)
    page = visit(model)
    assert "clock where it happened" in page.inner_text("#fields")
    enter(page, {"at": "2024-01-01T23:30", "opens": "14:35"})
    assert chances(page) == expected(model, {"at": at[14], "opens": dt.time(14, 35)})


def test_values_are_shown_as_written_and_told_apart(visit):
    stem = "x" * 130
    values = ["山田\u3000太郎", "10\xa0000", f"{stem}one", f"{stem}two", "a", "a ", "a b", "a  b"]
    rows = [{f"{stem}north": value, f"{stem}south": value} for value in values]
    page = visit(NaiveBayes(kinds="categorical").fit(rows, list("ABABABAB")))
    options = page.locator("#column-0 option").evaluate_all("all => all.map(each => each.text)")
    assert len(set(options)) == 1 + len(values)
    assert {*values[:2]} < {*options}
    assert [name[-5:] for name in page.locator(".field label").all_inner_texts()] == [
        "north",
        "south",
    ]
    assert f"{stem}north" in page.inner_text("#matters")


def test_a_chart_shows_the_strongest_values_though_they_are_not_the_commonest(visit):
    codes = np.repeat(np.arange(220), [60] * 216 + [40] * 4)
    y = (np.arange(len(codes)) % 4 == 0) | (codes >= 216)
    page = visit(NaiveBayes(kinds="categorical").fit({"code": codes}, y))
    assert sorted(page.locator("#cards .name").all_inner_texts()[:4]) == [
        "216",
        "217",
        "218",
        "219",
    ]


def test_show_all_keeps_the_focus_in_view(visit):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(60, size=(300, 26))).add_prefix("c")
    page = visit(NaiveBayes(kinds="categorical").fit(X, np.arange(300) % 30))
    page.set_viewport_size({"width": 400, "height": 600})
    for button in ("#more-fields", "#more-classes", "#more-steps", "#cards button", "#more-cards"):
        for _ in range(2):
            page.locator(button).first.press("Enter")
            assert in_view(page), button


def test_two_classes_open_on_the_rarer_and_the_slider_counts_rows(visit):
    X, y = customers(800)
    X, y = X[["plan", "age", "height"]], np.where(y == "gold", "leaves", "stays")
    model = NaiveBayes().fit(X[:400], y[:400])
    page = visit(model, X[400:], y[400:], audit=False)
    chance, leaves = model.predict_proba(X[400:])[:, 0], y[400:] == "leaves"
    assert page.locator("#explained option:checked").inner_text() == "leaves"
    assert f"catch {np.mean(chance[leaves] > 0.5):.1%} of those" in page.inner_text(".lede")
    assert page.inner_text("#flagged") == str(np.sum(chance >= 0.5))
    for key in ("ArrowLeft", "PageUp", "PageUp", "Home", "End"):
        page.locator("#threshold").press(key)
        flagged = chance >= float(page.inner_text("#least-chance").removesuffix("%")) / 100
        rows = [flagged, flagged & leaves, ~flagged & leaves, flagged & ~leaves]
        shown = [
            page.inner_text(f"#{name}") for name in ("flagged", "caught", "missed", "false-alarms")
        ]
        assert shown == [str(each.sum()) for each in rows]
    assert flagged.all()


def test_views_score_as_in_python_and_are_named(visit):
    model, X, _ = flights()
    page = visit(model)
    unseen = {"departs": pd.Timestamp("1969-12-26 23:59"), "gate": 110.5}
    for row in [*X[:10].to_dict("records"), {}, unseen]:
        enter(page, row)
        assert chances(page) == expected(model, row)
    assert "departs (weekday) a Friday" in " ".join(page.inner_text("#steps").split())
    assert "departs (time of day)" in page.locator("#cards h3").all_inner_texts()
