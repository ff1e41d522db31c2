"""Explanations and tables."""

import math

import numpy as np
import pytest

from tallybayes import NaiveBayes, Numeric, Text
from tallybayes.display import distinct_labels, quoted
from tests.data.test_inputs import LABELS, RECORDS

DAY = {"outlook": "sunny", "temp": "cool", "humidity": "high", "windy": "true"}


def test_the_weather_example_reads_as_in_the_textbook(weather):
    explanation = NaiveBayes(m=0).fit(*weather).explain(DAY)
    assert "yes: 2/9 · 3/9 · 3/9 · 3/9 = 0.0082, × 9/14 = 0.0053" in str(explanation)
    assert "no: 3/5 · 1/5 · 4/5 · 3/5 = 0.0576, × 5/14 = 0.0206" in str(explanation)
    assert explanation.probabilities["no"] == pytest.approx(486 / 611)
    assert explanation.prediction == "no"


def test_words_are_fractions_too(D):
    explanation = NaiveBayes().fit(*D).explain("Cheap, cheap zebra")
    (term,) = explanation.terms
    assert (term.value, term.count) == ("cheap", 2)
    assert term.fractions == {"ham": "1/6", "spam": "4/9"}
    assert "(4/9)^2" in str(explanation)
    assert [(s.value, s.reason) for s in explanation.skipped] == [
        ("zebra", "not in the vocabulary")
    ]


@pytest.mark.parametrize("weight", [0, 1])
@pytest.mark.parametrize("bigrams", [False, True])
def test_a_word_s_share_of_n_grams_is_said(bigrams, weight):
    model = NaiveBayes(kinds=Text(bigrams=bigrams), column_weights={"body": weight})
    model.fit({"body": ["cheap pills", "team lunch"]}, ["spam", "ham"])
    assert ("share of the n-grams" in str(model.explain({"body": "cheap pills"}))) == bigrams


def test_what_was_skipped_is_said(weather):
    model = NaiveBayes(kinds={"windy": "ignore"}).fit(*weather)
    explanation = model.explain({"outlook": "foggy", "humidity": "high", "windy": "true"})
    assert {item.column: item.reason for item in explanation.skipped} == {
        "outlook": "never seen in training",
        "temp": "missing",
        "windy": "not used: it was set to be ignored",
    }


def test_a_column_that_acts_only_through_a_pair_is_not_said_to_be_skipped(weather):
    weights = {"temp": 0, "windy": 0}
    model = NaiveBayes(column_weights=weights, pairs=[("outlook", "windy")]).fit(*weather)
    assert [item.column for item in model.explain(DAY).skipped] == ["temp"]
    # Without its partner the pair has no term, so then the column does nothing.
    skipped = model.explain(DAY | {"outlook": None}).skipped
    assert [item.column for item in skipped] == ["outlook", "temp", "windy"]


def test_fractional_weights_give_no_fractions(weather):
    explanation = NaiveBayes().fit(*weather, sample_weight=[0.3] * 14).explain(DAY)
    assert [term.fractions for term in explanation.terms] == [None] * 4


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"missing": "value", "p": "pooled", "m": 2, "priors": "words"},
        {"kinds": {"size": "gaussian", "day": Numeric(4, "width"), "note": Text(positional=True)}},
        {"kinds": {"note": Text(ngrams=2, counts="log", complement=True, drop_top=2)}},
        {"column_weights": {"note": 0.3, "flag": 0}, "class_bias": {"B": 1}},
        {"pairs": [("colour", "size")], "missing": "value"},
    ],
)
def test_the_terms_add_up_to_the_probabilities(parameters):
    model = NaiveBayes(**parameters).fit(RECORDS, LABELS)
    for row, expected in zip(RECORDS[:20], model.predict_proba(RECORDS), strict=False):
        explanation = model.explain(row)
        terms = [explanation.prior, *explanation.terms]
        scores = np.array([math.prod(term.factors[c] for term in terms) for c in "ABC"])
        assert scores / scores.sum() == pytest.approx(expected, rel=1e-10)


def test_the_weather_tables(weather):
    tables = NaiveBayes(m=0).fit(*weather).tables()
    assert tables.class_counts == {"no": 5, "yes": 9}
    assert tables["outlook"].counts["overcast"] == {"no": 0, "yes": 4}
    assert tables["outlook"].probabilities["sunny"] == pytest.approx({"no": 3 / 5, "yes": 2 / 9})
    assert "outlook: categorical, because it holds short or repeated strings" in str(tables)


