"""By default, nothing that only a row or two had can be unpacked from the page."""

import base64
import json
import pickle
import re
import zlib

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, Numeric, Recurring, Text, merge, report
from tests.report.pages import chances, enter, expected
from tests.support import run

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")
KINDS = {"name": "categorical", "note": "text", "pay": "numeric"}


def people(n):
    random = np.random.default_rng(0)
    leaves = random.random(n) < 0.4
    words = ["".join(random.choice([*"bcdfghjklm"], 9)) for _ in range(2 * n)]
    X = {
        "name": words[:n],
        "note": [
            ("angry " if y else "happy ") + f"{word} " * 3
            for word, y in zip(words[n:], leaves, strict=True)
        ],
        "pay": random.choice(np.arange(20_003, 900_000, 10), n, replace=False),
        "plan": ["gold", *random.choice(["basic", "pro"], n - 1)],
    }
    return pd.DataFrame(X), leaves, words


def unpacked(model, path, **options):
    """All the text and all the numbers that the page holds, however they are packed."""
    report.write(model, path, **options)
    texts, numbers = [path.read_text(encoding="utf-8")], set()

    def keep(digits):
        numbers.add(float(digits))

    def unpack(found):
        if "float64" in found:
            numbers.update(np.frombuffer(base64.b64decode(found["float64"])).tolist())
        if "keys" in found:
            texts.append(zlib.decompress(base64.b64decode(found["keys"])).decode())
        return found

    data = re.search('id="model">(.*?)</script>', texts[0], re.DOTALL)[1]
    json.loads(data, object_hook=unpack, parse_float=keep, parse_int=keep)
    return " ".join(texts), numbers


@pytest.mark.parametrize(
    ("options", "weight"),
    [
        ({"kinds": KINDS, "pairs": [("name", "plan")]}, None),
        ({"kinds": KINDS | {"note": Text(characters=9, bigrams=True, counts="log")}}, None),
        ({"kinds": KINDS}, 1000),
        ({"kinds": KINDS}, 0.001),
    ],
)
def test_names_notes_and_salaries_stay_out(options, weight, tmp_path):
    X, y, words = people(200)
    model = NaiveBayes(**options).fit(X, y, weight)
    text, numbers = unpacked(model, tmp_path / "page.html")
    assert not [word for word in words if word in text]
    assert not numbers & set(X["pay"])
    assert all(word in text for word in ("angry", "happy", "gold"))
    text, numbers = unpacked(model, tmp_path / "page.html", all_values=True)
    assert all(word in text for word in words)
    assert numbers & set(X["pay"])


@pytest.mark.parametrize("estimator", [NaiveBayes, NaiveBayesCV])
@pytest.mark.parametrize("n_regulars", [1, 100])
def test_a_customer_with_ten_orders_stays_out(estimator, n_regulars, tmp_path):
    X, y, words = people(200)
    rows = np.repeat(np.arange(200), np.where(np.arange(200) < n_regulars, 10, 1))
    X = X.iloc[rows].assign(amount=np.random.default_rng(0).random(len(rows)))
    model = estimator(kinds=KINDS).fit(X, y[rows], groups=rows)
    text, numbers = unpacked(model, tmp_path / "page.html")
    assert not [word for word in words if word in text]
    assert not numbers & set(X["pay"])
    assert '"hashes"' not in text
    assert "angry" in text


def orders(n_each):
    """So many for each of 200 customers, with labels that the customer does not foretell."""
    X, _, words = people(200)
    random, customers = np.random.default_rng(0), np.repeat(np.arange(200), n_each)
    X = X.iloc[customers].assign(amount=random.random(len(customers)))
    return X, X["amount"] > random.random(len(X)), customers, words


def test_a_customer_stays_out_though_tuning_saw_few_of_their_orders(tmp_path):
    X, y, customers, words = orders(100)
    model = NaiveBayesCV(kinds=KINDS, max_samples=1000).fit(X, y, groups=customers)
    text, _ = unpacked(model, tmp_path / "page.html")
    assert not [word for word in words if word in text]


@pytest.mark.parametrize("change", ["retune", "merge", "save"])
def test_a_model_does_not_forget_how_large_its_groups_were(change, tmp_path):
    X, y, customers, words = orders(10)
    estimator = NaiveBayesCV if change == "retune" else NaiveBayes
    model = estimator(kinds=KINDS).fit(X, y, groups=customers)
    if change == "retune":
        model.retune(X[::10], y[::10], groups=customers[::10])
    elif change == "merge":
        model = merge(NaiveBayes(kinds=KINDS).fit(X[::10], y[::10]), model)
    else:
        model = pickle.loads(pickle.dumps(model))
    text, _ = unpacked(model, tmp_path / "page.html")
    assert not [word for word in words if word in text]


def test_the_page_speaks_of_groups_only_if_its_model_knows_of_any(tmp_path):
    X, y, customers, _ = orders(10)
    for groups in (customers, None):
        text, _ = unpacked(NaiveBayes(kinds=KINDS).fit(X, y, groups=groups), tmp_path / "page.html")
        assert ("three rows or groups had" in text) == (groups is not None)