@pytest.mark.parametrize("missing", ["ignore", "value"])
def test_each_table_is_a_distribution_in_each_class(missing):
    for table in NaiveBayes(missing=missing).fit(RECORDS, LABELS).tables(None).columns.values():
        totals = [sum(row[c] for row in table.probabilities.values()) for c in "ABC"]
        assert totals == pytest.approx([1, 1, 1]), table.column


def test_control_characters_are_not_printed():
    model = NaiveBayes().fit([{"a\x1b[2J": "x\x07"}, {"a\x1b[2J": "y"}], ["\x9bA", "B"])
    text = f"{model.tables()}{model.explain(['x' + chr(7)])}"
    assert text.replace("\n", "").isprintable()


def test_an_m_estimate_is_written_as_it_is_taught(weather):
    explanation = NaiveBayes(m=3).fit(*weather).explain(DAY)
    assert explanation.terms[2].estimates["no"] == "(4 + 3·½)/(5 + 3)"
    assert "(4 + 3·½)/(5 + 3) = 11/16" in str(explanation)
    assert "(3 + 3·⅓)/(5 + 3) = 4/8" in str(explanation)
    assert "(3 + 1)/(5 + 3) = 4/8" in str(NaiveBayes().fit(*weather).explain(DAY))
    pooled = NaiveBayes(m=2, p="pooled").fit(*weather).explain(DAY)
    assert pooled.terms[0].estimates["yes"] == "(2 + 2·5/14)/(9 + 2)"
    assert NaiveBayes(m=0).fit(*weather).explain(DAY).terms[0].estimates is None


def test_terms_that_change_nothing_are_counted_and_still_multiplied():
    rows = [{"tell": c, "coin": a, "die": b} for c in "uv" for a in "ht" for b in "123"]
    explanation = NaiveBayes(m=0).fit(rows, [row["tell"] for row in rows]).explain(rows[0])
    lines = [line.split() for line in str(explanation).splitlines()]
    assert ["2", "terms", "that", "change", "nothing", f"{1 / 6:.4f}", f"{1 / 6:.4f}"] in lines
    assert ["product", f"{1 / 6:.4f}", "0"] in lines
    assert "coin" not in str(explanation)
    assert len(explanation.terms) == 3


def test_bins_print_as_a_few_ranges_and_two_values_as_themselves():
    ages = np.arange(2400) % 240
    y = (ages < 30) | (np.arange(2400) > 2300)
    model = NaiveBayes(kinds="numeric").fit({"age": ages, "flag": ages % 2}, y)
    tables = model.tables()
    rows = [row[:3] for row in tables["age"].cells()[1:]]
    assert rows[:2] == [["19 or less", "0", "200"], ["20 to 39", "100", "100"]]
    assert (len(rows), rows[-1][0]) == (12, "220 or more")
    assert "240 bins, joined into 12 rows" in str(tables)
    assert [row[0] for row in tables["flag"].cells()[1:]] == ["0", "1"]
    # The data keeps every bin under its exact name.
    assert len(tables["age"].counts) == 240
    assert list(tables["flag"].counts) == ["< 0.5", "≥ 0.5"]
    assert len(model.tables(None)["age"].cells()) == 241


@pytest.mark.parametrize(
    "value", ["山田\u3000太郎", "10\xa0000", "10\u202f000", "می\u200cروم", "👩\u200d🔬"]
)
def test_spaces_and_joiners_are_shown_as_written(value):
    model = NaiveBayes().fit([[value], ["other"]], ["A", "B"])
    assert value in str(model.tables())
    assert value in str(model.explain([value]))
    assert quoted(value) == f"'{value}'"


@pytest.mark.parametrize("value", ["it's", "'\"\\", "\x1b\n\x85", "\u202eabc\u2066", "\ud800"])
def test_controls_and_quotes_are_escaped_as_in_python(value):
    assert quoted(value) == repr(value)


def test_long_names_and_values_can_be_told_apart():
    stem = "x" * 130
    rows = [{f"{stem}north": f"{stem}{end}", f"{stem}south": end} for end in ("one", "two")]
    model = NaiveBayes(kinds="categorical").fit(rows, [f"{stem}A", f"{stem}B"])
    header, first, second = model.tables()[f"{stem}north"].cells()
    assert (header[1][-1], header[2][-1], first[0][-3:], second[0][-3:]) == ("A", "B", "one", "two")
    assert "xnorth = " in str(model.explain(rows[0]))
    assert len(set(distinct_labels([f"{stem}a{stem}1", f"{stem}a{stem}2", stem, 1, "1"], 24))) == 5