def test_three_rows_are_enough_and_the_page_says_what_it_lacks(visit):
    X = {"note": ["thrice twice"] * 2 + ["thrice once", "other", "other", "other"]}
    model = NaiveBayes(kinds="text").fit(X, [*"AAABBB"])
    page = visit(model, all_values=False)
    enter(page, {"note": "thrice twice once"})
    assert chances(page) == expected(model, {"note": "thrice"})
    assert "rare words and values in note" in page.inner_text("#withheld")
    assert not page.locator("#private").count()
    assert "Share it only as you would share the data" in visit(model).inner_text("#private")


@pytest.mark.parametrize("n_rare", [1, 5, 60])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pairs": [("pay", "plan")]},
        {"kinds": {"pay": Numeric(bins=8, strategy="width")}},
        {"kinds": {"pay": Numeric(codes=1.0)}},
    ],
)
def test_the_page_is_the_same_whatever_the_rare_amounts_exactly_are(options, n_rare, tmp_path):
    X, y, _ = people(120)
    pages = []
    for cents in (0.25, 0.75):
        pay = np.where(X.index < n_rare, X["pay"] + cents, 0)
        model = NaiveBayes(**options).fit(X[["plan"]].assign(pay=pay), y)
        text, numbers = unpacked(model, tmp_path / "page.html")
        pages.append({x for x in numbers if x > 1000})  # Smaller ones are counts and scores.
        assert 'id="withheld"' in text
    assert pages[0] == pages[1]


@pytest.mark.parametrize("n_rare", [1, 2])
def test_a_normal_curve_does_not_give_away_a_class_of_a_row_or_two(n_rare, tmp_path):
    X, _, _ = people(50)
    model = NaiveBayes(kinds="gaussian").fit(X[["pay"]], X.index < n_rare)
    text, numbers = unpacked(model, tmp_path / "page.html")
    assert X["pay"][:n_rare].mean() not in numbers
    # With the other class's mean, that of all the rows would give it too.
    assert (max(numbers) + min(numbers)) / 2 != pytest.approx(X["pay"].mean(), abs=1)
    assert 'id="withheld"' in text


def test_common_numbers_keep_their_chances_beside_rare_ones(visit):
    X, y, _ = people(200)
    X = X[["plan"]].assign(pay=np.where(X.index < 50, X["pay"], X.index % 3 * 100_000))
    model = NaiveBayes(pairs=[("pay", "plan")]).fit(X, y)
    page = visit(model, all_values=False)
    for row in X[-6:].to_dict("records"):
        enter(page, row)
        assert chances(page) == expected(model, row)


@pytest.mark.parametrize("own_edges", [False, True])
def test_a_page_of_common_numbers_or_given_edges_is_exact(own_edges, visit):
    X, y, _ = people(220)
    X = X[["plan"]].assign(pay=X["pay"] if own_edges else X["pay"] // 100_000)
    kinds = {"pay": Numeric(edges=[123_456, 500_000] if own_edges else None)}
    model = NaiveBayes(kinds=kinds).fit(X[:200], y[:200])
    page = visit(model, all_values=False)
    assert not page.locator("#withheld").count()
    for row in [*X[200:].to_dict("records"), {"plan": "gold"}]:
        enter(page, row)
        assert chances(page) == expected(model, row)


def test_only_a_page_with_all_values_knows_a_row_again(visit):
    X, y, _ = people(30)
    X["note"] += "Straße 12"
    recurring = Recurring(["name", "note", "pay"])
    model = NaiveBayes(kinds=KINDS, column_weights={"note": 0.1}, recurring=recurring).fit(X, y)
    page, known = visit(model), X.iloc[3].to_dict()
    for row in ({**known, "pay": 5}, {}, known | {"note": known["note"].upper() + "3"}, known):
        enter(page, row)
        assert chances(page) == expected(model, row)
    assert "Seen before" in page.inner_text("#steps")
    assert "does not recognise rows" in visit(model, all_values=False).inner_text("#withheld")


def test_the_command_says_what_the_page_holds(tmp_path):
    X, y, words = people(50)
    NaiveBayes(kinds=KINDS).fit(X, y).save(tmp_path / "m.tally")
    for flags, said in ([], "leaves out rare"), (["--all-values"], "such as names"):
        assert said in run("report", "m.tally", "-o", "p.html", *flags, cwd=tmp_path).stderr
        assert (words[0] in (tmp_path / "p.html").read_text(encoding="utf-8")) == bool(flags)


@pytest.mark.parametrize("n", [2, 8, 14])
def test_a_page_of_too_few_rows_for_bins_still_draws(n, visit):
    X, _, _ = people(n)
    X = X[["pay"]].assign(bonus=X["pay"] / 7, day=pd.to_datetime(X["pay"] * 1000, unit="s"))
    model = NaiveBayes(kinds={"bonus": "gaussian"}).fit(X, X.index % 2)
    page = visit(model, all_values=False)
    enter(page, {"pay": 5})
    assert sum(chances(page).values()) == pytest.approx(1)
    assert not re.search("NaN|undefined", page.inner_text("body"))
